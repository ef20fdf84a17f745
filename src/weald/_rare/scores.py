"""G'Py and G'PG for lists of carriers, in units of the trait's noise."""

import numpy as np

from weald._mixed.null_model import TraitNull
from weald._mixed.precision import Factored, LowRank
from weald._rare.carriers import Carriers

_BAND = 512


class CarrierScorer:
    """For one trait, with one segment left out of the kinship. `unit` is the noise's deviation."""

    def __init__(self, trait: TraitNull, segment: int) -> None:
        scorer, fit = trait.scorer(segment), trait.fit
        precision, roots = scorer.precision, fit.projection.sqrt_weights
        sigma = 1.0 if fit.mu is not None else np.sqrt(max(scorer.rss, 1e-300) / fit.projection.df)
        self.unit, self.weights = float(sigma * fit.unit), roots**2
        self.least_share = 1 / (1 + fit.gamma)  # about what the kinship leaves of a column's variance
        self._residuals = (roots * scorer.residuals / sigma)[:, None]
        self._middle: np.ndarray | None = None
        self._lone_excess = 0.0
        if isinstance(precision, Factored):
            self._basis = _whole(precision, roots)
            return
        assert isinstance(precision, LowRank)
        (basis, self._middle), self._ratio = precision.terms, precision.ratio
        self._basis = np.ascontiguousarray((basis * roots).T, np.float32)
        if len(precision.vectors):
            # The ratio is that of variants which relatives share. A lone carrier's variance is larger, and
            # the residuals show by how much.
            vectors = precision.vectors
            outside = roots * (scorer.residuals - scorer.residuals @ vectors.T @ vectors) / sigma
            lone = outside @ outside / (self.weights.mean() * (fit.projection.df - len(vectors)))
            self._lone_excess = max(min(lone, 1) / self._ratio - 1, 0)

    def scores(self, columns: Carriers, loneliness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A column's `loneliness` is one over the carriers of each of its variants, as a mean."""
        scores, loads = columns.times(self._residuals)[:, 0], columns.times(self._basis)
        if self._middle is None:
            return scores, columns.times(np.ascontiguousarray(loads.T))
        variances = self._ratio * columns.gram(self.weights) + loads @ self._middle @ loads.T
        widened = np.sqrt(1 + self._lone_excess * loneliness)
        return scores, variances * widened * widened[:, None]


def _whole(precision: Factored, roots: np.ndarray) -> np.ndarray:
    """P as a matrix, for columns that are not weighted."""
    matrix = np.empty((len(roots), len(roots)), np.float32)
    for start in range(0, len(roots), _BAND):
        band = np.eye(min(_BAND, len(roots) - start), len(roots), start) * roots
        matrix[start : start + _BAND] = precision.times(band) * roots
    return matrix


def given_last(scores: np.ndarray, variances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of the other columns, with the last `count` as covariates."""
    edge = len(scores) - count
    slopes = variances[:edge, edge:] @ np.linalg.pinv(variances[edge:, edge:], 1e-5, hermitian=True)
    return scores[:edge] - slopes @ scores[edge:], variances[:edge, :edge] - slopes @ variances[edge:, :edge]
