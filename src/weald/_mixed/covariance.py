"""V, the covariance of a trait among its samples: its products, its factor, and conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weald._errors import RunError
from weald._linalg.lapack import cholesky_in_place
from weald._mixed.kinship import GenomicKinship, Kinship, Subset, Tested

_MOST_STEPS = 1000
_MOST_DOUBLE = 2500  # samples, for a factor in float64
_DISTINCT = 0.01  # a direction with less of its length left than this repeats the others


@dataclass(frozen=True)
class Projection:
    """S. `covariates` are an orthonormal basis of the weighted ones.

    A column is multiplied by `sqrt_weights`, and the kinship by `sqrt_precisions`. The two differ only where
    the samples differ in spread, which scales their genetic values too.
    """

    sqrt_weights: np.ndarray
    sqrt_precisions: np.ndarray
    covariates: np.ndarray

    @classmethod
    def of(
        cls, design: np.ndarray, weights: np.ndarray | None = None, spread: np.ndarray | None = None
    ) -> Self:
        """`design` is [samples, columns]."""
        sqrt_precisions = np.ones(len(design)) if weights is None else np.sqrt(weights)
        sqrt_weights = sqrt_precisions if spread is None else sqrt_precisions / spread
        return cls(sqrt_weights, sqrt_precisions, np.linalg.qr(sqrt_weights[:, None] * design)[0].T.copy())

    @property
    def df(self) -> int:
        return len(self.sqrt_weights) - len(self.covariates)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - np.dot(vectors @ self.covariates.T, self.covariates)

    def times(
        self, kinship: Kinship, vectors: np.ndarray, tested: Tested = None, rough: Any = False
    ) -> np.ndarray:
        """A times `vectors`, which are projected already."""
        return self(self.sqrt_precisions * kinship.matmat(self.sqrt_precisions * vectors, tested, rough))


def cholesky(kinship: Kinship, projection: Projection, gamma: float, tested: int = -1) -> np.ndarray:
    """The lower factor of V before the covariates are projected out."""
    roots = projection.sqrt_precisions
    factor = kinship.to_dense(np.float64 if len(roots) <= _MOST_DOUBLE else np.float32, tested)
    scales = (roots * gamma**0.5).astype(factor.dtype)
    factor *= scales
    factor *= scales[:, None]
    factor.flat[:: len(factor) + 1] += 1
    cholesky_in_place(factor)
    return factor


@dataclass(frozen=True)
class Eigenvectors:
    """Orthonormal `vectors` along which A is large, and A `within` them for each tested segment."""

    vectors: np.ndarray
    within: np.ndarray

    @classmethod
    def of_halves(cls, kinship: Subset, projection: Projection) -> list[Self]:
        """Those that serve each half of the genome, and then the span of all that are known."""
        whole = kinship.whole
        assert isinstance(whole, GenomicKinship)
        halves = [projection(own[:, kinship.rows] * projection.sqrt_precisions) for own in whole.eigenvectors]
        halves = [_orthonormaliser(own, 1e-6) @ own for own in halves if len(own)]
        both, edge, end = np.vstack(halves), len(halves[0]), len(halves[0]) + len(halves[1])
        within, turns = (
            whole.within(kinship.filled(both * projection.sqrt_precisions)),
            _orthonormaliser(both),
        )
        found = [cls(both[own].copy(), within[:, own, own]) for own in np.s_[:edge, edge:end]]
        return [*found, cls(turns @ both, turns @ within @ turns.T)]

    def shrinkage(self, gamma: float) -> np.ndarray:
        """For each tested segment, what to take off along the vectors to even out V.

        It differs between segments, since one chromosome's linkage is a direction only while it is left in.
        """
        values, turns = np.linalg.eigh(self.within)
        least = np.quantile(values[-1], 0.1)
        shares = 1 - (1 + gamma * least) / (1 + gamma * np.maximum(values, least))
        return turns * shares[:, None] @ turns.swapaxes(1, 2)


def _orthonormaliser(vectors: np.ndarray, floor: float = _DISTINCT) -> np.ndarray:
    overlaps, turns = np.linalg.eigh(vectors @ vectors.T)
    kept = overlaps > floor * overlaps[-1]
    return (turns[:, kept] / np.sqrt(overlaps[kept])).T


class _Progress:
    """For each target t: the squared length that its image has `missed`, and what is `found` of t'V^-1 t."""

    def __init__(self, missed: np.ndarray) -> None:
        self.missed, self.found, self.remaining = missed, np.zeros(len(missed)), missed.copy()
        self._gains = np.zeros((len(missed), 3))

    def add(self, rows: np.ndarray, gains: np.ndarray, missed: np.ndarray) -> None:
        """Steps gain less and less, so what is `remaining` is guessed as a geometric series.

        Since V is at least I, it is never more than is missed.
        """
        self._gains[rows] = last = np.column_stack([self._gains[rows, 1:], gains])
        self.missed[rows], self.found[rows] = missed, self.found[rows] + gains
        is_falling = last[:, 2] < last[:, 0]
        rate = np.sqrt(last[:, 2] / np.where(is_falling, last[:, 0], np.inf)).clip(0.3, 0.95)
        guess = np.maximum(last[:, 2], rate * last[:, 1]) * rate / (1 - rate)
        self.remaining[rows] = np.where(is_falling, np.minimum(guess, missed), missed)

    def bound(self, rows: np.ndarray, most: np.ndarray) -> None:
        """The components' V is at most the true one, so what remains by that is the `most` that can."""
        self.remaining[rows] = np.minimum(self.remaining[rows], most)


