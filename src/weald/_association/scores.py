"""Each variant's scores X'Py and their variances X'PX, for many traits from one reading of its calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from weald._linalg.carriers import Carriers
from weald._linalg.coding import CodedStripe, Coding
from weald._linalg.stripe import FixedPoint, distinct_rows
from weald._mixed.null_model import TraitNull
from weald._mixed.precision import Factored, LowRank
from weald._mixed.relatedness import Relatedness

_COLLINEAR = 2e-4  # a column with less than this share of its variance left adds nothing
_MOST_CARRIERS, _RARE = 100, 0.02  # of a variant that gets a variance ratio of its own
_WHITENED_CELLS = 1 << 21


@dataclass(frozen=True)
class Scores:
    """Arrays with a row for each variant, and then axes for its columns.

    `sizes` counts the samples of each genotype. `mean` and `squares` are those of the ALT counts. A column
    counts only while more than its floor of variance is left. Traits without any effect give the
    `null_scores`, which have the `null_variances`. `given` are the scores on what the cofactors leave.

    `inbreeding` is the z of genome-wide heterozygosity, and each column's covariance with that. `refitted`
    [variants, 2] are the ALT counts' scores on the cofactors' effects: as one step finds them, and as they
    are. A rare variant's variance is `widened` by so much for how its carriers are related.
    """

    sizes: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    scores: np.ndarray
    variances: np.ndarray
    floors: np.ndarray
    null_scores: np.ndarray
    null_variances: np.ndarray
    given: np.ndarray
    inbreeding: tuple[float, np.ndarray] | None
    refitted: np.ndarray | None
    widened: np.ndarray


class _Vectors:
    """Many traits' named vectors over all the samples. Each distinct one is held once."""

    def __init__(
        self, named: dict[tuple[int, str], np.ndarray], traits: Sequence[TraitNull], samples: int, digits: int
    ) -> None:
        edges = np.cumsum([0, *map(len, named.values())])
        filled = np.zeros((edges[-1], samples), np.float32)
        for ((at, _), own), start in zip(named.items(), edges, strict=False):
            filled[start : start + len(own), traits[at].sampled.rows] = own
        first, places = distinct_rows(list(filled))
        self.fixed = FixedPoint.of(filled[first], digits)
        self.places = dict(zip(named, np.split(places, edges[1:-1]), strict=True))


