"""The study behind `weald assoc`: fit the null model, test every variant, and resolve the signals."""

from collections.abc import Callable, Iterator

from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._study.each_trait import EachTrait
from weald._study.findings import Findings
from weald._study.interaction import with_interaction
from weald._study.null_batches import fitted_traits
from weald._study.saved.traits import load_trait, save_trait
from weald._study.saved.unfinished import Unfinished, kept_if_stopped
from weald._study.scanning import Scanning, Traits, in_batches
from weald._study.trait_runs import TraitRun

SLOW_TO_FIT = 1 << 33
"""The calls from which a null model is worth keeping for --resume."""


def associate(
    each: EachTrait,
    testing: TestPlan,
    pcs: int,
    shuffling: Shuffling,
    write: Callable[[TraitRun, Findings], None],
) -> None:
    genotypes = each.genotypes().genotypes
    with kept_if_stopped(each) as unfinished:
        scanning = Scanning(testing, shuffling, unfinished, each.resources)
        for traits in _fitted(each, testing, pcs, unfinished):
            found = scanning.tables(traits, genotypes[traits[0][1].rows])
            for (run, trait), tables in zip(traits, found, strict=True):
                with each.working_on(run):
                    write(run, with_interaction(tables.added_to(trait.described, testing), run, trait.null))
                unfinished.clear(run)
            del traits, trait, found  # before the next are fitted


def _fitted(each: EachTrait, testing: TestPlan, pcs: int, unfinished: Unfinished) -> Iterator[Traits]:
    """First those that a stopped run has left. A small cohort's are quick to fit again."""
    runs, whole = list(each.runs()), each.genotypes().background
    saved = [run for run in runs if unfinished.has(run, "null")]
    left = [run for run in runs if not unfinished.has(run, "null")]
    loaded = ((run, load_trait(unfinished.path(run, "null"), len(whole))) for run in saved)
    yield from in_batches(loaded, each.resources)
    for traits in filter(None, fitted_traits(each, testing, pcs, left)):
        for run, trait in traits if len(whole) * whole.shape[1] >= SLOW_TO_FIT else ():
            save_trait(unfinished.path(run, "null"), trait)
        yield traits
