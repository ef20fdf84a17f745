"""LAPACK routines, called without the GIL. SciPy's own wrappers hold it, so threads would take turns."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before `one_blas_thread` can limit it)
from numba.extending import get_cython_function_address

from weald._errors import RunError


@cache
def _routine(module: str, name: str, arguments: int) -> Any:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(
        get_cython_function_address(f"scipy.linalg.{module}", name)
    )


def _call(module: str, name: str, matrix: np.ndarray, *arguments: Any) -> None:
    """Fortran takes the address of every argument. It sees a row-major array as its transpose."""
    held = [np.array(each, np.intc) if isinstance(each, int) else np.asarray(each) for each in arguments]
    if not all(array.flags.c_contiguous for array in held) or matrix.shape[0] != matrix.shape[1]:
        raise ValueError("the arrays must be contiguous, and the matrix square")
    _routine(module, {"f": "s", "d": "d"}[matrix.dtype.char] + name, len(held))(
        *(array.ctypes.data for array in held)
    )


def cholesky_in_place(matrix: np.ndarray) -> None:
    """Replace the lower triangle of a symmetric matrix by its Cholesky factor. The rest is not read."""
    failed = np.zeros(1, np.intc)
    _call("cython_lapack", "potrf", matrix, b"U", len(matrix), matrix, len(matrix), failed)
    if failed[0]:
        raise RunError(
            "The kinship is not positive definite. Check the --kinship file, or give --kinship none."
        )


def invert_lower(factor: np.ndarray) -> None:
    """Replace a Cholesky factor by its inverse, with zeros above the diagonal."""
    size = len(factor)
    _call("cython_lapack", "trtri", factor, b"U", b"N", size, factor, size, np.zeros(1, np.intc))
    for at, row in enumerate(factor):
        row[at + 1 :] = 0


def solve_lower(factor: np.ndarray, rows: np.ndarray, transposed: bool = False) -> np.ndarray:
    """The inverse of a lower triangular `factor` times each of `rows`, which may be overwritten."""
    rows, size = np.ascontiguousarray(rows, factor.dtype), len(factor)
    if rows.shape[1] != size:
        raise ValueError("the rows do not fit the factor")
    one, turn = np.ones(1, factor.dtype), b"N" if transposed else b"T"
    _call(
        "cython_blas", "trsm", factor, b"L", b"U", turn, b"N", size, len(rows), one, factor, size, rows, size
    )
    return rows
