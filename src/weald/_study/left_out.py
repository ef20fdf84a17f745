"""What the covariates predict for each sample when they are fitted without it.

The fitted values have seen the sample's own trait, so a category with many levels would flatter the
out-of-bag figures even if it were noise.
"""

import numpy as np

from weald._pca.blas import one_blas_thread
from weald._study.adjustment import curvature

_LINEAR_RIDGE = 1e-6  # defines the answer for a sample that is alone in its level
_PIECE_VALUES = 2**20


def left_out_baseline(design: np.ndarray, values: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """`baseline` with each sample's own pull undone: exactly if linear, by one Newton step if logistic."""
    with one_blas_thread():
        return _linear(design, values) if baseline.shape[1] == 1 else _logistic(design, values, baseline)


def _linear(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    whitened = design @ _inverse_root(design.T @ design + _LINEAR_RIDGE * np.eye(design.shape[1]))
    residuals = centred - whitened @ (whitened.T @ centred)
    leverage = np.einsum("ij,ij->i", whitened, whitened)
    return (values - residuals / (1 - leverage))[:, None]


def _logistic(design: np.ndarray, values: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    fitted, (samples, width), others = baseline[:, 1:], design.shape, baseline.shape[1] - 1
    residuals = (values[:, None] == np.arange(1, others + 1)) - fitted
    root = _inverse_root(curvature(design, fitted)).reshape(width, -1)
    logits, step = np.log(np.maximum(baseline, 1e-300)), max(1, _PIECE_VALUES // root.shape[1])
    for rows in (slice(start, start + step) for start in range(0, samples, step)):
        shares = fitted[rows, :, None]
        whitened = (design[rows] @ root).reshape(len(shares), others, -1)
        variance = whitened @ whitened.swapaxes(1, 2)
        weights = shares * (np.eye(others) - shares.swapaxes(1, 2))
        pull = variance @ np.linalg.solve(np.eye(others) - weights @ variance, residuals[rows, :, None])
        logits[rows, 1:] -= pull[:, :, 0]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R such that R R' is the inverse of `matrix`."""
    return np.linalg.inv(np.linalg.cholesky(matrix)).T
