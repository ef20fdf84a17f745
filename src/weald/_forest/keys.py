"""What each random draw from a node's key is for."""

from typing import Any

import numpy as np

from weald._jit import inline
from weald._kernels.arrays import Key
from weald._kernels.draws import draw

# Counters 0 and 1 give the keys of the node's children.
FIRST_BLOCK, BLOCK_STEP, LANE_ORDER, LANE_OFFSET, COLUMN_SHARE, COLUMNS = range(2, 8)
PRIORITY, TIE, VOTE, BAG, ROUNDING = range(8, 13)
_HASH_MASK = 0x7FFFFFFF


@inline
def priority(key: Key, unit: int, is_copy: int, is_block: bool) -> Any:
    """Settles ties between blocks or columns at a node. No two get the same 32 bits.

    A block comes before a column: it stands for many tied variants, so even odds would favour the column.
    """
    x = (np.int64(draw(key, PRIORITY)) + 2 * unit + is_copy) * 0x7FEB352D & _HASH_MASK
    x = (x ^ x >> 15) * 0x846CA68B & _HASH_MASK
    return np.int64(is_block) << 31 | x ^ x >> 16
