"""Regression on the counting kernel: a sum of weight times quantised trait, one base-4 digit at a time.

Each digit, from the highest, is a sample list in which a sample weighs as much as its digit. A header before
the list says what a count is worth: it is four times the digit's shift, plus two flags. `SUBTRACT` marks
negative digits. `FINE` marks where the lowest digits start. Those move a score so little that most blocks can
be ruled out before they are counted.
"""

from typing import Any

import numpy as np

from weald._forest.arrays import NodeSearch
from weald._jit import device_function, inline
from weald._kernels.arrays import Pointer, SampleList
from weald._kernels.sample_lists import GROUP, MAX_WEIGHT, write_list
from weald._kernels.vectors import LANES, int64, pointer

SUBTRACT, FINE = 1, 2
SLACK_UNIT = 1024
MOST_DIGITS = 14  # a value is within 2**19 of the lowest, and a weight is under 2**8
_SIGNED_MEMBERS = 80
_TWO_FINE_DIGITS = 500  # up to this weight; what they could add to a score grows with the node
_ONE_IN_EACH_DIGIT = 0x5555555
_NOT_WORTH_A_LIST = 12  # this little above the highest digit is counted with it
SPARE_OFFSETS = 8 * _NOT_WORTH_A_LIST + GROUP + LANES


@inline
def _low_digits(amount: int, bias: int, shift: int) -> Any:
    """What the digits below `shift` are worth. A `bias` of one in each makes them -1 to 2, not 0 to 3."""
    mask = (1 << shift) - 1
    value = (abs(amount) + bias & mask) - (bias & mask)
    return value if amount >= 0 else -value


@device_function
def _bound_fine_digits(
    members: Pointer, amounts: Pointer, count: int, bias: int, shift: int, search: NodeSearch
) -> None:
    """Note their total, and the most that they can add to the root of any score, as a share of the size.

    By Cauchy and Schwarz, that is the root of the size times their sum of squares about the mean.
    """
    total, squares, size = 0, 0, int64(search.size)
    for i in range(count):
        fine = _low_digits(int64(amounts[i]), bias, shift)
        total += fine
        squares += fine * fine << ((int64(members[i]) & MAX_WEIGHT) == 1)  # at least twice fine^2 / weight
    slack = np.sqrt(max(squares / 2 - total * total / size, 0) / size)
    rounding = np.sqrt(size) * 2.0**-14  # of two scores in float32
    search.coarse_total, search.slack = search.total - total, int64(SLACK_UNIT * (slack + rounding)) + 1


@device_function
def write_digits(
    members: Pointer,
    quantised: Pointer,
    count: int,
    search: NodeSearch,
    filler: int,
    out: SampleList,
    spare: tuple[Pointer, Pointer],
    room: tuple[Pointer, Pointer],
) -> int:
    """Write the lists that sum weight times quantised trait, and return their length.

    A large node has signed digits, which take the fewest offsets. A small one counts from its lowest value,
    which takes fewer lists.
    """
    (digits, amounts), lowest, total, at = room, 0, 0, 0
    for i in range(count):
        lowest = min(lowest, quantised[i])
        total += (int64(members[i]) & MAX_WEIGHT) * quantised[i]
    pivot, bias = (lowest, 0) if count < _SIGNED_MEMBERS else (0, _ONE_IN_EACH_DIGIT)
    search.pivot, search.total = pivot, total
    for i in range(count):
        amounts[i] = (int64(members[i]) & MAX_WEIGHT) * (quantised[i] - pivot)
    top, rest = -2, _NOT_WORTH_A_LIST + 1
    while rest > _NOT_WORTH_A_LIST:
        top, rest = top + 2, 0
        for i in range(count):
            rest += abs(amounts[i]) + (bias & (1 << top) - 1) >> top + 2
    fine = min(top, 4 if search.size <= _TWO_FINE_DIGITS else 2)
    _bound_fine_digits(members, amounts, count, bias, fine, search)
    for shift in range(top, -1, -2):
        mask, less = (-1, 0) if shift == top else (3, bias & 1)
        carried = bias & (1 << shift + 2 * less) - 1
        for negative in range(1 + (bias > 0)):
            for i in range(count):
                digit = np.int32((np.uint32(abs(amounts[i]) + carried) >> (shift & 31) & mask) - less)
                digits[i] = max(np.int32(-digit) if (amounts[i] < 0) != negative else digit, np.int32(0))
            out[at] = 4 * shift + SUBTRACT * negative + FINE * (shift == fine - 2 and not negative)
            at += 1 + write_list(members, digits, count, -1, filler, pointer(out, at + 1), spare)
    return at
