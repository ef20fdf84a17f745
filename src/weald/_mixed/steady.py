"""Residuals that are the same on every processor, for the forest that is grown on them.

Processors round float32 sums differently, and the least change in its trait gives a forest other trees. So
these residuals come from exact products and float64 alone, with a heritability that is rounded.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weald._mixed.covariance import Covariance
from weald._mixed.fitting import fit_trait
from weald._mixed.kinship import Subset
from weald._mixed.null_model import TraitNull
from weald._mixed.spread import SpreadModel, leading_eigenvectors

_STEP, _MOST_H2 = 0.1, 0.95
_TOLERANCE = 0.02
_LEVELS = 1 << 12


def steady_residuals(null: TraitNull, columns: Sequence[np.ndarray], kinship: Subset | None) -> np.ndarray:
    """What the model leaves of the trait, with these groups of `columns` as further covariates."""
    own, gamma = null.sampled.trait, null.cofactors.fit.gamma
    further = [
        *([] if null.heterozygosity is None else [null.heterozygosity]),
        *(x for some in columns for x in some),
    ]
    linear = replace(own.linearised(), spread=None)
    fit = fit_trait(linear.with_columns(further[: len(own.values) // 4]), None)
    h2, kinship = min(round(gamma / (1 + gamma) / _STEP) * _STEP, _MOST_H2), kinship and kinship.in_float64()
    covariance = Covariance(kinship, fit.projection, h2 / (1 - h2)) if kinship else None
    residuals = fit.y if covariance is None else covariance.solve(fit.y[None], _TOLERANCE)[0]
    if own.spread is not None:
        leading = leading_eigenvectors(kinship, fit.projection) if kinship else fit.projection.covariates[:0]
        features = np.vstack([*further[: null.heterozygosity is not None], linear.design.T[1:], leading])
        model, gamma = SpreadModel(features), covariance.gamma if covariance else 0.0
        if model.changed_by(replace(fit, residuals=residuals, gamma=gamma), kinship):
            residuals = residuals / model.spread
    if own.mu is not None:
        residuals = residuals * fit.projection.sqrt_weights
    return np.rint(residuals / max(np.abs(residuals).max(), 1e-9) * _LEVELS) / _LEVELS
