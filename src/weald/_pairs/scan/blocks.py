"""The scanned variants, laid out in blocks in a scratch file. The scan then holds only a few at a time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._kernels.planes import BLOCK, block_bytes, lay_out
from weald._kernels.vectors import aligned
from weald._pairs.calls import ranked
from weald._pairs.scan.carriers import count_by_level
from weald._pairs.scan.levels import Levels

_MOST_BYTES_AT_ONCE = 24 << 20
_READING_BYTES = 16 << 20  # what `lay_out` and `ranked` take besides
_SUMS = np.dtype(  # see `arrays.py`
    [
        ("totals", np.int32, (2, 3, BLOCK)),
        ("means", np.float32, (3, BLOCK)),
        ("variances", np.float64, (3, BLOCK)),
    ]
)


@dataclass(frozen=True)
class BlockFile:
    """A record for each block of the `variants`. It has the block's lines, and sums over all samples."""

    path: str
    variants: int
    levels: Levels

    def write(self, genotypes: Genotypes, order: np.ndarray, threads: int, memory: int) -> None:
        """The variants go into the blocks in this `order`."""
        size = self.record.itemsize
        threads = int(np.clip(memory // (2 * size + _READING_BYTES), 1, threads))
        step = max(min(memory // threads - _READING_BYTES, _MOST_BYTES_AT_ONCE) // size, 1)

        def write_from(first: int) -> None:
            records = self._laid_out(genotypes, order[first * BLOCK : (first + step) * BLOCK])
            with open(self.path, "r+b") as file:
                file.seek(first * size)
                for lines, sums in zip(*records, strict=True):
                    file.write(lines.data)
                    file.write(sums.tobytes())

        Path(self.path).write_bytes(b"")
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write_from, range(0, len(self), step)))

    def __len__(self) -> int:
        return -(-self.variants // BLOCK)

    @property
    def record(self) -> np.dtype:
        return np.dtype([("lines", np.uint8, (block_bytes(len(self.levels.of_sample)),)), ("sums", _SUMS)])

    def read(self, blocks: Iterable[int]) -> Iterator[tuple[int, np.ndarray, np.void]]:
        """Each block's number, lines and sums. The next block overwrites them."""
        room = aligned(self.record.itemsize)
        (record,) = room.view(self.record)
        lines, sums = record["lines"], record["sums"]
        with open(self.path, "rb") as file:
            for block in blocks:
                file.seek(block * len(room))
                if file.readinto(room.data) != len(room):
                    raise OSError(f"{self.path}: this scratch file was cut short. Run the command again.")
                yield block, lines, sums

    def _laid_out(self, genotypes: Genotypes, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks, in_file_order = -(-len(variants) // BLOCK), np.sort(variants)
        lanes = np.full(blocks * BLOCK, -1)
        lanes[: len(variants)] = np.searchsorted(in_file_order, variants)
        lines = aligned(blocks * block_bytes(len(genotypes))).reshape(blocks, -1)
        lay_out(_Ranked(genotypes, in_file_order), lanes.reshape(blocks, BLOCK), np.uint64(0), lines)

        sums, values = np.zeros(blocks, _SUMS), self.levels.values.astype(np.int64)
        carriers = count_by_level(lines, self.levels)
        others = np.bincount(self.levels.of_sample)[:, None, None] - carriers.sum(axis=2, keepdims=True)
        counts = np.concatenate([others, carriers], axis=2)
        sizes, totals, squares = (np.einsum("blgv,l->bgv", counts, values**power) for power in range(3))
        mean, variance, _ = self.levels.moments()
        means = totals / np.maximum(sizes, 1)
        sums["totals"], sums["means"] = np.stack([sizes, totals], axis=1), means - mean
        sums["variances"] = np.maximum(squares / np.maximum(sizes, 1) - means * means, variance)
        return lines, sums


class _Ranked:
    """Some variants' ranked calls, in the form that `lay_out` reads."""

    scale, files = 0, ()

    def __init__(self, genotypes: Genotypes, variants: np.ndarray) -> None:
        self._genotypes, self._variants = genotypes, variants
        self.shape = len(genotypes), len(variants)

    def calls(self, start: int, stop: int) -> np.ndarray:
        return ranked(self._genotypes, self._variants[start:stop])[0].view(np.uint8)
