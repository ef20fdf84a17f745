"""A region's scores X'Py and their matrix X'PX, beside the whole genome's small effects.

The kinship is whole here, so it takes up the small effects on the region's own chromosome. The trait's large
effects elsewhere stay out of it, and the region's own are put back.
"""

from dataclasses import dataclass, replace

import numpy as np

from weald._association.signals.regions import Contig, Region
from weald._genetics.linkage import evenly
from weald._mixed.null_model import TraitNull
from weald._mixed.precision import Factored, LowRank
from weald._stats.stepwise import conditional

_MOST_POLYGENIC = 192


@dataclass(frozen=True)
class RegionModel:
    trait: TraitNull
    region: Region
    precision: Factored | LowRank

    def statistics(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """X'Py, X'PX and y'Py for some centred columns.

        Heterozygosity is a covariate, if the trait follows it.
        """
        cofactors, own, count = self.trait.cofactors, self.region.cofactors, len(columns)
        fit, further = cofactors.fit, [cofactors.effects[own] @ cofactors.columns[own]]
        further += [] if self.trait.heterozygosity is None else [self.trait.heterozygosity]
        weighted = np.vstack([columns, *further], dtype=np.float32)
        weighted *= fit.projection.sqrt_weights.astype(np.float32)
        gram, scores = (
            self.precision.gram(weighted),
            (weighted @ fit.residuals.astype(np.float32)).astype(float),
        )
        rss = fit.y @ fit.residuals + 2 * scores[count] + gram[count, count]
        scores, gram, explained = conditional(scores + gram[count], gram, np.arange(count + 1, len(gram)))
        return scores[:count], gram[:count, :count], float(rss - explained)


def with_own_polygenic_effects(
    precision: LowRank,
    contig: Contig,
    region: Region,
    trait: TraitNull,
    sites: np.ndarray,
    shares: np.ndarray,
) -> LowRank:
    """P for the whole kinship, from a `precision` that leaves the region's segment out.

    The kinship's variants there lie at the `sites`, with these `shares` of it. Each lends its share to the
    nearest of some tested variants around the region, which stand in for them.
    """
    first, last = region.members[[0, -1]]
    margin = max((last - first) // 4, 16)
    chosen = evenly(
        np.arange(max(first - margin, 0), min(last + margin + 1, len(contig.variants))), _MOST_POLYGENIC
    )
    positions, fit = contig.positions[chosen], trait.cofactors.fit
    is_inside = (positions[0] <= sites) & (sites <= positions[-1])
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, sites[is_inside])
    variances = fit.gamma * np.bincount(nearest, shares[is_inside], len(chosen))
    if not variances.any():
        return precision
    (columns,) = contig.columns(trait, chosen[variances > 0], 1)
    scales = np.sqrt(variances[variances > 0] * columns.shape[1] / np.vecdot(columns, columns))
    columns *= scales.astype(np.float32)[:, None]
    columns *= fit.projection.sqrt_precisions.astype(np.float32)
    whitening = np.linalg.inv(np.linalg.cholesky(np.eye(len(columns)) + precision.gram(columns)))
    corrections = precision.times(whitening.astype(np.float32) @ columns)
    return replace(precision, corrections=corrections, signs=-np.ones(len(columns)))
