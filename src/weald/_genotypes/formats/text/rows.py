"""The rows of a table of genotypes: a few columns of text, and a cell for each call.

The table's layout is found as for any other table. Its many cells are then read by a format's own kernel.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError
from weald._frames.arrow import ArrowPart
from weald._frames.table_file import TableFile
from weald._frames.text.blocks import Block, Span, cut_blocks
from weald._frames.writing import ESCAPED_FORMULA
from weald._genotypes.formats.strings import strings
from weald._genotypes.formats.vcf.vectors import byte
from weald._jit import device_function, inline, kernel_no_alloc

PADDING = 8  # bytes that a kernel may look at past the last line
WRONG_CELL, TOO_FEW, TOO_MANY = 1, 2, 3
_PART_BYTES, _BLOCK_BYTES = 32 << 20, 2 << 20
_ODD, _SIGN = 0x2545F4914F6CDD1D, -(1 << 63)
_LF, _CR, _TAB, _SPACE, _QUOTE = b'\n\r\t "'


@inline
def ends_line(code: int) -> bool:
    return (code == _LF) | (code == _CR)


@inline
def _ends_cell(code: int, delimiter: int) -> bool:
    return (code == delimiter) | ends_line(code) | ((delimiter == _SPACE) & (code == _TAB))


@inline
def _is_padding(code: int, delimiter: int) -> bool:
    return (code == _SPACE) | ((code == _TAB) & (delimiter != _TAB))


@device_function
def next_cell(data: np.ndarray, at: int, delimiter: int) -> tuple[int, int, int]:
    """Where a cell's text starts and ends, without padding or quotes, and where the cell itself ends.

    A delimiter of a space stands for any run of spaces and tabs.
    """
    while _is_padding(byte(data, at), delimiter):
        at += 1
    start, closed = at, -1
    if byte(data, at) == _QUOTE:
        at += 1
        while not ends_line(byte(data, at)) and (byte(data, at) != _QUOTE or byte(data, at + 1) == _QUOTE):
            at += 1 + (byte(data, at) == _QUOTE)
        closed = at if byte(data, at) == _QUOTE else -1
    while not _ends_cell(byte(data, at), delimiter):
        at += 1
    end = at
    while end > start and _is_padding(byte(data, end - 1), delimiter):
        end -= 1
    if closed >= 0 and closed == end - 1:
        return start + 1, closed, at
    return start, end, at


@inline
def is_absent(data: np.ndarray, start: int, delimiter: int) -> bool:
    """Whether `next_cell` found only the end of the line. Between spaces there are no empty cells."""
    return (delimiter == _SPACE) & ends_line(byte(data, start))


@inline
def key_of(data: np.ndarray, start: int, end: int) -> int:
    """A number for some text: its bytes if they are at most seven, and otherwise a negative hash of them."""
    key = 0
    if end - start < 8:
        for at in range(start, end):
            key |= byte(data, at) << 8 * (at - start)
        return key
    for at in range(start, end):
        key = (key ^ key >> 29 ^ byte(data, at)) * _ODD
    return key | _SIGN


@kernel_no_alloc
def _whole_key(data: np.ndarray) -> int:
    return key_of(data, 0, len(data))


def keys_of(texts: Iterable[str]) -> np.ndarray:
    return np.array([_whole_key(np.frombuffer(text.encode(), np.uint8)) for text in texts], np.int64)


@inline
def is_among(key: int, keys: np.ndarray) -> bool:
    found = False
    for at in range(len(keys)):
        found |= keys[at] == key
    return found


@device_function
def rest_of_line(data: np.ndarray, at: int, delimiter: int) -> tuple[int, bool]:
    """Pass empty cells. Give where that ended, and whether it was at the end of the line."""
    while byte(data, at) == delimiter or byte(data, at) == _QUOTE or _is_padding(byte(data, at), delimiter):
        at += 1
    return at, ends_line(byte(data, at))


@device_function
def start_row(data: np.ndarray, at: int, delimiter: int, spans: np.ndarray) -> int:
    """Fill `spans` for a row's columns of text. Give where its calls start, or -1 if it ends first."""
    for column in range(len(spans)):
        spans[column, 0], spans[column, 1], at = next_cell(data, at, delimiter)
        if ends_line(byte(data, at)):
            return -1
        at += 1
    return at


