"""Which side of a block's split each of a node's rows is on, as a bit: see `Splits`."""

from typing import Any

import numpy as np

from weald._forest.rows import LEAD_ROWS, WEIGHT_BITS
from weald._forest.vectors import LINE, int64, pointer, prefetch
from weald._jit import inline, routine


@routine
def _mark_rows(column: Any, bit: int, rows: Any, count: int, source: Any, shadow: bool, sides: Any) -> None:
    for byte in range((count + 7) >> 3):
        gathered = 0
        prefetch(rows, 8 * byte + LEAD_ROWS)
        for i in range(8):
            sample = int64(rows[8 * byte + i]) >> WEIGHT_BITS
            gathered |= int64(column[(int64(source[sample]) if shadow else sample) * LINE]) << 8 * i
        sides[byte] = (gathered >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56


@inline
def mark_sides(level: Any, block: Any, nodes: Any, count: int) -> None:
    """Mark `nodes`, whose best split so far is in this block, while its lines are at hand."""
    rows, bounds, width = pointer(level.rows, 0), pointer(level.bounds, 0), level.bounds.shape[1]
    for i in range(-2, count):
        if i + 2 < count:
            soon = pointer(bounds, nodes[i + 2] * width)
            prefetch(pointer(level.sides, 0), level.side_starts[np.uint64(nodes[i + 2])])
            for at in range(soon[0], min(soon[width - 1], soon[0] + LEAD_ROWS), LINE // 4):
                prefetch(rows, at)
        if i >= 0:
            node = np.uint64(nodes[i])
            search, own = level.searches[node], pointer(bounds, nodes[i] * width)
            column, bit = pointer(block, search.candidate & 63), search.candidate >> 6
            source, sides = pointer(level.sources[-1], 0), pointer(level.sides, level.side_starts[node])
            shadow = search.feature >= level.features
            _mark_rows(column, bit, pointer(rows, own[0]), own[width - 1] - own[0], source, shadow, sides)
