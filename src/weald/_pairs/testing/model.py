"""The null model, as the tests of further columns need it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from weald._lapack import cholesky_in_place, solve_lower
from weald._mixed.covariance import Space, solve
from weald._mixed.kinship import Multiplier
from weald._mixed.null_model import NullModel, fit_linear, fit_logistic

DEPENDENT = 1e-4
"""The share of its variance that a column must keep beside the others."""
NOTHING_LEFT = 1e-12
"""A sum of squares below this is rounding, since a measurement is scaled to at most 1."""
_SOLVED_AT_ONCE = 48  # columns, each of which takes a dozen vectors
_MOST_DOUBLE = 2500  # samples, for a factor in float64
_FURTHEST = 4.0  # standard deviations, for a residual in the scan


@dataclass(frozen=True)
class Trait:
    """`values` are 0 and 1 for controls and cases, which have the `risk` that the covariates alone give.

    `design` has the intercept and the covariates, and `weights` are a measurement's precisions.
    """

    values: np.ndarray
    design: np.ndarray
    risk: np.ndarray | None = None
    weights: np.ndarray | None = None

    def with_columns(self, columns: Iterable[np.ndarray]) -> Self:
        """With further covariates, less any that the others determine."""
        design, basis = [self.design], np.linalg.qr(self.design)[0]
        for column in (own - own.mean() for own in columns):
            left = column - basis @ (basis.T @ column)
            if left @ left > DEPENDENT * (column @ column):
                design.append(column)
                basis = np.column_stack([basis, left / np.linalg.norm(left)])
        return replace(self, design=np.column_stack(design))


class Model:
    """A trait, with covariates and perhaps a kinship. P below is its precision, less the covariates' share.

    If it `may_factor` a kinship's matrix, which takes a second one, products with P are cheap. Otherwise they
    take conjugate gradients, and the model `is_slow`.
    """

    def __init__(self, trait: Trait, by: Multiplier | None, may_factor: bool) -> None:
        self._kinship, self._may_factor = by, may_factor
        self._factor: np.ndarray | None
        self.null: NullModel
        self.fit(trait)

    def fit(self, trait: Trait) -> None:
        """Become the model of this `trait`. That is done in place, so that two factors are never held."""
        self.trait, self._factor, by = trait, None, self._kinship
        if trait.risk is None:
            centred = trait.values - trait.values.mean()
            self.null = fit_linear(centred / np.abs(centred).max(), trait.design, by, trait.weights)
        else:
            self.null = fit_logistic(trait.values, trait.design, trait.risk, by)
        self.by = by if self.null.ratio else None
        self.is_slow = self.by is not None and not (self._may_factor and self.by.kinship.matrix is not None)
        self._factor = None if self.by is None or self.is_slow else self._factored(self.by)
        self._project()

    def add_covariates(self, trait: Trait) -> None:
        """As `fit`, for the same trait with more covariates, but keep the variances, risks and residuals."""
        space = Space.of(self.null.space.roots**2, trait.design)
        self.trait, self.null = trait, replace(self.null, space=space, trait=space.project(self.null.trait))
        self._project()

    def _project(self) -> None:
        self._covariates = self.null.space.covariates.T
        if self._factor is not None:
            self._covariates = np.linalg.qr(self._whitened(self._covariates).T)[0].T
        (left,), (self._trait,) = self._sides(self.null.trait[None], 1e-5)
        self.squares = float(left @ self._trait)
        """y'Py, for the trait y."""

    @property
    def residuals(self) -> np.ndarray:
        """What the scan sums. Outliers are pulled in, or they would crowd its top."""
        centred = self.null.residuals - self.null.residuals.mean()
        return np.clip(centred, -_FURTHEST * centred.std(), _FURTHEST * centred.std())

    def products(
        self, groups: list[np.ndarray], is_exact: bool = True
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """X'Py and X'PX for each X of `groups`, which has its columns as rows.

        A slow model need not be exact. It then leaves the kinship out of X'PX, which can only raise that.
        """
        left, right = self._sides(np.vstack(groups) * self.null.space.roots, 1e-3 if is_exact else None)
        cuts = np.cumsum([len(group) for group in groups])[:-1]
        grams = (
            one @ other.T for one, other in zip(np.split(left, cuts), np.split(right, cuts), strict=True)
        )
        scores = np.split(left @ self._trait, cuts)
        return [(own, (gram + gram.T) / 2) for own, gram in zip(scores, grams, strict=True)]

    def _sides(self, rows: np.ndarray, tolerance: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays such that one times the other's transpose is `rows` times P times theirs."""
        if self._factor is not None:
            rows = self._whitened(rows)
        rows = rows - rows @ self._covariates.T @ self._covariates
        if self.by is None or not self.is_slow or tolerance is None:
            return rows, rows
        solved = np.empty_like(rows)
        for some in (slice(first, first + _SOLVED_AT_ONCE) for first in range(0, len(rows), _SOLVED_AT_ONCE)):
            solved[some] = solve(
                self.null.space, self.by, self.null.ratio, rows[some].T.copy(), None, tolerance
            ).T
        return rows, solved

    def _factored(self, by: Multiplier) -> np.ndarray:
        kinship = by.kinship
        dtype: Any = np.float64 if len(kinship) <= _MOST_DOUBLE else np.float32
        assert kinship.matrix is not None
        factor, roots = kinship.matrix.astype(dtype), self.null.space.roots * self.null.ratio**0.5
        factor *= roots.astype(dtype)
        factor *= roots.astype(dtype)[:, None]
        factor.flat[:: len(factor) + 1] += 1
        cholesky_in_place(factor)
        return factor

    def _whitened(self, rows: np.ndarray) -> np.ndarray:
        assert self._factor is not None
        return solve_lower(self._factor, np.array(rows, self._factor.dtype, order="C")).astype(float)