@kernel_no_alloc
def _reorder(
    data: np.ndarray, size: int, delimiter: int, order: np.ndarray, spans: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """Write each line into `out` with its cells in this `order`, padded to its old length.

    `out` starts as a copy, and `spans` has room for every column. Gives any fault's kind and offset.
    """
    at = 0
    while at < size:
        line = at
        at, is_empty = rest_of_line(data, line, delimiter)
        if not is_empty:
            at = line
            for column in range(len(spans)):
                start, _, stop = next_cell(data, at, delimiter)
                if is_absent(data, start, delimiter) or (
                    ends_line(byte(data, stop)) and column + 1 < len(spans)
                ):
                    return TOO_FEW, line
                spans[column, 0], spans[column, 1], at = at, stop, stop + 1
            at, is_empty = rest_of_line(data, at - 1, delimiter)
            if not is_empty:
                return TOO_MANY, line
            for rank in range(len(order)):
                if rank:
                    out[line], line = delimiter, line + 1
                for place in range(spans[order[rank], 0], spans[order[rank], 1]):
                    out[line], line = data[place], line + 1
            out[line:at] = _SPACE
        at += 1
    return 0, 0


@dataclass(frozen=True)
class Columns:
    """The columns of a table that hold `text`, and those that hold `calls`. Any others are not read."""

    file: TableFile
    text: list[int]
    calls: list[int]

    @property
    def names(self) -> list[str]:
        return [self.file.names[column] for column in self.calls]


@dataclass(frozen=True)
class TextRows:
    """A block's rows: each one's `cells`, and the spans in `data` of its columns of text."""

    columns: Columns
    block: Block
    data: np.ndarray
    spans: np.ndarray
    cells: np.ndarray

    def text(self, column: int) -> pa.Array:
        cells = strings(self.data, *self.spans[:, self.columns.text.index(column)].T)
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            raise InputError(
                f"{self.block.part.name}: a name is not UTF-8 text. Save the file as UTF-8."
            ) from None
        cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, '""', '"'))
        return pc.replace_substring_regex(cells, ESCAPED_FORMULA, r"\1", max_replacements=1)

    def place(self, row: int, column: int) -> str:
        return _place(self.block, int(self.spans[row, 0, 0]), column)


def _place(block: Block, offset: int, column: int | None = None) -> str:
    where = block.line_at(offset)
    return where if column is None else f"{where}, column {column + 1:,} ({block.layout.names[column]!r})"


def read_rows(
    columns: Columns, span: Span, dtype: Any, kernel: Callable[..., Any], advice: str
) -> Iterator[TextRows]:
    """A span's rows, a block at a time, with cells of `dtype`.

    `kernel` reads lines whose text comes first. It takes them, their size, the delimiter, and arrays for the
    spans and the cells. It gives the rows that it filled, and for any fault its kind, its offset and its
    cell. `advice` is for a wrong cell.
    """
    layout, order = columns.file.layout, np.array([*columns.text, *columns.calls])
    delimiter, width = ord(layout.delimiter), len(layout.names)
    for block in cut_blocks(span, layout, _BLOCK_BYTES):
        data, size = np.frombuffer(block.data + bytes(PADDING), np.uint8), len(block.data)
        if not np.array_equal(order, np.arange(width)):
            given, data = data, data.copy()
            fault, offset = _reorder(given, size, delimiter, order, np.empty((width, 2), np.int64), data)
            if fault:
                raise _refusal(block, data, fault, offset, 0, advice)
            data.flags.writeable = False  # or the kernel would be compiled a second time
        most = size // width + 1  # a cell takes a byte or more
        spans = np.empty((most, len(columns.text), 2), np.int64)
        cells = np.empty((most, len(columns.calls)), dtype)
        rows, fault, offset, cell = kernel(data, size, delimiter, spans, cells)
        if fault:
            raise _refusal(block, data, fault, offset, columns.calls[cell], advice)
        if rows:
            yield TextRows(columns, block, data, spans[:rows], cells[:rows])


def _refusal(block: Block, data: np.ndarray, fault: int, offset: int, column: int, advice: str) -> InputError:
    names = block.layout.names
    if fault != WRONG_CELL:
        return InputError(
            f"{_place(block, offset)}: the line has {'fewer' if fault == TOO_FEW else 'more'} than the "
            f"header's {len(names):,} columns. The file is cut short or was badly edited, or a name holds "
            "the delimiter."
        )
    cell = data[offset : offset + 40].tobytes().decode(errors="replace").splitlines()[0]
    cell = cell.split(block.layout.delimiter)[0].strip('" ')
    if cell == names[column]:
        advice = "The header seems to come again here. Give Weald the separate files instead of joining them."
    return InputError(f"{_place(block, offset, column)}: {cell!r} is not a call. {advice}")


def parts_of(file: TableFile) -> list[Span]:
    """Runs of whole lines that can be read apart. A compressed file is one run."""
    (span,) = file.spans
    if isinstance(span.part, ArrowPart) or not span.part.seekable:
        return [span]
    starts = [span.start]
    with open(span.part.location, "rb") as text:
        while text.seek(starts[-1] + _PART_BYTES) and text.readline(_PART_BYTES).endswith(b"\n"):
            starts.append(text.tell())
    return [Span(span.part, start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]
