"""The one way to fit: from a cohort's rows to a model. Commands and estimators all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from weald._forest.spec import Target
from weald._forest.trees import Forest
from weald._models.data import KeptVariants, ModelData
from weald._models.ensemble import Ensemble
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._study.by_samples import rank_genotype_partitions
from weald._study.cohort import Cohort
from weald._study.growing import Grower
from weald._study.importance import MEASURES
from weald._study.plan import ForestPlan
from weald._study.ranking import Ranking, plan_forests, rank
from weald._study.targets import Targets, targets_of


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
    is_adjusted = bool(plan.pcs or cohort.condition) or cohort.covariates is not None
    settings = plan.settings(features.count, cohort.task, genotypes is not None, is_adjusted)
    measure = MEASURES[plan.measure(genotypes is not None)]
    if checkpoint is not None:
        checkpoint.open(
            {**plan.identity(settings, measure.name, resources.partitions), **cohort.fingerprints(plan.pcs)}
        )
    grower = Grower(features, resources, checkpoint or Checkpoint(None, False), plan.partition_by)
    with resources.timed("adjust"):
        if plan.pcs:  # refuse for want of memory before the components are found, not after
            plan_forests(list(map(Target, cohort.task.responses(cohort.values))), settings, measure, grower)
        targets = targets_of(cohort, plan.pcs, plan.balance, resources)
    if plan.by_samples:
        ranking = rank_genotype_partitions(targets, settings, resources, grower.checkpoint)
    else:
        ranking = rank(targets, settings, measure, grower)
    return Fit(model_of(targets, ranking.forests), ranking, targets, grower)


def model_of(targets: Targets, forests: Sequence[Forest], ensemble: Ensemble | None = None) -> ModelData:
    cohort, genetic = targets.cohort, targets.genetic
    model = ModelData(cohort.trait, cohort.task, forests, adjustment=targets.adjustment, ensemble=ensemble)
    variants, count, loadings = None, 0, None if genetic is None else genetic.loadings
    if cohort.genotypes is not None:
        count, is_apart = (
            cohort.genotypes.shape[1],
            genetic is not None and genetic.source is not cohort.genotypes,
        )
        needed = model.features()
        if loadings is not None and not is_apart:
            needed = np.union1d(needed, loadings.variants)
        variants = KeptVariants.of(cohort.genotypes, needed[needed < count])
        if genetic is not None and is_apart:  # the background's variants are numbered after the forest's
            more = KeptVariants.of(genetic.source, genetic.loadings.variants)
            loadings = replace(genetic.loadings, variants=count + more.numbers)
            variants = replace(
                variants,
                numbers=np.append(variants.numbers, loadings.variants),
                table=pa.concat_tables([variants.table, more.table]),
                commonest=np.append(variants.commonest, more.commonest),
                frequencies=np.concatenate([each.frequencies for each in (variants, more)]),  # type: ignore[misc]
            )
    bins = None if cohort.table is None else cohort.table.bins
    return replace(model, variants=variants, columns=bins, loadings=loadings, first_column=count)
