"""Sample lists: weighted samples, laid out so that the counting kernel can add them without a branch.

A list is a number of groups, then the groups: each has eight samples of weight one, and four of weight two.
A sample is written as the offset of its line in a block. An empty sample pads the groups.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.arrays import Pointer, SampleList, Words
from weald._kernels.avx512 import AVX512, compress, lanes_above, load_lanes, store_lanes
from weald._kernels.vectors import LANES, LINE, count_ones, int64, ints, prefetch

WEIGHT_BITS = 8  # see `Members`
MAX_WEIGHT = 2**WEIGHT_BITS - 1
LEAD_MEMBERS = 192  # are fetched ahead of their use
ONES, TWOS = 8, 4
GROUP = ONES + TWOS
OFFSET_UNIT = 8  # bytes in a unit of offset, which is the most that an x86 address can scale by
PER_LINE = LINE // OFFSET_UNIT


@inline
def _list_singly(
    members: Pointer, amounts: Pointer, count: int, mask: int, ones: Pointer, twos: Pointer
) -> Any:
    """List a member in `ones` if its weight is odd, and in `twos` for the rest. Return both lengths."""
    single, double = 0, 0
    for i in range(count):
        prefetch(members, i + LEAD_MEMBERS)
        sample, weight = (int64(members[i]) >> WEIGHT_BITS) * PER_LINE, int64(amounts[i]) & mask
        ones[single] = twos[double] = twos[double + 1] = sample
        if weight > 5:
            for extra in range(2, weight >> 1):
                twos[double + extra] = sample
        single += weight & 1
        double += weight >> 1
    return single, double


@inline
def append(out: SampleList, length: int, samples: Words, chosen: int) -> Any:
    store_lanes(out, length, compress(samples, chosen), -1)
    return length + count_ones(chosen)


@inline
def _list_vectors(
    members: Pointer, amounts: Pointer, count: int, mask: int, ones: Pointer, twos: Pointer
) -> Any:
    """As `_list_singly`, in another order."""
    single, double = 0, 0
    for i in range(0, count, LANES):
        prefetch(members, i + LEAD_MEMBERS)
        present = (1 << min(count - i, LANES)) - 1
        samples = (load_lanes(members, i, present) >> ints(WEIGHT_BITS)) * ints(PER_LINE)
        weights = load_lanes(amounts, i, present) & ints(mask)
        single = append(ones, single, samples, lanes_above(weights & ints(1), ints(0)))
        double = append(twos, double, samples, lanes_above(weights, ints(1)))
        listed = 2
        while True:
            double = append(twos, double, samples, lanes_above(weights, ints(listed + 1)))
            listed += 2
            if not lanes_above(weights, ints(listed + 1)):
                break
    return single, double


@device_function
def write_list(
    members: Pointer,
    amounts: Pointer,
    count: int,
    mask: int,
    filler: int,
    out: SampleList,
    spare: tuple[Pointer, Pointer],
) -> int:
    """Write a list in which each member weighs the bits `mask` of its amount, and return its length."""
    ones, twos = spare
    if AVX512:
        single, double = _list_vectors(members, amounts, count, mask, ones, twos)
    else:
        single, double = _list_singly(members, amounts, count, mask, ones, twos)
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
