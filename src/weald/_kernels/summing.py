"""The summing kernel: for each of a line's 512 bits, the total amount of the listed samples that have it.

The 512 sums are held a binary digit to a vector, and a round adds two numbers to each: one from the lines in
its even slots, and one from those in its odd slots, inverted. Inverting adds 512 less the number, so the sums
start from -512 for each round.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.adders import add_bits, add_inverted
from weald._kernels.arrays import Block, ByteCounts, Counts, SampleList, Words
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
def _add_digit(total: Words, carries: tuple[Words, Words], block: Block, slots: SampleList, at: int) -> Any:
    total, first = add_bits(total, carries[0], _line(block, slots, at))
    total, second = add_inverted(total, carries[1], _line(block, slots, at + 1))
    return total, (first, second)


@inline
def _add_round(sums: tuple[Words, ...], block: Block, slots: SampleList) -> Any:
    """Add to the ten lowest digits. Return them, and the carry."""
    p0, p1, p2, p3, p4, p5, p6, p7, p8, p9 = sums
    p0, carries = _add_digit(p0, (_line(block, slots, 0), _line(block, slots, 1) ^ part(-1)), block, slots, 2)
    p1, carries = _add_digit(p1, carries, block, slots, 4)
    p2, carries = _add_digit(p2, carries, block, slots, 6)
    p3, carries = _add_digit(p3, carries, block, slots, 8)
    p4, carries = _add_digit(p4, carries, block, slots, 10)
    p5, carries = _add_digit(p5, carries, block, slots, 12)
    p6, carries = _add_digit(p6, carries, block, slots, 14)
    p7, carries = _add_digit(p7, carries, block, slots, 16)
    p8, carries = _add_digit(p8, carries, block, slots, 18)
    p9, carry = add_bits(p9, carries[0], carries[1])
    return (p0, p1, p2, p3, p4, p5, p6, p7, p8, p9), carry


@inline
def _digit_of(number: int, digit: int) -> Any:
    return part(-(number >> digit & 1))


@inline
def _sum_part(block: Block, slots: SampleList, rounds: int, out: ByteCounts) -> None:
    start, zero = -(rounds << DIGITS), part(0)
    low = zero, zero, zero, zero, zero, zero, zero, zero, zero, _digit_of(start, 9)
    p10, p11, p12 = _digit_of(start, 10), _digit_of(start, 11), _digit_of(start, 12)
    p13, p14, p15 = _digit_of(start, 13), _digit_of(start, 14), _digit_of(start, 15)
    for done in range(0, rounds, 2):
        prefetch(slots, 10 * ROUND)
        prefetch(slots, 11 * ROUND)
        low, first = _add_round(low, block, slots)
        second = zero
        if done + 1 < rounds:
            low, second = _add_round(low, block, pointer(slots, ROUND))
        p10, carry = add_bits(p10, first, second)
        p11, carry = p11 ^ carry, p11 & carry
        p12, carry = p12 ^ carry, p12 & carry
        p13, carry = p13 ^ carry, p13 & carry
        p14, carry = p14 ^ carry, p14 & carry
        p15, slots = p15 ^ carry, pointer(slots, 2 * ROUND)
    store_eight(out, 0, LINE, transpose_bits(low[:8]))
    store_eight(out, CANDIDATES, LINE, transpose_bits((low[8], low[9], p10, p11, p12, p13, p14, p15)))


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
