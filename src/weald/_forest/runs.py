"""Runs: weighted samples, listed so that the counting kernel can add them without a branch.

A run is a number of groups, then the groups: each has eight samples of weight one, and four of weight two.
An empty sample pads them.
"""

from typing import Any

from weald._forest.avx512 import compress, has_avx512, lanes_above, load_lanes, store_lanes
from weald._forest.rows import LEAD_ROWS, WEIGHT_BITS
from weald._forest.vectors import LANES, LINE, count_ones, int64, ints, prefetch
from weald._jit import inline, routine

ONES, TWOS = 8, 4
GROUP = ONES + TWOS
AHEAD = 3 * GROUP  # counting may fetch lines this far ahead, and reads as many entries past a run's end
LEAD = 6 * GROUP  # and up to this many of a node's first lines are fetched while the node before is scored
ENTRY_BYTES = 8  # an entry is its sample's offset in a block, in the largest unit that x86 addresses scale by
PER_LINE = LINE // ENTRY_BYTES


@inline
def _list_singly(rows: Any, amounts: Any, count: int, mask: int, ones: Any, twos: Any) -> Any:
    """List each row once in `ones` if its weight is odd, and in `twos` for the rest. Return both lengths."""
    single, double = 0, 0
    for i in range(count):
        prefetch(rows, i + LEAD_ROWS)
        sample, weight = (int64(rows[i]) >> WEIGHT_BITS) * PER_LINE, int64(amounts[i]) & mask
        ones[single] = twos[double] = twos[double + 1] = sample
        if weight > 5:
            for extra in range(2, weight >> 1):
                twos[double + extra] = sample
        single += weight & 1
        double += weight >> 1
    return single, double


@inline
def _append(out: Any, length: int, samples: Any, chosen: int) -> Any:
    store_lanes(out, length, compress(samples, chosen), -1)
    return length + count_ones(chosen)


@inline
def _list_vectors(rows: Any, amounts: Any, count: int, mask: int, ones: Any, twos: Any) -> Any:
    """As `_list_singly`, in another order."""
    single, double = 0, 0
    for i in range(0, count, LANES):
        prefetch(rows, i + LEAD_ROWS)
        present = (1 << min(count - i, LANES)) - 1
        samples = (load_lanes(rows, i, present) >> ints(WEIGHT_BITS)) * ints(PER_LINE)
        weights = load_lanes(amounts, i, present) & ints(mask)
        single = _append(ones, single, samples, lanes_above(weights & ints(1), ints(0)))
        double = _append(twos, double, samples, lanes_above(weights, ints(1)))
        listed = 2
        while True:
            double = _append(twos, double, samples, lanes_above(weights, ints(listed + 1)))
            listed += 2
            if not lanes_above(weights, ints(listed + 1)):
                break
    return single, double


@routine
def write_run(rows: Any, amounts: Any, count: int, mask: int, filler: int, out: Any, spare: Any) -> int:
    """Write a run in which each row weighs the bits `mask` of its amount, and return its length."""
    ones, twos = spare
    if has_avx512():
        single, double = _list_vectors(rows, amounts, count, mask, ones, twos)
    else:
        single, double = _list_singly(rows, amounts, count, mask, ones, twos)
    groups = max((single + 2 * double + 2 * ONES - 1) // (2 * ONES), (single + ONES - 1) // ONES)
    for i in range(TWOS * groups, double):
        ones[single] = ones[single + 1] = twos[i]
        single += 2
    for i in range(single, ONES * groups):
        ones[i] = filler * PER_LINE
    for i in range(double, TWOS * groups):
        twos[i] = filler * PER_LINE
    out[0] = groups
    for group in range(groups):
        for i in range(ONES):
            out[1 + GROUP * group + i] = ones[ONES * group + i]
        for i in range(TWOS):
            out[1 + GROUP * group + ONES + i] = twos[TWOS * group + i]
    return 1 + GROUP * groups
