"""A study of genotypes, with a forest or without: fit, test, gather loci, and look for what may mislead."""

from dataclasses import dataclass, field

import numpy as np

from weald._association import tables
from weald._association.kinship import kinship_of
from weald._association.plan import TestPlan
from weald._association.traits import mixed_tests
from weald._genetics.coverage import few_regions
from weald._genetics.genes import Genes, read_genes
from weald._genetics.loci import Linkage, genome_p
from weald._genetics.sex import on_contigs
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import UNKNOWN_ALLELE, sample_names
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._mixed.kinship import Kinship
from weald._models.data import ModelData
from weald._prediction.cross_validation import draw_folds, families_of
from weald._prediction.plan import PredictionPlan
from weald._prediction.predictor import fit_predictor
from weald._ranking.fitting import Fit, fit_rows
from weald._ranking.plan import ForestPlan
from weald._ranking.ranking import null_importances
from weald._ranking.residual_forest import ResidualForest
from weald._ranking.targets import Targets, targets_of
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL, inflation, joined_p, q_values
from weald._study import warnings
from weald._study.findings import Findings, MixedFindings
from weald._study.judging import judged
from weald._study.pairs.tested import Pairs
from weald._study.pairs.top_loci import interactions_among

_FEWEST_USEFUL_REFITS = 19  # with fewer, p_genome cannot reach 0.05
_ASSOC_CANDIDATES = 200


@dataclass
class _Tests:
    """`columns` end with `p` and `q`, if there are any. `nulls` are each null trait's best score."""

    columns: dict[str, np.ndarray] = field(default_factory=dict)
    nulls: np.ndarray | None = None
    mixed: MixedFindings | None = None


