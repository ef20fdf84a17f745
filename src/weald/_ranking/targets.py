"""What the forests are grown on: the trait, or what covariates leave of it, and shuffles of either."""

from collections.abc import Callable

import numpy as np

from weald._errors import a_few
from weald._forest.spec import Target
from weald._inputs.cohort import Cohort
from weald._inputs.genetic_covariates import GeneticCovariates
from weald._log import log
from weald._runtime.resources import Resources
from weald._stats.adjustment import Adjustment
from weald._stats.left_out import left_out_baseline
from weald._stats.shuffles import ResidualShuffles, Shuffles


class Targets:
    """The trait as it is."""

    adjustment: Adjustment | None = None
    genetic: GeneticCovariates | None = None

    def __init__(self, cohort: Cohort, balance: bool) -> None:
        self.cohort, self._balance = cohort, balance

    def responses(self) -> np.ndarray:
        """As numbers, one row an output."""
        return self.cohort.task.responses(self.cohort.values)

    def covariate_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The design matrix, with its intercept, and what it predicts for each row of `responses`."""
        responses = self.responses()
        return np.ones((responses.shape[1], 1)), np.broadcast_to(
            responses.mean(axis=1, keepdims=True), responses.shape
        )

    def real(self) -> list[Target]:
        """One for each forest."""
        return [self._target(self.cohort.values)]

    def shuffled(self, seed: int) -> Callable[[int], list[Target]]:
        """A function that gives the targets of a null refit, from its number."""
        values = self.cohort.values
        shuffles = Shuffles(len(values), seed, self.cohort.families)
        return lambda number: [self._target(values[shuffles.order(number)])]

    def predictions(self, out_of_bag: np.ndarray) -> np.ndarray:
        """From the forests' out-of-bag predictions to the trait's."""
        return out_of_bag

    def _target(self, values: np.ndarray) -> Target:
        cohort, strata = self.cohort, values if self._balance else None
        return Target(values, cohort.task.classes, cohort.weights, cohort.families, strata)


class AdjustedTargets(Targets):
    """The residuals of a regression on covariates and components.

    With balanced bags, `adjustment` is for a cohort of equal classes: in such a bag the real cohort's
    residuals would follow the covariates again.
    """

    adjustment: Adjustment

    def __init__(self, cohort: Cohort, balance: bool, genetic: GeneticCovariates | None) -> None:
        super().__init__(cohort, balance)
        values, scores = cohort.values, None if genetic is None else genetic.scores
        self.genetic, names = genetic, () if genetic is None else genetic.names
        self.adjustment = fitted = Adjustment.fit(
            values, cohort.task.classes, cohort.covariates, scores, names
        )
        self._design = fitted.design(cohort.covariates, scores)
        self._baseline = fitted.baseline(self._design)
        log.info(
            "Adjusted for %s. That explains %.1f%% of the trait's variance.",
            a_few((term.name for term in fitted.terms), 12),
            100 * fitted.explained(values, self._baseline),
        )
        if cohort.covariates is not None:
            log.info("Covariates: %s.", ", ".join(map(str, fitted.terms[: len(fitted.covariates)])))
        self._left_out = left_out_baseline(self._design, values, self._baseline, cohort.families)
        self._weights = None
        if balance:
            weights = len(values) / np.bincount(values)
            self.adjustment, self._weights = fitted.weighted(weights), weights[values]
            self._left_out = self._left_out * weights / (self._left_out @ weights)[:, None]
        # Permuted copies stay among samples of like residuals, as shuffles do. No seed changes which.
        self._permutation_strata = self._shuffles(seed=0).permutation_strata

    def responses(self) -> np.ndarray:
        return self.adjustment.residuals(self.cohort.values, self._baseline)

    def covariate_fit(self) -> tuple[np.ndarray, np.ndarray]:
        return self._design, self._baseline.T[-self.adjustment.outputs :]

    def real(self) -> list[Target]:
        values = self.cohort.values
        return self._targets(
            values, self.adjustment.residuals(values, self.adjustment.baseline(self._design))
        )

    def shuffled(self, seed: int) -> Callable[[int], list[Target]]:
        shuffles = self._shuffles(seed)
        return lambda i: self._targets(self.cohort.values[shuffles.order(i)], shuffles.residuals(i))

    def predictions(self, out_of_bag: np.ndarray) -> np.ndarray:
        return self.adjustment.combine(self._left_out, out_of_bag)

    def _shuffles(self, seed: int) -> ResidualShuffles:
        cohort = self.cohort
        return ResidualShuffles(
            self.adjustment, self._design, cohort.values, seed, cohort.families, self._weights
        )

    def _targets(self, values: np.ndarray, residuals: np.ndarray) -> list[Target]:
        bags = self.cohort.weights, self.cohort.families, values if self._balance else None
        return [Target(row, 0, *bags, self._permutation_strata) for row in residuals]


def targets_of(
    cohort: Cohort, pcs: int, balance: bool, resources: Resources, whole_genome: bool = True
) -> Targets:
    """Without `whole_genome`, components come from the cohort's own variants."""
    genetic = None
    if pcs or cohort.condition:
        source = cohort.whole_genome if whole_genome or cohort.genotypes is None else cohort.genotypes
        genetic = GeneticCovariates.of(source, pcs, cohort.condition, resources)
    is_adjusted = genetic is not None or cohort.covariates is not None
    return AdjustedTargets(cohort, balance, genetic) if is_adjusted else Targets(cohort, balance)
