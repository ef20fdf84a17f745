"""What the forests are grown on: the trait, or what covariates leave of it, and shuffles of either."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from weald._errors import a_few
from weald._forest.spec import Target
from weald._pca.components import Components, principal_components
from weald._study.adjustment import Adjustment
from weald._study.cautions import responses_of
from weald._study.inputs import Cohort
from weald._study.left_out import left_out_baseline
from weald._study.run import Run
from weald._study.shuffles import ResidualShuffles, Shuffles

log = logging.getLogger("weald")


@dataclass(frozen=True)
class Adjusted:
    """An adjustment with the cohort that it was fitted on. `left_out` is its prediction, out of bag.

    With balanced bags, `adjustment` and `left_out` are for a cohort of equal classes: in such a bag the
    real cohort's residuals would follow the covariates again. `baseline` is always the real cohort's.
    """

    adjustment: Adjustment
    components: Components | None
    design: np.ndarray
    baseline: np.ndarray
    left_out: np.ndarray

    @classmethod
    def fit(cls, cohort: Cohort, run: Run) -> Self:
        components = None
        if run.options.pcs:
            components = principal_components(
                cohort.genotypes,
                run.options.pcs,
                run.engine,
                partitions=run.options.partitions,
                memory=run.spare_memory(),
            )
            log.info("%s", components.describe())
        scores = None if components is None else components.scores
        adjustment = Adjustment.fit(cohort.values, cohort.classes, cohort.covariates, scores)
        design = adjustment.design(cohort.covariates, scores)
        baseline = adjustment.baseline(design)
        log.info(
            "Adjusted for %s, which explain %.1f%% of the trait's variance.",
            a_few((term.name for term in adjustment.terms), 12),
            100 * adjustment.explained(cohort.values, baseline),
        )
        if cohort.covariates is not None:
            log.info("Covariates: %s.", ", ".join(map(str, adjustment.terms[: len(adjustment.covariates)])))
        left_out = left_out_baseline(design, cohort.values, baseline, cohort.families)
        if run.options.balance:
            weights = _class_weights(cohort.values)
            adjustment = adjustment.weighted(weights)
            left_out = left_out * weights / (left_out @ weights)[:, None]
        return cls(adjustment, components, design, baseline, left_out)


def _class_weights(values: np.ndarray) -> np.ndarray:
    return len(values) / np.bincount(values)


@dataclass(frozen=True)
class Targets:
    cohort: Cohort
    adjusted: Adjusted | None
    balance: bool

    def responses(self) -> np.ndarray:
        """As numbers, one row an output."""
        if self.adjusted is None:
            return responses_of(self.cohort.values, self.cohort.classes)
        return self.adjusted.adjustment.residuals(self.cohort.values, self.adjusted.baseline)

    def real(self) -> list[Target]:
        """One for each forest."""
        values = self.cohort.values
        if self.adjusted is None:
            return self._targets(values, None)
        adjustment = self.adjusted.adjustment
        return self._targets(values, adjustment.residuals(values, adjustment.baseline(self.adjusted.design)))

    def shuffled(self, seed: int) -> Callable[[int], list[Target]]:
        """A function from a null refit's number to the same."""
        values = self.cohort.values
        if self.adjusted is None:
            plain = Shuffles(len(values), seed, self.cohort.families)
            return lambda i: self._targets(values[plain.order(i)], None)
        shuffles = self._residual_shuffles(seed)
        return lambda i: self._targets(values[shuffles.order(i)], shuffles.residuals(i))

    def _residual_shuffles(self, seed: int) -> ResidualShuffles:
        assert self.adjusted is not None
        adjustment, design, values = self.adjusted.adjustment, self.adjusted.design, self.cohort.values
        weights = _class_weights(values)[values] if self.balance else None
        return ResidualShuffles(adjustment, design, values, seed, self.cohort.families, weights)

    @cached_property
    def _alike(self) -> np.ndarray:
        """Permuted copies stay among samples of like residuals, as shuffles do. No seed changes which."""
        return self._residual_shuffles(seed=0).alike

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        """From the forests' out-of-bag predictions to the trait's."""
        if self.adjusted is None:
            return predicted
        return self.adjusted.adjustment.combine(self.adjusted.left_out, predicted)

    def _targets(self, values: np.ndarray, residuals: np.ndarray | None) -> list[Target]:
        groups, strata = self.cohort.families, values if self.balance else None
        if residuals is None:
            return [Target(values, self.cohort.classes, groups=groups, strata=strata)]
        return [Target(row, groups=groups, strata=strata, alike=self._alike) for row in residuals]
