"""Reading a range of a file that must not change while it is in use."""

import os
from dataclasses import dataclass

import numpy as np

from weald._errors import InputError


@dataclass(frozen=True)
class Stamp:
    """A file's absolute path, and its size and time of change when it was opened."""

    path: str
    size: int
    changed: int

    @classmethod
    def of(cls, path: str) -> "Stamp":
        status = os.stat(path)
        return cls(os.path.abspath(path), status.st_size, int(status.st_mtime))

    def check(self) -> None:
        if not os.path.exists(self.path) or Stamp.of(self.path) != self:
            raise InputError(f"{self.path}: the file changed or vanished while in use. Run again.")


def read_into(path: str, offset: int, out: np.ndarray) -> None:
    """Fill `out` from the file. Reading, unlike mapping, adds nothing else to the resident memory."""
    rest = out.reshape(-1).data
    try:
        with open(path, "rb", buffering=0) as file:
            file.seek(offset)
            while rest and (count := file.readinto(rest)):
                rest = rest[count:]
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}).") from None
    if rest:
        raise InputError(f"{path}: the file is cut short. Copy or make it again.")
