"""Warnings about files that can be read, but perhaps not as their authors meant."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from weald._frames.kinds import CODE, FRACTION, TEXT, kinds_of_cells
from weald._frames.table_file import TableFile
from weald._log import log

_MOST_WARNINGS = 3
_WORD_REMEDY = (
    "If it means missing, give it as --na-value; if it has a decimal mark other than {!r}, give --decimal."
)
_CODE_REMEDY = "It looks like an ID. If it is a number, put a + after its E."
TOTAL = re.compile(r"(?i)(grand )?totals?:?|(sum|mean|average):?")


def warn_of_stray_words(table: TableFile, types: Sequence[str]) -> None:
    """Name the first word in columns that start as numbers but were found to be text."""
    layout = table.layout
    columns = [i for i in sorted(layout.numeric) if types[i] == "STRING" and not layout.types[i]][
        :_MOST_WARNINGS
    ]
    for batch in table.batches() if columns else ():
        for column in list(columns):
            cells = batch.table.column(column).combine_chunks()
            kinds = kinds_of_cells(cells, layout.decimal)
            strays = TEXT if (kinds & (TEXT | FRACTION)).any() else CODE
            for row in np.flatnonzero(kinds == strays)[:1].tolist():
                columns.remove(column)
                log.warning(
                    "%s: %r makes this column of numbers text. %s",
                    batch.place(row, column),
                    cells[row].as_py()[:80],
                    _CODE_REMEDY if strays == CODE else _WORD_REMEDY.format(layout.decimal),
                )
        if not columns:
            break


def warn_of_total_row(name: str, first_column: pa.ChunkedArray) -> None:
    """Point out a last row that seems to sum up the others."""
    if len(first_column) and TOTAL.fullmatch(cell := str(first_column[-1])):
        log.warning("%s: the last row, %r, is read as data. Delete it if it is a summary.", name, cell)
