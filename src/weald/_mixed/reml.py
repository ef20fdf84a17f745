"""The ratio of genetic to residual variance, by restricted maximum likelihood (REML).

The likelihood needs only the eigenvalues of the kinship, and how much of the trait lies along each
eigenvector. A small kinship is decomposed. For a large one, Lanczos iteration from the trait and from random
vectors gives a few weighted values that stand in for them all (Border and Becker 2019).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._mixed.covariance import Space, random_signs
from weald._mixed.kinship import Products

MOST_DECOMPOSED = 1500
HIGHEST = 0.99
_PROBES, _PROBES_WITHOUT_MATRIX = 63, 15
_MOST_STEPS, _SETTLED, _SETTLED_DEVIANCE = 122, 2e-3, 0.3


@dataclass(frozen=True)
class Spectrum:
    """`values` occur `counts` times.

    The trait has the sum of `squares` along the directions of `trait_values`.
    """

    values: np.ndarray
    counts: np.ndarray
    trait_values: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, space: Space, by: Products, trait: np.ndarray, is_scale_known: bool = False) -> Self:
        """`trait` is in the space already."""
        matrix = by.matrix
        if matrix is None or len(matrix) > MOST_DECOMPOSED:
            return cls._by_lanczos(space, by, trait, is_scale_known)
        values, vectors = np.linalg.eigh(
            space.project(space.project(matrix * np.outer(space.roots, space.roots)).T)
        )
        # The covariates' directions are among the zeros, and do not count.
        counts = np.append(np.ones(len(values)), -space.covariates.shape[1])
        return cls(np.append(values, 0), counts, values, (trait @ vectors) ** 2)

    @classmethod
    def _by_lanczos(cls, space: Space, by: Products, trait: np.ndarray, is_scale_known: bool) -> Self:
        probes = _PROBES_WITHOUT_MATRIX if by.matrix is None else _PROBES
        current = np.column_stack([trait, space.project(random_signs(len(trait), probes))])
        sizes = (current**2).sum(axis=0)
        current, previous = current / np.sqrt(sizes), np.zeros_like(current)
        sizes[1:] = space.freedom / probes
        bands, found = np.zeros((probes + 1, _MOST_STEPS + 1, _MOST_STEPS + 1)), None
        for step in range(_MOST_STEPS):
            image = space.multiply(by, current) - bands[:, step, step - 1] * previous
            bands[:, step, step] = (image * current).sum(axis=0)
            image -= bands[:, step, step] * current
            bands[:, step + 1, step] = length = np.linalg.norm(image, axis=0)
            previous, current = current, image / np.maximum(length, 1e-9)
            if step % (2 if step < 24 else 8) == 1:
                values, vectors = np.linalg.eigh(bands[:, : step + 1, : step + 1])
                weights = sizes[:, None] * vectors[:, 0] ** 2
                before, found = found, cls(values[1:].ravel(), weights[1:].ravel(), values[0], weights[0])
                if before is not None and found._agrees_with(before, is_scale_known):
                    break
        assert found is not None
        return found

    def _agrees_with(self, earlier: Self, is_scale_known: bool) -> bool:
        """Too few steps favour the highest share, step after step.

        So the likelihood must have settled too.
        """
        share, before = self.best_share(is_scale_known), earlier.best_share(is_scale_known)
        ratio = np.array([share / (1 - share)])
        moved = self._deviance(ratio, is_scale_known) - earlier._deviance(ratio, is_scale_known)
        return bool(abs(share - before) < _SETTLED and abs(moved[0]) < _SETTLED_DEVIANCE)

    def best_share(self, is_scale_known: bool = False) -> float:
        """The share h that is likeliest, where ratio = h / (1 - h).

        A known scale is a residual variance of 1.
        """
        lowest = min(
            self.values.min(), self.trait_values.min(), 0
        )  # a matrix from a file may have some below 0
        low, high = 0.0, min(HIGHEST, 0.9 / (0.9 - lowest))
        for _ in range(4):
            shares = np.linspace(low, high, 41)
            best = int(np.argmin(self._deviance(shares / (1 - shares), is_scale_known)))
            low, high = shares[max(best - 1, 0)], shares[min(best + 1, 40)]
        return float(shares[best])

    def least_deviance(self) -> float:
        """Lower for the kinship that suits a trait better."""
        share = self.best_share()
        return float(self._deviance(np.array([share / (1 - share)]), False)[0])

    def _deviance(self, ratios: np.ndarray, is_scale_known: bool) -> np.ndarray:
        squares = (1 / (1 + ratios[:, None] * self.trait_values)) @ self.squares
        fit = squares if is_scale_known else self.counts.sum() * np.log(squares)
        return fit + np.log1p(ratios[:, None] * self.values) @ self.counts

    def standard_error(self, share: float) -> float:
        """From the expected information. It is 1 where the kinship cannot tell the two variances apart."""
        slopes = (self.values - 1) / (1 + share * (self.values - 1))
        information = (self.counts @ slopes**2 - (self.counts @ slopes) ** 2 / self.counts.sum()) / 2
        return float(max(information, 1.0) ** -0.5)
