"""How much of a pair's chi-squared to believe.

The model's test takes each cell's sum for normal, with one variance. Among billions of pairs, some small
cells break that by far. So the nine cells of the residuals are tested twice, in that plain way and in one
that holds for small cells, and the model's chi-squared is lowered by the ratio of the two.
"""

from typing import Protocol

import numpy as np
from scipy.special import logit

from weald._mixed.joint import JointModel
from weald._stats.saddlepoint import Empirical

_PRIOR_SAMPLES = 20  # a cell's variance is drawn towards its genotypes' as if by so many samples
_TAIL_STEPS, _MOST_STEPS, _LONGEST_STEP, _SETTLED = 3, 40, 3.0, 1e-3
_TINY = 1e-12


class Guard(Protocol):
    def share(self, cells: np.ndarray, counted: np.ndarray) -> float:
        """From 0 to 1, given each sample's cell of the sixteen, and the numbers of those that are tested."""


def guard_of(model: JointModel) -> Guard:
    mu = model.fit.mu
    return RobustErrors(model.fit.residuals) if mu is None else LikelihoodRatio(model.trait.values, mu)


def additive_design(counted: np.ndarray) -> np.ndarray:
    """For each of these cells, marks of its two genotypes."""
    return np.hstack([np.eye(3)[counted // 4], np.eye(3)[counted % 4]])


def _fitted(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted least squares. A trace of a ridge stands in for dropping dependent columns."""
    gram = design.T * weights @ design
    return design @ np.linalg.solve(
        gram + np.diag(1e-10 * np.diag(gram) + 1e-300), design.T @ (weights * values)
    )


def _misfit(design: np.ndarray, means: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ (means - _fitted(design, means, weights)) ** 2)


class RobustErrors:
    """For a measurement. Each cell has a variance of its own, and the residuals' own tails."""

    def __init__(self, residuals: np.ndarray) -> None:
        self._tails = Empirical(residuals)

    def share(self, cells: np.ndarray, counted: np.ndarray) -> float:
        values, design = self._tails.values, additive_design(counted)
        sizes, sums, squares = (
            np.bincount(cells, own, 16)[counted] for own in (None, values, values * values)
        )
        means, df = sums / sizes, sizes - 1
        within = np.maximum(squares - sums * means, 0) + _TINY * df
        pooled = within.sum() / df.sum()
        by_genotype = np.maximum(within @ design / np.maximum(df @ design, 1) / pooled, 1)
        expected = pooled * by_genotype[counted // 4] * by_genotype[3 + counted % 4]
        own = np.maximum((within + _PRIOR_SAMPLES * expected) / (df + _PRIOR_SAMPLES), expected)
        weights = sizes / own
        for _ in range(_TAIL_STEPS):
            gaps = means - _fitted(design, means, weights)
            weights = sizes / own * self._tails.rate_shares(gaps)
        return min(_misfit(design, means, weights) / max(_misfit(design, means, sizes / pooled), _TINY), 1)


class LikelihoodRatio:
    """For cases: the likelihood ratio over the score test, with the null's log odds as an offset."""

    def __init__(self, is_case: np.ndarray, mu: np.ndarray) -> None:
        self._is_case, self._mu, self._log_odds = is_case.astype(float), mu, logit(mu)

    def share(self, cells: np.ndarray, counted: np.ndarray) -> float:
        places = np.full(16, -1)
        places[counted] = np.arange(len(counted))
        used = np.flatnonzero(places[cells] >= 0)
        cells, mu, design = places[cells[used]], self._mu[used], additive_design(counted)
        cases, weights = np.bincount(cells, self._is_case[used]), np.bincount(cells, mu * (1 - mu))
        score = _misfit(design, (cases - np.bincount(cells, mu)) / weights, weights)
        full, additive = (
            _best_likelihood(own, cells, cases, self._log_odds[used])
            for own in (np.eye(len(counted)), design)
        )
        return float(np.clip(2 * (full - additive) / max(score, _TINY), 0, 1))


def _best_likelihood(design: np.ndarray, cells: np.ndarray, cases: np.ndarray, offset: np.ndarray) -> float:
    """The log-likelihood, less a constant, at the best shift of each cell's log odds that `design` allows."""
    odds = np.exp(offset)

    def at(shifts: np.ndarray) -> tuple[float, np.ndarray]:
        whole = 1 + odds * np.exp(shifts)[cells]
        return float(cases @ shifts - np.log(whole).sum()), 1 - 1 / whole

    shifts = np.zeros(len(design))
    best, mu = at(shifts)
    for _ in range(_MOST_STEPS):  # Newton's method, with a step halved until it gains
        weights, gaps = np.bincount(cells, mu * (1 - mu)) + _TINY, cases - np.bincount(cells, mu)
        step = _fitted(design, gaps / weights, weights)
        if step @ gaps < _SETTLED:
            return best + float(step @ gaps) / 2
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        while (found := at(shifts + step))[0] < best and np.abs(step).max() > _TINY:
            step /= 2
        shifts, (best, mu) = shifts + step, found
    return best
