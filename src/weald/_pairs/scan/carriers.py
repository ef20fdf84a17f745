"""Lists of a variant's carriers, and the counting of such a list in a block.

A variant has a list for each of genotypes 1 and 2. If it follows another in a chain, a list has only the
samples that the genotype gains and loses. A list is a number of parts, and then the parts. A part has gains
or losses of one level, few enough for their counts to fit a byte. It is a number of groups, 1 or -1, the
level's value times that, and then the groups. As in a sample list, a sample is written as the offset of its
line in a block, and an empty line pads the last group.
"""

from typing import Any

import numpy as np

from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels.arrays import Block, ByteCounts, Bytes, Counts, Int32s, Int64s, Planes, Pointer, Words
from weald._kernels.counting import CANDIDATES
from weald._kernels.planes import BLOCK
from weald._kernels.sample_lists import PER_LINE
from weald._kernels.shorts import SHORT_LANES, load_shorts, shorts, widen_signed
from weald._kernels.unweighted import GROUP, MOST_GROUPS, count_groups
from weald._kernels.vectors import LANES, int64, load_ints, lowest_one, noinline, pointer, store
from weald._pairs.arrays import CarrierLists
from weald._pairs.scan.levels import HIGHEST, Levels

PARTS = 16
"""So many parts at most are summed at once."""
_MOST_GROUPS = (2**15 - 1) // (GROUP * HIGHEST)  # and so many groups, whose sums fit 16 bits
_PART = GROUP * MOST_GROUPS
_HEADER = 3
_LISTS = 2 * BLOCK


def offset_type(samples: int) -> type[np.unsignedinteger]:
    return np.uint16 if samples * PER_LINE < 2**16 else np.uint32


