"""The best split of each node among two-bit calls.

The outer loop is over blocks, so that a block is read from memory once and then serves every node, of
every tree in the batch, that drew it.
"""

from typing import Any, NamedTuple

import numpy as np

from weald._forest.arrays import Scores
from weald._forest.keys import LANE_OFFSET, LANE_ORDER, TIE, priority
from weald._forest.split.marking import mark_sides
from weald._forest.split.scoring import MANY_CLASSES, REGRESSION, TWO_CLASSES, keep_lanes
from weald._forest.split.screening import set_bar, set_regression_bar
from weald._forest.split.visiting import visit_classes, visit_regression, visit_two_classes
from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels import vectors
from weald._kernels.arrays import Block, Bytes, Int32s, Key, Planes, Pointer, SampleList
from weald._kernels.avx512 import has_avx512
from weald._kernels.counting import CANDIDATES, PARTS
from weald._kernels.draws import below
from weald._kernels.sample_lists import AHEAD, GROUP, LEAD, OFFSET_UNIT

# All that a visit to a node needs, in one cache line.
SEARCH = np.dtype(
    [
        ("key", "u8"),
        ("rank", "i8"),  # of the best split so far: see `Splits`
        ("start", "u4"),  # of its offsets
        ("length", "i4"),
        ("size", "i4"),
        ("total", "i4"),  # the first class's weight, or the sum of the quantised trait
        ("reach", "i4"),  # in regression, no side's sum lies further from 0, or from its share of the total
        ("rounds", "u4"),  # in regression, of its signed list
        ("partial", "i4"),  # the block of which only `take` lanes were drawn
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
_DENSE = 3  # reading a whole block in order costs as much as missing the cache on one line in this many
_LEAD_BYTES = 6 * vectors.LINE  # of a node's offsets are fetched ahead; the processor follows on from there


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
def _read_through(block: Block, size: int, sink: Pointer) -> None:
    """Bring a block into the cache. Prefetches would be dropped when they come this fast."""
    seen = vectors.words(0)
    for at in range(0, size, vectors.LINE):
        seen = seen | vectors.load_words(block, at)
    vectors.store(sink, 0, seen)


@inline
def _fetch_coming(level: Level, block: Block, offsets: SampleList, job: int, lines: int) -> None:
    """Fetch, in stages, what the next jobs will read: their records, their offsets, and their first lines."""
    queue, last = vectors.pointer(level.queue, 0), level.starts[-1] - 1
    vectors.prefetch(vectors.pointer(level.searches, 0), queue[min(job + 6, last)])
    later = vectors.int64(queue[min(job + 3, last)])
    if level.mode >= MANY_CLASSES:
        vectors.prefetch(vectors.pointer(level.weights, 0), later * level.weights.shape[1])
    start, width = vectors.int64(level.searches[np.uint64(later)].start), level.offsets.itemsize
    for ahead in range(0, _LEAD_BYTES // width, vectors.LINE // width):
        vectors.prefetch(offsets, start + ahead)
    coming = level.searches[np.uint64(queue[min(job + 1, last)])]
    for group in range(0, min(coming.length, lines), GROUP):
        for i in range(GROUP):
            vectors.prefetch(block, vectors.int64(offsets[coming.start + group + i]) * OFFSET_UNIT)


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
    if level.mode == TWO_CLASSES:
        set_bar(search, (search.total,), 1, vectors.float_of(top))
    elif level.mode == REGRESSION:
        set_regression_bar(search, vectors.float_of(top))
    elif level.mode == MANY_CLASSES:
        set_bar(
            search, vectors.pointer(level.weights[node], 0), level.weights.shape[1], vectors.float_of(top)
        )
    vectors.prefetch(vectors.pointer(level.bounds, 0), vectors.int64(node) * level.bounds.shape[1])
    vectors.prefetch(vectors.pointer(level.side_starts, 0), node)


class Workspace(NamedTuple):
    """Arrays to work in."""

    spare: np.ndarray
    counts: np.ndarray
    scores: np.ndarray
    totals: np.ndarray
    found: np.ndarray


def workspace_for(width: int) -> Workspace:
    """For `width` numbers a candidate: a weight for each class, or a weight and a sum."""
    counts, scores = (
        vectors.aligned(4 * CANDIDATES * width).view(np.int32),
        vectors.aligned(4 * CANDIDATES).view(np.float32),
    )
    found = np.empty(CANDIDATES // 64, np.int64)
    return Workspace(
        vectors.aligned(max(width, PARTS) * CANDIDATES), counts, scores, np.empty(width, np.int32), found
    )


@kernel_no_alloc
def search_blocks(
    level: Level, planes: Planes, lanes: Int32s, cuts: Bytes, first: int, mark_from: int, room: Workspace
) -> None:
    """Visit the blocks in `planes`, numbered from `first`. Those before `mark_from` need `mark_blocks`."""
    searches, queue, classes = level.searches, vectors.pointer(level.queue, 0), level.weights.shape[1]
    copies, improved = len(level.offsets), vectors.pointer(level.improved, 0)
    work = (
        vectors.pointer(room.spare, 0),
        vectors.pointer(room.counts, 0),
        vectors.pointer(room.scores, 0),
        vectors.pointer(room.totals, 0),
    )
    for held in range(len(planes)):
        block, unit = vectors.pointer(planes[held], 0), first + held
        touches = (level.starts[unit + 1] - level.starts[unit]) * level.mean_length * copies
        dense = touches * _DENSE > planes.shape[1] // vectors.LINE
        count, lead = 0, (0 if has_avx512() else AHEAD) if dense else LEAD
        if dense:
            _read_through(block, planes.shape[1], work[0])
        for at in range(0, lanes.shape[1], vectors.LANES):
            vectors.prefetch(vectors.pointer(lanes[held], 0), at)
        for is_copy in range(copies):
            offsets = vectors.pointer(level.offsets[is_copy], 0)
            for job in range(level.starts[unit], level.starts[unit + 1]):
                _fetch_coming(level, block, offsets, job, lead)
                node = np.uint64(queue[job])
                search = searches[node]
                standing = priority(search.key, unit, is_copy, True)
                if vectors.int64(search.ceiling) << 32 | standing < search.rank:
                    continue
                listed = vectors.pointer(offsets, search.start)
                if level.mode == TWO_CLASSES:
                    top = visit_two_classes(block, listed, search, work)
                elif level.mode == REGRESSION:
                    top = visit_regression(block, listed, search, work)
                else:
                    weights, terms = vectors.pointer(level.weights[node], 0), vectors.pointer(level.terms, 0)
                    top = visit_classes(level.mode, block, listed, search, weights, classes, terms, work)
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
        if unit >= mark_from:
            mark_sides(level, block, improved, count)


@kernel_no_alloc
def mark_blocks(level: Level, planes: Planes, first: int, room: Workspace) -> None:
    """Mark the nodes that are queued for each block, which are those that it splits best."""
    for held in range(len(planes)):
        block, start = vectors.pointer(planes[held], 0), level.starts[first + held]
        count = level.starts[first + held + 1] - start
        if count * level.mean_length * _DENSE > planes.shape[1] // vectors.LINE:
            _read_through(block, planes.shape[1], vectors.pointer(room.spare, 0))
        mark_sides(level, block, vectors.pointer(level.queue, start), count)
