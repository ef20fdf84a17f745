"""A study of genotypes: adjust, grow, test, gather loci, and look for what may mislead."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from weald._forest.spec import Features, Settings, Target, Task
from weald._forest.trees import Forest
from weald._genotypes.regions import contigs_of
from weald._study import cautions
from weald._study.genes import Genes, read_genes
from weald._study.growing import grow_refits
from weald._study.inputs import Cohort, read_cohort, sample_names
from weald._study.loci import Linkage, Loci, genome_p
from weald._study.model import Fitted, KeptVariants, needed_variants
from weald._study.ranking import (
    Ranking,
    halves,
    importance_of,
    open_checkpoint,
    plan,
    rank,
    tested,
    with_shadows,
)
from weald._study.run import Run
from weald._study.study import Study, findings_of
from weald._study.table_partitions import partial_method, rank_by_samples
from weald._study.targets import Adjusted, Targets

log = logging.getLogger("weald")
_FEWEST_USEFUL_REFITS = 19  # with fewer, p_genome cannot reach 0.05


def fit_genotypes(inputs: Any, run: Run) -> Study:
    options = run.options
    with run.timed("read"):
        cohort = read_cohort(inputs, run)
        contigs = contigs_of(cohort.genotypes.variants)
        genes = None if options.genes is None else read_genes(options.genes, contigs)
    is_adjusted = bool(options.pcs) or cohort.covariates is not None
    settings = options.settings(cohort.genotypes.shape[1], cohort.classes, is_adjusted)
    open_checkpoint(run, settings, cohort.fingerprints(options.pcs))
    methods = _methods(run, contigs)
    if options.pcs:  # refuse for want of memory before the components are found, not after
        rows = cautions.responses_of(cohort.values, cohort.classes)
        plan(Features(cohort.genotypes), [Target(row) for row in rows], settings, run)
    with run.timed("adjust"):
        targets = Targets(cohort, Adjusted.fit(cohort, run) if is_adjusted else None, options.balance)
    ranking = _rank(targets, settings, run)
    with run.timed("loci"):
        tests = tested(ranking, cohort.stats.maf, methods)
        loci = Linkage(cohort.genotypes, run.spare_memory()).gather(ranking.importance)
    with run.timed("permutations"):
        nulls = _null_scores(targets, settings, run)
    with run.timed("loci"):
        loci_table = _loci_table(loci, cohort, tests, nulls, genes)
    with run.timed("report"):
        ancestry = cautions.sketch_ancestry(cohort.genotypes, cohort.stats.maf)
        warnings = _warnings(targets, ranking, loci, ancestry, run)
        if tests and (warning := cautions.related(cohort.families, options.permutations)):
            warnings.append(warning)
    components = targets.adjusted.components if targets.adjusted else None
    sketch = None if ancestry is None else ancestry.components
    findings = findings_of(
        ranking,
        _variant_table(cohort, ranking.importance, tests),
        trait=cohort.trait,
        labels=cohort.labels,
        observed=cohort.values,
        loci=loci_table,
        permutations=options.permutations,
        covariates=[] if cohort.covariates is None else cohort.covariates.column_names,
        pcs=options.pcs,
        components=components.scores if components is not None and options.pcs > 1 else sketch,
        filtered=cohort.filtered,
        warnings=warnings,
        methods=methods,
        inputs=cohort.files,
    )
    details = {"loci": len(loci), "missing_calls": int(cohort.stats.missing.sum())}
    return Study(findings, _model(targets, ranking.forests), sample_names(cohort.genotypes.samples), details)


def _rank(targets: Targets, settings: Settings, run: Run) -> Ranking:
    genotypes = targets.cohort.genotypes
    if run.options.partition_by == "samples":
        return rank_by_samples(genotypes, targets.real()[0], settings, run)
    return rank(Features(genotypes), targets.real(), settings, run, targets.cohort.values, targets.scores)


def _null_scores(targets: Targets, settings: Settings, run: Run) -> np.ndarray:
    """Each null refit's highest importance, that of its best locus. Real forests take the first streams."""
    if not run.options.permutations:
        return np.empty(0)
    features = Features(targets.cohort.genotypes)
    shuffled = targets.shuffled(settings.seed)

    def refit(number: int) -> list[Task]:
        own = shuffled(number)
        tasks = [Task(target, settings, stream=(2 + number) * len(own) + i) for i, target in enumerate(own)]
        return list(map(with_shadows, tasks)) if run.options.measure == "corrected" else tasks

    def highest(tasks: Sequence[Task], forests: Sequence[Forest]) -> float:
        return float(importance_of(features, tasks, forests, run).max())

    log.info("Refitting %d times on a shuffled trait.", run.options.permutations)
    return grow_refits(features, run.options.permutations, refit, highest, run)


