"""The covariances by REML: steps of minorization (Zhou et al. 2019), with Anderson's acceleration.

A step keeps every matrix positive definite. With several environments, a weak prior draws each matrix towards
one in which all environments are alike, which keeps the estimates steady where the records are few.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from weald._breeding.model.exact import Dense, Rotated
from weald._breeding.model.iterative import Iterative
from weald._breeding.model.records import Layout
from weald._breeding.relationships import Relationship
from weald._log import log

_MOST_STEPS, _MEMORY = 300, 10
_BARRIER = 1e-6  # keeps a variance that tends to zero at about 1e-4
_PRIOR_INDIVIDUALS = 1.5  # that the prior is worth, for each environment past the first
_EXACT_WORK, _MOST_FORMED = 1e10, 5e9
Solver = Dense | Rotated | Iterative


def exact_work(layout: Layout) -> tuple[float, type[Dense] | type[Rotated]]:
    """The multiplications of one step with the quicker exact solver, and that solver."""
    cells, rows = len(layout.cell_row), len(layout.rows)
    fixed = layout.design.shape[1] + rows * layout.count - cells
    dense = 0.6 * cells**3 + 300 * cells**2 + len(layout.y) * layout.design.shape[1] * 1000
    rotated = (
        0.5 * fixed**3 + 2 * fixed**2 * rows + rows**3 / (6 * layout.count) + 50 * fixed * rows * layout.count
    )
    return (dense, Dense) if layout.is_replicated or dense < rotated else (rotated, Rotated)


class Fit:
    """`covariances` are in the layout's units, and `solved` is Py by individual and column."""

    def __init__(self, layout: Layout, relationship: Relationship) -> None:
        self.layout, self.relationship = layout, relationship
        work, exact = exact_work(layout)
        self.solver: Solver
        if work <= _EXACT_WORK and len(layout.rows) * len(relationship.diagonal) <= _MOST_FORMED:
            kinship = relationship.among(layout.rows)
            self.solver, self.times, tolerance = exact(layout, kinship), partial(np.matmul, kinship), 1e-5
        else:
            self.solver = solver = Iterative(layout, relationship)
            self.times, tolerance = solver.times, 1e-4  # type: ignore[assignment]
        self._weight = _PRIOR_INDIVIDUALS * (len(np.unique(layout.environments)) - 1)
        self.steps = 0
        start = _start(layout, float(relationship.diagonal[layout.rows].mean()))
        self.covariances = _fixed_point(self._step, start, tolerance * (10 if self._weight else 1))
        self.solver.update(self.covariances)
        self.residuals = self._project_y()
        self.solved = layout.to_grid(self.residuals)[:, :, 0]

    def _project_y(self) -> np.ndarray:
        if isinstance(self.solver, Iterative):
            return self.solver.project(self.layout.y[:, None], like="y")
        return self.solver.project(self.layout.y[:, None])

    def _step(self, covariances: np.ndarray) -> np.ndarray:
        """Each matrix becomes the one that solves M traces M = squares."""
        layout, self.steps = self.layout, self.steps + 1
        self.solver.update(covariances := covariances * layout.is_free)
        inverses = np.linalg.inv(covariances)
        traces = self.solver.traces() * layout.is_free + (self._weight + _BARRIER) * inverses
        squares = covariances @ (layout.squares(self._project_y(), self.times) * layout.is_free) @ covariances
        alike = _alike(layout, covariances)
        alike *= layout.count / np.einsum("cij,cij->c", inverses, alike)[:, None, None]  # it moves no scale
        squares += self._weight * alike + _BARRIER * np.eye(layout.count)
        half, back = _of_values(np.sqrt, traces), _of_values(lambda values: values**-0.5, traces)
        return back @ _of_values(np.sqrt, half @ squares @ half) @ back


def _of_values(
    function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray, least: float = 1e-30
) -> np.ndarray:
    """Symmetric matrices, with the function of each eigenvalue in its place."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * function(values.clip(least))[..., None, :] @ vectors.mT


def _alike(layout: Layout, covariances: np.ndarray) -> np.ndarray:
    """Each entry's mean over those of the same two traits, within environments or between them."""
    pairs = layout.traits[:, None] * (layout.traits.max() + 1) + layout.traits
    kinds = np.unique(2 * pairs + (layout.environments[:, None] == layout.environments), return_inverse=True)[
        1
    ]
    sizes = np.bincount(kinds.ravel())
    means = np.array([(np.bincount(kinds.ravel(), own.ravel()) / sizes)[kinds] for own in covariances])
    return _of_values(np.positive, means, 1e-9) * layout.is_free


def _start(layout: Layout, diagonal: float) -> np.ndarray:
    """Equal shares, and a genetic correlation of a half between a trait's environments."""
    start = np.eye(layout.count) * layout.is_free / len(layout.is_free)
    start[0] = (start[0] + (layout.traits[:, None] == layout.traits) / len(start)) / 2 / diagonal
    return start


def _fixed_point(step: Callable[[np.ndarray], np.ndarray], start: np.ndarray, tolerance: float) -> np.ndarray:
    """Earlier steps are combined on the scale of the matrices' logarithms, where every point is allowed."""
    logs, ends, moves = _of_values(np.log, start), list[np.ndarray](), list[np.ndarray]()
    for _ in range(_MOST_STEPS):
        end = step(now := _of_values(np.exp, logs, -np.inf))
        if np.abs(_of_values(np.sqrt, end) - _of_values(np.sqrt, now)).max() < tolerance:
            return now
        ends = [*ends[-_MEMORY:], _of_values(np.log, end, 1e-9).ravel()]
        moves = [*moves[-_MEMORY:], move := ends[-1] - logs.ravel()]
        if len(moves) > 1:
            weights = np.linalg.lstsq(np.diff(moves, axis=0).T, move, rcond=1e-8)[0]
            longer = move - weights @ np.diff(ends, axis=0)
            if longer @ move > 0:
                move = longer
            else:  # the steps grow, so the end is far off
                ends, moves, move = ends[-1:], moves[-1:], 3 * move
        logs = logs + move.reshape(logs.shape) / max(np.abs(move).max(), 1)
    log.warning("The variances had not settled after %d steps. The records say little of them.", _MOST_STEPS)
    return end
