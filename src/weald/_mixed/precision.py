"""P, in three forms. Each gives the two `sides` of some weighted columns X: one times the other is X'PX."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from weald._linalg.lapack import solve_lower
from weald._mixed.covariance import Covariance, Projection
from weald._mixed.fitting import TOLERANCE

Sides = tuple[np.ndarray, np.ndarray]
_SOLVED_AT_ONCE = 48  # columns, each of which takes a dozen vectors


@dataclass(frozen=True)
class Factored:
    """Exact, from V's Cholesky `factor`. `covariates` are whitened by it, and orthonormal."""

    factor: np.ndarray
    covariates: np.ndarray

    @classmethod
    def of(cls, factor: np.ndarray, projection: Projection) -> Self:
        white = solve_lower(factor, projection.covariates.copy()).astype(float)
        return cls(factor, np.linalg.qr(white.T)[0].T.astype(factor.dtype, order="C"))

    def sides(self, columns: np.ndarray) -> Sides:
        white = solve_lower(self.factor, np.array(columns, self.factor.dtype, order="C"))
        white -= np.dot(white @ self.covariates.T, self.covariates)
        return white, white

    def coloured(self, white: np.ndarray) -> np.ndarray:
        """The residuals Py of traits that are so when whitened."""
        white = white - np.dot(white @ self.covariates.T, self.covariates)
        return solve_lower(self.factor, white, transposed=True).astype(float)

    def gram(self, columns: np.ndarray) -> np.ndarray:
        white = self.sides(columns)[0]
        return (white @ white.T).astype(float)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return self.coloured(self.sides(vectors)[0])


@dataclass(frozen=True)
class LowRank:
    """P is taken to be the matrix `along` a few orthonormal `vectors`, and `ratio` * S elsewhere.

    With no vectors and a ratio of 1, that is exact for unrelated samples and an upper bound for others.
    `dominance_ratio` is for the part of a variant's genotypes that its ALT count does not explain. Each of
    the `corrections` c adds cc' times its sign.
    """

    projection: Projection
    vectors: np.ndarray
    along: np.ndarray
    ratio: float = 1.0
    dominance_ratio: float = 1.0
    corrections: np.ndarray | None = None
    signs: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def unrelated(cls, projection: Projection) -> Self:
        return cls(projection, projection.covariates[:0], np.empty((0, 0)))

    def anchored(self, columns: np.ndarray, images: np.ndarray) -> Self:
        """Made exact along some projected `columns`, given their `images` under the true P (a BFGS
        update).
        """
        if not len(columns):
            return self
        parts = []
        for own in (images, self.times(columns)):
            values, turns = np.linalg.eigh((columns @ own.T + own @ columns.T) / 2)
            parts.append((turns / np.sqrt(np.maximum(values, 1e-4 * values[-1]))).T @ own)
        return replace(self, corrections=np.vstack(parts), signs=np.repeat([1.0, -1.0], len(columns)))

    @cached_property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """B and M such that P is `ratio` * I + B'MB."""
        return self._terms(float)

    @cached_property
    def _single(self) -> tuple[np.ndarray, np.ndarray]:
        """The same in float32, which is how columns of calls come."""
        return self._terms(np.float32)

    def _terms(self, dtype: type) -> tuple[np.ndarray, np.ndarray]:
        covariates, corrections = self.projection.covariates, self.corrections
        basis: np.ndarray = np.vstack(
            [covariates, self.vectors, *([] if corrections is None else [corrections])], dtype=dtype
        )
        edge = len(covariates) + len(self.vectors)
        middle = np.diag(np.append(np.full(edge, -self.ratio), self.signs))
        middle[len(covariates) : edge, len(covariates) : edge] += self.along
        return basis, middle.astype(dtype)

    def gram(self, columns: np.ndarray) -> np.ndarray:
        return self.products(columns, columns)

    def products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """X'PZ."""
        basis, middle = self._single if first.dtype == np.float32 else self.terms
        loads = (first @ basis.T).astype(float)
        others = loads if second is first else (second @ basis.T).astype(float)
        return self.ratio * (first @ second.T).astype(float) + loads @ middle @ others.T

    def sides(self, columns: np.ndarray) -> Sides:
        return self.projection(columns), self.times(columns)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        basis, middle = self._single if vectors.dtype == np.float32 else self.terms
        return self.ratio * vectors + np.dot(vectors @ basis.T @ middle, basis)


@dataclass(frozen=True)
class Solved:
    """Exact and slow, by conjugate gradients."""

    covariance: Covariance

    def sides(self, columns: np.ndarray) -> Sides:
        projected = self.covariance.projection(columns)
        pieces = np.array_split(projected, -(-len(columns) // _SOLVED_AT_ONCE))
        return projected, np.vstack([self.covariance.solve(piece, TOLERANCE) for piece in pieces])

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return self.sides(vectors)[1]


Precision = Factored | LowRank | Solved


@dataclass(frozen=True)
class Scorer:
    """All that it takes to test further columns: P, the `residuals` Py, and `rss`, which is y'Py."""

    precision: Precision
    residuals: np.ndarray
    rss: float

    @classmethod
    def of(cls, precision: Precision, y: np.ndarray) -> Self:
        (residuals,) = precision.times(y[None])
        return cls(precision, residuals, float(y @ residuals))

    def regions(self, groups: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """X'Py and X'PX for each X of the `groups` of weighted columns."""
        cuts = np.cumsum([len(group) for group in groups])[:-1]
        left, right = (np.split(side, cuts) for side in self.precision.sides(np.vstack(groups)))
        grams = (np.asarray(one @ other.T, float) for one, other in zip(left, right, strict=True))
        return [(own @ self.residuals, (gram + gram.T) / 2) for own, gram in zip(groups, grams, strict=True)]
