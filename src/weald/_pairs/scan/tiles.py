"""The scan, cut into tiles: some blocks of anchors, against some blocks of partners.

The variants alone decide the tiles and their order, so a checkpoint serves any engine and memory limit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._kernels.planes import BLOCK
from weald._pairs.choosing import Chosen

_MOST_ANCHOR_BLOCKS, _PARTNER_BLOCKS = 12, 320
_MOST_LISTED = 4 << 20  # in a tile's lists, unless one block has more
_OVERHEAD = 400  # an anchor's other work in a block, as a number of carriers
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class Tiles:
    """`spans` [tiles, 4] give the blocks of anchors and of partners, each as a start and a stop.

    `costs` are in proportion to the time. Long and short tiles are mixed, so that any few show the pace.
    `most_listed` is about the length of a tile's lists of carriers, at most.
    """

    spans: np.ndarray
    costs: np.ndarray
    most_listed: int

    @classmethod
    def of(cls, chosen: Chosen) -> Self:
        starts, blocks = np.arange(0, chosen.anchors, BLOCK), -(-len(chosen.variants) // BLOCK)
        work = np.add.reduceat(chosen.reads + _OVERHEAD, starts)
        spans, costs, first, most = [], [], 0, 0
        while first < len(starts):
            sums = np.cumsum(work[first : first + _MOST_ANCHOR_BLOCKS])
            stop = first + max(int(np.searchsorted(sums, _MOST_LISTED)), 1)
            edges = np.linspace(first, blocks, -(-(blocks - first) // _PARTNER_BLOCKS) + 1).astype(np.int64)
            spans.append(np.column_stack(np.broadcast_arrays(first, stop, edges[:-1], edges[1:])))
            visits = edges[1:, None] - np.maximum(edges[:-1, None], np.arange(first, stop))
            costs.append(np.maximum(visits, 0) @ work[first:stop])
            first, most = stop, max(most, int(sums[stop - first - 1]))
        mixed = np.argsort(np.arange(sum(map(len, spans))) * _GOLDEN % 1, kind="stable")
        return cls(np.vstack(spans)[mixed], np.concatenate(costs)[mixed].astype(float), most)

    def __len__(self) -> int:
        return len(self.spans)
