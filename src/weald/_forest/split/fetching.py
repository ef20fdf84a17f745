"""The order of a block's visits, and what is fetched ahead of each. None of it changes a tree.

A visit is one number: its node, then a bit that is set for the permuted copy, then 32 bits of its priority.
Visits wait in a ring. Neighbours there have lists of about one length, so while one visit reads its lists,
it fetches the lines of the next, and the lists of a later one, each at the same place.
"""

from typing import Any

import numpy as np

from weald._forest.keys import priority
from weald._jit import inline
from weald._kernels.arrays import Block, Pointer
from weald._kernels.sample_lists import GROUP, OFFSET_UNIT
from weald._kernels.vectors import LINE, int64, load_words, pointer, prefetch, store, words

RING = 32
LEAD_JOBS = 24  # a node's record is fetched this far ahead in the queue
_TOP_UP, _LEAD_VISITS = 8, 3
_SHORT = 64 * GROUP  # a longer visit would push the next one's lines out of the cache before their use
AHEAD = 8 * GROUP  # so it fetches its own, this far ahead
OVERRUN = _SHORT + AHEAD  # offsets that may be read past the last list
CACHED_BYTES = 2**20  # a larger block does not stay in a core's own cache
_DENSE = 3  # reading a whole block in order costs as much as missing the cache on one line in this many


@inline
def read_through(block: Block, size: int, lines_wanted: int, sink: Pointer) -> bool:
    """Bring a block into a cache if that pays, and say whether it is now in the core's own.

    Prefetches would be dropped when they come this fast.
    """
    if lines_wanted * _DENSE <= size // LINE:
        return False
    seen = words(0)
    for at in range(0, size, LINE):
        seen = seen | load_words(block, at)
    store(sink, 0, seen)
    return size <= CACHED_BYTES


@inline
def top_up(level: Any, unit: int, job: int, ring: Pointer, head: int, tail: int) -> Any:
    """Move jobs to the ring, but for those that cannot win. Return the next job, and the ring's tail."""
    queue, stop = pointer(level.queue, 0), level.starts[unit + 1]
    while job < stop and tail - head <= _LEAD_VISITS:
        for at in range(job, min(job + _TOP_UP, stop)):
            prefetch(pointer(level.searches, 0), queue[at + LEAD_JOBS])
            node = int64(queue[at])
            search = level.searches[np.uint64(node)]
            for is_copy in range(len(level.offsets)):
                standing = priority(search.key, unit, is_copy, True)
                ring[tail & RING - 1] = node << 33 | is_copy << 32 | standing
                tail += int64(search.ceiling) << 32 | standing >= search.rank
        job += _TOP_UP
    return job, tail


@inline
def _lists_of(level: Any, ring: Pointer, place: int) -> Any:
    """Where a visit's lists start among the offsets, and their length."""
    visit = ring[place & RING - 1]
    search = level.searches[np.uint64(visit >> 33)]
    return (visit >> 32 & 1) * level.offsets.shape[1] + search.start, int64(search.length)


@inline
def begin_visit(level: Any, block: Block, ring: Pointer, head: int, tail: int, fetches_lines: bool) -> Any:
    """The lists of the visit at `head`, and what it is to fetch `Ahead`."""
    offsets = pointer(level.offsets, 0)
    start, length = _lists_of(level, ring, head)
    later, later_length = _lists_of(level, ring, min(head + _LEAD_VISITS, tail - 1))
    prefetch(offsets, later)
    prefetch(offsets, later + later_length - 1)
    to_lines = 0
    if fetches_lines:
        coming, coming_length = _lists_of(level, ring, min(head + 1, tail - 1))
        to_lines = coming - start
        if length > _SHORT:
            to_lines = AHEAD
            for at in range(coming, coming + min(coming_length, AHEAD)):
                prefetch(block, int64(offsets[at]) * OFFSET_UNIT)
    return pointer(offsets, start), (to_lines, later - start)
