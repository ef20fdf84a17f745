"""A trait's large effects, found among the genome's variants and taken out before its variances are
estimated.

Left in, they would raise the genetic variance, and the kinship would absorb them. They would also be noise to
the signals on other chromosomes. Which variant stands for an effect matters little: fine-mapping puts a
region's own cofactors back (Segura and others 2012; Cui and others 2024).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtri

from weald._linalg.coding import Coding
from weald._linalg.operator import zero_filled
from weald._mixed.covariance import Covariance, cholesky
from weald._mixed.fitting import Fit, refitted
from weald._mixed.genome import Genome
from weald._mixed.kinship import Subset
from weald._mixed.precision import Factored, LowRank
from weald._mixed.solvers import MOST_EXACT
from weald._runtime.checkpoint import fingerprint
from weald._stats.stepwise import stepwise

_ROUNDS, _MOST, _SAMPLES_A_COFACTOR = 4, 40, 30
_FALSE_COFACTORS = 0.3  # expected for a trait without any
_LEAST_SHARE, _LARGE = 0.004, 0.03  # of the trait's variance
_RANKED, _CANDIDATES, _CANDIDATES_TO_SOLVE, _SAME = 256, 48, 12, 0.7
_FEWEST_CARRIERS, _DOMINANT = 10, 9.0  # the second is a chi-squared
_UNSOLVED, _OF_RESIDUALS = 0.03, 1e-3  # the shares of a candidate's x'Px, and of y'Py
_CHANGES_GAMMA = 0.1  # of the trait's variance


@dataclass(frozen=True)
class Cofactors:
    """Each of the `columns` [columns, samples] has its variant's number in the genome, and its `effects`.

    A column is centred ALT counts or, where it `is_mark`, marks of heterozygotes. `fit` is that of the trait
    without them.
    """

    variants: np.ndarray
    is_mark: np.ndarray
    columns: np.ndarray
    effects: np.ndarray
    fit: Fit

    @classmethod
    def none(cls, fit: Fit) -> Self:
        return cls(
            np.empty(0, int), np.empty(0, bool), np.empty((0, len(fit.y)), np.float32), np.empty(0), fit
        )

    @classmethod
    def of(
        cls, fit: Fit, kinship: Subset | None, genome: Genome, rows: np.ndarray, leading: np.ndarray
    ) -> Self:
        """The trait's samples are those `rows` of the genome's. `leading` are A's leading eigenvectors."""
        found, search = cls.none(fit), _Search(fit, genome, rows, leading, kinship is not None)
        solved, is_stale = _Solutions(), False
        for _ in range(_ROUNDS):
            is_factored = (
                kinship is None or not found.fit.gamma or (kinship.is_dense and len(rows) <= MOST_EXACT)
            )
            new = search.candidates(found, _CANDIDATES if is_factored else _CANDIDATES_TO_SOLVE)
            if not len(new[0]):
                break
            weighted = np.vstack([found.columns, new[2]]) * fit.projection.sqrt_weights
            if kinship is None or not (gamma := found.fit.gamma):
                gram = LowRank.unrelated(fit.projection).gram(weighted)
            elif is_factored:
                gram = Factored.of(cholesky(kinship, fit.projection, gamma), fit.projection).gram(weighted)
            else:
                gram = solved.gram(covariance := Covariance(kinship, fit.projection, gamma), weighted)
            more = found._chosen(*new, weighted @ found.fit.residuals, gram, search.bar)
            if set(more.variants) == set(found.variants):
                break
            left = fit.y - fit.projection(fit.projection.sqrt_weights * (more.effects @ more.columns))
            before, moved = found.fit, left - found.fit.y
            is_stale = not is_factored and moved @ moved < _CHANGES_GAMMA * (before.y @ before.y)
            if is_stale:  # gamma is estimated again only at the end, which saves most of the passes
                rss = before.y @ before.residuals
                (step,), _ = covariance.estimate(moved[None], _OF_RESIDUALS, None, rss)
                found = replace(more, fit=replace(before, y=left, residuals=before.residuals + step))
            else:
                found = replace(more, fit=refitted(fit, left, kinship))
        return replace(found, fit=refitted(fit, found.fit.y, kinship)) if is_stale else found

    def _chosen(
        self,
        variants: np.ndarray,
        is_mark: np.ndarray,
        columns: np.ndarray,
        scores: np.ndarray,
        gram: np.ndarray,
        bar: float,
    ) -> Self:
        """Those of its own columns and the new ones that are significant together.

        `scores` and `gram` are X'Py and X'PX for all of them.
        """
        fit, own = self.fit, len(self.variants)
        variants, is_mark = np.append(self.variants, variants), np.append(self.is_mark, is_mark)
        columns = np.vstack([self.columns, columns])
        rss = fit.y @ fit.residuals + self.effects @ (2 * scores[:own] + gram[:own, :own] @ self.effects)
        scores += gram[:, :own] @ self.effects
        groups = [np.flatnonzero(variants == variant) for variant in dict.fromkeys(variants.tolist())]
        most = min(_MOST, len(fit.y) // _SAMPLES_A_COFACTOR)
        kept = stepwise(scores, gram, rss, fit.projection.df, groups, bar, most)
        effects = np.linalg.lstsq(gram[np.ix_(kept, kept)], scores[kept], rcond=1e-6)[0]
        return type(self)(variants[kept], is_mark[kept], columns[kept], effects, fit)


class _Solutions:
    """Rough solutions U of VU = X, with AU. They serve again when gamma has changed, so no column is solved
    twice.
    """

    def __init__(self) -> None:
        self._found: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def gram(self, covariance: Covariance, weighted: np.ndarray) -> np.ndarray:
        """X'PX, with P taken within the span of the solutions."""
        columns, keys = covariance.projection(weighted), list(map(fingerprint, weighted))
        new = [at for at, key in enumerate(keys) if key not in self._found]
        for at, solution, missed in zip(new, *covariance.estimate(columns[new], _UNSOLVED), strict=True):
            self._found[keys[at]] = solution, (columns[at] - missed - solution) / covariance.gamma
        self._found = {key: self._found[key] for key in keys}
        solutions, images = map(np.array, zip(*self._found.values(), strict=True))
        inner = solutions @ (solutions + covariance.gamma * images).T
        scales = 1 / np.sqrt(np.maximum(inner.diagonal(), 1e-300))
        inner, loads = (inner + inner.T) / 2 * np.outer(scales, scales), columns @ solutions.T * scales
        values, turns = np.linalg.eigh(inner)
        white = loads @ turns[:, values > 0.01] / np.sqrt(values[values > 0.01])
        return white @ white.T


class _Search:
    """Ranks the genome's variants by a rough test, whose variance ratio comes from their own median."""

    def __init__(
        self, fit: Fit, genome: Genome, rows: np.ndarray, leading: np.ndarray, has_kinship: bool
    ) -> None:
        self._genome, self._rows, self._has_kinship = genome, rows, has_kinship
        self.bar = float(chdtri(1, min(_FALSE_COFACTORS / genome.independent_tests, 1e-4)))
        whole = genome.variants.moments.squares * np.sum(fit.projection.sqrt_weights**2)
        loads = self._scores(fit, np.vstack([fit.projection.covariates, leading]), 1)
        self._variances = np.maximum(whole - np.sum(loads**2, axis=0), 0.05 * whole)
        self._least = _LEAST_SHARE * (fit.y @ fit.y) / whole

    def _scores(self, fit: Fit, vectors: np.ndarray, digits: int) -> np.ndarray:
        filled = zero_filled(vectors * fit.projection.sqrt_weights, self._rows, len(self._genome.genotypes))
        return self._genome.operator.rmatmat(filled, digits)

    def candidates(self, found: Cofactors, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first three fields of `Cofactors`, for variants that are not closely linked."""
        fit, genotypes = found.fit, self._genome.genotypes
        (scores,), sigma2 = (
            self._scores(fit, fit.residuals[None], 2),
            fit.y @ fit.residuals / fit.projection.df,
        )
        squares, ratio = scores**2 / self._variances / max(sigma2, 1e-300), 1.0
        if self._has_kinship and fit.gamma:
            ratio = float(np.clip(np.median(squares) / chdtri(1, 0.5), 1e-3, 1))
        is_large = (scores / (ratio * self._variances)) ** 2 > self._least
        squares = squares / ratio * is_large * (sigma2 > 1e-9 * (fit.y @ fit.y))
        squares[found.variants] = 0
        top = np.argsort(-squares, kind="stable")[: min(_RANKED, np.count_nonzero(squares > 0.6 * self.bar))]
        coding, calls = Coding.of(genotypes), genotypes.select(variants=top).calls(0, len(top))
        (counts,) = coding.columns(calls, len(genotypes), self._rows, 1)
        kept = _unlinked(counts, found.columns, most)
        kept += _closer_to_large_effects(fit, counts, kept)
        top, counts = top[kept], counts[kept]
        heterozygous = coding.columns(calls[kept], len(genotypes), self._rows)[1:].sum(axis=0)
        slopes = np.vecdot(heterozygous, counts) / np.maximum(np.vecdot(counts, counts), 1e-9)
        rest = (heterozygous - slopes[:, None] * counts) * fit.projection.sqrt_weights
        sizes = np.vecdot(rest, rest)
        is_dominant = (sizes > 1) & ((rest @ fit.residuals) ** 2 > _DOMINANT * sizes * fit.residuals.var())
        is_mark = np.arange(len(top) + is_dominant.sum()) >= len(top)
        return np.append(top, top[is_dominant]), is_mark, np.vstack([counts, heterozygous[is_dominant]])


def _unlinked(columns: np.ndarray, taken: np.ndarray, most: int) -> list[int]:
    """From the first on, those with enough carriers that repeat no earlier one, and none that is `taken`."""
    both = np.vstack([taken, columns])
    products = both @ both.T
    is_same = products**2 > _SAME * np.outer(products.diagonal(), products.diagonal())
    kept = list(range(len(taken)))
    for at, own in enumerate(columns, len(taken)):
        if len(kept) < len(taken) + most and not is_same[at, kept].any():
            kept += [at] * bool(np.count_nonzero(np.abs(own - np.median(own)) > 0.5) >= _FEWEST_CARRIERS)
    return [at - len(taken) for at in kept[len(taken) :]]


def _closer_to_large_effects(fit: Fit, columns: np.ndarray, kept: list[int]) -> list[int]:
    """For each that is `kept` and has a large effect, the linked column that fits the trait best, if another.

    The rough test favours a cause's looser copies, since the kinship takes up less of them.
    """
    weighted = columns * fit.projection.sqrt_weights.astype(np.float32)
    scores, *loads = np.vstack([fit.y, fit.projection.covariates], dtype=np.float32) @ weighted.T
    along, whole = np.transpose(loads), np.vecdot(weighted, weighted)
    squares = np.maximum(whole - np.vecdot(along, along), 1e-4 * whole + 1e-18)
    shares, best = scores**2 / squares / (fit.y @ fit.y), []
    for at in (at for at in kept if shares[at] > _LARGE):
        r2 = (weighted @ weighted[at] - along @ along[at]) ** 2 / (squares * squares[at])
        best.append(int(np.argmax(shares * (r2 > _SAME))))
    return [at for at in dict.fromkeys(best) if at not in kept]
