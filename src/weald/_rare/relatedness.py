"""How the variance of a rare column's score depends on whether its carriers are relatives.

The iterative solver has one variance ratio, that of common variants, which relatives share. Strangers have a
higher one, and a single family a lower one. So a column's ratio follows a line in its kinship x'Kx / x'x,
through two points that are known: the common variants', and a lone sample's, which the residuals show.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._linalg.coding import Coding
from weald._mixed.fitting import Fit
from weald._mixed.precision import LowRank
from weald._mixed.solvers import Iterative
from weald._rare.carriers import Carriers

_STEPS_A_COPY, _AT_ONCE, _FEWEST = 60, 64, 50
_WORTH_IT = 1.02  # a lone sample's ratio over the common one
_LOWEST = 0.6  # of the common ratio


@dataclass(frozen=True)
class Sketch:
    """A few centred `calls` [samples, variants] in bytes, their `segments`, and their weighted `gram`."""

    calls: np.ndarray
    segments: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, solver: Iterative, weights: np.ndarray) -> Self | None:
        if solver.sketch is None or solver.sketch_segments is None:
            return None
        samples, count = len(weights), len(solver.sketch)
        calls, gram = np.empty((samples, count), np.int8), np.zeros((count, count))
        for start in range(0, count, _AT_ONCE):
            own = Coding(0, 2).columns(
                solver.sketch[start : start + _AT_ONCE], samples, np.arange(samples), 1
            )
            calls[:, start : start + _AT_ONCE] = np.rint(_STEPS_A_COPY * own[0].T)
        for rows, own in _bands(calls):
            gram += own.T * weights[rows].astype(np.float32) @ own
        return cls(calls, solver.sketch_segments, gram)


def _bands(calls: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, len(calls), 4096):
        yield (rows := slice(start, start + 4096)), calls[rows].astype(np.float32)


@dataclass(frozen=True)
class Ratios:
    """The line. It takes the sketch's `used` variants, less their `loads` on the leading directions."""

    sketch: Sketch
    used: np.ndarray
    loads: np.ndarray
    lone_ratio: float
    lone_kinship: float
    slope: float
    common_ratio: float

    @classmethod
    def of(
        cls, sketch: Sketch, left_out: np.ndarray, fit: Fit, precision: LowRank, residuals: np.ndarray
    ) -> Self | None:
        """The `residuals` are Py, in units of the noise. None where relatives make no difference."""
        roots, vectors = fit.projection.sqrt_weights, precision.vectors
        outside = roots * (residuals - residuals @ vectors.T @ vectors)
        df = fit.projection.df - len(vectors)
        lone_ratio = min(float(outside @ outside / (np.mean(roots**2) * df)), 1)
        used = np.flatnonzero(~left_out[sketch.segments])
        if lone_ratio < _WORTH_IT * precision.ratio or len(used) < _FEWEST:
            return None
        leading = (np.vstack([fit.projection.covariates, vectors]) * roots).astype(np.float32)
        loads = np.sum([leading[:, rows] @ own for rows, own in _bands(sketch.calls)], axis=0)[
            :, used
        ].astype(float)
        gram, segments = sketch.gram[np.ix_(used, used)] - loads.T @ loads, sketch.segments[used]
        is_unlinked = segments != segments[:, None] if np.ptp(segments) else ~np.eye(len(used), dtype=bool)
        common_kinship = np.mean(gram[is_unlinked] ** 2) / gram.diagonal().mean()
        lone_kinship = gram.diagonal().mean() / df * np.mean(roots**4) / np.mean(roots**2) ** 2
        # No line is steeper than the derivative of 1 / (1 + gamma K).
        steepest = fit.gamma * np.mean(fit.projection.sqrt_precisions**2) * lone_ratio**2 / lone_kinship
        slope = min((lone_ratio - precision.ratio) / max(common_kinship - lone_kinship, 1e-30), steepest)
        return cls(sketch, used, loads, lone_ratio, float(lone_kinship), float(slope), precision.ratio)

    def changes(
        self, columns: Carriers, weights: np.ndarray, squares: np.ndarray, loads: np.ndarray
    ) -> np.ndarray:
        """What to add to the variance of each column, which has these weighted `squares` and `loads`."""
        loads = loads[:, : len(self.loads)]
        outside = np.maximum(squares - np.vecdot(loads, loads), 1e-30)
        products = columns.times_bytes(weights, self.sketch.calls)[:, self.used] - loads @ self.loads
        kinships = np.mean(products**2, axis=1) / outside
        ratios = self.lone_ratio - self.slope * (kinships - self.lone_kinship)
        return (np.clip(ratios, _LOWEST * self.common_ratio, 1) - self.common_ratio) * outside
