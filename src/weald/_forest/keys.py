"""The generator of `weald._random` for kernels, and what each draw from a node's key is for."""

from typing import Any

import numpy as np

from weald._jit import inline
from weald._random import FIRST_MULTIPLIER, GOLDEN, SECOND_MULTIPLIER

# Counters 0 and 1 give the keys of the node's children.
FIRST_BLOCK, BLOCK_STEP, LANE_ORDER, LANE_OFFSET, COLUMN_SHARE, COLUMNS, PRIORITY, TIE, VOTE, BAG = range(
    2, 12
)
LOW_HALF = 0xFFFFFFFF
_HASH_MASK = 0x7FFFFFFF


@inline
def draw(key: Any, counter: int) -> Any:
    x = np.uint64(key) + np.uint64(counter + 1) * GOLDEN
    x = (x ^ (x >> np.uint64(30))) * FIRST_MULTIPLIER
    x = (x ^ (x >> np.uint64(27))) * SECOND_MULTIPLIER
    return x ^ (x >> np.uint64(31))


@inline
def below(key: Any, counter: int, bound: int) -> Any:
    """A number from 0 to `bound` - 1, for a bound under 2**32: the draw's share of 2**64, scaled."""
    x, half, scale = draw(key, counter), np.uint64(32), np.uint64(bound)
    return np.int64(((x >> half) * scale + ((x & np.uint64(LOW_HALF)) * scale >> half)) >> half)


@inline
def priority(key: Any, unit: int, shadow: int, is_block: bool) -> Any:
    """Settles ties between blocks or columns at a node. No two get the same 32 bits.

    A block comes before a column: it stands for many tied variants, so even odds would favour the column.
    """
    x = (np.int64(draw(key, PRIORITY)) + 2 * unit + shadow) * 0x7FEB352D & _HASH_MASK
    x = (x ^ x >> 15) * 0x846CA68B & _HASH_MASK
    return np.int64(is_block) << 31 | x ^ x >> 16
