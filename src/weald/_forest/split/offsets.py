"""A node's lists: a sample list for each class.

Regression has a sample list and then a signed list of the trait, for each run of its members.
"""

from typing import Any

import numpy as np

from weald._forest.arrays import Bounds, NodeSearch, Quantised, Searches
from weald._forest.split.ceiling import EXACT_SIZE, FEW_MEMBERS, regression_ceiling
from weald._forest.split.fetching import OVERRUN
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Int32s, Int64s, Members, Pointer, SampleList
from weald._kernels.sample_lists import GROUP, MAX_WEIGHT, PER_LINE, write_list
from weald._kernels.signed_lists import ROUND, most_listed, write_signed_list
from weald._kernels.vectors import LANES, int64, pointer

RUN = 1024  # members, whose lines stay in the cache from being counted until they are summed


def offset_type(samples: int, heaviest_node: int) -> type[np.unsignedinteger]:
    return np.uint16 if max(samples * PER_LINE, heaviest_node) < 2**16 else np.uint32


def most_offsets(weight: Any, segments: int, regression: bool) -> Any:
    """No node of this weight needs more."""
    return (2 * weight + 2 * GROUP * segments) + regression * ROUND * (weight + 1)


def room_to_write(heaviest_node: int, regression: bool, kind: Any) -> tuple[np.ndarray, np.ndarray]:
    """The last two arguments of `write_offsets`."""
    listed = (most_listed(heaviest_node) if regression else 2 * heaviest_node) + 2 * GROUP + LANES
    return np.empty((2, listed), kind), np.empty((2, RUN), np.int32)


@inline
def _shape(groups: int, first_groups: int) -> Any:
    """16 bits that grow with a node's groups, and tell short lists apart by the length of the first."""
    return groups << 7 | first_groups if groups < 2**7 else min(2**14 + groups, 2**16 - 1)


@inline
def _write_regression(
    members: Pointer,
    quantised: Pointer,
    count: int,
    search: NodeSearch,
    filler: int,
    out: SampleList,
    spare: tuple[Pointer, Pointer],
    numbers: Int32s,
) -> Any:
    """Write both lists of each run, and return their length."""
    room = pointer(numbers[0], 0), pointer(numbers[1], 0)
    length = total = 0
    for first in range(0, count, RUN):
        own, amounts, run = pointer(members, first), pointer(quantised, first), min(RUN, count - first)
        for i in range(run):
            total += amounts[i]
        length += write_list(own, own, run, MAX_WEIGHT, filler, pointer(out, length), spare)
        length += write_signed_list(own, amounts, run, filler, pointer(out, length), spare, room)
    search.total = total
    if count <= FEW_MEMBERS and search.size <= EXACT_SIZE:
        search.ceiling = regression_ceiling(members, quantised, count, search.size, total)
    return length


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
        if at + needs[node] + OVERRUN > len(offsets):
            return node
        search, edges, out = searches[node], pointer(bounds[node], 0), pointer(offsets, at)
        length = 0
        if len(quantised):
            own, steps, count = pointer(members, edges[0]), pointer(quantised, edges[0]), edges[1] - edges[0]
            length = _write_regression(own, steps, count, search, filler, out, spare, numbers)
        else:
            for segment in range(bounds.shape[1] - 2):
                own, count = pointer(members, edges[segment]), edges[segment + 1] - edges[segment]
                length += write_list(own, own, count, MAX_WEIGHT, filler, pointer(out, length), spare)
        search.start, search.length = at, length
        search.shape = _shape(length // (ROUND if len(quantised) else GROUP), int64(out[0]))
        at += length
    return len(bounds)


@kernel_no_alloc
def permute_offsets(
    offsets: np.ndarray, length: int, regression: bool, source: Int32s, out: np.ndarray
) -> None:
    """Copy the lists in the first `length` offsets, with each sample replaced by the one in `source`."""
    given, taken, replacement = pointer(offsets, 0), pointer(out, 0), pointer(source, 0)
    at, is_signed = 0, False
    while at < length:
        taken[at], end = given[at], at + 1 + (ROUND if is_signed else GROUP) * int64(given[at])
        for i in range(at + 1, end):
            taken[i] = replacement[int64(given[i]) // PER_LINE] * PER_LINE
        at, is_signed = end, regression and not is_signed
