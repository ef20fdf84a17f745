"""A Gaussian kernel that needs no training sample's calls, through random features (Rahimi and Recht 2007).

Each feature adds up a few random markers with random signs, and gives the cosine and the sine of that sum.
Two samples' features then multiply to about the kernel. So a model holds only a seed and a weight for each.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from weald._genotypes.source import MISSING_CODE
from weald._models.markers import Arrays, centred_codes, checked
from weald._random import draw, stream

_RATE = 2.0  # at which the kernel falls, where two unrelated samples are 1 apart
_MARKERS = 48  # in each sum
_MOST_SUMS = 1 << 16


@dataclass(frozen=True)
class RandomFeatures:
    """`variances` are those of the `variants`' calls. `weights` are [2 * sums, outputs]."""

    variants: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    seed: int
    weights: np.ndarray

    @cached_property
    def _sums(self) -> Any:
        """[sums, variants]."""
        from scipy.sparse import csr_array

        count = len(self.weights) // 2
        drawn = draw(stream(self.seed, "random features"), np.arange(count * _MARKERS))
        signs, markers = (
            (drawn & np.uint64(1)) * 2.0 - 1,
            (drawn >> np.uint64(1)) % np.uint64(len(self.means)),
        )
        cells = (signs * math.sqrt(_RATE / (_MARKERS * self.variances.mean()))).astype(np.float32)
        places = np.arange(count).repeat(_MARKERS), markers.astype(np.int64)
        return csr_array((cells, places), (count, len(self.means)))

    def features(self, codes: np.ndarray, scale: int) -> np.ndarray:
        """[2 * sums, samples], for `codes` [variants, samples].

        A missing call counts as the mean, which would bring its sample nearer to all others, and let the
        model learn the call rate. So each feature is damped to its mean over calls drawn at random.
        """
        angles = self._sums @ centred_codes(codes, scale, self.means)
        features = np.stack([np.cos(angles), np.sin(angles)])
        if (is_missing := codes == MISSING_CODE).any():
            unknown = is_missing * self.variances.astype(np.float32)[:, None]
            features *= np.exp(self._sums.power(2) @ unknown / -2)
        features /= math.sqrt(len(angles))
        return features.reshape(-1, codes.shape[1])

    def weighted(self, weights: np.ndarray) -> Self:
        return replace(self, weights=weights.astype(np.float64))

    def of_calls(self, codes: np.ndarray, scale: int) -> np.ndarray:
        return self.features(codes, scale).T @ self.weights

    def arrays(self) -> Arrays:
        arrays = {"means": self.means, "variances": self.variances, "weights": self.weights}
        return arrays | {"variants": self.variants.astype("<i8"), "seed": np.array([self.seed], "<u4")}

    @classmethod
    def from_stored(cls, arrays: Arrays, outputs: int) -> Self:
        variants, weights = (
            checked(arrays, "variants", "<i8", None),
            checked(arrays, "weights", "<f8", None, outputs),
        )
        means, variances = (checked(arrays, name, "<f8", len(variants)) for name in ("means", "variances"))
        if (
            len(weights) % 2
            or not 0 < len(weights) <= 2 * _MOST_SUMS
            or not len(variants)
            or variances.min() <= 0
        ):
            raise ValueError("its random features are impossible")
        return cls(variants, means, variances, int(checked(arrays, "seed", "<u4", 1)[0]), weights)
