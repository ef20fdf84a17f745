"""Whether the missing calls follow the trait.

Among relatives, a sample with filled calls is less like its family, however they are filled. A kernel or a
forest can learn that, and with it the batch. Additive effects cannot.
"""

import numpy as np

from weald._genetics.linkage import evenly
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE
from weald._random import draw, permutation, stream

_VARIANTS, _SHUFFLES, _CELLS = 4000, 100, 1 << 22
_DEVIATIONS = 5  # about one trait in 200 passes this by chance


def follow_missing_calls(misses: np.ndarray, genotypes: Genotypes) -> bool:
    """A score test of GBLUP's `misses` [samples, outputs] on all the missing calls, against shuffled ones."""
    samples, missing = len(genotypes), genotypes.stats().missing
    variants = evenly(np.flatnonzero((missing > 1) & (missing < samples)), _VARIANTS)
    if not len(variants):
        return False
    orders = [permutation(draw(stream(0, "missing calls' test"), at), samples) for at in range(_SHUFFLES)]
    centred = (misses - misses.mean(axis=0)) / (np.abs(misses).max() or 1)
    vectors = np.hstack([centred, *(centred[order] for order in orders)]).astype(np.float32)
    sums = np.zeros(vectors.shape[1])
    for some in np.array_split(variants, -(-len(variants) // max(_CELLS // samples, 1))):
        sums += np.square((genotypes.codes(some) == MISSING_CODE).astype(np.float32) @ vectors).sum(axis=0)
    observed, *shuffled = sums.reshape(_SHUFFLES + 1, -1)
    return bool((observed > np.mean(shuffled, axis=0) + _DEVIATIONS * np.std(shuffled, axis=0)).any())
