"""Linked variants gathered under a lead, and the family-wise significance of each such locus."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weald._genetics.linkage import CONTIG_SHIFT, Planes, places, planes, r2_with
from weald._genotypes.cohort import Genotypes

R2 = 0.1
WINDOW = 500_000
MOST_NEIGHBOURS = 10_000  # on each side of a lead
CANDIDATES = 5_000
_CACHE_BYTES = 160 << 20
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Loci:
    """One entry a locus, the best first: its `lead` variant, its span, and how many variants it has.

    For each variant, `locus_of` gives its locus (or -1), and `r2` its linkage with that locus's lead.
    """

    lead: np.ndarray
    start: np.ndarray
    end: np.ndarray
    size: np.ndarray
    locus_of: np.ndarray
    r2: np.ndarray

    def __len__(self) -> int:
        return len(self.lead)

    def least(self, values: np.ndarray) -> np.ndarray:
        """The least of each locus's values, leaving NaN out."""
        least, members = np.full(len(self), np.nan), self.locus_of >= 0
        np.fmin.at(least, self.locus_of[members], values[members])
        return least


def genome_p(scores: np.ndarray, null_highest: Sequence[float] | np.ndarray) -> np.ndarray:
    """The share of traits, the real one among them, whose best score is as high (Westfall and Young)."""
    nulls = np.sort(null_highest)
    return (1 + len(nulls) - np.searchsorted(nulls, scores)) / (1 + len(nulls))


class Linkage:
    """Gathers loci on one cohort. It remembers calls, up to a share of `memory`."""

    def __init__(
        self, genotypes: Genotypes, memory: int | None = None, window: int = WINDOW, r2: float = R2
    ) -> None:
        self._genotypes, self._window, self.least_r2 = genotypes, window, r2
        place = places(genotypes.variants)
        self._order = np.argsort(place, kind="stable")  # everything below counts variants in this order
        self._places = place[self._order]
        self._positions = genotypes.variants["pos"].to_numpy()[self._order]
        row_bytes = genotypes.shape[0] // 4 + 40
        self._step = min(max(_BLOCK_BYTES // row_bytes, 16), 1024)
        budget = _CACHE_BYTES if memory is None else min(_CACHE_BYTES, memory // 4)
        self._capacity = max(budget // (self._step * row_bytes), 2)
        self._cache: OrderedDict[int, Planes] = OrderedDict()

    def gather(
        self, scores: np.ndarray, significant: np.ndarray | None = None, candidates: int = CANDIDATES
    ) -> Loci:
        """From the top down, a variant that no locus has leads a new one, and takes those linked to it.

        The leads are found among the `significant` variants, and the best `candidates` that score above 0. A
        lead that is not significant takes none that is, so each of those ends in a significant locus.
        """
        scores = scores[self._order]
        significant = np.zeros(len(scores), bool) if significant is None else significant[self._order]
        owners, r2 = np.full(len(scores), -1, np.int32), np.full(len(scores), np.nan, np.float32)
        for lead in self._candidates(scores, significant, candidates).tolist():
            if owners[lead] < 0:
                near = self._near(lead, self._window)
                found = self._r2(lead, near, (owners[near] < 0) & (significant[lead] | ~significant[near]))
                taken = np.flatnonzero(found > self.least_r2)
                owners[near][taken], r2[near][taken] = lead, found[taken]
                owners[lead], r2[lead] = lead, 1
        members = np.flatnonzero(owners >= 0)
        leads, first, locus, sizes = np.unique(
            owners[members], return_index=True, return_inverse=True, return_counts=True
        )
        last = np.zeros(len(leads), np.int64)
        np.maximum.at(last, locus, members)
        ranked = np.argsort(-scores[leads], kind="stable")
        locus_of = np.full(len(scores), -1, np.int32)
        locus_of[self._order[members]], r2[self._order] = np.argsort(ranked)[locus], r2.copy()
        start, end = self._positions[members[first[ranked]]], self._positions[last[ranked]]
        return Loci(self._order[leads[ranked]], start, end, sizes[ranked], locus_of, r2)

    def around(self, variant: int, window: int) -> tuple[np.ndarray, np.ndarray]:
        """The variants within `window` of one, and the r² of each with it."""
        lead = int(np.flatnonzero(self._order == variant)[0])
        near = self._near(lead, window)
        return self._order[near], self._r2(lead, near, np.ones(near.stop - near.start, bool))

    def _candidates(self, scores: np.ndarray, significant: np.ndarray, count: int) -> np.ndarray:
        """The variants that may lead. Contigs are independent, so each is finished while cached."""
        count = min(count, len(scores))
        top = np.flatnonzero((scores >= np.partition(scores, -count)[-count]) & (scores > 0))
        top = np.union1d(top[np.argsort(-scores[top], kind="stable")[:count]], np.flatnonzero(significant))
        return top[np.lexsort((-scores[top], self._places[top] >> CONTIG_SHIFT))]

    def _near(self, lead: int, window: int) -> slice:
        start, stop = self._places.searchsorted(self._places[lead] + np.array([-window, window + 1])).tolist()
        return slice(max(start, lead - MOST_NEIGHBOURS), min(stop, lead + MOST_NEIGHBOURS + 1))

    def _r2(self, lead: int, near: slice, wanted: np.ndarray) -> np.ndarray:
        step, found = self._step, np.zeros(len(wanted))
        own = self._block(lead // step).part(lead % step)
        for base in range(near.start - near.start % step, near.stop, step):
            part = slice(max(base - near.start, 0), base + step - near.start)
            others = self._block(base // step).part(max(near.start - base, 0))
            r2_with(own, others, wanted[part], len(self._genotypes), found[part])
        return found

    def _block(self, number: int) -> Planes:
        if number not in self._cache:
            if len(self._cache) == self._capacity:
                self._cache.popitem(last=False)
            calls = self._read(self._order[number * self._step : (number + 1) * self._step])
            self._cache[number] = planes(calls, self._genotypes)
        self._cache.move_to_end(number)
        return self._cache[number]

    def _read(self, variants: np.ndarray) -> np.ndarray:
        if (np.diff(variants) == 1).all():
            return self._genotypes.calls(int(variants[0]), int(variants[-1]) + 1)
        return self._genotypes.select(variants=variants).calls(0, len(variants))
