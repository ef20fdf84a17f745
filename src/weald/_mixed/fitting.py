"""One trait fitted on its covariates and the whole kinship: by a linear, a logistic or a Cox model."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from weald._mixed.covariance import Covariance, Projection
from weald._mixed.kinship import Kinship
from weald._mixed.reml import Spectrum
from weald._stats.survival import FollowUp

DEPENDENT = 1e-4
"""The share of its variance that a column must keep beside the others."""
TOLERANCE = 1e-3
"""The error in Py that an iterative solver may leave."""
_MOST_STEPS, _MOST_ESTIMATES = 25, 4
_LONGEST_STEP, _SETTLED = 2.0, 0.05  # in log odds or log hazards
_MOST_GAMMA = 10.0
_FURTHEST = 9.2  # log odds, for a fitted probability
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True)
class Trait:
    """`design` [samples, columns] has the intercept and the covariates.

    A measurement's `weights` divide its residual variance. Its `spread` multiplies its whole standard
    deviation. Controls and cases have the `values` 0 and 1, and the `mu` that the covariates alone give. With
    `times`, the values say which ended in the event.
    """

    values: np.ndarray
    design: np.ndarray
    mu: np.ndarray | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    spread: np.ndarray | None = None

    @property
    def is_linear(self) -> bool:
        return self.mu is None and self.times is None

    def with_columns(self, columns: Iterable[np.ndarray]) -> Self:
        """With further covariates, less any that the others determine."""
        design, basis = [self.design], np.linalg.qr(self.design)[0]
        for column in (own - own.mean() for own in columns):
            left = column - basis @ (basis.T @ column)
            if left @ left > DEPENDENT * (column @ column):
                design.append(column)
                basis = np.column_stack([basis, left / np.linalg.norm(left)])
        return replace(self, design=np.column_stack(design))

    def linearised(self) -> "Trait":
        """As a measurement: what is left of it at the covariates' own fit, on about the scale of the
        effects.
        """
        if self.is_linear:
            return self
        mu = fit_trait(self, None).mu
        assert mu is not None
        if self.times is not None:
            return Trait((self.values - mu) / mu.mean(), self.design)
        return Trait((self.values - mu) / (mu * (1 - mu)), self.design, None, mu * (1 - mu))


@dataclass(frozen=True)
class Heritability:
    value: float
    standard_error: float


@dataclass(frozen=True)
class Fit:
    """`y` is projected, and in steps of `unit`, which keeps it within the range of float32.

    Cases and events have their fitted means `mu`, and the covariates' `effects`.
    """

    projection: Projection
    y: np.ndarray
    gamma: float
    residuals: np.ndarray
    unit: float = 1.0
    mu: np.ndarray | None = None
    effects: np.ndarray | None = None
    heritability: Heritability | None = None
    spectrum: Spectrum | None = field(default=None, repr=False)

    def sigma(self, rss: float) -> float:
        """The noise's standard deviation, given y'Py."""
        return 1.0 if self.mu is not None else float(np.sqrt(max(rss, 1e-300) / self.projection.df))


def fit_trait(trait: Trait, kinship: Kinship | None, is_penalised: bool = False) -> Fit:
    """Without a kinship, the samples are unrelated.

    If it `is_penalised`, Firth's penalty keeps effects finite.
    """
    if not trait.is_linear:
        return _by_quasi_likelihood(trait, kinship, is_penalised)
    weights, centred = trait.weights, trait.values - trait.values.mean()
    projection = Projection.of(
        trait.design, None if weights is None else weights / weights.mean(), trait.spread
    )
    unit = float(np.abs(centred).max()) or 1.0
    y = projection(projection.sqrt_weights * centred / unit)
    return refitted(Fit(projection, y, 0.0, y, unit), y, kinship)


def refitted(fit: Fit, y: np.ndarray, kinship: Kinship | None) -> Fit:
    """The linear model of another projected `y`. What the `fit` knows of A is used again."""
    if kinship is None or not y.any():
        return replace(fit, y=y, gamma=0.0, residuals=y)
    spectrum = Spectrum.of(kinship, fit.projection, y, earlier=fit.spectrum)
    h2 = spectrum.best_h2()
    covariance = Covariance(kinship, fit.projection, h2 / (1 - h2))
    residuals, heritability = (
        _residuals(covariance, y, spectrum),
        Heritability(h2, spectrum.standard_error(h2)),
    )
    return replace(
        fit, y=y, gamma=covariance.gamma, residuals=residuals, heritability=heritability, spectrum=spectrum
    )


def _residuals(covariance: Covariance, y: np.ndarray, spectrum: Spectrum | None) -> np.ndarray:
    if spectrum is None or not covariance.gamma:
        return covariance.solve(y[None], TOLERANCE)[0]
    start = spectrum.residuals(covariance.gamma)
    return start if spectrum.eigenvectors is not None else _from_start(covariance, y, start)


def _from_start(covariance: Covariance, y: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Py, from a `start` that is near it."""
    start = start[None]
    misses = y - start - covariance.gamma * covariance.projection.times(covariance.kinship, start)
    return covariance.improve(start, misses, y, TOLERANCE)[0]


