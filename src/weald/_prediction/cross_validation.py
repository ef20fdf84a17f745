"""Cross-validation: everything that learns from the trait is fitted again without each fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from weald._errors import InputError
from weald._inputs.cohort import Cohort
from weald._log import log, muted
from weald._models.predicting import Rows, predict_in_detail
from weald._prediction.plan import PredictionPlan
from weald._prediction.predictor import fit_predictor
from weald._random import draw, permutation, stream
from weald._ranking.plan import ForestPlan
from weald._runtime.checkpoint import Checkpoint, fingerprint
from weald._runtime.resources import Resources
from weald._stats.accuracy import Figures, figures, with_errors

MOST_FOLDS = 1000
_FEWEST_TO_FIT = 5
_WHOLE = "whole model"


@dataclass(frozen=True)
class CrossValidation:
    """`folds` is [repeats, samples]. `predictions`, and the scores of `members`, add an axis of columns."""

    folds: np.ndarray
    predictions: np.ndarray
    members: Mapping[str, np.ndarray]
    figures: Mapping[str, float | None]
    by: str | None


def draw_folds(cohort: Cohort, asked: PredictionPlan, plan: ForestPlan) -> np.ndarray:
    """[repeats, samples], from 0. Classes are spread evenly, unless groups are kept whole."""
    groups, samples = cohort.cv_groups, len(cohort.values)
    units = samples if groups is None else int(groups.max()) + 1
    count = asked.cv or units
    if not 2 <= count <= min(units, MOST_FOLDS):
        what = f"{units:,} samples" if groups is None else f"{units:,} values of {asked.cv_by!r}"
        raise InputError(
            f"Cross-validation needs from 2 to {MOST_FOLDS:,} folds, and no more than the {what}. "
            f"Give {'--cv 5' if units >= 5 else 'another column or a smaller --cv'}."
        )
    folds = np.empty((asked.cv_repeats, samples), np.int64)
    for repeat, own in enumerate(folds):
        order = permutation(draw(stream(plan.seed, "folds"), repeat), units)
        if groups is None:
            order = order[np.argsort(cohort.values[order], kind="stable")] if cohort.task.classes else order
            own[order] = np.arange(samples) % count
        elif asked.cv is None:
            own[:] = groups
        else:
            sizes, filled, fold_of = np.bincount(groups), np.zeros(count, int), np.empty(units, int)
            for group in order.tolist():
                fold_of[group] = filled.argmin()
                filled[fold_of[group]] += sizes[group]
            own[:] = fold_of[groups]
        for fold in range(count):
            _check_rest(cohort, own != fold, fold, plan.balance)
    return folds


def _check_rest(cohort: Cohort, rest: np.ndarray, fold: int, needs_every_class: bool) -> None:
    values, cause = cohort.values[rest], None
    if len(values) < _FEWEST_TO_FIT:
        cause = "too few samples are left"
    elif not np.ptp(values) or (cohort.follow_up is not None and not cohort.follow_up.events[rest].any()):
        cause = "the trait of the other samples is constant"
    elif needs_every_class and len(np.unique(values)) < cohort.task.classes:
        cause = "a class has no sample left, which --balance needs"
    if cause:
        raise InputError(f"Cross-validation: without fold {fold + 1}, {cause}. Change --cv or --cv-by.")


@dataclass(frozen=True)
class _Refits:
    cohort: Cohort
    plan: ForestPlan
    asked: PredictionPlan
    resources: Resources

    def predict(self, is_held_out: np.ndarray) -> dict[str, np.ndarray]:
        cohort, rows = self.cohort, np.flatnonzero(is_held_out)
        rest = ~is_held_out
        model = fit_predictor(
            cohort.select(np.flatnonzero(rest)), self.plan, self.asked, self.resources
        ).model
        genotypes = cohort.genotypes
        if genotypes is not None and not cohort.has_other_genotypes:
            genotypes = cohort.whole_genome
        held_out = Rows(
            genotypes=None if genotypes is None else genotypes[rows],
            covariates=None if cohort.covariates is None else cohort.covariates.take(rows),
            codes=None if cohort.table is None else cohort.table.codes.take(rows, axis=1),
        )
        found = predict_in_detail(model, held_out, self.resources)
        return {_WHOLE: found.values} | found.members


def cross_validate(
    cohort: Cohort,
    folds: np.ndarray,
    plan: ForestPlan,
    asked: PredictionPlan,
    resources: Resources,
    checkpoint: Checkpoint,
) -> CrossValidation:
    refits, count = _Refits(cohort, plan, asked, resources), int(folds.max()) + 1
    found: dict[str, np.ndarray] = {}
    for repeat, fold in np.ndindex(len(folds), count):
        is_held_out, place = folds[repeat] == fold, f"fold {fold + 1} of {count}"
        place += f", repeat {repeat + 1} of {len(folds)}" * (len(folds) > 1)
        name = f"fold {asked.model} {asked.informative_missing} {fingerprint(is_held_out)}"
        if not (saved := checkpoint.saved(name)):
            log.info("Cross-validation: %s.", place)
            try:
                with muted():
                    saved = [refits.predict(is_held_out)]
            except InputError as error:
                raise InputError(f"Cross-validation, {place}: {error}") from None
            checkpoint.add(name, saved[0])
        for member, scores in saved[0].items():
            if member not in found:
                found[member] = np.full((*folds.shape, scores.shape[1]), np.nan)
            found[member][repeat, is_held_out] = scores
    predictions = found.pop(_WHOLE)
    return CrossValidation(folds, predictions, found, _figures(cohort, folds, predictions), asked.cv_by)


def families_of(cohort: Cohort) -> np.ndarray | None:
    """Those of --families, or else PLINK's, or else the groups of --cv-by, if most samples have kin there."""
    named = cohort.genotypes is not None and cohort.genotypes.samples.families
    by_id = np.unique(named, return_inverse=True)[1] if named else None
    for families in (cohort.families, by_id, cohort.cv_groups):
        if families is not None and 1 < families.max() + 1 <= len(families) / 2:
            return families
    return None


def _figures(cohort: Cohort, folds: np.ndarray, predictions: np.ndarray) -> Figures:
    """Each is a mean over the repeats.

    Relatives are compared only within a fold. Between folds, those who were held out had lowered or raised
    their family's mean by leaving, which would count against any model.
    """
    observed, families = cohort.follow_up or cohort.values, families_of(cohort)
    cells = None if families is None else families * (folds.max() + 1) + folds

    def measure(rows: np.ndarray) -> Figures:
        each = [
            figures(cohort.task, observed[rows], own[rows], None if cells is None else cells[repeat, rows])
            for repeat, own in enumerate(predictions)
        ]
        known = {name: [x for found in each if (x := found[name]) is not None] for name in each[0]}
        return {name: float(np.mean(values)) if values else None for name, values in known.items()}

    by_group = cohort.cv_groups is not None and cohort.cv_groups.max() >= 4
    shuffled = permutation(stream(0, "jackknife"), len(cohort.values))
    return with_errors(measure, cohort.cv_groups if by_group else shuffled)  # type: ignore[arg-type]
