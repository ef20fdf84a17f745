"""The markers that GBLUP and the kernel model learn from: calls, or which calls are missing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.kinship.matrix import KinshipVariants, kinship_matrix
from weald._genetics.linkage import evenly
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import pack, unpack
from weald._genotypes.random_access import MemoryReader
from weald._genotypes.source import MISSING_CODE, Chunk
from weald._linalg.centring import Moments, read_in_pieces
from weald._mixed.genome import Genome
from weald._mixed.kinship import MOST_DENSE, GenomicKinship
from weald._mixed.segments import Segments
from weald._models.markers import Effects
from weald._runtime.resources import Resources

MOST_MARKERS, MOST_IN_KERNEL, MOST_MISSING = 500_000, 40_000, 20_000


@dataclass(frozen=True)
class Markers:
    """`numbers` are their places among the cohort's variants."""

    numbers: np.ndarray
    variants: KinshipVariants

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def of_calls(cls, genotypes: Genotypes, resources: Resources) -> Self:
        """Every variant that varies or, of very many, an evenly spaced choice."""
        moments = Moments.of(genotypes, resources.engine)
        numbers = evenly(np.flatnonzero(moments.squares > 0), MOST_MARKERS)
        return cls(numbers, KinshipVariants(genotypes.select(variants=numbers), moments[numbers]))

    @classmethod
    def of_missingness(cls, genotypes: Genotypes, resources: Resources) -> Self | None:
        """A marker of 1 or 0 for each variant that two samples or more lack. None if there is no such."""
        missing = genotypes.stats().missing
        numbers = evenly(np.flatnonzero((missing > 1) & (missing < len(genotypes))), MOST_MISSING)
        if not len(numbers):
            return None
        resources.require(len(numbers) * len(genotypes) // 2, "leave out --informative-missing")
        chosen = genotypes.select(variants=numbers)
        marks = [
            pack(((calls if chosen.scale else unpack(calls, len(chosen))) == MISSING_CODE).view(np.uint8))
            for calls in read_in_pieces(chosen)
        ]
        held = Genotypes([MemoryReader(chosen.samples, [Chunk(chosen.variants, np.vstack(marks), 0)])])
        return cls(numbers, KinshipVariants(held, Moments.of(held, resources.engine)))

    def thinned(self, most: int) -> Self:
        if len(self) <= most:
            return self
        kept, own = evenly(np.arange(len(self)), most), self.variants
        return type(self)(self.numbers[kept], KinshipVariants(own.genotypes[:, kept], own.moments[kept]))

    def kinship(self, resources: Resources, stack: ExitStack) -> GenomicKinship:
        """Formed, unless the samples are too many. It serves until the `stack` closes."""
        is_dense = len(self.variants.genotypes) <= MOST_DENSE
        matrix = kinship_matrix(self.variants, resources) if is_dense else None
        genome = Genome(self.variants, Segments.whole(""), resources, stack)
        return GenomicKinship(genome, matrix, stack.enter_context(ThreadPoolExecutor(resources.threads)))

    def effects(self, kinship: GenomicKinship, alpha: np.ndarray) -> Effects:
        """The markers' effects that predict as their `kinship` times `alpha` [samples, outputs] does."""
        effects = kinship.operator.rmatmat(alpha.T, 3).T / self.variants.scale
        return Effects(self.numbers, self.variants.moments.means, np.ascontiguousarray(effects))
