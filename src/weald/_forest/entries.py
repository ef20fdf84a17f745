"""A node's rows as lists of samples that the counting kernel can add without a branch.

A run is a number of groups, then the groups: each has eight samples of weight one, and four of weight two.
An empty sample pads them. A node has a run for each class. In regression it has one for the weights, then
one for each base-4 digit of weight times level, each behind a number: twice its shift, plus one to subtract.
"""

from typing import Any

import numpy as np

from weald._forest.rows import MAX_WEIGHT, WEIGHT_BITS
from weald._forest.vectors import LINE, int64, pointer
from weald._jit import lean_kernel, routine

ONES, TWOS = 8, 4
GROUP = ONES + TWOS
AHEAD = 2 * GROUP  # counting fetches lines this far ahead, so it reads as many entries past a run's end
LEAD = 4 * GROUP  # and up to this many of a node's first lines are fetched while the node before is scored
ENTRY_BYTES = 8  # an entry is its sample's offset in a block, in the largest unit that x86 addresses scale by
_PER_LINE = LINE // ENTRY_BYTES
_SIGNED_ROWS = 80
_NOT_WORTH_A_RUN = 12  # this little in the higher digits is counted with the last
SLACK = 8 * _NOT_WORTH_A_RUN + GROUP
_DIGITS = 14  # a level is within 2**19 of the lowest, and a weight is under 2**8


def entry_type(samples: int, heaviest_node: int) -> type[np.unsignedinteger]:
    return np.uint16 if max(samples * _PER_LINE, heaviest_node) < 2**16 else np.uint32


def most_entries(weight: Any, segments: int, regression: bool) -> Any:
    """No node of this weight needs more."""
    return (2 * weight + 2 * GROUP * segments) + regression * _DIGITS * (3 * weight + SLACK)


@routine
def _write_run(
    rows: Any, amounts: Any, count: int, shift: int, mask: int, filler: int, out: Any, spare: Any
) -> int:
    """Write a run in which each row weighs the bits `mask` of its amount, and return its length."""
    (ones, twos), single, double = spare, 0, 0
    for i in range(count):
        sample, weight = (int64(rows[i]) >> WEIGHT_BITS) * _PER_LINE, int64(amounts[i]) >> shift & mask
        ones[single] = twos[double] = twos[double + 1] = sample
        if weight > 5:
            for extra in range(2, weight >> 1):
                twos[double + extra] = sample
        single += weight & 1
        double += weight >> 1
    groups = max((single + 2 * double + 2 * ONES - 1) // (2 * ONES), (single + ONES - 1) // ONES)
    for i in range(TWOS * groups, double):
        ones[single] = ones[single + 1] = twos[i]
        single += 2
    for i in range(single, ONES * groups):
        ones[i] = filler * _PER_LINE
    for i in range(double, TWOS * groups):
        twos[i] = filler * _PER_LINE
    out[0] = groups
    for group in range(groups):
        for i in range(ONES):
            out[1 + GROUP * group + i] = ones[ONES * group + i]
        for i in range(TWOS):
            out[1 + GROUP * group + ONES + i] = twos[TWOS * group + i]
    return 1 + GROUP * groups


@routine
def _write_levels(
    rows: Any, levels: Any, count: int, search: Any, filler: int, out: Any, spare: Any, room: Any
) -> int:
    """Write the runs that sum weight times level, and return their length.

    A large node sums the levels above and below its mean apart, which takes fewer digits. A small one
    counts from its lowest level, which takes fewer runs.
    """
    (kept, amounts), lowest, total, at = room, 0, 0, 0
    for i in range(count):
        lowest = min(lowest, levels[i])
        total += (int64(rows[i]) & MAX_WEIGHT) * levels[i]
    pivot = lowest if count < _SIGNED_ROWS else 0
    search.pivot, search.total = pivot, total
    for negative in range(1 + (pivot > lowest)):
        found = shift = 0
        for i in range(count):
            amount = (int64(rows[i]) & MAX_WEIGHT) * (levels[i] - pivot) * (1 - 2 * negative)
            kept[found], amounts[found] = rows[i], amount
            found += amount > 0
        rest = found
        while rest:
            rest = 0
            for i in range(found):
                rest += int64(amounts[i]) >> shift + 2
            rest, mask = (rest, 3) if rest > _NOT_WORTH_A_RUN else (0, -1)
            out[at] = 2 * shift + negative
            at += 1 + _write_run(kept, amounts, found, shift, mask, filler, pointer(out, at + 1), spare)
            shift += 2
    return at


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
    sorted_rows: Any,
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
            at += _write_run(own, own, count, 0, MAX_WEIGHT, filler, pointer(entries, at), spare)
        if len(levels):
            start, count = bounds[node, 0], bounds[node, 1] - bounds[node, 0]
            own, level, room = (
                pointer(rows, start),
                pointer(levels, start),
                (pointer(sorted_rows[0], 0), pointer(sorted_rows[1], 0)),
            )
            at += _write_levels(own, level, count, search, filler, pointer(entries, at), spare, room)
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
                taken[i] = replacement[int64(given[i]) // _PER_LINE] * _PER_LINE
            at, run = end, run + 1
