"""One node's visit to one block: count its lists, and score the candidates.

A visit returns the bits of the best score, or 0 as soon as that is sure to fall short of the node's best.
"""

from typing import Any

from weald._forest.arrays import NodeSearch
from weald._forest.split import scoring
from weald._forest.split.screening import heavy_may_match, may_match, regression_may_match
from weald._jit import device_function, inline
from weald._kernels.arrays import Ahead, Block, Pointer, SampleList
from weald._kernels.counting import BYTE_WEIGHT, CANDIDATES, count_light_list, count_list
from weald._kernels.summing import add_sums, sum_bytes, sum_list
from weald._kernels.vectors import LANES, float_bits, int64, load_ints, pointer, store


@inline
def visit_two_classes(
    block: Block, listed: SampleList, ahead: Ahead, search: NodeSearch, work: tuple[Pointer, ...]
) -> Any:
    spare, counts, scores, _ = work
    size, total = int64(search.size), int64(search.total)
    if max(total, size - total) <= BYTE_WEIGHT:
        other = count_light_list(block, listed, ahead, spare)
        count_light_list(block, other, ahead, pointer(spare, CANDIDATES))
        if not may_match(search, spare, (total,), 2, 1):
            return 0
        return scoring.score_two_classes(spare, pointer(spare, CANDIDATES), size, total, scores)
    other = pointer(listed, count_list(block, listed, ahead, True, spare, counts))
    count_list(block, other, ahead, True, spare, pointer(counts, CANDIDATES))
    if not heavy_may_match(search, counts, pointer(counts, CANDIDATES), True):
        return 0
    return scoring.score_two_classes(counts, pointer(counts, CANDIDATES), size, total, scores)


@inline
def visit_regression(
    block: Block, listed: SampleList, ahead: Ahead, search: NodeSearch, work: tuple[Pointer, ...]
) -> Any:
    spare, counts, scores, _ = work
    sums = pointer(counts, CANDIDATES)
    if search.size <= BYTE_WEIGHT:
        rows, signed = pointer(spare, CANDIDATES), count_light_list(block, listed, ahead, spare)
        is_wide = sum_bytes(block, pointer(signed, 1), int64(signed[0]), ahead[1], rows)
        if not (is_wide or regression_may_match(search, spare, rows)):
            return 0
        add_sums(rows, is_wide, True, sums)
        return scoring.score_regression(spare, sums, search.size, search.total, scores)
    done = 0
    while done < search.length:
        is_first = done == 0
        done += count_list(block, pointer(listed, done), ahead, is_first, spare, counts)
        done += sum_list(block, pointer(listed, done), ahead[1], is_first, spare, sums)
    if not heavy_may_match(search, sums, counts, False):
        return 0
    return scoring.score_regression(counts, sums, search.size, search.total, scores)


@device_function
def visit_classes(
    mode: int,
    block: Block,
    listed: SampleList,
    ahead: Ahead,
    search: NodeSearch,
    weights: Pointer,
    classes: int,
    terms: Pointer,
    work: tuple[Pointer, ...],
) -> Any:
    spare, counts, scores, totals = work
    present, size, light = 0, int64(search.size), mode == scoring.MANY_CLASSES
    for k in range(classes):
        light &= weights[k] <= BYTE_WEIGHT
    for k in range(classes):
        if not weights[k]:
            listed = pointer(listed, 1)
        elif light:
            listed = count_light_list(block, listed, ahead, pointer(spare, present * CANDIDATES))
        else:
            listed = pointer(
                listed, count_list(block, listed, ahead, True, spare, pointer(counts, present * CANDIDATES))
            )
        if weights[k]:
            totals[present], present = weights[k], present + 1
    if light:
        if not may_match(search, spare, totals, present, present):
            return 0
        for at in range(0, present * CANDIDATES, LANES):
            store(counts, at, load_ints(spare, at))
    if mode == scoring.MANY_CLASSES:
        return scoring.score_many_classes(counts, totals, present, size, scores)
    top = 0
    for at in range(CANDIDATES):
        scores[at] = scoring.score_one(mode, pointer(counts, at), CANDIDATES, totals, present, size, terms)
        top = max(top, float_bits(scores[at]))
    return top
