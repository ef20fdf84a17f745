"""Kernels for sums of products of two samples' calls.

The counting kernel is turned on its side. A block is 256 samples, and a line is one variant's two-bit calls
of them, just as they are packed. A sample's list names the variants at which it carries the minor allele, so
counting that list gives its products with 256 samples at once, and most calls are never read.
"""

import numpy as np

from weald._jit import inline, kernel, kernel_no_alloc
from weald._kernels.arrays import ByteCounts, Bytes, Counts, Floats, Int32s, Int64s, Members, Planes
from weald._kernels.counting import CANDIDATES
from weald._kernels.expanding import Singles
from weald._kernels.planes import BLOCK, transpose_words
from weald._kernels.sample_lists import PER_LINE, WEIGHT_BITS
from weald._kernels.shorts import SHORT_LANES, load_shorts, shorts, widen
from weald._kernels.unweighted import GROUP, MOST_GROUPS, count_groups
from weald._kernels.vectors import (
    LANES,
    LINE,
    count_ones,
    floats,
    load_floats,
    load_ints,
    lowest_one,
    pointer,
    store,
)

_LOW_BITS = 0x5555555555555555
_TILE = 64  # variants that are transposed together


@kernel
def lay_out_lines(calls: Bytes, flipped: np.ndarray, samples: int, lines: Int64s, gaps: Int64s) -> None:
    """Fill `lines` [blocks, lines, 8] with counts of the minor allele: REF where `flipped`.

    A missing call becomes 0, and sets its low bit in `gaps`, of the same shape. Lines left over are cleared.
    """
    words = np.zeros(8 * len(lines), np.int64)
    row, present = words.view(np.uint8), np.zeros(len(words), np.int64)
    for sample in range(samples):
        present[sample >> 5] |= 1 << 2 * (sample & 31)
    for variant in range(len(calls)):
        for byte in range(calls.shape[1]):
            row[byte] = calls[variant, byte]
        for at in range(len(words)):
            low, high = words[at] & present[at], words[at] >> 1 & present[at]
            twos = present[at] & ~(low | high) if flipped[variant] else high & ~low
            lines[at >> 3, variant, at & 7] = low & ~high | twos << 1
            gaps[at >> 3, variant, at & 7] = low & high
    for block in range(len(lines)):
        for variant in range(len(calls), lines.shape[1]):
            for word in range(8):
                lines[block, variant, word] = 0


@kernel_no_alloc
def list_carried(block: Int64s, variants: int, carried: Members, lengths: Int64s) -> None:
    """For each sample of one `block` [variants, 8], list in its row of `carried` the calls that are not 0."""
    for sample in range(BLOCK):
        lengths[sample] = 0
    for word in range(8):
        for variant in range(variants):
            calls = block[variant, word]
            bits = (calls | calls >> 1) & _LOW_BITS
            while bits:
                bit = lowest_one(bits)
                sample = 32 * word + (bit >> 1)
                carried[sample, lengths[sample]] = variant << WEIGHT_BITS | calls >> bit & 3
                lengths[sample] += 1
                bits &= bits - 1


@kernel_no_alloc
def list_by_sample(block: Int64s, variants: int, tiles: Int64s, lists: np.ndarray, groups: Int64s) -> None:
    """For each sample of one `block`, list the variants where it has 1, and then those where it has 2.

    A list is of lines' offsets, padded to whole `groups` [256, 2]. `tiles` is room for a block.
    """
    lines, words, out = pointer(block, 0), pointer(tiles, 0), pointer(lists, 0)
    for first in range(0, variants, _TILE):
        transpose_words(pointer(lines, 8 * first), 8, pointer(words, 8 * first))
    at = 0
    for bit in range(2 * BLOCK):
        own, start = pointer(words, 8 * (bit & 63) + (bit >> 6)), at
        for first in range(0, variants, _TILE):
            bits = own[8 * first]
            end = at + count_ones(bits)
            while at < end:  # in steps of eight, so that the number of steps is easier to foresee
                for i in range(8):
                    out[at + i], bits = (first + lowest_one(bits)) * PER_LINE, bits & bits - 1
                at += 8
            at = end
        for i in range(GROUP):
            out[at + i] = variants * PER_LINE
        groups[bit >> 1, bit & 1] = (at - start + GROUP - 1) // GROUP
        at = start + GROUP * groups[bit >> 1, bit & 1]


