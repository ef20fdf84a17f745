"""K, the kinship: from calls, from a matrix, or a blend of two. It can leave a segment of the genome out."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from weald._linalg.centring import centred_calls
from weald._linalg.operator import zero_filled
from weald._mixed.genome import Genome
from weald._mixed.leading import Leading
from weald._mixed.preconditioner import Preconditioners
from weald._mixed.segments import Segments

MOST_DENSE = 12_288
"""Samples for which the matrix is formed. It then takes 600 MB."""
_BAND = 512
Tested = np.ndarray | None
"""For each vector, the segment that is being tested. None is the whole kinship for all."""


class Kinship(ABC):
    segments = Segments.whole("")
    is_dense = False

    @abstractmethod
    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        """K times each vector. One that is marked `rough` may be wrong by about 1%, if that saves time."""

    def to_dense(self, dtype: Any, tested: int = -1, rows: np.ndarray | None = None) -> np.ndarray:
        """If it `is_dense`: a new matrix of some ascending `rows`, of which the lower triangle is right."""
        raise NotImplementedError

    def for_each_segment(self, vector: np.ndarray) -> np.ndarray:
        """One vector times the kinship for each tested segment."""
        raise NotImplementedError

    def in_float64(self) -> Self:
        """The same kinship, whose products take no float32 sums. They are slower."""
        raise NotImplementedError

    @cached_property
    def preconditioners(self) -> Preconditioners | None:
        """Only a kinship from calls has any."""
        return None


class MatrixKinship(Kinship):
    is_dense = True

    def __init__(self, matrix: np.ndarray, pool: ThreadPoolExecutor, dtype: Any = np.float32) -> None:
        self.matrix, self.pool, self._dtype = matrix, pool, dtype

    def in_float64(self) -> Self:
        return type(self)(self.matrix, self.pool, np.float64)

    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        """In bands, so that the bits do not depend on the number of threads."""
        single, starts = vectors.astype(self._dtype).T, range(0, len(self.matrix), _BAND)
        bands = self.pool.map(lambda start: (self.matrix[start : start + _BAND] @ single).T, starts)
        return np.hstack(list(bands), dtype=float)

    def to_dense(self, dtype: Any, tested: int = -1, rows: np.ndarray | None = None) -> np.ndarray:
        if rows is None:
            return self.matrix.astype(dtype)
        return self.matrix[np.ix_(rows, rows)].astype(dtype, copy=False)


class Blend(Kinship):
    """Takes a `weight` from the second kinship, and the rest from the first."""

    def __init__(self, first: Kinship, second: Kinship, weight: float) -> None:
        self._parts = (1 - weight, first), (weight, second)
        self.is_dense = first.is_dense and second.is_dense

    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        return np.add(*(weight * part.matmat(vectors, None, rough) for weight, part in self._parts))

    def to_dense(self, dtype: Any, tested: int = -1, rows: np.ndarray | None = None) -> np.ndarray:
        first, second = (part.to_dense(dtype, rows=rows) for _, part in self._parts)
        first *= self._parts[0][0]
        second *= self._parts[1][0]
        return np.add(first, second, out=first)


class GenomicKinship(Kinship):
    """GG', scaled so that its diagonal averages 1. With a `matrix`, only what is left out takes the calls.

    Solves with a matrix are preconditioned only if it `is_iterated` on often.
    """

    def __init__(
        self, genome: Genome, matrix: np.ndarray | None, pool: ThreadPoolExecutor, is_iterated: bool = False
    ) -> None:
        self.variants = variants = genome.variants
        self.segments = segments = genome.segments
        self.segment_of, self.operator, self.is_dense = genome.segment_of, genome.operator, matrix is not None
        self.formed = None if matrix is None else MatrixKinship(matrix, pool)
        self.has_components, self._genome, self._pool = is_iterated or matrix is None, genome, pool
        shares = np.bincount(self.segment_of, variants.moments.squares, len(segments.left_out))
        self.scales = np.maximum(~segments.left_out @ shares, 0.05 * variants.scale)
        """For each tested segment, what GG' is divided by."""

    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        tested = np.full(len(vectors), -1) if tested is None else tested
        left_out = self.segments.left_out[tested]
        if self.formed is None:
            product = self.operator.gram(vectors, ~left_out, np.where(rough, 1, 2))
        else:
            product = self.formed.matmat(vectors) * self.variants.scale
            if left_out.any():  # never roughly, since the difference must cancel that segment's large values
                product -= self.operator.gram(vectors, left_out)
        return product / self.scales[tested, None]

    def in_float64(self) -> Self:
        twin = copy(self)
        twin.formed, twin.is_dense, twin.has_components, twin.preconditioners = None, False, False, None
        return twin

    def for_each_segment(self, vector: np.ndarray) -> np.ndarray:
        count = len(self.scales)
        parts = self.operator.gram(np.tile(vector, (count, 1)), np.eye(count, dtype=bool))
        return ~self.segments.left_out @ parts / self.scales[:, None]

    def to_dense(self, dtype: Any, tested: int = -1, rows: np.ndarray | None = None) -> np.ndarray:
        assert self.formed is not None
        matrix = self.formed.to_dense(dtype, rows=rows)
        if len(left_out := np.flatnonzero(self.segments.left_out[tested, self.segment_of])):
            genotypes = self.variants.genotypes.select(samples=rows)
            for chosen in np.array_split(left_out, -(-len(left_out) // (2 * _BAND))):
                cells = centred_calls(genotypes, chosen, self.variants.moments.means[chosen])
                cells /= np.float32(self.variants.scale**0.5)
                for stop in range(_BAND, len(matrix) + _BAND, _BAND):
                    matrix[stop - _BAND : stop, :stop] -= cells[:, stop - _BAND : stop].T @ cells[:, :stop]
            matrix *= self.variants.scale / self.scales[tested]
        return matrix

    @cached_property
    def preconditioners(self) -> Preconditioners | None:
        return self.preconditioners_for(np.arange(len(self.variants.genotypes)))

    def preconditioners_for(self, rows: np.ndarray) -> Preconditioners | None:
        if not self.has_components:
            return None
        return Preconditioners(self.leading.components, rows, self.variants.scale, self.segments.left_out)

    @cached_property
    def leading(self) -> Leading:
        return Leading(self._genome, self._pool)

    def within(self, vectors: np.ndarray) -> np.ndarray:
        """B'KB for the `vectors` B, and the kinship K of each tested segment."""
        loads = self.operator.rmatmat(vectors, 1)
        grams = [own @ own.T for at in range(len(self.scales)) for own in [loads[:, self.segment_of == at]]]
        return np.tensordot(~self.segments.left_out / self.scales[:, None], grams, 1)


class Subset(Kinship):
    """Some ascending `rows` of the samples of a `whole` kinship, on its scale."""

    def __init__(self, whole: Kinship, rows: np.ndarray, samples: int) -> None:
        self.whole, self.rows, self._samples = whole, rows, samples
        self.segments, self.is_dense = whole.segments, whole.is_dense

    def in_float64(self) -> Self:
        return type(self)(self.whole.in_float64(), self.rows, self._samples)

    @cached_property
    def preconditioners(self) -> Preconditioners | None:
        return self.whole.preconditioners_for(self.rows) if isinstance(self.whole, GenomicKinship) else None

    def filled(self, vectors: np.ndarray) -> np.ndarray:
        """With zeros for the other samples."""
        return zero_filled(vectors, self.rows, self._samples)

    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        return self.whole.matmat(self.filled(vectors), tested, rough).take(self.rows, axis=1)

    def for_each_segment(self, vector: np.ndarray) -> np.ndarray:
        return self.whole.for_each_segment(self.filled(vector)).take(self.rows, axis=1)

    def to_dense(self, dtype: Any, tested: int = -1, rows: np.ndarray | None = None) -> np.ndarray:
        return self.whole.to_dense(dtype, tested, None if len(self.rows) == self._samples else self.rows)
