"""The kinship that a run's traits use: from its genotypes, from a file, or none."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weald._association.plan import TestPlan
from weald._errors import InputError
from weald._genetics.coverage import few_regions
from weald._genetics.kinship.matrix import KinshipVariants, kinship_matrix
from weald._genotypes.cohort import Genotypes
from weald._inputs.notes import Notes
from weald._memory import advise_size, format_size
from weald._mixed.genome import Genome
from weald._mixed.kinship import MOST_DENSE, GenomicKinship, Kinship, MatrixKinship
from weald._mixed.segments import Segments
from weald._mixed.solvers import is_factored
from weald._runtime.resources import LATER_NEEDS, Resources, held_memory

MOST_VARIANTS = 200_000
_MOST_WASTED = 1.5  # samples of a shared kinship, for each that has the trait


@dataclass(frozen=True)
class Relatives:
    """`genotypes` are those of the whole genome, for all the samples that pass the filters."""

    genotypes: Genotypes
    plan: TestPlan
    resources: Resources

    @cached_property
    def _variants(self) -> KinshipVariants:
        return KinshipVariants.of(self.genotypes, self.resources.engine, MOST_VARIANTS)

    @cached_property
    def _regions(self) -> int:
        return few_regions(self._variants.genotypes)

    @cached_property
    def _segments(self) -> Segments | None:
        return (
            Segments.of(self._variants.genotypes.variants, self._regions == 1) if self.plan.is_auto else None
        )

    def shared_rows(self, rows: np.ndarray) -> np.ndarray:
        """The samples whose kinship serves a trait of these `rows`: all of them, if most have the trait.

        The rule is the same for a trait that runs alone.
        """
        everyone = len(self.genotypes)
        is_as_dense = (everyone <= MOST_DENSE) == (len(rows) <= MOST_DENSE)
        is_shared = everyone <= _MOST_WASTED * len(rows) and is_as_dense and self.plan.kinship_file is None
        return np.arange(everyone) if is_shared else rows

    def among(self, rows: np.ndarray, stack: ExitStack) -> tuple[Genome, Kinship | None]:
        """The kinship is None where the samples count as unrelated. Both serve until the `stack` closes."""
        resources, segments = self.resources, self._segments
        variants, matrix = replace(self._variants, genotypes=self._variants.genotypes[rows]), None
        genome = Genome(variants, segments or Segments.whole(""), resources, stack)
        pool = stack.enter_context(ThreadPoolExecutor(resources.threads))
        if (file := self.plan.kinship_file) is not None:
            require_memory(len(rows), 2, resources)
            return genome, MatrixKinship(file.matrix_of(self.genotypes[rows].samples), pool)
        if segments is None:
            return genome, None
        if len(rows) <= MOST_DENSE:
            may_factor = is_factored(segments, math.ceil(len(rows) / _MOST_WASTED))  # for some of the traits
            require_memory(len(rows), 1 + may_factor, resources)
            matrix = kinship_matrix(variants, resources)
        return genome, GenomicKinship(genome, matrix, pool, not is_factored(segments, len(rows)))

    def describe(self, notes: Notes, is_whole: bool = False) -> None:
        """Tell the `notes` which kinship it is, and whether it `is_whole` for every test."""
        if self.plan.is_unrelated:
            return notes.add_method("The samples were taken as unrelated.")
        if (file := self.plan.kinship_file) is not None:
            return notes.add_method(
                f"The kinship in {file.path} was used whole, with no chromosome left out."
            )
        count, regions = self._variants.genotypes.shape[1], self._regions
        if self._segments is None:
            cause = (
                f"The {count:,} variants lie in one region"
                if regions == 1
                else f"There are only {count:,} variants"
            )
            notes.add_method(f"{cause}, which says little of kinship, so the tests went without it.")
            return notes.warn(
                f"{cause}, so the tests take the samples as unrelated. If they are not, give the whole "
                "genome's genotypes, or their kinship, with --kinship FILE."
            )
        thinned = ", evenly spaced among the common ones" * (count == MOST_VARIANTS)
        narrow = f" They lie in only {regions} regions, so it shows relatives and ancestry only in part."
        narrow *= bool(regions)
        used = "It was used whole." if is_whole else self._segments.method
        source = f" of {self.plan.kinship}" * (self.plan.kinship_genotypes is not None)
        notes.add_method(f"Kinship was taken from {count:,} variants{source}{thinned}.{narrow} {used}")


def require_memory(samples: int, matrices: int, resources: Resources) -> None:
    """The solver follows from the cohort's shape, so too little memory is refused and changes no result."""
    limit, source = resources.memory_limit()
    if (needed := held_memory() + LATER_NEEDS + 4 * samples**2 * matrices) > limit:
        raise InputError(
            f"The kinship of {samples:,} samples needs about {advise_size(needed)} of memory in all, and "
            f"{source} {format_size(limit)}. Give it that much or, if the samples are unrelated, give "
            "--kinship none."
        )
