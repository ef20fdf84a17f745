"""A trait fitted on its covariates alone, which every model of it starts from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import a_few
from weald._inputs.cohort import Cohort
from weald._inputs.genetic_covariates import GeneticCovariates
from weald._log import log
from weald._runtime.resources import Resources
from weald._stats.adjustment import Adjustment


@dataclass(frozen=True)
class Design:
    """`matrix` [samples, columns] has the intercept first. Without an `adjustment` it has nothing else.

    `fitted` is what it predicts for each row of the task's responses.
    """

    matrix: np.ndarray
    fitted: np.ndarray
    adjustment: Adjustment | None = None
    genetic: GeneticCovariates | None = None

    @classmethod
    def plain(cls, cohort: Cohort) -> Self:
        responses = cohort.task.responses(cohort.values)
        means = np.broadcast_to(responses.mean(axis=1, keepdims=True), responses.shape)
        return cls(np.ones((len(cohort.values), 1)), means)

    @classmethod
    def of(cls, cohort: Cohort, pcs: int, resources: Resources, whole_genome: bool = True) -> Self:
        """Without `whole_genome`, components come from the cohort's own variants."""
        genetic, values = None, cohort.values
        if pcs or cohort.condition:
            source = cohort.whole_genome if whole_genome or cohort.genotypes is None else cohort.genotypes
            genetic = GeneticCovariates.of(
                source,
                pcs,
                cohort.condition,
                resources,
                cohort.genotypes if cohort.has_other_genotypes else None,
            )
        if genetic is None and cohort.covariates is None:
            return cls.plain(cohort)
        scores, names = (None, ()) if genetic is None else (genetic.scores, genetic.names)
        adjustment = Adjustment.fit(values, cohort.task.classes, cohort.covariates, scores, names)
        matrix = adjustment.design(cohort.covariates, scores)
        baseline = adjustment.baseline(matrix)
        log.info(
            "Adjusted for %s. That explains %.1f%% of the trait's variance.",
            a_few((term.name for term in adjustment.terms), 12),
            100 * adjustment.explained(values, baseline),
        )
        if cohort.covariates is not None:
            log.info("Covariates: %s.", ", ".join(map(str, adjustment.terms[: len(adjustment.covariates)])))
        return cls(matrix, baseline.T[-adjustment.outputs :], adjustment, genetic)

    def residuals(self, cohort: Cohort) -> np.ndarray:
        return cohort.task.responses(cohort.values) - self.fitted
