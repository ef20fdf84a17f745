"""How far long work has come: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from weald._log import log

Report = Callable[[float, float], None]
FIRST_LINE_SECONDS = 10.0
LONGEST_SILENCE_SECONDS = 600.0
_LEAST_SECONDS = 2.0  # reports come in bursts, so a shorter time shows no pace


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
            yield _lines(title, estimate)


@contextmanager
def _bar(title: str, estimate: _Estimate) -> Iterator[Report]:
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn(title),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        task = display.add_task("", total=None)

        def report(done: float, total: float) -> None:
            left = estimate.left(time.monotonic(), done, total)
            words = "" if left is None else f"{duration(left)} left"
            display.update(task, completed=done, total=total, description=words)

        yield report


def _lines(title: str, estimate: _Estimate) -> Report:
    """Log at doubling intervals, so that a batch job's log stays short."""
    start, due = time.monotonic(), FIRST_LINE_SECONDS

    def report(done: float, total: float) -> None:
        nonlocal due
        now = time.monotonic()
        elapsed, left = now - start, estimate.left(now, done, total)
        if elapsed >= due and left:
            log.info("%s: %d%% done, about %s left", title, 100 * done // total, duration(left))
            due = elapsed + min(elapsed, LONGEST_SILENCE_SECONDS)

    return report
