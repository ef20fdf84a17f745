"""A variant as columns: its ALT count, and a mark for each heterozygous genotype.

Together they give every genotype a mean of its own. Dosages are rounded for the marks. Columns are centred,
and a missing call counts as the mean.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import SamplePicker, row_bytes
from weald._kernels.expanding import expand
from weald._linalg.centring import centred, code_counts, means_of
from weald._linalg.stripe import FixedPoint, Stripe


@dataclass(frozen=True)
class Coding:
    """`scale` is as in `Genotypes`. A variant has `ploidy` columns."""

    scale: int
    ploidy: int

    @classmethod
    def of(cls, genotypes: Genotypes) -> Self:
        return cls(genotypes.scale, genotypes.ploidy)

    @property
    def values(self) -> np.ndarray:
        """[columns, codes]: what each code, but the one for missing, is worth."""
        counts = np.arange(255) / self.scale if self.scale else np.arange(3.0)
        return np.vstack([counts, np.floor(counts + 0.5) == np.arange(1, self.ploidy)[:, None]])

    def columns(
        self, calls: np.ndarray, samples: int, rows: np.ndarray, width: int | None = None
    ) -> np.ndarray:
        """The first `width` columns of some `Genotypes.calls`, at those `rows` of their `samples`.

        They are float32 [columns, variants, rows].
        """
        if len(rows) < samples and self.scale:
            calls = calls.take(rows, axis=1)
        elif len(rows) < samples:
            whole, calls = calls, np.empty((len(calls), row_bytes(len(rows), 0)), np.uint8)
            SamplePicker(rows, samples)(whole, calls)
        values, counts = self.values[:width], code_counts(calls, len(rows), self.scale)
        out, ones = np.empty((len(values), len(calls), len(rows)), np.float32), np.ones(len(rows), np.float32)
        for cells, worth in zip(out, values, strict=True):
            expand(calls, centred(worth, means_of(worth, counts)), ones, out=cells.reshape(-1))
        return out


class CodedStripe:
    """The sums of vectors times a stripe's columns. Each is an array [..., vectors, variants]."""

    def __init__(self, calls: np.ndarray, coding: Coding) -> None:
        self._stripe, self._coding = Stripe(calls, not coding.scale), coding
        codes, scale = self._stripe.codes, coding.scale
        if scale:
            self._from = [codes >= -(-scale * (2 * count - 1) // 2) for count in range(1, coding.ploidy + 1)]
            self._marks = [(a ^ b).view(np.uint8) for a, b in zip(self._from, self._from[1:], strict=False)]
        else:
            self._marks = [codes & np.uint8(0x55)]

    def sums(self, vectors: FixedPoint) -> tuple[np.ndarray, np.ndarray]:
        """Over the samples with a call, and times each column before it is centred."""
        stripe, units = self._stripe, vectors.units[:, None]
        sums = np.array([stripe.sums(vectors, codes) for codes in (stripe.codes, *self._marks)])
        sums[0] /= max(self._coding.scale, 1)
        called = np.broadcast_to(stripe.sums_of_called(vectors), sums.shape[1:])
        return called * units, sums * units

    def of_homozygotes(self, vectors: FixedPoint, sums: np.ndarray) -> np.ndarray:
        """Over the samples that have only ALT alleles, given the `sums`."""
        if not self._coding.scale:
            return (sums[0] - sums[1]) / 2
        return self._stripe.sums(vectors, self._from[-1].view(np.uint8)) * vectors.units[:, None]

    def products(self, vectors: FixedPoint, sums: np.ndarray) -> np.ndarray:
        """[columns, columns, ...]: times the product of each two columns before centring, given the
        `sums`.
        """
        products, marks = np.zeros((len(sums), *sums.shape)), np.arange(1, len(sums))
        products[marks, marks] = sums[1:]
        if not (scale := self._coding.scale):
            products[0] = 2 * sums[0] - sums[1], sums[1]
        else:
            stripe, units = self._stripe, vectors.units[:, None] / scale
            squares = np.square(stripe.codes, dtype=np.uint16)
            low, high = (stripe.sums(vectors, own.astype(np.uint8)) for own in (squares, squares >> 8))
            products[0, 0] = (low + 256 * high) * units / scale
            products[0, 1:] = [stripe.sums(vectors, stripe.codes * mark) * units for mark in self._marks]
        products[:, 0] = products[0]
        return products
