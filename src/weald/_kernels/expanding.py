"""Calls as floats, for the products that are not counts.

A table for each variant says what a code is worth.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Bytes, Int32s
from weald._kernels.planes import read_only
from weald._kernels.vectors import (
    LANES,
    floats,
    int64,
    ints,
    load_floats,
    load_ints,
    pointer,
    store,
    where_below,
)

Singles = NDArray[np.float32]
_TOGETHER = 4
_SHIFTS = np.arange(0, 2 * LANES, 2, dtype=np.int32)


def expand(
    calls: Bytes, tables: Singles, weights: Singles, start: int = 0, out: Singles | None = None
) -> Singles:
    """`tables[variant, code]` times the sample's weight, for the `len(weights)` samples from `start` on.

    `tables` is [variants, 4] for two-bit calls, where `start` is a multiple of 4, and [variants, 256] for
    bytes. `out` is flat room for the result, which is [variants, samples].
    """
    shape, is_packed = (len(calls), len(weights)), tables.shape[1] == 4
    if len(tables) != len(calls) or start + shape[1] > calls.shape[1] * (4 if is_packed else 1):
        raise ValueError("the tables or the samples do not fit the calls")
    result = np.empty(shape, np.float32) if out is None else out[: shape[0] * shape[1]].reshape(shape)
    arguments = read_only(calls), read_only(tables), read_only(weights), start, result
    if is_packed:
        _expand_packed(*arguments, _SHIFTS)
    else:
        _expand_bytes(*arguments)
    return result


@kernel_no_alloc
def _expand_packed(
    calls: Bytes, tables: Singles, weights: Singles, start: int, out: Singles, shifts: Int32s
) -> None:
    samples, places, scales = out.shape[1], load_ints(pointer(shifts, 0), 0), pointer(weights, 0)
    whole = samples - samples % LANES
    for variant in range(len(calls)):
        row, cells, table = pointer(calls[variant], start >> 2), pointer(out[variant], 0), tables[variant]
        none, one, two, missing = floats(table[0]), floats(table[1]), floats(table[2]), floats(table[3])
        for at in range(0, whole, LANES):
            own = pointer(row, at >> 2)
            word = int64(own[0]) | int64(own[1]) << 8 | int64(own[2]) << 16 | int64(own[3]) << 24
            code = ints(word) >> places & ints(3)
            low, high = where_below(code, ints(1), none, one), where_below(code, ints(3), two, missing)
            store(cells, at, where_below(code, ints(2), low, high) * load_floats(scales, at))
        for at in range(whole, samples):
            cells[at] = table[int64(row[at >> 2]) >> 2 * (at & 3) & 3] * scales[at]


@kernel_no_alloc
def _expand_bytes(calls: Bytes, tables: Singles, weights: Singles, start: int, out: Singles) -> None:
    scales = pointer(weights, 0)
    for variant in range(len(calls)):
        row, cells, table = (
            pointer(calls[variant], start),
            pointer(out[variant], 0),
            pointer(tables[variant], 0),
        )
        for at in range(out.shape[1]):
            cells[at] = table[row[at]] * scales[at]


def there_and_back(calls: Bytes, tables: Singles, vectors: Singles) -> Singles:
    """Each row v of `vectors` times Z'Z, where Z is what `expand` gives for these two-bit calls.

    For a few rows this beats BLAS, since Z never leaves the cache.
    """
    samples = vectors.shape[1]
    if tables.shape != (len(calls), 4) or samples > 4 * calls.shape[1]:
        raise ValueError("the tables or the samples do not fit the calls")
    out, ones = np.zeros(vectors.shape, np.float32), read_only(np.ones(samples, np.float32))
    room = np.empty((_TOGETHER, samples), np.float32), np.empty(LANES, np.float32)
    _there_and_back(read_only(calls), read_only(tables), read_only(vectors), ones, room, out, _SHIFTS)
    return out


@inline
def _total(vector: Any, lanes: Singles, row: Any, given: Any, start: int, stop: int) -> np.float32:
    """The sum of a vector's lanes, and of the products that were too few to fill another."""
    store(pointer(lanes, 0), 0, vector)
    total = np.float32(0)
    for lane in range(LANES):
        total += lanes[lane]
    for at in range(start, stop):
        total += row[at] * given[at]
    return total


@kernel_no_alloc
def _there_and_back(
    calls: Bytes,
    tables: Singles,
    vectors: Singles,
    ones: Singles,
    room: tuple[Singles, Singles],
    out: Singles,
    shifts: Int32s,
) -> None:
    (cells, lanes), samples = room, out.shape[1]
    whole = samples - samples % LANES
    a, b, c, d = pointer(cells[0], 0), pointer(cells[1], 0), pointer(cells[2], 0), pointer(cells[3], 0)
    for first in range(0, len(calls), _TOGETHER):
        _expand_packed(
            calls[first : first + _TOGETHER], tables[first : first + _TOGETHER], ones, 0, cells, shifts
        )
        for spare in range(len(calls) - first, _TOGETHER):
            for at in range(samples):
                cells[spare, at] = 0
        for number in range(len(vectors)):
            given, sums = pointer(vectors[number], 0), pointer(out[number], 0)
            e = f = g = h = floats(0)
            for at in range(0, whole, LANES):
                x = load_floats(given, at)
                e, f = e + x * load_floats(a, at), f + x * load_floats(b, at)
                g, h = g + x * load_floats(c, at), h + x * load_floats(d, at)
            p, q = _total(e, lanes, a, given, whole, samples), _total(f, lanes, b, given, whole, samples)
            r, s = _total(g, lanes, c, given, whole, samples), _total(h, lanes, d, given, whole, samples)
            e, f, g, h = floats(p), floats(q), floats(r), floats(s)
            for at in range(0, whole, LANES):
                x = e * load_floats(a, at) + f * load_floats(b, at)
                store(
                    sums, at, load_floats(sums, at) + (x + (g * load_floats(c, at) + h * load_floats(d, at)))
                )
            for at in range(whole, samples):
                sums[at] += p * a[at] + q * b[at] + (r * c[at] + s * d[at])
