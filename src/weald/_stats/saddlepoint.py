"""p-values and effects where the normal tail is wrong: few carriers, few cases, or a skewed trait.

A score is a sum of x times each sample's noise, so its cumulant generating function K is known. The tail
beyond a score s comes from the saddlepoint t, where K'(t) = s (Dey and others 2017). For cases and events,
that t is also the variant's effect by maximum likelihood, and Firth's penalty keeps it finite.

Samples with nearly the same x and the same noise are taken together, so the work does not grow with them.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from weald._jit import kernel_no_alloc

NORMAL_ENOUGH = 2.0
"""Within so many standard deviations the normal tail is used as it is."""
NEGLIGIBLE = 0.02
"""An error in the logarithm of a tail or of an effect."""
_LEVELS, _STRATA, _GRID, _STEPS = 24, 8, 401, 30


class Binomial:
    """Each sample's noise is 1 or 0, less its `mu`. Methods take x times t, and those samples' mu."""

    reach = 40.0  # the most that t times x may differ between samples

    def __init__(self, mu: np.ndarray) -> None:
        self.mu, self.variances = mu, self.tilted(np.zeros(1), mu)[1]
        self.spread, (self.third, self.fourth) = np.sqrt(self.variances), self._higher(self.variances)
        logs = np.log(np.maximum(mu, 1e-12) / self._odds_of(mu))
        low, high = np.quantile(logs, [0.02, 1])
        self.strata = np.clip((logs - low) * (_STRATA / max(high - low, 1)), 0, _STRATA - 1).astype(np.uint8)

    def _odds_of(self, mu: np.ndarray) -> Any:
        return 1 - mu

    def _higher(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return variances * (1 - 2 * self.mu), variances * (1 - 6 * variances)

    def cumulant(self, moved: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.log1p(mu * np.expm1(moved)) - moved * mu

    def tilted(self, moved: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of the cumulant."""
        case = mu * np.exp(moved)
        scale = 1 / (case + 1 - mu)
        return case * scale - mu, case * scale * ((1 - mu) * scale)

    def penalty(self, means: np.ndarray, mu: np.ndarray) -> Any:
        """Half the third derivative, over the second."""
        return 0.5 - means - mu


