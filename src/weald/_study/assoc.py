"""The study behind `weald assoc`: fit the null model, test every variant, and resolve the signals."""

from collections.abc import Callable

from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._association.testing import tested_traits
from weald._study.checks import described
from weald._study.each_trait import EachTrait, TraitRun
from weald._study.findings import Findings
from weald._study.loci import Tables
from weald._study.nulls import batches


def associate(
    each: EachTrait,
    testing: TestPlan,
    pcs: int,
    shuffling: Shuffling,
    write: Callable[[TraitRun, Findings], None],
) -> None:
    for batch in batches(each, testing, pcs):
        genotypes = each.genotypes().genotypes[batch.rows]
        found = tested_traits(
            batch.null, batch.traits, genotypes, shuffling, testing.coverage, each.resources
        )
        for (run, design), tested in zip(batch.runs, found, strict=True):
            with each.working_on(run):
                assert run.cohort.genotypes is not None
                with run.resources.timed("loci"):
                    tables = Tables.of(run.cohort.genotypes, tested, None, testing, run.genes, run.resources)
                write(run, tables.added_to(described(each, run, design, testing, pcs, tested.mixed), testing))
        del batch, found  # before the next is fitted
