"""The counting kernel: for each of a line's 512 bits, the weight of a run's samples that have it.

Lines are summed with carry-save adders, so each instruction serves a whole vector of variants.
"""

from typing import Any

import numpy as np

from weald._forest.bits import transpose_bits
from weald._forest.entries import GROUP, ONES, TWOS
from weald._forest.planes import store_eight
from weald._forest.vectors import LANES, LINE, ints, load_ints, load_words, pointer, store, words
from weald._jit import inline, routine

CANDIDATES = 8 * LINE
BYTE_GROUPS = 15  # as many groups, each of weight 16, as a byte can count


@inline
def _add(total: Any, a: Any, b: Any) -> Any:
    odd = total ^ a
    return odd ^ b, (total & a) | (odd & b)


@inline
def _add_lines(total: Any, block: Any, samples: Any, at: int) -> Any:
    first, second = np.int64(samples[at]) * LINE, np.int64(samples[at + 1]) * LINE
    return _add(total, load_words(block, first), load_words(block, second))


@inline
def _add_half_group(p0: Any, p1: Any, p2: Any, block: Any, ones: Any, twos: Any) -> Any:
    p0, a = _add_lines(p0, block, ones, 0)
    p0, b = _add_lines(p0, block, ones, 2)
    p1, a = _add(p1, a, b)
    p1, b = _add_lines(p1, block, twos, 0)
    p2, carry = _add(p2, a, b)
    return p0, p1, p2, carry


@routine
def count_bytes(block: Any, ones: Any, twos: Any, groups: int, out: Any) -> None:
    """Count up to `BYTE_GROUPS` groups. Bit j of a line's byte b is counted in `out[64j + b]`."""
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = words(0)
    for _ in range(groups):
        p0, p1, p2, a = _add_half_group(p0, p1, p2, block, ones, twos)
        p0, p1, p2, b = _add_half_group(p0, p1, p2, block, pointer(ones, ONES // 2), pointer(twos, TWOS // 2))
        p3, carry = _add(p3, a, b)
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
        ones, twos = pointer(ones, ONES), pointer(twos, TWOS)
    store_eight(out, 0, LINE, transpose_bits((p0, p1, p2, p3, p4, p5, p6, p7)))


@routine
def count_run(block: Any, run: Any, shift: int, fresh: bool, spare: Any, totals: Any) -> int:
    """Add a run's counts, times 2**shift, to `totals`, or to nothing if `fresh`. Return its length."""
    groups = np.int64(run[0])
    for first in range(0, max(groups, 1 if fresh else 0), BYTE_GROUPS):
        ones, twos = pointer(run, 1 + ONES * first), pointer(run, 1 + ONES * groups + TWOS * first)
        count_bytes(block, ones, twos, min(groups - first, BYTE_GROUPS), spare)
        if fresh and first == 0:
            for at in range(0, CANDIDATES, LANES):
                store(totals, at, load_ints(spare, at))
        else:
            for at in range(0, CANDIDATES, LANES):
                store(totals, at, load_ints(totals, at) + (load_ints(spare, at) << ints(shift)))
    return 1 + GROUP * groups
