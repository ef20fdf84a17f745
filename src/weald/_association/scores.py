"""Each variant's scores X'Py and their variances X'PX, for many traits from one reading of its calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from weald._linalg.coding import CodedStripe, Coding
from weald._linalg.stripe import FixedPoint, distinct_rows
from weald._mixed.null_model import TraitNull
from weald._mixed.precision import Factored, LowRank

_COLLINEAR = 2e-4  # a column with less than this share of its variance left adds nothing
_WHITENED_CELLS = 1 << 21


@dataclass(frozen=True)
class Scores:
    """Arrays with a row for each variant, and then axes for its columns.

    `sizes` counts the samples of each genotype, and `mean` is that of the ALT counts. A column counts only
    while more than its floor of variance is left. Traits without any effect give the `null_scores`, which
    have the `null_variances`.
    """

    sizes: np.ndarray
    mean: np.ndarray
    scores: np.ndarray
    variances: np.ndarray
    floors: np.ndarray
    null_scores: np.ndarray
    null_variances: np.ndarray


class SegmentScorer:
    """For the variants of one segment. Each trait has some `nulls`: normal values [nulls, its samples]."""

    def __init__(
        self, traits: Sequence[TraitNull], segment: int, samples: int, nulls: Sequence[np.ndarray]
    ) -> None:
        self._traits, self._samples = traits, samples
        self.scorers = [trait.scorer(segment) for trait in traits]
        weights, fine, rough = [], [], []
        for trait, scorer, null in zip(traits, self.scorers, nulls, strict=True):
            precision, projection = scorer.precision, trait.fit.projection
            roots = projection.sqrt_weights
            weights.append(np.vstack([np.ones(len(roots)), roots**2]))
            if isinstance(precision, Factored):
                fine.append(roots * scorer.residuals[None])
                rough.append(roots * precision.coloured(null))
            else:
                assert isinstance(precision, LowRank)
                null = projection(null - null @ precision.vectors.T @ precision.vectors)
                fine.append(roots * np.vstack([scorer.residuals, projection.covariates]))
                rough.append(roots * np.vstack([precision.vectors, null]))
        self._weights, self._fine, self._rough = (
            self._joined(weights, 2),
            self._joined(fine, 2),
            self._joined(rough, 1),
        )

    def _joined(self, vectors: list[np.ndarray], digits: int) -> tuple[FixedPoint, list[np.ndarray]]:
        """All the traits' vectors, each distinct one once and over all the samples, and each trait's places.
        """
        filled = np.zeros((sum(map(len, vectors)), self._samples), np.float32)
        edges = np.cumsum(list(map(len, vectors)))
        for trait, own, stop in zip(self._traits, vectors, edges, strict=True):
            filled[stop - len(own) : stop, trait.sampled.rows] = own
        first, places = distinct_rows(list(filled))
        return FixedPoint.of(filled[first], digits), np.split(places, edges[:-1])

    def scores(self, calls: np.ndarray, coding: Coding) -> Iterator[Scores]:
        """For each trait in turn."""
        stripe = CodedStripe(calls, coding)
        groups = self._weights, self._fine, self._rough
        (called, sums), *others = (stripe.sums(vectors) for vectors, _ in groups)
        products, homozygotes = (
            stripe.products(self._weights[0], sums),
            stripe.of_homozygotes(self._weights[0], sums),
        )
        for at, (trait, scorer) in enumerate(zip(self._traits, self.scorers, strict=True)):
            count, weight = self._weights[1][at]
            sizes = np.rint([called[count], *sums[1:, count], homozygotes[count]]).astype(np.int64)
            sizes[0] -= sizes[1:].sum(axis=0)
            means = sums[:, count] / np.maximum(called[count], 1)
            fine, rough = (
                own[:, places[at]] - means[:, None] * total[places[at]]
                for (total, own), (_, places) in zip(others, groups[1:], strict=True)
            )
            shared = means[:, None] * (sums[:, weight] - means * called[weight] / 2)
            plain = np.moveaxis(products[:, :, weight] - shared - shared.swapaxes(0, 1), 2, 0)
            floors = (
                _COLLINEAR * np.diagonal(plain, axis1=1, axis2=2) + 1e-9 * called[weight][:, None] + 1e-30
            )
            fine, rough = np.moveaxis(fine, 2, 0), np.moveaxis(rough, 2, 0)
            if isinstance(precision := scorer.precision, Factored):
                has_marks = bool((np.count_nonzero(sizes, axis=0) > 2).any())
                variances = null_variances = _whitened(
                    calls, coding, trait, self._samples, precision, has_marks
                )
                floors = floors * np.minimum(variances[:, :1, 0].max() / max(plain[:, 0, 0].max(), 1e-30), 1)
            else:
                assert isinstance(precision, LowRank)
                loads, rough = np.split(rough, [len(precision.vectors)], axis=2)
                null_variances = plain - _products(fine[:, :, 1:], fine[:, :, 1:]) - _products(loads, loads)
                variances = _approximated(null_variances, loads, floors, precision)
            yield Scores(sizes.T, means[0], fine[:, :, 0], variances, floors, rough, null_variances)


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each variant, each of its columns in `first` times each in `second`."""
    return np.einsum("vak,vbk->vab", first, second)


def _whitened(
    calls: np.ndarray, coding: Coding, trait: TraitNull, samples: int, precision: Factored, has_marks: bool
) -> np.ndarray:
    """Inbred lines have only two genotypes, and so need no marks."""
    variances, width = np.zeros((len(calls), coding.ploidy, coding.ploidy)), coding.ploidy if has_marks else 1
    roots, step = trait.fit.projection.sqrt_weights.astype(np.float32), max(_WHITENED_CELLS // samples, 256)
    for some in (slice(start, start + step) for start in range(0, len(calls), step)):
        columns = coding.columns(calls[some], samples, trait.sampled.rows, width) * roots
        white = precision.sides(columns.reshape(-1, len(roots)))[0].reshape(columns.shape).swapaxes(0, 1)
        variances[some, :width, :width] = np.vecdot(white[:, :, None], white[:, None])
    return variances


def _approximated(
    outside: np.ndarray, loads: np.ndarray, floors: np.ndarray, precision: LowRank
) -> np.ndarray:
    """From the plain variances `outside` the covariates and the precision's vectors, and the `loads` on
    those.
    """
    additive = outside[:, :, :1] * outside[:, :1] / np.maximum(outside[:, :1, :1], floors[:, :1, None])
    along = precision.excess + precision.ratio * np.eye(len(precision.excess))
    variances = precision.ratio * additive + precision.dominance_ratio * (outside - additive)
    return variances + _products(np.tensordot(loads, along, 1), loads)


def standardised(
    scores: np.ndarray, variances: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Independent scores of variance 1 [variants, columns, traits], each given the columns before it.

    Also the variance that each column then has left, which is 0 where it does not count.
    """
    scores, variances, left = scores.astype(float), variances.astype(float), np.zeros(floors.shape)
    for at in range(scores.shape[1]):
        counts = variances[:, at, at] > floors[:, at]
        left[:, at] = np.where(counts, variances[:, at, at], 0)
        scale = np.divide(1, np.sqrt(left[:, at]), out=np.zeros(len(left)), where=counts)
        scores[:, at] *= scale[:, None]
        shared = variances[:, at + 1 :, at] * scale[:, None]
        scores[:, at + 1 :] -= shared[:, :, None] * scores[:, None, at]
        variances[:, at + 1 :, at + 1 :] -= shared[:, :, None] * shared[:, None]
    return scores, left
