"""p-values for many tests at once: a weighted sum of their squares, and Cauchy's combination."""

import numpy as np

from weald._jit import kernel
from weald._stats.significance import LEAST_P

_STEP, _BEND, _MOST_POINTS = 0.45, 0.12, 400
_HIGHEST_P = 0.99  # one nearer 1 would cancel a small one


@kernel
def chi_squares_tail(weights: np.ndarray, value: float) -> float:
    """The chance that independent chi-squared variables, times these positive `weights`, sum to over `value`.

    It inverts their generating function along a parabola through its saddlepoint. The error is then a small
    share of the result however far out that is, which does not hold for Davies's method.
    """
    doubled, value = weights / weights.max(), value / (2 * weights.max())
    if value < 1e-9:
        return 1.0
    # Below the mean it is the other tail that is small, and the saddlepoint is negative.
    side = 1.0 if 2 * value > doubled.sum() else -1.0
    low, high = (0.0, 1.0) if side > 0 else (-(len(doubled) / 2 + 1) / value, 0.0)
    for _ in range(30):
        middle, slope = (low + high) / 2, 0.0
        for weight in doubled:
            slope += 0.5 * weight / (1 - weight * middle)
        low, high = (middle, high) if slope < value + 1 / middle else (low, middle)
    centre, curvature, height = middle, 1 / middle**2, -middle * value - np.log(side * middle)
    for weight in doubled:
        curvature += 0.5 * (weight / (1 - weight * centre)) ** 2
        height -= 0.5 * np.log(1 - weight * centre)
    width, total = curvature**-0.5, 0.5
    for point in range(1, _MOST_POINTS):
        along = point * _STEP
        t = centre + width * complex(_BEND * along**2, along)
        exponent = -t * value - np.log(side * t) - height
        for weight in doubled:
            exponent -= 0.5 * np.log(1 - weight * t)
        term = np.exp(exponent) * complex(1, -2 * _BEND * along)
        total += term.real
        if abs(term) < 1e-5:
            break
    tail = np.exp(height) * total * width * _STEP / np.pi
    return min(max(tail if side > 0 else 1 - tail, LEAST_P), 1.0)


def cauchy_p(p: np.ndarray, weights: np.ndarray | None = None) -> float:
    """One p for tests that may depend on each other in any way (Liu and others 2019). NaN is passed over."""
    is_known = ~np.isnan(p)
    p, weights = p[is_known], np.ones(is_known.sum()) if weights is None else weights[is_known]
    if len(p) < 2:
        return float(p[0]) if len(p) else np.nan
    mean = (weights / weights.sum()) @ (1 / np.tan(np.pi * np.clip(p, LEAST_P, _HIGHEST_P)))
    return max(float(np.arctan2(1, mean) / np.pi), LEAST_P)
