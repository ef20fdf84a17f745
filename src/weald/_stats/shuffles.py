"""Null traits for refits: shuffles that break the link to the variants and keep everything else."""

import numpy as np

from weald._blas import one_blas_thread
from weald._random import draw, stream
from weald._stats.adjustment import Adjustment

_STRATUM_UNITS = 25
_MOST_STRATA = 40


class Shuffles:
    """Orders of the samples, each a function of the seed and its number.

    With `families` (numbers from 0), a family changes places whole with one of the same size, and its members
    among themselves. With `matching_score`, only samples or families with close scores change places.
    `permutation_strata` has the same number for samples that can.
    """

    def __init__(
        self,
        samples: int,
        seed: int,
        families: np.ndarray | None = None,
        matching_score: np.ndarray | None = None,
    ) -> None:
        self._key = stream(seed, "shuffles")
        self._family = np.arange(samples) if families is None else np.unique(families, return_inverse=True)[1]
        sizes = np.bincount(self._family)
        means = (
            np.zeros(len(sizes))
            if matching_score is None
            else np.bincount(self._family, matching_score) / sizes
        )
        stratum = sizes * _MOST_STRATA
        for size in np.unique(sizes):
            scores = means[sizes == size]
            count = min(max(len(scores) // _STRATUM_UNITS, 1), _MOST_STRATA)
            edges = np.sort(scores)[np.arange(1, count) * len(scores) // count]
            stratum[sizes == size] += np.searchsorted(edges, scores, side="right")
        self.permutation_strata = stratum[self._family]
        self._positions = np.lexsort((self._family, self.permutation_strata))

    def order(self, number: int) -> np.ndarray:
        """Sample i takes the trait of sample `order[i]`."""
        key, family = draw(self._key, number), self._family
        among, within = draw(draw(key, 0), family), draw(draw(key, 1), np.arange(len(family)))
        order = np.empty(len(family), np.int64)
        order[self._positions] = np.lexsort((within, among, self.permutation_strata))
        return order


class ResidualShuffles(Shuffles):
    """Freedman and Lane's shuffles, among samples whose residuals are expected to be alike.

    A free shuffle would even out a variance that differs by population, as it must when prevalence does,
    and make the null too tame. So samples are matched on their fitted risk, or their fitted variance.
    With `weights`, which is how often bags draw each sample, the covariates are fitted out as bags see them.
    """

    def __init__(
        self,
        adjustment: Adjustment,
        design: np.ndarray,
        values: np.ndarray,
        seed: int,
        families: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        baseline = adjustment.baseline(design)
        self._weights = np.ones(len(values)) if weights is None else weights
        self._design, self._residuals = design, adjustment.residuals(values, baseline)
        with one_blas_thread():
            if adjustment.classes:
                matching_score = baseline.argmax(axis=1) + baseline.max(axis=1)
                self._variances = (baseline * (1 - baseline)).T[-adjustment.outputs :] + 1e-9
            else:
                matching_score = design @ np.linalg.lstsq(design, np.abs(self._residuals[0]))[0]
                self._variances = np.ones_like(self._residuals)
        super().__init__(len(values), seed, families, matching_score.astype(np.float32))

    def residuals(self, number: int) -> np.ndarray:
        """Shuffled residuals, [outputs, samples], with the covariates fitted out again."""
        order, design = self.order(number), self._design
        shuffled, weights = np.ascontiguousarray(self._residuals[:, order]), self._weights[order]
        with one_blas_thread():
            for row, variances in zip(shuffled, self._variances, strict=True):
                system = (design.T * (variances * weights)) @ design
                row -= variances * (design @ np.linalg.lstsq(system, design.T @ (row * weights))[0])
        return shuffled
