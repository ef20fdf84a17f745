"""The counting kernel: for each of a line's 512 bits, the weight of a run's samples that have it.

Lines are summed with carry-save adders, so each instruction serves a whole vector of variants.
"""

from typing import Any

from weald._forest.adders import add_four, add_pair, add_pairs
from weald._forest.avx512 import has_avx512
from weald._forest.bits import transpose_bits
from weald._forest.planes import store_eight
from weald._forest.runs import AHEAD, ENTRY_BYTES, GROUP, ONES
from weald._forest.shorts import SHORT_LANES, load_shorts, shorts, widen
from weald._forest.vectors import (
    LANES,
    LINE,
    int64,
    ints,
    keep_apart,
    load_ints,
    load_words,
    pointer,
    prefetch,
    store,
    words,
)
from weald._jit import inline, routine

CANDIDATES = 8 * LINE
BYTE_WEIGHT = 255
BYTE_GROUPS = BYTE_WEIGHT // (2 * ONES)
PARTS = 8  # of a heavier run are counted into bytes, before they are summed


@inline
def _line(block: Any, group: Any, at: int) -> Any:
    return load_words(block, int64(group[at]) * ENTRY_BYTES)


@inline
def _add_lines(total: Any, block: Any, group: Any, at: int) -> Any:
    a, b = _line(block, group, at), _line(block, group, at + 1)
    return add_four(total, a, b, _line(block, group, at + 2), _line(block, group, at + 3))


@inline
def _add_group(p0: Any, p1: Any, p2: Any, block: Any, group: Any, coming: Any) -> Any:
    """Add a group to the three lowest planes, which leaves a pair of weight eight."""
    if not has_avx512():  # with which the processor runs far enough ahead by itself
        for i in range(GROUP):
            prefetch(block, int64(coming[i]) * ENTRY_BYTES)
    p0, first = _add_lines(p0, block, group, 0)
    p0, second = _add_lines(p0, block, group, 4)
    p1, first = add_pairs(p1, first, second)
    p1, second = _add_lines(p1, block, group, ONES)
    p2, pair = add_pairs(p2, first, second)
    return p0, p1, p2, pair


@routine
def count_bytes(block: Any, group: Any, coming: Any, groups: int, out: Any) -> None:
    """Count groups of no more than `BYTE_WEIGHT` in all. Bit j of a line's byte b goes to `out[64j + b]`.

    The lines of as many entries from `coming` on are fetched meanwhile.
    """
    keep_apart()
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = words(0)
    if groups & 1:
        p0, p1, p2, first = _add_group(p0, p1, p2, block, group, coming)
        p3, p4 = add_pair(p3, first)
        group, coming = pointer(group, GROUP), pointer(coming, GROUP)
    for _ in range(groups >> 1):
        prefetch(group, 16 * GROUP)
        p0, p1, p2, first = _add_group(p0, p1, p2, block, group, coming)
        p0, p1, p2, second = _add_group(p0, p1, p2, block, pointer(group, GROUP), pointer(coming, GROUP))
        p3, first = add_pairs(p3, first, second)
        p4, carry = add_pair(p4, first)
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
        group, coming = pointer(group, 2 * GROUP), pointer(coming, 2 * GROUP)
    store_eight(out, 0, LINE, transpose_bits((p0, p1, p2, p3, p4, p5, p6, p7)))


@inline
def count_light_run(block: Any, run: Any, out: Any) -> Any:
    """Count a run of no more than `BYTE_WEIGHT` into bytes, and return the run after it."""
    count_bytes(block, pointer(run, 1), pointer(run, 1 + AHEAD), int64(run[0]), out)
    return pointer(run, 1 + GROUP * int64(run[0]))


@inline
def _add_shorts(vector: Any, factor: int, fresh: bool, totals: Any) -> None:
    low, high = widen(vector)
    if factor != 1:
        low, high = low * ints(factor), high * ints(factor)
    if not fresh:
        low, high = low + load_ints(totals, 0), high + load_ints(totals, LANES)
    store(totals, 0, low)
    store(totals, LANES, high)


@inline
def _add_parts(parts: Any, count: int, factor: int, fresh: bool, totals: Any) -> None:
    for at in range(0, CANDIDATES, 4 * SHORT_LANES):
        a = b = c = d = shorts(0)
        for part in range(count):
            own = pointer(parts, part * CANDIDATES + at)
            a, b = a + load_shorts(own, 0), b + load_shorts(own, SHORT_LANES)
            c, d = c + load_shorts(own, 2 * SHORT_LANES), d + load_shorts(own, 3 * SHORT_LANES)
        _add_shorts(a, factor, fresh, pointer(totals, at))
        _add_shorts(b, factor, fresh, pointer(totals, at + SHORT_LANES))
        _add_shorts(c, factor, fresh, pointer(totals, at + 2 * SHORT_LANES))
        _add_shorts(d, factor, fresh, pointer(totals, at + 3 * SHORT_LANES))


@routine
def count_run(block: Any, run: Any, factor: int, fresh: bool, spare: Any, totals: Any) -> int:
    """Add a run's counts, times `factor`, to `totals`, or to nothing if `fresh`. Return its length."""
    keep_apart()
    left, group, parts = int64(run[0]), pointer(run, 1), 0
    if left <= BYTE_GROUPS and not fresh:
        count_light_run(block, run, spare)
        for at in range(0, CANDIDATES, LANES):
            store(totals, at, load_ints(totals, at) + load_ints(spare, at) * ints(factor))
        return 1 + GROUP * left
    while True:
        groups = min(left, BYTE_GROUPS)
        count_bytes(block, group, pointer(group, AHEAD), groups, pointer(spare, parts * CANDIDATES))
        left, group, parts = left - groups, pointer(group, groups * GROUP), parts + 1
        if parts == PARTS or not left:
            _add_parts(spare, parts, factor, fresh, totals)
            fresh, parts = False, 0
        if not left:
            return 1 + GROUP * int64(run[0])
