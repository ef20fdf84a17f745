"""Which variants are scanned, and in what order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.linkage import places, planes, prune
from weald._genotypes.cohort import Genotypes
from weald._pairs.calls import FEWEST, pieces_of
from weald._pairs.chains import chained

_MOST_NEIGHBOURS = 1000  # kept variants that the next are compared with
_WINDOWS, _WIDEST_WINDOW = 500, 64


@dataclass(frozen=True)
class Chosen:
    """Each of the first `anchors` of the `variants` is paired with all that follow it.

    The anchors are in chains, and have `reads` and `follows` as there. `windows` numbers short runs of
    neighbours in the genome.
    """

    variants: np.ndarray
    reads: np.ndarray
    follows: np.ndarray
    windows: np.ndarray

    @classmethod
    def of(cls, genotypes: Genotypes, kept: np.ndarray, listed: np.ndarray, threads: int) -> Self:
        """`kept` and `listed` mark variants. A pair has two that are kept, and one at least is listed."""
        along, windows = np.argsort(places(genotypes.variants), kind="stable"), np.empty(len(kept), np.int32)
        along = along[kept[along]]
        windows[along] = np.arange(len(along)) // np.clip(len(along) // _WINDOWS, 1, _WIDEST_WINDOW)
        anchors, reads, follows = chained(genotypes, along[listed[along]], threads)
        variants = np.append(anchors, np.flatnonzero(kept & ~listed))
        return cls(variants, reads, follows, windows[variants])

    @property
    def anchors(self) -> int:
        return len(self.reads)

    @property
    def pairs(self) -> int:
        return self.anchors * len(self.variants) - self.anchors * (self.anchors + 1) // 2


def can_interact(counts: np.ndarray) -> np.ndarray:
    """Mark the variants with two genotypes that could each fill two cells. `counts` are of ranked calls."""
    return counts[:, 1] >= 2 * FEWEST


def pruned(genotypes: Genotypes, among: np.ndarray, r2: float, window: int) -> np.ndarray:
    """Along the genome, mark each variant that is linked above `r2` to no marked one within `window`."""
    place, variants = places(genotypes.variants), np.flatnonzero(among)
    keep, before = np.zeros(len(among), bool), np.empty(0, np.int64)
    for piece in pieces_of(variants[np.argsort(place[variants], kind="stable")], len(genotypes)):
        both = np.append(before, piece)
        bits, sums = planes(genotypes.select(variants=both).calls(0, len(both)), genotypes)
        kept = both[prune(bits, sums, place[both], len(before), len(genotypes), r2, window)]
        keep[kept] = True
        before = kept[place[kept] >= place[piece[-1]] - window][-_MOST_NEIGHBOURS:]
    return keep
