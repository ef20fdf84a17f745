"""A quick test, in 16-bit integers, of whether any candidate of a block can match a node's best score.

A node that draws k blocks improves in only about ln k of them, so most need no exact scores. The test may
pass a block that then loses, but never stops one that would win or tie, so it changes no tree.
"""

from typing import Any

import numpy as np

from weald._forest.arrays import NodeSearch
from weald._jit import inline
from weald._kernels.arrays import ByteCounts, Counts, Words
from weald._kernels.counting import CANDIDATES
from weald._kernels.shorts import (
    SHORT_LANES,
    any_set,
    capped_sum,
    excess,
    high_product,
    high_square,
    load_byte_pairs,
    load_shorts,
    shorts,
)
from weald._kernels.vectors import LANES, LINE, float_of, floats, int64, largest, load_ints, where_below

_SHORT = 2**16
SAFETY = 0.999  # covers the rounding of exact scores, and of the root


@inline
def set_bar(search: NodeSearch, totals: Any, terms: int, best: float) -> None:
    """Prepare a node for `may_match`, given the weights of the classes that add to its scores.

    A match has sum(gap^2) >= best t (n - t): see `scoring.py`. Gaps are multiplied by m, and t and n - t by
    j <= m sqrt(best), as far as 16 bits allow. Only the high halves of the products are compared. Each square
    so loses less than 1, which is taken off the right side too; j must be large enough to leave it something.
    """
    size, widest, root = int64(search.size), 1, np.sqrt(best) * SAFETY
    for k in range(terms):
        widest = max(widest, totals[k] * (size - totals[k]))
    m = int64((_SHORT // 2 - 1) / max(widest, size * root / 2))
    j = int64(m * root)
    search.gap_scale, search.side_scale = m, j * (j * j * (size - 1) >= terms * _SHORT)


@inline
def may_match(search: NodeSearch, counts: ByteCounts, totals: Any, classes: int, terms: int) -> bool:
    """`counts` has a row of bytes for each class, of which the first `terms` add to a score."""
    m, j, size = int64(search.gap_scale), int64(search.side_scale), int64(search.size)
    if not j:
        return True
    found = shorts(0)
    for at in range(0, CANDIDATES, SHORT_LANES):
        t, squares = load_shorts(counts, at), shorts(0)
        for k in range(1, classes):
            t = t + load_shorts(counts, k * CANDIDATES + at)
        for k in range(terms):
            gap = load_shorts(counts, k * CANDIDATES + at) * shorts(m * size) - t * shorts(m * totals[k])
            squares = capped_sum(squares, high_square(gap))
        side = t * shorts(j)
        bar = excess(high_product(side, shorts(j * size) - side), shorts(terms))
        found = found | excess(squares, bar)
    return any_set(found)


@inline
def set_regression_bar(search: NodeSearch, best: float) -> None:
    """As `set_bar`, for `regression_may_match`. It needs amounts that add up to 0, as they nearly always do.

    A side's gap is then n times its sum s, so a match has 65,536 s^2 >= j t j (n - t), for j <= 256 root / n.
    """
    size = int64(search.size)
    j = int64(min(256 * np.sqrt(best) * SAFETY, _SHORT - 1) / size)
    search.side_scale = j * (search.total == 0)


@inline
def _above_bar(t: Words, scaled_sum: Words, j: int, size: int) -> Any:
    side = t * shorts(j)
    return excess(high_square(scaled_sum), excess(high_product(side, shorts(j * size) - side), shorts(1)))


@inline
def regression_may_match(search: NodeSearch, weights: ByteCounts, sums: ByteCounts) -> bool:
    """`sums` are signed bytes."""
    j, size = int64(search.side_scale), int64(search.size)
    if not j:
        return True
    found, eight = shorts(0), shorts(8)
    for at in range(0, CANDIDATES, LINE):
        t, s = load_byte_pairs(weights, at), load_byte_pairs(sums, at)
        found = found | _above_bar(t & shorts(255), s << eight, j, size)
        found = found | _above_bar(t >> eight, s & shorts(255 << 8), j, size)
    return any_set(found)


@inline
def heavy_may_match(search: NodeSearch, sums: Counts, weights: Counts, is_class: bool) -> bool:
    """For nodes too heavy for 16 bits: the exact gaps, with the division turned into a product.

    With `is_class`, the counts are those of two classes, which make up the weight between them.
    """
    n, whole, top = floats(search.size), floats(search.total), floats(0)
    best = floats(float_of(search.rank >> 32) * SAFETY)
    for at in range(0, CANDIDATES, LANES):
        x, t = floats(load_ints(sums, at)), floats(load_ints(weights, at))
        t = x + t if is_class else t
        gap = x * n - t * whole
        lead = gap * gap - t * (n - t) * best
        top = where_below(top, lead, lead, top)
    return largest(top) > 0
