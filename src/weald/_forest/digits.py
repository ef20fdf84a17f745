"""Regression sums weight times level one base-4 digit at a time, from the highest, in runs.

Before each run stands a note: four times its shift, plus `SUBTRACT`, plus `FINE` on the first run of the
lowest digit or two. Those move a score so little that most blocks can be ruled out before they are counted.
"""

from typing import Any

import numpy as np

from weald._forest.rows import MAX_WEIGHT
from weald._forest.runs import GROUP, write_run
from weald._forest.vectors import LANES, int64, pointer
from weald._jit import inline, routine

SUBTRACT, FINE = 1, 2
SLACK_UNIT = 1024
MOST_DIGITS = 14  # a level is within 2**19 of the lowest, and a weight is under 2**8
_SIGNED_ROWS = 80
_TWO_FINE_DIGITS = 500  # up to this weight; what they could add to a score grows with the node
_ONE_IN_EACH_DIGIT = 0x5555555
_NOT_WORTH_A_RUN = 12  # this little above the highest digit is counted with it
SPARE_ENTRIES = 8 * _NOT_WORTH_A_RUN + GROUP + LANES


@inline
def _low_digits(amount: Any, bias: int, shift: int) -> Any:
    """What the digits below `shift` are worth. A `bias` of one in each makes them -1 to 2, not 0 to 3."""
    mask = (1 << shift) - 1
    value = (abs(amount) + bias & mask) - (bias & mask)
    return value if amount >= 0 else -value


@routine
def _bound_fine_digits(rows: Any, amounts: Any, count: int, bias: int, shift: int, search: Any) -> None:
    """Note their total, and the most that they can add to the root of any score, as a share of the size.

    By Cauchy and Schwarz, that is the root of the size times their sum of squares about the mean.
    """
    total, squares, size = 0, 0, int64(search.size)
    for i in range(count):
        fine = _low_digits(int64(amounts[i]), bias, shift)
        total += fine
        squares += fine * fine << ((int64(rows[i]) & MAX_WEIGHT) == 1)  # at least twice fine^2 / weight
    slack = np.sqrt(max(squares / 2 - total * total / size, 0) / size)
    rounding = np.sqrt(size) * 2.0**-14  # of two scores in float32
    search.coarse_total, search.slack = search.total - total, int64(SLACK_UNIT * (slack + rounding)) + 1


@routine
def write_digits(
    rows: Any, levels: Any, count: int, search: Any, filler: int, out: Any, spare: Any, room: Any
) -> int:
    """Write the runs that sum weight times level, and return their length.

    A large node has signed digits, which take the fewest entries. A small one counts from its lowest level,
    which takes fewer runs.
    """
    (digits, amounts), lowest, total, at = room, 0, 0, 0
    for i in range(count):
        lowest = min(lowest, levels[i])
        total += (int64(rows[i]) & MAX_WEIGHT) * levels[i]
    pivot, bias = (lowest, 0) if count < _SIGNED_ROWS else (0, _ONE_IN_EACH_DIGIT)
    search.pivot, search.total = pivot, total
    for i in range(count):
        amounts[i] = (int64(rows[i]) & MAX_WEIGHT) * (levels[i] - pivot)
    top, rest = -2, _NOT_WORTH_A_RUN + 1
    while rest > _NOT_WORTH_A_RUN:
        top, rest = top + 2, 0
        for i in range(count):
            rest += abs(amounts[i]) + (bias & (1 << top) - 1) >> top + 2
    fine = min(top, 4 if search.size <= _TWO_FINE_DIGITS else 2)
    _bound_fine_digits(rows, amounts, count, bias, fine, search)
    for shift in range(top, -1, -2):
        mask, less = (-1, 0) if shift == top else (3, bias & 1)
        carried = bias & (1 << shift + 2 * less) - 1
        for negative in range(1 + (bias > 0)):
            for i in range(count):
                digit = np.int32((np.uint32(abs(amounts[i]) + carried) >> (shift & 31) & mask) - less)
                digits[i] = max(np.int32(-digit) if (amounts[i] < 0) != negative else digit, np.int32(0))
            out[at] = 4 * shift + SUBTRACT * negative + FINE * (shift == fine - 2 and not negative)
            at += 1 + write_run(rows, digits, count, -1, filler, pointer(out, at + 1), spare)
    return at
