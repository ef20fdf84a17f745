"""P, in three forms. Each gives the two `sides` of some weighted columns X: one times the other is X'PX."""

from dataclasses import dataclass, field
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

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return self.coloured(self.sides(vectors)[0])


@dataclass(frozen=True)
class LowRank:
    """P is taken to be `ratio` * S, plus B' `excess` B along a few projected `vectors` B.

    With no vectors and a ratio of 1, that is exact for unrelated samples and an upper bound for others.
    `dominance_ratio` is for the part of a variant's genotypes that its ALT count does not explain.
    """

    projection: Projection
    vectors: np.ndarray
    excess: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    ratio: float = 1.0
    dominance_ratio: float = 1.0

    @classmethod
    def unrelated(cls, projection: Projection) -> Self:
        return cls(projection, projection.covariates[:0])

    def sides(self, columns: np.ndarray) -> Sides:
        projected = self.projection(columns)
        return projected, self.ratio * projected + projected @ self.vectors.T @ self.excess @ self.vectors

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return self.sides(vectors)[1]


@dataclass(frozen=True)
class Solved:
    """Exact and slow, by conjugate gradients."""

    covariance: Covariance
    tolerance: float = TOLERANCE

    def sides(self, columns: np.ndarray) -> Sides:
        projected = self.covariance.projection(columns)
        pieces = np.array_split(projected, -(-len(columns) // _SOLVED_AT_ONCE))
        return projected, np.vstack([self.covariance.solve(piece, self.tolerance) for piece in pieces])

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
