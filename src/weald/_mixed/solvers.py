"""A trait's P and Py with a segment of the genome left out. Its samples and the segments choose the solver.

The exact one factors V for each segment. The iterative one solves for Py, and approximates P: along A's
leading eigenvectors and the trait's cofactors as it is there, and elsewhere by a variance ratio, as in
BOLT-LMM.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.linkage import evenly
from weald._linalg.centring import rounded_calls
from weald._linalg.coding import Coding
from weald._mixed.covariance import Covariance, Eigenvectors, Projection, cholesky
from weald._mixed.fitting import Fit
from weald._mixed.kinship import GenomicKinship, Kinship, Subset
from weald._mixed.precision import Factored, LowRank, Scorer
from weald._mixed.segments import Segments
from weald._random import permutation, random_signs, stream

MOST_EXACT = 2000
_SKETCHED = 512
_MOST_PROBES, _FEWEST_PROBES, _VARIANTS_PROBED = 12, 4, 72
_PROBED_CELLS = 100_000  # samples times probes: in a larger cohort, variants differ less in their ratios
_OF_RESIDUALS, _OF_RATIOS, _OF_ANCHORS = 4e-5, 2e-3, 2e-3
"""The share of y'Py or x'Px that a solve may leave. The first moves a z by about its root."""
_OF_MOVED_RATIOS = 0.01  # at most, for a ratio that is worked out from solves at another gamma
_EVEN, _LARGE = 0.01, 0.02  # the spread of ratios that needs no anchors, but for this share of the variance


def is_exact(kinship: Kinship, samples: int) -> bool:
    return kinship.is_dense and is_factored(kinship.segments, samples)


def is_factored(segments: Segments, samples: int) -> bool:
    """Whether a kinship's matrix is factored for each of its segments."""
    return samples <= MOST_EXACT or not segments.left_out.any()


@dataclass(frozen=True)
class Exact:
    """Without a kinship the samples are unrelated."""

    kinship: Kinship | None

    def precision(self, fit: Fit, segment: int) -> Factored | LowRank:
        if self.kinship is None:
            return LowRank.unrelated(fit.projection)
        factor = cholesky(self.kinship, fit.projection, fit.gamma, segment)
        return Factored.of(factor.astype(np.float32, copy=False), fit.projection)

    def scorer(self, fit: Fit, segment: int) -> Scorer:
        return Scorer.of(self.precision(fit, segment), fit.y)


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


@dataclass(frozen=True)
class Iterative:
    """`residuals` has a row for each segment.

    `anchors` [2, columns, samples] are some weighted columns X, and PX in the `anchor_segments`. The `sketch`
    is the two-bit calls of a few common variants in the `sketch_segments`, which show roughly who is related.
    """

    approximate: Approximate
    residuals: np.ndarray
    anchors: np.ndarray
    anchor_segments: np.ndarray
    sketch: np.ndarray | None = None
    sketch_segments: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        fit: Fit,
        kinship: Subset,
        probes: "Probes",
        columns: np.ndarray,
        segments: np.ndarray | None,
    ) -> Self:
        """P is exact along these `columns`, in their `segments`. With None, no segment will be left out."""
        covariance, projection = probes.covariance, fit.projection
        residuals = np.tile(fit.residuals, (len(kinship.segments.left_out), 1))
        if segments is None:
            columns, segments = columns[:0], np.empty(0, int)
        else:  # each differs little from the whole kinship's, and so starts from that
            roots = projection.sqrt_precisions
            misses = (
                fit.y
                - residuals
                - fit.gamma * projection(roots * kinship.for_each_segment(roots * fit.residuals))
            )
            tested, rss = np.arange(len(residuals)), float(fit.y @ fit.residuals)
            residuals += covariance.estimate(misses, _OF_RESIDUALS, tested, rss)[0]
        columns = projection(columns * projection.sqrt_weights)
        if probes.spread(fit.gamma) <= _EVEN:
            is_large = (columns @ fit.y) ** 2 > _LARGE * (fit.y @ fit.y) * np.vecdot(columns, columns)
            columns, segments = columns[is_large], segments[is_large]
        anchors = np.array([columns, covariance.estimate(columns, _OF_ANCHORS, segments)[0]])
        return cls(probes.approximate(fit.gamma), residuals, anchors, segments, *_sketch(kinship))

    def scorer(self, fit: Fit, segment: int) -> Scorer:
        precision = self.approximate.precision(fit, segment).anchored(
            *self.anchors[:, self.anchor_segments == segment]
        )
        return Scorer(precision, self.residuals[segment], float(fit.y @ self.residuals[segment]))


def _sketch(kinship: Subset) -> tuple[np.ndarray, np.ndarray]:
    assert isinstance(kinship.whole, GenomicKinship)
    variants = kinship.whole.variants
    chosen = evenly(np.flatnonzero(variants.moments.squares >= variants.moments.squares.mean()), _SKETCHED)
    return rounded_calls(variants.genotypes[kinship.rows], chosen), kinship.whole.segment_of[chosen]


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
        return cls(covariance, halves, kinship.whole.half_of, columns, tested, solutions, images)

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
