"""What a computation may use: an engine, threads, memory and a scratch folder."""

import logging
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pyarrow as pa

from weald import _memory
from weald._errors import InputError
from weald._files import StrPath, locked
from weald._log import log
from weald._runtime.progress import Report, progress
from weald.imru import Engine
from weald.imru._threads import given_or_threads

LATER_NEEDS = 48 << 20
"""What the process takes, besides growing, after its inputs are read: kernels, and the report."""
_LEAST_FOR_A_STEP = 16 << 20
_LOCK = "lock"


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a user allows. `memory` is a number of bytes, or text such as "8G"."""

    engine: Engine | None = None
    threads: int | None = None
    memory: int | str | None = None
    partitions: int | None = None


@dataclass(frozen=True)
class Resources:
    """None of this changes a result. `seconds` has the wall time that each step has taken."""

    engine: Engine
    threads: int
    memory: int | None = None
    partitions: int | None = None
    scratch: Path | None = None
    verbose: bool = False
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] += time.perf_counter() - start

    def progress(self, title: str) -> AbstractContextManager[Report]:
        return progress(title, bar=self.verbose)

    def memory_limit(self) -> tuple[int, str]:
        """The most that this process may hold, and who says so."""
        there = held_memory() + _memory.available() * 9 // 10
        if self.memory is not None and self.memory < there:
            return self.memory, "--memory allows"
        return there, "this machine or its cgroup has"

    def require(self, needed: int, remedy: str) -> None:
        """Refuse a step that needs more bytes than are left. A small one leaves that to a later step."""
        if needed > _LEAST_FOR_A_STEP and needed > self._room():
            if workers := self.engine._workers_hold():
                remedy = "use --engine threads, which needs less"
            raise too_little_memory(needed + workers, remedy, "at least")

    def spare_memory(self) -> int:
        """The bytes that a step may take."""
        return max(self._room() - LATER_NEEDS, _LEAST_FOR_A_STEP)

    def _room(self) -> int:
        return self.memory_limit()[0] - held_memory() - self.engine._workers_hold()


def too_little_memory(needed: int, remedy: str, how: str = "about") -> InputError:
    """The refusal of a step that needs that many bytes beyond what the process holds."""
    total = _memory.advise_size(held_memory() + LATER_NEEDS + needed)
    return InputError(
        f"This run needs {how} {total} of memory, which is more than --memory or the machine allows. "
        f"Give it that much, or {remedy}."
    )


def held_memory() -> int:
    pa.default_memory_pool().release_unused()
    _memory.trim()
    return psutil.Process().memory_info().rss


@contextmanager
def open_resources(limits: Limits, scratch: Path | None = None) -> Iterator[Resources]:
    memory = _memory.parse_size(limits.memory) if isinstance(limits.memory, str) else limits.memory
    verbose = log.isEnabledFor(logging.INFO)
    with given_or_threads(limits.engine, limits.threads) as engine:
        yield Resources(
            engine, limits.threads or _memory.cores(), memory, limits.partitions, scratch, verbose
        )


@contextmanager
def scratch_folder(out: StrPath | None) -> Iterator[Path]:
    """A folder beside the outputs, where workers see it. Its fixed name lets a rerun clear a killed run's.

    It holds the lock that keeps a second run from using the same `out` meanwhile.
    """
    folder = Path(tempfile.mkdtemp(prefix="weald-") if out is None else f"{out}.weald-scratch").absolute()
    with ExitStack() as stack:
        folder.mkdir(mode=0o700, exist_ok=True)
        stack.callback(_remove_if_empty, folder)
        try:
            stack.enter_context(locked(folder / _LOCK))
        except (BlockingIOError, FileNotFoundError):
            raise InputError(
                f"--out {out}: another run is using this prefix. Wait for it to end, or choose another."
            ) from None
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        for left in folder.iterdir():
            if left.is_dir() and not left.is_symlink():
                shutil.rmtree(left, ignore_errors=True)
            elif left.name != _LOCK:
                left.unlink()
        yield folder


def _remove_if_empty(folder: Path) -> None:
    """On NFS a folder cannot go while the file of its lock is still open."""
    with suppress(OSError):
        folder.rmdir()
