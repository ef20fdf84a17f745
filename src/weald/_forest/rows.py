"""Kernels that keep each node's samples together as trees grow.

A row is a sample's number above `WEIGHT_BITS` bits of its weight in the bag. A node's rows lie between
its `bounds`: a segment for each class (one in regression), then one of samples that are out of bag.
"""

from typing import Any

import numpy as np

from weald._forest.keys import VOTE, below
from weald._forest.vectors import int64, pointer
from weald._jit import inline, lean_kernel

WEIGHT_BITS = 8
MAX_WEIGHT = 2**WEIGHT_BITS - 1
MAX_SAMPLES = 2 ** (32 - WEIGHT_BITS) - 1
LEVELS_PER_DEVIATION = 64
LEAD_ROWS = 192  # are fetched ahead of their use


@lean_kernel
def plant(bags: Any, members: Any, ends: Any, rows: Any, at: int, bounds: Any, weights: Any) -> int:
    """Write each tree's root from `rows[at]` on. `members` lists the samples by class, up to `ends`."""
    out = pointer(rows, 0)
    for tree in range(len(bags)):
        bag = pointer(bags[tree], 0)
        for segment in range(len(ends) - 1):
            bounds[tree, segment], total = at, 0
            for sample in members[ends[segment] : ends[segment + 1]]:
                weight = max(int64(bag[sample]), 0)
                total += weight
                while weight > MAX_WEIGHT:
                    out[at] = sample << WEIGHT_BITS | MAX_WEIGHT
                    at, weight = at + 1, weight - MAX_WEIGHT
                out[at] = sample << WEIGHT_BITS | weight
                at += weight > 0
            weights[tree, segment] = total
        bounds[tree, -2] = at
        for sample in range(len(members)):
            out[at] = sample << WEIGHT_BITS
            at += bag[sample] == 0
        bounds[tree, -1] = at
    return at


@lean_kernel
def vote(weights: Any, keys: Any, values: Any, sizes: Any, mixed: Any) -> None:
    """Each node's commonest class (one at random among equals), its weight, and whether it has others."""
    for node in range(len(weights)):
        most = equals = size = 0
        for weight in weights[node]:
            size += weight
            equals = 1 if weight > most else equals + (weight == most)
            most = max(most, weight)
        skip = below(keys[node], VOTE, equals)
        for label in range(weights.shape[1]):
            if weights[node, label] == most:
                if skip == 0:
                    values[node] = label
                skip -= 1
        sizes[node], mixed[node] = size, most < size


@inline
def _mean_and_deviation(own: Any, count: int, size: int, y: Any) -> Any:
    origin, total, squares = y[int64(own[0]) >> WEIGHT_BITS], 0.0, 0.0
    for i in range(count):
        offset = y[int64(own[i]) >> WEIGHT_BITS] - origin
        weighted = (own[i] & MAX_WEIGHT) * offset
        total += weighted
        squares += weighted * offset
    shift = total / size
    return origin + shift, np.sqrt(max(squares / size - shift * shift, 0.0))


@lean_kernel
def measure(rows: Any, bounds: Any, sizes: Any, trait: Any, means: Any, deviations: Any) -> None:
    for node in range(len(bounds)):
        start, count = bounds[node, 0], bounds[node, 1] - bounds[node, 0]
        means[node] = deviations[node] = 0.0
        if count:
            means[node], deviations[node] = _mean_and_deviation(
                pointer(rows, start), count, sizes[node], pointer(trait, 0)
            )


@lean_kernel
def quantise(rows: Any, bounds: Any, trait: Any, means: Any, deviations: Any, levels: Any) -> None:
    """Give each row in the bag a whole number: its distance from the node's mean, in small steps."""
    y = pointer(trait, 0)
    for node in range(len(bounds)):
        own, out = pointer(rows, bounds[node, 0]), pointer(levels, bounds[node, 0])
        mean, scale = means[node], LEVELS_PER_DEVIATION / deviations[node]
        for i in range(bounds[node, 1] - bounds[node, 0]):
            out[i] = np.int32(np.floor((y[int64(own[i]) >> WEIGHT_BITS] - mean) * scale + 0.5))


@lean_kernel
def tally_leaves(rows: Any, bounds: Any, stages: Any, places: Any, amounts: Any, tally: Any) -> None:
    """Add each leaf's amount at its place in the tally of each of its out-of-bag samples."""
    width = tally.shape[2]
    for leaf in range(len(bounds)):
        out, own = pointer(pointer(tally[stages[leaf]], 0), places[leaf]), pointer(rows, bounds[leaf, -2])
        for i in range(bounds[leaf, -1] - bounds[leaf, -2]):
            out[(int64(own[i]) >> WEIGHT_BITS) * width] += amounts[leaf]
