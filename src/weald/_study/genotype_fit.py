"""A study of genotypes: fit, test, gather loci, and look for what may mislead."""

import re

import numpy as np
import pyarrow as pa

from weald._genetics.genes import Genes
from weald._genetics.loci import Linkage, Loci, genome_p
from weald._genotypes.cohort import Genotypes
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import sample_names
from weald._models.data import ModelData
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._study import warnings
from weald._study.cohort import Cohort
from weald._study.findings import Findings, Notes
from weald._study.fitting import fit_rows
from weald._study.plan import ForestPlan
from weald._study.ranking import null_importances

_FEWEST_USEFUL_REFITS = 19  # with fewer, p_genome cannot reach 0.05


def fit_genotypes(
    cohort: Cohort,
    notes: Notes,
    plan: ForestPlan,
    genes: Genes | None,
    resources: Resources,
    checkpoint: Checkpoint,
) -> tuple[Findings, ModelData]:
    genotypes, refits = cohort.genotypes, plan.permutations
    assert genotypes is not None
    stats = genotypes.stats()
    if any(re.fullmatch("(?i)(chr)?X", contig) for contig in contigs_of(genotypes.variants)):
        notes.add_method(
            "On chrX a haploid call, such as a male's, counts as 0 or 2 copies of the ALT allele."
        )
    for sentence in plan.methods(resources.partitions):
        notes.add_method(sentence)
    fit = fit_rows(cohort, plan, resources, checkpoint)
    ranking, responses = fit.ranking, fit.targets.responses()
    with resources.timed("loci"):
        tests = ranking.p_and_q(stats.maf, notes)
        loci = Linkage(genotypes, resources.spare_memory()).gather(ranking.importance)
    with resources.timed("permutations"):
        nulls = null_importances(fit.targets, ranking, refits, fit.grower) if refits else np.empty(0)
    with resources.timed("report"):
        ancestry = warnings.sketch_ancestry(genotypes, stats.maf)
        notes.warn(
            warnings.follows_ancestry(responses, ancestry, plan.pcs),
            warnings.follows_sex(responses, genotypes, stats.maf),
            warnings.missingness_differs(responses, cohort.task.classes, genotypes, stats.missing),
            ranking.instability(loci.lead),
            warnings.related(cohort.families, refits) if tests else None,
        )
    if 0 < refits < _FEWEST_USEFUL_REFITS:
        notes.warn(f"With {refits} refits p_genome cannot fall below 1/{refits + 1}. Use --permutations 100.")
    notes.details |= {"loci": len(loci), "missing_calls": int(stats.missing.sum())}
    sites = {name: genotypes.variants[name] for name in ("chrom", "pos", "ref", "alt")}
    components, sketch = fit.targets.components, None if ancestry is None else ancestry.components
    findings = Findings(
        trait=cohort.trait,
        task=cohort.task,
        samples=sample_names(genotypes.samples),
        observed=cohort.values,
        ranking=pa.table(
            {"variant": genotypes.names, **sites, "maf": stats.maf, "importance": ranking.importance, **tests}
        ),
        forest=ranking.findings(),
        notes=notes,
        loci=_loci_table(loci, genotypes, tests, nulls, genes),
        permutations=refits,
        covariates=[] if cohort.covariates is None else cohort.covariates.column_names,
        pcs=plan.pcs,
        components=components.scores if components is not None and plan.pcs > 1 else sketch,
    )
    return findings, fit.model


def _loci_table(
    loci: Loci, genotypes: Genotypes, tests: dict[str, np.ndarray], nulls: np.ndarray, genes: Genes | None
) -> pa.Table:
    table = loci.table(genotypes)
    columns = {"p_genome": genome_p(loci.importance, nulls)} if len(nulls) else {}
    columns |= {"variants": loci.size} | {name: values[loci.lead] for name, values in tests.items()}
    for name, column in columns.items():
        table = table.append_column(name, pa.array(column))
    return table if genes is None else table.append_column("genes", genes.at(table))
