"""Weald's logger, and the lines of a command's log file."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger("weald")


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


def write_log(path: Path, lines: Sequence[str]) -> None:
    path.write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")
