"""A quick look at ancestry, for the warnings and the report."""

import math
from dataclasses import dataclass

import numpy as np

from weald._blas import one_blas_thread
from weald._errors import InputError
from weald._genetics.linkage import evenly
from weald._genetics.pca.components import principal_components
from weald._genotypes.chromosomes import autosomal
from weald._genotypes.cohort import Genotypes
from weald.imru import SequentialEngine

_SKETCH_VARIANTS = 1_000  # in each half of the genome
_SKETCH_COMPONENTS = 6


@dataclass(frozen=True)
class Ancestry:
    """A rough view, from a thinned set of variants. Both arrays have a row a sample.

    `components` are the first two, for a plot. `shared` are the directions that both halves of the genome
    show, and may be none. A single linked region can make a component, but not in both halves.
    """

    components: np.ndarray
    shared: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Ancestry":
        return Ancestry(self.components[rows], self.shared[rows])


def sketch_ancestry(genotypes: Genotypes, maf: np.ndarray) -> Ancestry | None:
    """None where there are too few samples or common variants to tell."""
    samples = genotypes.shape[0]
    chosen = evenly(np.flatnonzero(autosomal(genotypes) & (maf >= 0.05)), 2 * _SKETCH_VARIANTS)
    count = min(_SKETCH_COMPONENTS, samples // 20, len(chosen) // 8)
    if count < 2:
        return None
    try:
        with SequentialEngine() as engine:
            first, second = (
                principal_components(genotypes.select(variants=half), count, engine, r2=1, rounds=3)
                for half in np.array_split(chosen, 2)
            )
    except InputError:  # the genotypes vary in too few directions
        return None
    with one_blas_thread():
        both = np.hstack([half.scores * np.sqrt(half.eigenvalues) for half in (first, second)])
        left, agreement, right = np.linalg.svd(first.scores.T @ second.scores)
        shared = first.scores @ left + second.scores @ right.T
        beyond_chance = agreement > max(0.25, 2.5 * math.sqrt(count / samples))
        return Ancestry(np.linalg.svd(both, full_matrices=False)[0][:, :2], shared[:, beyond_chance])
