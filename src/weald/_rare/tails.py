"""From the score of a few carriers to the normal score that has its p-value.

Such a score sums a few samples' noise, so it is far from normal where cases are few or the trait is skewed.
Its distribution follows from one number, the column's `size`: how many alike samples would give its shape.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import betainc, exprel, gammaln, log_ndtr, ndtri, ndtri_exp, xlog1py, xlogy

from weald._linalg.carriers import Carriers
from weald._mixed.null_model import TraitNull
from weald._stats.significance import LEAST_P

_FEW_EVENTS = 0.25  # of the samples
_LEAST_SHARE = 0.35  # of the chance of a count or more, for its p
_CELLS, _EXTREMES, _FAINTEST = 4096, 16, 1e-11
_SCORES = 0.5 * np.sinh(np.linspace(0, 7, 281))
_TILTS = 0.5 - 0.5 * np.exp(-np.linspace(-2, 6, 65))  # where a chi-squared's generating function is known
_INFORMATION = np.geomspace(1e-4, 30, 96)


@dataclass(frozen=True)
class Shapes:
    """For each column: its `size`, its carriers' `chance` of being a case, and what `widens` its variance."""

    size: np.ndarray
    chance: np.ndarray
    widens: np.ndarray

    def __getitem__(self, columns: np.ndarray) -> "Shapes":
        return Shapes(self.size[columns], self.chance[columns], self.widens[columns])


class Tails(Protocol):
    def normal(self, columns: Carriers, z: np.ndarray) -> tuple[np.ndarray, Shapes]:
        """For the columns' scores over the model's deviations."""

    def as_if_normal(
        self, value: float, eigenvalues: np.ndarray, variances: np.ndarray, own: Shapes
    ) -> float:
        """For a sum of squared normal scores times their `variances`: the sum that is as rare for ones that
        are normal in the middle too, and not only in the tail.
        """


def tails_of(trait: TraitNull) -> Tails:
    fit, plain = trait.fit, trait.sampled.trait
    weights = fit.projection.sqrt_weights**2
    if fit.mu is None:
        return Residuals(fit.residuals, weights)
    if plain.times is None:
        return Counts(fit.mu, weights, weights)
    # An event ends a sample's follow-up, so what the model expects of it is low just where its score is high.
    usual = _usual(weights, plain.design)
    if plain.values.mean() > _FEW_EVENTS:
        return Residuals(fit.projection.sqrt_weights * fit.residuals, weights, usual)
    expected = np.where(plain.values > 0, np.maximum(weights, usual), weights)
    return Counts(np.minimum(expected, 0.5), expected, weights)


