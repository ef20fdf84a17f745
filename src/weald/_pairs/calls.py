"""Calls as the pairs need them: rounded to three genotypes, and numbered by how common each is.

A test of nine cells does not care what the genotypes are called. So in ranked calls a variant's commonest
genotype is 0, its next is 1 and its rarest 2. Only the *carriers*, who have 1 or 2, then need to be read.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import unpack
from weald._genotypes.source import MISSING_CALL
from weald._jit import kernel_no_alloc
from weald._kernels.arrays import Floats, Int32s
from weald._kernels.vectors import count_ones, lowest_one
from weald._linalg.centring import rounded_calls
from weald._pairs.arrays import Ranked

FEWEST = 5
"""The samples that a cell needs to count in a test."""
LOW_BITS = 0x5555555555555555
MOST_READERS = 4
"""Threads that read pieces of the calls at once."""
_PIECE_CALLS = 1 << 23


def codes_of(genotypes: Genotypes, variants: np.ndarray) -> np.ndarray:
    """The rounded calls as bytes [variants, samples], with 3 for a missing one."""
    return np.minimum(unpack(rounded_calls(genotypes, variants), len(genotypes)), MISSING_CALL)


def pieces_of(variants: np.ndarray, samples: int) -> Iterator[np.ndarray]:
    """As many variants at a time as stay in the processor's cache."""
    step = int(np.clip(_PIECE_CALLS // samples, 1, 4096))
    return (variants[start : start + step] for start in range(0, len(variants), step))


def ranked(genotypes: Genotypes, variants: np.ndarray) -> tuple[Ranked, np.ndarray]:
    """The ranked calls, and how many samples have each code [variants, 3].

    Missing calls become 0, and so does a genotype with too few samples to fill a cell.
    """
    samples = len(genotypes)
    words, counts = (
        np.zeros((len(variants), -(-samples // 32)), np.int64),
        np.empty((len(variants), 3), np.int32),
    )
    start = 0
    for piece in pieces_of(variants, samples):
        calls, own = rounded_calls(genotypes, piece), slice(start, start + len(piece))
        words[own].view(np.uint8)[:, : calls.shape[1]] = calls
        _rank(words[own], samples, counts[own])
        start += len(piece)
    return words, counts


def genotype_sums(
    genotypes: Genotypes, values: np.ndarray | None, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each genotype of the ranked calls: its samples, and their sum of `values`, if any."""
    counts, sums = np.empty((genotypes.shape[1], 3), np.int32), np.zeros((genotypes.shape[1], 3))

    def add_up(piece: np.ndarray) -> None:
        own = slice(piece[0], piece[-1] + 1)
        words, found = ranked(genotypes, piece)
        counts[own] = found
        if values is not None:
            _sum_carriers(words, values, sums[own])
            sums[own, 0] = values.sum() - sums[own, 1] - sums[own, 2]

    if values is not None and len(values) != len(genotypes):
        raise ValueError("there must be a value for each sample")
    with ThreadPoolExecutor(min(threads, MOST_READERS)) as pool:
        list(pool.map(add_up, pieces_of(np.arange(genotypes.shape[1]), len(genotypes))))
    return counts, sums


@kernel_no_alloc
def _sum_carriers(words: Ranked, values: Floats, sums: Floats) -> None:
    for variant in range(len(words)):
        ones = twos = 0.0
        for at in range(words.shape[1]):
            bits = words[variant, at]
            while bits:
                bit = lowest_one(bits)
                value = values[32 * at + (bit >> 1)]
                ones, twos, bits = ones + value * (1 - (bit & 1)), twos + value * (bit & 1), bits & bits - 1
        sums[variant, 1], sums[variant, 2] = ones, twos


@kernel_no_alloc
def _rank(words: Ranked, samples: int, counts: Int32s) -> None:
    """Rank calls in place. Of two genotypes that are as common, the one with fewer ALT alleles is first."""
    for variant in range(len(words)):
        row = words[variant]
        ones = twos = missing = 0
        for word in row:
            low, high = word & LOW_BITS, word >> 1 & LOW_BITS
            ones, twos = ones + count_ones(low & ~high), twos + count_ones(high & ~low)
            missing += count_ones(low & high)
        zeros = samples - ones - twos - missing
        of_zero = np.int64(ones > zeros) + (twos > zeros)
        of_one = np.int64(zeros >= ones) + (twos > ones)
        of_two = (3 - of_zero - of_one) * (twos >= FEWEST)
        of_zero, of_one = of_zero * (zeros >= FEWEST), of_one * (ones >= FEWEST)
        for code in range(1, 3):
            counts[variant, code] = (
                zeros * (of_zero == code) + ones * (of_one == code) + twos * (of_two == code)
            )
        counts[variant, 0] = samples - counts[variant, 1] - counts[variant, 2]
        for at in range(len(row)):
            low, high = row[at] & LOW_BITS, row[at] >> 1 & LOW_BITS
            row[at] = (LOW_BITS & ~(low | high)) * of_zero | (low & ~high) * of_one | (high & ~low) * of_two
        if samples % 32:
            row[-1] &= (1 << 2 * (samples % 32)) - 1
