"""Kernels for sums of products of two samples' calls.

The counting kernel is turned on its side. A block is 256 samples, and a line is one variant's two-bit calls
of them, just as they are packed. A sample's list names the variants at which it carries the minor allele, so
counting that list gives its products with 256 samples at once, and most calls are never read.
"""

import numpy as np

from weald._jit import kernel, kernel_no_alloc
from weald._kernels.arrays import Bytes, Floats, Int32s, Int64s, Members, Planes
from weald._kernels.counting import count_list
from weald._kernels.expanding import Singles
from weald._kernels.planes import BLOCK
from weald._kernels.sample_lists import MAX_WEIGHT, WEIGHT_BITS, write_list
from weald._kernels.vectors import LANES, LINE, floats, load_floats, load_ints, lowest_one, pointer, store

_LOW_BITS = 0x5555555555555555


@kernel
def lay_out_lines(calls: Bytes, flipped: np.ndarray, samples: int, lines: Int64s, gaps: Int64s) -> None:
    """Fill `lines` [blocks, variants + 1, 8] with counts of the minor allele, which is REF where `flipped`.

    A missing call becomes 0, and sets its low bit in `gaps`, which has the same shape.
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
    lines[:, len(calls)] = 0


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
def add_products(
    planes: Planes,
    variants: int,
    carried: Members,
    lengths: Int64s,
    room: tuple[np.ndarray, ...],
    out: Int32s,
) -> None:
    """Add to `out` [256, 256 * blocks] the products of the listed samples with those of each block.

    Within a block, the product with sample 4b + q goes to column 64q + b.
    `room` is for the lists [256, many], two spare lists [2, many], counts in bytes, and counts in integers.
    """
    lists, spare, parts, counts = room
    halves, totals = (pointer(spare[0], 0), pointer(spare[1], 0)), pointer(counts, 0)
    for sample in range(BLOCK):
        own = pointer(carried[sample], 0)
        write_list(own, own, lengths[sample], MAX_WEIGHT, variants, pointer(lists[sample], 0), halves)
    for block in range(out.shape[1] // BLOCK):
        for sample in range(BLOCK):
            count_list(
                pointer(planes[block], 0),
                pointer(lists[sample], 0),
                (0, 192),
                True,
                pointer(parts, 0),
                totals,
            )
            row = pointer(out[sample], block * BLOCK)
            for at in range(0, BLOCK, LANES):
                low = pointer(totals, at + at // LINE * LINE)  # a call has a low bit, and then a high one
                high = load_ints(low, LINE)
                store(row, at, load_ints(row, at) + load_ints(low, 0) + high + high)


@kernel_no_alloc
def sum_listed(listed: Members, lengths: Int64s, weights: Floats, out: Floats) -> None:
    """Add to each sample's `out` the `weights` of its listed variants, times its calls."""
    for sample in range(BLOCK):
        for at in range(lengths[sample]):
            out[sample] += weights[listed[sample, at] >> WEIGHT_BITS] * (listed[sample, at] & MAX_WEIGHT)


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
