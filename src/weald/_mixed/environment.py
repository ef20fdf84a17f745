"""The null model of a test for interaction: each variant has one effect at all values of a covariate."""

from dataclasses import replace

import numpy as np

from weald._mixed.covariance import Projection
from weald._mixed.fitting import Trait, fit_trait
from weald._mixed.kinship import Kinship
from weald._mixed.spread import SpreadModel, leading_eigenvectors

_MOST_PRODUCTS, _ROUNDS, _SETTLED = 16, 4, 0.04


def for_interaction(trait: Trait, environment: np.ndarray, kinship: Kinship | None) -> Trait:
    """With covariates by which ancestries may differ in their response to the `environment`.

    A measurement's noise may follow it too. That is a matter of weights: a `spread` would scale the genetic
    values as well, and so make an interaction of every main effect.
    """
    if kinship is not None:
        leading = leading_eigenvectors(kinship, Projection.of(trait.design))
        products = (leading[:, None] * environment).reshape(-1, len(trait.values))
        trait = trait.with_columns(products[: min(_MOST_PRODUCTS, len(trait.values) // 25)])
    for _ in range(_ROUNDS * trait.is_linear):
        fit = fit_trait(trait, kinship)
        model = SpreadModel(environment[:0], environment)
        model.changed_by(fit, kinship)
        spread = model.spread
        assert spread is not None
        trait = replace(trait, weights=(1 if trait.weights is None else trait.weights) / spread**2)
        if np.log(spread).std() < _SETTLED or not fit.gamma:
            break
    return trait
