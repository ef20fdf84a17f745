"""One trait's null model, and its file."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from weald._archived_records import RecordFile
from weald._association.traits import MixedFindings
from weald._errors import InputError
from weald._genotypes.chromosomes import Chromosomes
from weald._genotypes.contig_names import Kind
from weald._inputs.notes import Notes
from weald._mixed.cofactors import Cofactors
from weald._mixed.covariance import Eigenvectors, Projection
from weald._mixed.fitting import Fit, Heritability, Trait
from weald._mixed.kinship import Kinship, Subset
from weald._mixed.null_model import NullModel, Sampled, TraitNull
from weald._mixed.ratios import Approximate
from weald._mixed.saved_kinship import SavedKinship, save_kinship
from weald._mixed.segments import Segments
from weald._mixed.solvers import Exact, Iterative
from weald._stats.survival import FollowUp
from weald._study.findings import Findings
from weald._tasks import Classification, Regression, Survival

IN_FINDINGS = (
    Findings,
    Notes,
    Chromosomes,
    Kind,
    MixedFindings,
    Heritability,
    FollowUp,
    Regression,
    Classification,
    Survival,
)
_IN_MODEL = (
    NullModel,
    Segments,
    TraitNull,
    Sampled,
    Trait,
    Fit,
    Projection,
    Cofactors,
    Exact,
    Iterative,
    Approximate,
    Eigenvectors,
)


@dataclass(frozen=True)
class FittedTrait:
    """All that it takes to test variants for a trait and to report them.

    The `null` model's samples are those ascending `rows` of the run's.
    """

    described: Findings
    null: NullModel
    rows: np.ndarray

    @property
    def own_rows(self) -> np.ndarray:
        """The samples that have the trait."""
        return self.rows[self.null.traits[0].sampled.rows]

    def among(self, rows: np.ndarray) -> "FittedTrait":
        """For other ascending `rows` of the run's samples, which hold the trait's own."""
        own = np.searchsorted(rows, self.own_rows)
        traits = [replace(each, sampled=replace(each.sampled, rows=own)) for each in self.null.traits]
        return FittedTrait(self.described, replace(self.null, traits=traits), rows)


@dataclass(frozen=True)
class SavedTrait:
    """An exact solver's `kinship` is in files of that name, where the trait has the `kinship_rows`."""

    trait: FittedTrait
    kinship: str | None = None
    kinship_rows: np.ndarray | None = None


_FILE = RecordFile("null model", 1, SavedTrait, (FittedTrait, *IN_FINDINGS, *_IN_MODEL))


def save_trait(path: Path, trait: FittedTrait) -> None:
    solvers = [
        own for each in trait.null.traits for own in (each.solver, each.mapper) if isinstance(own, Exact)
    ]
    saved = SavedTrait(_with_kinship(trait, None))
    if isinstance(subset := next((own.kinship for own in solvers if own.kinship), None), Subset):
        saved = SavedTrait(saved.trait, save_kinship(subset.whole, path.parent), subset.rows)
    _FILE.save(path, saved)


def move_trait(path: Path, target: Path) -> None:
    """With its kinship's files, which other traits may have taken there already."""
    if any(path.parent.glob("kinship-*")) and (name := _FILE.load(path).kinship):
        for each in path.parent.glob(f"{name}-*"):
            shutil.move(each, target.parent)
    shutil.move(path, target)


def load_trait(path: Path, samples: int) -> FittedTrait:
    """Of a run with so many `samples`."""
    saved = _FILE.load(path)
    trait, count = saved.trait, len(saved.trait.rows)
    lists = [(trait.rows, samples), *((each.sampled.rows, count) for each in trait.null.traits)]
    if any(rows[0] < 0 or rows[-1] >= most or (np.diff(rows) <= 0).any() for rows, most in lists):
        raise InputError(f"{path}: it belongs to another null model. Run `weald null` again.")
    if saved.kinship is None or saved.kinship_rows is None:
        return trait
    whole = SavedKinship(path.with_name(saved.kinship), trait.null.segments, count)
    return _with_kinship(trait, Subset(whole, saved.kinship_rows, count))


def _with_kinship(trait: FittedTrait, kinship: Kinship | None) -> FittedTrait:
    """In each exact solver that has a genetic variance."""
    traits = []
    for each in trait.null.traits:
        if isinstance(each.solver, Exact) and each.fit.gamma:
            each = replace(each, solver=Exact(kinship))
        if isinstance(each.mapper, Exact) and each.cofactors.fit.gamma:
            each = replace(each, mapper=Exact(kinship))
        traits.append(each)
    return replace(trait, null=replace(trait.null, traits=traits))
