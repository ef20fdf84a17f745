"""Which columns of a table of genotypes hold calls, and which describe the rows, wherever they stand."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice

from weald._errors import InputError, a_few
from weald._frames.options import NA_VALUES
from weald._frames.table_file import TableFile, open_table
from weald._frames.text.blocks import cut_blocks
from weald._frames.text.cells import QuoteError, split_rows
from weald._frames.text.head import NUMBER
from weald._frames.text.layout import DuplicateName
from weald._genotypes.formats.text.marker_map import bare_name
from weald._genotypes.formats.text.rows import Columns
from weald._log import log

_WORDS = (*NA_VALUES, "NaN", "NULL", ".", "-", "--", "?", "N", "NN")
MISSING_WORDS = frozenset(
    case(word) for word in _WORDS for case in (str, str.lower, str.upper, str.capitalize)
)
REMARKS = re.compile(r"(remark|note|comment|description|annotation|gene)s?\d?|maf|callrate")
_MOST_FOUND = 20  # more columns that hold no calls are not remarks, but a table of another kind
_FIRST_BYTES, _FIRST_ROWS = 1 << 20, 50


def open_genotype_table(path: str, sheet: str | None) -> TableFile:
    """Its first row must name the columns, whatever is said of a run's other tables."""
    try:
        file = open_table(path, header=True, sheet=sheet)
    except DuplicateName as error:
        if _is_call(error.name):
            raise _without_names(path) from None
        raise InputError(f"{error.finding} Rename one of them, or delete it.") from None
    if any("." in name for name in file.names) and all(map(_is_call, file.names[3:] or ["name"])):
        raise _without_names(path)
    return file


def _is_call(cell: str) -> bool:
    is_count = NUMBER.fullmatch(cell) and re.fullmatch(r"-?[0-2]([.,]\d*)?", cell)
    return bool(is_count or re.fullmatch("[ACGTN]/?[ACGTN]?", cell))


def _without_names(path: str) -> InputError:
    return InputError(
        f"{path}: its first row holds calls, and not names. A table of genotypes needs the samples' names in "
        "its first row and the markers' in its first column, or the other way round. Add them: samples are "
        "never matched by their order."
    )


def first_cells(file: TableFile) -> list[tuple[str, ...]]:
    """Each column's cells in the first few whole rows. Whoever reads the rows reports what is wrong there."""
    rows: list[list[str]] = []
    width = len(file.names)
    block = next(cut_blocks(file.spans[0], file.layout, max(_FIRST_BYTES, 24 * width)), None)
    lines = split_rows(block.data.decode(errors="replace") if block else "", file.layout.delimiter)
    with suppress(QuoteError):
        rows += (
            row.cells for row in islice(lines, _FIRST_ROWS) if len(row.cells) >= width and any(row.cells)
        )
    return list(zip(*rows, strict=False))[:width] if rows else [()] * width


def sort_columns(
    file: TableFile,
    cells: list[tuple[str, ...]],
    known: Collection[int],
    is_call: Callable[[str], bool | None],
    what: str,
) -> Columns:
    """Besides those `known`, a column holds text if it is headed as remarks, or has words and no call.

    `is_call` gives None for a cell that is missing. `what` is what a column of calls stands for.
    """
    verdicts = {cell: is_call(cell.strip()) for cell in set().union(*cells)}
    calls, words = ({cell for cell, verdict in verdicts.items() if verdict is kind} for kind in (True, False))
    found = [at for at, own in enumerate(cells) if calls.isdisjoint(own) and not words.isdisjoint(own)]
    text = {*known, *(at for at, name in enumerate(file.names) if REMARKS.fullmatch(bare_name(name)))}
    if len({*found} - text) <= min(_MOST_FOUND, (len(cells) - len(text)) / 2):
        text.update(found)
    if unknown := sorted(text.difference(known)):
        log.info("%s: these columns hold no calls: %s.", file.name, a_few(file.names[at] for at in unknown))
    columns = Columns(file, sorted(text), [at for at in range(len(cells)) if at not in text])
    if not columns.calls:
        raise InputError(f"{file.name}: there is no column for a {what}, only {', '.join(file.names[:12])}.")
    if unnamed := file.layout.unnamed - text:
        raise InputError(
            f"{file.name}: column {min(unnamed) + 1:,} has no name. Name its {what}, or delete it."
        )
    return columns
