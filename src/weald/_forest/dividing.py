"""Dividing each split node's rows between its children, in place."""

from typing import Any

import numpy as np

from weald._forest.avx512 import compress, has_avx512, lane_sum, load_lanes, store_lanes
from weald._forest.rows import MAX_WEIGHT
from weald._forest.vectors import LANES, count_ones, int64, ints, pointer
from weald._jit import inline, lean_kernel


@inline
def _weight(rows: Any, count: int) -> Any:
    total = np.uint32(0)
    for i in range(count):
        total = np.uint32(total + np.uint8(rows[i]))
    return int64(total)


@inline
def _sift_singly(own: Any, side: Any, start: int, stop: int, moved: int, seconds: Any) -> Any:
    """Close up the rows from `start` to `stop` that stay, and add the others to the `moved` in `seconds`.

    Return how many those now are, and the weights of the rows that stayed and that went.
    """
    before = moved
    for i in range(start, stop):
        own[i - moved] = seconds[moved] = own[i]
        moved += int64(side[i >> 3]) >> (i & 7) & 1
    stayed = _weight(pointer(own, start - before), stop - start - (moved - before))
    return moved, stayed, _weight(pointer(seconds, before), moved - before)


@inline
def _sift_vectors(own: Any, side: Any, start: int, stop: int, moved: int, seconds: Any) -> Any:
    """As `_sift_singly`."""
    stayed, went, last = ints(0), ints(0), stop - 1 >> 3
    for i in range(start, stop, LANES):
        at, present = i >> 3, (1 << min(stop - i, LANES)) - 1
        bits = int64(side[at]) | int64(side[min(at + 1, last)]) << 8 | int64(side[min(at + 2, last)]) << 16
        going = bits >> (i & 7) & present
        rows = load_lanes(own, i, present)
        first, second = compress(rows, present ^ going), compress(rows, going)
        store_lanes(own, i - moved, first, present)
        store_lanes(seconds, moved, second, present)
        moved += count_ones(going)
        stayed, went = stayed + (first & ints(MAX_WEIGHT)), went + (second & ints(MAX_WEIGHT))
    return moved, int64(lane_sum(stayed)), int64(lane_sum(went))


@inline
def _copy(rows: Any, count: int, out: Any) -> None:
    if has_avx512():
        for i in range(0, count, LANES):
            present = (1 << min(count - i, LANES)) - 1
            store_lanes(out, i, load_lanes(rows, i, present), present)
    else:
        for i in range(count):
            out[i] = rows[i]


@lean_kernel
def divide(
    rows: Any, bounds: Any, parents: Any, sides: Any, side_starts: Any, spare: Any, halves: Any, weights: Any
) -> None:
    """Move the rows of each of `parents` whose bit in `sides` is set behind the others, keeping order.

    Writes the two children's bounds to `halves`, and their weights by class to `weights`.
    """
    segments, seconds = bounds.shape[1] - 1, pointer(spare, 0)
    for k in range(len(parents)):
        edges, side = pointer(bounds[parents[k]], 0), pointer(sides, side_starts[parents[k]])
        start, first, second = edges[0], 2 * k, 2 * k + 1
        own, moved = pointer(rows, start), 0
        for segment in range(segments):
            halves[first, segment], halves[second, segment] = edges[segment] - moved, moved
            low, high = edges[segment] - start, edges[segment + 1] - start
            if has_avx512():
                moved, stayed, went = _sift_vectors(own, side, low, high, moved, seconds)
            else:
                moved, stayed, went = _sift_singly(own, side, low, high, moved, seconds)
            if segment < segments - 1:
                weights[first, segment], weights[second, segment] = stayed, went
        middle = edges[segments] - moved
        _copy(seconds, moved, pointer(rows, middle))
        for segment in range(segments):
            halves[second, segment] += middle
        halves[first, segments], halves[second, segments] = middle, edges[segments]
