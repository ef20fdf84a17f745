"""The study behind `weald assoc`: fit the null model, test every variant, and gather the findings."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import accumulate, pairwise

import numpy as np

from weald._association.plan import TestPlan
from weald._association.relatives import Relatives
from weald._association.scan import Shuffling, scan
from weald._association.traits import Tested, sampled_traits
from weald._genotypes.cohort import Genotypes
from weald._inputs.design import Design
from weald._mixed.kinship import Kinship
from weald._mixed.null_model import fit_null
from weald._runtime.resources import Resources
from weald._study.each_trait import EachTrait, TraitRun
from weald._study.findings import Findings
from weald._study.loci import findings_of


def associate(
    each: EachTrait,
    testing: TestPlan,
    pcs: int,
    shuffling: Shuffling,
    write: Callable[[TraitRun, Findings], None],
) -> None:
    """Traits that can share a kinship are tested together."""
    read, resources = each.genotypes(), each.resources
    relatives, batches = (
        Relatives(read.background, testing, resources),
        dict[bytes, list[tuple[TraitRun, Design]]](),
    )
    for run in each.runs():
        with each.working_on(run), run.resources.timed("adjust"):
            design = Design.of(run.cohort, pcs, resources)
            relatives.describe(run.notes)
            batches.setdefault(relatives.shared_rows(run.rows).tobytes(), []).append((run, design))
    for batch in batches.values():
        rows = relatives.shared_rows(batch[0][0].rows)
        with ExitStack() as stack:
            with resources.timed("kinship"):
                kinship = relatives.kinship(rows, stack)
            found = test_together(each, batch, read.genotypes, rows, kinship, shuffling, resources)
            del kinship
        for (run, design), tested in zip(batch, found, strict=True):
            with each.working_on(run):
                write(run, findings_of(run, design, testing, pcs, tested))


def test_together(
    each: EachTrait,
    batch: Sequence[tuple[TraitRun, Design]],
    genotypes: Genotypes,
    rows: np.ndarray,
    kinship: Kinship | None,
    shuffling: Shuffling,
    resources: Resources,
) -> list[Tested]:
    """The `kinship` is that of these `rows` of the `genotypes`, which hold every trait's samples."""
    traits, found = [], []
    for run, design in batch:
        with each.working_on(run):
            traits.append(sampled_traits(run.cohort, design, np.searchsorted(rows, run.rows), run.notes))
    with resources.timed("test"):
        null = fit_null([trait for own in traits for trait in own], kinship, len(rows))
        scanned = scan(null, genotypes[rows], shuffling, resources)
    for (run, _), (start, stop) in zip(batch, pairwise(accumulate(map(len, traits), initial=0)), strict=True):
        with each.working_on(run):
            own = null.traits[start:stop], scanned[start:stop]
            found.append(Tested.of(run.cohort, *own, kinship is not None, run.notes))
    return found
