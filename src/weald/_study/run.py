"""What surrounds one fit: its engine, memory, scratch folder, checkpoint, clocks and log."""

import logging
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pyarrow as pa

from weald import _memory
from weald._errors import InputError, RunError
from weald._files import StrPath
from weald._forest.sizing import TooLittleMemory, choose_sizes
from weald._forest.spec import Features, Placement, Task
from weald._study.checkpoint import Checkpoint
from weald._study.options import Options
from weald._study.progress import Report, progress
from weald.imru import Engine, ThreadsEngine

log = logging.getLogger("weald")
MIB = 2**20
LATER_NEEDS = 48 * MIB
"""What the process takes, besides growing, after its inputs are read: kernels, and the report."""
_LEAST_FOR_A_STEP = 16 * MIB
_NODE_BYTES = 14


@dataclass
class Run:
    options: Options
    engine: Engine
    checkpoint: Checkpoint
    scratch: Path
    verbose: bool
    lines: list[str]
    """The log so far."""
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        """Add the block's wall time to `seconds[step]`."""
        start = time.perf_counter()
        yield
        self.seconds[step] += time.perf_counter() - start

    def progress(self, title: str) -> AbstractContextManager[Report]:
        return progress(title, bar=self.verbose)

    def placement(self, features: Features, tasks: Sequence[Task]) -> Placement:
        """Where to grow `tasks`, whose trees will all be kept. Refuses if the memory is too little."""
        by = None if self.options.partition_by == "samples" else self.options.partition_by
        limit, source = _limit(self.options.memory)
        later = LATER_NEEDS + sum(map(_forest_bytes, tasks))
        needed = own = _held() + later
        # A cluster's workers know their own memory.
        memory = None if self.engine.memory is not None else limit - own
        placement = Placement(self.engine, by, self.options.partitions, memory)
        try:
            choose_sizes(features, tasks[0], placement)
        except TooLittleMemory as error:
            if memory is None:
                raise InputError(self.engine._too_little(error.needed, later)) from None
            needed += error.needed
        if needed > limit:
            advised = _memory.advise_size(needed)
            raise InputError(
                f"This run needs about {advised} of memory, and {source} {_memory.format_size(limit)}. "
                "Give it that much, or use fewer threads, trees or variants."
            )
        return placement

    def spare_memory(self) -> int:
        return spare_memory(self.options.memory)


def spare_memory(memory: int | str | None) -> int:
    """The bytes that a step may take, under `memory` and under what the machine and its cgroup have."""
    return max(_limit(memory)[0] - _held() - LATER_NEEDS, _LEAST_FOR_A_STEP)


def _held() -> int:
    pa.default_memory_pool().release_unused()
    return psutil.Process().memory_info().rss


def _limit(memory: int | str | None) -> tuple[int, str]:
    """The most that this process may hold, and who says so."""
    there = _held() + _memory.available() * 9 // 10
    asked = _memory.parse_size(memory) if isinstance(memory, str) else memory
    if asked is not None and asked < there:
        return asked, "--memory allows"
    return there, "this machine or its cgroup has"


def _forest_bytes(task: Task) -> int:
    """About what a finished forest takes, while its runs are joined."""
    samples, settings = len(task.target.values), task.settings
    nodes = samples * min(3.5 / settings.min_node_size, 0.4 if task.target.classes else 1.3) + 1
    return int(settings.trees * min(nodes, 2 ** (min(settings.max_depth or 40, 40) + 1)) * 2 * _NODE_BYTES)


@contextmanager
def open_run(options: Options, out: StrPath | None = None) -> Iterator[Run]:
    """Set a fit up, and tidy after it. Write the outputs inside: a good end removes the checkpoint."""
    if options.resume and out is None:
        raise InputError("resume needs `out`, the prefix of the interrupted run.")
    verbose = log.isEnabledFor(logging.INFO)
    checkpoint = Checkpoint(None if out is None else Path(f"{out}.checkpoint"), options.resume)
    with ExitStack() as stack:
        lines = stack.enter_context(recorded_log())
        scratch = stack.enter_context(_scratch(out))
        stack.callback(pa.set_cpu_count, pa.cpu_count())
        pa.set_cpu_count(options.threads or _memory.cores())
        engine = options.engine or stack.enter_context(ThreadsEngine(options.threads))
        try:
            yield Run(options, engine, checkpoint, scratch, verbose, lines)
        except (KeyboardInterrupt, OSError, RunError, MemoryError):
            _keep_finished_work(checkpoint)
            raise
        checkpoint.remove()


def _keep_finished_work(checkpoint: Checkpoint) -> None:
    with suppress(OSError, InputError):  # the disk may be what failed; earlier parts stay whole
        checkpoint.save()
    if checkpoint.can_resume:
        log.warning("Stopped. Finished trees are in %s: to go on, add --resume.", checkpoint.folder)
    elif checkpoint.folder is not None:
        log.warning("Stopped with no trees saved. Run the command again, with or without --resume.")


@contextmanager
def _scratch(out: StrPath | None) -> Iterator[Path]:
    """A folder beside the outputs, where workers see it. Its fixed name lets a rerun clear a killed run's."""
    folder = Path(tempfile.mkdtemp(prefix="weald-") if out is None else f"{out}.weald-scratch").absolute()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def recorded_log() -> Iterator[list[str]]:
    """Collect every message for the log file, while showing only those that were shown before."""
    lines: list[str] = []
    level, shown = log.level, log.getEffectiveLevel()

    def record(entry: logging.LogRecord) -> bool:
        is_warning = entry.levelno >= logging.WARNING
        line = "Warning: " * is_warning + entry.getMessage()
        if is_warning and line in lines:  # a file that is read twice warns once
            return False
        lines.append(line)
        return entry.levelno >= shown

    log.setLevel(min(shown, logging.INFO))
    log.addFilter(record)
    try:
        yield lines
    finally:
        log.removeFilter(record)
        log.setLevel(level)
