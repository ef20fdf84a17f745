"""How kernels are compiled and cached.

Kernels release the GIL, use plain IEEE arithmetic, and check no bounds: their callers do.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, InTreeCacheLocator
from numba.core.runtime import rtsys
from numba.core.types import unliteral

from weald._log import log

njit: Any = numba.njit  # its declared types omit the options used here
_OWN_IMPORT = re.compile(
    r"^ *(?:from (weald[\w.]*) import (\([^)]*\)|.*)|import (weald[\w.]*))", re.MULTILINE
)


@cache
def _source(module: str) -> str:
    """The text of one of Weald's modules or packages, or nothing for any other name."""
    package, *parts = module.split(".")
    stem = Path(str(files("weald")), *parts)
    paths = [stem / "__init__.py", stem.with_suffix(".py")] if package == "weald" else []
    return next((path.read_text(encoding="utf-8") for path in paths if path.is_file()), "")


@cache
def _fingerprint(module: str) -> str:
    """Hash a module's source with that of the Weald modules it imports, however indirectly."""
    pending, sources = [module], {}
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = _source(name)
            for origin, names, whole in _OWN_IMPORT.findall(sources[name]):
                pending += [origin or whole, *(f"{origin}.{each}" for each in re.findall(r"\w+", names))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


@cache
def _announce(kept: bool) -> None:
    if kept:
        log.info("Compiling the kernels that this run is the first to need. They are kept for later runs.")
    else:
        log.info("Compiling kernels. To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder.")


class _ReadOnly(InTreeCacheLocator):
    """The last resort, where Numba finds no folder to write in and would not read one either."""

    def ensure_cache_path(self) -> None:
        pass


class _Storage(CompileResultCacheImpl):
    _locator_classes = [*CompileResultCacheImpl._locator_classes, _ReadOnly]  # noqa: RUF012


class _Cache(FunctionCache):
    """Numba's own cache watches one file, and would keep the old code of a helper in another.

    It also passes over the kernels that an administrator left in a read-only install.
    """

    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba reuses the numbers of its files, and lists one before writing it. After a kill, a full disk
        # or two saves at once, its index would lead to the code of another release, type or processor.
        files: Any = self._cache_file
        files._data_name = lambda _: f"{self._impl.filename_base}.{uuid4().hex[:16]}.nbc"
        self._readable = [files]
        installed = str(Path(function.__code__.co_filename).with_name("__pycache__"))
        if not os.access(installed, os.W_OK):
            self._readable.append(
                IndexDataCacheFile(installed, self._impl.filename_base, files._source_stamp)
            )

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), _fingerprint(self._py_func.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports its whole compiler, which is half a second that loading can spare.
        rtsys.initialize(target_context)
        key = self._index_key(sig, target_context.codegen())
        for folder in self._readable:
            with suppress(OSError):
                if (data := folder.load(key)) is not None:
                    return self._impl.rebuild(target_context, data)
        _announce(kept=not isinstance(self._impl.locator, _ReadOnly))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the cache, not the run
            super().save_overload(sig, data)


def _cached(function: Callable[..., Any], **options: bool) -> Any:
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # the function has no source file: compile on every run
        compiled._cache = _Cache(function)
    return compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a function that Python calls. It may allocate arrays."""
    return _cached(function)


def kernel_no_alloc(function: Callable[..., Any]) -> Any:
    """As `kernel`, for one that neither makes nor returns arrays, and so need not count references."""
    return _cached(function, _nrt=False)


def _called(function: Callable[..., Any], **options: bool) -> Any:
    compiled = njit(
        error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )(function)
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
