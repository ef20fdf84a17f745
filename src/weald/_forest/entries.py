"""A node's rows as lists of samples that the counting kernel can add without a branch.

A run is a number of groups, then eight samples of weight one for each group, then four of weight two.
An empty sample pads both. A node has a run for each class. In regression it has one for the weights, then
one for each base-4 digit of weight times level, with the levels raised until none is negative.
"""

from typing import Any

import numpy as np

from weald._forest.rows import MAX_WEIGHT, WEIGHT_BITS
from weald._forest.vectors import pointer
from weald._jit import lean_kernel, routine

ONES, TWOS = 8, 4
GROUP = ONES + TWOS
_DIGITS = 14  # a level is within 2**19 of the lowest, and a weight is under 2**8


def entry_type(samples: int, heaviest_node: int) -> type[np.unsignedinteger]:
    return np.uint16 if max(samples, heaviest_node) < 2**16 else np.uint32


def most_entries(weight: Any, segments: int, regression: bool) -> Any:
    """No node of this weight needs more."""
    return (2 * weight + 2 * GROUP * segments) + regression * _DIGITS * (3 * weight + 2 * GROUP)


@routine
def _write_run(
    rows: Any, amounts: Any, count: int, shift: int, mask: int, filler: int, out: Any, twos: Any
) -> int:
    """Write a run in which each row weighs the bits `mask` of its amount, and return its length."""
    ones, single, double = pointer(out, 1), 0, 0
    for i in range(count):
        sample, weight = np.int64(rows[i]) >> WEIGHT_BITS, np.int64(amounts[i]) >> shift & mask
        ones[single] = twos[double] = twos[double + 1] = sample
        if weight > 5:
            for extra in range(2, weight >> 1):
                twos[double + extra] = sample
        single += weight & 1
        double += weight >> 1
    groups = max((single + 2 * double + 2 * ONES - 1) // (2 * ONES), (single + ONES - 1) // ONES)
    kept = min(double, TWOS * groups)
    for i in range(kept, double):
        ones[single] = ones[single + 1] = twos[i]
        single += 2
    for i in range(single, ONES * groups):
        ones[i] = filler
    behind = pointer(ones, ONES * groups)
    for i in range(TWOS * groups):
        behind[i] = twos[i] if i < kept else filler
    out[0] = groups
    return 1 + GROUP * groups


@lean_kernel
def write_entries(
    rows: Any,
    levels: Any,
    bounds: Any,
    needs: Any,
    searches: Any,
    filler: int,
    entries: Any,
    twos: Any,
    amounts: Any,
) -> int:
    """Write the runs of as many nodes as surely fit, and return how many that is."""
    at, spare = 0, pointer(twos, 0)
    for node in range(len(bounds)):
        if at + needs[node] > len(entries):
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
            own, count = pointer(rows, bounds[node, 0]), bounds[node, 1] - bounds[node, 0]
            level, amount = pointer(levels, bounds[node, 0]), pointer(amounts, 0)
            lowest = total = any_bits = 0
            for i in range(count):
                lowest = min(lowest, level[i])
                total += (np.int64(own[i]) & MAX_WEIGHT) * level[i]
            for i in range(count):
                amount[i] = (np.int64(own[i]) & MAX_WEIGHT) * (level[i] - lowest)
                any_bits |= np.int64(amount[i])
            search.lowest, search.total, shift = lowest, total, 0
            while any_bits >> shift:
                at += _write_run(own, amount, count, shift, 3, filler, pointer(entries, at), spare)
                shift += 2
        search.length = at - search.start
    return len(bounds)


@lean_kernel
def permute_entries(entries: Any, stop: int, source: Any, out: Any) -> None:
    """Copy runs, with each sample replaced by the one that `source` gives it."""
    at, given, taken, replacement = 0, pointer(entries, 0), pointer(out, 0), pointer(source, 0)
    while at < stop:
        taken[at], end = given[at], at + 1 + GROUP * np.int64(given[at])
        for i in range(at + 1, end):
            taken[i] = replacement[given[i]]
        at = end
