"""The variants that stand for the whole genome in a null model, and what they say of its samples."""

from contextlib import ExitStack
from functools import cached_property

import numpy as np
from scipy.special import erf

from weald._genetics.kinship.matrix import KinshipVariants
from weald._genetics.linkage import evenly, places
from weald._linalg.centring import centred_calls, rounded_calls
from weald._linalg.operator import GenotypeOperator, stripes_of
from weald._linalg.stripe import SampleSums, Stripe
from weald._mixed.segments import FEWEST_VARIANTS, Segments
from weald._runtime.resources import Resources

_FOR_HETEROZYGOSITY = 20_000
_RUNS, _RUN, _SAMPLES = 12, 100, 2000
_BAR = 4.7  # about the z at which a variant is significant across a genome


class Genome:
    """Its `operator` serves until the `stack` closes."""

    def __init__(
        self, variants: KinshipVariants, segments: Segments, resources: Resources, stack: ExitStack
    ) -> None:
        self.variants, self.segments, self.genotypes = variants, segments, variants.genotypes
        self.segment_of, self.resources = segments.locate(self.genotypes.variants), resources
        self.operator = GenotypeOperator(self.genotypes, variants.moments, self.segment_of, resources, stack)

    @cached_property
    def heterozygosity(self) -> np.ndarray | None:
        """Each sample's heterozygous calls, less the mean. None where the variants are too few to show it."""
        chosen = evenly(np.arange(self.genotypes.shape[1]), _FOR_HETEROZYGOSITY)
        if len(chosen) < FEWEST_VARIANTS:
            return None
        sums, unit = SampleSums(1, len(self.genotypes), True), 2.0**14
        for variants in stripes_of(chosen, self.genotypes):
            calls = rounded_calls(self.genotypes, variants)
            low = calls & 0x55
            marks = Stripe(low | calls & low << 1, True)  # a missing call stays missing
            called = len(self.genotypes) - np.diff(marks.missing[0])
            means = np.bitwise_count(marks.codes.view(np.uint64)).sum(axis=1)[: len(marks)] / np.maximum(
                called, 1
            )
            sums.add(marks, means, np.full((1, len(marks)), unit), 2, np.arange(1))
        return sums.total()[0] / unit / len(chosen)

    @cached_property
    def independent_tests(self) -> float:
        """How many independent variants would give a false hit as often as these do, at most.

        A variant adds a false hit only where the most closely linked one before it gives none (Hunter 1976).
        """
        genotypes, order = self.genotypes, np.argsort(places(self.genotypes.variants), kind="stable")
        some, shares = genotypes.select(samples=evenly(np.arange(len(genotypes)), _SAMPLES)), [np.ones(1)]
        for start in evenly(np.arange(0, len(order), _RUN), _RUNS):
            chosen = order[start : start + _RUN]
            calls = centred_calls(some, chosen, self.variants.moments.means[chosen])
            calls /= np.maximum(np.linalg.norm(calls, axis=1, keepdims=True), 1e-9)
            closest = np.tril(np.abs(calls @ calls.T), -1).max(axis=1).clip(0, 1)[len(chosen) // 2 :]
            shares.append(erf(_BAR * np.sqrt((1 - closest) / (1 + closest) / 2)))
        return max(float(np.concatenate(shares).mean()) * len(order), 1)
