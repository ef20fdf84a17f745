"""The counting kernel: for each of a line's 512 bits, the weight of a run's samples that have it.

Lines are summed with carry-save adders, so each instruction serves a whole vector of variants.
"""

from typing import Any

from weald._forest.bits import transpose_bits
from weald._forest.entries import AHEAD, ENTRY_BYTES, GROUP, ONES
from weald._forest.planes import store_eight
from weald._forest.vectors import (
    LANES,
    LINE,
    int64,
    ints,
    load_ints,
    load_words,
    opaque,
    pointer,
    prefetch,
    store,
    words,
)
from weald._jit import inline, routine

CANDIDATES = 8 * LINE
BYTE_GROUPS = 15  # as many groups, each of weight 16, as a byte can count


# Two bits of equal weight travel as a pair: one of them, and whether they differ. Adding two pairs to a bit
# then takes eight operations and gives a pair, where two full adders take ten.


@inline
def _add_pairs(total: Any, first: Any, second: Any) -> Any:
    middle = opaque(total ^ first[1])
    mixed, even = (first[0] ^ total) | first[1], (second[0] ^ middle) & (second[1] ^ words(-1))
    return opaque(middle ^ second[1]), (opaque(mixed ^ middle), opaque(mixed ^ even))


@inline
def _add_lines(total: Any, block: Any, group: Any, at: int) -> Any:
    """As `_add_pairs`, for four lines. Each is used once, so loading it takes no instruction of its own."""
    first = opaque(total ^ _line(block, group, at))
    middle = opaque(first ^ _line(block, group, at + 1))
    second = opaque(middle ^ _line(block, group, at + 2))
    new = opaque(second ^ _line(block, group, at + 3))
    mixed, even = first | (middle ^ total), second & (opaque(new ^ middle) ^ words(-1))
    return new, (opaque(mixed ^ middle), opaque(mixed ^ even))


@inline
def _line(block: Any, group: Any, at: int) -> Any:
    prefetch(block, int64(group[at + AHEAD]) * ENTRY_BYTES)
    return load_words(block, int64(group[at]) * ENTRY_BYTES)


@routine
def count_bytes(block: Any, group: Any, groups: int, out: Any) -> None:
    """Count up to `BYTE_GROUPS` groups. Bit j of a line's byte b is counted in `out[64j + b]`."""
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = words(0)
    for _ in range(groups):
        prefetch(group, 16 * GROUP)
        p0, first = _add_lines(p0, block, group, 0)
        p0, second = _add_lines(p0, block, group, 4)
        p1, first = _add_pairs(p1, first, second)
        p1, second = _add_lines(p1, block, group, ONES)
        p2, (one, differ) = _add_pairs(p2, first, second)
        p3, carry = p3 ^ differ, (one & (differ ^ words(-1))) | (p3 & differ)
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
        group = pointer(group, GROUP)
    store_eight(out, 0, LINE, transpose_bits((p0, p1, p2, p3, p4, p5, p6, p7)))


@routine
def count_run(block: Any, run: Any, factor: int, fresh: bool, spare: Any, totals: Any) -> int:
    """Add a run's counts, times `factor`, to `totals`, or to nothing if `fresh`. Return its length."""
    groups = int64(run[0])
    for first in range(0, max(groups, 1 if fresh else 0), BYTE_GROUPS):
        count_bytes(block, pointer(run, 1 + GROUP * first), min(groups - first, BYTE_GROUPS), spare)
        if fresh and first == 0:
            for at in range(0, CANDIDATES, LANES):
                store(
                    totals, at, load_ints(spare, at) if factor == 1 else load_ints(spare, at) * ints(factor)
                )
        elif factor == 1:
            for at in range(0, CANDIDATES, LANES):
                store(totals, at, load_ints(totals, at) + load_ints(spare, at))
        else:
            for at in range(0, CANDIDATES, LANES):
                store(totals, at, load_ints(totals, at) + load_ints(spare, at) * ints(factor))
    return 1 + GROUP * groups
