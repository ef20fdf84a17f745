"""The squared correlation of two variants, by counting bits.

A variant becomes two planes of bits, and its calls are read as -1, 0 and 1:

    call       0   1   2   missing
    outer      1   0   1   0
    high       0   0   1   1

A product of two calls is then 0 unless both are `outer`, and negative where their `high` bits differ.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._genotypes.cohort import Genotypes
from weald._jit import device_function, inline, kernel
from weald._kernels.arrays import Pointer
from weald._kernels.vectors import count_ones, load_words, ones_in_words, pointer, word_sum
from weald._kernels.vectors import words as spread
from weald._linalg.centring import rounded

CONTIG_SHIFT = 42
_EVEN_BITS = np.uint64(0x5555555555555555)
_ONE = np.uint64(1)
_SAMPLES_A_WORD = 64


class Planes(NamedTuple):
    """`bits` is uint64 [variants, 2, words]. `sums` is int64 [variants, 3]: calls, sum and squares."""

    bits: np.ndarray
    sums: np.ndarray

    def part(self, start: int, stop: int | None = None) -> "Planes":
        return Planes(self.bits[start:stop], self.sums[start:stop])


def places(variants: pa.Table) -> np.ndarray:
    """A number for each variant that orders it along its contig, and keeps the contigs far apart."""
    contigs = pc.dictionary_encode(variants["chrom"].combine_chunks()).indices.to_numpy().astype(np.int64)
    return (contigs << CONTIG_SHIFT) + variants["pos"].to_numpy().clip(0, 1 << (CONTIG_SHIFT - 1))


def evenly(variants: np.ndarray, most: int) -> np.ndarray:
    """No more than `most` of them, evenly spaced."""
    return variants if len(variants) <= most else variants[np.arange(most) * len(variants) // max(most, 1)]


def planes(calls: np.ndarray, genotypes: Genotypes) -> Planes:
    """Rows of `genotypes.calls` as planes. Dosages and polyploid calls are rounded to three levels."""
    samples = genotypes.shape[0]
    words = -(-samples // _SAMPLES_A_WORD)
    result = Planes(np.empty((len(calls), 2, words), np.uint64), np.empty((len(calls), 3), np.int64))
    _split(rounded(calls, genotypes), samples, *result)
    return result


@kernel
def _split(packed: np.ndarray, samples: int, bits: np.ndarray, sums: np.ndarray) -> None:
    """Two words of calls interleave into one word of each plane. Spare places count as missing."""
    words, width = bits.shape[2], packed.shape[1]
    padded = np.full(16 * words, 255, np.uint8)
    pairs = padded.view(np.uint64)
    spare = (255 << 2 * (samples - 4 * (width - 1))) & 255
    for variant in range(len(packed)):
        row = packed[variant]
        for byte in range(width):
            padded[byte] = row[byte]
        padded[width - 1] |= spare
        outers, highs = bits[variant, 0], bits[variant, 1]
        missing = twos = squares = 0
        for word in range(words):
            first, second = pairs[2 * word], pairs[2 * word + 1]
            outer = ~(first & _EVEN_BITS | (second & _EVEN_BITS) << _ONE)
            high = first >> _ONE & _EVEN_BITS | second & ~_EVEN_BITS
            outers[word], highs[word] = outer, high
            missing += count_ones(high & ~outer)
            twos += count_ones(high & outer)
            squares += count_ones(outer)
        sums[variant, 0] = _SAMPLES_A_WORD * words - missing
        sums[variant, 1] = 2 * twos - squares
        sums[variant, 2] = squares


@inline
def _lost(one: np.ndarray, other: np.ndarray) -> tuple[int, int, int]:
    """What `one` loses from each of its sums when the samples that `other` lacks are left out."""
    calls = twos = squares = 0
    for word in range(one.shape[1]):
        gone, outer, high = other[1, word] & ~other[0, word], one[0, word], one[1, word]
        calls += count_ones(gone & (outer | ~high))
        twos += count_ones(gone & outer & high)
        squares += count_ones(gone & outer)
    return calls, 2 * twos - squares, squares


@inline
def _products(a: Pointer, b: Pointer, words: int) -> int:
    """The sum of the products of two variants' calls."""
    outer = opposite = spread(0)
    for word in range(0, words - 7, 8):
        both = load_words(a, word) & load_words(b, word)
        differ = load_words(a, words + word) ^ load_words(b, words + word)
        outer, opposite = outer + ones_in_words(both), opposite + ones_in_words(both & differ)
    total = word_sum(outer - opposite - opposite)
    for word in range(words & ~7, words):
        both = a[word] & b[word]
        total += count_ones(both) - 2 * count_ones(both & (a[words + word] ^ b[words + word]))
    return total