def _variant_table(cohort: Cohort, importance: np.ndarray, tests: dict[str, np.ndarray]) -> pa.Table:
    place = {name: cohort.genotypes.variants[name] for name in ("chrom", "pos", "ref", "alt")}
    figures = {"maf": cohort.stats.maf, "importance": importance}
    return pa.table({"variant": cohort.genotypes.names, **place, **figures, **tests})


def _loci_table(
    loci: Loci, cohort: Cohort, tests: dict[str, np.ndarray], nulls: np.ndarray, genes: Genes | None
) -> pa.Table:
    table = loci.table(cohort.genotypes)
    columns = {"p_genome": genome_p(loci.importance, nulls)} if len(nulls) else {}
    columns |= {"variants": loci.size} | {name: values[loci.lead] for name, values in tests.items()}
    for name, column in columns.items():
        table = table.append_column(name, pa.array(column))
    return table if genes is None else table.append_column("genes", genes.at(table))


def _methods(run: Run, contigs: Sequence[str]) -> list[str]:
    """What else a reader must know to repeat the study. It is logged too."""
    sentences = []
    if any(re.fullmatch("(?i)(chr)?X", contig) for contig in contigs):
        sentences.append(
            "On chrX a haploid call, such as a male's, counts as 0 or 2 copies of the ALT allele."
        )
    if run.options.balance:
        sentences.append("Each tree drew as many samples from every class as the rarest class has.")
    if run.options.families is not None:
        sentences.append(
            f"Whole families ({run.options.families}) were drawn for each tree, or left out of it."
        )
    if run.options.partition_by == "samples":
        sentences.append(partial_method(run.options))
    for sentence in sentences:
        log.info("%s", sentence)
    return sentences


def _warnings(
    targets: Targets, ranking: Ranking, loci: Loci, ancestry: cautions.Ancestry | None, run: Run
) -> list[str]:
    cohort, responses, refits = targets.cohort, targets.responses(), run.options.permutations
    found = [
        cautions.follows_ancestry(responses, ancestry, run.options.pcs),
        cautions.follows_sex(responses, cohort.genotypes, cohort.stats.maf),
        cautions.missingness_differs(responses, cohort.classes, cohort.genotypes, cohort.stats.missing),
    ]
    if pair := halves(ranking):
        found.append(cautions.unsettled(pair[0][loci.lead], pair[1][loci.lead], ranking.settings.trees))
    if 0 < refits < _FEWEST_USEFUL_REFITS:
        found.append(
            f"With {refits} refits p_genome cannot fall below 1/{refits + 1}. Use --permutations 100."
        )
    return [warning for warning in found if warning]


def _model(targets: Targets, forests: Sequence[Forest]) -> Fitted:
    cohort, adjusted = targets.cohort, targets.adjusted
    genotypes = cohort.genotypes
    loadings = adjusted.components.loadings if adjusted and adjusted.components else None
    numbers = needed_variants(forests, loadings)
    table, commonest = genotypes.variants.take(numbers), cohort.stats.commonest[numbers]
    variants = KeptVariants(numbers, table, commonest, genotypes.scale, genotypes.ploidy)
    adjustment = adjusted.adjustment if adjusted else None
    return Fitted(cohort.trait, cohort.labels, forests, variants, adjustment=adjustment, loadings=loadings)
