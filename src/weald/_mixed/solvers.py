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
from weald._mixed.covariance import cholesky
from weald._mixed.fitting import Fit
from weald._mixed.kinship import GenomicKinship, Kinship, Subset
from weald._mixed.precision import Factored, LowRank, Scorer
from weald._mixed.ratios import Approximate, Probes
from weald._mixed.segments import Segments

MOST_EXACT = 2000
_SKETCHED = 512
_OF_RESIDUALS, _OF_ANCHORS = 4e-5, 2e-3
"""The share of y'Py or x'Px that a solve may leave. The first moves a z by about its root."""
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
        probes: Probes,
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


def has_factor(solver: Exact | Iterative | Approximate) -> bool:
    """A factor is large, so such a solver stays in this process and serves one trait at a time."""
    return isinstance(solver, Exact) and solver.kinship is not None


def _sketch(kinship: Subset) -> tuple[np.ndarray, np.ndarray]:
    assert isinstance(kinship.whole, GenomicKinship)
    variants = kinship.whole.variants
    chosen = evenly(np.flatnonzero(variants.moments.squares >= variants.moments.squares.mean()), _SKETCHED)
    return rounded_calls(variants.genotypes[kinship.rows], chosen), kinship.whole.segment_of[chosen]
