"""How a table is read within the memory. The bytes for each value were measured."""

from collections.abc import Callable
from dataclasses import replace

from weald._frames.table_file import TableFile
from weald._runtime.resources import Resources

LABEL_BYTES = 260  # for each row, while its label and ID are Python objects
_PARSING_COLUMN, _HELD_COLUMN = 6000, 900  # for each column of a block, however few its rows
_PARSING_TEXT = 8  # times a block's text
_SMALLEST_BLOCK = 2 << 20


def room_to_stream(file: TableFile, resources: Resources, threads: int) -> tuple[TableFile, int]:
    """The file with blocks that can be parsed in the memory, and how many of `threads` may do so at once."""
    last = 2 * _HELD_COLUMN * len(file.names)  # a block is still held while the next is parsed
    return _choose(file, resources, threads, lambda _, parsing: parsing + last, "use fewer columns")


def room_to_hold(file: TableFile, resources: Resources) -> tuple[TableFile, int]:
    """As `room_to_stream`, for a table that is kept whole. One that cannot be is refused unread."""
    rows = size = 0
    for block in replace(file, block_size=_SMALLEST_BLOCK).blocks():
        more_rows, more_bytes = block.size()
        rows, size = rows + more_rows, size + more_bytes
    cells = rows * len(file.names)
    values = max(size, cells * (5 if size < 3 * cells else 9))  # short cells are whole numbers

    def needed(block_size: int, parsing: int) -> int:
        held = values + (size // block_size + 1) * len(file.names) * _HELD_COLUMN
        return held + max(parsing, rows * LABEL_BYTES + cells)

    file = replace(file, block_size=min(file.block_size, size + 1))
    return _choose(file, resources, resources.threads, needed, "use fewer columns, or --partition-by samples")


def _choose(
    file: TableFile, resources: Resources, threads: int, needed: Callable[[int, int], int], remedy: str
) -> tuple[TableFile, int]:
    """The most threads, then the largest blocks, that fit. `needed` adds to the bytes of their parsing."""
    sizes = [
        file.block_size >> half for half in range(4) if not half or file.block_size >> half >= _SMALLEST_BLOCK
    ]
    needs = {
        (count, size): needed(size, count * (_PARSING_COLUMN * len(file.names) + _PARSING_TEXT * size))
        for count in range(threads, 0, -1)
        for size in sizes
    }
    resources.require(min(needs.values()), remedy)
    room = max(resources.spare_memory(), min(needs.values()))
    threads, size = next(choice for choice, need in needs.items() if need <= room)
    return replace(file, block_size=size), threads