@inline
def _add_parts(parts: ByteCounts, ones: int, count: int, row: Counts) -> None:
    """The first parts are of the `ones`, and the rest count double."""
    for at in range(0, BLOCK, SHORT_LANES):
        own, total = (
            pointer(parts, at + at // LINE * LINE),
            shorts(0),
        )  # a call has a low bit, then a high one
        for part in range(count - 1, -1, -1):
            high = load_shorts(own, part * CANDIDATES + LINE)
            total = total + load_shorts(own, part * CANDIDATES) + high + high
            total = total + total if part == ones else total
        low, high = widen(total)
        store(row, at, load_ints(row, at) + low)
        store(row, at + LANES, load_ints(row, at + LANES) + high)


@kernel_no_alloc
def add_products(planes: Planes, lists: np.ndarray, groups: Int64s, parts: Bytes, out: Int32s) -> None:
    """Add to `out` [256, 256 * blocks] the products of the listed samples with those of each block.

    Within a block, the product with sample 4b + q goes to column 64q + b. `parts` is room to count in.
    """
    for block in range(out.shape[1] // BLOCK):
        lines, listed = pointer(planes[block], 0), pointer(lists, 0)
        for sample in range(BLOCK):
            count = ones = 0
            for call in range(2):
                ones = count
                for done in range(0, groups[sample, call], MOST_GROUPS):
                    some = min(groups[sample, call] - done, MOST_GROUPS)
                    count_groups(lines, listed, some, pointer(parts, count * CANDIDATES))
                    listed, count = pointer(listed, GROUP * some), count + 1
            _add_parts(pointer(parts, 0), ones, count, pointer(out[sample], block * BLOCK))


@kernel_no_alloc
def add_weighted(block: Bytes, weights: Floats, out: Floats) -> None:
    """Add to `out` the calls of one `block` times their `weights`, in the order of `add_products`."""
    calls, sums = pointer(block, 0), pointer(out, 0)
    for variant in range(0, len(weights), 2):
        one, other = weights[variant], weights[min(variant + 1, len(weights) - 1)]  # an empty line follows
        for byte in range(LINE):
            first, second = calls[variant * LINE + byte], calls[variant * LINE + LINE + byte]
            for q in range(4):
                total = sums[q * LINE + byte] + one * np.int32(first >> 2 * q & 3)
                sums[q * LINE + byte] = total + other * np.int32(second >> 2 * q & 3)


@kernel_no_alloc
def add_listed_rows(listed: Members, lengths: Int64s, rows: Singles, out: Singles) -> None:
    """Add to each sample's row of `out` [256, 256] the `rows` [variants, 256] of its listed variants."""
    for start in range(0, BLOCK, 4 * LANES):
        for sample in range(BLOCK):
            a = b = c = d = floats(0)
            for at in range(lengths[sample]):
                row = pointer(rows, np.int64(listed[sample, at] >> WEIGHT_BITS) * BLOCK + start)
                a, b = a + load_floats(row, 0), b + load_floats(row, LANES)
                c, d = c + load_floats(row, 2 * LANES), d + load_floats(row, 3 * LANES)
            own = pointer(out, sample * BLOCK + start)
            store(own, 0, load_floats(own, 0) + a)
            store(own, LANES, load_floats(own, LANES) + b)
            store(own, 2 * LANES, load_floats(own, 2 * LANES) + c)
            store(own, 3 * LANES, load_floats(own, 3 * LANES) + d)
