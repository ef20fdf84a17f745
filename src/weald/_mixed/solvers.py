"""A trait's P and Py with a segment of the genome left out. Its samples and the segments choose the solver.

The exact one factors V for each segment. The iterative one solves for Py, and approximates P: along A's
leading eigenvectors as it is there, and elsewhere by a variance ratio, as BOLT-LMM does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.linkage import evenly
from weald._linalg.coding import Coding
from weald._mixed.covariance import Covariance, Eigenvectors, cholesky
from weald._mixed.fitting import TOLERANCE, Fit
from weald._mixed.kinship import GenomicKinship, Kinship, Subset
from weald._mixed.precision import Factored, LowRank, Scorer
from weald._random import random_signs

MOST_EXACT = 2000
_PROBES, _VARIANTS_A_PROBE = 8, 32
_RATIO_TOLERANCE = 0.03  # its square bounds the error of x'Px, as a share of x'x


def is_exact(kinship: Kinship, samples: int) -> bool:
    return kinship.is_dense and (samples <= MOST_EXACT or not kinship.segments.left_out.any())


@dataclass(frozen=True)
class Exact:
    """Without a kinship the samples are unrelated."""

    kinship: Kinship | None

    def scorer(self, fit: Fit, segment: int) -> Scorer:
        if self.kinship is None:
            return Scorer.of(LowRank.unrelated(fit.projection), fit.y)
        factor = cholesky(self.kinship, fit.projection.sqrt_weights, fit.gamma, segment)
        return Scorer.of(Factored.of(factor.astype(np.float32, copy=False), fit.projection), fit.y)


@dataclass(frozen=True)
class Iterative:
    """`residuals` has a row for each segment, and `half_of` names the `halves` that serve each.

    `ratios` are those for ALT counts, and for what else a variant's genotypes hold.
    """

    residuals: np.ndarray
    halves: list[Eigenvectors]
    half_of: np.ndarray
    ratios: np.ndarray

    @classmethod
    def of(cls, fit: Fit, kinship: Subset, eigenvectors: list[Eigenvectors], is_whole: bool) -> Self:
        """With `is_whole`, only variants outside the kinship's segments will be tested."""
        *halves, both = eigenvectors
        whole, covariance = kinship.whole, Covariance(kinship, fit.projection, fit.gamma, both)
        assert isinstance(whole, GenomicKinship)
        residuals = np.tile(fit.residuals, (len(whole.scales), 1))
        if not is_whole:  # each differs little from the whole kinship's, and so starts from that
            roots = fit.projection.sqrt_weights
            images = fit.projection(roots * kinship.for_each_segment(roots * fit.residuals))
            misses, segments = fit.y - residuals - fit.gamma * images, np.arange(len(residuals))
            residuals = covariance.improve(residuals, misses, fit.y, TOLERANCE, segments)
        return cls(residuals, halves, whole.half_of, _ratios(covariance, kinship, halves))

    def scorer(self, fit: Fit, segment: int) -> Scorer:
        own, (ratio, dominance_ratio) = self.halves[self.half_of[segment]], self.ratios.tolist()
        excess = _along(own, fit.gamma, segment) - ratio * np.eye(len(own.vectors))
        precision = LowRank(fit.projection, own.vectors, excess, ratio, dominance_ratio)
        return Scorer(precision, self.residuals[segment], float(fit.y @ self.residuals[segment]))


def _along(eigenvectors: Eigenvectors, gamma: float, segment: int) -> np.ndarray:
    """P within the eigenvectors."""
    return np.linalg.inv(np.eye(len(eigenvectors.vectors)) + gamma * eigenvectors.within[segment])


def _ratios(covariance: Covariance, kinship: Subset, halves: list[Eigenvectors]) -> np.ndarray:
    """x'Px over x'x outside the eigenvectors, as a mean over variants of the kinship.

    A probe is a sum of one segment's variants with random signs, so one solve measures them all. The kinship
    takes more from ALT counts than from what else the genotypes hold, so each has its own probes. Without
    variants to show a ratio it is 1, which errs on the safe side.
    """
    whole, projection = kinship.whole, covariance.projection
    assert isinstance(whole, GenomicKinship)
    genotypes, probes = whole.variants.genotypes, []
    segments = whole.segment_of[evenly(np.arange(len(whole.segment_of)), _PROBES)]
    for number, segment in enumerate(segments):
        own = np.flatnonzero(whole.segment_of == segment)
        chosen = evenly(np.roll(own, number), _VARIANTS_A_PROBE)
        calls = genotypes.select(variants=chosen).calls(0, len(chosen))
        columns = (
            Coding.of(genotypes).columns(calls, len(genotypes), kinship.rows, 2) * projection.sqrt_weights
        )
        probes.append(random_signs(1, len(chosen))[0] @ _orthonormal_pairs(projection(columns)))
    flat, tested = np.vstack(probes), segments.repeat(2)
    exact = np.vecdot(flat, covariance.solve(flat, _RATIO_TOLERANCE, tested, rough=True))
    outside = np.vecdot(flat, flat)
    for at, segment in enumerate(tested):
        half = halves[whole.half_of[segment]]
        loads = half.vectors @ flat[at]
        exact[at] -= loads @ _along(half, covariance.gamma, segment) @ loads
        outside[at] -= loads @ loads
    exact, outside = exact.reshape(-1, 2).sum(axis=0), outside.reshape(-1, 2).sum(axis=0)
    return np.clip(np.divide(exact, outside, out=np.ones(2), where=outside > 1), 0.01, 1)


def _orthonormal_pairs(columns: np.ndarray) -> np.ndarray:
    """Each variant's first column, and what that leaves of its second, at length 1 or else 0."""
    floors = 1e-3 * np.linalg.norm(columns, axis=2, keepdims=True) + 1e-6
    for at in range(2):
        columns[at] -= at * np.vecdot(columns[at], columns[0])[:, None] * columns[0]
        lengths = np.linalg.norm(columns[at], axis=1, keepdims=True)
        columns[at] *= np.where(lengths > floors[at], 1 / np.maximum(lengths, 1e-6), 0)
    return columns
