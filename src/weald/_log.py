"""Weald's logger, and the lines of a command's log file."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

log = logging.getLogger("weald")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_subject: ContextVar[str | None] = ContextVar("subject", default=None)
ALWAYS_SHOWN = {"is_always_shown": True}
"""The `extra` of a message that `only_warnings` lets through."""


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
        if (subject := _subject.get()) is not None and not hasattr(entry, "is_always_shown"):
            if not is_warning:
                return False
            if not entry.getMessage().startswith(subject):
                entry.msg, entry.args = f"{subject}: {entry.getMessage()}", ()
        return entry.levelno >= shown

    log.setLevel(min(shown, logging.INFO))
    log.addFilter(record)
    try:
        yield lines
    finally:
        log.removeFilter(record)
        log.setLevel(level)


@contextmanager
def only_warnings(subject: str | None) -> Iterator[None]:
    """Show this thread's warnings under that name, and leave its other messages to the log file.

    None changes nothing.
    """
    token = _subject.set(subject)
    try:
        yield
    finally:
        _subject.reset(token)


@contextmanager
def muted() -> Iterator[None]:
    """Drop this thread's messages, while it looks ahead at a file that it will open again."""
    thread = threading.get_ident()

    def from_another(entry: logging.LogRecord) -> bool:
        return entry.thread != thread

    log.filters.insert(0, from_another)  # before the one that records the log file
    try:
        yield
    finally:
        log.removeFilter(from_another)


def write_log(path: Path, lines: Sequence[str]) -> None:
    path.write_text(printable("\n".join(lines)) + "\n", "utf-8", "backslashreplace")


def printable(text: str) -> str:
    """With control characters spelt out, so that a name from a file cannot command a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
