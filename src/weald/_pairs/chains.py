"""Neighbouring variants put in chains, in which each differs little from the one before.

Linked variants share most of their carriers. So the scan gets a variant's tables from those of the one that
it follows, by reading only the samples where the two differ. This saves time, and changes no count.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Int64s
from weald._kernels.vectors import count_ones
from weald._pairs.arrays import Ranked
from weald._pairs.calls import MOST_READERS, pieces_of, ranked

_NEIGHBOURS = 256
_COMPARED_WORDS = 32  # of the calls, to find the nearest variant
_LEAST_SAVING = 100  # samples, since differences take more parts than carriers do


class Chains(NamedTuple):
    """For each of the `variants`: the samples that the scan `reads`, and whether it `follows` another."""

    variants: np.ndarray
    reads: np.ndarray
    follows: np.ndarray


def chained(genotypes: Genotypes, variants: np.ndarray, threads: int) -> Chains:
    """`variants` are in the genome's order. The chains that read the fewest samples a variant come first."""

    def chain(piece: np.ndarray) -> np.ndarray:
        words, found = ranked(genotypes, piece)[0], np.empty((len(piece), 3), np.int64)
        sample = words[:, :: -(-words.shape[1] // _COMPARED_WORDS)].copy()
        for first in range(0, len(piece), _NEIGHBOURS):
            own = slice(first, first + _NEIGHBOURS)
            _chain(words[own], sample[own], np.empty((2, _NEIGHBOURS), np.int64), found[own])
            found[own, 0] = piece[own][found[own, 0]]
        return found

    with ThreadPoolExecutor(min(threads, MOST_READERS)) as pool:
        parts = pool.map(chain, pieces_of(variants, len(genotypes)))
        variants, reads, follows = np.vstack([np.empty((0, 3), np.int64), *parts]).T
    chains = np.cumsum(1 - follows) - 1
    order = np.argsort((np.bincount(chains, reads) / np.bincount(chains))[chains], kind="stable")
    return Chains(variants[order], reads[order], follows[order] == 1)


@inline
def _differences(first: Int64s, second: Int64s) -> int:
    """A sample counts twice if it moves from one list of carriers to the other."""
    count = 0
    for word in range(len(first)):
        count += count_ones(first[word] ^ second[word])
    return count


@kernel_no_alloc
def _chain(words: Ranked, sample: Ranked, room: Int64s, out: Int64s) -> None:
    """Go on to the nearest variant while that saves enough, and else start again from the rarest.

    Each row of `out` gets a variant, the samples to read for it, and 1 if it follows the one before.
    """
    left, carriers, last = room[0], room[1], 0
    for variant in range(len(words)):
        left[variant], carriers[variant] = variant, 0
        for word in words[variant]:
            carriers[variant] += count_ones(word)
    for done in range(len(words)):
        count, nearest, rarest, least = len(words) - done, 0, 0, 1 << 62
        for at in range(count):
            distance = _differences(sample[left[at]], sample[last])
            if distance < least:
                nearest, least = at, distance
            if carriers[left[at]] < carriers[left[rarest]]:
                rarest = at
        reads = _differences(words[left[nearest]], words[last])
        follows = done > 0 and (reads == 0 or reads + _LEAST_SAVING < carriers[left[nearest]])
        chosen = nearest if follows else rarest
        last, left[chosen] = left[chosen], left[count - 1]
        out[done, 0], out[done, 1], out[done, 2] = last, reads if follows else carriers[last], follows
