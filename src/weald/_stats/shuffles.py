"""Null traits for refits: shuffles that break the link to the variants and keep everything else."""

import numpy as np

from weald._blas import one_blas_thread
from weald._random import draw, stream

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


def likeness_of_residuals(design: np.ndarray, baseline: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """A score that is close for samples whose residuals should be alike: their fitted risk, or fitted spread.

    A free shuffle would even out a variance that differs by population, as it must when prevalence does, and
    make the null too tame.
    """
    if baseline.shape[1] > 1:
        return (baseline.argmax(axis=1) + baseline.max(axis=1)).astype(np.float32)
    with one_blas_thread():
        return (design @ np.linalg.lstsq(design, np.abs(residuals[0]))[0]).astype(np.float32)
