"""What the covariates predict for each sample when they are fitted without it, or without its family.

The fitted values have seen the sample's own trait and its relatives', so a category with many levels
would flatter the out-of-bag figures even if it were noise.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from weald._blas import one_blas_thread
from weald._stats.adjustment import curvature

_LINEAR_RIDGE = 1e-6  # defines the answer for a family that is alone in its level
_PIECE_VALUES = 2**20


def left_out_baseline(
    design: np.ndarray, values: np.ndarray, baseline: np.ndarray, families: np.ndarray | None = None
) -> np.ndarray:
    """`baseline` less each family's own influence: exactly if linear, by one Newton step if logistic."""
    families = np.arange(len(values)) if families is None else families
    with one_blas_thread():
        if baseline.shape[1] == 1:
            return _linear(design, values, families)
        return _logistic(design, values, baseline, families)


def _linear(design: np.ndarray, values: np.ndarray, families: np.ndarray) -> np.ndarray:
    loss, centred = _Loss(design, None), values - values.mean()
    residuals = centred - design @ np.linalg.solve(loss.hessian(slice(None)), design.T @ centred)
    return (values - residuals)[:, None] - _influence(loss, residuals[:, None], families)


def _logistic(
    design: np.ndarray, values: np.ndarray, baseline: np.ndarray, families: np.ndarray
) -> np.ndarray:
    fitted, logits = baseline[:, 1:], np.log(np.maximum(baseline, 1e-300))
    residuals = (values[:, None] == np.arange(1, baseline.shape[1])) - fitted
    logits[:, 1:] -= _influence(_Loss(design, fitted), residuals, families)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class _Loss:
    """Least squares or, given the `fitted` probabilities of every class but the first, the logistic loss."""

    def __init__(self, design: np.ndarray, fitted: np.ndarray | None) -> None:
        self.design, self._fitted = design, fitted

    def hessian(self, rows: Any) -> np.ndarray:
        """Second derivatives in the coefficients, from these rows and the ridge."""
        design = self.design[rows]
        if self._fitted is None:
            return design.T @ design + _LINEAR_RIDGE * np.eye(design.shape[1])
        return curvature(design, self._fitted[rows])

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """For each of these rows, a matrix of second derivatives in its own fitted values."""
        if self._fitted is None:
            return np.ones((*rows.shape, 1, 1))
        shares = self._fitted[rows][..., None]
        return shares * (np.eye(shares.shape[-2]) - shares.swapaxes(-1, -2))


def _influence(loss: _Loss, residuals: np.ndarray, families: np.ndarray) -> np.ndarray:
    """How far each family drew its members' fitted values, or log odds, towards their own traits.

    A large family is taken out of the Hessian. For small ones Woodbury's identity gives a smaller system.
    """
    width, outputs = loss.design.shape[1], residuals.shape[1]
    hessian, ridge = loss.hessian(slice(None)), loss.hessian(slice(0))
    root = np.linalg.inv(np.linalg.cholesky(hessian)).T.reshape(width, -1)
    influence = np.empty_like(residuals)
    for members in _of_one_size(families, max(1, _PIECE_VALUES // root.shape[1])):
        count, size = members.shape
        if size > width:
            for rows in members:
                own, others = loss.design[rows], hessian - loss.hessian(rows) + ridge
                step = np.linalg.solve(others, (own.T @ residuals[rows]).ravel())
                influence[rows] = own @ step.reshape(width, outputs)
            continue
        whitened = (loss.design[members.ravel()] @ root).reshape(count, size * outputs, -1)
        variance = whitened @ whitened.swapaxes(1, 2)
        leverage = loss.weights(members) @ variance.reshape(count, size, outputs, -1)
        system = np.eye(size * outputs) - leverage.reshape(variance.shape)
        own_influence = variance @ np.linalg.solve(system, residuals[members].reshape(count, -1, 1))
        influence[members] = own_influence.reshape(count, size, outputs)
    return influence


def _of_one_size(families: np.ndarray, samples: int) -> Iterator[np.ndarray]:
    """Arrays of about so many `samples`, with the members of a family in each row."""
    sizes = np.bincount(families)[families]
    order = np.lexsort((families, sizes))
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        members = rows.reshape(-1, sizes[rows[0]])
        step = max(1, samples // members.shape[1])
        yield from np.split(members, range(step, len(members), step))
