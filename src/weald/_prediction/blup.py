"""Best linear unbiased prediction (BLUP) from a kinship, or from any other kernel.

Each training sample also gets a leave-one-out prediction, made without its own trait or, given families,
without its family's. With the matrix at hand that follows from one factor. Without it, five folds stand in.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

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
    if kinship.is_dense:
        return Factored.of(trait, kinship).blup(families)
    fit = fit_trait(trait, kinship)
    return _in_units(trait, fit, *_by_iteration(_scaled(trait, fit), trait.design, fit, kinship, families))


def _scaled(trait: Trait, fit: Fit) -> np.ndarray:
    return (trait.values - trait.values.mean()) / fit.unit


def _in_units(trait: Trait, fit: Fit, fixed: np.ndarray, alpha: np.ndarray, misses: np.ndarray) -> Blup:
    fixed = fixed * fit.unit
    fixed[0] += trait.values.mean()
    return Blup(fixed, alpha * fit.unit, trait.values - misses * fit.unit)


class Factored:
    """A trait's model, with the `inverse` of V's Cholesky factor. Columns are [samples, count]."""

    def __init__(self, trait: Trait, fit: Fit, inverse: np.ndarray) -> None:
        self._trait, self._fit, self._inverse = trait, fit, inverse
        self.gamma, self.roots = fit.gamma, fit.projection.sqrt_weights
        given = self.roots[:, None] * np.column_stack([_scaled(trait, fit), trait.design])
        solved, self._diagonal = np.zeros_like(given), np.zeros(len(given))
        for stop in range(_BAND, len(given) + _BAND, _BAND):
            band = inverse[stop - _BAND : stop, :stop].astype(float)
            solved[:stop] += band.T @ (band @ given[:stop])
            self._diagonal[:stop] += np.einsum("ij,ij->j", band, band)
        self._along = along = solved[:, 1:]
        self._covariance = np.linalg.inv(given[:, 1:].T @ along + _RIDGE * np.eye(along.shape[1]))
        self._fixed = self._covariance @ (along.T @ given[:, 0])
        self._residuals = solved[:, 0] - along @ self._fixed
        self._variance = given[:, 0] @ self._residuals / max(len(given) - along.shape[1], 1)

    @classmethod
    def of(cls, trait: Trait, kinship: Kinship) -> Self:
        fit = fit_trait(trait, kinship)
        invert_lower(inverse := cholesky(kinship, fit.projection, fit.gamma))
        return cls(trait, replace(fit, spectrum=None), inverse)

    def with_columns(self, columns: np.ndarray) -> Self:
        """With further covariates, and the same variances."""
        design = np.column_stack([self._trait.design, columns])
        return type(self)(replace(self._trait, design=design), self._fit, self._inverse)

    def blup(self, families: np.ndarray | None) -> Blup:
        alpha = self.gamma * self.roots * self._residuals
        return _in_units(self._trait, self._fit, self._fixed, alpha, self.left_out(families)[0])

    def left_out(self, families: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The misses, and their standard deviations at a weight of 1, over the residual one.

        Those of a group that is left out are the inverse of its block of P, times its part of Py.
        """
        along, covariance = self._along, self._covariance
        variances = 1 / (self._diagonal - np.vecdot(along @ covariance, along))
        misses = self._residuals * variances
        if families is not None:
            order = np.argsort(families, kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(families[order])) + 1):
                if len(own) > 1:
                    columns = self._inverse[own[0] :, own].astype(float)
                    block = np.linalg.inv(columns.T @ columns - along[own] @ covariance @ along[own].T)
                    misses[own], variances[own] = block @ self._residuals[own], block.diagonal()
        return misses / self.roots, np.sqrt(1 + np.maximum(variances - 1, 0) / self.roots**2)

    def scores(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X'Py in residual standard deviations, and X'PX."""
        weighted = self.roots[:, None] * columns
        white, shared = self._inverse @ weighted.astype(self._inverse.dtype), self._along.T @ weighted
        products = (white.T @ white).astype(float) - shared.T @ self._covariance @ shared
        return self._residuals @ weighted / np.sqrt(max(self._variance, 1e-30)), products

    def alpha(self, traits: np.ndarray) -> np.ndarray:
        """What it would be for other traits."""
        weighted = self.roots[:, None] * traits
        solved = self._inverse.T @ (self._inverse @ weighted.astype(self._inverse.dtype))
        return (
            self.gamma
            * self.roots[:, None]
            * (solved - self._along @ (self._covariance @ (self._along.T @ weighted)))
        )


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
