"""The best split of each node among two-bit calls.

The outer loop is over blocks, so that a block is read from memory once and then serves every node, of
every tree in the batch, that drew it.
"""

from typing import Any, NamedTuple

import numpy as np

from weald._forest.avx512 import has_avx512
from weald._forest.counting import CANDIDATES, PARTS
from weald._forest.keys import LANE_OFFSET, LANE_ORDER, TIE, below, priority
from weald._forest.marking import mark_sides
from weald._forest.runs import AHEAD, ENTRY_BYTES, GROUP, LEAD
from weald._forest.scoring import (
    MANY_CLASSES,
    REGRESSION,
    TWO_CLASSES,
    keep_lanes,
)
from weald._forest.screening import set_bar
from weald._forest.vectors import (
    LANES,
    LINE,
    aligned,
    count_ones,
    float_of,
    int64,
    load_words,
    lowest_one,
    matches,
    pointer,
    prefetch,
    store,
    words,
)
from weald._forest.visiting import visit_classes, visit_levels, visit_two_classes
from weald._jit import inline, lean_kernel, routine

# All that a visit to a node needs, in one cache line.
SEARCH = np.dtype(
    [
        ("key", "u8"),
        ("rank", "i8"),  # of the best split so far: see `Splits`
        ("start", "u4"),  # of its entries
        ("length", "i4"),
        ("size", "i4"),
        ("total", "i4"),  # the first class's weight, or the sum of levels
        ("coarse_total", "i4"),  # this and `slack`: see `digits.py`
        ("pivot", "i2"),  # the level that entries count from
        ("slack", "u2"),
        ("partial", "i4"),  # the block of which only `take` lanes were drawn
        ("take", "u2"),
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
_LEAD_BYTES = 6 * LINE  # of a node's entries are fetched ahead; the processor follows on from there


class Level(NamedTuple):
    """What the search needs of a level's nodes. `entries` and `sources` have a second row for shadows."""

    mode: int
    features: int
    mean_length: int
    searches: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    entries: np.ndarray
    sources: np.ndarray
    sides: np.ndarray
    side_starts: np.ndarray
    starts: np.ndarray
    queue: np.ndarray
    improved: np.ndarray
    sizes: np.ndarray
    lane_orders: np.ndarray
    terms: np.ndarray


@routine
def _one_of_the_best(scores: Any, top: int, key: Any, found: Any) -> int:
    ties = 0
    for word in range(CANDIDATES // 64):
        found[word] = matches(scores, 64 * word, top)
        ties += count_ones(found[word])
    skip, word = below(key, TIE, ties), 0
    while skip >= count_ones(found[word]):
        skip -= count_ones(found[word])
        word += 1
    bits = found[word]
    for _ in range(skip):
        bits &= bits - 1
    return 64 * word + lowest_one(bits)


@inline
def _read_through(block: Any, size: int, sink: Any) -> None:
    """Bring a block into the cache. Prefetches would be dropped when they come this fast."""
    seen = words(0)
    for at in range(0, size, LINE):
        seen = seen | load_words(block, at)
    store(sink, 0, seen)


@inline
def _fetch_coming(level: Level, block: Any, entries: Any, job: int, lines: int) -> None:
    """Fetch, in stages, what the next jobs will read: their records, their entries, and their first lines."""
    queue, last = pointer(level.queue, 0), level.starts[-1] - 1
    prefetch(pointer(level.searches, 0), queue[min(job + 6, last)])
    later = int64(queue[min(job + 3, last)])
    if level.mode >= MANY_CLASSES:
        prefetch(pointer(level.weights, 0), later * level.weights.shape[1])
    start, width = int64(level.searches[np.uint64(later)].start), level.entries.itemsize
    for ahead in range(0, _LEAD_BYTES // width, LINE // width):
        prefetch(entries, start + ahead)
    coming = level.searches[np.uint64(queue[min(job + 1, last)])]
    for group in range(0, min(coming.length, lines), GROUP):
        for i in range(GROUP):
            prefetch(block, int64(entries[coming.start + group + i]) * ENTRY_BYTES)


@inline
def _take_split(level: Level, node: Any, top: int, scores: Any, found: Any, lanes: Any, shadow: int) -> None:
    search = level.searches[node]
    search.candidate = _one_of_the_best(scores, top, search.key, found)
    search.feature = shadow * level.features + lanes[32 * (search.candidate >> 6) + (search.candidate & 31)]
    if level.mode == TWO_CLASSES:
        set_bar(search, (search.total,), 1, float_of(top))
    elif level.mode == MANY_CLASSES:
        set_bar(search, pointer(level.weights[node], 0), level.weights.shape[1], float_of(top))
    prefetch(pointer(level.bounds, 0), int64(node) * level.bounds.shape[1])
    prefetch(pointer(level.side_starts, 0), node)


class Room(NamedTuple):
    """Arrays to work in."""

    spare: np.ndarray
    counts: np.ndarray
    scores: np.ndarray
    totals: np.ndarray
    found: np.ndarray


def room_for(width: int) -> Room:
    """For `width` numbers a candidate: a weight for each class, or a weight and a sum."""
    counts, scores = aligned(4 * CANDIDATES * width).view(np.int32), aligned(4 * CANDIDATES).view(np.float32)
    found = np.empty(CANDIDATES // 64, np.int64)
    return Room(aligned(max(width, PARTS) * CANDIDATES), counts, scores, np.empty(width, np.int32), found)


@lean_kernel
def search_blocks(level: Level, planes: Any, lanes: Any, first: int, mark_from: int, room: Room) -> None:
    """Visit the blocks in `planes`, numbered from `first`. Those before `mark_from` need `mark_blocks`."""
    searches, queue, classes = level.searches, pointer(level.queue, 0), level.weights.shape[1]
    shadows, improved = len(level.entries), pointer(level.improved, 0)
    work = pointer(room.spare, 0), pointer(room.counts, 0), pointer(room.scores, 0), pointer(room.totals, 0)
    for held in range(len(planes)):
        block, unit = pointer(planes[held], 0), first + held
        touches = (level.starts[unit + 1] - level.starts[unit]) * level.mean_length * shadows
        dense = touches * _DENSE > planes.shape[1] // LINE
        count, lead = 0, (0 if has_avx512() else AHEAD) if dense else LEAD
        if dense:
            _read_through(block, planes.shape[1], work[0])
        for at in range(0, lanes.shape[1], LANES):
            prefetch(pointer(lanes[held], 0), at)
        for shadow in range(shadows):
            entries = pointer(level.entries[shadow], 0)
            for job in range(level.starts[unit], level.starts[unit + 1]):
                _fetch_coming(level, block, entries, job, lead)
                node = np.uint64(queue[job])
                search = searches[node]
                standing = priority(search.key, unit, shadow, True)
                if int64(search.ceiling) << 32 | standing < search.rank:
                    continue
                run = pointer(entries, search.start)
                if level.mode == TWO_CLASSES:
                    top = visit_two_classes(block, run, search, work)
                elif level.mode == REGRESSION:
                    top = visit_levels(block, run, search, work)
                else:
                    weights, terms = pointer(level.weights[node], 0), pointer(level.terms, 0)
                    top = visit_classes(level.mode, block, run, search, weights, classes, terms, work)
                if unit == search.partial and top << 32 | standing > search.rank:
                    size, orders = level.sizes[unit], level.lane_orders
                    order = pointer(orders[size & 1, below(search.key, LANE_ORDER, orders.shape[1])], 0)
                    top = keep_lanes(work[2], order, below(search.key, LANE_OFFSET, size), size, search.take)
                if top << 32 | standing > search.rank:
                    if search.improved_in != unit:
                        improved[count], count = node, count + 1
                    search.rank, search.improved_in = top << 32 | standing, unit
                    _take_split(level, node, top, work[2], pointer(room.found, 0), lanes[held], shadow)
        if unit >= mark_from:
            mark_sides(level, block, improved, count)


@lean_kernel
def mark_blocks(level: Level, planes: Any, first: int, room: Room) -> None:
    """Mark the nodes that are queued for each block, which are those that it splits best."""
    for held in range(len(planes)):
        block, start = pointer(planes[held], 0), level.starts[first + held]
        count = level.starts[first + held + 1] - start
        if count * level.mean_length * _DENSE > planes.shape[1] // LINE:
            _read_through(block, planes.shape[1], pointer(room.spare, 0))
        mark_sides(level, block, pointer(level.queue, start), count)
