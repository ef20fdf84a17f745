"""Significant pairs tested again, given the better ones.

A real interaction also shows in variants that long linkage or ancestry ties to it, far outside its loci.
"""

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._mixed.joint import JointModel
from weald._pairs.calls import FEWEST
from weald._pairs.cells import cells_of
from weald._pairs.testing.interaction import Tests, test_pairs

MOST_CONDITIONED = 10
_SAMPLES_A_COLUMN = 4


def test_in_turn(
    model: JointModel, genotypes: Genotypes, pairs: np.ndarray, level: float, threads: int
) -> Tests:
    """Test the pairs. Then, from the top down, a pair with p at `level` or less joins the `model`.

    The other such pairs are tested again, and each keeps the higher p.
    """
    tests = test_pairs(model, genotypes, pairs, threads)
    waiting = tests.order()
    for _ in range(MOST_CONDITIONED):
        waiting = waiting[np.lexsort((-tests.chi2[waiting], tests.p[waiting]))]
        waiting = waiting[tests.p[waiting] <= level]
        if len(waiting) < 2:
            break
        (cells,), waiting = cells_of(genotypes, pairs[waiting[:1]]), waiting[1:]
        trait = model.trait.with_columns(cells == np.flatnonzero(np.bincount(cells) >= FEWEST)[:, None])
        if _SAMPLES_A_COLUMN * trait.design.shape[1] > len(genotypes):
            break
        model.add_covariates(trait)
        again = test_pairs(model, genotypes, pairs[waiting], threads)
        p = np.nan_to_num(again.p, nan=1)  # nothing was left to test
        is_higher = p > tests.p[waiting]
        rows = waiting[is_higher]
        tests.p[rows], tests.chi2[rows] = p[is_higher], again.chi2[is_higher]
        tests.df[rows] = np.where(again.df > 0, again.df, tests.df[waiting])[is_higher]
    return tests
