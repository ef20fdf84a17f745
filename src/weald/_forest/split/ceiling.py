"""The best score that a small node's values allow. Once a split reaches it, only a tie can win."""

import numpy as np

from weald._jit import device_function
from weald._kernels.arrays import Pointer
from weald._kernels.sample_lists import MAX_WEIGHT
from weald._kernels.vectors import float_bits, int64

EXACT_SIZE = 64  # up to this weight, a gap has no rounding, and no worse split can round up to the best
FEW_MEMBERS = 14  # more can be divided in so many ways that the best is seldom among the candidates


@device_function
def regression_ceiling(members: Pointer, quantised: Pointer, count: int, size: int, total: int) -> int:
    """The bits of the best score of a cut in the trait's order. No other way to divide them is as good."""
    n, whole, top = np.float32(size), np.float32(total), np.float32(0)
    for i in range(count):
        weight, amount, own = 0, 0, int64(members[i]) & MAX_WEIGHT
        for k in range(count):
            other = int64(members[k]) & MAX_WEIGHT
            is_lower = quantised[k] * own <= quantised[i] * other
            weight, amount = weight + other * is_lower, amount + quantised[k] * is_lower
        t = np.float32(weight)
        gap = np.float32(amount) * n - t * whole
        score = gap * gap / (t * (n - t))
        top = score if score > top else top
    return float_bits(top)
