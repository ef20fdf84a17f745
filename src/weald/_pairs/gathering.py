"""Pairs of variants gathered into pairs of loci, each under the pair that scores best."""

from collections.abc import Iterator

import numpy as np

from weald._genetics.linkage import places, planes, r2_with
from weald._genotypes.cohort import Genotypes
from weald._pairs.calls import pieces_of
from weald._pairs.cells import cells_of, scores_of


class Gathering:
    """A pair has its variants in the genome's order. `strong` is the score of a significant one."""

    def __init__(
        self, genotypes: Genotypes, values: np.ndarray, window: int, r2: float, strong: float
    ) -> None:
        self._genotypes, self._values, self._strong = genotypes, values, strong
        self._window, self._least_r2 = window, r2

    def leads(self, pairs: np.ndarray, scores: np.ndarray) -> Iterator[int]:
        """From the top down, a pair that no other has taken is a lead. This yields its row."""
        place, is_free = places(self._genotypes.variants)[pairs], np.isfinite(scores)
        by_place = np.argsort(place[:, 0], kind="stable")
        firsts = place[by_place, 0]
        for lead in np.lexsort((pairs[:, 1], pairs[:, 0], -scores)).tolist():
            if not is_free[lead]:
                continue
            yield lead
            is_free[lead] = False
            start, stop = firsts.searchsorted(place[lead, 0] + np.array([-self._window, self._window + 1]))
            near = by_place[start:stop]
            near = near[is_free[near] & (np.abs(place[near, 1] - place[lead, 1]) <= self._window)]
            if len(near):
                is_taken = self._is_linked(pairs[lead], pairs[near])
                if scores[lead] >= self._strong and not is_taken.all():
                    rest = near[~is_taken]
                    is_taken[~is_taken] = self._is_explained(pairs[lead], pairs[rest], scores[rest])
                is_free[near[is_taken]] = False

    def _is_linked(self, lead: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each variant of a pair is linked to another of the lead's, one way round or the other."""
        genotypes = self._genotypes
        variants, rows = np.unique(others.ravel(), return_inverse=True)
        r2 = np.empty((2, len(variants)))
        for piece in pieces_of(np.arange(len(variants)), len(genotypes)):
            both = np.append(lead, variants[piece])
            bits, own = planes(genotypes.select(variants=both).calls(0, len(both)), genotypes), r2[:, piece]
            for end in range(2):
                found = np.empty(len(piece))
                r2_with(bits.part(end), bits.part(2), np.ones(len(piece), bool), len(genotypes), found)
                own[end] = found
            r2[:, piece] = own
        linked = ((r2 > self._least_r2) | (variants == lead[:, None]))[:, rows.reshape(-1, 2)]
        return linked[0, :, 0] & linked[1, :, 1] | linked[0, :, 1] & linked[1, :, 0]

    def _is_explained(self, lead: np.ndarray, others: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """A strong interaction also shows in neighbours that are barely linked to it.

        Those lose most of their score, and any significance, once the lead's cells are taken out.
        """
        (cells,) = cells_of(self._genotypes, lead[None])
        means = np.bincount(cells, self._values) / np.maximum(np.bincount(cells), 1)
        left = scores_of(self._genotypes, others, self._values - means[cells])
        return left < np.minimum(self._strong, scores / 2)
