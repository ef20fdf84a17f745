"""G'Py and G'PG for lists of carriers, in units of the trait's noise."""

import numpy as np

from weald._linalg.carriers import Carriers
from weald._mixed.null_model import TraitNull
from weald._mixed.precision import Factored, LowRank
from weald._mixed.relatedness import Relatedness

_BAND = 512


class CarrierScorer:
    """For one trait, with one segment left out of the kinship. `unit` is the noise's deviation."""

    def __init__(self, trait: TraitNull, segment: int, relatedness: Relatedness) -> None:
        scorer, fit = trait.scorer(segment), trait.fit
        precision, roots = scorer.precision, fit.projection.sqrt_weights
        sigma = fit.sigma(scorer.rss)
        self.unit, self.weights = float(sigma * fit.unit), roots**2
        self.least_share = 1 / (1 + fit.gamma)  # about what the kinship leaves of a column's variance
        self._residuals = (roots * scorer.residuals / sigma)[:, None]
        self._middle: np.ndarray | None = None
        if isinstance(precision, Factored):
            self._basis = _whole(precision, roots)
            return
        assert isinstance(precision, LowRank)
        (basis, self._middle), self._ratio = precision.terms, precision.ratio
        self._basis = np.ascontiguousarray((basis * roots).T, np.float32)
        self._ratios = relatedness.ratios(segment, scorer)

    def scores(self, columns: Carriers, signals: Carriers | None) -> tuple[np.ndarray, np.ndarray]:
        """With the `signals` as covariates."""
        both = columns if signals is None else Carriers.joined([columns, signals])
        scores, loads, count = both.times(self._residuals)[:, 0], both.times(self._basis), len(columns)
        if self._middle is None:
            variances = both.times(np.ascontiguousarray(loads.T))
        else:
            gram = both.gram(self.weights)
            variances = self._ratio * gram + loads @ self._middle @ loads.T
            if self._ratios is not None:
                own = loads[:count, : len(self._ratios.loads)]
                outside = np.maximum(gram.diagonal()[:count] - np.vecdot(own, own), 0)
                changes = (
                    self._ratios.of_columns(columns, self.weights, outside, own) - self._ratio
                ) * outside
                widened = np.ones(len(both))
                widened[:count] = np.maximum(
                    1 + changes / np.maximum(variances.diagonal()[:count], 1e-20), 0.5
                )
                variances *= np.sqrt(widened * widened[:, None])
        if signals is None:
            return scores, variances
        slopes = variances[:count, count:] @ np.linalg.pinv(variances[count:, count:], 1e-5, hermitian=True)
        return scores[:count] - slopes @ scores[count:], variances[:count, :count] - slopes @ variances[
            count:, :count
        ]


def _whole(precision: Factored, roots: np.ndarray) -> np.ndarray:
    """P as a matrix, for columns that are not weighted."""
    matrix = np.empty((len(roots), len(roots)), np.float32)
    for start in range(0, len(roots), _BAND):
        band = np.eye(min(_BAND, len(roots) - start), len(roots), start) * roots
        matrix[start : start + _BAND] = precision.times(band) * roots
    return matrix