class SegmentScorer:
    """For the variants of one segment. Each trait has some `nulls`: normal values [nulls, its samples]."""

    def __init__(
        self,
        traits: Sequence[TraitNull],
        segment: int,
        samples: int,
        nulls: Sequence[np.ndarray],
        relatedness: Sequence[Relatedness],
    ) -> None:
        self._traits, self._samples, self._inbreeding = traits, samples, {}
        self.scorers = scorers = [trait.scorer(segment) for trait in traits]
        self._ratios = cache(lambda at: relatedness[at].ratios(segment, scorers[at]))
        weights, fine, rough = {}, {}, {}
        for at, (trait, scorer, null) in enumerate(zip(traits, self.scorers, nulls, strict=True)):
            precision, projection, mapped = scorer.precision, trait.fit.projection, trait.cofactors.fit
            roots = projection.sqrt_weights
            weights[at, "weights"] = np.vstack([np.ones(len(roots)), roots**2])
            fine[at, "trait"] = np.vstack(
                [roots * scorer.residuals, mapped.projection.sqrt_weights * mapped.residuals]
            )
            if isinstance(precision, Factored):
                rough[at, "nulls"] = roots * precision.coloured(null)
            else:
                assert isinstance(precision, LowRank)
                rough[at, "nulls"] = roots * projection(null - null @ precision.vectors.T @ precision.vectors)
                fine[at, "covariates"], rough[at, "leading"] = (
                    roots * projection.covariates,
                    roots * precision.vectors,
                )
                if precision.corrections is not None:
                    fine[at, "corrections"] = roots * precision.corrections
            if trait.heterozygosity is not None:
                (image,) = precision.times((own := roots * trait.heterozygosity)[None])
                length = np.sqrt(own @ image)
                fine[at, "inbreeding"], self._inbreeding[at] = (
                    roots * image[None] / length,
                    own @ scorer.residuals / length,
                )
            inside, effects = trait.cofactor_segments == segment, trait.log_effects
            if trait.additive_effects is not None:
                inside, effects = inside & ~trait.cofactors.is_mark, trait.additive_effects
            if effects is not None and inside.any():
                images = precision.times(columns := roots * trait.cofactors.columns[inside])
                one_step = np.linalg.lstsq(columns @ images.T, columns @ scorer.residuals, rcond=1e-6)[0]
                fine[at, "refitted"] = roots * (np.array([one_step, effects[inside]]) @ images)
        self._weights = _Vectors(weights, traits, samples, 2)
        self._others = _Vectors(fine, traits, samples, 2), _Vectors(rough, traits, samples, 1)

    def scores(self, calls: np.ndarray, coding: Coding) -> Iterator[Scores]:
        """For each trait in turn."""
        stripe, weights = CodedStripe(calls, coding), self._weights.fixed
        called, sums = stripe.sums(weights)
        products, homozygotes = stripe.products(weights, sums), stripe.of_homozygotes(weights, sums)
        others = [(*stripe.sums(own.fixed), own.places) for own in self._others]
        for at, (trait, scorer) in enumerate(zip(self._traits, self.scorers, strict=True)):
            count, weight = self._weights.places[at, "weights"]
            sizes = np.rint([called[count], *sums[1:, count], homozygotes[count]]).astype(np.int64)
            sizes[0] -= sizes[1:].sum(axis=0)
            means = sums[:, count] / np.maximum(called[count], 1)
            loads = {
                name: np.moveaxis(own[:, rows] - means[:, None] * total[rows], 2, 0)
                for total, own, places in others
                for (number, name), rows in places.items()
                if number == at
            }
            shared = means[:, None] * (sums[:, weight] - means * called[weight] / 2)
            plain = np.moveaxis(products[:, :, weight] - shared - shared.swapaxes(0, 1), 2, 0)
            floors = (
                _COLLINEAR * np.diagonal(plain, axis1=1, axis2=2) + 1e-9 * called[weight][:, None] + 1e-30
            )
            widened = np.ones(len(calls))
            if isinstance(precision := scorer.precision, Factored):
                has_marks = bool((np.count_nonzero(sizes, axis=0) > 2).any())
                variances = null_variances = _whitened(
                    calls, coding, trait, self._samples, precision, has_marks
                )
                floors /= 1 + trait.fit.gamma
            else:
                assert isinstance(precision, LowRank)
                null_variances = plain - sum(
                    _products(loads[name], loads[name]) for name in ("covariates", "leading")
                )
                widened = self._widened(at, calls, coding, sizes, null_variances[:, 0, 0], loads)
                variances = _approximated(null_variances, loads["leading"], floors, precision, widened)
                if "corrections" in loads:
                    variances += _products(loads["corrections"] * precision.signs, loads["corrections"])
            yield Scores(
                sizes.T,
                means[0],
                plain[:, 0, 0],
                loads["trait"][:, :, 0],
                variances,
                floors,
                loads["nulls"],
                null_variances,
                loads["trait"][:, :, 1],
                (self._inbreeding[at], loads["inbreeding"][:, :, 0]) if "inbreeding" in loads else None,
                loads["refitted"][:, 0] if "refitted" in loads else None,
                widened,
            )

    def _widened(
        self,
        at: int,
        calls: np.ndarray,
        coding: Coding,
        sizes: np.ndarray,
        outside: np.ndarray,
        loads: dict[str, np.ndarray],
    ) -> np.ndarray:
        """Each variant's ratio over the common one. A few carriers may be strangers, or one family."""
        trait, widened = self._traits[at], np.ones(len(calls))
        carriers = sizes.sum(axis=0) - np.maximum(sizes[0], sizes[-1])
        most = min(_MOST_CARRIERS, _RARE * len(trait.fit.y))
        rare = np.flatnonzero((carriers > 0) & (carriers <= most))
        if len(rare) and (ratios := self._ratios(at)) is not None:
            counts_ref = sizes[-1, rare] > sizes[0, rare]
            columns = Carriers.of(calls[rare], self._samples, coding, counts_ref).sure_ones(
                trait.sampled.rows
            )
            own = np.hstack([loads["covariates"][rare, 0], loads["leading"][rare, 0]])
            own[counts_ref] *= -1
            weights, covariates = trait.fit.projection.sqrt_weights**2, trait.fit.projection.covariates
            # The loads are of centred counts. The carriers' own are higher by their mean.
            means = columns.times(np.ones((len(weights), 1))) / len(weights)
            own[:, : len(covariates)] += means * (covariates @ np.sqrt(weights))
            widened[rare] = ratios.of_columns(columns, weights, outside[rare], own) / ratios.common_ratio
        return widened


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
    outside: np.ndarray, loads: np.ndarray, floors: np.ndarray, precision: LowRank, widened: np.ndarray
) -> np.ndarray:
    """From the plain variances `outside` the covariates and the precision's vectors, and the `loads` on
    those.
    """
    additive = outside[:, :, :1] * outside[:, :1] / np.maximum(outside[:, :1, :1], floors[:, :1, None])
    variances = precision.ratio * widened[:, None, None] * additive + precision.dominance_ratio * (
        outside - additive
    )
    return variances + _products(np.tensordot(loads, precision.along, 1), loads)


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
