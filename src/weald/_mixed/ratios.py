"""P by variance ratios, as in BOLT-LMM, and the probes that measure those."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.linkage import evenly
from weald._linalg.coding import Coding
from weald._mixed.covariance import Covariance, Eigenvectors, Projection
from weald._mixed.fitting import Fit
from weald._mixed.kinship import GenomicKinship, Subset
from weald._mixed.precision import LowRank
from weald._random import permutation, random_signs, stream

_MOST_PROBES, _FEWEST_PROBES, _VARIANTS_PROBED = 12, 4, 72
_PROBED_CELLS = 100_000  # samples times probes: in a larger cohort, variants differ less in their ratios
_OF_RATIOS = 2e-3  # the share of x'Px that a solve may leave
_OF_MOVED_RATIOS = 0.01  # at most, for a ratio that is worked out from solves at another gamma


@dataclass(frozen=True)
class Approximate:
    """P alone. `half_of` names the `halves` that serve each segment.

    `ratios` are those for ALT counts, and for what else a variant's genotypes hold.
    """

    halves: list[Eigenvectors]
    half_of: np.ndarray
    ratios: np.ndarray

    def precision(self, fit: Fit, segment: int) -> LowRank:
        own, (ratio, dominance_ratio) = self.halves[self.half_of[segment]], self.ratios.tolist()
        return LowRank(fit.projection, own.vectors, _along(own, fit.gamma, segment), ratio, dominance_ratio)


def _along(eigenvectors: Eigenvectors, gamma: float, segment: int) -> np.ndarray:
    """P within the eigenvectors."""
    return np.linalg.inv(np.eye(len(eigenvectors.vectors)) + gamma * eigenvectors.within[segment])


@dataclass(frozen=True)
class Probes:
    """They measure x'Px over x'x outside the eigenvectors, for variants of the kinship.

    A probe is a sum of one segment's variants with random signs, so one solve measures several. The kinship
    takes more from ALT counts than from what else the genotypes hold, so the `columns` are one of each in
    turn. They have these `solutions` under the `covariance`, and A times those are the `images`.
    """

    covariance: Covariance
    halves: list[Eigenvectors]
    half_of: np.ndarray
    columns: np.ndarray
    tested: np.ndarray
    solutions: np.ndarray
    images: np.ndarray

    @classmethod
    def of(cls, fit: Fit, kinship: Subset, halves: list[Eigenvectors]) -> Self:
        assert isinstance(kinship.whole, GenomicKinship)
        covariance = Covariance(kinship, fit.projection, fit.gamma)
        columns, tested = _probe_columns(kinship, fit.projection)
        solutions, missed = covariance.estimate(columns, _OF_RATIOS, tested)
        images = (columns - missed - solutions) / fit.gamma
        return cls(covariance, halves, kinship.whole.leading.half_of, columns, tested, solutions, images)

    def serves(self, gamma: float) -> bool:
        """Whether the same solutions give the ratios for another `gamma`, about as well."""
        own, other = self._sizes(self.covariance.gamma), self._sizes(gamma)
        moved = 1 - other / np.maximum(own, 1e-300)
        return bool(np.abs(np.log(gamma / self.covariance.gamma) * moved).max() <= _OF_MOVED_RATIOS)

    def approximate(self, gamma: float) -> Approximate:
        """Without variants to show a ratio it is 1, which errs on the safe side."""
        ratios = [
            np.clip(np.nanmedian(own), 0.01, 1) if (own > 0).sum() > 2 else 1 for own in self._ratios(gamma)
        ]
        return Approximate(self.halves, self.half_of, np.array(ratios))

    def spread(self, gamma: float) -> float:
        """How far the ratios of ALT counts lie from their median at most, as a share of it."""
        own = self._ratios(gamma)[0]
        return float(np.abs(own / np.median(own) - 1).max()) if (own > 0).all() else np.inf

    def _sizes(self, gamma: float) -> np.ndarray:
        return np.vecdot(self.solutions, self.solutions + gamma * self.images)

    def _ratios(self, gamma: float) -> np.ndarray:
        exact = np.vecdot(self.columns, self.solutions) ** 2 / np.maximum(self._sizes(gamma), 1e-300)
        outside = np.vecdot(self.columns, self.columns)
        for at, segment in enumerate(self.tested):
            half = self.halves[self.half_of[segment]]
            loads = half.vectors @ self.columns[at]
            exact[at] -= loads @ _along(half, gamma, segment) @ loads
            outside[at] -= loads @ loads
        return (
            np.divide(exact, outside, out=np.full(len(exact), np.nan), where=outside > 0.1).reshape(-1, 2).T
        )


def _probe_columns(kinship: Subset, projection: Projection) -> tuple[np.ndarray, np.ndarray]:
    """Also the segment of each."""
    whole = kinship.whole
    assert isinstance(whole, GenomicKinship)
    genotypes, probes = whole.variants.genotypes, []
    count = int(np.clip(_PROBED_CELLS // len(kinship.rows), _FEWEST_PROBES, _MOST_PROBES))
    segments = whole.segment_of[evenly(np.arange(len(whole.segment_of)), count)]
    for number, segment in enumerate(segments):
        own = np.flatnonzero(whole.segment_of == segment)
        chosen = np.sort(own[permutation(stream(number, "ratios"), len(own))[: _VARIANTS_PROBED // count]])
        calls = genotypes.select(variants=chosen).calls(0, len(chosen))
        columns = (
            Coding.of(genotypes).columns(calls, len(genotypes), kinship.rows, 2) * projection.sqrt_weights
        )
        probes.append(random_signs(1, len(chosen))[0] @ _orthonormal_pairs(projection(columns)))
    return np.vstack(probes), segments.repeat(2)


def _orthonormal_pairs(columns: np.ndarray) -> np.ndarray:
    """Each variant's first column, and what that leaves of its second, at length 1 or else 0."""
    floors = 1e-3 * np.linalg.norm(columns, axis=2, keepdims=True) + 1e-6
    for at in range(2):
        columns[at] -= at * np.vecdot(columns[at], columns[0])[:, None] * columns[0]
        lengths = np.linalg.norm(columns[at], axis=1, keepdims=True)
        columns[at] *= np.where(lengths > floors[at], 1 / np.maximum(lengths, 1e-6), 0)
    return columns
