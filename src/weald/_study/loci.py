"""The last step of a study of genotypes: gather its loci, and look for what may mislead."""

import numpy as np

from weald._association import tables
from weald._association.plan import TestPlan
from weald._association.traits import Tested
from weald._genetics.coverage import few_regions
from weald._genetics.loci import Linkage, genome_p
from weald._genotypes.source import sample_names
from weald._inputs.design import Design
from weald._prediction.cross_validation import families_of
from weald._ranking.ranking import Ranking
from weald._stats.significance import LEVEL
from weald._study import warnings
from weald._study.each_trait import TraitRun
from weald._study.findings import Findings

_FEWEST_USEFUL_REFITS = 19  # with fewer, p_genome cannot reach 0.05
_ASSOC_CANDIDATES = 200


def findings_of(
    run: TraitRun,
    design: Design,
    testing: TestPlan,
    pcs: int,
    tested: Tested | None,
    ranking: Ranking | None = None,
    learns_missingness: bool | None = None,
) -> Findings:
    """From the tests, a forest's `ranking`, or both. `learns_missingness` is None where nothing predicts."""
    cohort, notes, genotypes = run.cohort, run.notes, run.cohort.genotypes
    assert genotypes is not None
    columns, refits = (tested.columns, tested.null_p.shape[1]) if tested else ({}, 0)
    with run.resources.timed("loci"):
        linkage = Linkage(genotypes, run.resources.spare_memory(), testing.window, testing.locus_r2)
        significant = columns["q"] <= LEVEL if tested else None
        if ranking is None:
            loci = linkage.gather(_by_p(columns), significant, _ASSOC_CANDIDATES)
            variants = tables.table_of(tables.sites_of(genotypes) | columns)
        else:
            loci = linkage.gather(ranking.importance, significant)
            first = {"maf": genotypes.stats().maf, "importance": ranking.importance}
            first |= {name: columns[name] for name in ("p", "q") if tested}
            last = tables.locus_columns(genotypes, loci) if tested else {}
            variants = tables.table_of(tables.sites_of(genotypes) | first | columns | last)
        p_genome = None
        if tested and refits:
            nulls = -np.minimum(tested.null_p.min(axis=0), 1)
            p_genome = genome_p(np.nan_to_num(-loci.least(columns["p"]), nan=-1), nulls)
        table = tables.loci_table(cohort, loci, variants, p_genome, run.genes)
        views = tables.locus_views(genotypes, linkage, loci, table, testing.window, run.genes)
        del linkage
    with run.resources.timed("report"):
        components = _check(run, design, testing, pcs, tested, learns_missingness)
        if 0 < refits < _FEWEST_USEFUL_REFITS:
            notes.warn(
                f"With {refits} refits p_genome cannot fall below 1/{refits + 1}. Use --permutations 100."
            )
        notes.warn(ranking.instability(loci.lead) if ranking else None)
    notes.details |= {"loci": len(loci), "missing_calls": int(genotypes.stats().missing.sum())}
    if tested:
        notes.details["significant_loci"] = int(np.count_nonzero(columns["q"][loci.lead] <= LEVEL))
    return Findings(
        trait=cohort.trait,
        task=cohort.task,
        samples=sample_names(genotypes.samples),
        observed=cohort.values,
        ranking=variants,
        notes=notes,
        forest=ranking.findings() if ranking else None,
        mixed=tested.mixed if tested else None,
        views=views,
        loci=table,
        locus_limits=(testing.locus_kb, testing.locus_r2),
        permutations=refits,
        covariates=[] if cohort.covariates is None else cohort.covariates.column_names,
        condition=cohort.condition,
        pcs=pcs,
        components=components,
        follow_up=cohort.follow_up,
    )


def _check(
    run: TraitRun,
    design: Design,
    testing: TestPlan,
    pcs: int,
    tested: Tested | None,
    learns_missingness: bool | None,
) -> np.ndarray | None:
    """Warn of what may mislead, and give the samples' first principal components."""
    cohort, whole, has_forest = run.cohort, run.cohort.whole_genome, learns_missingness is not None
    assert cohort.genotypes is not None
    ancestry = warnings.sketch_ancestry(whole, whole.stats(run.resources.engine).maf)
    has_kinship, regions = tested is not None and tested.mixed.has_kinship, few_regions(whole)
    residuals, classes = design.residuals(cohort), cohort.task.classes
    if has_forest or not has_kinship or (pcs and regions):
        run.notes.warn(warnings.follows_ancestry(residuals, ancestry, pcs, has_kinship, regions))
    run.notes.warn(
        warnings.follows_sex(residuals, cohort.genotypes) if has_forest else None,
        warnings.missingness_differs(
            residuals, classes, cohort.genotypes, families_of(cohort), learns_missingness
        ),
        warnings.related(whole, cohort.families) if tested and testing.is_unrelated and not regions else None,
        warnings.skewed(cohort.values) if tested and cohort.task.name == "regression" else None,
    )
    if design.genetic is not None and pcs > 1:
        return design.genetic.scores[:, :pcs]
    return None if ancestry is None else ancestry.components


def _by_p(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Scores that fall with p. Where p is too small to hold, the effect in standard errors decides."""
    ties = np.nan_to_num(np.abs(columns["beta"] / columns["se"])) * (columns["p"] < 1e-300)
    return np.nan_to_num(-np.log(columns["p"])) + ties
