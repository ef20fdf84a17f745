"""A trait as its report describes it, with warnings of what may mislead. No variant is tested for this."""

import numpy as np
import pyarrow as pa

from weald._association.plan import TestPlan
from weald._association.traits import MixedFindings
from weald._genetics.coverage import few_regions
from weald._genotypes.source import sample_names
from weald._inputs.design import Design
from weald._prediction.cross_validation import families_of
from weald._study import warnings
from weald._study.each_trait import EachTrait
from weald._study.findings import Findings
from weald._study.trait_runs import TraitRun


def described(
    each: EachTrait,
    run: TraitRun,
    design: Design,
    testing: TestPlan,
    pcs: int,
    mixed: MixedFindings | None,
    learns_missingness: bool | None = None,
) -> Findings:
    """The findings, as yet without any variant. `learns_missingness` is None where nothing predicts."""
    cohort, has_forest = run.cohort, learns_missingness is not None
    assert cohort.genotypes is not None
    with run.resources.timed("report"):
        whole, ancestry = cohort.whole_genome, each.ancestry and each.ancestry[run.rows]
        has_kinship, regions = mixed is not None and mixed.has_kinship, few_regions(whole)
        residuals, classes = design.residuals(cohort), cohort.task.classes
        if has_forest or not has_kinship or (pcs and regions):
            run.notes.warn(warnings.follows_ancestry(residuals, ancestry, pcs, has_kinship, regions))
        run.notes.warn(
            warnings.follows_sex(residuals, cohort.genotypes) if has_forest else None,
            warnings.missingness_differs(
                residuals, classes, cohort.genotypes, families_of(cohort), learns_missingness
            ),
            warnings.related(whole, cohort.families)
            if mixed and testing.is_unrelated and not regions
            else None,
        )
    components: np.ndarray | None = None if ancestry is None else ancestry.components
    return Findings(
        trait=cohort.trait,
        task=cohort.task,
        samples=sample_names(cohort.genotypes.samples),
        observed=cohort.values,
        ranking=pa.table({}),
        notes=run.notes,
        mixed=mixed,
        covariates=[] if cohort.covariates is None else cohort.covariates.column_names,
        condition=cohort.condition,
        pcs=pcs,
        components=design.genetic.scores[:, :pcs] if design.genetic is not None and pcs > 1 else components,
        follow_up=cohort.follow_up,
    )
