"""Which variants are scanned, and in what order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.linkage import places, planes, prune
from weald._genotypes.cohort import Genotypes
from weald._pairs.calls import FEWEST, pieces_of

_MOST_NEIGHBOURS = 1000  # kept variants that the next are compared with
_WINDOWS, _WIDEST_WINDOW = 500, 64


@dataclass(frozen=True)
class Chosen:
    """Each of the first `anchors` of the `variants` is paired with all that follow it.

    The scan reads an anchor's `carriers`, so the variants with the fewest come first. `windows` numbers short
    runs of neighbours in the genome.
    """

    variants: np.ndarray
    anchors: int
    carriers: np.ndarray
    windows: np.ndarray

    @classmethod
    def of(cls, genotypes: Genotypes, counts: np.ndarray, kept: np.ndarray, listed: np.ndarray) -> Self:
        """`kept` and `listed` mark variants. A pair has two that are kept, and one at least is listed."""
        variants, carriers = np.flatnonzero(kept), counts[:, 1] + counts[:, 2]
        variants = variants[np.lexsort((carriers[variants], ~listed[variants]))]
        along = np.argsort(np.lexsort((variants, places(genotypes.variants)[variants])))
        width = int(np.clip(len(variants) // _WINDOWS, 1, _WIDEST_WINDOW))
        windows = (along // width).astype(np.int32)
        return cls(variants, int(np.count_nonzero(listed & kept)), carriers[variants], windows)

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
