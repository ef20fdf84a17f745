"""The best split of each node among two-bit calls.

The outer loop is over blocks, so that a block is read from memory once and then serves every node, of
every tree in the batch, that drew it.
"""

from typing import Any, NamedTuple

import numpy as np

from weald._forest.counting import BYTE_GROUPS, CANDIDATES, count_bytes, count_run
from weald._forest.entries import AHEAD, ENTRY_BYTES, GROUP, LEAD
from weald._forest.keys import LANE_OFFSET, LANE_ORDER, TIE, below, priority
from weald._forest.rows import WEIGHT_BITS
from weald._forest.scoring import (
    MANY_CLASSES,
    REGRESSION,
    TWO_CLASSES,
    keep_lanes,
    score_levels,
    score_many_classes,
    score_one,
    score_two_classes,
)
from weald._forest.vectors import (
    LINE,
    aligned,
    count_ones,
    float_bits,
    int64,
    load_words,
    lowest_one,
    matches,
    pointer,
    prefetch,
    store,
    words,
)
from weald._jit import inline, lean_kernel, routine

# All that a visit to a node needs, in one cache line.
SEARCH = np.dtype(
    [
        ("key", "u8"),
        ("rank", "i8"),  # of the best split so far: see `Splits`
        ("start", "i8"),  # of its entries
        ("length", "i4"),
        ("size", "i4"),
        ("total", "i4"),  # the first class's weight, or the sum of levels
        ("pivot", "i4"),  # the level that entries count from
        ("partial", "i4"),  # the block of which only `take` lanes were drawn
        ("take", "i4"),
        ("ceiling", "i4"),  # the bits of a score that no split can beat
        ("feature", "i4"),
        ("candidate", "i4"),  # of its block, which is
        ("improved_in", "i4"),
    ],
    align=True,
)
_DENSE = 3  # reading a whole block in order costs as much as missing the cache on one line in this many
_LEAD_ROWS = 192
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


@inline
def _two_classes(block: Any, run: Any, search: Any, spare: Any, counts: Any, scores: Any) -> Any:
    groups = int64(run[0])
    other = pointer(run, 1 + GROUP * groups)
    more = int64(other[0])
    if max(groups, more) <= BYTE_GROUPS:
        count_bytes(block, pointer(run, 1), groups, spare)
        count_bytes(block, pointer(other, 1), more, pointer(spare, CANDIDATES))
        return score_two_classes(spare, pointer(spare, CANDIDATES), search.size, search.total, scores)
    count_run(block, run, 1, True, spare, counts)
    count_run(block, other, 1, True, spare, pointer(counts, CANDIDATES))
    return score_two_classes(counts, pointer(counts, CANDIDATES), search.size, search.total, scores)


@inline
def _levels(block: Any, run: Any, search: Any, spare: Any, counts: Any, scores: Any) -> Any:
    at, sums = count_run(block, run, 1, True, spare, counts), pointer(counts, CANDIDATES)
    first = at
    while at < search.length:
        factor = (1 - 2 * (int64(run[at]) & 1)) << (int64(run[at]) >> 1)
        at += 1 + count_run(block, pointer(run, at + 1), factor, at == first, spare, sums)
    return score_levels(counts, sums, search.size, search.total, search.pivot, scores)


@routine
def _classes(
    mode: int, block: Any, run: Any, size: int, weights: Any, classes: int, terms: Any, work: Any
) -> Any:
    spare, counts, scores, totals = work
    present = 0
    for k in range(classes):
        if weights[k]:
            run = pointer(run, count_run(block, run, 1, True, spare, pointer(counts, present * CANDIDATES)))
            totals[present] = weights[k]
            present += 1
        else:
            run = pointer(run, 1)
    if mode == MANY_CLASSES:
        return score_many_classes(counts, totals, present, size, scores)
    top = 0
    for at in range(CANDIDATES):
        scores[at] = score_one(mode, pointer(counts, at), CANDIDATES, totals, present, size, terms)
        top = max(top, float_bits(scores[at]))
    return top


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


