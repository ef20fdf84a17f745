"""A trial's records, and their arrangement in cells."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.sparse import csr_array, hstack

from weald._breeding.model.blocks import Blocks, indicators
from weald._errors import InputError

MOST_COLUMNS, MOST_FIXED, FEWEST_INDIVIDUALS = 100, 5000, 5
Times = Callable[[np.ndarray], np.ndarray]
"""K among the individuals that have records, times some columns."""


@dataclass(frozen=True)
class Records:
    """One entry for each trait of each plot, as numbers from 0. `design` is sparse, with an intercept."""

    individual: np.ndarray
    plot: np.ndarray
    trait: np.ndarray
    environment: np.ndarray
    values: np.ndarray
    design: Any

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def _independent(design: Any) -> Any:
    """Columns that span the same space, each of length 1."""
    lengths = np.sqrt(design.power(2).sum(axis=0))
    design = csr_array(design[:, lengths > 0] / lengths[lengths > 0])
    _, pivots, rank, _ = lapack.dpstrf((design.T @ design).toarray(), tol=1e-9)
    return design[:, np.sort(pivots[:rank] - 1)]


class Layout:
    """The records of the columns that can be fitted, column by column. Vectors are [records, count].

    Each column has its own fixed effects, and `y` is what least squares leaves, in units of its `scales`.
    `rows` are the individuals that have records. A *grid* is [rows, columns, count].
    """

    def __init__(self, records: Records) -> None:
        width = int(records.environment.max()) + 1
        codes, kept, designs, left = records.trait * width + records.environment, [], [], []
        for own in (np.flatnonzero(codes == code) for code in np.unique(codes)):
            design, values = _independent(records.design[own]), records.values[own]
            values = values - values.mean()
            rest = values - design @ cho_solve(cho_factor((design.T @ design).toarray()), design.T @ values)
            is_enough = len(np.unique(records.individual[own])) >= FEWEST_INDIVIDUALS
            if is_enough and len(own) > design.shape[1] + 2 and rest.std() > 1e-6 * values.std():
                kept.append(own), designs.append(design), left.append(rest)  # type: ignore[func-returns-value]
        if not kept:
            raise InputError(
                f"No trait varies among {FEWEST_INDIVIDUALS} individuals or more in one environment, once "
                "the covariates are fitted out. Use fewer covariates, or larger environments."
            )
        self.kept, self.count = np.concatenate(kept), len(kept)
        self.records = records = records[self.kept]
        self.column = np.repeat(np.arange(self.count), list(map(len, kept)))
        starts = np.searchsorted(self.column, np.arange(self.count))
        self.traits, self.environments = records.trait[starts], records.environment[starts]
        self.scales = np.array([rest.std() for rest in left])
        self.y = np.concatenate(left) / self.scales[self.column]
        self.fixed_column = np.repeat(np.arange(self.count), [design.shape[1] for design in designs])
        if len(self.fixed_column) > MOST_FIXED:
            raise InputError(f"The covariates have over {MOST_FIXED:,} effects in all. Merge some levels.")
        places = (indicators(np.flatnonzero(self.column == at), len(records)).T for at in range(self.count))
        self.design = csr_array(hstack([own @ design for own, design in zip(places, designs, strict=True)]))
        self.rows, self.row = np.unique(records.individual, return_inverse=True)
        cells, self.cell = np.unique(self.column * len(self.rows) + self.row, return_inverse=True)
        self.cell_column, self.cell_row = np.divmod(cells, len(self.rows))
        self.is_replicated = len(cells) < len(records)
        self._place = self.row * self.count + self.column
        self._to_grid = indicators(self._place, len(self.rows) * self.count).T

    @cached_property
    def errors(self) -> Blocks:
        """The records whose last parts covary."""
        return Blocks(self.records.plot if self.is_replicated else self.row)

    @cached_property
    def is_free(self) -> np.ndarray:
        """The entries of `covariances` that are estimated. Plots of two environments share no error."""
        free = np.ones((2 + self.is_replicated, self.count, self.count), bool)
        if self.is_replicated:
            free[-1] = self.environments[:, None] == self.environments
        return free

    @cached_property
    def _gram(self) -> Any:
        return cho_factor((self.design.T @ self.design).toarray())

    def without_fixed(self, vectors: np.ndarray) -> np.ndarray:
        """By least squares."""
        return vectors - self.design @ cho_solve(self._gram, self.design.T @ vectors, check_finite=False)

    def to_grid(self, vectors: np.ndarray) -> np.ndarray:
        """The sum in each cell."""
        return (self._to_grid @ vectors).reshape(len(self.rows), self.count, -1)

    def from_grid(self, grid: np.ndarray) -> np.ndarray:
        return grid.reshape(-1, grid.shape[2]).take(self._place, axis=0)

    def error_matrix(self, covariance: np.ndarray) -> Any:
        return self.errors.matrix(covariance[self.column[self.errors.first], self.column[self.errors.second]])

    def by_columns(self, values: np.ndarray) -> np.ndarray:
        """Sum a value for each pair of `errors`, by their two columns."""
        codes = self.column[self.errors.first] * self.count + self.column[self.errors.second]
        return np.bincount(codes, values, self.count**2).reshape(self.count, -1)

    def squares(self, vectors: np.ndarray, times: Times) -> np.ndarray:
        """The sum of v' dV v over the vectors, for a change of each entry of `covariances`."""
        grid = self.to_grid(vectors)
        others = [related(times, grid), grid]
        found = [np.tensordot(grid, other, ((0, 2), (0, 2))) for other in others]
        if self.is_replicated:
            found.append(self.by_columns(np.vecdot(vectors[self.errors.first], vectors[self.errors.second])))
        return (np.array(found) + np.array(found).mT) / 2


def related(times: Times, grid: np.ndarray) -> np.ndarray:
    return times(grid.reshape(len(grid), -1)).reshape(-1, *grid.shape[1:])


def mixed(matrix: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The `matrix` times each individual's columns."""
    return matrix * grid if matrix.size == 1 else matrix @ grid
