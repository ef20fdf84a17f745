"""The trait fitted on covariates and components, so that the forest is grown on what they leave."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from weald._blas import one_blas_thread
from weald._errors import InputError, a_few
from weald._stats.covariates import Term, design_matrix, independent_terms

_RIDGE = 0.01  # keeps a coefficient finite where a covariate separates the classes
_MOST_STEPS = 100
_MOST_COEFFICIENTS = 4_000
_NOTHING_LEFT = {False: 1e-9, True: 1e-3}  # share of variance, for measurements and for classes


def _probabilities(design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    logits = np.pad(design @ coefficients, ((0, 0), (1, 0)))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def curvature(design: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """The logistic loss's second derivatives, given the probabilities of every class but the first."""
    width, others = design.shape[1], fitted.shape[1]
    hessian = np.empty((width, others, width, others))
    for a in range(others):
        for b in range(a + 1):
            weights = fitted[:, a] * ((a == b) - fitted[:, b])
            hessian[:, a, :, b] = hessian[:, b, :, a] = (design.T * weights) @ design
    return hessian.reshape(width * others, -1) + _RIDGE * np.eye(width * others)


def _logistic(design: np.ndarray, values: np.ndarray, classes: int) -> np.ndarray:
    """Log odds against the first class, by Newton's method with halved steps."""
    width, others = design.shape[1], classes - 1
    observed = values[:, None] == np.arange(classes)

    def loss(coefficients: np.ndarray) -> float:
        likelihoods = np.maximum(_probabilities(design, coefficients)[observed], 1e-300)
        return _RIDGE / 2 * np.sum(coefficients**2) - np.log(likelihoods).sum()

    coefficients = np.zeros((width, others))
    for _ in range(_MOST_STEPS):
        fitted = _probabilities(design, coefficients)[:, 1:]
        gradient = design.T @ (observed[:, 1:] - fitted) - _RIDGE * coefficients
        step = np.linalg.solve(curvature(design, fitted), gradient.ravel()).reshape(gradient.shape)
        if np.vdot(step, gradient) < 1e-9:
            return coefficients + step
        before = loss(coefficients)
        while loss(coefficients + step) > before:
            step /= 2
        coefficients = coefficients + step
    return coefficients


