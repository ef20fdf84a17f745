"""The best split of each node among two-bit calls.

The outer loop is over blocks, so that a block is read from memory once and then serves every node, of
every tree in the batch, that drew it.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from weald._forest.arrays import Scores
from weald._forest.keys import LANE_OFFSET, LANE_ORDER, TIE
from weald._forest.split import fetching
from weald._forest.split.marking import mark_sides
from weald._forest.split.scoring import keep_lanes
from weald._forest.split.screening import set_bar, set_regression_bar
from weald._forest.split.visiting import visit_classes, visit_regression, visit_two_classes
from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels import vectors
from weald._kernels.arrays import Bytes, Int32s, Key, Planes, Pointer
from weald._kernels.counting import CANDIDATES, PARTS
from weald._kernels.draws import LOW_HALF, below

# All that a visit to a node needs, in one cache line.
SEARCH = np.dtype(
    [
        ("key", "u8"),
        ("rank", "i8"),  # of the best split so far: see `Splits`
        ("start", "u4"),  # of its offsets
        ("length", "i4"),
        ("size", "i4"),
        ("total", "i4"),  # the first class's weight, or the sum of the quantised trait
        ("partial", "i4"),  # the block of which only `take` lanes were drawn
        ("shape", "u4"),  # the same for nodes whose lists are of the same lengths
        ("take", "u1"),
        ("cut", "u1"),
        ("candidate", "u2"),  # of its block
        ("ceiling", "i4"),  # the bits of a score that no split can beat
        ("feature", "i4"),
        ("gap_scale", "u2"),  # this and `side_scale`: see `screening.py`
        ("side_scale", "u2"),
        ("improved_in", "i4"),  # the block of the best split
    ],
    align=True,
)


class Level(NamedTuple):
    """What the search needs of a level. `offsets` and `sources` have a second row for permuted copies."""

    mode: int
    features: int
    mean_length: int
    searches: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray
    members: np.ndarray
    offsets: np.ndarray
    sources: np.ndarray
    sides: np.ndarray
    side_starts: np.ndarray
    starts: np.ndarray
    queue: np.ndarray
    improved: np.ndarray
    sizes: np.ndarray
    lane_orders: np.ndarray
    terms: np.ndarray


@device_function
def _one_of_the_best(scores: Scores, top: int, key: Key, found: Pointer) -> int:
    ties = 0
    for word in range(CANDIDATES // 64):
        found[word] = vectors.matches(scores, 64 * word, top)
        ties += vectors.count_ones(found[word])
    skip, word = below(key, TIE, ties), 0
    while skip >= vectors.count_ones(found[word]):
        skip -= vectors.count_ones(found[word])
        word += 1
    bits = found[word]
    for _ in range(skip):
        bits &= bits - 1
    return 64 * word + vectors.lowest_one(bits)


@inline
def _take_split(
    level: Level, node: Any, top: int, scores: Scores, found: Pointer, held: int, about: Any, is_copy: int
) -> None:
    """`about` is the `lanes` and `cuts` of `search_blocks`."""
    search = level.searches[node]
    search.candidate = _one_of_the_best(scores, top, search.key, found)
    (lanes, cuts), lane = about, np.uint64(32 * (search.candidate >> 6) + (search.candidate & 31))
    search.feature, search.cut = is_copy * level.features + lanes[held, lane], search.candidate >> 5 & 1
    if len(cuts):
        search.cut = cuts[held, lane, search.cut]
    vectors.prefetch(vectors.pointer(level.bounds, 0), vectors.int64(node) * level.bounds.shape[1])
    vectors.prefetch(vectors.pointer(level.side_starts, 0), node)


class Workspace(NamedTuple):
    """Arrays to work in."""

    spare: np.ndarray
    counts: np.ndarray
    scores: np.ndarray
    totals: np.ndarray
    found: np.ndarray
    ring: np.ndarray


def workspace_for(width: int) -> Workspace:
    """For `width` numbers a candidate: a weight for each class, or a weight and a sum."""
    counts, scores = (
        vectors.aligned(4 * CANDIDATES * width).view(np.int32),
        vectors.aligned(4 * CANDIDATES).view(np.float32),
    )
    spare, totals = vectors.aligned(max(width, PARTS) * CANDIDATES), np.empty(width, np.int32)
    return Workspace(
        spare, counts, scores, totals, np.empty(CANDIDATES // 64, np.int64), np.empty(fetching.RING, np.int64)
    )


def queue_for(jobs: int) -> np.ndarray:
    """With a spare place after the jobs, and room to read ahead."""
    return np.empty(jobs + 1 + fetching.LEAD_JOBS, np.int32)


@cache
def search_kernel(is_regression: bool, has_two_classes: bool) -> Any:
    """`search_blocks`, without the code for other kinds of trait, which would take long to compile."""

    @kernel_no_alloc
    def search_blocks(
        level: Level, planes: Planes, lanes: Int32s, cuts: Bytes, first: int, mark_from: int, room: Workspace
    ) -> None:
        """Visit `planes`, the blocks from `first` on. Those before `mark_from` need `mark_blocks`."""
        classes, improved, ring = (
            level.weights.shape[1],
            vectors.pointer(level.improved, 0),
            vectors.pointer(room.ring, 0),
        )
        work = (
            vectors.pointer(room.spare, 0),
            vectors.pointer(room.counts, 0),
            vectors.pointer(room.scores, 0),
            vectors.pointer(room.totals, 0),
        )
        for held in range(len(planes)):
            block, unit = vectors.pointer(planes[held], 0), first + held
            job, head, tail, count = level.starts[unit], 0, 0, 0
            wanted = (level.starts[unit + 1] - job) * level.mean_length * len(level.offsets)
            is_cached = fetching.read_through(block, planes.shape[1], wanted, work[0])
            for at in range(0, lanes.shape[1], vectors.LANES):
                vectors.prefetch(vectors.pointer(lanes[held], 0), at)
            while True:
                job, tail = fetching.top_up(level, unit, job, ring, head, tail)
                if head == tail:
                    break
                listed, ahead = fetching.begin_visit(level, block, ring, head, tail, not is_cached)
                visit, head = ring[head & fetching.RING - 1], head + 1
                node, is_copy, standing = np.uint64(visit >> 33), visit >> 32 & 1, visit & LOW_HALF
                search = level.searches[node]
                if has_two_classes:
                    top = visit_two_classes(block, listed, ahead, search, work)
                elif is_regression:
                    top = visit_regression(block, listed, ahead, search, work)
                else:
                    weights, terms = vectors.pointer(level.weights[node], 0), vectors.pointer(level.terms, 0)
                    top = visit_classes(
                        level.mode, block, listed, ahead, search, weights, classes, terms, work
                    )
                if unit == search.partial and top << 32 | standing > search.rank:
                    size, orders = level.sizes[unit], level.lane_orders
                    order = vectors.pointer(
                        orders[size & 1, below(search.key, LANE_ORDER, orders.shape[1])], 0
                    )
                    top = keep_lanes(work[2], order, below(search.key, LANE_OFFSET, size), size, search.take)
                if top << 32 | standing > search.rank:
                    if search.improved_in != unit:
                        improved[count], count = node, count + 1
                    search.rank, search.improved_in = top << 32 | standing, unit
                    found = vectors.pointer(room.found, 0)
                    _take_split(level, node, top, work[2], found, held, (lanes, cuts), is_copy)
                    best = vectors.float_of(top)
                    if has_two_classes:
                        set_bar(search, (search.total,), 1, best)
                    elif is_regression:
                        set_regression_bar(search, best)
                    else:
                        set_bar(search, weights, classes, best)
            if unit >= mark_from:
                mark_sides(level, block, improved, count)

    return search_blocks


@kernel_no_alloc
def mark_blocks(level: Level, planes: Planes, first: int, room: Workspace) -> None:
    """Mark the nodes that are queued for each block, which are those that it splits best."""
    for held in range(len(planes)):
        block, start = vectors.pointer(planes[held], 0), level.starts[first + held]
        count = level.starts[first + held + 1] - start
        fetching.read_through(
            block, planes.shape[1], count * level.mean_length, vectors.pointer(room.spare, 0)
        )
        mark_sides(level, block, vectors.pointer(level.queue, start), count)
