"""Blocks laid out for counting: one cache line a sample.

A line has 256 bits of "one ALT allele or more", then 256 of "two". Lane 32j + b of a block is bit j of
byte b, which is the order that counting gives back. At least one empty line follows the last sample's.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Int64s, Planes, Pointer, Words
from weald._kernels.filling import place_calls
from weald._kernels.transposing import transpose_bits, transpose_bytes
from weald._kernels.vectors import LINE, aligned, load_words, pointer, prefetch, store

BLOCK = 256
READ_BYTES = 2**22
_TILE = 4 * LINE  # the samples in one vector of two-bit calls


class Calls(Protocol):
    """Genotypes that can be read a range at a time, here or on a worker."""

    @property
    def shape(self) -> tuple[int, int]:
        """Samples, then variants."""

    @property
    def scale(self) -> int:
        """0 for two bits a call, else a byte a call: see `weald._genotypes.source.Chunk`."""

    @property
    def files(self) -> Sequence[str]: ...

    def calls(self, start: int, stop: int) -> np.ndarray: ...


def block_bytes(samples: int) -> int:
    return (samples // _TILE + 1) * _TILE * LINE


def lay_out(genotypes: Calls, lanes: np.ndarray, key: np.uint64, planes: np.ndarray) -> None:
    """Fill `planes`, a row of bytes for each block, with the variants that `lanes` names."""
    samples = genotypes.shape[0]
    rows, row_of = rows_of(planes, lanes)
    variants = lanes[lanes >= 0]
    start, stop = int(variants.min()), int(variants.max()) + 1
    places = np.full(stop - start, -1)
    places[variants - start] = row_of[lanes >= 0]
    step = max(1, 4 * READ_BYTES // samples)
    for first in range(start, stop, step):
        calls = read_only(genotypes.calls(first, min(first + step, stop)))
        variants = np.arange(first, first + len(calls))
        place_calls(calls, variants, places[first - start :], samples, key, rows, rows.view(np.int64))
    to_lines(planes)


def rows_of(planes: np.ndarray, lanes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`planes` as rows for two-bit calls, and the row of each lane. Those of empty lanes are cleared."""
    lane, rows = np.arange(BLOCK), planes.reshape(len(planes) * BLOCK, -1)
    row_of = BLOCK * np.arange(len(planes))[:, None] + lane % 32 * 8 + lane // 32
    rows[row_of[lanes < 0]] = 0
    return rows, row_of


def to_lines(planes: np.ndarray) -> None:
    """Turn what was written to `rows_of(planes)` into lines."""
    spare, tile = aligned(planes.shape[1]), aligned(BLOCK * LINE)
    _transpose(planes, spare.view(np.int64), tile.view(np.int64))


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous view that a kernel compiles for once, whether or not the array could be written."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@inline
def _load_eight(base: Pointer, at: int, step: int) -> Any:
    return (
        load_words(base, at),
        load_words(base, at + step),
        load_words(base, at + 2 * step),
        load_words(base, at + 3 * step),
        load_words(base, at + 4 * step),
        load_words(base, at + 5 * step),
        load_words(base, at + 6 * step),
        load_words(base, at + 7 * step),
    )


@inline
def store_eight(base: Pointer, at: int, step: int, vectors: tuple[Words, ...]) -> None:
    store(base, at, vectors[0])
    store(base, at + step, vectors[1])
    store(base, at + 2 * step, vectors[2])
    store(base, at + 3 * step, vectors[3])
    store(base, at + 4 * step, vectors[4])
    store(base, at + 5 * step, vectors[5])
    store(base, at + 6 * step, vectors[6])
    store(base, at + 7 * step, vectors[7])


@inline
def transpose_words(rows: Pointer, stride: int, words: Pointer) -> None:
    """Transpose 64 vectors, `stride` apart. Word w of vector r of `words` gets bit 64w + r of each."""
    for row in range(0, 64, 8):
        store_eight(words, 8 * row, 8, transpose_bits(_load_eight(rows, row * stride, stride)))
    for row in range(8):
        store_eight(words, 8 * row, 64, transpose_bytes(_load_eight(words, 8 * row, 64)))


@kernel_no_alloc
def _transpose(planes: Planes, spare: Int64s, tile: Int64s) -> None:
    """Turn each block from a row a variant to a line a sample, 256 samples at a time."""
    stride, words = planes.shape[1] // BLOCK, pointer(tile, 0)
    for block in range(len(planes)):
        base = pointer(planes[block], 0)
        for column in range(stride // LINE):
            for line in range(column * BLOCK, (column + 1) * BLOCK):
                prefetch(base, planes.shape[1] + line * LINE)
            for row in range(0, BLOCK, 64):
                transpose_words(pointer(base, row * stride + column * LINE), stride, pointer(words, 8 * row))
            # Word w of row 64q + r now holds bit 64w + r of the q-th 64 variants.
            out = pointer(spare, column * _TILE * 8)
            for sample in range(_TILE):
                low = 16 * (sample & 31) + (sample >> 5)
                for quarter in range(4):
                    one, two = words[low + 512 * quarter], words[low + 512 * quarter + 8]
                    out[8 * sample + quarter], out[8 * sample + quarter + 4] = one | two, two
        for at in range(0, len(spare), 8):
            store(base, 8 * at, load_words(pointer(spare, 0), at))
