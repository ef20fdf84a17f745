"""Line means from the records of a trial, by least squares with the environments fitted out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weald._blas import one_blas_thread
from weald._errors import InputError

MOST_ENVIRONMENTS = 4000
_RIDGE = 1e-6  # on the lines. Where trials share no line, it gives their difference to the environments.
_UNMARKED = 0.25  # the share of the lines' variance that markers are taken to miss
_FEWEST_FOR_SPREAD = 4  # records
_UNIT_GAP = 2.1  # a factor from the nearest other environment, if the others agree. A kilogram is 2.2 pounds
_UNIT_GAP_ALONE = 4  # the same, whatever the others do


@dataclass(frozen=True)
class LineMeans:
    """`means` are in the average environment of the records. Both variances are None without replicates.

    `parts` counts the sets of environments that no line connects.
    """

    means: np.ndarray
    records: np.ndarray
    line_variance: float | None
    error_variance: float | None
    parts: int

    def heritability(self, lines: np.ndarray) -> float | None:
        """The share of the variance of these lines' means that is not error."""
        if self.line_variance is None or self.error_variance is None:
            return None
        total = self.line_variance + self.error_variance * np.mean(1 / self.records[lines])
        return float(self.line_variance / total) if total else None

    def precisions(self) -> np.ndarray:
        """More records leave less error, down to what markers always miss (Garrick and others 2009)."""
        if self.line_variance is None or not self.error_variance:
            return np.ones(len(self.means))
        return 1 / (_UNMARKED * self.line_variance / self.error_variance + 1 / self.records)


def _indicators(numbers: np.ndarray) -> Any:
    from scipy import sparse

    return sparse.csr_array((np.ones(len(numbers)), (np.arange(len(numbers)), numbers)))


def line_means(values: np.ndarray, lines: np.ndarray, environments: Sequence[np.ndarray]) -> LineMeans:
    """Each record has a value, a line and a level in each of `environments`. Levels are numbers from 0."""
    records, centred, fitted, parts = np.bincount(lines), values - values.mean(), 0, 1
    if environments:
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components

        design = sparse.hstack([_indicators(own) for own in environments], "csr")
        if design.shape[1] > MOST_ENVIRONMENTS:
            raise InputError(
                f"--environment gives {design.shape[1]:,} levels, and at most {MOST_ENVIRONMENTS:,} are "
                "fitted. Name the columns of trials or blocks, and not of plots or measurements."
            )
        shared = design.T @ _indicators(lines)
        absorbed = shared @ sparse.diags_array(1 / (records + _RIDGE))
        with one_blas_thread():
            system = (design.T @ design - absorbed @ shared.T).toarray()
            strengths, directions = np.linalg.eigh(system)
            known = strengths > 1e-3 * _RIDGE
            along = (design.T @ centred - absorbed @ np.bincount(lines, centred)) @ directions[:, known]
            effects = design @ (directions[:, known] @ (along / strengths[known]))
        centred = centred - (effects - effects.mean())
        fitted = int(np.count_nonzero(strengths > 2 * _RIDGE * len(records) * len(environments)))
        parts = connected_components(shared @ shared.T)[0]
    means = np.bincount(lines, centred) / records
    if (freedom := len(values) - len(records) - fitted) < 1 or len(means) < 2:
        return LineMeans(means + values.mean(), records, None, None, parts)
    error = float(np.sum((centred - means[lines]) ** 2) / freedom)
    line = max(float(means.var(ddof=1) - error * np.mean(1 / records)), 0.0)
    return LineMeans(means + values.mean(), records, line, error, parts)


def unit_factors(values: np.ndarray, level: np.ndarray) -> np.ndarray:
    """For each environment, what brings its values to the unit of the others: nearly always 1.

    Another unit moves the median and the spread by one factor, and further than environments differ.
    """
    counts = np.bincount(level)
    groups = np.split(values[np.argsort(level, kind="stable")], np.cumsum(counts)[:-1])
    lower, medians, upper = np.array([np.quantile(group, [0.25, 0.5, 0.75]) for group in groups]).T
    factors, known = np.ones(len(counts)), np.flatnonzero((counts >= _FEWEST_FOR_SPREAD) & (upper > lower))
    if len(known) < 2:
        return factors
    spreads = np.log((upper - lower)[known])
    # Around zero a median says nothing of the unit.
    sizes = np.log(medians[known]) if (lower[known] > 0).all() else spreads
    least_gap = np.log(_UNIT_GAP if sizes is not spreads else 2 * _UNIT_GAP_ALONE)
    order = np.argsort(sizes)
    sets = np.split(order, np.flatnonzero(np.diff(sizes[order]) > least_gap) + 1)
    usual = max(sets, key=lambda own: counts[known[own]].sum())
    for own in sets:
        by_size, by_spread = (np.median(each[usual]) - np.median(each[own]) for each in (sizes, spreads))
        stands_out = len(usual) > 1 and abs(by_size) > 3 * np.ptp(sizes[usual])
        if (stands_out or abs(by_size) > np.log(_UNIT_GAP_ALONE)) and by_size and by_spread / by_size > 0.6:
            power = 10.0 ** round(by_size / np.log(10))
            factors[known[own]] = power if abs(np.log(power) - by_size) < np.log(2) else np.exp(by_size)
    return factors
