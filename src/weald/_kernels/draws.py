"""The generator of `weald._random`, for kernels."""

from typing import Any

import numpy as np

from weald._jit import inline
from weald._kernels.arrays import Key
from weald._random import FIRST_MULTIPLIER, GOLDEN, SECOND_MULTIPLIER

LOW_HALF = 0xFFFFFFFF


@inline
def draw(key: Key, counter: int) -> Any:
    x = np.uint64(key) + np.uint64(counter + 1) * GOLDEN
    x = (x ^ (x >> np.uint64(30))) * FIRST_MULTIPLIER
    x = (x ^ (x >> np.uint64(27))) * SECOND_MULTIPLIER
    return x ^ (x >> np.uint64(31))


@inline
def below(key: Key, counter: int, bound: int) -> Any:
    """A number from 0 to `bound` - 1, for a bound under 2**32: the draw's share of 2**64, scaled."""
    x, half, scale = draw(key, counter), np.uint64(32), np.uint64(bound)
    return np.int64(((x >> half) * scale + ((x & np.uint64(LOW_HALF)) * scale >> half)) >> half)
