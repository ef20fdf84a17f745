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
_DISTINCT = 0.01  # a direction that two bases share more closely than this counts once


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
        The third result spans the directions of both.
        """
        count, roots, covariates = min(count, space.freedom // 2), space.roots[:, None], space.covariates
        basis = np.tile(space.project(random_signs(len(roots), count)), 2)
        for _ in range(_POWER_STEPS):
            images = np.hsplit(roots * by.roughly(roots * basis, halves.repeat(count, axis=1)), 2)
            basis = np.hstack([np.linalg.qr(np.hstack([covariates, own]))[0][:, -count:] for own in images])
        within = by.within(roots * basis)
        overlaps, turns = np.linalg.eigh(basis.T @ basis)
        turns = (turns / np.sqrt(np.maximum(overlaps, _DISTINCT)))[:, overlaps > _DISTINCT]
        both = cls(basis @ turns, turns.T @ within @ turns)
        return [*(cls(basis[:, own], within[:, own, own]) for own in np.s_[:count, count:]), both]

    def shrinkage(self, ratio: float) -> np.ndarray:
        """For each tested segment, what to take off along the directions to even out I + ratio * A.

        It differs between segments, since one chromosome's linkage is a direction only while it is left in.
        """
        values, turns = np.linalg.eigh(self.within)
        least = values[-1, 0]
        shares = 1 - (1 + ratio * least) / (1 + ratio * np.maximum(values, least))
        return turns * shares[:, None] @ turns.swapaxes(1, 2)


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

    if directions is not None:
        shrinkage = directions.shrinkage(ratio)[[-1] * targets.shape[1] if tested is None else tested]

    def precondition(vectors: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        if directions is None:
            return vectors
        along = np.einsum("cab,bc->ac", shrinkage[columns], directions.vectors.T @ vectors)
        return vectors - directions.vectors @ along

    if not ratio:
        return targets.copy()
    solution, residual, step = np.zeros_like(targets), targets.copy(), precondition(targets, np.s_[:]).copy()
    sizes, enough = (residual * step).sum(axis=0), tolerance * np.linalg.norm(targets, axis=0)
    for _ in range(_MOST_STEPS):
        if not len(open_ := np.flatnonzero(np.linalg.norm(residual, axis=0) > enough)):
            return solution
        own = step[:, open_]
        image = own + ratio * space.multiply(by, own, None if tested is None else tested[open_])
        length = sizes[open_] / (own * image).sum(axis=0)
        solution[:, open_] += length * own
        residual[:, open_] -= length * image
        turned = precondition(residual[:, open_], open_)
        new_sizes = (residual[:, open_] * turned).sum(axis=0)
        step[:, open_], sizes[open_] = turned + new_sizes / sizes[open_] * own, new_sizes
    raise RunError("The mixed model did not converge. Check the --kinship file, or give --kinship none.")
