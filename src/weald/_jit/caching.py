"""Compiled kernels on disk: one file each, named by a hash of all that its code depends on.

So a file is valid wherever it is found.
"""

import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

from weald._files import locked
from weald._log import log

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(
    r"^ *(?:from (weald[\w.]*) import (\([^)]*\)|.*)|import (weald[\w.]*))", re.MULTILINE
)
_LONGEST_WAIT = 120  # seconds, after which the process that is compiling a kernel is taken to be frozen
_POLL_SECONDS = 0.05
_before_compiling: list[Callable[[], None]] = []


@cache
def _source(module: str) -> str:
    """The text of one of Weald's modules or packages, or nothing for any other name."""
    package, *parts = module.split(".")
    stem = Path(_PACKAGE, *parts)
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
    return _hash(sorted(sources.items()))


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@cache
def _announce(kept: bool) -> None:
    if kept:
        log.info("Compiling the kernels that this run is the first to need. They are kept for later runs.")
    else:
        log.info("Compiling kernels. To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder.")


@contextmanager
def before_compiling(call: Callable[[], None]) -> Iterator[None]:
    """Make the `call` once, when the block first lacks a kernel that can then be kept."""
    _before_compiling.append(call)
    try:
        yield
    finally:
        _before_compiling.clear()


@contextmanager
def _turn(lock: Path) -> Iterator[None]:
    """Wait while another process, here or on a machine that shares the folder, compiles the same kernel."""
    deadline = time.monotonic() + _LONGEST_WAIT
    with ExitStack() as stack:
        while time.monotonic() < deadline:
            try:
                stack.enter_context(locked(lock))
                stack.callback(lock.unlink, missing_ok=True)
                break
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)
            except OSError:  # the other has finished and removed the lock, or none can be made
                break
        yield


class _Cache(NullCache):
    """Numba's own cache goes by one file's date, which an install changes and a helper's edit does not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._stem = re.sub("[<>]", "", f"{function.__module__}.{function.__qualname__}")
        self.turns = ExitStack()

    @cached_property
    def _writable(self) -> Path | None:
        """The first of Numba's folders that can be written to."""
        with suppress(RuntimeError):
            return Path(CompileResultCacheImpl(self._function).locator.get_cache_path())
        return None

    def _prefix(self) -> str:
        """Files of this kernel that start otherwise are from other source."""
        function = self._function
        own = Path(function.__code__.co_filename).read_bytes()
        return f"{self._stem}-{_hash([own, _fingerprint(function.__module__)])}"

    def _name(self, signature: Any, codegen: Any) -> str:
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        closure = [dumps(cell.cell_contents) for cell in self._function.__closure__ or ()]
        line = self._function.__code__.co_firstlineno
        variant = [
            list(map(str, normalize_signature(signature)[0])),
            codegen.magic_tuple(),
            tools,
            closure,
            line,
        ]
        return f"{self._prefix()}-{_hash(variant)}.nbc"

    def _folders(self) -> Iterator[Path]:
        yield Path(self._function.__code__.co_filename).with_name("__pycache__")
        if self._writable:
            yield self._writable

    def _load(self, name: str, context: Any) -> Any:
        for folder in self._folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(context, *pickle.loads((folder / name).read_bytes()))
        return None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Where this finds nothing, Numba compiles the kernel, and it is this process's turn until it has."""
        # Numba's own method first imports its whole compiler, which is half a second that loading can spare.
        rtsys.initialize(target_context)
        name = self._name(sig, target_context.codegen())
        found = self._load(name, target_context)
        if found is None and self._writable:
            while _before_compiling:
                _before_compiling.pop()()
            self.turns.enter_context(_turn(self._writable / f"{name}.lock"))
            found = self._load(name, target_context)
        if found is None:
            _announce(kept=self._writable is not None)
        return found

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._writable is None or cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        partial, prefix = self._writable / f"{uuid4().hex}.partial", self._prefix()
        with suppress(OSError):  # a full disk costs the cache, not the run
            try:
                partial.write_bytes(dumps(cres._reduce()))
                os.replace(partial, self._writable / self._name(sig, cres.codegen))
            finally:
                partial.unlink(missing_ok=True)
            for other in self._writable.glob(f"{self._stem}-*.nbc"):
                if not other.name.startswith(prefix):
                    other.unlink()


def keep_compiled(dispatcher: Any) -> None:
    """Have a Numba function load its code from disk, and save there what it compiles."""
    if not os.path.isfile(dispatcher.py_func.__code__.co_filename):
        return
    kept = dispatcher._cache = _Cache(dispatcher.py_func)
    compile_for = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with global_compiler_lock, kept.turns:
            return compile_for(signature)

    dispatcher.compile = compile_in_turn
