"""The summing kernel: for each of a line's 512 bits, the total amount of the listed samples that have it.

The 512 sums are held a binary digit to a vector, and a round adds two numbers to each: one from the lines in
its even slots, and one from those in its odd slots, inverted. Inverting adds 512 less the number, so the sums
start from -512 for each round.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.adders import add_pair, add_signed, pair_of, signed_pair
from weald._kernels.arrays import Block, ByteCounts, Counts, SampleList, Words
from weald._kernels.avx512 import has_avx512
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
    int64,
    load_ints,
    load_part,
    noinline,
    part,
    pointer,
    prefetch,
    store,
)

_MOST_SHORT = 2**15 - 1
_SHORT_ROUNDS = (_MOST_SHORT >> DIGITS) & ~1  # this many cannot leave 16 bits


@inline
def _line(block: Block, slots: SampleList, at: int) -> Any:
    return load_part(block, int64(slots[at]) * OFFSET_UNIT)


@inline
def _add_round(sums: tuple[Words, ...], block: Block, plus: SampleList, minus: SampleList) -> Any:
    """Add to the nine lowest digits. Return them as `add_signed` does, and a pair of carries."""
    p0, p1, p2, p3, p4, p5, p6, p7, p8 = sums
    carries = signed_pair(_line(block, plus, 0), _line(block, minus, 0))
    p0, carries = add_signed(p0, carries, _line(block, plus, 2), _line(block, minus, 2))
    p1, carries = add_signed(p1, carries, _line(block, plus, 4), _line(block, minus, 4))
    p2, carries = add_signed(p2, carries, _line(block, plus, 6), _line(block, minus, 6))
    p3, carries = add_signed(p3, carries, _line(block, plus, 8), _line(block, minus, 8))
    p4, carries = add_signed(p4, carries, _line(block, plus, 10), _line(block, minus, 10))
    p5, carries = add_signed(p5, carries, _line(block, plus, 12), _line(block, minus, 12))
    p6, carries = add_signed(p6, carries, _line(block, plus, 14), _line(block, minus, 14))
    p7, carries = add_signed(p7, carries, _line(block, plus, 16), _line(block, minus, 16))
    p8, carries = add_signed(p8, carries, _line(block, plus, 18), _line(block, minus, 18))
    return (p0, p1, p2, p3, p4, p5, p6, p7, p8), carries


@inline
def _add_second_round(sums: tuple[Words, ...], block: Block, slots: SampleList) -> Any:
    """Inverting all that goes into an adder inverts all that comes out. So this round undoes the first's."""
    if has_avx512():
        return _add_round(sums, block, slots, pointer(slots, 1))
    sums, (one, differ) = _add_round(sums, block, pointer(slots, 1), slots)
    return sums, (one ^ part(-1), differ)


@inline
def _upright(sums: tuple[Words, ...]) -> Any:
    """The digits after a first round that has no second."""
    flip, (p0, p1, p2, p3, p4, p5, p6, p7, p8) = part(0 if has_avx512() else -1), sums
    return p0 ^ flip, p1 ^ flip, p2 ^ flip, p3 ^ flip, p4 ^ flip, p5 ^ flip, p6 ^ flip, p7 ^ flip, p8 ^ flip


@inline
def _digit_of(number: int, digit: int) -> Any:
    return part(-(number >> digit & 1))


@inline
def _sum_part(block: Block, slots: SampleList, rounds: int, out: ByteCounts) -> None:
    start, zero = -(rounds << DIGITS), part(0)
    low, p9 = (zero, zero, zero, zero, zero, zero, zero, zero, zero), _digit_of(start, 9)
    p10, p11, p12 = _digit_of(start, 10), _digit_of(start, 11), _digit_of(start, 12)
    p13, p14, p15 = _digit_of(start, 13), _digit_of(start, 14), _digit_of(start, 15)
    for done in range(0, rounds, 2):
        prefetch(slots, 10 * ROUND)
        prefetch(slots, 11 * ROUND)
        low, carries = _add_round(low, block, slots, pointer(slots, 1))
        (p9, first), second = add_pair(p9, carries), zero
        if done + 1 < rounds:
            low, carries = _add_second_round(low, block, pointer(slots, ROUND))
            p9, second = add_pair(p9, carries)
        else:
            low = _upright(low)
        p10, carry = add_pair(p10, pair_of(first, second))
        p11, carry = p11 ^ carry, p11 & carry
        p12, carry = p12 ^ carry, p12 & carry
        p13, carry = p13 ^ carry, p13 & carry
        p14, carry = p14 ^ carry, p14 & carry
        p15, slots = p15 ^ carry, pointer(slots, 2 * ROUND)
    store_eight(out, 0, LINE, transpose_bits(low[:8]))
    store_eight(out, CANDIDATES, LINE, transpose_bits((low[8], p9, p10, p11, p12, p13, p14, p15)))


@device_function
def sum_shorts(block: Block, slots: SampleList, rounds: int, out: ByteCounts) -> None:
    """Sums that fit 16 signed bits, as a row of low bytes and a row of high ones, ordered as counts are."""
    noinline()
    for at in range(0, LINE, PART):
        _sum_part(pointer(block, at), slots, rounds, pointer(out, at))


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
    block: Block, slots: SampleList, rounds: int, reach: int, spare: ByteCounts, totals: Counts
) -> None:
    """Sums of any size. None lies further from 0 than `reach`."""
    step = max(rounds, 1) if reach <= _MOST_SHORT else _SHORT_ROUNDS
    for done in range(0, max(rounds, 1), step):
        sum_shorts(block, pointer(slots, done * ROUND), min(step, rounds - done), spare)
        add_halves(spare, done == 0, totals)