class GenotypeStudy:
    """One trait. Of the forest's `plan`, a study without a forest uses the components, refits and seed."""

    def __init__(
        self,
        cohort: Cohort,
        notes: Notes,
        plan: ForestPlan,
        testing: TestPlan,
        resources: Resources,
        checkpoint: Checkpoint,
    ) -> None:
        assert cohort.genotypes is not None
        self._genotypes, self._notes, self._plan, self._testing = cohort.genotypes, notes, plan, testing
        self._resources, self._checkpoint = resources, checkpoint
        self._learns_missingness: bool | None = None  # None where nothing predicts
        self._genes: Genes | None = None
        self._interactions: Pairs | None = None
        if testing.genes is not None:
            self._genes = read_genes(testing.genes, contigs_of(cohort.genotypes.variants))
        self._cohort = testing.applied_to(cohort, notes)
        if on_contigs(cohort.genotypes, "X").any():
            notes.add_method(
                "On chrX a haploid call, such as a male's, counts as 0 or 2 copies of the ALT allele."
            )

    def fit(self, wants_effects: bool, asked: PredictionPlan) -> tuple[Findings, ModelData]:
        """The forest, and the mixed model too if its tests or `wants_effects` call for it."""
        plan, notes, resources = self._plan, self._notes, self._resources
        for sentence in plan.methods(resources.partitions):
            notes.add_method(sentence)
        cohort, checkpoint, self._learns_missingness = (
            self._cohort,
            self._checkpoint,
            asked.informative_missing,
        )
        folds = draw_folds(cohort, asked, plan) if asked.is_validated else None
        fit = fit_rows(cohort, plan, resources, checkpoint)
        if wants_effects or (plan.is_tested and not self._testing.is_unrelated):
            tests = self._in_mixed_model(fit.targets, fit)
        else:
            with resources.timed("loci"):
                tests = _Tests(fit.ranking.p_and_q(self._genotypes.stats().maf, notes))
            if plan.is_tested:
                self._test_top_pairs(fit, None)
        if self._testing.is_unrelated or tests.mixed is None:
            with resources.timed("permutations"):
                refits = plan.permutations
                tests.nulls = (
                    null_importances(fit.targets, fit.ranking, refits, fit.grower) if refits else None
                )
        findings = self._findings(fit.targets, tests, fit)
        if asked.model == "forest" and not plan.by_samples and not plan.balance:
            notes.advice += warnings.worth_an_ensemble(tests.mixed.heritability if tests.mixed else None)
        with resources.timed("predictor"):
            predictor = fit_predictor(cohort, plan, asked, resources, fit)
        if asked.model == "gblup" and UNKNOWN_ALLELE in self._genotypes.variants["alt"].unique().to_pylist():
            notes.advice.append(
                "The marker effects are for the allele that the matrix counts, which it does not name. For "
                "PLINK to score with them, give the map the columns ref and alt."
            )
        return judged(
            findings, predictor, cohort, self._genotypes.samples, folds, (plan, asked), resources, checkpoint
        )

    def associate(self) -> Findings:
        self._checkpoint.open(self._cohort.fingerprints(self._plan.pcs))
        with self._resources.timed("adjust"):
            targets = targets_of(self._cohort, self._plan.pcs, False, self._resources)
        return self._findings(targets, self._in_mixed_model(targets, None), None)

    def _in_mixed_model(self, targets: Targets, fit: Fit | None) -> _Tests:
        notes, resources, is_unrelated = self._notes, self._resources, self._testing.is_unrelated
        refits = 0 if fit is not None and is_unrelated else self._plan.permutations
        with resources.timed("kinship"):
            kinship = kinship_of(self._cohort, self._testing, notes, resources)
        with resources.timed("test"):
            found = mixed_tests(targets, kinship, refits, self._plan.seed, notes, resources, self._checkpoint)
        mixed = MixedFindings(kinship is not None, found.heritability, inflation(found.columns["p_additive"]))
        if fit is not None:
            self._test_top_pairs(fit, kinship)
        del kinship
        columns = tables.effect_columns(self._genotypes, found.columns)
        if fit is not None and is_unrelated:
            own = fit.ranking.p_and_q(self._genotypes.stats().maf, notes)
            return _Tests(columns | ({"p_forest": own["p"]} if own else {}) | own, None, mixed)
        additive, genotypic = columns["p_additive"], columns["p_genotypic"]
        # With only two genotypes, as among inbred lines, the two are one test.
        p_values = [additive, np.where((genotypic == additive) & (additive < 1), np.nan, genotypic)]
        null_p = found.null_p * [[1], [2]]
        if fit is not None:
            forest = ResidualForest(self._cohort, found, fit.ranking.settings, fit.grower)
            with resources.timed("test"):
                columns["p_forest"] = forest.p_values()
            p_values.append(columns["p_forest"])
            notes.methods.append(forest.method(columns["p_forest"]))
            if refits and not np.isnan(columns["p_forest"]).all():
                with resources.timed("permutations"):
                    by_forest = forest.null_least_p(refits, (~np.isnan(p_values)).sum(axis=0))
                null_p = np.vstack([found.null_p * [[2], [3]], by_forest])
        p = joined_p(*p_values)
        return _Tests(
            columns | {"p": p, "q": q_values(p)},
            -np.minimum(null_p.min(axis=0), 1) if refits else None,
            mixed,
        )

    def _test_top_pairs(self, fit: Fit, kinship: Kinship | None) -> None:
        with self._resources.timed("test"):
            self._interactions = interactions_among(
                fit.targets, fit.ranking.importance, kinship, self._testing, self._resources
            )

    def _findings(self, targets: Targets, tests: _Tests, fit: Fit | None) -> Findings:
        cohort, genotypes, testing, columns = self._cohort, self._genotypes, self._testing, tests.columns
        with self._resources.timed("loci"):
            linkage = Linkage(genotypes, self._resources.spare_memory(), testing.window, testing.locus_r2)
            # With no kinship, the forest's own tests and loci are as they would be without the mixed model.
            is_joined = tests.mixed is not None and not (fit is not None and testing.is_unrelated)
            significant = columns["q"] <= LEVEL if is_joined else None
            if fit is None:
                loci = linkage.gather(_by_p(columns), significant, _ASSOC_CANDIDATES)
                variants = tables.table_of(tables.sites_of(genotypes) | columns)
            else:
                loci = linkage.gather(fit.ranking.importance, significant)
                first = {"maf": genotypes.stats().maf, "importance": fit.ranking.importance}
                first |= {name: columns[name] for name in ("p", "q") if name in columns}
                last = tables.locus_columns(genotypes, loci) if tests.mixed else {}
                variants = tables.table_of(tables.sites_of(genotypes) | first | columns | last)
            p_genome = None
            if tests.nulls is not None:
                best = (
                    -loci.least(columns["p"]) if is_joined else variants["importance"].to_numpy()[loci.lead]
                )
                p_genome = genome_p(np.nan_to_num(best, nan=-1), tests.nulls)
            table = tables.loci_table(cohort, loci, variants, p_genome, self._genes)
            views = tables.locus_views(genotypes, linkage, loci, table, testing.window, self._genes)
            del linkage
        with self._resources.timed("report"):
            components = self._check(targets, tests, fit is not None)
            self._notes.warn(fit.ranking.instability(loci.lead) if fit else None)
        self._notes.details |= {"loci": len(loci), "missing_calls": int(genotypes.stats().missing.sum())}
        if "q" in columns:
            self._notes.details["significant_loci"] = int(np.count_nonzero(columns["q"][loci.lead] <= LEVEL))
        return Findings(
            trait=cohort.trait,
            task=cohort.task,
            samples=sample_names(genotypes.samples),
            observed=cohort.values,
            ranking=variants,
            notes=self._notes,
            forest=None if fit is None else fit.ranking.findings(),
            mixed=tests.mixed,
            views=views,
            loci=table,
            locus_limits=(testing.locus_kb, testing.locus_r2),
            is_joined=is_joined,
            permutations=self._plan.permutations,
            covariates=[] if cohort.covariates is None else cohort.covariates.column_names,
            condition=cohort.condition,
            pcs=self._plan.pcs,
            components=components,
            follow_up=cohort.follow_up,
            interactions=self._interactions,
        )

    def _check(self, targets: Targets, tests: _Tests, has_forest: bool) -> np.ndarray | None:
        """Warn of what may mislead, and give the samples' first principal components."""
        cohort, genotypes, pcs, refits = (
            self._cohort,
            self._genotypes,
            self._plan.pcs,
            self._plan.permutations,
        )
        whole, responses, has_p = cohort.whole_genome, targets.responses(), "p" in tests.columns
        ancestry = warnings.sketch_ancestry(whole, whole.stats(self._resources.engine).maf)
        has_kinship, regions = tests.mixed is not None and tests.mixed.has_kinship, few_regions(whole)
        if has_forest or not has_kinship or (pcs and regions):
            self._notes.warn(warnings.follows_ancestry(responses, ancestry, pcs, has_kinship, regions))
        self._notes.warn(
            warnings.follows_sex(responses, genotypes) if has_forest else None,
            warnings.missingness_differs(
                responses, cohort.task.classes, genotypes, families_of(cohort), self._learns_missingness
            ),
            warnings.related(whole, cohort.families)
            if has_p and self._testing.is_unrelated and not regions
            else None,
            warnings.skewed(cohort.values) if has_p and cohort.task.name == "regression" else None,
        )
        if 0 < refits < _FEWEST_USEFUL_REFITS:
            self._notes.warn(
                f"With {refits} refits p_genome cannot fall below 1/{refits + 1}. Use --permutations 100."
            )
        if targets.genetic is not None and pcs > 1:
            return targets.genetic.scores[:, :pcs]
        return None if ancestry is None else ancestry.components


def _by_p(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Scores that fall with p. Where p is too small to hold, the effect in standard errors decides."""
    ties = np.nan_to_num(np.abs(columns["beta"] / columns["se"])) * (columns["p"] < 1e-300)
    return np.nan_to_num(-np.log(columns["p"])) + ties
