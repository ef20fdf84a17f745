"""The study behind `weald fit` on genotypes: grow a forest, test the variants, and fit the model that
predicts.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from weald._association.plan import TestPlan
from weald._association.relatives import Relatives
from weald._association.scan import Shuffling
from weald._association.testing import tested_traits
from weald._association.traits import Tested
from weald._genotypes.source import UNKNOWN_ALLELE
from weald._mixed.kinship import Subset
from weald._mixed.steady import steady_residuals
from weald._models.data import ModelData
from weald._pairs.testing.main_effects import genotype_columns
from weald._prediction.cross_validation import draw_folds
from weald._prediction.plan import PredictionPlan
from weald._prediction.predictor import fit_predictor, with_default_model
from weald._ranking.fitting import Fit, fit_rows
from weald._ranking.plan import ForestPlan
from weald._ranking.residual_forest import ResidualForest
from weald._runtime.checkpoint import Checkpoint, open_checkpoint
from weald._study.checks import described
from weald._study.each_trait import EachTrait
from weald._study.findings import Findings
from weald._study.judging import judged
from weald._study.loci import Tables
from weald._study.null_batches import Batch
from weald._study.pairs.tested import Pairs
from weald._study.pairs.top_loci import interactions_among
from weald._study.trait_runs import TraitRun


@dataclass(frozen=True)
class FitStudy:
    """The mixed model's tests are made only if the study `is_tested`."""

    each: EachTrait
    plan: ForestPlan
    testing: TestPlan
    asked: PredictionPlan
    is_tested: bool

    def run(self, write: Callable[[TraitRun, Findings, ModelData], None]) -> None:
        relatives = Relatives(self.each.genotypes().background, self.testing, self.each.resources)
        for run in self.each.runs():
            with self.each.working_on(run), open_checkpoint(run.prefix, self.each.resume) as checkpoint:
                write(run, *self._study(run, relatives, checkpoint))

    def _study(
        self, run: TraitRun, relatives: Relatives, checkpoint: Checkpoint
    ) -> tuple[Findings, ModelData]:
        plan, asked, cohort, notes, resources = self.plan, self.asked, run.cohort, run.notes, run.resources
        assert cohort.genotypes is not None
        for sentence in plan.methods(resources.partitions):
            notes.add_method(sentence)
        folds = draw_folds(cohort, asked, plan) if asked.is_validated else None
        fit = fit_rows(cohort, plan, resources, checkpoint)
        tested, pairs = self._tests(run, relatives, fit) if self.is_tested else (None, None)
        with resources.timed("loci"):
            tables = Tables.of(
                cohort.genotypes, tested, fit.ranking.importance, self.testing, run.genes, resources
            )
        mixed, design = tested.mixed if tested else None, fit.targets.design
        findings = described(self.each, run, design, self.testing, plan.pcs, mixed, asked.informative_missing)
        findings = replace(tables.added_to(findings, self.testing), forest=fit.ranking.findings())
        notes.warn(
            fit.ranking.instability(
                tables.leads[np.argsort(-fit.ranking.importance[tables.leads], kind="stable")]
            )
        )
        asked = with_default_model(asked, cohort, plan, resources)
        with resources.timed("predictor"):
            predictor = fit_predictor(cohort, plan, asked, resources, fit)
        if asked.model == "gblup" and UNKNOWN_ALLELE in cohort.genotypes.variants["alt"].unique().to_pylist():
            notes.advice.append(
                "The marker effects are for the allele that the matrix counts, which it does not name. For "
                "PLINK to score with them, give the map the columns ref and alt."
            )
        findings, samples = replace(findings, interactions=pairs), cohort.genotypes.samples
        return judged(findings, predictor, cohort, samples, folds, (plan, asked), resources, checkpoint)

    def _tests(self, run: TraitRun, relatives: Relatives, fit: Fit) -> tuple[Tested, Pairs | None]:
        """The mixed model's, the forest's on its residuals, and those of the pairs among the top loci."""
        resources, rows, design = run.resources, relatives.shared_rows(run.rows), fit.targets.design
        shuffling, genotypes = (
            Shuffling(self.plan.permutations, self.plan.seed),
            self.each.genotypes().genotypes,
        )
        with ExitStack() as stack:
            with resources.timed("kinship"):
                relatives.describe(run.notes)
                genome, kinship = relatives.among(rows, stack)
            batch = Batch.of(self.each, [(run, design)], rows, genome, kinship)
            coverage, samples = self.testing.coverage, np.searchsorted(rows, run.rows)
            (tested,) = tested_traits(
                batch.null, batch.traits, genotypes[rows], shuffling, coverage, resources
            )
            with resources.timed("test"):
                own = Subset(kinship, samples, len(rows)) if kinship else None
                nulls = [null for null in batch.null.traits if null.sampled.serves(False)]
                assert run.cohort.genotypes is not None
                leads = [signal.lead for signal in tested.signals]
                columns = genotype_columns(run.cohort.genotypes, np.array(leads, int))
                residuals = np.array([steady_residuals(null, columns, own) for null in nulls])
                pairs = interactions_among(
                    run.cohort, design, fit.ranking.importance, leads, own, self.testing, resources
                )
            risks = [null.sampled.trait.mu for null in nulls]
            del batch, genome, kinship, nulls, own
        forest, null_p = ResidualForest(run.cohort, residuals, risks, fit.ranking.settings, fit.grower), None
        with resources.timed("test"):
            p = forest.p_values()
        run.notes.methods.append(forest.method(p))
        if shuffling.permutations and not np.isnan(p).all():
            with resources.timed("permutations"):
                null_p = forest.null_least_p(
                    shuffling.permutations, (~np.isnan([*tested.distinct, p])).sum(axis=0)
                )
        return tested.with_forest(p, null_p), pairs
