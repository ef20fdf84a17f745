"""How the cells of a table to predict differ from those that the model was fitted on."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import a_few
from weald._frames.in_memory import ArrowCells, as_text
from weald._log import log
from weald._missing_codes import CODES, code_advice
from weald._spelling import own_spellings
from weald._tables.bins import Bins

_MARGIN = 0.25  # of a column's range: new values a little beyond it are to be expected
_LEAST_SHARE = 0.05
_BLOCK_CELLS = 1 << 20


class Differences:
    """Gathered a batch at a time, for the columns `used` by the trees."""

    def __init__(self, bins: Bins, used: np.ndarray) -> None:
        self._bins, self._rows = bins, 0
        self._numeric = used[~np.isin(used, list(bins.categories))]
        self._outside = np.zeros(len(bins.names), np.int64)
        self._examples = np.full(len(bins.names), np.nan)
        self._unlisted: Counter[str] = Counter()
        self._respelt: dict[str, str] = {}

    def cells(self, table: pa.Table) -> ArrowCells:
        """Note a batch. In what is returned, categories are spelt as they were in training."""
        for column, names in self._bins.categories.items():
            written = as_text(table[column])
            spellings = own_spellings(written.unique().drop_null().to_pylist(), names)
            if spellings:
                self._respelt |= spellings
                own = pa.array(list(spellings.values())).take(pc.index_in(written, pa.array(list(spellings))))
                written = pc.coalesce(own, written)
                table = table.set_column(column, table.column_names[column], written)
            unlisted = pc.invert(pc.is_in(written.drop_null(), pa.array(names, pa.string())))
            self._unlisted[self._bins.names[column]] += pc.sum(unlisted).as_py() or 0
        cells = ArrowCells(table)
        self._rows += cells.rows
        self._note_ranges(cells)
        return cells

    def _note_ranges(self, cells: ArrowCells) -> None:
        if self._bins.ranges is None or not cells.rows:
            return
        step = max(1, _BLOCK_CELLS // cells.rows)
        for columns in np.split(self._numeric, range(step, len(self._numeric), step)):
            block, (low, high) = cells.numbers(columns), self._bins.ranges[columns].T[:, :, None]
            with np.errstate(over="ignore", invalid="ignore"):
                outside = (block < low - _MARGIN * (high - low)) | (block > high + _MARGIN * (high - low))
            self._outside[columns] += outside.sum(axis=1)
            rows = np.flatnonzero(outside.any(axis=1))
            self._examples[columns[rows]] = block[rows, outside[rows].argmax(axis=1)]

    def warn(self) -> None:
        if self._respelt:
            pairs = ", ".join(f"{new!r} as {old!r}" for new, old in list(self._respelt.items())[:3])
            log.warning("Categories were read in training's letter case and spacing, such as %s.", pairs)
        for name, count in (+self._unlisted).most_common(10):
            log.warning(
                "%r has a category that was rare or absent in training, in %s of its cells.",
                name,
                f"{count:,}",
            )
        odd = np.flatnonzero(
            (self._outside >= _LEAST_SHARE * self._rows) | np.isin(self._examples, CODES)
        ).tolist()
        if odd and self._bins.ranges is not None:
            names, value, (low, high) = self._bins.names, self._examples[odd[0]], self._bins.ranges[odd[0]]
            log.warning(
                f"{len(odd):,} of the columns ({a_few(names[column] for column in odd)}) hold values far "
                f"outside the range of training, such as {value:g} where it was {low:g} to {high:g}. "
                f"Check their coding and units.{f' {code_advice(value)}' if value in CODES else ''}"
            )
