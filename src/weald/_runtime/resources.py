"""What a computation may use: an engine, threads, memory and a scratch folder."""

import logging
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pyarrow as pa

from weald import _memory
from weald._files import StrPath
from weald._log import log
from weald._runtime.progress import Report, progress
from weald.imru import Engine
from weald.imru._threads import given_or_threads

LATER_NEEDS = 48 << 20
"""What the process takes, besides growing, after its inputs are read: kernels, and the report."""
_LEAST_FOR_A_STEP = 16 << 20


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

    def spare_memory(self) -> int:
        """The bytes that a step may take."""
        return max(self.memory_limit()[0] - held_memory() - LATER_NEEDS, _LEAST_FOR_A_STEP)


def held_memory() -> int:
    pa.default_memory_pool().release_unused()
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
    """A folder beside the outputs, where workers see it. Its fixed name lets a rerun clear a killed run's."""
    folder = Path(tempfile.mkdtemp(prefix="weald-") if out is None else f"{out}.weald-scratch").absolute()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
