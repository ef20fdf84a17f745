"""The covariance of a trait among samples, and the iterative methods that need only products with it.

Throughout, vectors are multiplied by the root of their sample's weight, and have the covariates projected
out. In that space the covariance is proportional to I + ratio * A, where A is the kinship treated likewise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import RunError
from weald._mixed.kinship import Multiplier, Products
from weald._random import draw, stream

_MOST_STEPS = 1000
_POWER_STEPS = 3


def random_signs(rows: int, columns: int) -> np.ndarray:
    """They are always the same, so the model depends on no seed."""
    return (draw(stream(0, "probes"), np.arange(rows * columns)) >> np.uint64(63)).reshape(
        rows, columns
    ) * 2.0 - 1


@dataclass(frozen=True)
class Space:
    """`roots` are those of the samples' weights, and `covariates` is an orthonormal basis of the weighted
    ones.
    """

    roots: np.ndarray
    covariates: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, design: np.ndarray) -> Self:
        roots = np.sqrt(weights)
        return cls(roots, np.linalg.qr(roots[:, None] * design)[0])

    @property
    def freedom(self) -> int:
        return len(self.roots) - self.covariates.shape[1]

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - self.covariates @ (self.covariates.T @ vectors)

    def multiply(self, by: Products, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray:
        """A times `vectors`, which are in the space already."""
        return self.project(self.roots[:, None] * by(self.roots[:, None] * vectors, tested))


@dataclass(frozen=True)
class Directions:
    """Orthonormal `vectors` along which A is large, and A `within` them, for each tested segment."""

    vectors: np.ndarray
    within: np.ndarray

    @classmethod
    def of_halves(cls, space: Space, by: Multiplier, count: int, halves: np.ndarray) -> list[Self]:
        """The leading directions of the kinship of each of two `halves` [segments, 2] of the genome.

        Those of one half show the other half only families and ancestry, and none of its own linkage.
        """
        count, roots, covariates = min(count, space.freedom // 2), space.roots[:, None], space.covariates
        basis = np.tile(space.project(random_signs(len(roots), count)), 2)
        for _ in range(_POWER_STEPS):
            images = np.hsplit(roots * by.roughly(roots * basis, halves.repeat(count, axis=1)), 2)
            basis = np.hstack([np.linalg.qr(np.hstack([covariates, own]))[0][:, -count:] for own in images])
        within = by.within(roots * basis)
        return [cls(basis[:, own], within[:, own, own]) for own in np.s_[:count, count:]]


def solve(
    space: Space,
    by: Products,
    ratio: float,
    targets: np.ndarray,
    tested: np.ndarray | None = None,
    tolerance: float = 1e-4,
    directions: Directions | None = None,
) -> np.ndarray:
    """(I + ratio * A)^-1 times each column of `targets`, by conjugate gradients.

    `directions` speed that up.
    """

    def precondition(vectors: np.ndarray) -> np.ndarray:
        if directions is None:
            return vectors
        values, turns = np.linalg.eigh(directions.within[-1])
        shrunk = turns * (1 - (1 + ratio * values[0]) / (1 + ratio * values)) @ turns.T
        return vectors - directions.vectors @ (shrunk @ (directions.vectors.T @ vectors))

    if not ratio:
        return targets.copy()
    solution, residual, step = np.zeros_like(targets), targets.copy(), precondition(targets).copy()
    sizes, enough = (residual * step).sum(axis=0), tolerance * np.linalg.norm(targets, axis=0)
    for _ in range(_MOST_STEPS):
        if not len(open_ := np.flatnonzero(np.linalg.norm(residual, axis=0) > enough)):
            return solution
        own = step[:, open_]
        image = own + ratio * space.multiply(by, own, None if tested is None else tested[open_])
        length = sizes[open_] / (own * image).sum(axis=0)
        solution[:, open_] += length * own
        residual[:, open_] -= length * image
        turned = precondition(residual[:, open_])
        new_sizes = (residual[:, open_] * turned).sum(axis=0)
        step[:, open_], sizes[open_] = turned + new_sizes / sizes[open_] * own, new_sizes
    raise RunError("The mixed model did not converge. Check the --kinship file, or give --kinship none.")
