"""A pair's score, from the sums of the residuals in its nine cells. It ranks the pairs for the full test.

The score starts from the two-way analysis of variance: what the cells explain beyond the two variants' own
effects, over the variance. Three things keep chance from the top of the ranking:

- A cell's variance is the larger of its two genotypes' variances.
- Where the residuals are skewed, a cell that strays to the side of the long tail counts for less.
- Each degree of freedom costs `PENALTY`, which gives like scores to like p-values.
"""

import math

from weald._jit import device_function
from weald._kernels.arrays import Pointer
from weald._kernels.vectors import noinline, pointer
from weald._pairs.arrays import Table

PENALTY = 3.0
UNTESTABLE = -math.inf
_TINY, _NOTHING = 1e-9, 1e-300
_SYMMETRIC_ENOUGH = 0.01


def score_at(p: float) -> float:
    """About the score that chance passes with this probability. It is exact for two degrees of freedom.

    Every pair that can be tested passes the score for a p of 1.
    """
    return -2 * math.log(p) - 2 * PENALTY if p < 1 else -5 * PENALTY


@device_function
def score_of(table: Table, first: Pointer, second: Pointer, step: int, skew: float) -> float:
    """The score of a `table`, which is overwritten. Cells that do not count have a weight of 0.

    `first` and `second` give each variant's three variances, `step` apart. `skew` is the third moment of the
    values over the square of the second.
    """
    noinline()
    freedom = 0
    for row in range(3):
        freedom += _centre_row(pointer(table, 3 * row), first[row * step], second, step)
    x, y, fitted = _column_effects(table)
    if freedom - fitted < 1:
        return UNTESTABLE
    score = -PENALTY * (freedom - fitted)
    for start in range(0, 9, 3):
        cells = pointer(table, start)
        shift = (cells[1] * x + cells[2] * y) / max(cells[0] + cells[1] + cells[2], _NOTHING)
        for column, effect in enumerate((0.0, x, y)):
            if cells[column]:
                gap = cells[9 + column] + shift - effect
                score += cells[column] * gap * gap * _long_tail(skew * gap)
    return score


@device_function
def _centre_row(cells: Pointer, own: float, second: Pointer, step: int) -> int:
    """Turn a row's sizes into weights, and its sums into means about its own. Give its freedom."""
    total, weight, count = 0.0, 0.0, 0
    for column in range(3):
        if cells[column]:
            cells[9 + column] /= cells[column]
            cells[column] /= max(own, second[column * step])
            total += cells[column] * cells[9 + column]
            weight += cells[column]
            count += 1
    for at in range(9, 12):
        cells[at] -= total / max(weight, _NOTHING)
    return max(count - 1, 0)


@device_function
def _column_effects(table: Table) -> tuple[float, float, int]:
    """The effects of the last two columns beside the first, by least squares, and how many can be fitted."""
    xx, xy, yy, x_sum, y_sum, whole = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for start in range(0, 9, 3):
        one, two = table[start + 1], table[start + 2]
        weight = max(table[start] + one + two, _NOTHING)
        xx += one - one * one / weight
        xy -= one * two / weight
        yy += two - two * two / weight
        x_sum += one * table[start + 10]
        y_sum += two * table[start + 11]
        whole += weight
    has_x = xx > _TINY * whole
    slope = xy / xx if has_x else 0.0
    has_y = yy - slope * xy > _TINY * whole
    y = (y_sum - slope * x_sum) / (yy - slope * xy) if has_y else 0.0
    return (x_sum - xy * y) / xx if has_x else 0.0, y, int(has_x) + int(has_y)


@device_function
def _long_tail(u: float) -> float:
    """The deviance of a Poisson count that is 1 + u times its mean, over its chi-squared. It is at most 1."""
    return 2 * ((1 + u) * math.log1p(u) - u) / (u * u) if u > _SYMMETRIC_ENOUGH else 1.0
