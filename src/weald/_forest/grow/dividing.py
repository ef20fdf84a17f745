"""Dividing each split node's members between its children, in place."""

from typing import Any

import numpy as np

from weald._forest.arrays import Bounds, Weights
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Bytes, Int64s, Members, Pointer
from weald._kernels.avx512 import AVX512, compress, lane_sum, load_lanes, store_lanes
from weald._kernels.sample_lists import MAX_WEIGHT
from weald._kernels.vectors import LANES, count_ones, int64, ints, pointer


@inline
def _weight(members: Pointer, count: int) -> Any:
    total = np.uint32(0)
    for i in range(count):
        total = np.uint32(total + np.uint8(members[i]))
    return int64(total)


@inline
def _sift_singly(own: Pointer, side: Pointer, start: int, stop: int, moved: int, seconds: Pointer) -> Any:
    """Close up the members from `start` to `stop` that stay, and add the others to the `moved` in `seconds`.

    Return how many those now are, and the weights of the members that stayed and that went.
    """
    before = moved
    for i in range(start, stop):
        own[i - moved] = seconds[moved] = own[i]
        moved += int64(side[i >> 3]) >> (i & 7) & 1
    stayed = _weight(pointer(own, start - before), stop - start - (moved - before))
    return moved, stayed, _weight(pointer(seconds, before), moved - before)


@inline
def _sift_vectors(own: Pointer, side: Pointer, start: int, stop: int, moved: int, seconds: Pointer) -> Any:
    """As `_sift_singly`."""
    stayed, went, last = ints(0), ints(0), stop - 1 >> 3
    for i in range(start, stop, LANES):
        at, present = i >> 3, (1 << min(stop - i, LANES)) - 1
        bits = int64(side[at]) | int64(side[min(at + 1, last)]) << 8 | int64(side[min(at + 2, last)]) << 16
        going = bits >> (i & 7) & present
        members = load_lanes(own, i, present)
        first, second = compress(members, present ^ going), compress(members, going)
        store_lanes(own, i - moved, first, present)
        store_lanes(seconds, moved, second, present)
        moved += count_ones(going)
        stayed, went = stayed + (first & ints(MAX_WEIGHT)), went + (second & ints(MAX_WEIGHT))
    return moved, int64(lane_sum(stayed)), int64(lane_sum(went))


@inline
def _copy(members: Pointer, count: int, out: Pointer) -> None:
    if AVX512:
        for i in range(0, count, LANES):
            present = (1 << min(count - i, LANES)) - 1
            store_lanes(out, i, load_lanes(members, i, present), present)
    else:
        for i in range(count):
            out[i] = members[i]


@kernel_no_alloc
def divide(
    members: Members,
    bounds: Bounds,
    parents: Int64s,
    sides: Bytes,
    side_starts: Int64s,
    spare: Members,
    halves: Bounds,
    weights: Weights,
) -> None:
    """Move the members of each of `parents` whose bit in `sides` is set behind the others, keeping order.

    Writes the two children's bounds to `halves`, and their weights by class to `weights`.
    """
    segments, seconds = bounds.shape[1] - 1, pointer(spare, 0)
    for k in range(len(parents)):
        edges, side = pointer(bounds[parents[k]], 0), pointer(sides, side_starts[parents[k]])
        start, first, second = edges[0], 2 * k, 2 * k + 1
        own, moved = pointer(members, start), 0
        for segment in range(segments):
            halves[first, segment], halves[second, segment] = edges[segment] - moved, moved
            low, high = edges[segment] - start, edges[segment + 1] - start
            if AVX512:
                moved, stayed, went = _sift_vectors(own, side, low, high, moved, seconds)
            else:
                moved, stayed, went = _sift_singly(own, side, low, high, moved, seconds)
            if segment < segments - 1:
                weights[first, segment], weights[second, segment] = stayed, went
        middle = edges[segments] - moved
        _copy(seconds, moved, pointer(members, middle))
        for segment in range(segments):
            halves[second, segment] += middle
        halves[first, segments], halves[second, segments] = middle, edges[segments]
