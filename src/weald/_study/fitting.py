"""The one way to fit: from a cohort's rows to a model. Commands and estimators all come through here."""

from dataclasses import dataclass

from weald._forest.spec import Target
from weald._genetics.pca.components import principal_components
from weald._log import log
from weald._models.data import KeptVariants, ModelData, needed_features
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._study.by_samples import rank_genotype_partitions
from weald._study.cohort import Cohort
from weald._study.growing import Grower
from weald._study.importance import MEASURES
from weald._study.plan import ForestPlan
from weald._study.ranking import Ranking, plan_forests, rank
from weald._study.targets import AdjustedTargets, Targets


@dataclass(frozen=True)
class Fit:
    """A model, what its forests showed, and what it takes to refit them."""

    model: ModelData
    ranking: Ranking
    targets: Targets
    grower: Grower


def fit_rows(
    cohort: Cohort, plan: ForestPlan, resources: Resources, checkpoint: Checkpoint | None = None
) -> Fit:
    features, genotypes = cohort.features(), cohort.genotypes
    if genotypes is not None:
        genotypes.stats(resources.engine)
    is_adjusted = bool(plan.pcs) or cohort.covariates is not None
    settings = plan.settings(features.count, cohort.task, genotypes is not None, is_adjusted)
    measure = MEASURES[plan.measure(genotypes is not None)]
    if checkpoint is not None:
        checkpoint.open(
            {**plan.identity(settings, measure.name, resources.partitions), **cohort.fingerprints(plan.pcs)}
        )
    grower = Grower(features, resources, checkpoint or Checkpoint(None, False), plan.partition_by)
    with resources.timed("adjust"):
        components = None
        if plan.pcs and genotypes is not None:
            # Refuse for want of memory before the components are found, not after.
            plan_forests(list(map(Target, cohort.task.responses(cohort.values))), settings, measure, grower)
            memory, partitions = resources.spare_memory(), resources.partitions
            components = principal_components(
                genotypes, plan.pcs, resources.engine, partitions=partitions, memory=memory
            )
            log.info("%s", components.describe())
        targets = (
            AdjustedTargets(cohort, plan.balance, components)
            if is_adjusted
            else Targets(cohort, plan.balance)
        )
    if plan.by_samples:
        ranking = rank_genotype_partitions(targets, settings, resources, grower.checkpoint)
    else:
        ranking = rank(targets, settings, measure, grower)
    return Fit(_model(targets, ranking), ranking, targets, grower)


def _model(targets: Targets, ranking: Ranking) -> ModelData:
    cohort, loadings = targets.cohort, targets.components.loadings if targets.components else None
    variants, count = None, 0
    if cohort.genotypes is not None:
        needed, count = needed_features(ranking.forests, loadings), cohort.genotypes.shape[1]
        variants = KeptVariants.of(cohort.genotypes, needed[needed < count])
    bins = None if cohort.table is None else cohort.table.bins
    return ModelData(
        cohort.trait, cohort.task, ranking.forests, variants, bins, targets.adjustment, loadings, count
    )
