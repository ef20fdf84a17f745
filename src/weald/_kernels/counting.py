"""The counting kernel: for each of a line's 512 bits, the weight of a list's samples that have it.

Lines are summed with carry-save adders, so each instruction serves a whole vector of variants.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.adders import add_four, add_pair, add_pairs
from weald._kernels.arrays import Ahead, Block, ByteCounts, Counts, SampleList, Words
from weald._kernels.planes import store_eight
from weald._kernels.sample_lists import GROUP, OFFSET_UNIT, ONES
from weald._kernels.shorts import SHORT_LANES, load_shorts, shorts, widen
from weald._kernels.transposing import transpose_bits
from weald._kernels.vectors import (
    LANES,
    LINE,
    int64,
    load_ints,
    load_words,
    noinline,
    pointer,
    prefetch,
    store,
    words,
)

CANDIDATES = 8 * LINE
BYTE_WEIGHT = 255
BYTE_GROUPS = BYTE_WEIGHT // (2 * ONES)
PARTS = 8  # a heavy list is counted in parts that fit a byte, and this many parts are summed at once


@inline
def _line(block: Block, group: SampleList, at: int) -> Any:
    return load_words(block, int64(group[at]) * OFFSET_UNIT)


@inline
def _add_lines(total: Words, block: Block, group: SampleList, at: int) -> Any:
    a, b = _line(block, group, at), _line(block, group, at + 1)
    return add_four(total, a, b, _line(block, group, at + 2), _line(block, group, at + 3))


@inline
def _add_group(p0: Words, p1: Words, p2: Words, block: Block, group: SampleList, ahead: Ahead) -> Any:
    """Add a group to the three lowest planes, which leaves a pair of weight eight."""
    to_lines, to_lists = ahead
    prefetch(group, to_lists)
    if to_lines:
        for i in range(GROUP):
            prefetch(block, int64(group[to_lines + i]) * OFFSET_UNIT)
    p0, first = _add_lines(p0, block, group, 0)
    p0, second = _add_lines(p0, block, group, 4)
    p1, first = add_pairs(p1, first, second)
    p1, second = _add_lines(p1, block, group, ONES)
    p2, pair = add_pairs(p2, first, second)
    return p0, p1, p2, pair


@device_function
def count_bytes(block: Block, group: SampleList, ahead: Ahead, groups: int, out: ByteCounts) -> None:
    """Count groups of no more than `BYTE_WEIGHT` in all. Bit j of a line's byte b goes to `out[64j + b]`."""
    noinline()
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = words(0)
    if groups & 1:
        p0, p1, p2, first = _add_group(p0, p1, p2, block, group, ahead)
        p3, p4 = add_pair(p3, first)
        group = pointer(group, GROUP)
    for _ in range(groups >> 1):
        p0, p1, p2, first = _add_group(p0, p1, p2, block, group, ahead)
        p0, p1, p2, second = _add_group(p0, p1, p2, block, pointer(group, GROUP), ahead)
        p3, first = add_pairs(p3, first, second)
        p4, carry = add_pair(p4, first)
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
        group = pointer(group, 2 * GROUP)
    store_eight(out, 0, LINE, transpose_bits((p0, p1, p2, p3, p4, p5, p6, p7)))


@inline
def count_light_list(block: Block, listed: SampleList, ahead: Ahead, out: ByteCounts) -> Any:
    """Count a list of no more than `BYTE_WEIGHT` into bytes, and return the list after it."""
    count_bytes(block, pointer(listed, 1), ahead, int64(listed[0]), out)
    return pointer(listed, 1 + GROUP * int64(listed[0]))


@inline
def _add_shorts(vector: Words, fresh: bool, totals: Counts) -> None:
    low, high = widen(vector)
    if not fresh:
        low, high = low + load_ints(totals, 0), high + load_ints(totals, LANES)
    store(totals, 0, low)
    store(totals, LANES, high)


@inline
def _add_parts(parts: ByteCounts, count: int, fresh: bool, totals: Counts) -> None:
    for at in range(0, CANDIDATES, 4 * SHORT_LANES):
        a = b = c = d = shorts(0)
        for part in range(count):
            own = pointer(parts, part * CANDIDATES + at)
            a, b = a + load_shorts(own, 0), b + load_shorts(own, SHORT_LANES)
            c, d = c + load_shorts(own, 2 * SHORT_LANES), d + load_shorts(own, 3 * SHORT_LANES)
        _add_shorts(a, fresh, pointer(totals, at))
        _add_shorts(b, fresh, pointer(totals, at + SHORT_LANES))
        _add_shorts(c, fresh, pointer(totals, at + 2 * SHORT_LANES))
        _add_shorts(d, fresh, pointer(totals, at + 3 * SHORT_LANES))


@device_function
def count_list(
    block: Block, listed: SampleList, ahead: Ahead, fresh: bool, spare: ByteCounts, totals: Counts
) -> int:
    """Add a list's counts to `totals`, or to nothing if `fresh`. Return its length."""
    noinline()
    left, group, parts = int64(listed[0]), pointer(listed, 1), 0
    while True:
        groups = min(left, BYTE_GROUPS)
        count_bytes(block, group, ahead, groups, pointer(spare, parts * CANDIDATES))
        left, group, parts = left - groups, pointer(group, groups * GROUP), parts + 1
        if parts == PARTS or not left:
            _add_parts(spare, parts, fresh, totals)
            fresh, parts = False, 0
        if not left:
            return 1 + GROUP * int64(listed[0])
