"""The forest's own test among relatives: corrected importance for what the mixed model leaves of the trait.

Those residuals have lost the families' effects, the signals and most additive effects. They keep
interactions. So the test adds what tests of one variant miss. Its trees are shallow, since it looks only for
strong effects.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weald._forest.spec import ForestSpec, Settings, Target
from weald._forest.trees import Forest
from weald._inputs.cohort import Cohort
from weald._log import log
from weald._ranking.growing import Grower
from weald._ranking.importance import Impurity
from weald._runtime.checkpoint import fingerprint
from weald._stats.shuffles import Shuffles
from weald._stats.significance import significance

TREE_SHARE, NODES, DEPTH = 0.3, 25, 6
_FIRST_STREAM = 1 << 40  # clear of those of the other forests


class ResidualForest:
    def __init__(
        self,
        cohort: Cohort,
        residuals: np.ndarray,
        risks: Sequence[np.ndarray | None],
        settings: Settings,
        grower: Grower,
    ) -> None:
        """Each class has a row of `residuals`, and the `risks` that its covariates give."""
        assert cohort.genotypes is not None
        self._residuals = residuals
        outputs, samples = self._residuals.shape
        self.settings = replace(
            settings,
            trees=math.ceil(TREE_SHARE * settings.trees / math.sqrt(outputs)),
            min_node_size=max(settings.min_node_size, samples // NODES, 5),
            max_depth=min(settings.max_depth or DEPTH, DEPTH),
            criterion="gini",
        )
        self._families, self._maf = cohort.families, cohort.genotypes.stats().maf
        # Under another kinship the residuals differ, and nothing that was saved for these applies.
        section = grower.checkpoint.section(f"{fingerprint(self._residuals)} {self.settings}: ")
        self._grower = replace(grower, checkpoint=section)
        # A case's residual varies with its risk, so samples trade places only with others of like risk.
        risks = [None if risk is None else risk.astype(np.float32) for risk in risks]
        self._shuffles = [Shuffles(samples, settings.seed, cohort.families, risk) for risk in risks]
        self._strata = [Shuffles(samples, 0, None, risk).permutation_strata for risk in risks]

    def p_values(self) -> np.ndarray:
        """NaN throughout where there are too few variants to show the null."""
        return self._p([batch.forest for batch in self._grower.forests(self._specs(None))])

    def method(self, p: np.ndarray) -> str:
        if np.isnan(p).all():
            return (
                "There were too few variants or trees to show the null of a forest, so p_forest is left out."
            )
        return (
            f"p_forest is from a further forest of {self.settings.trees:,} trees (depth "
            f"{self.settings.max_depth}, node size {self.settings.min_node_size:,}) on the mixed model's "
            "residuals, given the signals, in which each variant competed with a permuted copy. Its "
            "negative scores gave the null."
        )

    def null_least_p(self, refits: int, tests: np.ndarray) -> np.ndarray:
        """For each refit on shuffled residuals, the least p times its variant's number of `tests`."""
        log.info("Refitting %d times on shuffled residuals.", refits)
        return self._grower.refits(
            refits, self._specs, lambda _, forests: float(np.fmin.reduce(self._p(forests) * tests, initial=1))
        )

    def _specs(self, refit: int | None) -> list[ForestSpec]:
        first, specs = _FIRST_STREAM + (0 if refit is None else 1 + refit) * len(self._shuffles), []
        for at, residuals in enumerate(self._residuals):
            values = residuals if refit is None else residuals[self._shuffles[at].order(refit)]
            target = Target(values, families=self._families, permutation_strata=self._strata[at])
            specs.append(ForestSpec(target, self.settings, copies=True, stream=first + at))
        return specs

    def _p(self, forests: Sequence[Forest]) -> np.ndarray:
        p = significance(Impurity().by_impurity(forests, 2 * len(self._maf)), self._maf).p
        return np.full(len(self._maf), np.nan) if p is None else np.where(self._maf > 0, p, np.nan)
