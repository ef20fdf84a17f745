"""The effect of a burden on cases or events, where one step from no effect would overshoot."""

import numpy as np

from weald._linalg.carriers import Carriers
from weald._mixed.null_model import TraitNull

_STEPS, _LONGEST_STEP = 25, 1.0


class Firth:
    """A logistic or Poisson regression on one column, with the null model's means as an offset."""

    def __init__(self, trait: TraitNull) -> None:
        assert trait.fit.mu is not None
        self._y, self._mu = trait.sampled.trait.values, np.maximum(trait.fit.mu, 1e-9)
        self._is_logistic, self._totals = trait.sampled.trait.times is None, (self._y.sum(), self._mu.sum())

    def factor(self, column: Carriers) -> float:
        """The effect under Firth's penalty, as a multiple of the first step towards it.

        All who are not carriers count as one group.
        """
        rows, x = (own[column.starts[0] : column.starts[1]] for own in (column.rows, column.values))
        others = max(column.samples - len(rows), 1e-9)
        y = np.append(self._y[rows], self._totals[0] - self._y[rows].sum())
        mu = np.append(self._mu[rows], max(self._totals[1] - self._mu[rows].sum(), 1e-18) / others)
        counts, design = np.append(np.ones(len(rows)), others), np.array([np.ones(len(y)), np.append(x, 0)])
        offset = np.log(mu / np.maximum(1 - mu * self._is_logistic, 1e-9))
        effects, first = np.zeros(2), None
        for _ in range(_STEPS):
            odds = np.exp(offset + effects @ design)
            mu = odds / (1 + odds * self._is_logistic)
            weights = counts * mu * (1 - mu * self._is_logistic)
            solved = np.linalg.solve(design * weights @ design.T + 1e-12 * np.eye(2), design)
            first = float(solved[1] @ (y - counts * mu)) if first is None else first
            leverages = weights * (solved * design).sum(axis=0)
            step = solved @ (y - counts * mu + leverages * (0.5 - mu * self._is_logistic))
            effects += step / max(np.abs(step).max() / _LONGEST_STEP, 1)
            if np.abs(step).max() < 1e-3:
                break
        return float(effects[1] / first) if first and effects[1] / first > 0 else 1.0
