"""Which variants are scanned, and in what order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genetics.linkage import places, planes, prune
from weald._genotypes.cohort import Genotypes
from weald._pairs.calls import FEWEST, pieces_of
from weald._pairs.chains import Chains, chained

_MOST_NEIGHBOURS = 1000  # kept variants that the next are compared with
_WINDOWS, _WIDEST_WINDOW = 500, 64


@dataclass(frozen=True)
class Chosen:
    """Each of the first `anchors` of the `variants` is paired with all that follow it.

    The anchors are in chains, and have `reads` and `follows` as there. `windows` numbers short runs of
    neighbours in the genome. So many `copies` of other variants are left out, since their scores are those
    others'. They still count among the `pairs`.
    """

    variants: np.ndarray
    reads: np.ndarray
    follows: np.ndarray
    windows: np.ndarray
    pairs: int
    copies: int

    @classmethod
    def of(
        cls, genotypes: Genotypes, kept: np.ndarray, listed: np.ndarray, window: int, threads: int
    ) -> Self:
        """`kept` and `listed` mark variants. A pair has two that are kept, and one at least is listed.

        A copy lies within `window` of the variant that stands for it.
        """
        along, windows = np.argsort(places(genotypes.variants), kind="stable"), np.empty(len(kept), np.int32)
        along = along[kept[along]]
        windows[along] = np.arange(len(along)) // np.clip(len(along) // _WINDOWS, 1, _WIDEST_WINDOW)
        chains, others = chained(genotypes, along[listed[along]], threads), np.flatnonzero(kept & ~listed)
        count, is_copy = len(chains.variants), _are_copies(genotypes, chains, window)
        anchors, reads, follows = (own[~is_copy] for own in chains)
        variants, pairs = np.append(anchors, others), count * (count - 1) // 2 + count * len(others)
        return cls(variants, reads, follows, windows[variants], pairs, int(is_copy.sum()))

    @property
    def anchors(self) -> int:
        return len(self.reads)


def _are_copies(genotypes: Genotypes, chains: Chains, window: int) -> np.ndarray:
    """Mark the variants whose ranked calls are complete, and the same as those of a near one before them."""
    first = chains.variants[np.maximum.accumulate(np.arange(len(chains.reads)) * (chains.reads > 0))]
    place, is_complete = places(genotypes.variants), genotypes.stats().missing == 0
    is_near = np.abs(place[chains.variants] - place[first]) <= window
    return (chains.reads == 0) & is_near & is_complete[chains.variants] & is_complete[first]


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
