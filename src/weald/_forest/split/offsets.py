"""A node's lists: a sample list for each class. Regression has one, and then a signed list of the trait."""

from typing import Any

import numpy as np

from weald._forest.arrays import Bounds, NodeSearch, Quantised, Searches
from weald._forest.split.ceiling import EXACT_SIZE, FEW_MEMBERS, regression_ceiling
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Int32s, Int64s, Members, Pointer, SampleList
from weald._kernels.sample_lists import GROUP, LEAD, MAX_WEIGHT, PER_LINE, write_list
from weald._kernels.signed_lists import DIGITS, ROUND, most_listed, write_signed_list
from weald._kernels.vectors import LANES, int64, pointer


def offset_type(samples: int, heaviest_node: int) -> type[np.unsignedinteger]:
    return np.uint16 if max(samples * PER_LINE, heaviest_node) < 2**16 else np.uint32


def most_offsets(weight: Any, segments: int, regression: bool) -> Any:
    """No node of this weight needs more."""
    return (2 * weight + 2 * GROUP * segments) + regression * ROUND * weight


def room_to_write(heaviest_node: int, regression: bool, kind: Any) -> tuple[np.ndarray, np.ndarray]:
    """The last two arguments of `write_offsets`."""
    listed = (most_listed(heaviest_node) if regression else 2 * heaviest_node) + 2 * GROUP + LANES
    return np.empty((2, listed), kind), np.empty((3, max(heaviest_node, 2 * DIGITS)), np.int32)


@inline
def _write_trait(
    members: Pointer,
    quantised: Pointer,
    count: int,
    search: NodeSearch,
    filler: int,
    out: SampleList,
    spare: tuple[Pointer, Pointer],
    numbers: Int32s,
) -> Any:
    """Write the list that sums weight times quantised trait, and return its length."""
    amounts, total, distance = pointer(numbers[0], 0), 0, 0
    for i in range(count):
        amounts[i] = (int64(members[i]) & MAX_WEIGHT) * quantised[i]
        total, distance = total + amounts[i], distance + abs(amounts[i])
    search.total, search.reach = total, (distance + abs(total) + 1) >> 1
    if count <= FEW_MEMBERS and search.size <= EXACT_SIZE:
        search.ceiling = regression_ceiling(members, quantised, count, search.size, total)
    room = pointer(numbers[1], 0), pointer(numbers[2], 0)
    search.rounds = write_signed_list(members, amounts, count, filler, out, spare, room)
    return ROUND * int64(search.rounds)


@kernel_no_alloc
def write_offsets(
    members: Members,
    quantised: Quantised,
    bounds: Bounds,
    needs: Int64s,
    searches: Searches,
    filler: int,
    offsets: np.ndarray,
    lists: np.ndarray,
    numbers: Int32s,
) -> int:
    """Write into `offsets` the lists of as many nodes as surely fit, and return how many that is.

    `needs` [nodes] is the most that each can take. `filler` is the empty sample.
    """
    at, spare = 0, (pointer(lists[0], 0), pointer(lists[1], 0))
    for node in range(len(bounds)):
        if at + needs[node] + LEAD > len(offsets):
            return node
        search = searches[node]
        search.start = at
        for segment in range(bounds.shape[1] - 2):
            own, count = (
                pointer(members, bounds[node, segment]),
                bounds[node, segment + 1] - bounds[node, segment],
            )
            at += write_list(own, own, count, MAX_WEIGHT, filler, pointer(offsets, at), spare)
        if len(quantised):
            start, count = bounds[node, 0], bounds[node, 1] - bounds[node, 0]
            own, steps, out = pointer(members, start), pointer(quantised, start), pointer(offsets, at)
            at += _write_trait(own, steps, count, search, filler, out, spare, numbers)
        search.length = at - search.start
    return len(bounds)


@kernel_no_alloc
def permute_offsets(
    offsets: np.ndarray, searches: Searches, segments: int, source: Int32s, out: np.ndarray
) -> None:
    """Copy the nodes' lists, with each sample replaced by the one that `source` gives it."""
    given, taken, replacement = pointer(offsets, 0), pointer(out, 0), pointer(source, 0)
    for search in searches:
        at = int64(search.start)
        for number in range(segments + 1):
            end = int64(search.start) + search.length
            if number < segments:
                taken[at], end, at = given[at], at + 1 + GROUP * int64(given[at]), at + 1
            for i in range(at, end):
                taken[i] = replacement[int64(given[i]) // PER_LINE] * PER_LINE
            at = end
