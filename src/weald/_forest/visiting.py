"""One node's visit to one block: count its runs, and score the candidates.

A visit returns the bits of the best score, or 0 as soon as that is sure to fall short of the node's best.
"""

from typing import Any

import numpy as np

from weald._forest.counting import BYTE_WEIGHT, CANDIDATES, count_light_run, count_run
from weald._forest.digits import FINE, SLACK_UNIT, SUBTRACT
from weald._forest.scoring import MANY_CLASSES, score_levels, score_many_classes, score_one, score_two_classes
from weald._forest.screening import SAFETY, may_match
from weald._forest.vectors import LANES, float_bits, float_of, int64, load_ints, pointer, store
from weald._jit import inline, routine


@inline
def visit_two_classes(block: Any, run: Any, search: Any, work: Any) -> Any:
    spare, counts, scores, _ = work
    size, total = int64(search.size), int64(search.total)
    if max(total, size - total) <= BYTE_WEIGHT:
        count_light_run(block, count_light_run(block, run, spare), pointer(spare, CANDIDATES))
        if not may_match(search, spare, (total,), 2, 1):
            return 0
        return score_two_classes(spare, pointer(spare, CANDIDATES), size, total, scores)
    other = pointer(run, count_run(block, run, 1, True, spare, counts))
    count_run(block, other, 1, True, spare, pointer(counts, CANDIDATES))
    return score_two_classes(counts, pointer(counts, CANDIDATES), size, total, scores)


@inline
def visit_levels(block: Any, run: Any, search: Any, work: Any) -> Any:
    spare, counts, scores, _ = work
    at, sums = count_run(block, run, 1, True, spare, counts), pointer(counts, CANDIDATES)
    first = at
    while at < search.length:
        note = int64(run[at])
        if note & FINE and search.rank >> 32:
            top = score_levels(counts, sums, search.size, search.coarse_total, search.pivot, scores)
            most = np.sqrt(float_of(top)) + int64(search.slack) * search.size / SLACK_UNIT
            if most < SAFETY * np.sqrt(float_of(search.rank >> 32)):
                return 0
        factor = (-1 if note & SUBTRACT else 1) << (note >> 2)
        at += 1 + count_run(block, pointer(run, at + 1), factor, at == first, spare, sums)
    return score_levels(counts, sums, search.size, search.total, search.pivot, scores)


@routine
def visit_classes(
    mode: int, block: Any, run: Any, search: Any, weights: Any, classes: int, terms: Any, work: Any
) -> Any:
    spare, counts, scores, totals = work
    present, size, light = 0, int64(search.size), mode == MANY_CLASSES
    for k in range(classes):
        light &= weights[k] <= BYTE_WEIGHT
    for k in range(classes):
        if not weights[k]:
            run = pointer(run, 1)
        elif light:
            run = count_light_run(block, run, pointer(spare, present * CANDIDATES))
        else:
            run = pointer(run, count_run(block, run, 1, True, spare, pointer(counts, present * CANDIDATES)))
        if weights[k]:
            totals[present], present = weights[k], present + 1
    if light:
        if not may_match(search, spare, totals, present, present):
            return 0
        for at in range(0, present * CANDIDATES, LANES):
            store(counts, at, load_ints(spare, at))
    if mode == MANY_CLASSES:
        return score_many_classes(counts, totals, present, size, scores)
    top = 0
    for at in range(CANDIDATES):
        scores[at] = score_one(mode, pointer(counts, at), CANDIDATES, totals, present, size, terms)
        top = max(top, float_bits(scores[at]))
    return top
