"""Whether the training samples are related. If so, their accuracy will not hold for new families."""

import numpy as np

from weald._blas import one_blas_thread
from weald._genetics.kinship.matrix import KinshipVariants, kinship_matrix
from weald._genetics.linkage import evenly
from weald._genotypes.cohort import Genotypes
from weald._runtime.resources import Resources

CLOSE = 0.25
"""The correlation of half sibs' calls."""
NOTABLE = 0.1
"""With a smaller share of close relatives, a cohort counts as unrelated."""
_SAMPLES, _MARKERS, _FEWEST_MARKERS = 2000, 4000, 400


def correlations(kinship: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """Between some samples' centred calls and everyone's."""
    lengths = np.sqrt(np.maximum(kinship.diagonal(), 1e-9))
    return kinship[rows] / lengths[rows, None] / lengths


def nearest_relatives(kinship: np.ndarray) -> np.ndarray:
    nearest = []
    for rows in np.array_split(np.arange(len(kinship)), -(-len(kinship) // 256)):
        found = correlations(kinship, rows)
        found[np.arange(len(rows)), rows] = -np.inf
        nearest.append(found.argmax(axis=1))
    return np.concatenate(nearest)


def share_with_relatives(genotypes: Genotypes, resources: Resources) -> float | None:
    """Among the first samples, those with a close relative. None if the markers are too few to tell."""
    chosen = evenly(np.flatnonzero(genotypes.stats().maf >= 0.05), _MARKERS)
    if len(chosen) < _FEWEST_MARKERS:
        return None
    variants = KinshipVariants.of(genotypes[:_SAMPLES, chosen], resources.engine)
    if not variants.scale:
        return None
    with one_blas_thread():
        found = correlations(kinship_matrix(variants, resources), np.s_[:])
    np.fill_diagonal(found, 0)
    return float(np.mean(found.max(axis=1) >= CLOSE))


def families_by_kinship(kinship: np.ndarray) -> np.ndarray:
    """Numbers from 0. Each sample in turn that has no family yet founds one, with its close relatives."""
    families, count = np.full(len(kinship), -1), 0
    for sample in range(len(kinship)):
        if families[sample] < 0:
            families[(families < 0) & (correlations(kinship, np.s_[sample : sample + 1])[0] >= CLOSE)] = count
            families[sample], count = count, count + 1
    return families
