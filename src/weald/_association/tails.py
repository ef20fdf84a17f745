"""How far one trait's scores are from normal, and what follows for their p-values and effects."""

from collections.abc import Callable

import numpy as np

from weald._mixed.null_model import TraitNull
from weald._stats import saddlepoint
from weald._stats.saddlepoint import NEGLIGIBLE, NORMAL_ENOUGH, Binomial, Empirical, Noise, Poisson, Score

Columns = Callable[[np.ndarray], np.ndarray]
"""From some variants' numbers to their centred columns [columns, variants, the trait's samples]."""
_CELLS_AT_ONCE = 1 << 21
_MANY_EVENTS = 50


class Tails:
    """Cases have the noise of their fitted means. Measurements and events have that of their own residuals.

    For cases and events, the `likelihood` also gives large effects their size.
    """

    def __init__(self, trait: TraitNull) -> None:
        fit, self._is_cox = trait.fit, trait.sampled.trait.times is not None
        self.likelihood = None if fit.mu is None else (Poisson if self._is_cox else Binomial)(fit.mu)
        self._left = fit.residuals * (1 if fit.mu is None else fit.projection.sqrt_weights)
        self.noise: Noise = self.likelihood if self.likelihood and not self._is_cox else Empirical(self._left)
        self._roots = fit.projection.sqrt_weights.astype(np.float32)
        self._covariates = fit.projection.covariates.astype(np.float32)

    def corrected(self, z: np.ndarray, fewest: np.ndarray, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """The normal scores [variants, columns] that have the right tails, and a factor for each effect.

        A column rests on no `fewest` samples than that, which spares most variants a closer look.
        """
        normal, factors, is_large = z.copy(), np.ones(len(z)), np.abs(z) > NORMAL_ENOUGH
        is_odd = is_large & (saddlepoint.tail_error(*_shape(self.noise, fewest), z) > NEGLIGIBLE)
        is_bent = np.zeros(len(z), bool)
        if self.likelihood is not None:
            error = saddlepoint.effect_error(*_shape(self.likelihood, fewest[:, 0]), z[:, 0])
            is_bent = is_large[:, 0] & (error > NEGLIGIBLE)
        chosen, step = (
            np.flatnonzero(is_odd.any(axis=1) | is_bent),
            max(_CELLS_AT_ONCE // len(self._left), 16),
        )
        for some in (chosen[start : start + step] for start in range(0, len(chosen), step)):
            x = orthonormal(columns(some) * self._roots, self._covariates)
            x /= 1 if self.likelihood is None else self._roots
            for at, own in enumerate(x):
                if len(rows := np.flatnonzero(is_odd[some, at])):
                    normal[some[rows], at] = self.normal(own[rows], z[some[rows], at])
            if self.likelihood is not None and len(rows := np.flatnonzero(is_bent[some])):
                # The fitted means have taken up part of a large effect, and could not give the whole score
                # again. So Firth's method is given the score of what they leave, and lends its factor.
                own = x[0, rows]
                factors[some[rows]] = Score.of(own, self.likelihood).firth_factor(
                    self.likelihood, own @ self._left
                )
        return normal, factors

    def normal(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """For scores `z` whose `x` multiply the noise, and give a variance of 1 in the model."""
        size = np.abs(z)
        if self._is_cox:  # a few carriers with early events expect few, which the model takes for precision
            size = size / np.sqrt(np.vecdot(x, x) * np.mean(self._roots**2))
        found = Score.of(x, self.noise).normal(self.noise, size)
        if self._is_cox and self.likelihood is not None:  # with many events the model's own variance holds
            weighted = x**2 * self._roots**2
            if (many := weighted.sum(axis=1) ** 2 > _MANY_EVENTS * np.vecdot(weighted, x**2)).any():
                found[many] = Score.of(x[many], self.likelihood).normal(self.likelihood, np.abs(z[many]))
        # Residuals reach no further than their furthest, which is no reason to trust a score more.
        return np.sign(z) * (found if self.likelihood else np.minimum(found, size))


def _shape(noise: Noise, fewest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The skew and excess kurtosis of a sum over so many samples, with room for a variant's samples to
    differ.
    """
    variance = noise.variances.mean()
    skew = np.sqrt(np.mean(noise.third**2 / noise.variances)) / variance
    return skew / np.sqrt(fewest), np.abs(noise.fourth).mean() / variance**2 / fewest


def orthonormal(columns: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Each variant's columns, less the covariates and its earlier ones, at length 1."""
    for at, own in enumerate(columns):
        own -= np.dot(own @ covariates.T, covariates)
        for earlier in columns[:at]:
            own -= np.vecdot(own, earlier)[:, None] * earlier
        own /= np.maximum(np.sqrt(np.vecdot(own, own)), 1e-15)[:, None]
    return columns