@inline
def _highest_products(a_high: int, a_low: int, b_high: int, b_low: int, samples: int) -> int:
    """The most that `_products` can be, given how many calls are 1 and -1: both sorted the same way."""
    clashes = max(a_high + b_low - samples, 0) + max(a_low + b_high - samples, 0)
    return min(a_high, b_high) + min(a_low, b_low) - clashes


@inline
def _is_linked(a: Pointer, a_sums: Pointer, b: Pointer, b_sums: Pointer, words: int, r2: float) -> bool:
    """For two variants with every call. Frequencies that differ enough answer without reading the calls."""
    n, a_sum, b_sum = a_sums[0], a_sums[1], b_sums[1]
    bar = r2 * (float(n * a_sums[2] - a_sum * a_sum) * float(n * b_sums[2] - b_sum * b_sum))
    a_high, a_low, b_high, b_low = (
        a_sums[2] + a_sum >> 1,
        a_sums[2] - a_sum >> 1,
        b_sums[2] + b_sum >> 1,
        b_sums[2] - b_sum >> 1,
    )
    most = n * _highest_products(a_high, a_low, b_high, b_low, n) - a_sum * b_sum
    least = -n * _highest_products(a_high, a_low, b_low, b_high, n) - a_sum * b_sum
    furthest = float(max(most, -least))
    if furthest * furthest <= bar:
        return False
    covariance = float(n * _products(a, b, words) - a_sum * b_sum)
    return covariance * covariance > bar


@device_function
def _r2(
    a: np.ndarray, a_sums: np.ndarray, b: np.ndarray, b_sums: np.ndarray, samples: int
) -> tuple[float, float]:
    """The squared correlation over the samples that both have, as a numerator and a denominator."""
    products = _products(pointer(a, 0), pointer(b, 0), a.shape[1])
    count, a_sum, a_squares, b_sum, b_squares = a_sums[0], a_sums[1], a_sums[2], b_sums[1], b_sums[2]
    if b_sums[0] < samples:
        calls, total, squares = _lost(a, b)
        count, a_sum, a_squares = count - calls, a_sum - total, a_squares - squares
    if a_sums[0] < samples:
        _, total, squares = _lost(b, a)
        b_sum, b_squares = b_sum - total, b_squares - squares
    covariance = float(count * products - a_sum * b_sum)
    variances = float(count * a_squares - a_sum * a_sum) * float(count * b_squares - b_sum * b_sum)
    return covariance * covariance, variances


@kernel
def r2_with(lead: Planes, others: Planes, wanted: np.ndarray, samples: int, out: np.ndarray) -> None:
    """Give `out` the r² of each `wanted` variant with the lead, which is 0 where either is constant."""
    for variant in range(len(wanted)):
        if wanted[variant]:
            shared, whole = _r2(
                lead.bits[0], lead.sums[0], others.bits[variant], others.sums[variant], samples
            )
            out[variant] = shared / whole if whole else 0.0


@kernel
def prune(
    bits: np.ndarray, sums: np.ndarray, place: np.ndarray, kept: int, samples: int, r2: float, window: int
) -> np.ndarray:
    """Mark those to keep: the first `kept`, then each that is linked to no kept one within `window`."""
    keep = np.zeros(len(bits), np.bool_)
    chosen = np.empty(len(bits), np.int64)
    count, words = 0, bits.shape[2]
    for variant in range(len(bits)):
        free = True
        if variant >= kept:
            for back in range(count - 1, -1, -1):
                other = chosen[back]
                if abs(place[other] - place[variant]) > window:
                    continue
                if sums[variant, 0] == sums[other, 0] == samples:
                    a, b = pointer(bits, 2 * words * variant), pointer(bits, 2 * words * other)
                    free = not _is_linked(
                        a, pointer(sums, 3 * variant), b, pointer(sums, 3 * other), words, r2
                    )
                else:
                    shared, whole = _r2(bits[variant], sums[variant], bits[other], sums[other], samples)
                    free = not shared > r2 * whole
                if not free:
                    break
        if free:
            keep[variant] = True
            chosen[count] = variant
            count += 1
    return keep
