"""A measurement whose spread differs between groups of samples.

One variance for all would make variants that are common in a wide group look significant. So where the
residuals show a difference, each sample is divided by its fitted spread, and the trait is fitted again. The
spread can follow the covariates, the kinship's leading eigenvectors, and a sample's relatives.
"""

import numpy as np
from scipy.special import chdtrc

from weald._mixed.covariance import Covariance, Projection
from weald._mixed.kinship import Kinship
from weald._random import permutation, random_signs, stream

_LEVEL = 1e-3
_LEAST_DIFFERENCE = 0.25  # in log variance, below which it does no harm
_WIDEST_RATIO = 100.0  # of a sample's variance to the usual one
_EIGENVECTORS, _POWER_STEPS, _FOLDS, _PROBES = 8, 3, 4, 8
_RELATIVES_BAR = 4.7  # a z, whose variance is doubled because two relatives count for each other
_SAMPLES_A_FEATURE, _STEPS = 20, 25
_FURTHEST = 25  # times its fitted variance, for a squared residual


def leading_eigenvectors(kinship: Kinship, projection: Projection) -> np.ndarray:
    """Roughly those of A, the largest first."""
    samples = len(projection.sqrt_weights)
    vectors = projection(random_signs(max(min(_EIGENVECTORS, projection.df // 40), 1), samples))
    for _ in range(_POWER_STEPS):
        vectors = np.linalg.qr(projection.times(kinship, vectors, rough=True).T)[0].T
    return vectors


def fitted_spread(
    residuals: np.ndarray, features: np.ndarray, covariance: Covariance | None, forced: np.ndarray | None
) -> np.ndarray | None:
    """Each sample's spread as a multiple of the usual one, or None where the `residuals` show no difference.

    `features` [features, samples] are tried, and `forced` ones are always used.
    """
    sizes = np.abs(residuals)
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99))  # so that one outlier makes no group
    chosen = _chosen(sizes, features, np.vstack([np.ones(len(sizes)), *(() if forced is None else forced)]))
    if covariance is not None:
        chosen = _with_relatives(sizes, chosen, covariance.kinship)
    if len(chosen) == 1:
        return None
    basis = np.linalg.qr(chosen.T)[0]
    logs = _log_fit(basis, np.square(residuals, dtype=float))
    if covariance is not None and covariance.gamma:
        # Even where the model holds, a sample with close relatives has a smaller residual than one without.
        probes = covariance.projection(random_signs(_PROBES, len(sizes)))
        diagonal = (probes * covariance.solve(probes, 0.03, rough=True)).mean(axis=0)
        logs -= _log_fit(basis, np.maximum(diagonal, 0))
    logs = np.clip(logs - np.median(logs), -np.log(_WIDEST_RATIO), np.log(_WIDEST_RATIO))
    return np.exp(logs / 2) if forced is not None or np.abs(logs).max() > _LEAST_DIFFERENCE else None


def _chosen(sizes: np.ndarray, features: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`chosen`, with the `features` that the sizes follow, if they follow them clearly together or singly."""
    features = features[: len(sizes) // _SAMPLES_A_FEATURE]
    basis, triangle = np.linalg.qr(np.vstack([chosen, features]).T)
    left = sizes - basis[:, : len(chosen)] @ (sizes @ basis[:, : len(chosen)])
    is_new = np.abs(np.diag(triangle))[len(chosen) :] > 1e-3 * np.linalg.norm(features, axis=1)
    squares = (left @ basis[:, len(chosen) :]) ** 2 / max(left.var(), 1e-300) * is_new
    if (
        not is_new.any()
        or min(chdtrc(is_new.sum(), squares.sum()), chdtrc(1, squares.max()) * is_new.sum()) > _LEVEL
    ):
        return chosen
    return np.vstack([chosen, basis[:, len(chosen) :].T[squares > 2]])


def _with_relatives(sizes: np.ndarray, chosen: np.ndarray, kinship: Kinship) -> np.ndarray:
    """Adds what a sample's relatives in the other folds predict of it, if that is right."""
    basis, samples = np.linalg.qr(chosen.T)[0], np.arange(len(sizes))
    left, folds = sizes - basis @ (sizes @ basis), permutation(stream(0, "spread"), len(sizes)) % _FOLDS
    predicted = kinship.matmat(left * (folds != np.arange(_FOLDS)[:, None]), rough=True)[folds, samples]
    new = predicted - basis @ (predicted @ basis)
    is_right = new @ left > _RELATIVES_BAR * np.linalg.norm(new * left)
    return np.vstack([chosen, new]) if is_right else chosen


def _log_fit(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The log of the values' mean, as a linear function of an orthonormal `basis`: a gamma regression."""
    logs = np.full(len(values), np.log(values.mean()))
    for _ in range(_STEPS):
        step = basis @ ((np.minimum(values * np.exp(-logs), _FURTHEST) - 1) @ basis)
        logs += step / max(np.abs(step).max(), 1)
    return logs
