"""Parsed records at a byte a call, and the chunks made of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._genotypes.formats.vcf.vectors import byte, put_byte, word
from weald._genotypes.source import MISSING_CODE, PLACEHOLDERS, Chunk
from weald._jit import kernel_no_alloc

HIGHEST_COUNT = MISSING_CODE - 1
DOSAGE_SLACK = 0.05  # imputation programs round, and print dosages such as 2.001
DOSAGE_SCALES = (100, 50, 25, 10, 1)  # a record takes the first at which its highest count fits a byte

NO_CALLS = "records skipped for having neither GT nor DS"


@dataclass(frozen=True)
class Rows:
    """For each variant: where its record begins, its site, a code for each sample, their scale and ploidy.

    A scale is as in `Chunk`, except that at scale 0 the codes are not yet packed.
    """

    offsets: np.ndarray
    variants: pa.Table
    codes: np.ndarray
    scales: np.ndarray
    ploidies: np.ndarray
    notes: Counter[str]

    def merged(self, other: "Rows") -> "Rows":
        """Both sets of rows, in the order of the file."""
        offsets = np.concatenate([self.offsets, other.offsets])
        order = np.argsort(offsets, kind="stable")
        return Rows(
            offsets[order],
            pa.concat_tables([self.variants, other.variants]).take(order),
            np.concatenate([self.codes, other.codes])[order],
            np.concatenate([self.scales, other.scales])[order],
            np.concatenate([self.ploidies, other.ploidies])[order],
            self.notes + other.notes,
        )

    def chunks(self) -> Iterator[Chunk]:
        """The variants, and then any sites without an ALT allele."""
        empty = pc.is_in(self.variants["alt"], pa.array(PLACEHOLDERS)).to_numpy()
        if not empty.any():
            yield from self._runs()
            return
        yield from self._only(~empty, self.notes)._runs()
        yield from (replace(chunk, empty=True) for chunk in self._only(empty, Counter())._runs())

    def _only(self, kept: np.ndarray, notes: Counter[str]) -> "Rows":
        variants = self.variants.filter(pa.array(kept))
        return Rows(
            self.offsets[kept], variants, self.codes[kept], self.scales[kept], self.ploidies[kept], notes
        )

    def _runs(self) -> Iterator[Chunk]:
        """A chunk for each run of one ploidy and scale. Whole calls fit any scale, so they end no run."""
        scaled = np.flatnonzero(self.scales)
        changes = {
            *scaled[1:][np.diff(self.scales[scaled]) != 0],
            *np.flatnonzero(np.diff(self.ploidies)) + 1,
        }
        for start, stop in pairwise([0, *sorted(changes), len(self.scales)]):
            codes, scales = self.codes[start:stop], self.scales[start:stop]
            if scale := int(scales.max(initial=0)):
                calls = codes[scales == 0]
                codes[scales == 0] = np.where(calls == MISSING_CODE, calls, calls * np.uint8(scale))
            else:
                packed = np.empty((len(codes), (codes.shape[1] + 3) // 4), np.uint8)
                _pack(codes, packed)
                codes = packed
            notes, ploidy = Counter() if start else +self.notes, int(self.ploidies[start:stop].max(initial=0))
            yield Chunk(self.variants[start:stop], codes, scale, notes, ploidy=ploidy)


@kernel_no_alloc
def _pack(codes: np.ndarray, packed: np.ndarray) -> None:
    """The two low bits of `MISSING_CODE` are `MISSING_CALL`."""
    samples, width = codes.shape[1], packed.shape[1]
    for row in range(len(codes)):
        for place in range(samples // 4):
            four = word(codes, row * samples + 4 * place) & 0x03030303
            four |= four >> 6
            put_byte(packed, row * width + place, four | four >> 12)
        last, sample = 0, samples & ~3
        while sample < samples:
            last |= (byte(codes, row * samples + sample) & 3) << 2 * (sample & 3)
            put_byte(packed, row * width + width - 1, last)
            sample += 1
