"""Blocks that do not fit in memory, laid out once into a file.

Each level then maps them from there, which costs next to nothing while the system has them cached.
"""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

_IN_MEMORY = ("tmpfs", "ramfs")
_POPULATE = getattr(mmap, "MAP_POPULATE", 0)  # a prefetch from a page that is not yet mapped is dropped


def can_spool(folder: str, size: int) -> bool:
    """Whether `folder` is on a disk, and that many bytes would leave half of its room for the outputs."""
    place = Path(folder).resolve()
    mounts = [each for each in psutil.disk_partitions(all=True) if place.is_relative_to(each.mountpoint)]
    nearest = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return not (nearest and nearest.fstype in _IN_MEMORY) and 2 * size <= shutil.disk_usage(place).free


class Spool:
    """Groups of arrays, in a file that has no name and so ends with the process. It may fail to keep any."""

    def __init__(self, folders: Sequence[str], size: int) -> None:
        """It goes in the first of `folders` with room for `size`: all that it and those beside it hold."""
        self._groups: dict[Hashable, tuple[int, int, list[tuple[np.dtype, tuple[int, ...]]]]] = {}
        self._file, self._end = None, 0
        for folder in folders:
            with suppress(OSError):
                if self._file is None and can_spool(folder, size):
                    self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)

    def keep(self, name: Hashable, arrays: Sequence[np.ndarray]) -> None:
        """The first array will start on a page. Each must end where the next may start."""
        if self._file is None:
            return
        try:
            self._file.seek(self._end)
            self._file.writelines(array.reshape(-1).view(np.uint8).data for array in arrays)
            self._file.flush()
        except OSError:  # the disk has filled up after all, and the outputs need it more
            with suppress(OSError):
                self._file.close()
            self._file, self._groups = None, {}
            return
        size = sum(array.nbytes for array in arrays)
        self._groups[name] = self._end, size, [(array.dtype, array.shape) for array in arrays]
        self._end += size + -size % mmap.ALLOCATIONGRANULARITY

    def ask_for(self, name: Hashable) -> None:
        """Have the system read a group from the disk meanwhile."""
        if self._file is not None and name in self._groups and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._file.fileno(), *self._groups[name][:2], os.POSIX_FADV_WILLNEED)

    def mapped(self, name: Hashable) -> list[np.ndarray] | None:
        """A group, if it was kept. It takes memory until its arrays are dropped."""
        if self._file is None or name not in self._groups:
            return None
        start, size, kinds = self._groups[name]
        pages = mmap.mmap(
            self._file.fileno(), size, mmap.MAP_SHARED | _POPULATE, mmap.PROT_READ, offset=start
        )
        arrays, at = [], 0
        for dtype, shape in kinds:
            arrays.append(np.ndarray(shape, dtype, pages, at))
            at += arrays[-1].nbytes
        return arrays
