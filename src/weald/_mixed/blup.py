"""Best linear unbiased prediction (BLUP) from a kinship, or from any other kernel.

Each training sample also gets an *unseen* prediction, made without its own trait or, given families, without
its family's. With the matrix at hand that follows from one factorisation. Without it, five folds stand in.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from weald._lapack import cholesky_in_place, invert_lower
from weald._mixed.covariance import Space, solve
from weald._mixed.kinship import Products, in_bands
from weald._mixed.reml import Spectrum
from weald._random import permutation, stream

SECOND_SHARES = (0.0, 0.2, 0.5, 0.8, 0.93)
_FOLDS = 5
_RIDGE = 1e-4  # defines the prediction for a sample that is alone in its level of a covariate
_MOST_DOUBLE = 2500
_BAND = 256


@dataclass(frozen=True)
class Dense:
    """A kernel that is formed."""

    matrix: np.ndarray
    pool: ThreadPoolExecutor

    def __call__(self, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray:
        return in_bands(self.matrix, vectors, self.pool)


@dataclass(frozen=True)
class _Blend:
    first: Products
    second: Products
    share: float
    matrix = None

    def __call__(self, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray:
        return (1 - self.share) * self.first(vectors) + self.share * self.second(vectors)


@dataclass(frozen=True)
class _Masked:
    """Each column is multiplied by the kernel of the samples outside its `tested` fold."""

    by: Products
    outside: np.ndarray
    matrix = None

    def __call__(self, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray:
        return self.outside[:, tested] * self.by(self.outside[:, tested] * vectors)


@dataclass(frozen=True)
class Blup:
    """A sample's prediction is its covariates times `fixed`, plus its row of the kernel times `dual`."""

    fixed: np.ndarray
    dual: np.ndarray
    unseen: np.ndarray


@dataclass(frozen=True)
class Training:
    """The samples' covariates with an intercept first, their precisions, and their families (from 0)."""

    design: np.ndarray
    weights: np.ndarray | None = None
    families: np.ndarray | None = None

    def space(self) -> Space:
        weights = np.ones(len(self.design)) if self.weights is None else self.weights / self.weights.mean()
        return Space.of(weights, self.design)


def blended(first: Products, second: Products, share: float) -> Products:
    """The kernel that takes this `share` from the second."""
    if not share:
        return first
    if not (isinstance(first, Dense) and isinstance(second, Dense)):
        return _Blend(first, second, share)
    matrix = first.matrix * np.float32((1 - share) / share)
    matrix += second.matrix
    matrix *= np.float32(share)
    return Dense(matrix, first.pool)


def best_blend(values: np.ndarray, training: Training, first: Products, second: Products) -> float:
    """The second kernel's share, by REML. It rises for as long as the likelihood does."""
    space, best, least = training.space(), 0.0, np.inf
    trait = space.project(space.roots * _standard(values)[0])
    for share in SECOND_SHARES:
        deviance = Spectrum.of(space, blended(first, second, share), trait).least_deviance()
        if deviance >= least:
            break
        best, least = share, deviance
    return best


def fit_blup(values: np.ndarray, training: Training, by: Products) -> Blup:
    space, (standard, spread) = training.space(), _standard(values)
    trait = space.project(space.roots * standard)
    share = Spectrum.of(space, by, trait).best_share() if trait.any() else 0.0
    method = _by_iteration if by.matrix is None else _by_factor
    fixed, dual, misses = method(standard, training, space, by, share / (1 - share))
    fixed = fixed * spread
    fixed[0] += values.mean()
    return Blup(fixed, dual * spread, values - misses * spread)


def _standard(values: np.ndarray) -> tuple[np.ndarray, float]:
    spread = float(np.abs(values - values.mean()).max()) or 1.0
    return (values - values.mean()) / spread, spread


def _by_factor(
    values: np.ndarray, training: Training, space: Space, by: Products, ratio: float
) -> tuple[np.ndarray, ...]:
    """With P the inverse covariance less its part along the covariates, unseen predictions of a group of
    samples miss by the inverse of their block of P, times their part of Py.
    """
    assert by.matrix is not None
    count, roots = len(values), space.roots
    inverse: np.ndarray = by.matrix.astype(np.float64 if count <= _MOST_DOUBLE else np.float32)
    inverse *= (ratio * roots).astype(inverse.dtype)
    inverse *= roots[:, None].astype(inverse.dtype)
    inverse.flat[:: count + 1] += 1
    cholesky_in_place(inverse)
    invert_lower(inverse)
    given = roots[:, None] * np.column_stack([values, training.design])
    solved, diagonal = np.zeros_like(given), np.zeros(count)
    for stop in range(_BAND, count + _BAND, _BAND):
        band = inverse[stop - _BAND : stop, :stop].astype(float)
        solved[:stop] += band.T @ (band @ given[:stop])
        diagonal[:stop] += np.einsum("ij,ij->j", band, band)
    along = solved[:, 1:]
    covariance = np.linalg.inv(given[:, 1:].T @ along + _RIDGE * np.eye(along.shape[1]))
    fixed = covariance @ (along.T @ given[:, 0])
    left = solved[:, 0] - along @ fixed
    misses = left / (diagonal - np.vecdot(along @ covariance, along))
    if training.families is not None:
        order = np.argsort(training.families, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(training.families[order])) + 1):
            if len(own) > 1:
                columns = inverse[own[0] :, own].astype(float)
                block = columns.T @ columns - along[own] @ covariance @ along[own].T
                misses[own] = np.linalg.solve(block, left[own])
    return fixed, ratio * roots * left, misses / roots


def _by_iteration(
    values: np.ndarray, training: Training, space: Space, by: Products, ratio: float
) -> tuple[np.ndarray, ...]:
    """The folds keep the covariates' effects of the whole fit, on which one sample has little say."""
    roots, design = space.roots[:, None], training.design
    dual = ratio * roots * solve(space, by, ratio, space.project(roots * values[:, None]), tolerance=1e-3)
    fixed = np.linalg.lstsq(roots * design, roots * (values[:, None] - by(dual)))[0][:, 0]
    groups = np.arange(len(values)) if training.families is None else training.families
    folds = permutation(stream(0, "unseen folds"), int(groups.max()) + 1)[groups] % _FOLDS
    outside, left = folds[:, None] != np.arange(_FOLDS), values - design @ fixed
    plain = Space(space.roots, np.empty((len(values), 0)))
    duals = solve(
        plain, _Masked(by, outside), ratio, outside * roots * left[:, None], np.arange(_FOLDS), 3e-3
    )
    return fixed, dual[:, 0], left - by(ratio * roots * duals)[np.arange(len(values)), folds]
