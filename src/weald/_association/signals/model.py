"""A region's scores X'Py and their matrix X'PX, beside the whole genome's small effects.

The kinship is whole here, so it takes up the small effects on the region's own chromosome. The trait's large
effects elsewhere stay out of it, and the region's own are put back.
"""

from dataclasses import dataclass

import numpy as np

from weald._association.signals.regions import Contig, Region
from weald._genetics.linkage import evenly
from weald._linalg.lapack import cholesky_in_place, invert_lower
from weald._mixed.null_model import TraitNull
from weald._mixed.precision import Factored, LowRank
from weald._random import random_signs
from weald._stats.stepwise import conditional

_MOST_POLYGENIC, _MOST_READ = 256, 6000
_CACHED_CELLS = 1 << 21
_MARGIN = 50  # variants of the kinship, on either side of a region


@dataclass(frozen=True)
class Absorbing:
    """P once the weighted `columns` Z have random effects of variance 1, from the P `without` them.

    `whitening` is the inverse of the Cholesky factor of I + Z'PZ.
    """

    without: LowRank
    columns: np.ndarray
    whitening: np.ndarray

    def gram(self, columns: np.ndarray) -> np.ndarray:
        white = self._whitened(columns)
        return self.without.gram(columns) - white @ white.T

    def times(self, vectors: np.ndarray) -> np.ndarray:
        effects = (self._whitened(vectors) @ self.whitening).astype(np.float32)
        return self.without.times(vectors - effects @ self.columns)

    def _whitened(self, columns: np.ndarray) -> np.ndarray:
        return self.without.products(columns, self.columns) @ self.whitening.T


@dataclass(frozen=True)
class RegionModel:
    trait: TraitNull
    region: Region
    precision: Factored | LowRank | Absorbing

    def statistics(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """X'Py, X'PX and y'Py for some centred columns.

        Heterozygosity is a covariate, if the trait follows it.
        """
        if not (is_used := columns.any(axis=1)).all():  # columns of zeros cost nothing
            scores, gram = np.zeros(len(columns)), np.zeros((len(columns),) * 2)
            scores[is_used], gram[np.ix_(is_used, is_used)], rss = self.statistics(columns[is_used])
            return scores, gram, rss
        cofactors, own, count = self.trait.cofactors, self.region.cofactors, len(columns)
        fit, further = cofactors.fit, [cofactors.effects[own] @ cofactors.columns[own]]
        further += [] if self.trait.heterozygosity is None else [self.trait.heterozygosity]
        roots = fit.projection.sqrt_weights.astype(np.float32)
        weighted, others = (
            columns if (roots == 1).all() else columns * roots,
            np.array(further, np.float32) * roots,
        )
        vectors = np.vstack([fit.residuals, self.precision.times(others)], dtype=np.float32)
        products = np.hstack([vectors @ weighted.T, vectors @ others.T], dtype=float)
        scores, gram = products[0], np.empty((count + len(others),) * 2)
        gram[:count, :count], gram[count:], gram[:, count:] = (
            self.precision.gram(weighted),
            products[1:],
            products[1:].T,
        )
        rss = fit.y @ fit.residuals + 2 * scores[count] + gram[count, count]
        scores, gram, explained = conditional(scores + gram[count], gram, np.arange(count + 1, len(gram)))
        return scores[:count], gram[:count, :count], float(rss - explained)


def with_own_polygenic_effects(
    precision: LowRank, contig: Contig, region: Region, trait: TraitNull
) -> LowRank | Absorbing:
    """P for the whole kinship, from a `precision` that leaves the region's segment out.

    The kinship's variants around the region are added back, by the calls of the tested variants at the same
    places. If they are many, each column is a sum of several with random signs. That has the same covariance
    on average, and errs towards too little absorbed.
    """
    fit, (chosen, variances) = trait.cofactors.fit, _local_variances(contig, region)
    if not len(chosen):
        return precision
    columns = np.empty((min(len(chosen), _MOST_POLYGENIC), len(fit.y)), np.float32)
    scales = np.sqrt(fit.gamma * variances * len(fit.y)) * random_signs(1, len(chosen))[0]
    lacking = -len(chosen) % len(columns)
    chosen = np.pad(chosen, (0, lacking), "edge").reshape(-1, len(columns)).T
    scales = np.pad(scales, (0, lacking)).reshape(-1, len(columns)).T
    step = max(_CACHED_CELLS // (chosen.shape[1] * len(fit.y)), 1)
    for some in (slice(start, start + step) for start in range(0, len(columns), step)):
        own = contig.calls.columns(chosen[some].ravel(), 1).reshape(*chosen[some].shape, -1)
        factors = scales[some] / np.sqrt(np.maximum(np.vecdot(own, own), 1e-9))
        np.matmul(factors.astype(np.float32)[:, None], own, out=columns[some, None])
    columns *= fit.projection.sqrt_precisions.astype(np.float32)
    whitening = np.eye(len(columns)) + precision.gram(columns)
    cholesky_in_place(whitening)
    invert_lower(whitening)
    return Absorbing(precision, columns, whitening)


def _local_variances(contig: Contig, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """The tested variants around the region that are in the kinship, and each one's share of it.

    No other variant may stand in for one that is not tested. It would seem to absorb effects that the true
    kinship leaves, and so make false signals.
    """
    sites, shares = contig.kinship_sites, contig.kinship_shares
    low, high = np.searchsorted(sites, contig.positions[region.members[[0, -1]]])
    margin = max((high - low) // 4, _MARGIN)
    sites, shares = (own[max(low - margin, 0) : high + margin + 1] for own in (sites, shares))
    near = np.flatnonzero(np.isin(contig.positions, sites))
    places, place_of = np.unique(contig.positions[near], return_inverse=True)
    is_tested, squares = np.isin(sites, places), contig.rows["squares"][near].astype(float)
    of_places = np.bincount(np.searchsorted(places, sites[is_tested]), shares[is_tested], len(places))
    variances = squares * (of_places / np.bincount(place_of, squares, len(places)))[place_of]
    kept = evenly(np.arange(len(near)), _MOST_READ)
    return near[kept], variances[kept] * len(near) / max(len(kept), 1)
