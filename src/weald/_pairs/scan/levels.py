"""The residuals, rounded to a few levels, so that summing them is counting the samples at each level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

HIGHEST = 31
"""A level's value is a whole number from 0 to this."""
MOST_LEVELS = 8
KEPT_VARIANCE = 0.94


@dataclass(frozen=True)
class Levels:
    """`of_sample` gives each sample's level, as a place in `values`."""

    of_sample: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray) -> Self:
        """The fewest levels that keep `KEPT_VARIANCE` of the variance: six if normal, two for 0 and 1."""
        steps = np.rint((residuals - residuals.min()) * (HIGHEST / np.ptp(residuals))).astype(np.intp)
        counts = np.bincount(steps, minlength=HIGHEST + 1)
        level_of_step = _grouped(counts)
        sums = np.bincount(level_of_step, counts * np.arange(HIGHEST + 1))
        values = np.rint(sums / np.bincount(level_of_step, counts)).astype(np.int32)
        return cls(level_of_step[steps].astype(np.uint8), values)

    def moments(self) -> tuple[float, float, float]:
        """The samples' mean value, and the second and third moments about it."""
        shares = np.bincount(self.of_sample) / len(self.of_sample)
        mean = float((shares * self.values).sum())
        second, third = (float((shares * (self.values - mean) ** power).sum()) for power in (2, 3))
        return mean, second, third


def _grouped(counts: np.ndarray) -> np.ndarray:
    """Group neighbouring steps so that the least variance is lost, by dynamic programming (Fisher 1958)."""
    steps = np.flatnonzero(counts)
    sizes, sums, squares = (np.append(0, np.cumsum(counts[steps] * steps**power)) for power in range(3))

    def lost(start: int, stop: int) -> float:
        total = float(sums[stop] - sums[start])
        return float(squares[stop] - squares[start]) - total * total / float(sizes[stop] - sizes[start])

    # For the first so many steps: the least loss, and the steps at which the groups after the first start.
    best: dict[int, tuple[float, list[int]]] = {stop: (lost(0, stop), []) for stop in range(1, len(sizes))}
    allowed = (1 - KEPT_VARIANCE) * best[len(steps)][0]
    for groups in range(2, MOST_LEVELS + 1):
        best = {
            stop: min(
                (best[cut][0] + lost(cut, stop), [*best[cut][1], cut]) for cut in range(groups - 1, stop)
            )
            for stop in range(groups, len(sizes))
        }
        if best[len(steps)][0] <= allowed:
            break
    return np.searchsorted(steps[best[len(steps)][1]], np.arange(len(counts)), "right")
