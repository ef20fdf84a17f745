"""Whether a relationship matrix from elsewhere can be a covariance, and the nearest one that can."""

import numpy as np

from weald._blas import one_blas_thread
from weald._errors import InputError
from weald._log import log

_ROUNDING = 1e-3  # an eigenvalue no further below zero changes no result
# A matrix is far from a covariance if its least eigenvalue and the sum of the negative ones, as a share of
# the sum of all, are both below these. PLINK's reaches them when about half of the calls are missing.
_LEAST_VALUE, _LEAST_SHARE = -0.9, -0.07
_HIGHEST_CORRELATION = 1.5  # two copies of one sample can pass 1, if they lack different calls
_STRIP = 512
_ADVICE = (
    "Check that the diagonal is on the scale of the rest. If it came from genotypes with many missing calls, "
    "make it again with `plink2 --make-rel meanimpute`, or leave --kinship out."
)


def as_covariance(name: str, matrix: np.ndarray) -> np.ndarray:
    """`matrix`, whose diagonal is about 1, with any negative eigenvalues set to zero. It may be overwritten.

    Some are negative where each pair was averaged over its own calls, as PLINK does, or after rounding.
    """
    from scipy.linalg import eigh, lapack

    _check_entries(name, matrix)
    with one_blas_thread():
        shifted = matrix.copy()
        shifted[np.diag_indices(len(matrix))] += _ROUNDING
        if lapack.spotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0:
            return matrix
        shifted[:] = matrix
        values, vectors = eigh(shifted.T, overwrite_a=True, check_finite=False, driver="evd")
        negative = values[: np.count_nonzero(values < 0)]
        if values[0] < _LEAST_VALUE and negative.sum() < _LEAST_SHARE * values.sum():
            raise InputError(
                f"{name}: this is not a covariance, since it is far from positive semi-definite. It has "
                f"{len(negative):,} negative eigenvalues, down to {values[0]:.3g} times the mean of its "
                f"diagonal. {_ADVICE}"
            )
        roots = vectors[:, : len(negative)] * np.sqrt(-negative)
        matrix += np.matmul(roots, roots.T, out=shifted)
    log.info("%s: its negative eigenvalues, down to %.2g, were set to zero.", name, values[0])
    return matrix


def _check_entries(name: str, matrix: np.ndarray) -> None:
    """One mistyped value moves few eigenvalues, but far."""
    spreads = np.sqrt(matrix.diagonal().clip(0))
    for start in range(0, len(matrix), _STRIP):
        own = slice(start, start + _STRIP)
        if np.abs(matrix[own] - matrix[:, own].T).max() > 0.02:
            raise InputError(
                f"{name}: this is not a covariance, since it is not symmetric. Give its rows and its columns "
                "the same samples."
            )
        if (np.abs(matrix[own]) > _HIGHEST_CORRELATION * np.outer(spreads[own], spreads) + 0.02).any():
            raise InputError(
                f"{name}: this is not a covariance, and has negative eigenvalues: it makes two samples more "
                f"alike than each is to itself. {_ADVICE}"
            )
