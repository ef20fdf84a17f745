"""How far long work has come: a bar on a terminal, and otherwise a line now and then."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from numba.core import event

from weald._log import ALWAYS_SHOWN, log

Report = Callable[[float, float], None]
Step = TypeVar("Step")
FIRST_LINE_SECONDS = 10.0
LONGEST_SILENCE_SECONDS = 600.0
_LEAST_SECONDS = 2.0  # reports come in bursts, so a shorter time shows no pace
_display_lock = threading.Lock()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class _Estimate(event.Listener):
    """The time left, at the pace since the first report that followed any compiling."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def on_start(self, _: object) -> None:
        self._first = None

    on_end = on_start

    def left(self, now: float, done: float, total: float) -> float | None:
        start, before = self._first = self._first or (now, done)
        if now - start < _LEAST_SECONDS or done <= before:
            return None
        return (now - start) * (total - done) / (done - before)


@contextmanager
def progress(title: str, bar: bool = True) -> Iterator[Report]:
    """Yield a function to call with the work done so far and the whole of it."""
    with event.install_listener("numba:compile", _Estimate()) as estimate:
        if bar and sys.stderr is not None and sys.stderr.isatty():
            with _bar(title, estimate) as report:
                yield report
        else:
            yield in_lines(title, estimate)


class Steps:
    """Reports so many steps of work, each done by any thread. On a cluster's worker it reports nothing."""

    def __init__(self, report: Report | None = None, total: int = 0) -> None:
        self._report, self._total, self._done, self._lock = report, total, 0, threading.Lock()

    def each(self, steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            yield step
            with self._lock:
                self._done += 1
                if self._report is not None:
                    self._report(self._done, self._total)

    def __reduce__(self) -> tuple[Any, ...]:
        return Steps, ()


@contextmanager
def _bar(title: str, estimate: _Estimate) -> Iterator[Report]:
    """Until the first report it only shows the time so far. Work within work gets a row of its own."""
    with _display_lock:
        display = _display()
        task = display.add_task(title, total=None, left="")
        display.start()

    def report(done: float, total: float) -> None:
        left = estimate.left(time.monotonic(), done, total)
        display.update(
            task, completed=done, total=total, left="" if left is None else f"{duration(left)} left"
        )

    try:
        yield report
    finally:
        with _display_lock:
            if len(display.tasks) == 1:
                display.stop()
                _display.cache_clear()
            display.remove_task(task)


@cache
def _display() -> Any:
    from rich import progress as rich
    from rich.console import Console

    return rich.Progress(
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )


def in_lines(title: str, estimate: _Estimate | None = None) -> Report:
    """Log at doubling intervals, so that a batch job's log stays short."""
    start, due, pace = time.monotonic(), FIRST_LINE_SECONDS, estimate or _Estimate()

    def report(done: float, total: float) -> None:
        nonlocal due
        now = time.monotonic()
        elapsed, left = now - start, pace.left(now, done, total)
        if elapsed >= due and left:
            share = 100 * done // total
            log.info("%s: %d%% done, about %s left", title, share, duration(left), extra=ALWAYS_SHOWN)
            due = elapsed + min(elapsed, LONGEST_SILENCE_SECONDS)

    return report