def list_carriers(lines: Bytes, follows: np.ndarray, levels: Levels) -> tuple[CarrierLists, Int64s]:
    """The lists of a block's first variants, one for each of `follows`, and where each one's two start."""
    samples, marks = len(levels.of_sample), np.zeros((2, BLOCK), np.uint8)
    marks[0, : len(follows)], marks[1, : len(follows)] = 1, follows
    masks = np.packbits(marks.reshape(2, 8, 32), axis=1, bitorder="little").reshape(2, 32).view(np.int64)
    edges = np.append(0, np.cumsum(np.bincount(levels.of_sample)))
    source = lines.view(np.int64), masks, np.argsort(levels.of_sample, kind="stable"), edges
    counts = np.zeros((2 * len(levels.values), _LISTS), np.int64)
    _visit_changes(*source, counts, np.empty((0, _LISTS), np.int64), np.empty(0, offset_type(samples)))
    parts = -(-counts // _PART)
    lengths = _HEADER * parts + GROUP * -(-counts // GROUP)
    ends = np.cumsum(1 + lengths.sum(axis=0))
    starts = np.append(0, ends[:-1])
    lists = np.full(ends[-1], samples * PER_LINE, offset_type(samples))
    lists[starts], firsts = parts.sum(axis=0), starts + 1 + np.cumsum(lengths, axis=0) - lengths
    _write_headers(counts, firsts, levels.values, lists)
    _visit_changes(*source, np.zeros_like(counts), firsts, lists)
    return lists, starts[::2].copy()


@inline
def _moved_on(half: Pointer, word: int) -> int:
    """A word of half a line, in which each lane has the bit of the lane before."""
    return half[word] << 8 | (half[word - 1] >> 56 & 255 if word else half[3] >> 55 & 254)


@kernel_no_alloc
def _visit_changes(
    lines: Int64s,
    masks: Int64s,
    order: Int64s,
    edges: Int64s,
    counts: Int64s,
    firsts: Int64s,
    lists: CarrierLists,
) -> None:
    """Count each list's gains and losses by level and, if there are `firsts` places for them, write them.

    Level k has the samples `order[edges[k]:edges[k + 1]]`. `masks` mark the lanes that are listed, and those
    that follow another.
    """
    for level in range(len(edges) - 1):
        for sample in order[edges[level] : edges[level + 1]]:
            line = pointer(lines, 8 * sample)
            for word in range(4):
                twos = line[4 + word] & masks[0, word]
                old_twos = _moved_on(pointer(line, 4), word) & masks[1, word]
                ones = line[word] & masks[0, word] ^ twos
                old_ones = _moved_on(line, word) & masks[1, word] ^ old_twos
                for genotype, (now, before) in enumerate(((ones, old_ones), (twos, old_twos))):
                    changes = now ^ before
                    while changes:
                        bit = lowest_one(changes)
                        own = 2 * (32 * (bit & 7) + 8 * word + (bit >> 3)) + genotype
                        kind = 2 * level + (before >> bit & 1)
                        count = counts[kind, own]
                        if len(firsts):
                            lists[firsts[kind, own] + _HEADER * (1 + count // _PART) + count] = (
                                sample * PER_LINE
                            )
                        counts[kind, own], changes = count + 1, changes & changes - 1


@kernel_no_alloc
def _write_headers(counts: Int64s, firsts: Int64s, values: Int32s, lists: CarrierLists) -> None:
    for kind in range(len(counts)):
        sign = 1 - 2 * (kind & 1)
        for own in range(_LISTS):
            at = firsts[kind, own]
            for first in range(0, counts[kind, own], _PART):
                groups = (min(counts[kind, own] - first, _PART) + GROUP - 1) // GROUP
                lists[at], lists[at + 1], lists[at + 2] = groups, sign, sign * values[kind >> 1]
                at += _HEADER + GROUP * groups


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
    low, high = widen_signed(vector)
    if not fresh:
        low, high = low + load_ints(totals, 0), high + load_ints(totals, LANES)
    store(totals, 0, low)
    store(totals, LANES, high)


@device_function
def sum_list(
    block: Block, listed: Pointer, fresh: bool, spare: ByteCounts, factors: Pointer, totals: Counts
) -> Any:
    """For each bit of a line, count the listed samples that have it, and sum their values.

    Add those to `totals` [2, 512], or to nothing if `fresh`. An empty list writes nothing. `spare` and
    `factors` are room for `PARTS` parts. Return the next list.
    """
    noinline()
    left, part = int64(listed[0]), pointer(listed, 1)
    while left:
        parts = groups = 0
        while parts < min(left, PARTS) and groups + int64(part[0]) <= _MOST_GROUPS:
            own = int64(part[0])
            factors[2 * parts], factors[2 * parts + 1] = part[1], part[2]
            count_groups(block, pointer(part, _HEADER), own, pointer(spare, parts * CANDIDATES))
            part, parts, groups = pointer(part, _HEADER + GROUP * own), parts + 1, groups + own
        for at in range(0, CANDIDATES, 4 * SHORT_LANES):
            _add_parts(pointer(spare, at), factors, parts, fresh, pointer(totals, at))
        left, fresh = left - parts, False
    return part


@inline
def _add_parts(spare: ByteCounts, factors: Pointer, parts: int, fresh: bool, totals: Counts) -> None:
    """A quarter of the lanes."""
    n0 = n1 = n2 = n3 = s0 = s1 = s2 = s3 = shorts(0)
    for part in range(parts):
        own = pointer(spare, part * CANDIDATES)
        sign, value = shorts(int64(factors[2 * part])), shorts(int64(factors[2 * part + 1]))
        a, b = load_shorts(own, 0), load_shorts(own, SHORT_LANES)
        c, d = load_shorts(own, 2 * SHORT_LANES), load_shorts(own, 3 * SHORT_LANES)
        n0, n1, n2, n3 = n0 + a * sign, n1 + b * sign, n2 + c * sign, n3 + d * sign
        s0, s1, s2, s3 = s0 + a * value, s1 + b * value, s2 + c * value, s3 + d * value
    _add_four(n0, n1, n2, n3, fresh, totals)
    _add_four(s0, s1, s2, s3, fresh, pointer(totals, CANDIDATES))


@inline
def _add_four(a: Words, b: Words, c: Words, d: Words, fresh: bool, totals: Counts) -> None:
    _add_widened(a, fresh, totals)
    _add_widened(b, fresh, pointer(totals, SHORT_LANES))
    _add_widened(c, fresh, pointer(totals, 2 * SHORT_LANES))
    _add_widened(d, fresh, pointer(totals, 3 * SHORT_LANES))
