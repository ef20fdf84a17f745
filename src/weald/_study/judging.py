"""The last step of a fit: the model that predicts, and how well it does."""

from dataclasses import replace

import numpy as np

from weald._genotypes.source import Samples
from weald._inputs.cohort import Cohort
from weald._models.data import ModelData
from weald._prediction.cross_validation import cross_validate
from weald._prediction.plan import PredictionPlan
from weald._prediction.predictor import Predictor
from weald._prediction.relatives import NOTABLE, share_with_relatives
from weald._ranking.plan import ForestPlan
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._stats.accuracy import correlation
from weald._study.findings import Findings, MemberFindings, PredictionFindings
from weald._tasks import auc, predicted_only

_BELOW_CHANCE = (
    "A figure below chance means no accuracy. A model that has learnt nothing predicts the other samples' "
    "mean, which runs against those held out."
)


def judged(
    findings: Findings,
    predictor: Predictor,
    cohort: Cohort,
    samples: Samples,
    folds: np.ndarray | None,
    plans: tuple[ForestPlan, PredictionPlan],
    resources: Resources,
    checkpoint: Checkpoint,
) -> tuple[Findings, ModelData]:
    """The findings, with the predictor's accuracy in place of the forest's, and the model to save."""
    validation, ensemble, forest = None, predictor.model.ensemble, findings.forest
    assert forest is not None
    if folds is not None:
        with resources.timed("cv"):
            validation = cross_validate(cohort, folds, *plans, resources, checkpoint)
        figures = validation.figures
        for name, chance in (("r", 0.0), ("auc", 0.5), ("concordance", 0.5)):
            if (value := figures.get(name)) is not None and value < chance:
                findings.notes.advice.append(_BELOW_CHANCE)
    members = []
    if ensemble is not None:
        forest = replace(forest, out_of_bag=predictor.unseen, curve=())
        members = [
            MemberFindings(name, float(weight), unseen, _accuracy(cohort, unseen))
            for (name, unseen), weight in zip(predictor.members.items(), ensemble.weights, strict=True)
        ]
    findings.notes.methods += predictor.methods
    if cohort.genotypes is not None and cohort.families is None:
        with resources.timed("predictor"):
            share = share_with_relatives(cohort.whole_genome, resources)
        if share is not None and share >= NOTABLE:
            findings.notes.details["with_close_relative"] = share
            if predictor.new_families is not None:
                findings.notes.details["gblup_new_families"] = _accuracy(cohort, predictor.new_families)
    prediction = PredictionFindings(plans[1].model or "forest", members, validation)
    return replace(findings, forest=forest, prediction=prediction), predictor.remembering(cohort, samples)


def _accuracy(cohort: Cohort, unseen: np.ndarray) -> dict[str, float | None]:
    """No figure is put below chance. A model that has learnt nothing predicts the other samples' mean,
    which runs exactly against the one that is left out.
    """
    observed, scores = predicted_only(cohort.task.responses(cohort.values).T, unseen)
    if not len(scores):
        return {}
    if cohort.follow_up is not None:
        return {"concordance": max(cohort.follow_up.concordance(unseen[:, 0]) or 0, 0.5)}
    if cohort.task.classes:
        areas = [auc(own > 0, score) or 0.5 for own, score in zip(observed.T, scores.T, strict=True)]
        return {"auc": max(float(np.mean(areas)), 0.5)}
    return {"r": max(correlation(observed, scores) or 0, 0.0)}
