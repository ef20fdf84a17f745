"""The null models of a run's traits, fitted together in batches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from weald._association.plan import TestPlan
from weald._association.relatives import Relatives
from weald._association.traits import MixedFindings, sampled_traits
from weald._inputs.design import Design
from weald._log import log
from weald._mixed.components import component_count
from weald._mixed.genome import Genome
from weald._mixed.kinship import Kinship
from weald._mixed.null_model import NullModel, fit_null
from weald._study.checks import described
from weald._study.each_trait import EachTrait
from weald._study.saved.traits import FittedTrait
from weald._study.trait_runs import TraitRun

BYTES_A_SAMPLE = 5000
"""What a trait's model takes while it is fitted, for each sample."""
MOST_TOGETHER = 64


@dataclass(frozen=True)
class Batch:
    """Traits that share a kinship, which is that of some `rows` of the run's samples.

    Each of the `traits` has so many of the `null` model's, in order.
    """

    runs: Sequence[tuple[TraitRun, Design]]
    traits: Sequence[tuple[int, MixedFindings]]
    null: NullModel
    rows: np.ndarray

    @classmethod
    def of(
        cls,
        each: EachTrait,
        runs: Sequence[tuple[TraitRun, Design]],
        rows: np.ndarray,
        genome: Genome,
        kinship: Kinship | None,
        for_any_variants: bool = False,
    ) -> "Batch":
        sampled, traits, start = [], [], 0
        for run, design in runs:
            with each.working_on(run):
                own_rows = np.searchsorted(rows, run.rows)
                sampled.append(sampled_traits(run.cohort, design, own_rows, run.notes, for_any_variants))
        if each.is_brief:
            log.info("Fitting the null models of %d of the %d traits.", len(runs), len(each.prefixes))
        with each.resources.timed("null"), each.resources.progress("Fitting the null model"):
            null = fit_null([trait for own in sampled for trait in own], genome, kinship)
        for (run, _), own in zip(runs, sampled, strict=True):
            with each.working_on(run):
                if run.name is not None:
                    log.info("\nThe null model of %r:", run.name)
                nulls, start = null.traits[start : start + len(own)], start + len(own)
                traits.append((len(own), MixedFindings.of(nulls, kinship is not None, run.notes)))
        return cls(runs, traits, null, rows)


def _bytes_a_trait(genome: Genome, kinship: Kinship | None) -> int:
    """A preconditioner takes three float32 matrices, and one more while it is made."""
    components = component_count(*genome.genotypes.shape) if kinship else 0
    return BYTES_A_SAMPLE * len(genome.genotypes) + 16 * components**2


def _batches(
    each: EachTrait, testing: TestPlan, pcs: int, runs: Iterable[TraitRun], for_any_variants: bool
) -> Iterator[Batch]:
    """A batch serves until the next is asked for."""
    resources, groups = each.resources, dict[bytes, list[tuple[TraitRun, Design]]]()
    relatives = Relatives(each.genotypes().background, testing, resources)
    for run in runs:
        with each.working_on(run), run.resources.timed("adjust"):
            design = Design.of(run.cohort, pcs, resources)
            relatives.describe(run.notes)
            groups.setdefault(relatives.shared_rows(run.rows).tobytes(), []).append((run, design))
    for group in groups.values():
        rows = relatives.shared_rows(group[0][0].rows)
        with ExitStack() as stack:
            with resources.timed("kinship"):
                genome, kinship = relatives.among(rows, stack)
            with resources.timed("null"):
                _ = (
                    kinship and kinship.preconditioners
                )  # which take their memory before the rest is shared out
            room = min(
                max(resources.spare_memory() // (2 * _bytes_a_trait(genome, kinship)), 1), MOST_TOGETHER
            )
            size = -(-len(group) // -(-len(group) // room))
            while len(group) > size:
                yield Batch.of(each, group[:size], rows, genome, kinship, for_any_variants)
                del group[:size]
            last = [Batch.of(each, group[:], rows, genome, kinship, for_any_variants)]
            del genome, kinship
        group.clear()
        yield last.pop()  # now that the passes' calls are free for the scan. No name here keeps the batch


def fitted_traits(
    each: EachTrait, testing: TestPlan, pcs: int, runs: Iterable[TraitRun], for_any_variants: bool = False
) -> Iterator[list[tuple[TraitRun, FittedTrait]]]:
    """Batch by batch, with each trait as its report describes it."""
    for batch in _batches(each, testing, pcs, runs, for_any_variants):
        fitted, nulls = [], list(batch.null.traits)
        for (run, design), (count, mixed) in zip(batch.runs, batch.traits, strict=True):
            null, nulls = replace(batch.null, traits=nulls[:count]), nulls[count:]
            with each.working_on(run):
                fitted.append(
                    (run, FittedTrait(described(each, run, design, testing, pcs, mixed), null, batch.rows))
                )
        del batch, null
        yield fitted
        fitted.clear()  # before the next batch is fitted