@routine
def _mark_sides(column: Any, bit: int, rows: Any, count: int, source: Any, shadow: bool, sides: Any) -> None:
    for byte in range((count + 7) >> 3):
        gathered = 0
        prefetch(rows, 8 * byte + _LEAD_ROWS)
        for i in range(8):
            sample = int64(rows[8 * byte + i]) >> WEIGHT_BITS
            gathered |= int64(column[(int64(source[sample]) if shadow else sample) * LINE]) << 8 * i
        sides[byte] = (gathered >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56


@inline
def _note_splits(level: Level, block: Any, lanes: Any, improved: Any, count: int) -> None:
    """Complete the splits that this block gave, while its lines are at hand."""
    rows, bounds, width = pointer(level.rows, 0), pointer(level.bounds, 0), level.bounds.shape[1]
    for i in range(-2, count):
        if i + 2 < count:
            soon = pointer(bounds, improved[i + 2] * width)
            prefetch(pointer(level.sides, 0), level.side_starts[np.uint64(improved[i + 2])])
            for at in range(soon[0], min(soon[width - 1], soon[0] + _LEAD_ROWS), LINE // 4):
                prefetch(rows, at)
        if i >= 0:
            node = np.uint64(improved[i])
            search, own = level.searches[node], pointer(bounds, improved[i] * width)
            bit, byte, shadow = search.candidate >> 6, search.candidate & 63, search.feature > 0
            search.feature += lanes[32 * bit + (byte & 31)]
            source, sides = pointer(level.sources[-1], 0), pointer(level.sides, level.side_starts[node])
            _mark_sides(
                pointer(block, byte),
                bit,
                pointer(rows, own[0]),
                own[width - 1] - own[0],
                source,
                shadow,
                sides,
            )


@inline
def _read_through(block: Any, size: int, sink: Any) -> None:
    """Bring a block into the cache. Prefetches would be dropped when they come this fast."""
    seen = words(0)
    for at in range(0, size, LINE):
        seen = seen | load_words(block, at)
    store(sink, 0, seen)


@inline
def _fetch_lines(block: Any, entries: Any, count: int) -> None:
    for group in range(0, count, GROUP):
        for i in range(GROUP):
            prefetch(block, int64(entries[group + i]) * ENTRY_BYTES)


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
    return Room(aligned(2 * CANDIDATES), counts, scores, np.empty(width, np.int32), found)


@lean_kernel
def search_blocks(level: Level, planes: Any, lanes: Any, first: int, room: Room) -> None:
    """Visit the blocks in `planes`, numbered from `first`."""
    searches, queue, classes = level.searches, pointer(level.queue, 0), level.weights.shape[1]
    shadows, improved = len(level.entries), pointer(level.improved, 0)
    work = pointer(room.spare, 0), pointer(room.counts, 0), pointer(room.scores, 0), pointer(room.totals, 0)
    last_job, lead = level.starts[-1] - 1, _LEAD_BYTES // level.entries.itemsize
    for held in range(len(planes)):
        block, unit = pointer(planes[held], 0), first + held
        touches = (level.starts[unit + 1] - level.starts[unit]) * level.mean_length * shadows
        dense = touches * _DENSE > planes.shape[1] // LINE
        count = 0
        if dense:
            _read_through(block, planes.shape[1], work[0])
        for shadow in range(shadows):
            entries = pointer(level.entries[shadow], 0)
            for job in range(level.starts[unit], level.starts[unit + 1]):
                prefetch(pointer(searches, 0), queue[min(job + 6, last_job)])
                soon = searches[np.uint64(queue[min(job + 3, last_job)])].start
                for ahead in range(0, lead, LINE // level.entries.itemsize):
                    prefetch(entries, soon + ahead)
                coming = searches[np.uint64(queue[min(job + 1, last_job)])]
                _fetch_lines(
                    block, pointer(entries, coming.start), min(coming.length, AHEAD if dense else LEAD)
                )
                node = np.uint64(queue[job])
                search = searches[node]
                standing = priority(search.key, unit, shadow, True)
                if int64(search.ceiling) << 32 | standing < search.rank:
                    continue
                run = pointer(entries, search.start)
                if level.mode == TWO_CLASSES:
                    top = _two_classes(block, run, search, work[0], work[1], work[2])
                elif level.mode == REGRESSION:
                    top = _levels(block, run, search, work[0], work[1], work[2])
                else:
                    weights, terms = pointer(level.weights[node], 0), pointer(level.terms, 0)
                    top = _classes(level.mode, block, run, search.size, weights, classes, terms, work)
                if unit == search.partial and top << 32 | standing > search.rank:
                    size, orders = level.sizes[unit], level.lane_orders
                    order = pointer(orders[size & 1, below(search.key, LANE_ORDER, orders.shape[1])], 0)
                    top = keep_lanes(work[2], order, below(search.key, LANE_OFFSET, size), size, search.take)
                if top << 32 | standing > search.rank:
                    if search.improved_in != unit:
                        improved[count], count = node, count + 1
                    search.rank, search.improved_in = top << 32 | standing, unit
                    search.candidate = _one_of_the_best(work[2], top, search.key, pointer(room.found, 0))
                    search.feature = shadow * level.features
                    prefetch(pointer(level.bounds, 0), int64(node) * (classes + 2))
                    prefetch(pointer(level.side_starts, 0), node)
        _note_splits(level, block, pointer(lanes[held], 0), improved, count)
