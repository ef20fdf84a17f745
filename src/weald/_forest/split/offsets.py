"""A node's sample lists: one for each class, or in regression one for the weights and then its digits."""

from typing import Any

import numpy as np

from weald._forest.arrays import Bounds, Quantised, Searches
from weald._forest.split.digits import MOST_DIGITS, SPARE_OFFSETS, write_digits
from weald._jit import kernel_no_alloc
from weald._kernels.arrays import Int32s, Int64s, Members
from weald._kernels.sample_lists import GROUP, LEAD, MAX_WEIGHT, PER_LINE, write_list
from weald._kernels.vectors import int64, pointer


def offset_type(samples: int, heaviest_node: int) -> type[np.unsignedinteger]:
    return np.uint16 if max(samples * PER_LINE, heaviest_node) < 2**16 else np.uint32


def most_offsets(weight: Any, segments: int, regression: bool) -> Any:
    """No node of this weight needs more."""
    return (2 * weight + 2 * GROUP * segments) + regression * MOST_DIGITS * (3 * weight + SPARE_OFFSETS)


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
    digits: Members,
    amounts: Int32s,
) -> int:
    """Write into `offsets` the lists of as many nodes as surely fit, and return how many that is.

    `needs` [nodes] is the most that each can take. `filler` is the empty sample. `lists` [2, many], `digits`
    and `amounts` (both as long as the heaviest node) are room to work in.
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
            own, own_steps, room = (
                pointer(members, start),
                pointer(quantised, start),
                (pointer(digits, 0), pointer(amounts, 0)),
            )
            at += write_digits(own, own_steps, count, search, filler, pointer(offsets, at), spare, room)
        search.length = at - search.start
    return len(bounds)


@kernel_no_alloc
def permute_offsets(
    offsets: np.ndarray, searches: Searches, segments: int, source: Int32s, out: np.ndarray
) -> None:
    """Copy the nodes' lists, with each sample replaced by the one that `source` gives it."""
    given, taken, replacement = pointer(offsets, 0), pointer(out, 0), pointer(source, 0)
    for search in searches:
        at, number = search.start, 0
        while at < search.start + search.length:
            if number >= segments:
                taken[at], at = given[at], at + 1
            taken[at], end = given[at], at + 1 + GROUP * int64(given[at])
            for i in range(at + 1, end):
                taken[i] = replacement[int64(given[i]) // PER_LINE] * PER_LINE
            at, number = end, number + 1
