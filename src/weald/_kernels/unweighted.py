"""The counting kernel for samples that all weigh one, which lets a group hold sixteen of them."""

from typing import Any

from weald._jit import device_function, inline
from weald._kernels.adders import add_four, add_pair, add_pairs
from weald._kernels.arrays import Block, ByteCounts, Pointer, Words
from weald._kernels.planes import store_eight
from weald._kernels.sample_lists import OFFSET_UNIT
from weald._kernels.transposing import transpose_bits
from weald._kernels.vectors import LINE, int64, load_words, noinline, pointer, words

GROUP = 16
MOST_GROUPS = 255 // GROUP  # so that a count fits a byte


@inline
def _add_lines(total: Words, block: Block, offsets: Pointer, at: int) -> Any:
    return add_four(
        total,
        load_words(block, int64(offsets[at]) * OFFSET_UNIT),
        load_words(block, int64(offsets[at + 1]) * OFFSET_UNIT),
        load_words(block, int64(offsets[at + 2]) * OFFSET_UNIT),
        load_words(block, int64(offsets[at + 3]) * OFFSET_UNIT),
    )


@device_function
def count_groups(block: Block, offsets: Pointer, groups: int, out: ByteCounts) -> None:
    """Count the lines at `GROUP` times `groups` offsets. Bit j of a line's byte b goes to `out[64j + b]`."""
    noinline()
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = words(0)
    for _ in range(groups):
        p0, a = _add_lines(p0, block, offsets, 0)
        p0, b = _add_lines(p0, block, offsets, 4)
        p1, first = add_pairs(p1, a, b)
        p0, a = _add_lines(p0, block, offsets, 8)
        p0, b = _add_lines(p0, block, offsets, 12)
        p1, second = add_pairs(p1, a, b)
        p2, pair = add_pairs(p2, first, second)
        p3, carry = add_pair(p3, pair)
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
        offsets = pointer(offsets, GROUP)
    store_eight(out, 0, LINE, transpose_bits((p0, p1, p2, p3, p4, p5, p6, p7)))
