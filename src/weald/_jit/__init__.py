"""How kernels are declared.

Kernels release the GIL, use plain IEEE arithmetic, and check no bounds: their callers do.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.types import unliteral

from weald._jit.caching import keep_compiled
from weald._jit.compiling import HelperCompiler, KernelCompiler

njit: Any = numba.njit  # its declared types omit the options used here
_SHARED = {"error_model": "numpy", "no_cfunc_wrapper": True}


def _cached(function: Callable[..., Any], **options: bool) -> Any:
    compiled = njit(nogil=True, pipeline_class=KernelCompiler, **_SHARED, **options)(function)
    keep_compiled(compiled)
    return compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a function that Python calls. It may allocate arrays."""
    return _cached(function)


def kernel_no_alloc(function: Callable[..., Any]) -> Any:
    """As `kernel`, for one that neither makes nor returns arrays, and so need not count references."""
    return _cached(function, _nrt=False)


def _called(function: Callable[..., Any], **options: bool) -> Any:
    declare = njit(_nrt=False, no_cpython_wrapper=True, pipeline_class=HelperCompiler, **_SHARED, **options)
    compiled = declare(function)
    # Numba would compile it afresh for each constant that it is given. LLVM folds those in any case.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: typed(tuple(map(unliteral, args)), kws)
    return compiled


def device_function(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It allocates nothing, so it counts no references."""
    return _called(function, forceinline=False)  # or it would inherit that from an inlined caller


def inline(function: Callable[..., Any]) -> Any:
    """As `device_function`, for a small function whose body belongs in its caller's loop."""
    return _called(function, forceinline=True)
