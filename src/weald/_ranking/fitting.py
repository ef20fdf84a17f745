"""From a cohort's rows to a forest and its model. Commands and estimators all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from weald._forest.spec import Target
from weald._forest.trees import Forest
from weald._inputs.cohort import Cohort
from weald._inputs.design import Design
from weald._models.data import KeptVariants, ModelData
from weald._models.ensemble import Ensemble
from weald._ranking.by_samples import rank_genotype_partitions
from weald._ranking.defaults import KEY, defaults_of
from weald._ranking.growing import Grower
from weald._ranking.importance import measure_named
from weald._ranking.plan import ForestPlan
from weald._ranking.ranking import Ranking, plan_forests, rank
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources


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
    defaults = defaults_of(None if checkpoint is None else checkpoint.saved_identity())
    features, genotypes = (
        replace(cohort.features(), every_threshold=defaults.every_threshold),
        cohort.genotypes,
    )
    if genotypes is not None:
        genotypes.stats(resources.engine)
    is_adjusted, samples = (
        bool(plan.pcs or cohort.condition) or cohort.covariates is not None,
        len(cohort.values),
    )
    settings = plan.settings(
        features.count, cohort.task, genotypes is not None, is_adjusted, samples, defaults
    )
    stop = (
        0 if plan.min_node_size or genotypes is None else defaults.ranking_node_size(samples, features.count)
    )
    measure = measure_named(plan.measure(genotypes is not None), stop)
    if checkpoint is not None:
        identity: dict[str, Any] = {KEY: defaults.number, "whether --min-node-size was given": stop}
        identity |= plan.identity(settings, measure.name, resources.partitions)
        checkpoint.open(identity | cohort.fingerprints(plan.pcs))
    grower = Grower(features, resources, checkpoint or Checkpoint(None, False), plan.partition_by)
    with resources.timed("adjust"):
        if plan.pcs:  # refuse for want of memory before the components are found, not after
            plan_forests(list(map(Target, cohort.task.responses(cohort.values))), settings, measure, grower)
        design = Design.of(
            cohort,
            plan.pcs,
            resources,
            defaults.components_of_whole_genome and not cohort.has_other_genotypes,
        )
        targets = Targets(cohort, design, plan.balance)
    if plan.by_samples:
        ranking = rank_genotype_partitions(targets, settings, grower, plan.min_leaf_size)
    else:
        ranking = rank(targets, settings, measure, grower, plan.min_leaf_size)
    return Fit(model_of(targets, ranking.pruned), ranking, targets, grower)


def model_of(targets: Targets, forests: Sequence[Forest], ensemble: Ensemble | None = None) -> ModelData:
    cohort, genetic = targets.cohort, targets.design.genetic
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
