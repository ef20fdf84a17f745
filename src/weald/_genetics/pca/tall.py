"""A matrix with a row for each sample, too tall to be sure of holding."""

from collections.abc import Iterator
from typing import IO

import numpy as np

STRIPE_ROWS = 8192


class TallMatrix:
    """Columns of float64 that are added a block at a time, and wait in `file` if there is one.

    Products are always taken by stripes of rows, so they have the same bits wherever the columns are.
    """

    def __init__(self, rows: int, file: IO[bytes] | None) -> None:
        self._rows, self._file = rows, file
        self._held: list[np.ndarray] = []
        self._written: list[tuple[int, int]] = []  # each block's offset and its columns

    def add(self, block: np.ndarray) -> None:
        block = np.ascontiguousarray(block, np.float64)
        if self._file is None:
            self._held.append(block)
        else:
            self._written.append((self._file.seek(0, 2), block.shape[1]))
            self._file.write(block.data)

    def stripes(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, self._rows, STRIPE_ROWS):
            rows = slice(start, min(start + STRIPE_ROWS, self._rows))
            yield rows, np.hstack([block[rows] for block in self._held] or list(self._read(rows)))

    def _read(self, rows: slice) -> Iterator[np.ndarray]:
        assert self._file is not None
        for offset, columns in self._written:
            self._file.seek(offset + 8 * columns * rows.start)
            yield np.frombuffer(self._file.read(8 * columns * (rows.stop - rows.start))).reshape(-1, columns)
