"""Scores of splits, as float32: the same operations, in the same order, for blocks and for columns.

A side of weight t, in a node of weight n, holds x of the node's total X: of a class, or of the quantised
trait. It scores (xn - tX)^2 / (t(n - t)). Two classes need only the first one's; more classes sum
theirs. Entropy scores the information gained, in bits, times n. A split with an empty side scores NaN.
"""

from typing import Any

import numpy as np

from weald._forest.arrays import Scores
from weald._jit import device_function, inline
from weald._kernels.arrays import Counts, Pointer, Words
from weald._kernels.counting import CANDIDATES
from weald._kernels.vectors import (
    LANES,
    floats,
    ints,
    largest,
    load_floats,
    load_ints,
    pointer,
    store,
    where_below,
)

REGRESSION, TWO_CLASSES, MANY_CLASSES, ENTROPY = range(4)


def entropy_terms(count: int) -> np.ndarray:
    """i log2(i) for i below `count`, by a series: a library's logarithm differs between processors."""
    numbers = np.arange(count, dtype=np.float64)
    fraction, exponent = np.frexp(np.maximum(numbers, 1))
    z = (2 * fraction - 1) / (2 * fraction + 1)
    series = np.zeros(count)
    for odd in range(37, 0, -2):
        series = series * (z * z) + 1 / odd
    return numbers * (exponent - 1 + z * series * 2.8853900817779268)  # 2 / ln 2


@inline
def _keep(scores: Scores, at: int, score: Words, top: Words) -> Any:
    store(scores, at, score)
    return where_below(top, score, score, top)


@inline
def score_two_classes(first: Counts, second: Counts, size: int, total: int, scores: Scores) -> Any:
    """Score every candidate from its counts in each class, and return the best score's bits."""
    n, whole, top = floats(size), floats(total), floats(0)
    for at in range(0, CANDIDATES, LANES):
        x = floats(load_ints(first, at))
        t = x + floats(load_ints(second, at))
        gap = x * n - t * whole
        top = _keep(scores, at, gap * gap / (t * (n - t)), top)
    return largest(top)


@inline
def score_regression(weights: Counts, sums: Counts, size: int, total: int, scores: Scores) -> Any:
    """As `score_two_classes`, from weights and sums of the quantised trait."""
    n, whole, top = floats(size), floats(total), floats(0)
    for at in range(0, CANDIDATES, LANES):
        t = floats(load_ints(weights, at))
        gap = floats(load_ints(sums, at)) * n - t * whole
        top = _keep(scores, at, gap * gap / (t * (n - t)), top)
    return largest(top)


@inline
def score_many_classes(counts: Counts, totals: Pointer, classes: int, size: int, scores: Scores) -> Any:
    """As `score_two_classes`, from the counts of one class after another."""
    n, top = floats(size), floats(0)
    for at in range(0, CANDIDATES, 2 * LANES):
        low, high = load_ints(counts, at), load_ints(counts, at + LANES)
        for k in range(1, classes):
            own = pointer(counts, k * CANDIDATES + at)
            low, high = low + load_ints(own, 0), high + load_ints(own, LANES)
        t, u, squares, others = floats(low), floats(high), floats(0), floats(0)
        for k in range(classes):
            own, whole = pointer(counts, k * CANDIDATES + at), floats(totals[k])
            gap, other = (
                floats(load_ints(own, 0)) * n - t * whole,
                floats(load_ints(own, LANES)) * n - u * whole,
            )
            squares, others = squares + gap * gap, others + other * other
        top = _keep(scores, at, squares / (t * (n - t)), top)
        top = _keep(scores, at + LANES, others / (u * (n - u)), top)
    return largest(top)


@device_function
def score_one(
    mode: int, side: Pointer, step: int, totals: Pointer, classes: int, size: int, terms: Pointer
) -> Any:
    """Score one split from its side's counts, `step` apart. Regression gives a weight, then a sum."""
    n, weight = np.float32(size), np.int64(side[0])
    if mode == REGRESSION:
        t = np.float32(weight)
        gap = np.float32(side[step]) * n - t * np.float32(totals[1])
        return gap * gap / (t * (n - t))
    for k in range(1, classes):
        weight += side[k * step]
    if mode == ENTROPY:
        gain, even = terms[size] - (terms[weight] + terms[size - weight]), True
        for k in range(classes):
            x, whole = np.int64(side[k * step]), np.int64(totals[k])
            gain -= terms[whole] - (terms[x] + terms[whole - x])
            even &= x * size == weight * whole
        return np.float32(0.0 if even else max(gain, 0.0))
    t, squares = np.float32(weight), np.float32(0)
    for k in range(1 if mode == TWO_CLASSES else classes):
        gap = np.float32(side[k * step]) * n - t * np.float32(totals[k])
        squares += gap * gap
    return squares / (t * (n - t))


@inline
def keep_lanes(scores: Scores, order: Pointer, offset: int, size: int, take: int) -> Any:
    """Clear all but `take` lanes, those from place `offset` in a cyclic `order`, and find the best again."""
    top = floats(0)
    for at in range(0, CANDIDATES, LANES):
        place = load_ints(order, (at >> 6) * 32 + (at & 31)) - ints(offset)
        place = where_below(place, ints(size), place, place + ints(size))
        top = _keep(scores, at, where_below(place, ints(take), load_floats(scores, at), floats(0)), top)
    return largest(top)
