"""Linked variants gathered under a lead, and the family-wise significance of each such locus."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from weald._genetics.linkage import CONTIG_SHIFT, Planes, claim, places, planes
from weald._genotypes.cohort import Genotypes, variant_names

R2 = 0.1
WINDOW = 500_000
MOST_NEIGHBOURS = 10_000  # on each side of a lead
CANDIDATES = 5_000
_CACHE_BYTES = 160 << 20
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Loci:
    """One entry a locus, highest first: its `lead` variant, its span, and how many variants it has.

    A locus has its lead's `importance`. A sum would favour long blocks, whose variants are drawn as
    candidates far more often than a lone one. `locus_of` gives each variant's locus, or -1.
    """

    lead: np.ndarray
    start: np.ndarray
    end: np.ndarray
    size: np.ndarray
    importance: np.ndarray
    locus_of: np.ndarray

    def __len__(self) -> int:
        return len(self.lead)

    def table(self, genotypes: Genotypes) -> pa.Table:
        """The columns that every loci file starts with."""
        leads = genotypes.variants.take(self.lead)
        return pa.table(
            {
                "variant": variant_names(leads),
                "chrom": leads["chrom"],
                "pos": leads["pos"],
                "start": self.start,
                "end": self.end,
                "importance": self.importance,
            }
        )


def genome_p(importance: np.ndarray, null_highest: Sequence[float] | np.ndarray) -> np.ndarray:
    """The share of runs, the real one among them, whose best locus is as high (Westfall and Young)."""
    nulls = np.sort(null_highest)
    return (1 + len(nulls) - np.searchsorted(nulls, importance)) / (1 + len(nulls))


class Linkage:
    """Gathers loci on one cohort. Keep it between refits: it remembers calls, up to a share of `memory`."""

    def __init__(self, genotypes: Genotypes, memory: int | None = None) -> None:
        self._genotypes = genotypes
        place = places(genotypes.variants)
        self._order = np.argsort(place, kind="stable")  # everything below counts variants in this order
        self._places = place[self._order]
        self._positions = genotypes.variants["pos"].to_numpy()[self._order]
        row_bytes = genotypes.shape[0] // 4 + 40
        self._step = min(max(_BLOCK_BYTES // row_bytes, 16), 1024)
        budget = _CACHE_BYTES if memory is None else min(_CACHE_BYTES, memory // 4)
        self._capacity = max(budget // (self._step * row_bytes), 2)
        self._cache: OrderedDict[int, Planes] = OrderedDict()

    def gather(self, importance: np.ndarray) -> Loci:
        """From the top down, a variant that no locus has leads a new one, and takes those linked to it."""
        scores = importance[self._order]
        owners = np.full(len(scores), -1, np.int64)
        for lead in self._candidates(scores).tolist():
            if owners[lead] < 0:
                self._claim(lead, owners)
        members = np.flatnonzero(owners >= 0)
        leads, first, locus, sizes = np.unique(
            owners[members], return_index=True, return_inverse=True, return_counts=True
        )
        last = np.zeros(len(leads), np.int64)
        np.maximum.at(last, locus, members)
        ranked = np.argsort(-scores[leads], kind="stable")
        locus_of = np.full(len(scores), -1, np.int32)
        locus_of[self._order[members]] = np.argsort(ranked)[locus]
        start, end = self._positions[members[first[ranked]]], self._positions[last[ranked]]
        return Loci(self._order[leads[ranked]], start, end, sizes[ranked], scores[leads[ranked]], locus_of)

    def _candidates(self, scores: np.ndarray) -> np.ndarray:
        """The variants that may lead. Contigs are independent, so each is finished while cached."""
        count = min(CANDIDATES, len(scores))
        floor = np.partition(scores, -count)[-count]
        top = np.flatnonzero((scores >= floor) & (scores > 0))
        top = top[np.argsort(-scores[top], kind="stable")[:count]]
        return top[np.argsort(self._places[top] >> CONTIG_SHIFT, kind="stable")]

    def _claim(self, lead: int, owners: np.ndarray) -> None:
        step, place = self._step, self._places[lead]
        start, stop = self._places.searchsorted((place - WINDOW, place + WINDOW + 1)).tolist()
        start, stop = max(start, lead - MOST_NEIGHBOURS), min(stop, lead + MOST_NEIGHBOURS + 1)
        lead_bits, lead_sums = (array[lead % step] for array in self._block(lead // step))
        owners[lead], samples = lead, self._genotypes.shape[0]
        for base in range(start - start % step, stop, step):
            bits, sums = self._block(base // step)
            skip = max(start - base, 0)
            free = owners[base + skip : min(base + step, stop)]
            claim(lead_bits, lead_sums, bits[skip:], sums[skip:], samples, R2, free, lead)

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
