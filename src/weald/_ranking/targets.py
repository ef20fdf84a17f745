"""What the forests are grown on: the trait, or what covariates leave of it."""

import numpy as np

from weald._forest.spec import Target
from weald._inputs.cohort import Cohort
from weald._inputs.design import Design
from weald._stats.left_out import left_out_baseline
from weald._stats.shuffles import Shuffles, likeness_of_residuals


class Targets:
    """`real` has one target for each forest.

    With balanced bags, `adjustment` is for a cohort of equal classes: in such a bag the real cohort's
    residuals would follow the covariates again.
    """

    def __init__(self, cohort: Cohort, design: Design, balance: bool) -> None:
        self.cohort, self.design, self.adjustment = cohort, design, design.adjustment
        values, bags = cohort.values, (cohort.weights, cohort.families, cohort.values if balance else None)
        if self.adjustment is None:
            self.real = [Target(values, cohort.task.classes, *bags)]
            return
        baseline = self.adjustment.baseline(design.matrix)
        self._left_out = left_out_baseline(design.matrix, values, baseline, cohort.families)
        if balance:
            weights = len(values) / np.bincount(values)
            self.adjustment = self.adjustment.weighted(weights)
            baseline = self.adjustment.baseline(design.matrix)
            self._left_out = self._left_out * weights / (self._left_out @ weights)[:, None]
        residuals = self.adjustment.residuals(values, baseline)
        # Permuted copies stay among samples of like residuals. No seed changes which.
        likeness = likeness_of_residuals(design.matrix, baseline, residuals)
        strata = Shuffles(len(values), 0, cohort.families, likeness).permutation_strata
        self.real = [Target(row, 0, *bags, strata) for row in residuals]

    def predictions(self, out_of_bag: np.ndarray) -> np.ndarray:
        """From the forests' out-of-bag predictions to the trait's."""
        return out_of_bag if self.adjustment is None else self.adjustment.combine(self._left_out, out_of_bag)
