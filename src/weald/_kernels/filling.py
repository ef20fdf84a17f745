"""Missing calls, drawn from the variant's observed ones.

Missingness marks the batch, and the batch often marks the cases, so any constant fill would let a tree
learn from it. A draw is keyed by seed, variant and sample.
"""

import numpy as np

from weald import _random
from weald._jit import device_function, kernel
from weald._kernels.arrays import Bytes, Int64s, Key
from weald._kernels.draws import below, draw
from weald._kernels.vectors import count_ones, lowest_one, pointer

_LOW_BITS = 0x5555555555555555
_MISSING_CODE = 255


def fill_key(seed: int) -> np.uint64:
    return np.uint64(_random.stream(seed, "missing calls"))


@kernel
def place_calls(
    calls: Bytes, variants: Int64s, places: Int64s, samples: int, key: Key, out: Bytes, out_words: Int64s
) -> None:
    """Copy each row of two-bit `calls`, which are those of `variants`, to its place in `out`, and fill it.

    A place of -1 skips the row. `out_words` is `out` seen as 64-bit words.
    """
    for row in range(len(calls)):
        if places[row] < 0:
            continue
        source, target = pointer(calls[row], 0), pointer(out[places[row]], 0)
        for i in range(calls.shape[1]):
            target[i] = source[i]
        for i in range(calls.shape[1], out.shape[1]):
            target[i] = 0
        packed, gaps = pointer(out_words[places[row]], 0), 0
        for i in range(out_words.shape[1]):
            gaps |= packed[i] & packed[i] >> 1
        if gaps & _LOW_BITS == 0:
            continue
        missing = ones = twos = 0
        for i in range(out_words.shape[1]):
            low, high = packed[i] & _LOW_BITS, packed[i] >> 1 & _LOW_BITS
            missing += count_ones(low & high)
            ones += count_ones(low & ~high)
            twos += count_ones(high & ~low)
        observed, variant_key = samples - missing, draw(key, variants[row])
        zeros = observed - ones - twos
        for i in range(out_words.shape[1]):
            gaps = packed[i] & packed[i] >> 1 & _LOW_BITS
            while gaps:
                bit = lowest_one(gaps)
                rank = below(variant_key, 32 * i + bit // 2, observed)
                call = np.int64(rank >= zeros) + (rank >= zeros + ones) if observed else 0
                packed[i] ^= (3 ^ call) << bit
                gaps &= gaps - 1


@device_function
def fill_row(codes: Bytes, counts: Int64s, key: Key, variant: int) -> None:
    """Fill, in place, a variant that holds a byte for each sample. It spoils `counts`, one for each code."""
    for code in range(1, _MISSING_CODE):
        counts[code] += counts[code - 1]
    observed, variant_key = counts[_MISSING_CODE - 1], draw(key, variant)
    for sample in range(len(codes)):
        if codes[sample] == _MISSING_CODE:
            rank, code = below(variant_key, sample, observed), 0
            while observed and counts[code] <= rank:
                code += 1
            codes[sample] = code


@kernel
def fill_codes(codes: Bytes, variants: Int64s, key: Key) -> None:
    """`fill_row` for each of `variants`."""
    counts = np.empty(_MISSING_CODE + 1, np.int64)
    for row in range(len(codes)):
        counts[:] = 0
        for code in codes[row]:
            counts[code] += 1
        if counts[_MISSING_CODE]:
            fill_row(codes[row], counts, key, variants[row])
