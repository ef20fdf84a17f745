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
_DISTINCT = 1e-6  # a direction with less of its length left than this repeats the others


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
        """Those that serve each half of the genome."""
        whole = kinship.whole
        assert isinstance(whole, GenomicKinship)
        halves = [
            projection(own[:, kinship.rows] * projection.sqrt_precisions)
            for own in whole.leading.eigenvectors
        ]
        halves = [_orthonormaliser(own) @ own for own in halves]
        within = whole.within(kinship.filled(np.vstack(halves) * projection.sqrt_precisions))
        spans = np.s_[: len(halves[0]), len(halves[0]) :]
        return [cls(own, within[:, span, span]) for own, span in zip(halves, spans, strict=True)]


def _orthonormaliser(vectors: np.ndarray) -> np.ndarray:
    overlaps, turns = np.linalg.eigh(vectors @ vectors.T)
    kept = overlaps > _DISTINCT * overlaps[-1]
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
        """The components' V is hardly ever above the true one, so what remains by it is about the `most`."""
        self.remaining[rows] = np.minimum(self.remaining[rows], most)


@dataclass(frozen=True)
class Covariance:
    """The kinship's components, if it has any, precondition the solves."""

    kinship: Kinship
    projection: Projection
    gamma: float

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
        roots, covariates = self.projection.sqrt_precisions, self.projection.covariates
        inverse = self.kinship.preconditioners and self.kinship.preconditioners(roots, covariates, self.gamma)
        solution, residual = np.zeros_like(targets), targets.copy()
        step, image = np.zeros_like(targets), np.zeros_like(targets)
        progress, rows = _Progress(np.vecdot(targets, targets)), np.arange(len(targets))
        for count in range(_MOST_STEPS):
            if not len(rows := rows[~is_enough(progress)[rows]]):
                return solution, residual
            own = residual[rows]
            if inverse:
                own = inverse(own, tested[rows])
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
