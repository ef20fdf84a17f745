"""From the records to their cells' means, which say all that the records do of the individuals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from weald._breeding.model.blocks import Blocks, indicators
from weald._breeding.model.records import Layout


class CellMeans:
    """With W the precision of the errors and Z the records' cells, the means have the precision D = Z'WZ.

    They are T y, with T = D^-1 Z'W. If they have the covariance M, then V^-1 = W + T'(M^-1 - D)T.
    Call `update` first. `own` is then M, but for the additive part.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self.individuals = layout, Blocks(layout.cell_row)
        self._cells = indicators(layout.cell, len(layout.cell_row))
        self._sharing = self.individuals
        if layout.is_replicated:
            self._sharing = Blocks(
                layout.environments[layout.cell_column] * len(layout.rows) + layout.cell_row
            )

    def within(self, covariance: np.ndarray) -> Any:
        """The covariance of cells whose individuals are independent."""
        columns, pairs = self._layout.cell_column, self.individuals
        return pairs.matrix(covariance[columns[pairs.first], columns[pairs.second]])

    def update(self, covariances: np.ndarray) -> None:
        layout, self.own = self._layout, self.within(covariances[1])
        if layout.is_replicated:
            self._weights = layout.errors.each(np.linalg.inv, layout.error_matrix(covariances[-1]))
            self._precision = self._cells.T @ self._weights @ self._cells
            noise = self._sharing.each(np.linalg.inv, self._precision)
            self._shares, self.own = csr_array(self._weights @ self._cells @ noise), self.own + noise

    def solve(self, by_means: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray) -> np.ndarray:
        """V^-1 times the vectors, given the product with M^-1."""
        if not self._layout.is_replicated:
            return by_means(self._cells.T @ vectors).take(self._layout.cell, axis=0)
        means = self._shares.T @ vectors
        return self._weights @ vectors + self._shares @ (by_means(means) - self._precision @ means)

    def within_plots(self, inverse: np.ndarray) -> np.ndarray:
        """V^-1 at the pairs of `Layout.errors`, given M^-1."""
        plots, sharing = self._layout.errors, self._sharing
        middle = sharing.matrix(inverse[sharing.first, sharing.second]) - self._precision
        added = ((self._shares @ middle)[plots.first] * self._shares[plots.second]).sum(axis=1)
        return self._weights.data + added
