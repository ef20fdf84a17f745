"""Burden, SKAT and ACAT for the sets of one gene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from weald._linalg.carriers import Carriers
from weald._mixed.null_model import TraitNull
from weald._rare.effects import Firth
from weald._rare.scores import CarrierScorer
from weald._rare.tails import Shapes, tails_of
from weald._stats.joining import cauchy_p, chi_squares_tail
from weald._stats.saddlepoint import NORMAL_ENOUGH
from weald._stats.significance import LEAST_P

COLLAPSED_COPIES = 10
MOST_APART = 600
"""The variants of a gene that can count one by one. The rarest of any more are always collapsed."""
P_NAMES = ("p_burden", "p_skat", "p_acat", "p_uncollapsed")
SETS = np.dtype([("carriers", "i8"), ("cases", "i8"), *((name, float) for name in ("beta", "se", *P_NAMES))])
_COLLINEAR = 1e-3  # a column with less than this share of its variance left is not tested


@dataclass(frozen=True)
class Gene:
    """Its rare `variants`, with their `frequencies` and `copies`, and any `signals` to condition on."""

    variants: Carriers
    frequencies: np.ndarray
    copies: np.ndarray
    ploidy: int
    signals: Carriers | None = None


def weight_of(frequencies: np.ndarray) -> np.ndarray:
    """The density of Beta(1, 25), over its highest."""
    return np.maximum(frequencies, 1 - frequencies) ** 24


class GeneTester:
    """For one trait."""

    def __init__(self, trait: TraitNull) -> None:
        self._tails, self._firth = tails_of(trait), None if trait.fit.mu is None else Firth(trait)
        is_case = trait.sampled.trait.values * (trait.fit.mu is not None)
        self._who = np.column_stack([np.ones(len(is_case)), is_case])

    def test(self, gene: Gene, sets: Sequence[np.ndarray], scorer: CarrierScorer) -> np.ndarray:
        """A row of `SETS` for each set, which is some numbers of the gene's variants.

        The columns are the variants that count one by one, and then two for each set: its burden, and the
        highest count among its rarest variants.
        """
        weights, is_rarest = weight_of(gene.frequencies), gene.copies <= COLLAPSED_COPIES
        apart = np.sort(np.argsort(-gene.copies, kind="stable")[:MOST_APART])
        apart = apart if len(apart) == len(weights) else apart[~is_rarest[apart]]
        column_of = np.full(len(weights), -1)
        column_of[apart] = np.arange(len(apart))
        is_rarest |= column_of < 0
        recipes: list[tuple[np.ndarray, np.ndarray | None]] = []
        for own in sets:  # scaled so that, where all the alleles have one effect, the burden has it too
            by_copies = weights[own] * gene.copies[own]
            recipes += [
                (own, weights[own] * by_copies.sum() / (by_copies @ weights[own])),
                (own[is_rarest[own]], None),
            ]
        mixed, singles = gene.variants.mixed(recipes), gene.variants
        if len(apart) < len(weights):
            singles = singles.mixed([(np.array([at]), None) for at in apart.tolist()] or [(apart, None)])
        columns = Carriers.joined([singles.between(0, len(apart)), mixed])
        found = self._scored(columns, gene.signals, scorer)
        frequencies = np.append(
            gene.frequencies[apart], mixed.times(self._who)[:, 0] / (gene.ploidy * mixed.samples)
        )
        anyone = gene.variants.mixed([(own, None) for own in sets]).counts(self._who)
        rows = np.empty(len(sets), SETS)
        for number, own in enumerate(sets):
            burden = len(apart) + 2 * number
            collapsed = found.testable(np.append(column_of[own[~is_rarest[own]]], burden + 1))
            is_other = is_rarest[own].sum() > 1 and len(apart) == len(weights)
            rows[number] = (
                *anyone[number],
                *self._effect(found, columns, burden, scorer.unit),
                found.p[burden],
                self._skat(found, collapsed, frequencies),
                _acat(found, collapsed, frequencies),
                self._skat(found, found.testable(column_of[own]), frequencies) if is_other else np.nan,
            )
        return rows

    def _scored(self, columns: Carriers, signals: Carriers | None, scorer: CarrierScorer) -> "_Scored":
        scores, variances = scorer.scores(columns, signals)
        floors = _COLLINEAR * columns.power_sums(scorer.weights[:, None])[0, 1] * scorer.least_share
        is_testable = variances.diagonal() > floors + 1e-20
        deviations = np.sqrt(np.where(is_testable, variances.diagonal(), 1))
        z = np.where(is_testable, scores / deviations, 0)
        normal, shapes = self._tails.normal(columns, z)
        p = np.where(is_testable, np.maximum(2 * ndtr(-np.abs(normal)), LEAST_P), np.nan)
        return _Scored(z, normal, p, variances, shapes)

    def _effect(self, found: "_Scored", columns: Carriers, at: int, unit: float) -> tuple[float, float]:
        """The error is the one that agrees with p."""
        if np.isnan(found.p[at]):
            return np.nan, np.nan
        error, normal = unit / np.sqrt(found.variances[at, at]), abs(found.normal[at])
        effect = found.z[at] * error
        if self._firth is not None and abs(found.z[at]) > NORMAL_ENOUGH:
            effect *= self._firth.factor(columns.between(at, at + 1))
        return effect, abs(effect) / normal if normal > 1 else error

    def _skat(self, found: "_Scored", chosen: np.ndarray, frequencies: np.ndarray) -> float:
        if len(chosen) < 2:
            return float(found.p[chosen[0]]) if len(chosen) else np.nan
        shapes = found.shapes[chosen]
        weights = weight_of(frequencies[chosen]) * np.sqrt(shapes.widens)
        variances = found.variances[chosen][:, chosen] * weights * weights[:, None]
        eigenvalues, own = np.linalg.eigvalsh(variances), variances.diagonal()
        eigenvalues = eigenvalues[eigenvalues > 1e-7 * eigenvalues[-1]]
        value = self._tails.as_if_normal(float(own @ found.normal[chosen] ** 2), eigenvalues, own, shapes)
        return float(chi_squares_tail(eigenvalues, value))


@dataclass(frozen=True)
class _Scored:
    """For each column: its score over its deviation, the `normal` score with the right tail, and its p."""

    z: np.ndarray
    normal: np.ndarray
    p: np.ndarray
    variances: np.ndarray
    shapes: Shapes

    def testable(self, columns: np.ndarray) -> np.ndarray:
        return columns[~np.isnan(self.p[columns])]


def _acat(found: _Scored, chosen: np.ndarray, frequencies: np.ndarray) -> float:
    own = np.clip(frequencies[chosen], 1e-9, 1 - 1e-9)
    return cauchy_p(found.p[chosen], weight_of(own) ** 2 * own * (1 - own))


def gene_p(rows: np.ndarray) -> float:
    """From the rows of its distinct sets. On one column, SKAT and ACAT only repeat the burden test."""
    is_new = (rows["p_skat"] != rows["p_acat"]) | np.isnan(rows["p_burden"])
    return cauchy_p(
        np.concatenate(
            [rows["p_burden"], rows["p_uncollapsed"], rows["p_skat"][is_new], rows["p_acat"][is_new]]
        )
    )
