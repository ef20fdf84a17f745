"""Whether the missing calls follow the trait.

Among relatives, a sample with filled calls is less like its family, however they are filled. A kernel or a
forest can learn that, and with it the batch. Additive effects cannot.
"""

import numpy as np

from weald._genetics.linkage import evenly
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE
from weald._inputs.cohort import Cohort
from weald._prediction.relatives import nearest_relatives
from weald._random import draw, permutation, stream

_VARIANTS, _SHUFFLES, _CELLS = 4000, 100, 1 << 22
_DEVIATIONS = 5  # about one trait in 200 passes this by chance
_FEWEST_FAMILIES, _BETWEEN_FAMILIES, _OVER_CHANCE = 10, 0.8, 4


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


def name_families(cohort: Cohort, kinship: np.ndarray) -> bool:
    """Whether whole families lack the same markers, as where only those that segregate were kept.

    The families are the user's, or PLINK's. They must be true ones, and not plates or sites under that name.
    """
    assert cohort.genotypes is not None
    named = cohort.genotypes.samples.families if cohort.families is None else cohort.families
    if named is None:
        return False
    _, families, sizes = np.unique(named, return_inverse=True, return_counts=True)
    if not _FEWEST_FAMILIES <= len(sizes) <= len(families) / 5:
        return False
    chance = np.sum((sizes / len(families)) ** 2)
    if np.mean(families[nearest_relatives(kinship)] == families) < _OVER_CHANCE * chance:
        return False
    variants = evenly(np.flatnonzero(cohort.genotypes.stats().missing), _CELLS // len(families))
    lacking = np.array(
        [np.bincount(families, own) for own in cohort.genotypes.codes(variants) == MISSING_CODE]
    )
    within, total = (
        lacking * (1 - lacking / sizes),
        lacking.sum(axis=1) * (1 - lacking.sum(axis=1) / len(families)),
    )
    return bool(within.sum() < (1 - _BETWEEN_FAMILIES) * total.sum())
