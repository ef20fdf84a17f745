"""Everyone's values, with their standard errors and reliabilities.

An *output* is a sum of columns, such as a trait's mean over environments. `weights` are [columns, outputs].
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import eigh

from weald._breeding.model.exact import Dense, Rotated
from weald._breeding.model.iterative import Iterative, Noise, root
from weald._breeding.model.records import mixed, related
from weald._breeding.model.reml import Fit, exact_work
from weald._breeding.relationships import batches, signs
from weald._random import draw, stream
from weald._runtime.resources import Resources

_EXACT_WORK, _MOST_CELLS = 1.5e12, 8000
_SAFETY = 2  # the residuals are estimated beside the additive part, and so vary more than observed ones
_SIMULATIONS, _SIMULATION_WORK = (100, 2000), 1e11


@dataclass(frozen=True)
class Values:
    """Each is [individuals, outputs]. The errors are exact, unless they come from so many `simulations`."""

    values: np.ndarray
    additive: np.ndarray
    errors: np.ndarray
    reliabilities: np.ndarray
    simulations: int


def own_covariance(fit: Fit) -> np.ndarray:
    """Of the individuals' own effects, as far as those count in their values: only with environments.

    Without replicates they show only in what the environments share, since errors are independent between
    those. That part is found by image factor analysis (Joreskog 1969), of the factors that stand out of
    chance.
    """
    layout, rest = fit.layout, fit.covariances[1]
    is_together = layout.environments[:, None] == layout.environments
    if is_together.all():
        return np.zeros_like(rest)
    if layout.is_replicated:
        return rest
    unique = np.linalg.inv(np.linalg.inv(rest) * is_together)
    values, vectors = eigh(rest, unique)
    edge = (1 + _SAFETY * layout.count / np.sqrt(len(layout.y))) ** 2  # the largest eigenvalue of noise
    noise = len(values)
    while noise > 1 and values[noise - 1] > edge * values[:noise].mean():
        noise -= 1
    loadings = unique @ vectors[:, noise:] * np.sqrt(values[noise:] - values[:noise].mean())
    return loadings @ loadings.T


def predicted(fit: Fit, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, and their additive part."""
    additive = fit.relationship.from_some(fit.layout.rows, fit.solved @ fit.covariances[0] @ weights)
    values = additive.copy()
    values[fit.layout.rows] += fit.solved @ own_covariance(fit) @ weights
    return values, additive


def values_of(fit: Fit, weights: np.ndarray, resources: Resources) -> Values:
    """A reliability is the share of an individual's own genetic variance that its value explains."""
    layout, everyone, own = fit.layout, len(fit.relationship.diagonal), own_covariance(fit)
    additive, other = (_dots(weights, each @ weights) for each in (fit.covariances[0], own))
    variances, simulations = fit.relationship.diagonal[:, None] * additive + other, 0
    cells, solver, rows = len(layout.cell_row), fit.solver, len(layout.rows)
    is_rotated = isinstance(solver, Rotated)
    work = everyone * (exact_work(layout)[0] * layout.count / rows + rows**2 if is_rotated else cells**2)
    needs = 8 * everyone * rows + 24 * cells**2 * isinstance(solver, Iterative)
    if (
        work <= _EXACT_WORK
        and needs <= min(resources.spare_memory(), 3 << 30)
        and (is_rotated or cells <= _MOST_CELLS)
    ):
        shares = _explained(fit, own, weights) / np.maximum(variances, 1e-300)
    else:
        shares, simulations = _simulated(fit, own, weights, resources)
    shares = shares.clip(0, 1)
    return Values(*predicted(fit, weights), np.sqrt(variances * (1 - shares)), shares, simulations)


def _dots(weights: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of each output's column in the two."""
    return (weights * others).sum(axis=-2)


def _explained(fit: Fit, own: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The variance of each value."""
    layout, solver, rows = fit.layout, fit.solver, fit.layout.rows
    kinship = np.empty((len(fit.relationship.diagonal), len(rows)))
    for some in batches(len(rows), len(kinship)):
        kinship[:, some] = fit.relationship.columns(rows[some])
    if isinstance(solver, Iterative):
        solver = Dense(layout, kinship[rows])
        solver.update(fit.covariances)
    additive, other = fit.covariances[0] @ weights, own @ weights
    found, length = np.empty((len(kinship), weights.shape[1])), len(rows) * layout.count**2
    for some in batches(len(kinship), length):
        rows_of_k = kinship[some]
        found[some] = _dots(additive, solver.forms(rows_of_k, rows_of_k) @ additive)
    for some in batches(len(rows), length) if own.any() else ():
        selves = (np.arange(len(rows)) == some[:, None]).astype(float)
        found[rows[some]] += _dots(other, solver.forms(selves, selves) @ other)
        found[rows[some]] += 2 * _dots(additive, solver.forms(kinship[rows[some]], selves) @ other)
    return found


def _simulated(
    fit: Fit, own: np.ndarray, weights: np.ndarray, resources: Resources
) -> tuple[np.ndarray, int]:
    """Reliabilities, from the squares of the values and of their errors in simulated trials."""
    layout, relationship, rest = fit.layout, fit.relationship, fit.covariances.copy()
    solver = fit.solver if isinstance(fit.solver, Iterative) else Iterative(layout, relationship)
    solver.update(fit.covariances)
    rest[1] -= own
    count = int(np.clip(_SIMULATION_WORK // solver.work, *_SIMULATIONS))
    explained, missed = np.zeros((2, len(relationship.diagonal), weights.shape[1]))
    with resources.progress("Reliabilities") as report:
        for number, some in enumerate(batches(count, len(explained) * max(weights.shape) + len(layout.y))):
            noise = Noise.of(layout, relationship, key := draw(stream(0, "reliabilities"), number), len(some))
            true, records = mixed(weights.T @ root(rest[0]), noise.additive), noise.records(layout, rest)
            if own.any():
                effects = mixed(root(own), signs(draw(key, 3), *noise.additive.shape))
                true, records = (
                    true + mixed(weights.T, effects),
                    records + layout.from_grid(effects[layout.rows]),
                )
            solved = layout.to_grid(solver.project(records, 0.01))
            found = related(partial(relationship.from_some, layout.rows), mixed(weights.T @ rest[0], solved))
            if own.any():
                found[layout.rows] += mixed(weights.T @ own, solved)
            explained += np.vecdot(found, found)
            missed += np.vecdot(true - found, true - found)
            report(int(some[-1]) + 1, count)
    return explained / np.maximum(explained + missed, 1e-300), count
