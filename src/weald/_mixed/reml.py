"""h2 by restricted maximum likelihood (REML).

The likelihood needs only the eigenvalues of A, and how much of the trait lies along each eigenvector. A small
A is decomposed. For a large one, Lanczos iteration from the trait and from random probes gives a few weighted
values that stand in for them all, whatever h2 is (Border and Becker 2019).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._mixed.covariance import Projection
from weald._mixed.kinship import Kinship
from weald._random import random_signs

MOST_DECOMPOSED = 1500
HIGHEST = 0.99
_PROBES, _PROBES_WITHOUT_MATRIX, _FEWEST_PROBES = 63, 15, 3
_PROBED_PAIRS = (
    4e9  # probes times samples squared, which keeps the noise of h2 about the same, as in BOLT-LMM
)
_MOST_STEPS, _SETTLED, _SETTLED_DEVIANCE = 122, 2e-3, 0.3
_MOST_PRECONDITIONED, _FIRST_GAMMA = 40, 0.7
_LEAST_GAMMA = (
    0.1  # to solve at. At 0 nothing is left to solve, so a rough first step there would be the last
)
_NEAR = 1.5  # the factor in gamma within which preconditioned probes serve again
_UNSOLVED = 0.015  # of the chance variation in t'V^-1 t. That moves h2 by up to about a tenth of its error


@dataclass(frozen=True)
class Spectrum:
    """A's `values` occur `counts` times. The trait is the sum of the rows of `parts`, each with a
    `trait_value`.

    Where `is_scale_known`, sigma2 is 1.
    """

    values: np.ndarray
    counts: np.ndarray
    trait_values: np.ndarray
    parts: np.ndarray
    squares: np.ndarray
    is_scale_known: bool
    eigenvectors: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        kinship: Kinship,
        projection: Projection,
        y: np.ndarray,
        is_scale_known: bool = False,
        earlier: Self | None = None,
    ) -> Self:
        """`y` is projected already. An `earlier` spectrum of the same A lends its values."""
        is_large = not kinship.is_dense or len(y) > MOST_DECOMPOSED
        if is_large and kinship.preconditioners:
            found = cls._by_davidson(kinship, projection, y, is_scale_known, earlier)
            if earlier is None or found._is_near(earlier):
                return found
            return cls._by_davidson(kinship, projection, y, is_scale_known, None)
        if is_large:
            return cls._by_lanczos(kinship, projection, y, is_scale_known, earlier)
        if earlier is not None and earlier.eigenvectors is not None:
            values, vectors = earlier.trait_values, earlier.eigenvectors
        else:
            matrix = kinship.to_dense(float) * np.outer(
                projection.sqrt_precisions, projection.sqrt_precisions
            )
            values, vectors = np.linalg.eigh(projection(projection(matrix).T))
        # The covariates' directions are among the zeros, and do not count.
        counts, along = np.append(np.ones(len(y)), -len(projection.covariates)), y @ vectors
        return cls(
            np.append(values, 0), counts, values, (vectors * along).T, along**2, is_scale_known, vectors
        )

    @classmethod
    def _by_lanczos(
        cls,
        kinship: Kinship,
        projection: Projection,
        y: np.ndarray,
        is_scale_known: bool,
        earlier: Self | None,
    ) -> Self:
        current, sizes = _starts(kinship, projection, y, earlier is None)
        previous = np.zeros_like(current)
        bands, basis = np.zeros((len(sizes), _MOST_STEPS + 1, _MOST_STEPS + 1)), []
        found: Self | None = None
        for step in range(_MOST_STEPS):
            basis.append(current[0].copy())
            image = projection.times(kinship, current, rough=np.arange(len(sizes)) > 0)
            image -= bands[:, step, step - 1, None] * previous
            bands[:, step, step] = np.vecdot(image, current)
            image -= bands[:, step, step, None] * current
            bands[:, step + 1, step] = length = np.sqrt(np.vecdot(image, image))
            previous, current = current, image / np.maximum(length, 1e-9)[:, None]
            if step % (2 if step < 24 else 8) == 1:
                values, vectors = np.linalg.eigh(bands[:, : step + 1, : step + 1])
                before, found = (
                    found,
                    cls._of_steps(values, vectors, np.array(basis), sizes, is_scale_known, earlier),
                )
                if before is not None and found._agrees_with(before):
                    break
        assert found is not None
        return found

    @classmethod
    def _by_davidson(
        cls,
        kinship: Kinship,
        projection: Projection,
        y: np.ndarray,
        is_scale_known: bool,
        earlier: Self | None,
    ) -> Self:
        """As Lanczos iteration, but each step goes where the preconditioner points at the best h2 so far.

        That takes a fifth of the steps. The values then stand in for A's only near that h2, which is enough.
        """
        assert kinship.preconditioners
        targets, sizes = _starts(kinship, projection, y, earlier is None)
        basis, images = targets[:, None], projection.times(kinship, targets, rough=True)[:, None]
        missed, gamma, found = targets, max(earlier._gamma, _LEAST_GAMMA) if earlier else _FIRST_GAMMA, None
        for _ in range(_MOST_PRECONDITIONED):
            new = kinship.preconditioners(projection.sqrt_precisions, projection.covariates, gamma)(missed)
            if found is not None and found._is_settled(gamma, sizes, np.vecdot(new, missed)):
                break
            for _ in range(2):
                new -= (np.vecdot(basis, new[:, None])[:, None] @ basis)[:, 0]
                new /= np.maximum(np.linalg.norm(new, axis=1, keepdims=True), 1e-100)
            basis = np.append(basis, new[:, None], axis=1)
            images = np.append(images, projection.times(kinship, new, rough=True)[:, None], axis=1)
            within = basis @ images.swapaxes(1, 2)
            values, vectors = np.linalg.eigh((within + within.swapaxes(1, 2)) / 2)
            found = cls._of_steps(values, vectors, basis[0], sizes, is_scale_known, earlier)
            gamma = max(found._gamma, _LEAST_GAMMA)
            mix = (vectors @ (vectors[:, 0] / (1 + gamma * np.maximum(values, 0)))[:, :, None]).swapaxes(1, 2)
            missed = targets - (mix @ basis + gamma * (mix @ images))[:, 0]
        assert found is not None
        return found

    @classmethod
    def _of_steps(
        cls,
        values: np.ndarray,
        vectors: np.ndarray,
        basis: np.ndarray,
        sizes: np.ndarray,
        is_scale_known: bool,
        earlier: Self | None,
    ) -> Self:
        """From A's eigenvalues and eigenvectors within the trait's `basis`, and within each probe's."""
        weights, parts = (
            sizes[:, None] * vectors[:, 0] ** 2,
            (vectors[0] * vectors[0, 0]).T @ basis * sizes[0] ** 0.5,
        )
        own = earlier.values if earlier else values[1:].ravel()
        counts = earlier.counts if earlier else weights[1:].ravel()
        return cls(own, counts, values[0], parts, weights[0], is_scale_known)

    def _is_settled(self, gamma: float, sizes: np.ndarray, unsolved: np.ndarray) -> bool:
        """Whether little of t'V^-1 t can be left to find, for the trait and for the probes."""
        rss = (1 / (1 + gamma * np.maximum(self.trait_values, 0))) @ self.squares / sizes[0]
        share = (1 / (1 + gamma * np.maximum(self.values, 0))) @ self.counts / self.counts.sum()
        of_probes = unsolved[1:].sum() / max(len(unsolved) - 1, 1) / share
        return bool(
            max(unsolved[0] / rss, of_probes) <= _UNSOLVED * np.sqrt(max(1 - share, 1e-6) / self.counts.sum())
        )

    @property
    def _gamma(self) -> float:
        return (h2 := self.best_h2()) / (1 - h2)

    def _is_near(self, other: Self) -> bool:
        low, high = sorted((self._gamma, other._gamma))
        return high <= _NEAR * low

    def _agrees_with(self, earlier: Self) -> bool:
        """Too few steps favour the highest h2, step after step. So the likelihood must have settled too."""
        h2 = self.best_h2()
        moved = self.deviance(h2) - earlier.deviance(h2)
        return bool(abs(h2 - earlier.best_h2()) < _SETTLED and abs(moved) < _SETTLED_DEVIANCE)

    def best_h2(self) -> float:
        low, high = 0.0, HIGHEST
        for _ in range(4):
            tried = np.linspace(low, high, 41)
            best = int(np.argmin(self.deviance(tried)))
            low, high = tried[max(best - 1, 0)], tried[min(best + 1, 40)]
        return float(tried[best])

    def deviance(self, h2: np.ndarray | float) -> np.ndarray:
        gamma = np.expand_dims(h2 / (1 - h2), -1)
        rss = (1 / (1 + gamma * np.maximum(self.trait_values, 0))) @ self.squares
        fit = rss if self.is_scale_known else self.counts.sum() * np.log(rss)
        return fit + np.log1p(gamma * np.maximum(self.values, 0)) @ self.counts

    def residuals(self, gamma: float) -> np.ndarray:
        """Py or, without the `eigenvectors`, a start towards it."""
        return (1 / (1 + gamma * np.maximum(self.trait_values, 0))) @ self.parts

    def standard_error(self, h2: float) -> float:
        """From the expected information. It is 1 where the kinship cannot tell the two variances apart."""
        slopes = (self.values - 1) / (1 + h2 * (self.values - 1))
        information = (self.counts @ slopes**2 - (self.counts @ slopes) ** 2 / self.counts.sum()) / 2
        return float(max(information, 1.0) ** -0.5)


def _starts(
    kinship: Kinship, projection: Projection, y: np.ndarray, with_probes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The trait and then the probes, each at length 1. Also the sum of squares that each stands for."""
    probes = _probe_count(kinship, len(y)) if with_probes else 0
    vectors = np.vstack([y, projection(random_signs(probes, len(y)))])
    sizes = np.vecdot(vectors, vectors)
    vectors /= np.sqrt(sizes)[:, None]
    sizes[1:] = projection.df / max(probes, 1)
    return vectors, sizes


def _probe_count(kinship: Kinship, samples: int) -> int:
    if kinship.is_dense:
        return int(np.clip(_PROBED_PAIRS / 10 // samples**2, _PROBES_WITHOUT_MATRIX, _PROBES))
    return int(np.clip(_PROBED_PAIRS // samples**2, _FEWEST_PROBES, _PROBES_WITHOUT_MATRIX))
