"""One trait fitted on its covariates and the whole kinship: a linear model, or a logistic one for cases."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weald._mixed.covariance import Covariance, Projection
from weald._mixed.kinship import Kinship
from weald._mixed.reml import Spectrum

DEPENDENT = 1e-4
"""The share of its variance that a column must keep beside the others."""
TOLERANCE = 1e-3
"""The error in Py that an iterative solver may leave."""
_MOST_STEPS, _MOST_ESTIMATES = 12, 4
_LONGEST_STEP, _SETTLED = 2.0, 0.05  # in log odds
_MOST_LOGISTIC_GAMMA = 10.0
_FURTHEST = 1e-4  # from 0 and 1, for a fitted probability


@dataclass(frozen=True)
class Trait:
    """`design` [samples, columns] has the intercept and the covariates. `weights` are a measurement's.

    Controls and cases have the `values` 0 and 1, and the `mu` that the covariates alone give. A trait that
    `is_skewed` by its nature gets the tails of its tests from its own residuals.
    """

    values: np.ndarray
    design: np.ndarray
    mu: np.ndarray | None = None
    weights: np.ndarray | None = None
    is_skewed: bool = False

    def with_columns(self, columns: Iterable[np.ndarray]) -> Self:
        """With further covariates, less any that the others determine."""
        design, basis = [self.design], np.linalg.qr(self.design)[0]
        for column in (own - own.mean() for own in columns):
            left = column - basis @ (basis.T @ column)
            if left @ left > DEPENDENT * (column @ column):
                design.append(column)
                basis = np.column_stack([basis, left / np.linalg.norm(left)])
        return replace(self, design=np.column_stack(design))


@dataclass(frozen=True)
class Heritability:
    value: float
    standard_error: float


@dataclass(frozen=True)
class Fit:
    """`y` is projected, and in steps of `unit`, which keeps it within the range of float32."""

    projection: Projection
    y: np.ndarray
    gamma: float
    residuals: np.ndarray
    unit: float = 1.0
    mu: np.ndarray | None = None
    heritability: Heritability | None = None


def fit_trait(trait: Trait, kinship: Kinship | None) -> Fit:
    """Without a kinship, the samples are unrelated."""
    return _fit_linear(trait, kinship) if trait.mu is None else _fit_logistic(trait, trait.mu, kinship)


def _fit_linear(trait: Trait, kinship: Kinship | None) -> Fit:
    weights, centred = trait.weights, trait.values - trait.values.mean()
    projection = Projection.of(trait.design, None if weights is None else weights / weights.mean())
    unit = float(np.abs(centred).max()) or 1.0
    y = projection(projection.sqrt_weights * centred / unit)
    if kinship is None or not y.any():
        return Fit(projection, y, 0.0, y, unit)
    spectrum = Spectrum.of(kinship, projection, y)
    h2 = spectrum.best_h2()
    covariance = Covariance(kinship, projection, h2 / (1 - h2))
    heritability = Heritability(h2, spectrum.standard_error(h2))
    return Fit(projection, y, covariance.gamma, _residuals(covariance, y, spectrum), unit, None, heritability)


def _residuals(covariance: Covariance, y: np.ndarray, spectrum: Spectrum | None) -> np.ndarray:
    if spectrum is None or not covariance.gamma:
        return covariance.solve(y[None], TOLERANCE)[0]
    start = spectrum.residuals(covariance.gamma)[None]
    if spectrum.is_exact:
        return start[0]
    misses = y - start - covariance.gamma * covariance.projection.times(covariance.kinship, start)
    return covariance.improve(start, misses, y, TOLERANCE)[0]


def _fit_logistic(trait: Trait, mu: np.ndarray, kinship: Kinship | None) -> Fit:
    """By penalised quasi-likelihood (Chen and others 2016)."""
    from scipy.special import expit, logit  # slow to import, and `predict` needs none of it

    eta, gamma = logit(np.clip(mu, _FURTHEST, 1 - _FURTHEST)), 0.0
    for step in range(_MOST_STEPS):
        mu = expit(eta)
        projection = Projection.of(trait.design, weights := mu * (1 - mu))
        working = eta + (trait.values - mu) / weights
        y = residuals = projection(projection.sqrt_weights * working)
        if kinship is not None:
            spectrum = Spectrum.of(kinship, projection, y, True) if step < _MOST_ESTIMATES else None
            if spectrum is not None:
                gamma = min((h2 := spectrum.best_h2()) / (1 - h2), _MOST_LOGISTIC_GAMMA)
            residuals = _residuals(Covariance(kinship, projection, gamma), y, spectrum)
        change = np.clip(working - residuals / projection.sqrt_weights - eta, -_LONGEST_STEP, _LONGEST_STEP)
        moved = np.clip(eta + change, logit(_FURTHEST), -logit(_FURTHEST))
        if np.abs(moved - eta).max() < (_SETTLED if gamma else 1e-6):
            break
        eta = moved
    return Fit(projection, y, gamma, residuals, 1.0, mu)