@dataclass(frozen=True)
class Adjustment:
    """A linear model, or a logistic one for `classes`. The last `components` of its terms are components.

    Throughout, `covariates` is a table of number and text columns, `scores` is [samples, components], and
    either may be None. Residuals are [outputs, samples], and each row gets a regression forest: one row for
    a measurement or for the second of two classes, and otherwise one for each class.
    """

    terms: Sequence[Term]
    components: int
    classes: int
    coefficients: np.ndarray

    @property
    def covariates(self) -> list[str]:
        """The columns that new samples must bring."""
        return [term.name for term in self.terms[: len(self.terms) - self.components]]

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        classes: int,
        covariates: pa.Table | None,
        scores: np.ndarray | None,
        score_names: Sequence[str] = (),
    ) -> Self:
        """`values` are measurements, or class numbers when `classes` is not 0.

        Scores are PC1 on, unless named.
        """
        names = [] if covariates is None else covariates.column_names
        components = 0 if scores is None else scores.shape[1]
        columns = _columns(names, covariates, scores)
        names = [*names, *(score_names or (f"PC{number + 1}" for number in range(components)))]
        terms = independent_terms(names, columns)
        design = design_matrix(terms, columns)
        if design.shape[1] * (classes - 1) > _MOST_COEFFICIENTS:
            raise InputError(
                f"{classes} classes and {design.shape[1]} columns of covariates make more than "
                f"{_MOST_COEFFICIENTS:,} coefficients. Merge classes, or use fewer covariates."
            )
        with one_blas_thread():
            linear = not classes
            fitted = (
                np.linalg.lstsq(design, values[:, None])[0] if linear else _logistic(design, values, classes)
            )
        adjustment = cls(terms, components, classes, fitted)
        if 1 - adjustment.explained(values, adjustment.baseline(design)) < _NOTHING_LEFT[bool(classes)]:
            raise InputError(
                f"The trait follows from {a_few(names)} alone, so nothing is left for the variants. "
                "Leave out the covariate that repeats the trait or, if the trait is ancestry, --pcs."
            )
        return adjustment

    def weighted(self, weights: np.ndarray) -> Self:
        """The model of a cohort with each class's share multiplied by its weight. Only intercepts move."""
        coefficients = self.coefficients.copy()
        coefficients[0] += np.log(weights[1:] / weights[0])
        return replace(self, coefficients=coefficients)

    def design(self, covariates: pa.Table | None, scores: np.ndarray | None) -> np.ndarray:
        """The design matrix of the cohort, or of new samples."""
        absent = [
            name for name in self.covariates if covariates is None or name not in covariates.column_names
        ]
        if absent:
            raise InputError(f"The model is adjusted for {a_few(absent)}. Give these columns with --covar.")
        return design_matrix(self.terms, _columns(self.covariates, covariates, scores))

    def baseline(self, design: np.ndarray) -> np.ndarray:
        """What the covariates alone predict: [samples, max(classes, 1)]."""
        with one_blas_thread():
            return _probabilities(design, self.coefficients) if self.classes else design @ self.coefficients

    def residuals(self, values: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        observed = values[:, None] == np.arange(self.classes) if self.classes else values[:, None]
        return np.ascontiguousarray((observed - baseline).T[-self.outputs :])

    def explained(self, values: np.ndarray, baseline: np.ndarray) -> float:
        """The share of the trait's variance that the covariates account for."""
        total = self.residuals(values, np.zeros_like(baseline)).var(axis=1).sum()
        return float(1 - (self.residuals(values, baseline) ** 2).mean(axis=1).sum() / total)

    def combine(self, baseline: np.ndarray, forests: np.ndarray) -> np.ndarray:
        """Add the forests' predictions, [samples, outputs], keeping probabilities valid. NaN stays NaN."""
        if not self.classes:
            return baseline + forests
        shares = np.clip(baseline + (np.hstack([-forests, forests]) if self.classes == 2 else forests), 0, 1)
        totals = shares.sum(axis=1, keepdims=True)
        return np.divide(shares, totals, out=baseline.copy(), where=totals != 0)

    def meta(self) -> dict[str, Any]:
        """All of it, for JSON."""
        return {**asdict(self), "coefficients": self.coefficients.tolist()}

    @classmethod
    def from_stored(cls, meta: Mapping[str, Any]) -> Self:
        """Rebuild what `meta` gave, raising ValueError unless it is whole."""
        try:
            terms = [
                Term(
                    str(term["name"]),
                    None if term["levels"] is None else [str(level) for level in term["levels"]],
                    float(term["centre"]),
                    float(term["spread"]),
                    [int(column) for column in term.get("redundant", ())],
                )
                for term in meta["terms"]
            ]
            stored = cls(
                terms, int(meta["components"]), int(meta["classes"]), np.array(meta["coefficients"], float)
            )
        except (KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"the adjustment is damaged ({error!r})") from None
        shape = (1 + sum(term.width for term in terms), max(stored.classes - 1, 1))
        numbers = [*stored.coefficients.flat, *(term.centre + term.spread for term in terms)]
        if stored.coefficients.shape != shape or not terms or not 0 <= stored.components <= len(terms):
            raise ValueError("the adjustment's coefficients disagree with its covariates")
        if any(len(set(range(t.width + len(t.redundant))) - set(t.redundant)) != t.width for t in terms):
            raise ValueError("the adjustment drops columns that it does not have")
        if not np.isfinite(numbers).all() or min(term.spread for term in terms) <= 0:
            raise ValueError("the adjustment holds an impossible value")
        return stored


def _columns(
    names: Sequence[str], covariates: pa.Table | None, scores: np.ndarray | None
) -> list[pa.ChunkedArray]:
    given = [] if covariates is None else [covariates[name] for name in names]
    return given + ([] if scores is None else [pa.chunked_array([score]) for score in scores.T])
