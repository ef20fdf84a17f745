"""Sparse matrices that have a small block for each group of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array


def indicators(numbers: np.ndarray, count: int) -> Any:
    """[numbers, count], with a 1 in each row."""
    return csr_array((np.ones(len(numbers)), numbers, np.arange(len(numbers) + 1)), (len(numbers), count))


class Blocks:
    """`first` and `second` list every pair of rows in one group."""

    def __init__(self, groups: np.ndarray) -> None:
        _, self._groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._slots, self._shape = np.empty(len(groups), np.int64), (len(sizes), sizes.max(), sizes.max())
        self._slots[np.argsort(self._groups, kind="stable")] = np.arange(len(groups)) - np.repeat(
            sizes.cumsum() - sizes, sizes
        )
        members = indicators(self._groups, len(sizes))
        self._pattern = csr_array(members @ members.T)
        self.first, self.second = self._pattern.tocoo().coords

    def matrix(self, values: np.ndarray) -> Any:
        """With a value for each pair."""
        return csr_array((values, self._pattern.indices, self._pattern.indptr), self._pattern.shape)

    def each(self, work: Callable[[np.ndarray], np.ndarray], matrix: Any) -> Any:
        """The matrix of each block's inverse, say. `work` gets the blocks padded with the identity."""
        given, padded = matrix.tocoo(), np.zeros(self._shape) + np.eye(self._shape[1])
        padded[self._groups, self._slots, self._slots] = 0
        padded[self._places(*given.coords)] = given.data
        return self.matrix(work(padded)[self._places(self.first, self.second)])

    def _places(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._groups[first], self._slots[first], self._slots[second]
