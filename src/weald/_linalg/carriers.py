"""Columns that are 0 for most samples, held as lists of their carriers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import swap_alleles
from weald._genotypes.source import MISSING_CALL, MISSING_CODE
from weald._jit import kernel
from weald._linalg.coding import Coding

_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)


@dataclass(frozen=True)
class Carriers:
    """Column j has the entries from `starts[j]` to `starts[j + 1]`: a sample's row, and its value.

    A missing call is an entry with the column's mean.
    """

    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    samples: int

    @classmethod
    def read(cls, genotypes: Genotypes, variants: np.ndarray, counts_ref: np.ndarray) -> Self:
        """The ALT counts of some `variants`, but the REF counts where `counts_ref` says so."""
        calls = genotypes.select(variants=variants).calls(0, len(variants))
        return cls.of(calls, len(genotypes), Coding.of(genotypes), counts_ref)

    @classmethod
    def of(cls, calls: np.ndarray, samples: int, coding: Coding, counts_ref: np.ndarray) -> Self:
        """The same, from rows of `Genotypes.calls`, which are overwritten."""
        if scale := coding.scale:
            own, top = calls[counts_ref], scale * coding.ploidy
            calls[counts_ref] = np.where(own == MISSING_CODE, own, top - np.minimum(own, top))
        else:
            swap_alleles(calls, np.flatnonzero(counts_ref), samples)
        places = np.flatnonzero(calls != 0)
        (columns, rows), codes = np.divmod(places, calls.shape[1]), calls.ravel()[places]
        if not scale:
            fields = (codes[:, None] >> _SHIFTS & 3).ravel()
            filled = np.flatnonzero(fields != 0)
            columns, rows, codes = columns[filled >> 2], 4 * rows[filled >> 2] + (filled & 3), fields[filled]
        is_missing = codes == (MISSING_CODE if scale else MISSING_CALL)
        values = np.where(is_missing, 0, codes / max(scale, 1))
        if len(lacking := columns[is_missing]):
            called = samples - np.bincount(lacking, minlength=len(calls))
            values[is_missing] = (np.bincount(columns, values, len(calls)) / np.maximum(called, 1))[lacking]
        return cls(np.searchsorted(columns, np.arange(len(calls) + 1)), rows, values, samples)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        rows = np.concatenate([part.rows[part.starts[0] : part.starts[-1]] for part in parts])
        values = np.concatenate([part.values[part.starts[0] : part.starts[-1]] for part in parts])
        return cls(lengths.cumsum(), rows, values, parts[0].samples)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def between(self, start: int, stop: int) -> Self:
        return type(self)(self.starts[start : stop + 1], self.rows, self.values, self.samples)

    def sure_ones(self, rows: np.ndarray) -> Self:
        """Only the entries with half a copy or more, and only among those ascending `rows` of the samples."""
        places = np.searchsorted(rows, self.rows).clip(max=len(rows) - 1)
        kept = np.flatnonzero((self.values >= 0.5) & (rows[places] == self.rows))
        return type(self)(np.searchsorted(kept, self.starts), places[kept], self.values[kept], len(rows))

    def mixed(self, recipes: Sequence[tuple[np.ndarray, np.ndarray | None]]) -> Self:
        """A column for each recipe: some columns' sum times their weights or, with None, their highest."""
        members = np.concatenate([own for own, _ in recipes])
        weights = np.concatenate([np.zeros(len(own)) if x is None else x for own, x in recipes])
        edges = np.cumsum([0, *(len(own) for own, _ in recipes)])
        is_sum = np.array([x is not None for _, x in recipes])
        room = int(np.diff(self.starts)[members].sum())
        out = np.zeros(len(edges), np.int64), np.empty(room, np.int64), np.empty(room)
        _mix(self.starts, self.rows, self.values, self.samples, (edges, members, weights, is_sum), out)
        return type(self)(*out, self.samples)

    def counts(self, weights: np.ndarray) -> np.ndarray:
        """For each column, the sum of the `weights` [samples, kinds] of those with half a copy or more."""
        marks = type(self)(self.starts, self.rows, 1.0 * (self.values >= 0.5), self.samples)
        return marks.times(weights)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """[columns, vectors], from `vectors` [samples, vectors]."""
        assert len(vectors) == self.samples
        return _times(self.starts, self.rows, self.values, vectors)

    def times_bytes(self, weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """X'W times many `vectors` of bytes, summed in float32."""
        assert len(vectors) == len(weights) == self.samples
        return _times_bytes(self.starts, self.rows, self.values, weights, vectors)

    def peaks(self, weights: np.ndarray) -> np.ndarray:
        """[2, columns]: the highest weighted square, and about how many entries come near it."""
        assert len(weights) == self.samples
        return _peaks(self.starts, self.rows, self.values, weights)

    def power_sums(self, vectors: np.ndarray) -> np.ndarray:
        """[vectors, 4, columns]: as `times`, for the first to the fourth power of the values."""
        assert len(vectors) == self.samples
        return _power_sums(self.starts, self.rows, self.values, vectors)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """X'WX."""
        assert len(weights) == self.samples
        return _gram(self.starts, self.rows, self.values, weights)


@kernel
def _mix(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    samples: int,
    recipes: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    (edges, members, weights, is_sum), (new_starts, new_rows, new_values) = recipes, out
    entry_of, count = np.full(samples, -1, np.int32), 0
    for recipe in range(len(is_sum)):
        for at in range(edges[recipe], edges[recipe + 1]):
            for old in range(starts[members[at]], starts[members[at] + 1]):
                new = entry_of[rows[old]]
                if new < new_starts[recipe]:
                    new, count = count, count + 1
                    entry_of[rows[old]], new_rows[new], new_values[new] = new, rows[old], 0.0
                if is_sum[recipe]:
                    new_values[new] += weights[at] * values[old]
                else:
                    new_values[new] = max(new_values[new], values[old])
        new_starts[recipe + 1] = count


@kernel
def _times(starts: np.ndarray, rows: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(starts) - 1, vectors.shape[1]))
    for column in range(len(sums)):
        own = sums[column]
        for entry in range(starts[column], starts[column + 1]):
            value, line = values[entry], vectors[rows[entry]]
            for at in range(len(own)):
                own[at] += value * line[at]
    return sums


@kernel
def _times_bytes(
    starts: np.ndarray, rows: np.ndarray, values: np.ndarray, weights: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    sums = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    for column in range(len(sums)):
        own = sums[column]
        for entry in range(starts[column], starts[column + 1]):
            value, line = np.float32(values[entry] * weights[rows[entry]]), vectors[rows[entry]]
            for at in range(len(own)):
                own[at] += value * np.float32(line[at])
    return sums


@kernel
def _peaks(starts: np.ndarray, rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    found = np.empty((2, len(starts) - 1))
    for column in range(len(starts) - 1):
        highest, total = 1e-30, 0.0
        for entry in range(starts[column], starts[column + 1]):
            square = values[entry] ** 2 * weights[rows[entry]]
            highest, total = max(highest, square), total + square**4
        found[0, column], found[1, column] = highest, total / highest**4
    return found


@kernel
def _power_sums(starts: np.ndarray, rows: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    sums = np.empty((vectors.shape[1], 4, len(starts) - 1))
    for column in range(len(starts) - 1):
        for at in range(vectors.shape[1]):
            first = second = third = fourth = 0.0
            for entry in range(starts[column], starts[column + 1]):
                value = values[entry]
                term = value * vectors[rows[entry], at]
                first, second = first + term, second + term * value
                third, fourth = third + term * value * value, fourth + term * value * value * value
            sums[at, 0, column], sums[at, 1, column] = first, second
            sums[at, 2, column], sums[at, 3, column] = third, fourth
    return sums


@kernel
def _gram(starts: np.ndarray, rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each sample's entries are chained, so that only those of one sample are multiplied."""
    count, first = len(starts) - 1, starts[0]
    sums, last = np.zeros((count, count)), np.full(len(weights), -1, np.int32)
    earlier, column_of = np.empty(starts[-1] - first, np.int32), np.empty(starts[-1] - first, np.int32)
    for column in range(count):
        for entry in range(starts[column] - first, starts[column + 1] - first):
            row, other = rows[first + entry], entry
            earlier[entry], column_of[entry], last[row] = last[row], column, entry
            weighted = values[first + entry] * weights[row]
            while other >= 0:
                sums[column, column_of[other]] += weighted * values[first + other]
                other = earlier[other]
        for other in range(column):
            sums[other, column] = sums[column, other]
    return sums
