"""From a cohort to the model that predicts: the plain forest, GBLUP, or an ensemble."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np

from weald._blas import one_blas_thread
from weald._genotypes.source import Samples
from weald._inputs.cohort import Cohort
from weald._inputs.design import Design
from weald._log import log
from weald._mixed.kinship import MOST_DENSE
from weald._models.data import ModelData
from weald._models.training import TrainingRecord
from weald._prediction.markers import Markers
from weald._prediction.members import Members
from weald._prediction.plan import PredictionPlan
from weald._prediction.weighing import weigh
from weald._ranking.fitting import Fit, fit_rows, model_of
from weald._ranking.growing import Grower
from weald._ranking.plan import ForestPlan
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._stats.survival import Baseline


@dataclass(frozen=True)
class Predictor:
    """`unseen` predicts each training sample without its own trait, and `members` have such scores.

    `methods` are sentences for the report.
    """

    model: ModelData
    unseen: np.ndarray
    members: dict[str, np.ndarray] = field(default_factory=dict)
    methods: Sequence[str] = ()

    def remembering(self, cohort: Cohort, samples: Samples) -> ModelData:
        """The model, with what it takes to give intervals or survival, and to know its training samples."""
        follow_up, is_measured = cohort.follow_up, not cohort.task.classes and cohort.follow_up is None
        return replace(
            self.model,
            training=TrainingRecord.of(
                samples, cohort.values, self.unseen[:, 0] if is_measured else None, cohort.is_normalized
            ),
            hazard=None if follow_up is None else Baseline.of(follow_up, self.unseen[:, 0]),
        )


def fit_predictor(
    cohort: Cohort, plan: ForestPlan, asked: PredictionPlan, resources: Resources, fit: Fit | None = None
) -> Predictor:
    """`fit` is the cohort's forest, if that is grown already."""
    missingness, methods = None, []
    if asked.informative_missing:
        assert cohort.genotypes is not None
        missingness = Markers.of_missingness(cohort.genotypes, resources)
        methods.append(
            "No variant is missing in two samples or more, so --informative-missing changed nothing."
            if missingness is None
            else f"Predictions also learn from which calls are missing, at {len(missingness):,} variants."
        )
    has_own_forest = asked.model != "gblup" and missingness is None
    if fit is None and has_own_forest:
        fit = fit_rows(cohort, replace(plan, importance="impurity"), resources)
    if asked.model == "forest" and missingness is None:
        assert fit is not None
        return Predictor(fit.model, fit.ranking.out_of_bag, methods=methods)
    targets = fit.targets if fit else Targets(cohort, Design.of(cohort, plan.pcs, resources), False)
    grower = (
        fit.grower
        if fit
        else Grower(cohort.features(), resources, Checkpoint(None, False), plan.partition_by)
    )
    if (samples := len(cohort.values)) <= MOST_DENSE:
        matrices = 2 + (asked.model == "ensemble") + 2 * (missingness is not None)
        resources.require(4 * samples**2 * matrices, "use --model forest, without --informative-missing")
    with ExitStack() as stack, one_blas_thread():
        members, fitted = Members(targets, missingness, plan, grower, stack), []
        if asked.model != "forest":
            fitted.append(members.gblup())
            methods.append(f"GBLUP was fitted by REML on {len(members.markers):,} markers.")
        if asked.model == "ensemble":
            fitted += filter(None, [kernel := members.kernel()])
            methods.append(_ENSEMBLE if kernel else f"{_ENSEMBLE} {_NO_KERNEL}")
        if fit is not None and has_own_forest:
            fitted.append(members.boosted(fit.ranking.out_of_bag))
        elif asked.model != "gblup":
            fitted.append(members.forest_after_missingness())
        ensemble, unseen = weigh(fitted, cohort, targets.design.matrix)
    for sentence in methods:
        log.info("%s", sentence)
    model = model_of(targets, fit.ranking.forests if fit and has_own_forest else [], ensemble)
    return Predictor(model, unseen, {each.member.name: each.unseen for each in fitted}, methods)


_ENSEMBLE = (
    "The ensemble joins GBLUP, a Gaussian kernel and a boosted forest. Their weights were fitted to "
    "predictions of samples that each had not seen."
)
_NO_KERNEL = f"The kernel was left out, since it takes at most {MOST_DENSE:,} samples."
