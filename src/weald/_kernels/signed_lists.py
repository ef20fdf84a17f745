"""Signed lists: samples with whole amounts of either sign, laid out for `summing.py`.

An amount is a sum of powers of two, each added or taken away. In the non-adjacent form only a third of its
binary digits are not 0, and the sample is listed once for each of those. A list is a number of rounds, then
the rounds. Slot s of a round is worth 1 for s < 2, and 2^(s // 2 - 1) from there on: added if s is even, and
taken away if it is odd. An empty sample pads the slots.
"""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.arrays import Pointer, SampleList
from weald._kernels.avx512 import AVX512, lanes_above, load_lanes
from weald._kernels.sample_lists import PER_LINE, WEIGHT_BITS, append
from weald._kernels.vectors import LANES, int64, ints, pointer

DIGITS = 3
ROUND = 2 + 2 * DIGITS
_TOP = DIGITS - 1


@inline
def _digits(amount: int, sign: int) -> Any:
    """A bit for each digit of this `sign`. The top digit takes all that the others cannot hold."""
    size = abs(amount)
    differ = 3 * size ^ size
    minus = (differ & size) >> 1 & (1 << _TOP) - 1
    return size + minus if (amount < 0) == (sign < 0) else minus


@inline
def _list_digit(members: Pointer, digits: Pointer, count: int, digit: int, out: SampleList) -> Any:
    """List the members that have this digit, and return how many."""
    length = 0
    if AVX512:
        for i in range(0, count, LANES):
            present = (1 << min(count - i, LANES)) - 1
            samples = (load_lanes(members, i, present) >> ints(WEIGHT_BITS)) * ints(PER_LINE)
            chosen = lanes_above(load_lanes(digits, i, present) & ints(1 << digit), ints(0))
            length = append(out, length, samples, chosen)
    else:
        for i in range(count):
            out[length] = (int64(members[i]) >> WEIGHT_BITS) * PER_LINE
            length += int64(digits[i]) >> digit & 1
    return length


@inline
def _list_digits(
    members: Pointer, amounts: Pointer, count: int, sign: int, digits: Pointer, ends: Pointer, out: SampleList
) -> Any:
    """List the samples of one `sign`, digit after digit, and return the fewest rounds that can hold them."""
    highest, at, value, rounds = 0, 0, 0, 0
    for i in range(count):
        digits[i] = _digits(int64(amounts[i]), sign)
        highest |= digits[i]
    for digit in range(DIGITS):
        length = _list_digit(members, digits, count, digit, pointer(out, at))
        for i in range(count if digit == _TOP and highest >> DIGITS else 0):
            for _ in range(2 * (digits[i] >> DIGITS)):
                out[at + length], length = (int64(members[i]) >> WEIGHT_BITS) * PER_LINE, length + 1
        at, value = at + length, value + (length << digit)
        ends[digit], rounds = at, max(rounds, (value - 1 >> digit + 1) + 1)
    return rounds


@inline
def _fill_slots(listed: SampleList, ends: Pointer, rounds: int, filler: int, out: SampleList) -> None:
    """Fill the slots of one sign, from the top. What a digit has too many of goes twice to the one below."""
    stop = ends[_TOP]
    for digit in range(_TOP, -2, -1):
        start = ends[digit - 1] if digit > 0 else 0
        taken, slot = min(stop - start, rounds), pointer(out, 2 * digit + 2)
        for i in range(taken):
            slot[ROUND * i] = listed[stop - taken + i]
        for i in range(taken, rounds):
            slot[ROUND * i] = filler * PER_LINE
        left = stop - taken - start
        for i in range(left if digit > 0 else 0):
            listed[start + left + i] = listed[start + i]
        stop = start + (2 * left if digit > 0 else left)


def most_listed(weight: Any) -> Any:
    """The room that one sign takes while it is written, for amounts of under 3 a unit of weight."""
    return ROUND * weight + LANES


@device_function
def write_signed_list(
    members: Pointer,
    amounts: Pointer,
    count: int,
    filler: int,
    out: SampleList,
    spare: tuple[Pointer, Pointer],
    room: tuple[Pointer, Pointer],
) -> int:
    """Write the list, and return its length. `room` is for `count` digits, and 2 `DIGITS` ends."""
    (added, taken), (digits, ends) = spare, room
    rounds = _list_digits(members, amounts, count, 1, digits, ends, added)
    rounds = max(rounds, _list_digits(members, amounts, count, -1, digits, pointer(ends, DIGITS), taken))
    out[0] = rounds
    _fill_slots(added, ends, rounds, filler, pointer(out, 1))
    _fill_slots(taken, pointer(ends, DIGITS), rounds, filler, pointer(out, 2))
    return 1 + ROUND * rounds
