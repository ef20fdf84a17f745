"""From a variant's scores to its effect and p-values."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, fdtrc

from weald._association.scores import Scores, standardised
from weald._mixed.null_model import TraitNull
from weald._stats.saddlepoint import NORMAL_ENOUGH, Binomial, Empirical, correct, firth_factor
from weald._stats.significance import LEAST_P

FEWEST_EXPECTED = 3  # cases, or controls if they are rarer, that each genotype should hold by chance
FEWEST_WITH_OUTLIERS = 10
_MOST_EXCESS_KURTOSIS = 1.0
_CELLS_AT_ONCE = 1 << 17
TESTS = np.dtype(
    [(name, float) for name in ("alt_freq", "beta", "se", "p_additive", "p_genotypic")]
    + [("n", "i4"), ("df", "i1")]
)
"""A variant's row. It has NaN where it cannot be tested, and `df` is that of the genotypic test."""
Columns = Callable[[np.ndarray], np.ndarray]
"""From some variants' numbers to their columns [columns, variants, the trait's samples]."""


class Tester:
    """One trait's tests. Measurements get F tests. Others get score tests, with a saddlepoint if large."""

    def __init__(self, trait: TraitNull) -> None:
        self._fit = fit = trait.fit
        self._noise: Binomial | Empirical | None = None
        if fit.mu is not None:
            self._noise = Binomial(fit.mu)
            self._fewest = np.ceil(FEWEST_EXPECTED / min(fit.mu.mean(), 1 - fit.mu.mean()))
        else:
            self._noise = Empirical(fit.residuals) if trait.sampled.trait.is_skewed else None
            excess = np.mean(fit.residuals**4) / np.mean(fit.residuals**2) ** 2 - 3
            self._fewest = FEWEST_WITH_OUTLIERS if excess > _MOST_EXCESS_KURTOSIS else 1

    def test(self, found: Scores, rss: float, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """The variants' rows, and each null trait's least p among those with one test and those with two."""
        fit, genotypes = self._fit, np.count_nonzero(found.sizes, axis=1)
        # In a genotype with too few samples, one outlier or case would make a hit.
        is_testable = ((found.sizes == 0) | (found.sizes >= self._fewest)).all(axis=1) | (genotypes < 3)
        floors = found.floors.copy()
        floors[~is_testable | (genotypes < 3), 1:] = np.inf
        z, left = standardised(found.scores[:, :, None], found.variances, floors)
        z, root = z[:, :, 0], np.sqrt(np.where(left[:, 0] > 0, left[:, 0], np.nan))
        df = np.where(is_testable & (root > 0), np.count_nonzero(left, axis=1), np.nan)
        if self._noise is None:
            size, error, additive, genotypic = _f_tests(z, df, rss, fit.projection.df)
        else:
            sigma = 1 if fit.mu is not None else np.sqrt(rss / fit.projection.df)
            z, size = self._corrected(z / sigma, columns)
            size *= sigma
            error = np.abs(np.divide(size, z[:, 0], out=np.full(len(z), float(sigma)), where=z[:, 0] != 0))
            additive, genotypic = chdtrc(1, z[:, 0] ** 2), chdtrc(df, np.vecdot(z, z))
        rows = np.empty(len(z), TESTS)
        rows["n"], rows["alt_freq"] = found.sizes.sum(axis=1), found.mean / z.shape[1]
        rows["beta"], rows["se"], rows["df"] = (
            size / root * fit.unit,
            error / root * fit.unit,
            np.nan_to_num(df),
        )
        rows["p_additive"] = np.where(root > 0, np.maximum(additive, LEAST_P), np.nan)
        rows["p_genotypic"] = np.maximum(genotypic, LEAST_P)
        return rows, _least_p(*standardised(found.null_scores, found.null_variances, floors))

    def _corrected(self, z: np.ndarray, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """The normal scores that have the right tails, and the effects as such scores."""
        fit, noise, effects = self._fit, self._noise, z[:, 0].copy()
        assert noise is not None
        large = np.flatnonzero((np.abs(z) > NORMAL_ENOUGH).any(axis=1))
        step, covariates = max(_CELLS_AT_ONCE // len(fit.y), 16), fit.projection.covariates.astype(np.float32)
        for some in (large[start : start + step] for start in range(0, len(large), step)):
            x = _orthonormal(columns(some) * fit.projection.sqrt_weights.astype(np.float32), covariates)
            x /= noise.spread
            z[some] = np.column_stack(
                [correct(own, noise, score) for own, score in zip(x, z[some].T, strict=True)]
            )
            if isinstance(noise, Binomial):
                # The fitted means have taken up part of a large effect, and could not give the whole score
                # again. So Firth's method is given the score of what they leave, and lends its factor.
                effects[some] *= firth_factor(x[0], noise, x[0] @ (fit.residuals * noise.spread))
        return z, effects


def _f_tests(z: np.ndarray, df: np.ndarray, rss: float, samples: int) -> list[np.ndarray]:
    """Each variant's own effect is taken out of the residual variance."""
    explained, counts = np.array([z[:, 0] ** 2, np.vecdot(z, z)]), np.array([np.ones(len(z)), df])
    variance = np.maximum(rss - explained, 1e-7 * rss) / np.maximum(samples - counts, 1)
    return [z[:, 0], np.sqrt(variance[0]), *fdtrc(counts, samples - counts, explained / counts / variance)]


def _orthonormal(columns: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    for at, own in enumerate(columns):
        own -= np.dot(own @ covariates.T, covariates)
        for earlier in columns[:at]:
            own -= np.vecdot(own, earlier)[:, None] * earlier
        own /= np.maximum(np.sqrt(np.vecdot(own, own)), 1e-15)[:, None]
    return columns


def _least_p(z: np.ndarray, left: np.ndarray) -> np.ndarray:
    least, squares, df = np.ones((2, z.shape[2])), z**2, np.count_nonzero(left, axis=1)
    for tests, chosen in enumerate((df < 2, df > 1)):
        least[tests] = chdtrc(1, squares[chosen, 0].max(axis=0, initial=0))
    for count in range(2, z.shape[1] + 1):
        least[1] = np.minimum(
            least[1], chdtrc(count, squares[df == count].sum(axis=1).max(axis=0, initial=0))
        )
    return least