@dataclass(frozen=True)
class Covariance:
    """The kinship's components precondition the solves or, without them, its leading `eigenvectors`."""

    kinship: Kinship
    projection: Projection
    gamma: float
    eigenvectors: Eigenvectors | None = None

    def solve(
        self, targets: np.ndarray, tolerance: Any, tested: Tested = None, rough: bool = False
    ) -> np.ndarray:
        """V^-1 times each of the projected `targets`, to within a `tolerance` of its length."""
        enough = tolerance**2 * np.vecdot(targets, targets)
        return self._iterated(targets, tested, rough, lambda progress: progress.missed <= enough)[0]

    def estimate(
        self, targets: np.ndarray, share: float, tested: Tested = None, whole: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """V^-1 t for each target t, in far fewer passes than `solve` takes. Also what each one's image
        misses.

        A test needs only t'V^-1 t, which settles long before the image does. So this stops once about a
        `share` of that, or of a given `whole`, is still to be found.
        """

        def is_enough(progress: _Progress) -> np.ndarray:
            return progress.remaining <= share * (progress.found if whole is None else whole)

        return self._iterated(targets, tested, True, is_enough)

    def _iterated(
        self, targets: np.ndarray, tested: Tested, rough: bool, is_enough: Callable[[_Progress], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        tested = np.full(len(targets), -1) if tested is None else tested
        if not self.gamma or not len(targets):
            return targets.copy(), np.zeros_like(targets)
        preconditioner = self._preconditioner()

        def precondition(rows: Any) -> np.ndarray:
            return preconditioner(residual[rows], tested[rows])

        solution, residual = np.zeros_like(targets), targets.copy()
        step, image = np.zeros_like(targets), np.zeros_like(targets)
        progress, rows = _Progress(np.vecdot(targets, targets)), np.arange(len(targets))
        for count in range(_MOST_STEPS):
            if not len(rows := rows[~is_enough(progress)[rows]]):
                return solution, residual
            own = precondition(rows)
            if self.kinship.preconditioners:
                progress.bound(rows, np.vecdot(residual[rows], own))
                is_open = ~is_enough(progress)[rows]
                rows, own = rows[is_open], own[is_open]
                if not len(rows):
                    return solution, residual
            if count:  # rounded products need the step to be made conjugate to the last one outright
                own -= (np.vecdot(own, image[rows]) / np.vecdot(step[rows], image[rows]))[:, None] * step[
                    rows
                ]
            own_image = own + self.gamma * self.projection.times(self.kinship, own, tested[rows], rough)
            size = np.vecdot(residual[rows], own)
            length = size / np.vecdot(own, own_image)
            solution[rows] += length[:, None] * own
            residual[rows] = left = residual[rows] - length[:, None] * own_image
            step[rows], image[rows] = own, own_image
            progress.add(rows, length * size, np.vecdot(left, left))
        raise RunError("The mixed model did not converge. Check the --kinship file, or give --kinship none.")

    def _preconditioner(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        if self.kinship.preconditioners:
            return self.kinship.preconditioners(
                self.projection.sqrt_precisions, self.projection.covariates, self.gamma
            )
        if self.eigenvectors is None:
            return lambda vectors, _: vectors
        basis, shrinkage = self.eigenvectors.vectors, self.eigenvectors.shrinkage(self.gamma)
        return lambda vectors, tested: (
            vectors - np.einsum("kab,kb->ka", shrinkage[tested], vectors @ basis.T) @ basis
        )

    def improve(
        self,
        start: np.ndarray,
        misses: np.ndarray,
        target: np.ndarray,
        tolerance: float,
        tested: Tested = None,
    ) -> np.ndarray:
        """As `solve`, from a `start` whose image `misses` the `target` by so much."""
        relative = tolerance * np.linalg.norm(target) / np.maximum(np.linalg.norm(misses, axis=1), 1e-300)
        return start + self.solve(misses, relative, tested, rough=relative.min() > 0.002)
