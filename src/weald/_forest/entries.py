"""A node's entries: a run for each class, or in regression one for the weights and then its digits."""

from typing import Any

import numpy as np

from weald._forest.digits import MOST_DIGITS, SPARE_ENTRIES, write_digits
from weald._forest.rows import MAX_WEIGHT
from weald._forest.runs import GROUP, LEAD, PER_LINE, write_run
from weald._forest.vectors import int64, pointer
from weald._jit import lean_kernel


def entry_type(samples: int, heaviest_node: int) -> type[np.unsignedinteger]:
    return np.uint16 if max(samples * PER_LINE, heaviest_node) < 2**16 else np.uint32


def most_entries(weight: Any, segments: int, regression: bool) -> Any:
    """No node of this weight needs more."""
    return (2 * weight + 2 * GROUP * segments) + regression * MOST_DIGITS * (3 * weight + SPARE_ENTRIES)


@lean_kernel
def write_entries(
    rows: Any,
    levels: Any,
    bounds: Any,
    needs: Any,
    searches: Any,
    filler: int,
    entries: Any,
    lists: Any,
    digits: Any,
    amounts: Any,
) -> int:
    """Write the runs of as many nodes as surely fit, and return how many that is."""
    at, spare = 0, (pointer(lists[0], 0), pointer(lists[1], 0))
    for node in range(len(bounds)):
        if at + needs[node] + LEAD > len(entries):
            return node
        search = searches[node]
        search.start = at
        for segment in range(bounds.shape[1] - 2):
            own, count = (
                pointer(rows, bounds[node, segment]),
                bounds[node, segment + 1] - bounds[node, segment],
            )
            at += write_run(own, own, count, MAX_WEIGHT, filler, pointer(entries, at), spare)
        if len(levels):
            start, count = bounds[node, 0], bounds[node, 1] - bounds[node, 0]
            own, level, room = (
                pointer(rows, start),
                pointer(levels, start),
                (pointer(digits, 0), pointer(amounts, 0)),
            )
            at += write_digits(own, level, count, search, filler, pointer(entries, at), spare, room)
        search.length = at - search.start
    return len(bounds)


@lean_kernel
def permute_entries(entries: Any, searches: Any, segments: int, source: Any, out: Any) -> None:
    """Copy the nodes' runs, with each sample replaced by the one that `source` gives it."""
    given, taken, replacement = pointer(entries, 0), pointer(out, 0), pointer(source, 0)
    for search in searches:
        at, run = search.start, 0
        while at < search.start + search.length:
            if run >= segments:
                taken[at], at = given[at], at + 1
            taken[at], end = given[at], at + 1 + GROUP * int64(given[at])
            for i in range(at + 1, end):
                taken[i] = replacement[int64(given[i]) // PER_LINE] * PER_LINE
            at, run = end, run + 1
