"""What it takes to place new samples on a cohort's components."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._blas import one_blas_thread
from weald._genotypes.source import MISSING_CODE

_CELLS = 1 << 21


@dataclass(frozen=True)
class Loadings:
    """A score sums, over `variants` (ascending indices), the ALT count less its mean, times a weight."""

    variants: np.ndarray
    means: np.ndarray
    weights: np.ndarray

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "variants": self.variants.astype("<i8"),
            "means": self.means.astype("<f8"),
            "weights": self.weights.astype("<f4"),
        }

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild stored loadings, raising ValueError unless they are whole."""
        for name, kind, dimensions in (("variants", "i", 1), ("means", "f", 1), ("weights", "f", 2)):
            array = arrays.get(name)
            if array is None or array.dtype.kind != kind or array.ndim != dimensions:
                raise ValueError(f"the components' array {name!r} is absent or of the wrong kind")
            if len(array) != len(arrays["variants"]) or not array.size or not np.isfinite(array).all():
                raise ValueError(f"the components' array {name!r} is damaged")
        return cls(arrays["variants"], arrays["means"], arrays["weights"])

    def project(
        self, blocks: Iterable[np.ndarray], scale: int = 0, found: np.ndarray | None = None
    ) -> np.ndarray:
        """Scores [samples, components], from consecutive runs of rows of the codes [variants, samples].

        A missing code counts as the mean. Variants that are not `found` are left out, and the rest
        are weighted up to stand for them.
        """
        found = np.ones(len(self.means), bool) if found is None else found
        weights = self.weights.astype(float)
        scores, done = np.zeros((1, weights.shape[1])), 0
        with one_blas_thread():
            for block in blocks:
                step = max(1, _CELLS // block.shape[1])
                for start in range(0, len(block), step):
                    codes = block[start : start + step]
                    rows = slice(done, done + len(codes))
                    centred = codes / max(scale, 1) - self.means[rows, None]
                    centred[(codes == MISSING_CODE) | ~found[rows, None]] = 0
                    scores, done = scores + centred.T @ weights[rows], rows.stop
        if done != len(weights):
            raise ValueError(f"the components have {len(weights)} variants, but {done} were given")
        frequencies = self.means / max(2, np.ceil(self.means.max()))
        shares = weights**2 * (frequencies * (1 - frequencies))[:, None]
        seen = shares[found].sum(axis=0)
        return scores * np.divide(shares.sum(axis=0), seen, out=np.zeros_like(seen), where=seen > 0)
