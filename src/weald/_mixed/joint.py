"""A trait on the whole kinship, to which variants are added as covariates."""

from dataclasses import replace

import numpy as np

from weald._mixed.covariance import Covariance, Projection, cholesky
from weald._mixed.fitting import Trait, fit_trait
from weald._mixed.kinship import Kinship
from weald._mixed.precision import Factored, LowRank, Precision, Scorer, Solved

NOTHING_LEFT = 1e-12
"""An rss below this is rounding, since a measurement is scaled to at most 1."""


class JointModel:
    """If it `may_factor` a kinship's matrix, which takes a second one, products with P are cheap.

    Otherwise they take conjugate gradients, and the model `is_slow`.
    """

    def __init__(self, trait: Trait, kinship: Kinship | None, may_factor: bool) -> None:
        self._kinship, self._may_factor = kinship, may_factor
        self.refit(trait)

    def refit(self, trait: Trait) -> None:
        """Become the model of this `trait`. That is done in place, so that two factors are never held."""
        kinship, self._factor = self._kinship, None
        vars(self).pop("scorer", None)
        self.trait, self.fit = trait, fit_trait(trait, kinship)
        if kinship is not None and self.fit.gamma and self._may_factor and kinship.is_dense:
            self._factor = cholesky(kinship, self.fit.projection, self.fit.gamma)
        self.is_slow = bool(self.fit.gamma) and self._factor is None
        self._score()

    def add_covariates(self, trait: Trait) -> None:
        """As `refit`, for the same trait with more covariates, but keep its variances and residuals."""
        projection = Projection.of(trait.design, self.fit.projection.sqrt_precisions**2, trait.spread)
        self.trait, self.fit = trait, replace(self.fit, projection=projection, y=projection(self.fit.y))
        self._score()

    def _score(self) -> None:
        fit = self.fit
        precision: Precision = LowRank.unrelated(fit.projection)
        if self._factor is not None:
            precision = Factored.of(self._factor, fit.projection)
        elif self._kinship is not None and fit.gamma:
            precision = Solved(Covariance(self._kinship, fit.projection, fit.gamma))
        self.scorer = Scorer.of(precision, fit.y)

    def regions(self, groups: list[np.ndarray], is_exact: bool = True) -> list[tuple[np.ndarray, np.ndarray]]:
        """X'Py and X'PX for each X of `groups`, which are yet to be weighted.

        A slow model need not be exact. It then leaves the kinship out of X'PX, which can only raise that.
        """
        scorer, projection = self.scorer, self.fit.projection
        if self.is_slow and not is_exact:
            scorer = replace(scorer, precision=LowRank.unrelated(projection))
        return scorer.regions([group * projection.sqrt_weights for group in groups])
