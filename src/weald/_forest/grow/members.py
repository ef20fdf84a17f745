"""Kernels that keep each node's samples together as trees grow.

A member is one sample of a node, with its weight in the bag. A sample heavier than `MAX_WEIGHT` is several.
"""

from typing import Any

import numpy as np

from weald._forest.arrays import Bounds, Keys, Quantised, Weights
from weald._forest.keys import ROUNDING, VOTE
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Floats, Int32s, Int64s, Members, Pointer
from weald._kernels.draws import below
from weald._kernels.sample_lists import MAX_WEIGHT, WEIGHT_BITS
from weald._kernels.vectors import int64, pointer

MAX_SAMPLES = 2 ** (32 - WEIGHT_BITS) - 1
# Steps in a deviation of the trait. In a block each binary digit costs time, and in a column it does not.
COARSE_STEPS, FINE_STEPS = 1.5, 64.0
ROUNDING_STARTS = 1024


@kernel_no_alloc
def plant(
    bags: Int32s, by_class: Int64s, ends: Int64s, members: Members, at: int, bounds: Bounds, weights: Weights
) -> int:
    """Write a root from `members[at]` on for each of `bags` [trees, samples]. `ends` cuts up `by_class`."""
    out = pointer(members, 0)
    for tree in range(len(bags)):
        bag = pointer(bags[tree], 0)
        for segment in range(len(ends) - 1):
            bounds[tree, segment], total = at, 0
            for sample in by_class[ends[segment] : ends[segment + 1]]:
                weight = max(int64(bag[sample]), 0)
                total += weight
                while weight > MAX_WEIGHT:
                    out[at] = sample << WEIGHT_BITS | MAX_WEIGHT
                    at, weight = at + 1, weight - MAX_WEIGHT
                out[at] = sample << WEIGHT_BITS | weight
                at += weight > 0
            weights[tree, segment] = total
        bounds[tree, -2] = at
        for sample in range(len(by_class)):
            out[at] = sample << WEIGHT_BITS
            at += bag[sample] == 0
        bounds[tree, -1] = at
    return at


@kernel_no_alloc
def vote(weights: Weights, keys: Keys, values: Floats, sizes: Int32s, mixed: np.ndarray) -> None:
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
def _mean_and_deviation(own: Pointer, count: int, size: int, y: Pointer) -> Any:
    origin, total, squares = y[int64(own[0]) >> WEIGHT_BITS], 0.0, 0.0
    for i in range(count):
        offset = y[int64(own[i]) >> WEIGHT_BITS] - origin
        weighted = (own[i] & MAX_WEIGHT) * offset
        total += weighted
        squares += weighted * offset
    shift = total / size
    return origin + shift, np.sqrt(max(squares / size - shift * shift, 0.0))


@kernel_no_alloc
def measure(
    members: Members, bounds: Bounds, sizes: Int32s, trait: Floats, means: Floats, deviations: Floats
) -> None:
    for node in range(len(bounds)):
        start, count = bounds[node, 0], bounds[node, 1] - bounds[node, 0]
        means[node] = deviations[node] = 0.0
        if count:
            means[node], deviations[node] = _mean_and_deviation(
                pointer(members, start), count, sizes[node], pointer(trait, 0)
            )


@kernel_no_alloc
def quantise(
    members: Members,
    bounds: Bounds,
    keys: Keys,
    trait: Floats,
    means: Floats,
    deviations: Floats,
    steps: float,
    quantised: Quantised,
) -> None:
    """Give each member in the bag its amount: its weight times its steps from the node's mean, rounded.

    A deviation has `steps`. With coarse ones, it is the running total that is rounded, from a random start.
    So each amount is right on average, and they add up to 0. Rounding each to the nearest step would lose
    small differences, such as those among the residuals of controls.
    """
    y = pointer(trait, 0)
    for node in range(len(bounds)):
        own, out = pointer(members, bounds[node, 0]), pointer(quantised, bounds[node, 0])
        mean, scale = means[node], steps / deviations[node]
        running, given = (below(keys[node], ROUNDING, ROUNDING_STARTS) + 0.5) / ROUNDING_STARTS, 0
        for i in range(bounds[node, 1] - bounds[node, 0]):
            weight, distance = int64(own[i]) & MAX_WEIGHT, (y[int64(own[i]) >> WEIGHT_BITS] - mean) * scale
            if steps == FINE_STEPS:
                out[i] = weight * int64(np.floor(distance + 0.5))
            else:
                running += weight * distance
                out[i], given = int64(np.floor(running)) - given, int64(np.floor(running))


@kernel_no_alloc
def tally_leaves(
    members: Members, bounds: Bounds, stages: Int64s, places: Int64s, amounts: Int64s, tally: Int64s
) -> None:
    """Add each leaf's amount to `tally` [stages, samples, places], for each of its out-of-bag samples."""
    width = tally.shape[2]
    for leaf in range(len(bounds)):
        out, own = pointer(pointer(tally[stages[leaf]], 0), places[leaf]), pointer(members, bounds[leaf, -2])
        for i in range(bounds[leaf, -1] - bounds[leaf, -2]):
            out[(int64(own[i]) >> WEIGHT_BITS) * width] += amounts[leaf]
