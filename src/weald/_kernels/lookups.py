"""Products of two-bit calls with vectors of floats, by looking sums up (the "mailman" method).

One sample's calls of four variants make a byte, which can take only 256 values. So a product needs one
addition for four calls, into or out of a table with a row for each value, and the calls are never expanded.
Sixteen vectors are taken at once.
"""

import numpy as np

from weald._jit import device_function, kernel_no_alloc
from weald._kernels.arrays import Bytes
from weald._kernels.expanding import Singles
from weald._kernels.planes import read_only
from weald._kernels.vectors import LANES, aligned, floats, int64, load_floats, pointer, store

_TABLES = 8  # in use at once, each for four variants
_SWEPT = 4 * _TABLES
_TABLE = (256 + 9) * LANES  # with spare rows, so that the tables' first rows do not share a set of the cache
_TILE = 6144  # samples whose sums are kept apart, so that rounding does not pile up in a tall cohort
Room = tuple[Singles, np.ndarray, Bytes]


def sums_by_code(calls: Bytes, vectors: Singles, weights: Singles | None = None) -> Singles:
    """For each variant and code, the sum of `vectors` [samples, columns] over the samples with that code.

    The result is [variants, 4, columns]. Each sample's row is first multiplied by its weight, if it has one.
    """
    (samples, columns), room = vectors.shape, _room(calls, len(vectors), _TILE)
    sums = np.zeros((len(calls), 4, columns), np.float32)
    own = np.empty((len(calls) + _SWEPT, 4, LANES), np.float32)
    for first in range(0, columns, LANES):
        for start in range(0, samples, _TILE):
            block = _block(vectors[start : start + _TILE], first)
            if weights is not None:
                block *= weights[start : start + _TILE, None]
            _sum_by_code(read_only(calls), start // 4, read_only(block), room, own)
            sums[:, :, first : first + LANES] += own[: len(calls), :, : columns - first]
    return sums


def sums_by_sample(calls: Bytes, terms: Singles, samples: int) -> Singles:
    """For each sample, the sum over the variants of `terms[variant, its code]`: [samples, columns]."""
    if terms.shape[:2] != (len(calls), 4):
        raise ValueError("the terms do not fit the calls")
    room, sums = _room(calls, samples, samples), []
    for first in range(0, terms.shape[2], LANES):
        block = _block(terms.reshape(-1, terms.shape[2]), first, 4 * _SWEPT)
        sums.append(_zeros(samples))
        _sum_by_sample(read_only(calls), read_only(block), room, sums[-1])
    return np.hstack(sums)[:, : terms.shape[2]]


def _zeros(rows: int) -> Singles:
    room = aligned(4 * rows * LANES).view(np.float32).reshape(rows, LANES)
    room.fill(0)
    return room


def _block(columns: Singles, first: int, spare_rows: int = 0) -> Singles:
    """Sixteen columns from `first` on, filled up with zeros."""
    block = _zeros(len(columns) + spare_rows)
    block[: len(columns), : columns.shape[1] - first] = columns[:, first : first + LANES]
    return block


def _room(calls: Bytes, samples: int, at_once: int) -> Room:
    """The tables, and for each a byte a sample, seen both as words and as bytes."""
    if samples > 4 * calls.shape[1]:
        raise ValueError("the samples do not fit the calls")
    words = np.empty((_TABLES, -(-at_once // 4)), np.uint32)
    return _zeros(_TABLES * _TABLE // LANES), words, words.view(np.uint8)


@device_function
def _transpose(calls: Bytes, first: int, skipped: int, words: np.ndarray) -> None:
    """From four samples a byte to four variants a byte, past the `skipped` bytes of each row.

    The last variant stands in for any beyond it.
    """
    last, width = len(calls) - 1, min(calls.shape[1] - skipped, words.shape[1])
    for table in range(_TABLES):
        start, out = first + 4 * table, pointer(words[table], 0)
        a, b = pointer(calls[min(start, last)], skipped), pointer(calls[min(start + 1, last)], skipped)
        c, d = pointer(calls[min(start + 2, last)], skipped), pointer(calls[min(start + 3, last)], skipped)
        for at in range(width):
            word = np.uint32(int64(a[at]) | int64(b[at]) << 8 | int64(c[at]) << 16 | int64(d[at]) << 24)
            swapped = np.uint32((word ^ word >> 6) & 0x00CC00CC)
            word = np.uint32(word ^ swapped ^ swapped << 6)
            swapped = np.uint32((word ^ word >> 12) & 0x0000F0F0)
            out[at] = np.uint32(word ^ swapped ^ swapped << 12)


@kernel_no_alloc
def _sum_by_code(calls: Bytes, skipped: int, vectors: Singles, room: Room, out: Singles) -> None:
    tables, words, keys = room
    given, rows = pointer(vectors, 0), pointer(tables, 0)
    for first in range(0, len(calls), _SWEPT):
        _transpose(calls, first, skipped, words)
        own, width = pointer(keys, 0), keys.shape[1]
        for sample in range(len(vectors)):
            vector = load_floats(given, sample * LANES)
            for table in range(_TABLES):
                at = table * _TABLE + int64(own[table * width + sample]) * LANES
                store(rows, at, load_floats(rows, at) + vector)
        for table in range(_TABLES):
            # A byte's highest two bits are its last variant's code. Each step sums one variant out.
            row, size = pointer(rows, table * _TABLE), 64 * LANES
            for variant in range(3, -1, -1):
                a = b = c = d = floats(0)
                for at in range(0, size, LANES):
                    p, q = load_floats(row, at), load_floats(row, at + size)
                    r, s = load_floats(row, at + 2 * size), load_floats(row, at + 3 * size)
                    a, b, c, d = a + p, b + q, c + r, d + s
                    store(row, at, (p + q) + (r + s))
                    for code in range(1, 4):
                        store(row, at + code * size, floats(0))
                sums = pointer(out, (first + 4 * table + variant) * 4 * LANES)
                store(sums, 0, a)
                store(sums, LANES, b)
                store(sums, 2 * LANES, c)
                store(sums, 3 * LANES, d)
                size //= 4
            store(row, 0, floats(0))


@kernel_no_alloc
def _sum_by_sample(calls: Bytes, terms: Singles, room: Room, out: Singles) -> None:
    tables, words, keys = room
    sums, rows = pointer(out, 0), pointer(tables, 0)
    for first in range(0, len(calls), _SWEPT):
        _transpose(calls, first, 0, words)
        for table in range(_TABLES):
            # Each variant makes the table four times as long.
            row, size = pointer(rows, table * _TABLE), LANES
            store(row, 0, floats(0))
            for variant in range(4):
                given = pointer(terms, (first + 4 * table + variant) * 4 * LANES)
                for at in range(0, size, LANES):
                    earlier = load_floats(row, at)
                    for code in range(4):
                        store(row, at + code * size, earlier + load_floats(given, code * LANES))
                size *= 4
        own, width = pointer(keys, 0), keys.shape[1]
        for sample in range(len(out)):
            total = load_floats(sums, sample * LANES)
            for table in range(_TABLES):
                total = total + load_floats(rows, table * _TABLE + int64(own[table * width + sample]) * LANES)
            store(sums, sample * LANES, total)
