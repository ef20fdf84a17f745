"""The summing kernel: for each of a line's 512 bits, the total amount of the listed samples that have it.

The 512 sums are held a binary digit to a vector, and a round adds two numbers to each: one from the lines in
its even slots, and one from those in its odd slots, inverted. Inverting adds 8 less the number, so the sums
start from -8 for each round.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.adders import add_pair, add_pairs, add_signed, signed_pair
from weald._kernels.arrays import Block, ByteCounts, Counts, SampleList, Words
from weald._kernels.avx512 import AVX512
from weald._kernels.counting import CANDIDATES
from weald._kernels.planes import store_eight
from weald._kernels.sample_lists import OFFSET_UNIT
from weald._kernels.shorts import SHORT_LANES, any_set, load_shorts, load_signed_shorts, shorts, widen_signed
from weald._kernels.signed_lists import DIGITS, ROUND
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

_MOST_SUM = 2**10 - 1
_SAFE_ROUNDS = (_MOST_SUM >> DIGITS) & ~1  # this many cannot pass that sum


@inline
def _line(block: Block, slots: SampleList, at: int) -> Any:
    return load_words(block, int64(slots[at]) * OFFSET_UNIT)


@inline
def _add_round(sums: tuple[Words, ...], block: Block, plus: SampleList, minus: SampleList) -> Any:
    """Add to the three lowest digits. Return them as `add_signed` does, and a pair of carries."""
    p0, p1, p2 = sums
    carries = signed_pair(_line(block, plus, 0), _line(block, minus, 0))
    p0, carries = add_signed(p0, carries, _line(block, plus, 2), _line(block, minus, 2))
    p1, carries = add_signed(p1, carries, _line(block, plus, 4), _line(block, minus, 4))
    p2, carries = add_signed(p2, carries, _line(block, plus, 6), _line(block, minus, 6))
    return (p0, p1, p2), carries


@inline
def _add_second_round(sums: tuple[Words, ...], block: Block, slots: SampleList) -> Any:
    """Inverting all that goes into an adder inverts all that comes out. So this round undoes the first's."""
    if AVX512:
        return _add_round(sums, block, slots, pointer(slots, 1))
    sums, (one, differ) = _add_round(sums, block, pointer(slots, 1), slots)
    return sums, (one ^ words(-1), differ)


@inline
def _upright(sums: tuple[Words, ...]) -> Any:
    """The digits after a first round that has no second."""
    flip, (p0, p1, p2) = words(0 if AVX512 else -1), sums
    return p0 ^ flip, p1 ^ flip, p2 ^ flip


@inline
def _digit_of(number: int, digit: int) -> Any:
    return words(-(number >> digit & 1))


@device_function
def sum_bytes(block: Block, slots: SampleList, rounds: int, later: int, out: ByteCounts) -> bool:
    """Sums of up to `_MOST_SUM` either way, ordered as counts are, in a row of signed bytes.

    If some are too wide for that, say so, and add a row of high bytes. `later` is as in `Ahead`.
    """
    noinline()
    start, zero = -(rounds << DIGITS), words(0)
    low = zero, zero, zero
    p3, p4, p5, p6 = _digit_of(start, 3), _digit_of(start, 4), _digit_of(start, 5), _digit_of(start, 6)
    p7, p8, p9, p10 = _digit_of(start, 7), _digit_of(start, 8), _digit_of(start, 9), _digit_of(start, 10)
    if rounds & 1:
        low, carries = _add_round(low, block, slots, pointer(slots, 1))
        low, (p3, carry), slots = _upright(low), add_pair(p3, carries), pointer(slots, ROUND)
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7, carry = p7 ^ carry, p7 & carry
        p8, carry = p8 ^ carry, p8 & carry
        p9, p10 = p9 ^ carry, p10 ^ (p9 & carry)
    for _ in range(rounds >> 1):
        prefetch(slots, later)
        low, first = _add_round(low, block, slots, pointer(slots, 1))
        low, second = _add_second_round(low, block, pointer(slots, ROUND))
        p3, carries = add_pairs(p3, first, second)
        p4, carry = add_pair(p4, carries)
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7, carry = p7 ^ carry, p7 & carry
        p8, carry = p8 ^ carry, p8 & carry
        p9, carry = p9 ^ carry, p9 & carry
        p10, slots = p10 ^ carry, pointer(slots, 2 * ROUND)
    is_wide = any_set((p7 ^ p10) | (p8 ^ p10) | (p9 ^ p10))
    if is_wide:
        store_eight(out, CANDIDATES, LINE, transpose_bits((p8, p9, p10, p10, p10, p10, p10, p10)))
    store_eight(out, 0, LINE, transpose_bits((low[0], low[1], low[2], p3, p4, p5, p6, p7)))
    return is_wide


@device_function
def add_sums(rows: ByteCounts, is_wide: bool, fresh: bool, totals: Counts) -> None:
    """Add what `sum_bytes` gave to `totals`, or to nothing if `fresh`."""
    for at in range(0, CANDIDATES, SHORT_LANES):
        if is_wide:
            low, high = widen_signed(load_shorts(rows, at) | load_shorts(rows, CANDIDATES + at) << shorts(8))
        else:
            low, high = widen_signed(load_signed_shorts(rows, at))
        if not fresh:
            low, high = low + load_ints(totals, at), high + load_ints(totals, at + LANES)
        store(totals, at, low)
        store(totals, at + LANES, high)


@device_function
def sum_list(
    block: Block, listed: SampleList, later: int, fresh: bool, spare: ByteCounts, totals: Counts
) -> int:
    """Add a list's sums, of any size, to `totals`, or to nothing if `fresh`. Return its length."""
    rounds = int64(listed[0])
    for done in range(0, max(rounds, 1), _SAFE_ROUNDS):
        slots, some = pointer(listed, 1 + done * ROUND), min(_SAFE_ROUNDS, rounds - done)
        add_sums(spare, sum_bytes(block, slots, some, later, spare), fresh and done == 0, totals)
    return 1 + ROUND * rounds