def _by_quasi_likelihood(trait: Trait, kinship: Kinship | None, is_penalised: bool) -> Fit:
    """Penalised quasi-likelihood: a linear model of a working trait, again and again (Chen and others 2016).

    Given its baseline hazard, a Cox model is a Poisson model of the events (Dey and others 2022).
    """
    from scipy.special import expit, logit  # slow to import, and `predict` needs none of it

    follow_up = None if trait.times is None else FollowUp(trait.times, trait.values > 0)
    eta = np.zeros(len(trait.values)) if trait.mu is None else np.clip(logit(trait.mu), -_FURTHEST, _FURTHEST)
    gamma, carried = 0.0, np.zeros(len(eta))
    if follow_up is not None and kinship is not None:  # gamma is estimated from near the covariates' fit
        start = fit_trait(trait, None, is_penalised).effects
        eta = trait.design @ start - np.mean(trait.design @ start)
    for step in range(_MOST_STEPS):
        mu = expit(eta) if follow_up is None else follow_up.expected(np.exp(eta))
        weights = np.maximum(mu * (1 - mu) if follow_up is None else mu, _LEAST_WEIGHT)
        projection, left = Projection.of(trait.design, weights), trait.values - mu
        if is_penalised:
            left += np.square(projection.covariates).sum(axis=0) * (0.5 - mu * (follow_up is None))
        working = eta + left / weights
        y = residuals = projection(projection.sqrt_weights * working)
        if kinship is not None:
            spectrum = Spectrum.of(kinship, projection, y, True) if step < _MOST_ESTIMATES else None
            if spectrum is not None:
                gamma = min((h2 := spectrum.best_h2()) / (1 - h2), _MOST_GAMMA)
            covariance = Covariance(kinship, projection, gamma)
            if spectrum is None and gamma:  # from the last step's solution
                residuals = _from_start(covariance, y, projection(carried / projection.sqrt_weights))
            else:
                residuals = _residuals(covariance, y, spectrum)
            carried = residuals * projection.sqrt_weights
        fitted = working - residuals / projection.sqrt_weights
        moved = eta + np.clip(fitted - eta, -_LONGEST_STEP, _LONGEST_STEP)
        moved = np.clip(moved - (0 if follow_up is None else moved.mean()), -_FURTHEST, _FURTHEST)
        if np.abs(moved - eta).max() < (_SETTLED if gamma and not is_penalised else 1e-2 if gamma else 1e-6):
            break
        eta = moved
    if kinship is not None and gamma:
        fitted -= gamma * kinship.matmat((projection.sqrt_weights * residuals)[None])[0]
    effects = np.linalg.lstsq(
        projection.sqrt_weights[:, None] * trait.design, projection.sqrt_weights * fitted
    )[0]
    return Fit(projection, y, gamma, residuals, 1.0, mu, effects)
