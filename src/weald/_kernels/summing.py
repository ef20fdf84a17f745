"""The summing kernel: for each of a line's 512 bits, the total amount of the listed samples that have it.

The 512 sums are held a binary digit to a vector, and a round adds two numbers to each: one from the lines in
its even slots, and one from those in its odd slots, inverted. Inverting adds 32 less the number, so the sums
start from -32 for each round.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.adders import add_pair, add_signed, pair_of, signed_pair
from weald._kernels.arrays import Block, ByteCounts, Counts, SampleList, Words
from weald._kernels.avx512 import AVX512
from weald._kernels.counting import CANDIDATES
from weald._kernels.planes import store_eight
from weald._kernels.sample_lists import OFFSET_UNIT
from weald._kernels.shorts import SHORT_LANES, load_shorts, shorts, widen_signed
from weald._kernels.signed_lists import DIGITS, ROUND
from weald._kernels.transposing import transpose_bits
from weald._kernels.vectors import (
    LANES,
    LINE,
    PART,
    byte_signs,
    int64,
    load_ints,
    load_part,
    noinline,
    part,
    pointer,
    prefetch,
    store,
)

_MOST_BYTE, _MOST_SUM = 2**7 - 1, 2**12 - 1
_SAFE_ROUNDS = (_MOST_SUM >> DIGITS) & ~1  # this many cannot pass that sum


@inline
def _line(block: Block, slots: SampleList, at: int) -> Any:
    return load_part(block, int64(slots[at]) * OFFSET_UNIT)


@inline
def _add_round(sums: tuple[Words, ...], block: Block, plus: SampleList, minus: SampleList) -> Any:
    """Add to the five lowest digits. Return them as `add_signed` does, and a pair of carries."""
    p0, p1, p2, p3, p4 = sums
    carries = signed_pair(_line(block, plus, 0), _line(block, minus, 0))
    p0, carries = add_signed(p0, carries, _line(block, plus, 2), _line(block, minus, 2))
    p1, carries = add_signed(p1, carries, _line(block, plus, 4), _line(block, minus, 4))
    p2, carries = add_signed(p2, carries, _line(block, plus, 6), _line(block, minus, 6))
    p3, carries = add_signed(p3, carries, _line(block, plus, 8), _line(block, minus, 8))
    p4, carries = add_signed(p4, carries, _line(block, plus, 10), _line(block, minus, 10))
    return (p0, p1, p2, p3, p4), carries


@inline
def _add_second_round(sums: tuple[Words, ...], block: Block, slots: SampleList) -> Any:
    """Inverting all that goes into an adder inverts all that comes out. So this round undoes the first's."""
    if AVX512:
        return _add_round(sums, block, slots, pointer(slots, 1))
    sums, (one, differ) = _add_round(sums, block, pointer(slots, 1), slots)
    return sums, (one ^ part(-1), differ)


@inline
def _upright(sums: tuple[Words, ...]) -> Any:
    """The digits after a first round that has no second."""
    flip, (p0, p1, p2, p3, p4) = part(0 if AVX512 else -1), sums
    return p0 ^ flip, p1 ^ flip, p2 ^ flip, p3 ^ flip, p4 ^ flip


@inline
def _digit_of(number: int, digit: int) -> Any:
    return part(-(number >> digit & 1))


@inline
def _sum_part(block: Block, slots: SampleList, rounds: int, reach: int, later: int, out: ByteCounts) -> None:
    start, zero = -(rounds << DIGITS), part(0)
    low = zero, zero, zero, zero, zero
    p5, p6, p7, p8 = _digit_of(start, 5), _digit_of(start, 6), _digit_of(start, 7), _digit_of(start, 8)
    p9, p10, p11, p12 = _digit_of(start, 9), _digit_of(start, 10), _digit_of(start, 11), _digit_of(start, 12)
    for done in range(0, rounds, 2):
        prefetch(slots, later)
        prefetch(slots, later + ROUND)
        low, carries = _add_round(low, block, slots, pointer(slots, 1))
        (p5, first), second = add_pair(p5, carries), zero
        if done + 1 < rounds:
            low, carries = _add_second_round(low, block, pointer(slots, ROUND))
            p5, second = add_pair(p5, carries)
        else:
            low = _upright(low)
        p6, carry = add_pair(p6, pair_of(first, second))
        p7, carry = p7 ^ carry, p7 & carry
        p8, carry = p8 ^ carry, p8 & carry
        p9, carry = p9 ^ carry, p9 & carry
        p10, carry = p10 ^ carry, p10 & carry
        p11, carry = p11 ^ carry, p11 & carry
        p12, slots = p12 ^ carry, pointer(slots, 2 * ROUND)
    lows = transpose_bits((low[0], low[1], low[2], low[3], low[4], p5, p6, p7))
    store_eight(out, 0, LINE, lows)
    if reach <= _MOST_BYTE:
        store_eight(out, CANDIDATES, LINE, _signs(lows))
    else:
        store_eight(out, CANDIDATES, LINE, transpose_bits((p8, p9, p10, p11, p12, p12, p12, p12)))


@inline
def _signs(rows: tuple[Words, ...]) -> Any:
    r0, r1, r2, r3, r4, r5, r6, r7 = rows
    first = byte_signs(r0), byte_signs(r1), byte_signs(r2), byte_signs(r3)
    return first + (byte_signs(r4), byte_signs(r5), byte_signs(r6), byte_signs(r7))  # noqa: RUF005


@device_function
def sum_shorts(block: Block, slots: SampleList, rounds: int, reach: int, later: int, out: ByteCounts) -> None:
    """Sums within `reach` of 0, up to `_MOST_SUM`, as a row of low bytes and a row of high ones."""
    noinline()
    for at in range(0, LINE, PART):
        _sum_part(pointer(block, at), slots, rounds, reach, later, pointer(out, at))


@inline
def add_halves(halves: ByteCounts, fresh: bool, totals: Counts) -> None:
    """Add what `sum_shorts` gave to `totals`, or to nothing if `fresh`."""
    for at in range(0, CANDIDATES, SHORT_LANES):
        low, high = widen_signed(load_shorts(halves, at) | load_shorts(halves, CANDIDATES + at) << shorts(8))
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
        sum_shorts(
            block,
            pointer(listed, 1 + done * ROUND),
            min(_SAFE_ROUNDS, rounds - done),
            _MOST_SUM,
            later,
            spare,
        )
        add_halves(spare, fresh and done == 0, totals)
    return 1 + ROUND * rounds
