"""The memory and the cores that this process may use, and sizes as people write them."""

import ctypes
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from weald._errors import InputError

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_SIZE = re.compile(r"(\d{1,20}(?:\.\d*)?|\.\d+)\s*(?:([KMGT])(?:I?B)?|(B))?", re.IGNORECASE | re.ASCII)
_UNITS = "BKMGT"
# The limit, the use, and the keys of memory.stat for file cache, in cgroup versions 2 and 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.high", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


def available() -> int:
    """The bytes that this process could still take, from the machine and from its cgroups."""
    import psutil

    room = psutil.virtual_memory().available
    for folder in _cgroup_folders("memory"):
        for limit, use, cache in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # no such controller, or no limit ("max")
                free = int((folder / limit).read_text()) - int((folder / use).read_text())
                room = min(room, free + _cached_bytes(folder, cache))
    return max(room, 0)


def cores() -> int:
    """The cores that this process may keep busy, given its affinity and its cgroups' quotas."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _cgroup_folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                if quota > 0:
                    count = min(count, math.ceil(quota / period))
    return count


def trim() -> None:
    """Have glibc give freed memory back. It would keep tens of megabytes for each thread that has worked."""
    with suppress(OSError, AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def parse_size(text: str) -> int:
    """Bytes from `500M`, `8G` or `1.5 GiB`. Units are powers of 1,024, and a bare number is MiB."""
    match = _SIZE.fullmatch(text.strip())
    size = int(float(match[1]) * 1024 ** _UNITS.index((match[2] or match[3] or "M").upper())) if match else 0
    if size < 1:
        raise InputError(f"{text!r} is not a size above zero. Write it as 500M, 8G or 1.5G.")
    return size


def format_size(size: float) -> str:
    """Write a size as `parse_size` reads it, rounded up so that asking for that much is enough."""
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    value = size / 1024**power
    return f"{math.ceil(value * 10) / 10 if value < 10 else math.ceil(value):g}{_UNITS[power]}"


def advise_size(needed: float) -> str:
    """The size to ask a user for: a little more, since what a process holds varies from run to run."""
    return format_size(1.15 * needed)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it: Slurm, for one, sets its limits on a parent."""
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (_CGROUPS / (controllers and controller) / part for part in (own, *own.parents))


def _cached_bytes(folder: Path, keys: tuple[str, ...]) -> int:
    """File cache counts as used, yet the kernel gives it up on demand."""
    try:
        rows = [line.split() for line in (folder / "memory.stat").read_text().splitlines()]
    except OSError:
        return 0
    return sum(int(row[1]) for row in rows if row[0] in keys)
