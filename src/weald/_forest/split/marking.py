"""Which side of a block's split each of a node's members is on, as a bit: see `Splits`."""

from typing import Any

import numpy as np

from weald._jit import device_function, inline
from weald._kernels.arrays import Block, Pointer
from weald._kernels.sample_lists import LEAD_MEMBERS, WEIGHT_BITS
from weald._kernels.vectors import LINE, int64, pointer, prefetch


@device_function
def _mark_members(
    column: Pointer, bit: int, members: Pointer, count: int, source: Pointer, is_copy: bool, sides: Pointer
) -> None:
    for byte in range((count + 7) >> 3):
        gathered = 0
        prefetch(members, 8 * byte + LEAD_MEMBERS)
        for i in range(8):
            sample = int64(members[8 * byte + i]) >> WEIGHT_BITS
            gathered |= int64(column[(int64(source[sample]) if is_copy else sample) * LINE]) << 8 * i
        sides[byte] = (gathered >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56


@inline
def mark_sides(level: Any, block: Block, nodes: Pointer, count: int) -> None:
    """Mark `nodes`, whose best split so far is in this block, while its lines are at hand."""
    members, bounds, width = pointer(level.members, 0), pointer(level.bounds, 0), level.bounds.shape[1]
    for i in range(-2, count):
        if i + 2 < count:
            soon = pointer(bounds, nodes[i + 2] * width)
            prefetch(pointer(level.sides, 0), level.side_starts[np.uint64(nodes[i + 2])])
            for at in range(soon[0], min(soon[width - 1], soon[0] + LEAD_MEMBERS), LINE // 4):
                prefetch(members, at)
        if i >= 0:
            node = np.uint64(nodes[i])
            search, own = level.searches[node], pointer(bounds, nodes[i] * width)
            column, bit = pointer(block, search.candidate & 63), search.candidate >> 6
            source, sides = pointer(level.sources[-1], 0), pointer(level.sides, level.side_starts[node])
            is_copy = search.feature >= level.features
            _mark_members(
                column, bit, pointer(members, own[0]), own[width - 1] - own[0], source, is_copy, sides
            )
