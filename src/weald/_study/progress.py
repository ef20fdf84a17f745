"""How far long work has come: a bar on a terminal, and otherwise a line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("weald")
Report = Callable[[float, float], None]
FIRST_LINE_SECONDS = 10.0
LONGEST_SILENCE_SECONDS = 600.0


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(title: str, bar: bool = True) -> Iterator[Report]:
    """Yield a function to call with the work done so far and the whole of it."""
    if not (bar and sys.stderr.isatty()):
        yield _lines(title)
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.TextColumn(title), rich.BarColumn(), rich.TaskProgressColumn())
    with rich.Progress(
        *columns,
        rich.TimeRemainingColumn(),
        rich.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=LONGEST_SILENCE_SECONDS,
    ) as display:
        task = display.add_task(title, total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)


def _lines(title: str) -> Report:
    """Log at doubling intervals, so that a batch job's log stays short."""
    start, due = time.monotonic(), FIRST_LINE_SECONDS

    def report(done: float, total: float) -> None:
        nonlocal due
        elapsed = time.monotonic() - start
        if elapsed >= due and 0 < done < total:
            left = duration(elapsed * (total - done) / done)
            log.info("%s: %d%% done, about %s left", title, 100 * done // total, left)
            due = elapsed + min(elapsed, LONGEST_SILENCE_SECONDS)

    return report