class Poisson(Binomial):
    """Each sample's noise is a count of events, less its `mu`."""

    def _odds_of(self, mu: np.ndarray) -> Any:
        return 1

    def _higher(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return variances, variances

    def cumulant(self, moved: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return mu * (np.expm1(moved) - moved)

    def tilted(self, moved: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mu * np.expm1(moved), np.maximum(mu * np.exp(moved), 1e-12)

    def penalty(self, means: np.ndarray, mu: np.ndarray) -> Any:
        return 0.5


class Empirical:
    """Each sample's noise is a draw from all the residuals, scaled to variance 1 (Bi and others 2020)."""

    def __init__(self, residuals: np.ndarray) -> None:
        self.values = values = (residuals - residuals.mean()) / (residuals.std() or 1)
        self.mu, self.strata = np.zeros(len(values)), np.zeros(len(values), np.uint8)
        self.variances = self.spread = np.ones(len(values))
        self.third, self.fourth = self.spread * np.mean(values**3), self.spread * (np.mean(values**4) - 3)
        # A tilt that puts one sample at the furthest residual. Beyond it the tail is taken as exponential.
        self.reach = (np.log(len(values)) + 3) / max(np.abs(values).max(), 1e-9) * 2
        self._grid = 0.01 * np.sinh(np.linspace(-1, 1, _GRID) * np.arcsinh(100 * max(self.reach, 8)))
        cells, counts = np.unique(np.rint(values * 50), return_inverse=True, return_counts=True)[1:]
        levels = np.bincount(cells, values) / counts
        moved = np.outer(self._grid, levels)
        weights = counts * np.exp(moved - moved.max(axis=1, keepdims=True))
        means = weights @ levels / weights.sum(axis=1)
        variances = np.vecdot(weights, (levels - means[:, None]) ** 2) / weights.sum(axis=1)
        cumulants = np.log(weights.sum(axis=1) / len(values)) + moved.max(axis=1)
        # Near 0 the cumulant is a parabola, which straight lines would follow badly.
        curves = np.divide(cumulants, self._grid**2, out=np.full(_GRID, 0.5), where=np.abs(self._grid) > 1e-9)
        self._table = np.array([curves, means, variances])

    def cumulant(self, moved: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.interp(moved, self._grid, self._table[0]) * moved**2

    def tilted(self, moved: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.interp(moved, self._grid, self._table[1]), np.interp(moved, self._grid, self._table[2])

    def rate_shares(self, means: np.ndarray) -> np.ndarray:
        """The chance that a mean of n `values` reaches z falls as exp(-n I(z)). I is z²/2 if they are normal.

        For each of these `means`, give I over that, but at most 1. A chi-squared must be lowered so much.
        """
        is_used = (np.abs(self._grid) > 0.02) & (np.abs(self._grid) < 8)
        tilts, (curves, reached, _) = self._grid[is_used], self._table[:, is_used]
        rates = tilts * reached - curves * tilts**2
        return np.interp(means, reached, np.clip(rates / np.maximum(reached**2 / 2, 1e-12), 1e-12, 1))


Noise = Binomial | Empirical


def tail_error(skew: np.ndarray, excess: np.ndarray, z: np.ndarray) -> np.ndarray:
    """About how far a score's `skew` and `excess` kurtosis move the logarithm of its two-sided tail."""
    lean = skew * z**3 / 6
    return np.logaddexp(lean, -lean) - np.log(2) + np.abs(excess) * z**4 / 24


def effect_error(skew: np.ndarray, excess: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The same for the logarithm of its effect."""
    return np.abs(skew * z) / 2 + np.abs(excess) * z**2 / 6


@kernel_no_alloc
def _add_up(x: np.ndarray, strata: np.ndarray, mu: np.ndarray, ends: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(x)):
        low, scale, own = ends[0, row], (_LEVELS - 0.01) / max(ends[1, row] - ends[0, row], 1e-30), sums[row]
        for at in range(x.shape[1]):
            cell = int((x[row, at] - low) * scale) + _LEVELS * strata[at]
            own[cell, 0] += 1
            own[cell, 1] += x[row, at]
            own[cell, 2] += mu[at]


@dataclass(frozen=True)
class Score:
    """For each row: a score of variance 1, in which so many `counts` of samples have each `x` and `mu`."""

    x: np.ndarray
    counts: np.ndarray
    mu: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, noise: Noise) -> Self:
        """`x` [rows, samples] is finite, and multiplies the noise."""
        sums = np.zeros((len(x), _LEVELS * (int(noise.strata.max()) + 1), 3))
        x = np.ascontiguousarray(x, np.float32)
        _add_up(x, noise.strata, noise.mu, np.array([x.min(axis=1), x.max(axis=1)], float), sums)
        filled = np.argsort(sums[:, :, 0] == 0, axis=1, kind="stable")[
            :, : np.count_nonzero(sums[:, :, 0], axis=1).max(initial=1)
        ]
        counts, totals, mu = np.moveaxis(np.take_along_axis(sums, filled[:, :, None], axis=1), 2, 0)
        means, mu = totals / np.maximum(counts, 1), mu / np.maximum(counts, 1)
        variances = np.vecdot(counts * means**2, noise.tilted(np.zeros_like(mu), mu)[1])
        return cls(means / np.sqrt(np.maximum(variances, 1e-30))[:, None], counts, mu)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def normal(self, noise: Noise, z: np.ndarray) -> np.ndarray:
        """The sizes of the normal scores that have the same two-sided p as these `z`."""
        log_p = np.logaddexp(*(self._signed(sign)._log_tail(noise, np.abs(z)) for sign in (1, -1)))
        if isinstance(noise, Empirical):
            log_p = np.maximum(log_p, self._by_the_outlier(noise, np.abs(z)))
        return -ndtri_exp(np.minimum(log_p, -1e-9) - np.log(2))

    def _by_the_outlier(self, noise: Empirical, z: np.ndarray) -> np.ndarray:
        """The log of a two-sided p, from where the furthest residual may fall, with the rest taken as normal.

        A saddlepoint smooths over the gap that one outlier leaves, and can then be far too low.
        """
        furthest, samples = np.abs(noise.values).max(), len(noise.values)
        rest = np.sqrt(np.maximum((1 - furthest**2 / samples) * (1 - self.x**2), 1e-6))
        tails = np.logaddexp(*(log_ndtr((sign * furthest * self.x - z[:, None]) / rest) for sign in (1, -1)))
        return logsumexp(tails, 1, self.counts / samples)

    def firth_factor(self, noise: Binomial, z: np.ndarray) -> np.ndarray:
        """Firth's effect as a multiple of the score's own, which takes the tail for normal."""
        size = np.maximum(np.abs(z), 1e-3)
        return self._signed(np.where(z < 0, -1, 1)[:, None])._root(noise, size, is_penalised=True) / size

    def _signed(self, sign: Any) -> Self:
        return type(self)(self.x * sign, self.counts, self.mu)

    def _log_tail(self, noise: Noise, z: np.ndarray) -> np.ndarray:
        """Barndorff-Nielsen's form, held under Chernoff's bound, which it passes at the edge of the range."""
        t = self._root(noise, z, is_penalised=False)
        moved = self.x * t[:, None]
        root = np.sqrt(2 * np.maximum(t * z - np.vecdot(self.counts, noise.cumulant(moved, self.mu)), 1e-12))
        spread = t * np.sqrt(np.vecdot(self.counts * self.x**2, noise.tilted(moved, self.mu)[1]))
        return np.minimum(log_ndtr(-root - np.log(np.maximum(spread, 1e-300) / root) / root), -(root**2) / 2)

    def _root(self, noise: Noise, z: np.ndarray, is_penalised: bool) -> np.ndarray:
        """Newton's method for K'(t) = z, which halves the bracket where a step would leave it."""
        low, high = np.zeros(len(z)), noise.reach / np.maximum(np.ptp(self.x, axis=1), 1e-9)
        t, rows = np.minimum(z, high / 10), np.arange(len(z))
        for _ in range(_STEPS):
            own, now = self[rows], t[rows]
            means, variances = noise.tilted(own.x * now[:, None], own.mu)
            weighted = own.counts * own.x**2 * variances
            slope, miss = (
                np.maximum(weighted.sum(axis=1), 1e-30),
                np.vecdot(own.counts * own.x, means) - z[rows],
            )
            if is_penalised:
                assert isinstance(noise, Binomial)
                miss -= np.vecdot(weighted, own.x * noise.penalty(means, own.mu)) / slope
            low[rows], high[rows] = np.where(miss < 0, now, low[rows]), np.where(miss < 0, high[rows], now)
            new = now - miss / slope
            t[rows] = new = np.where((low[rows] <= new) & (new <= high[rows]), new, (low + high)[rows] / 2)
            if not len(rows := rows[np.abs(new - now) > 1e-3 * now]):
                break
        return t
