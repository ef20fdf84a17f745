"""The kinship of a cohort's samples, as the model needs it: to multiply by, with a segment left out."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from weald._genetics.centring import allele_counts, centred, engine_for
from weald._genetics.kinship.matrix import KinshipVariants
from weald._genotypes.packing import row_bytes
from weald._kernels.expanding import expand
from weald._mixed.products import STRIPE, ProductMapper, Stripe, StripeShare
from weald._mixed.segments import Segments
from weald._runtime.checkpoint import Checkpoint, fingerprint
from weald._runtime.resources import Resources
from weald.imru._rounds import rounds

MOST_DENSE = 12_288
"""Samples for which the matrix is formed. It then takes 600 MB."""
MOST_VARIANTS = 200_000
_BAND = 512
_ROUGH_VARIANTS = 25_000


@dataclass(frozen=True)
class Kinship:
    """`matrix` is None where there are too many samples, and `variants` where the matrix came from a file.

    `remembered` keeps results that depend on no trait, for the next trait of the same samples.
    """

    segments: Segments
    matrix: np.ndarray | None
    variants: KinshipVariants | None
    remembered: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.matrix) if self.variants is None else len(self.variants.genotypes)  # type: ignore[arg-type]

    def is_exact(self, variants: int) -> bool:
        return self.matrix is not None and self.segments.is_exact(len(self), variants)

    def select(self, rows: np.ndarray) -> Self:
        """Some of the samples, on the scale of all of them."""
        if len(rows) == len(self):
            return self
        matrix = None if self.matrix is None else self.matrix[np.ix_(rows, rows)]
        variants = self.variants and replace(self.variants, genotypes=self.variants.genotypes[rows])
        return replace(self, matrix=matrix, variants=variants, remembered={})

    @cached_property
    def segment_of(self) -> np.ndarray:
        return (
            np.empty(0, int)
            if self.variants is None
            else self.segments.locate(self.variants.genotypes.variants)
        )

    @cached_property
    def kept_share(self) -> np.ndarray:
        """For each tested segment, the share of the diagonal that is left.

        What is left is scaled up by it.
        """
        if self.variants is None:
            return np.ones(1)
        shares = np.bincount(self.segment_of, self.variants.moments.squares, len(self.segments.left_out))
        return np.maximum(1 - self.segments.left_out @ shares / self.variants.scale, 0.05)

    def without(self, segment: int, dtype: Any) -> np.ndarray:
        """A new matrix for testing `segment`, of which only the lower triangle is right."""
        assert self.matrix is not None
        matrix, left_out = (
            self.matrix.astype(dtype),
            np.flatnonzero(self.segments.left_out[segment, self.segment_of]),
        )
        if self.variants is None or not len(left_out):
            return matrix
        genotypes, means = self.variants.genotypes, self.variants.moments.means
        weights = np.full(len(self), self.variants.scale**-0.5, np.float32)
        for chosen in np.split(left_out, range(2 * _BAND, len(left_out), 2 * _BAND)):
            calls = genotypes.select(variants=chosen).calls(0, len(chosen))
            cells = expand(calls, centred(allele_counts(genotypes), means[chosen]), weights)
            for stop in range(_BAND, len(self) + _BAND, _BAND):
                matrix[stop - _BAND : stop, :stop] -= cells[:, stop - _BAND : stop].T @ cells[:, :stop]
        matrix /= self.kept_share[segment]
        return matrix


class Products(Protocol):
    """A matrix that the iterative methods can multiply by, whether or not it is formed."""

    @property
    def matrix(self) -> np.ndarray | None: ...

    def __call__(self, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray: ...


def in_bands(matrix: np.ndarray, vectors: np.ndarray, pool: ThreadPoolExecutor) -> np.ndarray:
    """A product whose bits do not depend on the number of threads."""
    single = vectors.astype(np.float32)
    bands = pool.map(lambda start: matrix[start : start + _BAND] @ single, range(0, len(matrix), _BAND))
    return np.vstack(list(bands), dtype=float)


class Multiplier:
    """Multiplies vectors by a kinship. Make one with `multiplying`."""

    def __init__(
        self, kinship: Kinship, resources: Resources, checkpoint: Checkpoint | None, stack: ExitStack
    ) -> None:
        self.kinship, self._resources, self._stack = kinship, resources, stack
        self._pool = stack.enter_context(ThreadPoolExecutor(resources.threads))
        self._checkpoint = checkpoint if kinship.matrix is None else None  # only such products are slow

    @property
    def matrix(self) -> np.ndarray | None:
        return self.kinship.matrix

    def __call__(self, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray:
        """Each column of `vectors` times the kinship for its `tested` segment, or else times the whole."""
        kinship = self.kinship
        tested = np.full(vectors.shape[1], kinship.segments.none) if tested is None else tested
        left_out = kinship.segments.left_out[tested].T
        if kinship.matrix is None:
            return self._by_calls(vectors, ~left_out) / kinship.kept_share[tested]
        product = in_bands(kinship.matrix, vectors, self._pool)
        if left_out.any():
            product -= self._by_calls(vectors, left_out)
        return product / kinship.kept_share[tested]

    def roughly(self, vectors: np.ndarray, uses: np.ndarray) -> np.ndarray:
        """Each column times a multiple of the kinship of some variants in the segments that it `uses`."""
        return self._by_calls(vectors, uses, stride=max(1, len(self.kinship.segment_of) // _ROUGH_VARIANTS))

    def within(self, vectors: np.ndarray) -> np.ndarray:
        """B'KB for the `vectors` B, and the kinship K of each tested segment."""
        left_out = self.kinship.segments.left_out
        grams = self._by_calls(vectors, np.ones((len(left_out), vectors.shape[1]), bool), grams=True)
        return np.tensordot(~left_out / self.kinship.kept_share[:, None], grams, 1)

    def _by_calls(
        self, vectors: np.ndarray, uses: np.ndarray, grams: bool = False, stride: int = 1
    ) -> np.ndarray:
        assert self.kinship.variants is not None
        lengths = np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
        units, saved = np.ascontiguousarray(vectors / lengths, np.float32), []
        if self._checkpoint:  # the same inputs lead to the same steps, so a resumed run meets these again
            name = f"product {grams} {stride} {fingerprint(units, uses, self.kinship.variants.moments.means)}"
            saved = self._checkpoint.saved(name)
        if not saved:
            steps = self._round(vectors=units, uses=uses, grams=grams, stride=stride)
            saved = [{"product": (steps * self._unit).astype(np.float32)}]
            if self._checkpoint:
                self._checkpoint.add(name, saved[0])
        return (
            saved[0]["product"]
            * (np.outer(lengths, lengths) if grams else lengths)
            / self.kinship.variants.scale
        )

    @cached_property
    def _unit(self) -> float:
        """No product of a vector of length 1 exceeds the sum of the squared calls."""
        assert self.kinship.variants is not None
        genotypes = self.kinship.variants.genotypes
        return 2.0 ** ((len(genotypes) * genotypes.shape[1] * genotypes.ploidy**2).bit_length() - 60)

    @cached_property
    def _round(self) -> Callable[..., Any]:
        variants, segment_of = self.kinship.variants, self.kinship.segment_of
        assert variants is not None
        genotypes, engine = variants.genotypes, engine_for(variants.genotypes, self._resources.engine)
        stripes = [
            Stripe(segment, chosen, variants.moments.means[chosen])
            for segment in np.unique(segment_of).tolist()
            for own in [np.flatnonzero(segment_of == segment)]
            for chosen in np.array_split(own, -(-len(own) // STRIPE))
        ]
        parts = min(len(stripes), self._resources.partitions or engine.workers)
        size = row_bytes(len(genotypes), genotypes.scale) * genotypes.shape[1]
        room = engine.memory * engine.workers if engine.memory else self._resources.spare_memory()
        shares = [
            StripeShare(genotypes, stripes[part::parts], 2 * size <= room, self._unit)
            for part in range(parts)
        ]
        return self._stack.enter_context(
            rounds(engine, "kinship products", shares, ProductMapper, operator.add, genotypes.files)
        )


@contextmanager
def multiplying(
    kinship: Kinship, resources: Resources, checkpoint: Checkpoint | None = None
) -> Iterator[Multiplier]:
    with ExitStack() as stack:
        yield Multiplier(kinship, resources, checkpoint, stack)
