"""How the variance of a rare column's score depends on whether its carriers are relatives.

The iterative solver has one variance ratio, that of common variants, which relatives share. Strangers have a
higher one, and a single family a lower one. So a column's ratio follows a line in its kinship x'Kx / x'x,
through two points that are known: the common variants', and a lone sample's, which the residuals show.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from weald._linalg.carriers import Carriers
from weald._linalg.coding import Coding
from weald._mixed.null_model import TraitNull
from weald._mixed.precision import LowRank, Scorer
from weald._mixed.segments import Segments
from weald._mixed.solvers import Iterative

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
    def of(cls, solver: Iterative, weights: np.ndarray) -> Self:
        assert solver.sketch is not None and solver.sketch_segments is not None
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

    def of_columns(
        self, columns: Carriers, weights: np.ndarray, outside: np.ndarray, loads: np.ndarray
    ) -> np.ndarray:
        """Each has `loads` on the covariates and the leading directions, and weighted squares `outside`
        those.
        """
        products = columns.times_bytes(weights, self.sketch.calls)[:, self.used] - loads @ self.loads
        kinships = np.mean(products**2, axis=1) / np.maximum(outside, 1e-30)
        ratios = self.lone_ratio - self.slope * (kinships - self.lone_kinship)
        return np.clip(ratios, _LOWEST * self.common_ratio, 1)


class Relatedness:
    """Gives one trait's `Ratios`. Its sketch is large, and so is unpacked only if it is needed."""

    def __init__(self, trait: TraitNull, segments: Segments) -> None:
        self._trait, self._left_out = trait, segments.left_out

    @cached_property
    def _sketch(self) -> Sketch:
        assert isinstance(self._trait.solver, Iterative)
        return Sketch.of(self._trait.solver, self._trait.fit.projection.sqrt_weights**2)

    def ratios(self, segment: int, scorer: Scorer) -> Ratios | None:
        """None where the solver is exact, or relatives make no difference."""
        fit, solver, precision = self._trait.fit, self._trait.solver, scorer.precision
        if not isinstance(solver, Iterative) or solver.sketch_segments is None:
            return None
        assert isinstance(precision, LowRank)
        roots, vectors = fit.projection.sqrt_weights, precision.vectors
        residuals = scorer.residuals / fit.sigma(scorer.rss)
        outside = roots * (residuals - residuals @ vectors.T @ vectors)
        df = fit.projection.df - len(vectors)
        lone_ratio = min(float(outside @ outside / (np.mean(roots**2) * df)), 1)
        used = np.flatnonzero(~self._left_out[segment, solver.sketch_segments])
        if lone_ratio < _WORTH_IT * precision.ratio or len(used) < _FEWEST:
            return None
        sketch, leading = (
            self._sketch,
            (np.vstack([fit.projection.covariates, vectors]) * roots).astype(np.float32),
        )
        loads = np.sum([leading[:, rows] @ own for rows, own in _bands(sketch.calls)], axis=0, dtype=float)[
            :, used
        ]
        gram, segments = sketch.gram[np.ix_(used, used)] - loads.T @ loads, sketch.segments[used]
        is_unlinked = segments != segments[:, None] if np.ptp(segments) else ~np.eye(len(used), dtype=bool)
        common_kinship = np.mean(gram[is_unlinked] ** 2) / gram.diagonal().mean()
        lone_kinship = gram.diagonal().mean() / df * np.mean(roots**4) / np.mean(roots**2) ** 2
        # No line is steeper than the derivative of 1 / (1 + gamma K).
        steepest = fit.gamma * np.mean(fit.projection.sqrt_precisions**2) * lone_ratio**2 / lone_kinship
        slope = min((lone_ratio - precision.ratio) / max(common_kinship - lone_kinship, 1e-30), steepest)
        return Ratios(sketch, used, loads, lone_ratio, float(lone_kinship), float(slope), precision.ratio)
