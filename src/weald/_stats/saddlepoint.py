"""p-values and effects where the normal tail is wrong: rare variants, with few cases or few events.

A score is a sum of x times each sample's noise, so its cumulant generating function K is known. The tail
beyond a score s comes from the saddlepoint t, where K'(t) = s (Dey and others 2017). For cases, that t is
also the variant's log odds ratio by maximum likelihood, and Firth's penalty keeps it finite.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

NORMAL_ENOUGH = 2.0
"""Within so many standard deviations the normal tail is used as it is."""
_NEGLIGIBLE = 0.02  # error in the logarithm of a tail
_FURTHEST = 40.0  # log odds, between the samples that are furthest apart
_STEPS = 30


class Binomial:
    """The noise of each sample is 1 or 0, less its `mu`. Methods take x times t, for each sample."""

    def __init__(self, mu: np.ndarray) -> None:
        self._mu = mu = mu.astype(np.float32)  # whose exponentials take a fraction of the time
        variances = mu * (1 - mu)
        self.spread = np.sqrt(variances)
        self.third, self.fourth = variances * (1 - 2 * mu), variances * (1 - 6 * variances)

    def cumulant(self, moved: np.ndarray) -> np.ndarray:
        return np.log1p(self._mu * np.expm1(moved)) - moved * self._mu

    def tilted(self, moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of the cumulant."""
        case, control = self._mu * np.exp(moved), 1 - self._mu
        scale = 1 / (case + control)
        case *= scale
        return case - self._mu, case * (control * scale)

    def penalty(self, x: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Half the third derivative of K."""
        return np.vecdot(x * x * x * variances, 0.5 - means - self._mu)


class Empirical:
    """Each sample's noise is a draw from all the residuals, scaled to variance 1 (Bi and others 2020)."""

    def __init__(self, residuals: np.ndarray) -> None:
        self.values = values = (residuals - residuals.mean()) / (residuals.std() or 1)
        self.spread = np.ones(len(values))
        self.third, self.fourth = self.spread * np.mean(values**3), self.spread * (np.mean(values**4) - 3)
        self._grid = 0.01 * np.sinh(np.linspace(-1, 1, 301) * np.arcsinh(100 * _FURTHEST))
        self._table = np.empty((3, len(self._grid)))
        for at, moved in enumerate(self._grid):
            highest = (moved * values).max()
            weights = np.exp(moved * values - highest)
            mean = weights @ values / weights.sum()
            variance = weights @ (values - mean) ** 2 / weights.sum()
            self._table[:, at] = np.log(weights.mean()) + highest, mean, variance
        # Near 0 the cumulant is a parabola, which straight lines would follow badly.
        self._table[0] = np.divide(
            self._table[0], self._grid**2, out=np.full(301, 0.5), where=np.abs(self._grid) > 1e-9
        )

    def cumulant(self, moved: np.ndarray) -> np.ndarray:
        return np.interp(moved, self._grid, self._table[0]) * moved**2

    def tilted(self, moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.interp(moved, self._grid, self._table[1]), np.interp(moved, self._grid, self._table[2])

    def rate_shares(self, means: np.ndarray) -> np.ndarray:
        """The chance that a mean of n `values` reaches z falls as exp(-n I(z)), and I is z²/2 if they are
        normal.

        For each of these `means`, give I over that, but at most 1. A chi-squared must be lowered so much.
        """
        is_used = (np.abs(self._grid) > 0.02) & (np.abs(self._grid) < 8)
        tilts, (cumulants, reached, _) = self._grid[is_used], self._table[:, is_used]
        rates = tilts * reached - cumulants * tilts**2
        return np.interp(means, reached, np.clip(rates / np.maximum(reached**2 / 2, 1e-12), 1e-12, 1))


Noise = Binomial | Empirical


def _not_normal(x: np.ndarray, noise: Noise, scores: np.ndarray) -> np.ndarray:
    """The rows where skew and kurtosis change the tail."""
    squares = x * x
    skew, excess = (squares * x) @ noise.third, (squares * squares) @ noise.fourth
    error = np.abs(skew * scores**3) / 6 + np.abs(excess) * scores**4 / 24
    return np.flatnonzero(error > _NEGLIGIBLE)


def correct(x: np.ndarray, noise: Noise, scores: np.ndarray) -> np.ndarray:
    """Rows of `x` give scores of variance 1. Give the normal scores that have the right two-sided p."""
    large, normal = np.flatnonzero(np.abs(scores) > NORMAL_ENOUGH), scores.copy()
    if len(chosen := large[_not_normal(x[large], noise, scores[large])]):
        own, size = x[chosen], np.abs(scores[chosen])
        log_p = np.logaddexp(_log_tail(own, noise, size), _log_tail(-own, noise, size))
        normal[chosen] = -np.sign(scores[chosen]) * ndtri_exp(np.minimum(log_p, -1e-9) - np.log(2))
    return normal


def firth_factor(x: np.ndarray, noise: Binomial, scores: np.ndarray) -> np.ndarray:
    """Firth's log odds ratio for each row of `x`, as a multiple of its score: 1 where the tail is normal."""
    factors = np.ones(len(x))
    if len(chosen := _not_normal(x, noise, scores)):
        signs, size = np.sign(scores[chosen]).astype(x.dtype), np.abs(scores[chosen])
        factors[chosen] = _root(x[chosen] * signs[:, None], noise, size, is_penalised=True) / size
    return factors


def _log_tail(x: np.ndarray, noise: Noise, scores: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's form, held under Chernoff's bound, which it passes at the edge of the range."""
    t = _root(x, noise, scores, is_penalised=False)
    moved = x * t[:, None].astype(x.dtype)
    cumulant = noise.cumulant(moved).sum(axis=1, dtype=float)
    root = np.sqrt(2 * np.maximum(t * scores - cumulant, 1e-12))
    spread = t * np.sqrt(np.vecdot(x * x, noise.tilted(moved)[1]).astype(float))
    return np.minimum(log_ndtr(-root - np.log(np.maximum(spread, 1e-300) / root) / root), -(root**2) / 2)


def _root(x: np.ndarray, noise: Noise, scores: np.ndarray, is_penalised: bool) -> np.ndarray:
    """Newton's method for K'(t) = score, which halves the bracket where a step would leave it."""
    low, high = np.zeros(len(x)), _FURTHEST / np.ptp(x, axis=1).astype(float)
    t, open_ = np.minimum(scores, high / 10), np.arange(len(x))
    for _ in range(_STEPS):
        own, now = x[open_], t[open_]
        means, variances = noise.tilted(own * now[:, None].astype(x.dtype))
        slope, miss = (
            np.maximum(np.vecdot(own * own, variances), 1e-30),
            np.vecdot(own, means) - scores[open_],
        )
        if is_penalised:
            assert isinstance(noise, Binomial)
            miss -= noise.penalty(own, means, variances) / slope
        low[open_], high[open_] = np.where(miss < 0, now, low[open_]), np.where(miss < 0, high[open_], now)
        new = now - miss / slope
        t[open_] = new = np.where((low[open_] <= new) & (new <= high[open_]), new, (low + high)[open_] / 2)
        if not len(open_ := open_[np.abs(new - now) > 1e-3 * now]):
            break
    return t
