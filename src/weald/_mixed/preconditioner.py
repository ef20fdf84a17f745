"""V^-1 as it would be if the kinship had only its local components, by Woodbury's identity.

Linkage gives V thousands of large eigenvalues, and conjugate gradients then take dozens of passes. With these
evened out they take a few. The solutions are still those of the true V.
"""

from dataclasses import dataclass, field

import numpy as np

from weald._blas import one_blas_thread
from weald._linalg.lapack import cholesky_in_place, solve_lower
from weald._linalg.operator import zero_filled
from weald._mixed.components import Components
from weald._runtime.checkpoint import fingerprint

_STEP, _LEAST_GAMMA = 1.5, 0.01  # one factor serves gammas that are within about a step
_RIDGE = 1e-5  # of the largest component's variance, which keeps float32 positive definite


@dataclass(frozen=True)
class Preconditioner:
    """For some `rows` of the samples, with their `roots` and `covariates` as in a `Projection`.

    `factor` is Cholesky's of U'U, weighted and projected, plus the ridge. `left_out` is as in `Segments`.
    """

    components: Components
    rows: np.ndarray
    roots: np.ndarray
    covariates: np.ndarray
    factor: np.ndarray
    left_out: np.ndarray
    _bases: dict[int, np.ndarray] = field(default_factory=dict)

    def __call__(self, vectors: np.ndarray, tested: np.ndarray | None = None) -> np.ndarray:
        """The `vectors` are projected already."""
        loads = self.components.rmatmat(zero_filled(vectors * self.roots, self.rows, self.components.samples))
        sizes = np.maximum(np.abs(loads).max(axis=1, keepdims=True), 1e-290)  # for the range of float32
        with one_blas_thread():
            white = solve_lower(self.factor, loads / sizes)
            for own, segment in zip(white, () if tested is None else tested.tolist(), strict=False):
                own -= (basis := self._basis(segment)) @ own @ basis
            effects = solve_lower(self.factor, white, transposed=True) * sizes
            fitted = self.components.matmat(effects).take(self.rows, axis=1) * self.roots
            return vectors - fitted + np.dot(fitted @ self.covariates.T, self.covariates)

    def _basis(self, segment: int) -> np.ndarray:
        """The whitened directions of the components that a segment leaves out.

        Once those are projected out of the whitened loads, these components get an effect of 0.
        """
        if segment not in self._bases:
            own = np.flatnonzero(self.left_out[segment, self.components.groups])
            white = np.zeros((len(own), len(self.factor)), np.float32)
            white[np.arange(len(own)), own] = 1
            if len(own):
                white = np.linalg.qr(solve_lower(self.factor, white).T)[0].T
            self._bases[segment] = white
        return self._bases[segment]


class Preconditioners:
    """Those of one trait, which has some `rows` of the samples. The kinship is GG' over the `scale`."""

    def __init__(self, components: Components, rows: np.ndarray, scale: float, left_out: np.ndarray) -> None:
        self._components, self._rows, self._scale, self._left_out = components, rows, scale, left_out
        self._gram_key = self._key = ""

    def __call__(self, roots: np.ndarray, covariates: np.ndarray, gamma: float) -> Preconditioner:
        """The last one is kept, since a trait's solves come in runs of the same V."""
        step = round(np.log(max(gamma, _LEAST_GAMMA)) / np.log(_STEP))
        if (key := fingerprint(roots, covariates)) != self._gram_key:
            self._gram_key, self._gram = key, self._projected_gram(roots, covariates)
        if (key := f"{key} {step}") != self._key:
            factor = self._gram.copy()
            factor.flat[:: len(factor) + 1] += max(self._scale / _STEP**step, _RIDGE * factor.max())
            with one_blas_thread():
                cholesky_in_place(factor)
            self._key = key
            self._last = Preconditioner(
                self._components, self._rows, roots, covariates, factor, self._left_out
            )
        return self._last

    def roughly(self, vectors: np.ndarray) -> np.ndarray:
        """K times the `vectors`, by the components alone."""
        filled = zero_filled(vectors, self._rows, self._components.samples)
        return (
            self._components.matmat(self._components.rmatmat(filled)).take(self._rows, axis=1) / self._scale
        )

    def _projected_gram(self, roots: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        weighted = roots * np.vstack([np.ones(len(roots)), covariates])
        filled = zero_filled(weighted, self._rows, self._components.samples)
        gram, loads = (
            self._components.gram(filled[0]),
            self._components.rmatmat(filled[1:]).astype(np.float32),
        )
        with one_blas_thread():
            gram -= np.dot(loads.T, loads)
        return gram
