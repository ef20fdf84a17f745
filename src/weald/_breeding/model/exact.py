"""P, exactly: from the covariance of the cells that have records, or from K's eigenvectors.

A solver is given `covariances` by `update`. Then `project` multiplies by P, and `traces` has tr(P dV) for a
change of each of their entries. `forms` is for the errors of the values.
"""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy.linalg import eigh, lapack, solve_triangular

from weald._breeding.model.cell_means import CellMeans
from weald._breeding.model.records import Layout
from weald._errors import RunError

_BAND = 256


def inverted(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, which is overwritten. Only its lower triangle is read."""
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    if failed:
        raise RunError("The covariance of the records is singular. Leave out a trait that repeats another.")
    matrix = lapack.dpotri(factor, overwrite_c=True)[0].T
    for start in range(0, len(matrix), _BAND):
        rows = slice(start, start + _BAND)
        matrix[:start, rows] = matrix[rows, :start].T
        matrix[rows, rows] = np.tril(matrix[rows, rows]) + np.tril(matrix[rows, rows], -1).T
    return matrix


def _spans(columns: np.ndarray, count: int) -> list[slice]:
    """Where each column lies among ascending `columns`."""
    return [slice(*ends) for ends in pairwise(np.searchsorted(columns, np.arange(count + 1)).tolist())]


def _forms(left: np.ndarray, matrix: np.ndarray, right: np.ndarray, spans: list[slice]) -> np.ndarray:
    """For each row of `left` and `right`, their product through each block of the matrix: [rows, t, t]."""
    starts = [span.start for span in spans]
    return np.stack([np.add.reduceat(left[:, own] @ matrix[own] * right, starts, axis=1) for own in spans], 1)


class Dense:
    """Takes the cube of the cells that have records. `kinship` is among the layout's rows."""

    def __init__(self, layout: Layout, kinship: np.ndarray) -> None:
        self._layout, self._kinship, self._means = layout, kinship, CellMeans(layout)
        self._spans = _spans(layout.cell_column, layout.count)

    def _related(self, span: slice) -> np.ndarray:
        rows = self._layout.cell_row
        return self._kinship[rows[span]].take(rows, axis=1)

    def update(self, covariances: np.ndarray) -> None:
        layout = self._layout
        self._means.update(covariances)
        self._inverse = matrix = self._means.own.toarray()
        for column, span in enumerate(self._spans):
            matrix[span] += self._related(span) * covariances[0, column, layout.cell_column]
        self._inverse = inverted(matrix)
        along = self._solve(layout.design.toarray())
        self._fixed = solve_triangular(np.linalg.cholesky(layout.design.T @ along), along.T, lower=True).T

    def _solve(self, vectors: np.ndarray) -> np.ndarray:
        return self._means.solve(partial(np.matmul, self._inverse), vectors)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return self._solve(vectors) - self._fixed @ (self._fixed.T @ vectors)

    def traces(self) -> np.ndarray:
        layout, inverse, pairs = self._layout, self._inverse, self._means.individuals
        columns, count = layout.cell_column, layout.count
        additive = [
            np.bincount(columns, np.einsum("ij,ij->j", inverse[own], self._related(own)))
            for own in self._spans
        ]
        own = np.bincount(
            columns[pairs.first] * count + columns[pairs.second], inverse[pairs.first, pairs.second], count**2
        )
        found = [np.array(additive), own.reshape(count, count)]
        if layout.is_replicated:
            found.append(layout.by_columns(self._means.within_plots(inverse)))
        return np.array(found) - layout.squares(self._fixed, partial(np.matmul, self._kinship))

    def forms(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Each of their rows has a weight for each individual. Put in columns a and b, they give l'Pr."""
        layout, rows = self._layout, self._layout.cell_row
        fixed = layout.to_grid(self._fixed)
        first, second = (np.tensordot(side, fixed, 1) for side in (left, right))
        return _forms(left[:, rows], self._inverse, right[:, rows], self._spans) - first @ second.mT


class Rotated:
    """For one record a cell. With none missing, K's eigenvectors U make V a small block for each of them.

    A cell without a record then counts as a fixed effect, so this takes the cube of only those.
    """

    def __init__(self, layout: Layout, kinship: np.ndarray) -> None:
        values, self._vectors = eigh(kinship, driver="evd", check_finite=False)
        self._layout, self._values = layout, values.clip(0)
        rows, columns = np.nonzero(layout.to_grid(np.ones(len(layout.y)))[:, :, 0] == 0)
        covariates = layout.design.toarray()
        covariates = layout.to_grid(covariates)[:, layout.fixed_column, np.arange(covariates.shape[1])]
        order = np.argsort(columns := np.append(columns, layout.fixed_column), kind="stable")
        self._fixed = np.vstack([self._vectors[rows], covariates.T @ self._vectors])[order]
        self._columns, self._spans = columns[order], _spans(columns[order], layout.count)

    def update(self, covariances: np.ndarray) -> None:
        ratios, basis = eigh(*covariances)
        self._blocks = basis / (self._values[:, None, None] * ratios.clip(0) + 1) @ basis.T
        gram = np.zeros((len(self._fixed),) * 2)
        for column, own in enumerate(self._spans):
            gram[own, : own.stop] = self._fixed[own] @ self._along(column, own.stop).T
        self._inverse = inverted(gram)

    def _along(self, column: int, count: int | None = None) -> np.ndarray:
        """One column of V^-1 times each fixed effect, rotated."""
        return self._fixed[:count] * np.ascontiguousarray(self._blocks[:, column].T)[self._columns[:count]]

    def project(self, vectors: np.ndarray) -> np.ndarray:
        solved = self._blocks @ np.tensordot(self._vectors.T, self._layout.to_grid(vectors), 1)
        sums = np.vstack([self._fixed[own] @ solved[:, at] for at, own in enumerate(self._spans)])
        effects = self._inverse @ sums
        solved -= self._blocks @ np.stack([self._fixed[own].T @ effects[own] for own in self._spans], 1)
        return self._layout.from_grid(np.tensordot(self._vectors, solved, 1))

    def traces(self) -> np.ndarray:
        fixed = _forms(self._fixed.T, self._inverse, self._fixed.T, self._spans)
        blocks = self._blocks - self._blocks @ fixed @ self._blocks
        return np.array([np.tensordot(self._values, blocks, 1), blocks.sum(axis=0)])

    def forms(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """As `Dense.forms`."""
        turned = [side @ self._vectors for side in ([left] if left is right else [left, right])]
        along = [np.stack([side @ self._along(at).T for at in range(len(self._spans))], 1) for side in turned]
        fixed = np.tensordot(along[0], self._inverse, 1) @ along[-1].mT
        return np.tensordot(turned[0] * turned[-1], self._blocks, 1) - fixed
