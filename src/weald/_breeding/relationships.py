"""K, the relationship of all individuals: from markers, a pedigree, or both. Vectors are columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from weald._breeding.pedigree import Pedigree
from weald._linalg.centring import centred_calls
from weald._mixed.kinship import GenomicKinship
from weald._random import draw

_CELLS = 1 << 23  # of a batch of columns
_JITTER = 1e-3  # lets a singular matrix be factored
FROM_PEDIGREE = 0.05
"""The pedigree's share in the relationship of two genotyped individuals, in a single step."""


def signs(key: np.ndarray, *shape: int) -> np.ndarray:
    """Noise of variance 1."""
    count = int(np.prod(shape))
    bits = np.unpackbits(draw(key, np.arange(-(-count // 64))).astype("<u8").view(np.uint8), count=count)
    return (bits * 2.0 - 1).reshape(shape)


def batches(count: int, length: int) -> list[np.ndarray]:
    """The numbers of `count` vectors of this length, in batches of a bounded size."""
    return np.array_split(np.arange(count), -(-count // max(_CELLS // length, 1)))


class Relationship(ABC):
    diagonal: np.ndarray
    work: float
    """About the time that a product with one vector takes, in multiplications."""

    @abstractmethod
    def times(self, columns: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def drawn(self, key: np.ndarray, count: int) -> np.ndarray:
        """Random columns whose covariance is K."""

    def on_markers(self, columns: np.ndarray) -> np.ndarray:
        """What the genomic kinship must multiply, to give the markers' part of K times `columns`."""
        raise NotImplementedError

    def from_some(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """K's columns `rows`, which ascend, times `columns`."""
        return self.times(self.placed(rows, columns))

    def placed(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if len(rows) == len(self.diagonal):
            return columns
        whole = np.zeros((len(self.diagonal), columns.shape[1]))
        whole[rows] = columns
        return whole

    def columns(self, rows: np.ndarray) -> np.ndarray:
        return self.from_some(rows, np.eye(len(rows)))

    def among(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([self.columns(rows[some])[rows] for some in batches(len(rows), len(self.diagonal))])


class Genomic(Relationship):
    def __init__(self, kinship: GenomicKinship) -> None:
        self._kinship, (samples, markers) = kinship, kinship.variants.genotypes.shape
        self._matrix = None if kinship.formed is None else kinship.formed.matrix
        if self._matrix is None:
            self.diagonal = np.zeros(samples)
            for calls in self._scaled_calls():
                self.diagonal += np.square(calls).sum(axis=0)
        else:
            self.diagonal = self._matrix.diagonal().astype(float)
        self.work = samples * (markers / 4 if self._matrix is None else samples / 2)

    def _scaled_calls(self) -> Iterator[np.ndarray]:
        variants = self._kinship.variants
        for some in batches(*variants.genotypes.shape[::-1]):
            yield centred_calls(variants.genotypes, some, variants.moments.means[some]) / variants.scale**0.5

    @cached_property
    def _factor(self) -> np.ndarray:
        assert self._matrix is not None
        matrix = self._matrix.astype(float)
        matrix[np.diag_indices_from(matrix)] += _JITTER
        return np.tril(cho_factor(matrix.T, True, True, False)[0].astype(np.float32))

    def times(self, columns: np.ndarray) -> np.ndarray:
        return self._kinship.matmat(columns.T).T

    def drawn(self, key: np.ndarray, count: int) -> np.ndarray:
        if self._matrix is not None:
            return self._factor @ signs(key, len(self._matrix), count).astype(np.float32)
        parts = enumerate(self._scaled_calls())
        return sum(calls.T @ signs(draw(key, at), len(calls), count) for at, calls in parts)  # type: ignore[return-value]

    def on_markers(self, columns: np.ndarray) -> np.ndarray:
        return columns

    def columns(self, rows: np.ndarray) -> np.ndarray:
        return super().columns(rows) if self._matrix is None else self._matrix[rows].T.astype(float)


class FromPedigree(Relationship):
    def __init__(self, pedigree: Pedigree) -> None:
        self._pedigree, self.diagonal = pedigree, 1 + pedigree.inbreeding
        self.work = 200 * len(self.diagonal)

    def times(self, columns: np.ndarray) -> np.ndarray:
        return self._pedigree.times(columns)

    def from_some(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._pedigree.times(columns, rows)

    def drawn(self, key: np.ndarray, count: int) -> np.ndarray:
        return self._pedigree.inherited(signs(key, len(self.diagonal), count))


class SingleStep(Relationship):
    """H = A + A2 A22^-1 (G - A22) A22^-1 A2' (Legarra et al. 2009), where A2 has the genotyped's columns.

    The genotyped come first. G is their `kinship`, shifted and scaled to the means of A22's diagonal and of
    all A22 (Christensen et al. 2012), and then blended with A22.
    """

    def __init__(self, pedigree: Pedigree, kinship: np.ndarray) -> None:
        self._plain, self._rows = FromPedigree(pedigree), np.arange(len(kinship))
        expected = self._plain.among(self._rows)
        slope = (expected.diagonal().mean() - expected.mean()) / (
            kinship.diagonal().mean() - kinship.mean(dtype=float)
        )
        self._weight = (1 - FROM_PEDIGREE) * slope
        self._blended = self._weight * (kinship - kinship.mean(dtype=float)) + FROM_PEDIGREE * expected
        self._blended += (1 - FROM_PEDIGREE) * expected.mean()
        for matrix in (expected, self._blended):  # after many selfings, parent and child are all but one
            matrix[self._rows, self._rows] += 1e-5
        self._expected = cho_factor(expected)
        self._middle = self._solved(self._solved(self._blended - expected).T)
        self.diagonal = self._plain.diagonal.copy()
        for some in batches(len(kinship), len(self.diagonal)):
            spread = self._plain.from_some(self._rows, self._middle[:, some])
            self.diagonal += np.vecdot(spread, self._plain.columns(some))
        self.work = 2 * self._plain.work + kinship.size

    def _solved(self, columns: np.ndarray) -> np.ndarray:
        return cho_solve(self._expected, columns, check_finite=False)

    @cached_property
    def _factor(self) -> np.ndarray:
        return np.linalg.cholesky(self._blended + _JITTER * np.eye(len(self._rows)))

    def times(self, columns: np.ndarray) -> np.ndarray:
        plain = self._plain.times(columns)
        return plain + self._plain.from_some(self._rows, self._middle @ plain[self._rows])

    def drawn(self, key: np.ndarray, count: int) -> np.ndarray:
        plain, own = self._plain.drawn(key, count), self._factor @ signs(draw(key, 0), len(self._rows), count)
        return plain + self._plain.from_some(self._rows, self._solved(own - plain[self._rows]))

    def on_markers(self, columns: np.ndarray) -> np.ndarray:
        return self._weight * self._solved(self._plain.times(columns)[self._rows])
