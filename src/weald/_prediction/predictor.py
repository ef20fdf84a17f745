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
from weald._prediction.members import Additive, Fitted, Members, sums_for
from weald._prediction.missing_calls import follow_missing_calls
from weald._prediction.plan import PredictionPlan
from weald._prediction.weighing import weigh
from weald._ranking.fitting import Fit, fit_rows, model_of
from weald._ranking.growing import Grower
from weald._ranking.plan import ForestPlan
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._stats.survival import Baseline

_MOST_CLASSES, _FEWEST_SAMPLES = 5, 20  # for the ensemble to be the default. Each class takes fits of its own


@dataclass(frozen=True)
class Predictor:
    """`unseen` predicts each training sample without its own trait, and `members` have such scores.

    `methods` are sentences for the report. See `Additive` for `widths` and `new_families`.
    """

    model: ModelData
    unseen: np.ndarray
    members: dict[str, np.ndarray] = field(default_factory=dict)
    methods: Sequence[str] = ()
    widths: np.ndarray | None = None
    new_families: np.ndarray | None = None

    def remembering(self, cohort: Cohort, samples: Samples) -> ModelData:
        """The model, with what it takes to give intervals or survival, and to know its training samples."""
        follow_up, is_measured = cohort.follow_up, not cohort.task.classes and cohort.follow_up is None
        misses = (cohort.values - self.unseen[:, 0]) / (1 if self.widths is None else self.widths)
        return replace(
            self.model,
            training=TrainingRecord.of(
                samples, cohort.values, misses if is_measured else None, cohort.is_normalized
            ),
            hazard=None if follow_up is None else Baseline.of(follow_up, self.unseen[:, 0]),
        )


def _needs(cohort: Cohort, asked: PredictionPlan) -> int:
    """Bytes, for the matrices of samples by samples."""
    if (samples := len(cohort.values)) > MOST_DENSE:
        return 0
    is_ensemble = asked.model == "ensemble"
    return 4 * samples**2 * (
        2 + is_ensemble + 2 * asked.informative_missing
    ) + is_ensemble * 8 * samples * sums_for(samples)


def with_default_model(
    asked: PredictionPlan, cohort: Cohort, plan: ForestPlan, resources: Resources
) -> PredictionPlan:
    """The ensemble, unless another was named or only the forest can serve."""
    if asked.model is not None:
        return asked
    ensemble, forest = replace(asked, model="ensemble"), replace(asked, model="forest")
    if (
        plan.balance
        or plan.by_samples
        or cohort.task.classes > _MOST_CLASSES
        or len(cohort.values) < _FEWEST_SAMPLES
    ):
        return forest
    if _needs(cohort, ensemble) > resources.spare_memory():
        log.warning("The memory is too little for the ensemble, so the forest predicts. It is less accurate.")
        return forest
    return ensemble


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
    resources.require(_needs(cohort, asked), "use --model forest, without --informative-missing")
    with ExitStack() as stack, one_blas_thread():
        members, fitted = Members(targets, missingness, plan, grower, stack), list[Fitted]()
        additive = Additive([])
        if asked.model != "forest":
            fitted += (additive := members.additive(asked.model == "ensemble")).members
            methods.append(f"GBLUP was fitted by REML on {len(members.markers):,} markers.")
        methods += [_GENES] * (len(fitted) > 1)
        if (
            asked.model == "ensemble"
            and missingness is None
            and _would_learn_batches(members, fitted[0], cohort)
        ):
            fitted.append(members.within_batches())
            methods.append(_WITH_MISSING_CALLS[fitted[-1].member.name])
            has_own_forest = False
            if fitted[-1].member.name == "families":  # GBLUP alone shows nothing of what new families lose
                additive = replace(additive, new_families=None)
        elif asked.model != "gblup":
            if asked.model == "ensemble":
                fitted += filter(None, [kernel := members.kernel()])
                methods.append(_ENSEMBLE if kernel else f"{_ENSEMBLE} {_NO_KERNEL}")
            fitted.append(
                members.boosted(fit.ranking.out_of_bag)
                if fit and has_own_forest
                else members.forest_after_missingness()
            )
        ensemble, unseen = weigh(fitted, cohort, targets.design.matrix)
    for sentence in methods:
        log.info("%s", sentence)
    model = model_of(targets, fit.ranking.pruned if fit and has_own_forest else [], ensemble)
    scores = {each.member.name: each.unseen for each in fitted}
    return Predictor(
        replace(model, doubt=additive.doubt), unseen, scores, methods, additive.widths, additive.new_families
    )


def _would_learn_batches(members: Members, gblup: Fitted, cohort: Cohort) -> bool:
    assert cohort.genotypes is not None
    return follow_missing_calls(members.responses.T - gblup.unseen, cohort.genotypes)


_WITH_MISSING_CALLS = {
    "batches": "The missing calls follow the trait, and a kernel or a forest would learn them. So the "
    "ensemble has only additive members. One is GBLUP for the trait less what the missing calls explain.",
    "families": "The missing calls name the family, so the ensemble has only additive members, and one "
    "takes each family's mean from them. Genotype and filter new samples as these were.",
}
_ENSEMBLE = (
    "The ensemble joins GBLUP, a Gaussian kernel and a boosted forest. Their weights were fitted to "
    "predictions of samples that each had not seen."
)
_GENES = "Markers that are significant across the genome got unshrunk effects, in a second GBLUP."
_NO_KERNEL = f"The kernel was left out, since it takes at most {MOST_DENSE:,} samples."
