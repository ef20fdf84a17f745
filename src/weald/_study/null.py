"""The study behind `weald null`: fit each trait's null model, and save them all in one folder."""

from pathlib import Path

import numpy as np

from weald._association.plan import TestPlan
from weald._inputs.same_cohort import CheckVariants
from weald._log import log
from weald._study.each_trait import EachTrait
from weald._study.null_batches import fitted_traits
from weald._study.saved.null_folder import INDEX, INDEX_FILE, Index, Listed
from weald._study.saved.traits import FittedTrait, load_trait, move_trait, save_trait
from weald._study.saved.unfinished import Unfinished
from weald._study.trait_runs import TraitRun


def fit_and_keep(each: EachTrait, testing: TestPlan, pcs: int, unfinished: Unfinished) -> None:
    """Each trait ends with its summary, and its file among the `unfinished`, or else with an error."""
    left = []
    for run in each.runs():
        if unfinished.has(run, "null"):
            _summarise(each, run, load_trait(unfinished.path(run, "null"), len(each.genotypes().genotypes)))
        else:
            left.append(run)
    for traits in fitted_traits(each, testing, pcs, left, for_any_variants=True):
        for run, trait in traits:
            save_trait(unfinished.path(run, "null"), trait)
            _summarise(each, run, trait)


def _summarise(each: EachTrait, run: TraitRun, trait: FittedTrait) -> None:
    with each.working_on(run):
        for warning in trait.described.notes.warnings:
            log.warning("%s", warning)
    run.summary = {
        key: x for key, x in trait.described.summary().items() if key not in ("features", "lambda_gc")
    }


def move_into(folder: Path, each: EachTrait, unfinished: Unfinished) -> None:
    """Make the null model's `folder` from the traits that are fitted."""
    read, traits, files = each.genotypes(), [], []
    is_used = np.zeros(len(read.genotypes), bool)
    folder.mkdir()
    for run in each.all:
        if run.summary is not None:
            traits.append(listed := Listed(run.summary["trait"], run.digest))
            is_used[run.rows] = True
            files.append((unfinished.path(run, "null"), folder / listed.file))
    INDEX_FILE.save(
        folder / INDEX, Index(read.genotypes.samples, is_used, CheckVariants.of(read.background), traits)
    )
    for pair in files:
        move_trait(*pair)
