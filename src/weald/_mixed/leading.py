"""The directions along which a kinship from calls is large: those of linkage, families and ancestry."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from weald._blas import one_blas_thread
from weald._mixed.components import Components
from weald._mixed.genome import Genome
from weald._random import random_signs

_EIGENVECTORS, _FEWEST_EIGENVECTORS, _POWER_STEPS = 32, 2, 3
_FOLLOWED = 2.0  # the kinship along a vector, which is about 1 by chance
_CLEAR = 0.02  # of the kinship along a vector, which is more than a rough product gets wrong


class Leading:
    """The local `components`, and `eigenvectors` for each half of the genome.

    `half_of` has 0 or 1 for each segment. The components find the eigenvectors roughly, and one pass improves
    them. That pass also shows what the components lack along them, such as families, which is added as
    further components (Nystrom's method).
    """

    def __init__(self, genome: Genome, pool: ThreadPoolExecutor) -> None:
        self._genome, segment_of, segments = genome, genome.segment_of, len(genome.segments.left_out)
        is_late = np.cumsum(np.bincount(segment_of, minlength=segments)) > len(segment_of) / 2
        is_late[0], is_late[segment_of.max()] = False, True
        self.half_of = is_late.astype(int)
        means, count = genome.variants.moments.means, min(_EIGENVECTORS, len(genome.genotypes) // 4)
        self.components = local = Components.of(genome.genotypes, means, segment_of, genome.resources, pool)
        uses = ((self.half_of != np.array([[0], [1]])) | (segments == 1)).repeat(count, axis=0)

        def roughly(vectors: np.ndarray) -> np.ndarray:
            return local.matmat(local.rmatmat(vectors) * uses[:, local.groups])

        vectors = np.tile(random_signs(count, local.samples), (2, 1))
        with one_blas_thread():
            for _ in range(_POWER_STEPS):
                vectors = np.vstack(_orthonormal_halves(roughly(vectors)))
            images = genome.operator.gram(vectors, uses, 1)
            lacking = list(map(_lacking, *(np.vsplit(own, 2) for own in (vectors, images, roughly(vectors)))))
            self._halves = _orthonormal_halves(images)
        local.append(np.vstack(lacking[:segments]), genome.segments.none)
        _ = local.whole_gram  # once, before the traits need it

    @cached_property
    def eigenvectors(self) -> list[np.ndarray]:
        """For each half of the genome, roughly the leading ones of the other half's kinship.

        They show families and ancestry, and none of that half's own linkage. Each costs a scan as much as a
        trait does, so a half takes only those that its own variants follow too.
        """
        genome, halves = self._genome, self._halves
        if len(self.half_of) == 1:
            return halves
        kept, count, squares = [], len(halves[0]), genome.variants.moments.squares
        for half, loads in enumerate(np.vsplit(genome.operator.rmatmat(np.vstack(halves), 1), 2)):
            own = self.half_of[genome.segment_of] == half
            values, turns = np.linalg.eigh(loads[:, own] @ loads[:, own].T / squares[own].sum())
            needed = max(int(np.sum(values > _FOLLOWED)), _FEWEST_EIGENVECTORS)
            kept.append(halves[half] if 2 * needed > count else turns.T[::-1][:needed] @ halves[half])
        return kept


def _orthonormal_halves(vectors: np.ndarray) -> list[np.ndarray]:
    return [np.linalg.qr(own.T)[0].T for own in np.vsplit(vectors, 2)]


def _lacking(vectors: np.ndarray, images: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Components that make up the difference between the `vectors`' true `images` and their `rough` ones."""
    values, turns = np.linalg.eigh(vectors @ (images - rough).T)
    along = np.vecdot(turns.T @ vectors, turns.T @ images)
    is_clear = values > np.maximum(_CLEAR * along, 1e-6 * np.abs(along).max())
    return (turns[:, is_clear] / np.sqrt(values[is_clear])).T @ (images - rough)
