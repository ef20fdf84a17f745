"""From a table's cells to the byte codes that trees split on.

A missing cell has a code of its own in a column that had any in training; for numbers it lies below
every value. Elsewhere it counts as the median, or as the commonest category. Categories seen only once,
and those past the commonest 253, share one code. A new category joins them, or else counts as missing.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._forest.spec import Columns, Features, PackedCalls
from weald._frames.in_memory import Cells
from weald._tables.edges import MOST_EDGES, find_edges, to_codes

MOST_CATEGORIES = 253
_BLOCK_CELLS = 2**20
_DTYPES = {"edges": "<f8", "starts": "<i8", "lowest": "u1", "missing": "u1", "other": "u1"}
Tally = Counter[str | None]


@dataclass(frozen=True)
class Bins:
    """How each column is coded. A column in `categories` gives them their codes in order.

    Any other has the edges from `starts[column]` to the next start, and its first bin has the code
    `lowest[column]`. `missing` and `other` are the codes of missing cells and of unlisted categories.
    `width` is the number of columns in a training file without a header, and otherwise 0. `ranges` has
    each column's least and greatest number, or NaN. A model of version 1 lacks it.
    """

    names: Sequence[str]
    categories: Mapping[int, Sequence[str]]
    edges: np.ndarray
    starts: np.ndarray
    lowest: np.ndarray
    missing: np.ndarray
    other: np.ndarray
    width: int = 0
    ranges: np.ndarray | None = None

    @classmethod
    def learn(cls, cells: Cells, threads: int = 1, tallies: Mapping[int, Tally] | None = None) -> Self:
        """The order of the rows has no effect. Give `tallies` where `cells` is a sample of the table."""
        count = len(cells.names)
        sizes, ranges = np.zeros(count, np.int64), np.full((count, 2), np.nan)
        lowest, missing, other = (np.zeros(count, np.uint8) for _ in range(3))

        def learn_numbers(columns: np.ndarray) -> np.ndarray:
            ordered = cells.numbers(columns)
            ordered.sort(axis=1)
            ranges[columns, 0], ranges[columns, 1] = ordered[:, 0], np.fmax.reduce(ordered, axis=1)
            edges, found = np.empty((len(columns), MOST_EDGES)), np.empty(len(columns), np.int64)
            medians = np.empty(len(columns), np.uint8)
            find_edges(ordered, edges, found, medians)
            sizes[columns], lowest[columns] = found, np.isnan(ordered[:, -1])
            missing[columns] = np.where(lowest[columns], 0, medians)
            return edges[np.arange(MOST_EDGES) < found[:, None]]

        edges = _in_blocks(learn_numbers, np.flatnonzero(~cells.is_text), cells.rows, threads)
        categories = {}
        for column in np.flatnonzero(cells.is_text).tolist():
            counts = tally(cells.text(column)) if tallies is None else tallies[column]
            categories[column], missing[column], other[column] = _learn_categories(counts)
        starts = np.append(0, sizes.cumsum())
        return cls(
            list(cells.names),
            categories,
            np.concatenate([[], *edges]),
            starts,
            lowest,
            missing,
            other,
            ranges=ranges,
        )

    def encode(self, cells: Cells, threads: int = 1, used: np.ndarray | None = None) -> np.ndarray:
        """The codes of the columns `used`, or of all, with one row a column."""
        used = np.arange(len(self.names)) if used is None else np.asarray(used, np.int64)
        codes = np.empty((len(used), cells.rows), np.uint8)

        def encode_numbers(rows: np.ndarray) -> None:
            block, coded = cells.numbers(used[rows]), np.empty((len(rows), cells.rows), np.uint8)
            to_codes(block, used[rows], self.edges, self.starts, self.lowest, self.missing, coded)
            codes[rows] = coded

        is_text = np.isin(used, list(self.categories))
        _in_blocks(encode_numbers, np.flatnonzero(~is_text), cells.rows, threads)
        for row, column in zip(np.flatnonzero(is_text), used[is_text].tolist(), strict=True):
            text = cells.text(column)
            listed = pc.index_in(text, pa.array(self.categories[column], pa.string()))
            known = listed.fill_null(int(self.other[column]))
            codes[row] = pc.if_else(text.is_null(), int(self.missing[column]), known).to_numpy()
        return codes

    def columns(self, codes: np.ndarray) -> Columns:
        """All the columns' codes, for growing. Two codes split alike with or without an order."""
        categorical = np.zeros(len(self.names), bool)
        for column, names in self.categories.items():
            categorical[column] = max(len(names) - 1, self.missing[column], self.other[column]) > 1
        return Columns(codes, categorical)

    def features(self, codes: np.ndarray) -> Features:
        """As `columns`, but packed for the genotype kernel where no column has more than three bins."""
        columns = self.columns(codes)
        if columns.categorical.any() or (np.diff(self.starts) + self.lowest).max() > 2:
            return Features(columns=columns)
        return Features(PackedCalls.of(codes))

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        categories = [self.categories.get(column) for column in range(len(self.names))]
        arrays = {name: np.asarray(getattr(self, name), dtype) for name, dtype in _DTYPES.items()}
        if self.ranges is not None:
            arrays["ranges"] = np.asarray(self.ranges, "<f8")
        return {"names": list(self.names), "categories": categories, "width": self.width}, arrays

    @classmethod
    def from_stored(cls, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild stored bins, raising ValueError unless a kernel can safely use them."""
        names, lists = meta.get("names"), meta.get("categories")
        if not (isinstance(names, list) and isinstance(lists, list) and len(names) == len(lists)):
            raise ValueError("the columns' names or categories are absent")
        categories = {column: texts for column, texts in enumerate(lists) if texts is not None}
        for texts in (names, *categories.values()):
            if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
                raise ValueError("a column's name or category is not text")
        for name, dtype in _DTYPES.items():
            if name not in arrays or arrays[name].dtype != dtype or arrays[name].ndim != 1:
                raise ValueError(f"the array {name!r} is absent or of the wrong kind")
        if not isinstance(width := meta.get("width"), int):
            raise ValueError("the table's width is not a number")
        if (ranges := arrays.get("ranges")) is not None and (ranges.dtype, ranges.shape) != (
            "<f8",
            (len(names), 2),
        ):
            raise ValueError("the columns' ranges disagree with the columns")
        coding = {name: np.array(arrays[name]) for name in _DTYPES}
        bins = cls(names, categories, **coding, width=width, ranges=ranges)
        sizes = np.diff(bins.starts)
        if {len(sizes), len(bins.lowest), len(bins.missing), len(bins.other)} != {len(names)} or not names:
            raise ValueError("the bins disagree with the columns")
        if (
            bins.starts[0]
            or bins.starts[-1] != len(bins.edges)
            or sizes.min() < 0
            or sizes.max() > MOST_EDGES
        ):
            raise ValueError("the bins disagree with their edges")
        return bins


def tally(text: pa.ChunkedArray) -> Tally:
    """How often each category occurs, with None for missing cells."""
    values, counts = text.value_counts().flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))


def _learn_categories(counts: Tally) -> tuple[list[str], int, int]:
    """The categories with a code of their own, commonest first, and the codes for missing and others."""
    repeated = sorted((-count, name) for name, count in counts.items() if name is not None and count > 1)
    names = [name for _, name in repeated[:MOST_CATEGORIES]]
    has_gaps = counts[None] > 0
    has_rare = len(counts) > len(names) + has_gaps
    missing = len(names) + has_rare if has_gaps else 0
    return names, missing, len(names) if has_rare else missing


def _in_blocks(work: Callable[[np.ndarray], Any], columns: np.ndarray, rows: int, threads: int) -> list[Any]:
    """Work through `columns` a few at a time, so that the table is never copied whole as floats."""
    width = max(1, _BLOCK_CELLS // max(rows, MOST_EDGES))
    blocks = [columns[start : start + width] for start in range(0, len(columns), width)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, blocks))


@dataclass(frozen=True)
class BinnedTable:
    """`codes` has a row for each column."""

    bins: Bins
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Cells, threads: int, width: int = 0) -> Self:
        bins = replace(Bins.learn(cells, threads), width=width)
        return cls(bins, bins.encode(cells, threads))