def _usual(expected: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The `expected` events as the covariates predict them, by a Poisson regression."""
    logs = np.log(expected + expected.mean())
    for _ in range(8):
        roots = np.exp(logs / 2)
        working = roots * (logs + expected / roots**2 - 1)
        logs = np.clip(design @ np.linalg.lstsq(design * roots[:, None], working)[0], -14, 0)
    return np.exp(logs)


class Counts:
    """Cases, or few events. A score is a binomial count less its mean.

    Each sample has its `chances`, and its noise has `variances`, which the model takes to be `weights`.
    """

    def __init__(self, chances: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> None:
        self._vectors, self._total = (
            np.column_stack([variances, variances * chances, weights]),
            variances.sum(),
        )
        usual = float(np.average(chances, weights=variances))
        self._excess = np.array([_excess(own, min(usual, 1 - usual)) for own in _INFORMATION])

    def normal(self, columns: Carriers, z: np.ndarray) -> tuple[np.ndarray, Shapes]:
        (one, two, three, four), by_chance, in_model = columns.power_sums(self._vectors)
        mean, two = one / self._total, np.maximum(two, 1e-30)
        second = np.maximum(two - mean * one, 1e-30)
        third = three - 3 * mean * two + 2 * mean**2 * one
        fourth = four - 4 * mean * three + 6 * mean**2 * two - 3 * mean**3 * one
        information = second**2 / np.maximum(np.maximum(third**2 / second, fourth / 3), 1e-70)
        chance = np.clip(by_chance[1] / two, 1e-9, 1 - 1e-9)
        size = np.clip(information / (chance * (1 - chance)), 1, 1e7)
        shapes = Shapes(size, chance, two / np.maximum(in_model[1], 1e-30))
        return np.copysign(_binomial_normal(np.abs(z) / np.sqrt(shapes.widens), size, chance), z), shapes

    def as_if_normal(
        self, value: float, eigenvalues: np.ndarray, variances: np.ndarray, own: Shapes
    ) -> float:
        """A count that is mostly 0 adds less than a normal score would. So the sum's generating function is
        mended for each column, and the result is the value with the same large-deviation rate without that.
        """
        information, largest = own.size * own.chance * (1 - own.chance), eigenvalues.max()
        if not (is_lumpy := information < _INFORMATION[-1]).any():
            return value
        rows = np.searchsorted(_INFORMATION, information[is_lumpy] / 1.07)
        tilts = _TILTS[:, None] * np.minimum(variances[is_lumpy] / largest, 1)
        places = np.clip((2 - np.log1p(-2 * tilts)) * (len(_TILTS) - 1) / 8, 0, len(_TILTS) - 1.001)
        below, table = places.astype(int), self._excess
        excess = table[rows, below] + (places - below) * (table[rows, below + 1] - table[rows, below])
        left = 1 - 2 * _TILTS[:, None] * (eigenvalues / largest)
        cumulants, means = -0.5 * np.log(left).sum(axis=1), (eigenvalues / largest / left).sum(axis=1)
        rates = _TILTS * (value / largest) - cumulants - excess.sum(axis=1)
        best, normal_rates = rates.argmax(), np.maximum(_TILTS * means - cumulants, 0)
        root, roots = (
            np.sign(_TILTS[best]) * np.sqrt(max(rates[best], 0)),
            np.sign(_TILTS) * normal_rates**0.5,
        )
        beyond = 2 * max(rates[best] - normal_rates[-1], 0) * (root > 0)
        return float((np.interp(root, roots, means) + beyond) * largest)


def _binomial_normal(z: np.ndarray, size: np.ndarray, chance: np.ndarray) -> np.ndarray:
    reach, p = z * np.sqrt(size * chance * (1 - chance)), np.zeros(len(z))
    rarer = np.minimum(chance, 1 - chance)
    # The kinship can stretch a score a little past what the carriers could give.
    for own, most in ((rarer, size), (1 - rarer, np.inf)):
        count = np.minimum(size * own + reach, most)
        with_it, beyond = (
            betainc(np.maximum(least, 1e-12), np.maximum(size - least + 1, 1e-300), own)
            for least in (count, count + 1)
        )
        # A count's own chance is only partly in its tail. With the logarithmic mean of both tails, as many
        # genes pass a level as should. With their plain mean, the mid-p, too few do.
        fall = np.log(np.maximum(with_it, LEAST_P) / np.maximum(beyond, LEAST_P))
        p += with_it * np.maximum(exprel(-fall), _LEAST_SHARE)
    return -ndtri(np.clip(p, LEAST_P, 1) / 2)


def _excess(information: float, chance: float) -> np.ndarray:
    """At the `_TILTS`: the cumulant of a count's squared normal score, less that of a chi-squared."""
    size = max(round(information / (chance * (1 - chance))), 1, np.ceil(4 * information))
    chance = 0.5 - np.sqrt(max(0.25 - information / size, 0))
    counts = np.arange(min(size, 250) + 1)
    logs = gammaln(size + 1) - gammaln(counts + 1) - gammaln(size - counts + 1)
    logs += xlogy(counts, chance) + xlog1py(size - counts, -chance)
    z = np.abs(counts - size * chance) / np.sqrt(information)
    squares = _binomial_normal(z, np.full(len(z), float(size)), np.full(len(z), chance)) ** 2
    excess = np.log(np.exp(logs + np.outer(_TILTS, squares)).sum(axis=1)) + 0.5 * np.log1p(-2 * _TILTS)
    # Near the last tilt any cut through the counts shows, so the excess stays as it was.
    return np.where(_TILTS > 0.45, excess[_TILTS <= 0.45][-1], excess)


class Residuals:
    """Measurements, or many events. A score is that of so many samples drawn from all the `residuals`.

    The model has `weights`. For events, the noise has the `variances` instead.
    """

    def __init__(
        self, residuals: np.ndarray, weights: np.ndarray, variances: np.ndarray | None = None
    ) -> None:
        values, count = (residuals - residuals.mean()) / (residuals.std() or 1), len(residuals)
        own = weights if variances is None else variances
        self._scales = own if variances is None else np.full(count, own.mean())  # of a residual, squared
        self._vectors = np.column_stack([own, own * self._scales, weights])
        self._sizes = np.unique(np.geomspace(1, max(count // 2, 2), 36).round())
        ordered = values[np.argsort(-np.abs(values))]
        self._table = (
            None if _look_normal(values) else np.array([_drawn(ordered, int(x)) for x in self._sizes])
        )

    def normal(self, columns: Carriers, z: np.ndarray) -> tuple[np.ndarray, Shapes]:
        own, squared, in_model = columns.power_sums(self._vectors)
        size = np.clip(own[1] ** 2 / np.maximum(squared[3], 1e-300), 1, self._sizes[-1])
        shapes = Shapes(size, np.zeros(len(z)), np.maximum(own[1], 1e-30) / np.maximum(in_model[1], 1e-30))
        z = z / np.sqrt(shapes.widens)
        if self._table is None:
            return z, shapes
        # A sample with two rare alleles moves a score further than any of so many alike ones could.
        highest, near_it = columns.peaks(self._scales)
        fewest = self._sizes[np.searchsorted(self._sizes, 1.01 * np.clip(own[1] / highest, 1, size)) - 1]
        share = np.clip(near_it / fewest, 1e-9, 1 - 1e-9)
        usual, rare = (log_ndtr(-self._looked_up(self._table, z, x)) for x in (size, fewest))
        return np.copysign(ndtri_exp(np.logaddexp(np.log1p(-share) + usual, np.log(share) + rare)), z), shapes

    def _looked_up(self, table: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
        down = np.interp(np.log(size), np.log(self._sizes), np.arange(len(self._sizes)) * (1 - 1e-9))
        across = np.interp(np.abs(z), _SCORES, np.arange(len(_SCORES)) * (1 - 1e-9))
        row, cell = down.astype(int), across.astype(int)
        near, far = (
            table[at, cell] + (across - cell) * (table[at, cell + 1] - table[at, cell])
            for at in (row, row + 1)
        )
        return near + (down - row) * (far - near)

    def as_if_normal(
        self, value: float, eigenvalues: np.ndarray, variances: np.ndarray, own: Shapes
    ) -> float:
        return value


def _look_normal(values: np.ndarray) -> bool:
    """Then the normal tail is better than their own, which is noisy and holds the effects that are sought."""
    count = len(values)
    return bool(
        abs(np.mean(values**3)) < max(0.1, 3 * np.sqrt(6 / count))
        and np.mean(values**4) - 3 < max(0.15, 3 * np.sqrt(24 / count))
        and log_ndtr(-np.abs(values).max()) + np.log(2 * count) > np.log(1e-3)
    )


def _drawn(values: np.ndarray, size: int) -> np.ndarray:
    """The normal scores at `_SCORES`, for a sum of `size` of the `values`, of which the largest come first.

    Its distribution is a product of Fourier transforms. The largest values are drawn at most once.
    """
    count, extremes = len(values), min(size, _EXTREMES, len(values) // 4)
    reach = min(np.abs(values[:size]).sum(), np.abs(values[:8]).sum() + 9 * size**0.5)
    step, share = 2.05 * reach / _CELLS, size / count
    below = np.floor(values / step).astype(int)
    above = (values / step - below)[extremes:]
    masses = np.bincount(below[extremes:] % _CELLS, 1 - above, _CELLS)
    masses += np.bincount((below[extremes:] + 1) % _CELLS, above, _CELLS)
    rest, waves = np.fft.rfft(masses / masses.sum()), np.exp(-2j * np.pi * np.arange(_CELLS) / _CELLS)
    transform = rest ** (size - extremes)
    for cell in np.rint(values[:extremes] / step).astype(int):
        transform *= (1 - share) * rest + share * waves[cell * np.arange(len(rest)) % _CELLS]
    chances = np.fft.fftshift(np.fft.irfft(transform))
    chances[chances < 1e-15] = 0
    cells = np.arange(_CELLS) - chances @ np.arange(_CELLS)
    scores = cells / np.sqrt(chances @ cells**2)
    upper, lower = chances[::-1].cumsum()[::-1] - chances / 2, chances.cumsum() - chances / 2
    p = np.interp(_SCORES, scores, upper, right=0) + np.interp(-_SCORES, scores, lower, left=0)
    normal, last = -ndtri(np.clip(p, _FAINTEST, 1) / 2), int(np.count_nonzero(p > _FAINTEST)) - 1
    # Beyond what the transform resolves, the tail goes on as a power between exponential and normal.
    back = max(last - 8, 1)
    slope = np.log(max(normal[last] / max(normal[back], 1e-9), 1)) / np.log(
        _SCORES[last] / _SCORES[back] + 1e-9
    )
    power = np.clip(slope, 0.5, 1) if size > _EXTREMES else 0.5
    normal[last:] = normal[last] * (_SCORES[last:] / _SCORES[last]) ** power
    return normal
