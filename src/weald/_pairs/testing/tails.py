"""The tails of a mean of residuals, beside those of a normal mean.

The chance that a mean of n residuals reaches z falls as exp(-n I(z)), where I is their rate function
(Cramér). Normal residuals have z²/2. Where I is lower, a chi-squared must be lowered to match.
"""

import numpy as np

_TILTS = np.geomspace(0.02, 8, 60)
_TINY = 1e-12


class Tails:
    """`values` are the residuals, with a mean of 0 and a variance of 1."""

    def __init__(self, residuals: np.ndarray) -> None:
        self.values = values = (residuals - residuals.mean()) / (residuals.std() or 1)
        means, rates = [], []
        for tilt in np.concatenate([-_TILTS[::-1], _TILTS]):
            top = (tilt * values).max()
            weights = np.exp(tilt * values - top)
            means.append(weights @ values / weights.sum())
            rates.append(tilt * means[-1] - top - np.log(weights.mean()))
        self._means = np.array(means)
        self._shares = np.clip(rates / np.maximum(self._means**2 / 2, _TINY), _TINY, 1)

    def shares(self, means: np.ndarray) -> np.ndarray:
        """I(z) over z²/2 for each of these means of `values`, but at most 1."""
        return np.interp(means, self._means, self._shares)
