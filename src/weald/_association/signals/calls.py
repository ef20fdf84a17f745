"""One contig's calls while it is fine-mapped.

Every seed looks at its neighbours, and nearby seeds have the same ones. So the stripes that were read last
are kept, which spares a compressed file from being decoded again and again.
"""

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import row_bytes
from weald._linalg.coding import Coding
from weald._linalg.stripe import FixedPoint, Stripe

_STRIPE_BYTES, _FEWEST_ROWS = 2 << 20, 256


class ContigCalls:
    """`genotypes` are the trait's samples. A variant is given by its place among the contig's `variants`."""

    def __init__(self, genotypes: Genotypes, variants: np.ndarray, room: int) -> None:
        """What is kept takes about `room` bytes."""
        self.genotypes, self._variants = genotypes, variants
        self._width, self._everyone = row_bytes(len(genotypes), genotypes.scale), np.arange(len(genotypes))
        self._step = max(_STRIPE_BYTES // self._width, _FEWEST_ROWS)
        self._most, self._kept = max(room // (self._step * self._width), 1), dict[int, Stripe]()

    def columns(self, some: np.ndarray, width: int | None = None) -> np.ndarray:
        """As `Coding.columns` gives them."""
        calls, (numbers, rows) = np.empty((len(some), self._width), np.uint8), np.divmod(some, self._step)
        is_kept = np.isin(numbers, list(self._kept))
        for number in np.unique(numbers[is_kept]).tolist():
            calls[numbers == number] = self._kept[number].calls(rows[numbers == number])[:, : self._width]
        if not is_kept.all():
            calls[~is_kept] = self._read(some[~is_kept])
        return Coding.of(self.genotypes).columns(calls, len(self._everyone), self._everyone, width)

    def products(self, start: int, stop: int, frequencies: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """A `vector` times the centred counts of a run of variants. `frequencies` are the whole contig's."""
        fixed, code, sums = FixedPoint.of(vector[None]), max(self.genotypes.scale, 1), []
        for number in range(start // self._step, -(-stop // self._step)):
            means = frequencies[number * self._step : (number + 1) * self._step] * (
                self.genotypes.ploidy * code
            )
            sums.append(self._stripe(number).centred_sums(fixed, means)[0])
        return np.concatenate(sums)[start % self._step :][: stop - start] * (fixed.units[0] / code)

    def forget(self) -> None:
        self._kept.clear()

    def _stripe(self, number: int) -> Stripe:
        if (stripe := self._kept.pop(number, None)) is None:
            if len(self._kept) == self._most:
                del self._kept[next(iter(self._kept))]
            some = np.arange(number * self._step, min((number + 1) * self._step, len(self._variants)))
            stripe = Stripe(self._read(some), not self.genotypes.scale)
        self._kept[number] = stripe
        return stripe

    def _read(self, some: np.ndarray) -> np.ndarray:
        return self.genotypes.select(variants=self._variants[some]).calls(0, len(some))
