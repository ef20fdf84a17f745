"""Best linear unbiased prediction (BLUP) from a kinship, or from any other kernel.

Each training sample also gets a leave-one-out prediction, made without its own trait or, given families,
without its family's. With the matrix at hand that follows from one factor. Without it, five folds stand in.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weald._linalg.lapack import invert_lower
from weald._mixed.covariance import Covariance, Projection, cholesky
from weald._mixed.fitting import Fit, Trait, fit_trait
from weald._mixed.kinship import Blend, Kinship, Tested
from weald._mixed.reml import Spectrum
from weald._random import permutation, stream

SECOND_WEIGHTS = (0.0, 0.2, 0.5, 0.8, 0.93)
_FOLDS = 5
_RIDGE = 1e-4  # defines the prediction for a sample that is alone in its level of a covariate
_BAND = 256


@dataclass(frozen=True)
class Blup:
    """A sample's prediction is its covariates times `fixed`, plus its row of the kernel times `alpha`."""

    fixed: np.ndarray
    alpha: np.ndarray
    left_out: np.ndarray


def best_blend(trait: Trait, first: Kinship, second: Kinship) -> float:
    """The second kernel's weight, by REML. It rises for as long as the likelihood does."""
    plain, best, least = fit_trait(trait, None), 0.0, np.inf
    for weight in SECOND_WEIGHTS:
        spectrum = Spectrum.of(Blend(first, second, weight), plain.projection, plain.y)
        if (deviance := float(spectrum.deviance(spectrum.best_h2()))) >= least:
            break
        best, least = weight, deviance
    return best


def fit_blup(trait: Trait, kinship: Kinship, families: np.ndarray | None = None) -> Blup:
    """The design has its intercept first. `families` are numbers from 0."""
    fit, mean = fit_trait(trait, kinship), trait.values.mean()
    method = _by_factor if kinship.is_dense else _by_iteration
    fixed, alpha, misses = method((trait.values - mean) / fit.unit, trait.design, fit, kinship, families)
    fixed = fixed * fit.unit
    fixed[0] += mean
    return Blup(fixed, alpha * fit.unit, trait.values - misses * fit.unit)


def _by_factor(
    values: np.ndarray, design: np.ndarray, fit: Fit, kinship: Kinship, families: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """Predictions of a group that is left out miss by the inverse of its block of P, times its part of Py."""
    count, sqrt_weights = len(values), fit.projection.sqrt_weights
    invert_lower(inverse := cholesky(kinship, fit.projection, fit.gamma))
    given = sqrt_weights[:, None] * np.column_stack([values, design])
    solved, diagonal = np.zeros_like(given), np.zeros(count)
    for stop in range(_BAND, count + _BAND, _BAND):
        band = inverse[stop - _BAND : stop, :stop].astype(float)
        solved[:stop] += band.T @ (band @ given[:stop])
        diagonal[:stop] += np.einsum("ij,ij->j", band, band)
    along = solved[:, 1:]
    covariance = np.linalg.inv(given[:, 1:].T @ along + _RIDGE * np.eye(along.shape[1]))
    fixed = covariance @ (along.T @ given[:, 0])
    residuals = solved[:, 0] - along @ fixed
    misses = residuals / (diagonal - np.vecdot(along @ covariance, along))
    if families is not None:
        order = np.argsort(families, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(families[order])) + 1):
            if len(own) > 1:
                columns = inverse[own[0] :, own].astype(float)
                block = columns.T @ columns - along[own] @ covariance @ along[own].T
                misses[own] = np.linalg.solve(block, residuals[own])
    return fixed, fit.gamma * sqrt_weights * residuals, misses / sqrt_weights


@dataclass(frozen=True)
class _Folded(Kinship):
    """Each vector is multiplied by the kinship of the samples `outside` its tested fold."""

    kinship: Kinship
    outside: np.ndarray

    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        return self.outside[tested] * self.kinship.matmat(self.outside[tested] * vectors)


def _by_iteration(
    values: np.ndarray, design: np.ndarray, fit: Fit, kinship: Kinship, families: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """The folds keep the covariates' effects of the whole fit, on which one sample has little say."""
    sqrt_weights, samples = fit.projection.sqrt_weights, np.arange(len(values))
    alpha = fit.gamma * sqrt_weights * fit.residuals
    genetic = kinship.matmat(alpha[None])[0]
    fixed = np.linalg.lstsq(sqrt_weights[:, None] * design, sqrt_weights * (values - genetic))[0]
    groups = samples if families is None else families
    folds = permutation(stream(0, "unseen folds"), int(groups.max()) + 1)[groups] % _FOLDS
    outside, left = folds != np.arange(_FOLDS)[:, None], values - design @ fixed
    covariance = Covariance(
        _Folded(kinship, outside), Projection(sqrt_weights, sqrt_weights, design.T[:0]), fit.gamma
    )
    solved = covariance.solve(outside * sqrt_weights * left, 3e-3, np.arange(_FOLDS))
    return fixed, alpha, left - kinship.matmat(fit.gamma * sqrt_weights * solved)[folds, samples]
