"""A measurement whose spread differs between groups of samples.

One variance for all would make variants that are common in a wide group look significant. So where the
residuals show a difference, each sample is divided by its fitted spread, and the trait is fitted again. The
spread can follow the covariates, the kinship's leading eigenvectors, and a sample's relatives.
"""

import numpy as np
from scipy.special import chdtrc

from weald._mixed.covariance import Covariance, Projection
from weald._mixed.fitting import Fit
from weald._mixed.kinship import Kinship
from weald._random import permutation, random_signs, stream

_LEVEL = 1e-3
_LEAST_DIFFERENCE, _SETTLED = 0.25, 0.15  # in log variance: a difference that does no harm, and a last step
_UNSOLVED = 0.01
_WIDEST_RATIO = 100.0  # of a sample's variance to the usual one
_EIGENVECTORS, _POWER_STEPS, _FOLDS, _PROBES = 8, 3, 4, 8
_RELATIVES_BAR = 4.7  # a z, whose variance is doubled because two relatives count for each other
_SAMPLES_A_FEATURE, _STEPS = 20, 25
_FURTHEST = 25  # times its fitted variance, for a squared residual


def leading_eigenvectors(kinship: Kinship, projection: Projection) -> np.ndarray:
    """Roughly those of A, the largest first."""
    samples = len(projection.sqrt_weights)
    vectors = projection(random_signs(max(min(_EIGENVECTORS, projection.df // 40), 1), samples))
    roots = projection.sqrt_precisions
    for is_last in np.arange(_POWER_STEPS) == _POWER_STEPS - 1:
        if kinship.preconditioners and not is_last:
            images = projection(roots * kinship.preconditioners.roughly(roots * vectors))
        else:
            images = projection.times(kinship, vectors, rough=True)
        vectors = np.linalg.qr(images.T)[0].T
    return vectors


class SpreadModel:
    """`features` [features, samples] are tried, and `forced` ones are always used."""

    def __init__(self, features: np.ndarray, forced: np.ndarray | None = None) -> None:
        self._features, self._is_forced = features, forced is not None
        self.spread: np.ndarray | None = None
        """Each sample's, as a multiple of the usual one."""
        self._chosen = np.vstack([np.ones(features.shape[1]), *(() if forced is None else forced)])

    def changed_by(self, fit: Fit, kinship: Kinship | None) -> bool:
        """Whether this fit, which used the `spread` so far, shows that it must change.

        One step may not be enough. The kinship and false cofactors take up part of a wide group's variance,
        until it is weighted less.
        """
        sizes, is_first = _sizes(fit.residuals), self.spread is None
        chosen = _chosen(sizes, self._features, self._chosen)
        if kinship is not None:
            chosen = _with_relatives(sizes, chosen, kinship)
        expected = np.ones(len(sizes))
        if kinship is not None and fit.gamma:
            # Even where the model holds, a sample's residual follows its relatives and its own kinship. That
            # can also hide a difference, which the trait itself then shows.
            if len(either := _chosen(_sizes(fit.y), self._features, chosen)) == 1:
                return False
            probes = fit.projection(random_signs(_PROBES, len(sizes)))
            images = Covariance(kinship, fit.projection, fit.gamma).estimate(probes, _UNSOLVED)[0]
            expected = np.maximum((probes * images).mean(axis=0), 0)
            if len(either) > len(chosen):
                logs = _log_fit(np.linalg.qr(either.T)[0], expected)
                chosen = _chosen(_sizes(fit.residuals * np.exp(-logs / 2)), either[len(chosen) :], chosen)
        if len(chosen) == 1:
            return False
        basis, self._chosen = np.linalg.qr(chosen.T)[0], chosen
        logs = _log_fit(basis, np.square(fit.residuals, dtype=float)) - _log_fit(basis, expected)
        logs -= np.median(logs)
        if is_first and np.abs(logs).max() <= _LEAST_DIFFERENCE and not self._is_forced:
            return False
        if not is_first and np.quantile(np.abs(logs), 0.98) <= _SETTLED:
            return False
        logs += 0 if self.spread is None else 2 * np.log(self.spread)
        self.spread = np.exp(np.clip(logs, -np.log(_WIDEST_RATIO), np.log(_WIDEST_RATIO)) / 2)
        return True


def _sizes(values: np.ndarray) -> np.ndarray:
    """Cut off, so that one outlier makes no group."""
    return np.minimum(np.abs(values), np.quantile(np.abs(values), 0.99))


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
