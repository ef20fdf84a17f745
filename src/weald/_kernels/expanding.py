"""Calls as floats, for the products that are not counts.

A table for each variant says what a code is worth.
"""

import numpy as np
from numpy.typing import NDArray

from weald._jit import kernel_no_alloc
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
