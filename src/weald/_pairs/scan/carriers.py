"""Lists of a variant's carriers, and the counting of such a list in a block.

A variant has a list for each of genotypes 1 and 2. A list is a number of parts, and then the parts. A part
has samples of one level, few enough for their counts to fit a byte. It is a number of groups, the level's
value, and then the groups. As in a sample list, a sample is written as the offset of its line in a block,
and an empty line pads the last group.
"""

from typing import Any

import numpy as np

from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels.arrays import Block, ByteCounts, Bytes, Counts, Int32s, Int64s, Planes, Pointer, Words
from weald._kernels.counting import CANDIDATES
from weald._kernels.planes import BLOCK
from weald._kernels.sample_lists import PER_LINE
from weald._kernels.shorts import SHORT_LANES, load_shorts, shorts, widen
from weald._kernels.unweighted import GROUP, MOST_GROUPS, count_groups
from weald._kernels.vectors import LANES, int64, load_ints, lowest_one, noinline, pointer, store
from weald._pairs.arrays import CarrierLists
from weald._pairs.scan.levels import HIGHEST, Levels

_PART = GROUP * MOST_GROUPS
_HEADER = 2
PARTS = (2**16 - 1) // (_PART * HIGHEST)
"""So many parts are summed at once, in 16 bits."""


def offset_type(samples: int) -> type[np.unsignedinteger]:
    return np.uint16 if samples * PER_LINE < 2**16 else np.uint32


def list_lengths(by_level: np.ndarray) -> np.ndarray:
    """The length of each list, given its carriers at each level along the first axis."""
    return 1 + (_HEADER * -(-by_level // _PART) + GROUP * -(-by_level // GROUP)).sum(axis=0)


def list_carriers(lines: Bytes, by_level: Int32s, levels: Levels) -> tuple[CarrierLists, Int64s]:
    """The lists of a block's variants, and where each variant's two start. `by_level` is [levels, 2, 256]."""
    samples, ends = len(levels.of_sample), np.cumsum(list_lengths(by_level).T)
    lists = np.full(ends[-1], samples * PER_LINE, offset_type(samples))
    order = np.argsort(levels.of_sample, kind="stable")
    edges, starts = np.append(0, np.cumsum(np.bincount(levels.of_sample))), np.append(0, ends[:-1])
    room = np.empty((2, 2 * BLOCK), np.int64)
    _write_lists(lines.view(np.int64), order, edges, levels.values, by_level, starts, lists, room)
    return lists, starts[::2].copy()


@kernel_no_alloc
def _write_lists(
    lines: Int64s,
    order: Int64s,
    edges: Int64s,
    values: Int32s,
    by_level: Int32s,
    starts: Int64s,
    lists: CarrierLists,
    room: Int64s,
) -> None:
    """Level k has the samples `order[edges[k]:edges[k + 1]]`. `lists` come filled with padding."""
    ends, left = room[0], room[1]  # for each list: where its next sample goes, and how many more fit its part
    for own in range(2 * BLOCK):
        lists[starts[own]], ends[own] = 0, starts[own] + 1
    for level in range(len(values)):
        for own in range(2 * BLOCK):
            count, at, left[own] = int64(by_level[level, own & 1, own >> 1]), ends[own], 0
            for first in range(0, count, _PART):
                groups = (min(count - first, _PART) + GROUP - 1) // GROUP
                lists[at], lists[at + 1] = groups, values[level]
                lists[starts[own]] += 1
                at += _HEADER + GROUP * groups
        for sample in order[edges[level] : edges[level + 1]]:
            for word in range(4):
                bits, twos = lines[8 * sample + word], lines[8 * sample + 4 + word]
                while bits:
                    bit = lowest_one(bits)
                    own = 2 * (32 * (bit & 7) + 8 * word + (bit >> 3)) + (twos >> bit & 1)
                    if not left[own]:
                        ends[own], left[own] = ends[own] + _HEADER, _PART
                    lists[ends[own]] = sample * PER_LINE
                    ends[own], left[own], bits = ends[own] + 1, left[own] - 1, bits & bits - 1
        for own in range(2 * BLOCK):
            ends[own] += left[own] % GROUP


def count_by_level(planes: Planes, levels: Levels) -> np.ndarray:
    """The carriers of genotypes 1 and 2 at each level, as [blocks, levels, 2, 256]."""
    samples, found = len(levels.of_sample), []
    for level in range(len(levels.values)):
        own = np.flatnonzero(levels.of_sample == level)
        offsets = np.pad(own, (0, -len(own) % GROUP), constant_values=samples) * PER_LINE
        counts = np.zeros((len(planes), CANDIDATES), np.int32)
        _count_all(planes, offsets.astype(offset_type(samples)), np.empty(CANDIDATES, np.uint8), counts)
        found.append(counts.reshape(-1, 8, 2, 32).swapaxes(1, 2).reshape(-1, 2, BLOCK))
    carriers = np.stack(found, axis=1)
    carriers[:, :, 0] -= carriers[:, :, 1]
    return carriers


@kernel_no_alloc
def _count_all(planes: Planes, offsets: CarrierLists, spare: Bytes, counts: Int32s) -> None:
    for block in range(len(planes)):
        for first in range(0, len(offsets), _PART):
            groups = min(len(offsets) - first, _PART) // GROUP
            count_groups(pointer(planes[block], 0), pointer(offsets, first), groups, pointer(spare, 0))
            for at in range(CANDIDATES):
                counts[block, at] += spare[at]


@inline
def _add_widened(vector: Words, fresh: bool, totals: Counts) -> None:
    low, high = widen(vector)
    if not fresh:
        low, high = low + load_ints(totals, 0), high + load_ints(totals, LANES)
    store(totals, 0, low)
    store(totals, LANES, high)


@device_function
def sum_list(block: Block, listed: Pointer, spare: ByteCounts, values: Pointer, totals: Counts) -> Any:
    """For each bit of a line, count the listed samples that have it and sum their values: [2, 512] `totals`.

    `spare` and `values` are room for `PARTS` parts. Return the next list. An empty list writes nothing.
    """
    noinline()
    parts, part = int64(listed[0]), pointer(listed, 1)
    for first in range(0, parts, PARTS):
        now = min(parts - first, PARTS)
        for number in range(now):
            groups, values[number] = int64(part[0]), part[1]
            count_groups(block, pointer(part, _HEADER), groups, pointer(spare, number * CANDIDATES))
            part = pointer(part, _HEADER + GROUP * groups)
        for at in range(0, CANDIDATES, 2 * SHORT_LANES):
            sizes = more_sizes = sums = more_sums = shorts(0)
            for number in range(now):
                own, value = pointer(spare, number * CANDIDATES + at), shorts(int64(values[number]))
                some, more = load_shorts(own, 0), load_shorts(own, SHORT_LANES)
                sizes, more_sizes = sizes + some, more_sizes + more
                sums, more_sums = sums + some * value, more_sums + more * value
            _add_widened(sizes, not first, pointer(totals, at))
            _add_widened(more_sizes, not first, pointer(totals, at + SHORT_LANES))
            _add_widened(sums, not first, pointer(totals, CANDIDATES + at))
            _add_widened(more_sums, not first, pointer(totals, CANDIDATES + at + SHORT_LANES))
    return part
