"""Files with a checksum for each block, so that any range can be checked as it is read.

The bytes come first, and then a CRC-32 for each 64 KiB of them. Each CRC starts from the file's salt plus
the block's number, so a sound block in the wrong place, or from another file, fails too.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import deflate
import numpy as np

from weald._errors import InputError
from weald._genotypes.stamps import read_into

_BLOCK = 1 << 16


def _checksums(data: Any, first_block: int, salt: int) -> list[int]:
    return [
        deflate.crc32(data[at : at + _BLOCK], (salt + first_block + at // _BLOCK) & 0xFFFFFFFF)
        for at in range(0, len(data), _BLOCK)
    ]


class CheckedWriter:
    def __init__(self, path: Path, salt: int) -> None:
        self._file = path.open("wb")
        self._salt = salt
        self._sums: list[int] = []
        self._pending = bytearray()
        self.size = 0

    def write(self, data: Any) -> None:
        self._file.write(data)
        self.size += len(data)
        self._pending += data
        whole = len(self._pending) // _BLOCK * _BLOCK
        self._sums += _checksums(memoryview(self._pending)[:whole], len(self._sums), self._salt)
        del self._pending[:whole]

    def finish(self) -> None:
        self._sums += _checksums(self._pending, len(self._sums), self._salt)
        self._file.write(np.array(self._sums, "<u4").tobytes())
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True)
class CheckedFile:
    path: str
    size: int
    salt: int

    def is_whole(self) -> bool:
        return os.path.isfile(self.path) and os.path.getsize(self.path) == self.size + 4 * -(
            -self.size // _BLOCK
        )

    def read(self, offset: int, count: int) -> np.ndarray:
        first, last = offset // _BLOCK, -(-(offset + count) // _BLOCK)
        data = np.empty(min(last * _BLOCK, self.size) - first * _BLOCK, np.uint8)
        sums = np.empty(4 * (last - first), np.uint8)
        read_into(self.path, first * _BLOCK, data)
        read_into(self.path, self.size + 4 * first, sums)
        wrong = np.flatnonzero(sums.view("<u4") != _checksums(data.data, first, self.salt))
        if len(wrong):
            raise InputError(
                f"{self.path}: the store is damaged (a checksum fails for the block at byte "
                f"{(first + wrong[0]) * _BLOCK:,}). Copy it again, or run `weald import` again."
            )
        return data[offset - first * _BLOCK :][:count]

    def verify(self) -> None:
        for offset in range(0, self.size, 16 * _BLOCK):
            self.read(offset, min(16 * _BLOCK, self.size - offset))
