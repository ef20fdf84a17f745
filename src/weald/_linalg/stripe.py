"""Some variants' calls in memory, and their exact products with vectors in fixed point.

Throughout, a vector is a row of its array. Each is rounded on its own scale, so none affects another.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from weald._kernels import products
from weald._kernels.products import padded


def largest(digits: Any) -> Any:
    """The whole number to which a vector's largest value is rounded."""
    return 127 * 256 ** (digits - 1)


def distinct_rows(*arrays: Sequence[np.ndarray]) -> tuple[list[int], np.ndarray]:
    """The first of each set of equal rows, and each row's place among those."""
    keys = [b"".join(hashlib.sha256(row).digest() for row in rows) for rows in zip(*arrays, strict=True)]
    _, first, place = np.unique(np.array(keys, bytes), return_index=True, return_inverse=True)
    return first.tolist(), place


@dataclass(frozen=True)
class FixedPoint:
    """Vectors over the samples, as whole `values` [vectors, samples] of so many `digits`, times their
    `units`.
    """

    values: np.ndarray
    units: np.ndarray
    digits: Any
    _forms: dict[object, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, vectors: np.ndarray, digits: Any = 2) -> Self:
        units = np.maximum(np.abs(vectors).max(axis=1, initial=0), 1e-290, dtype=float) / largest(digits)
        return cls(np.rint(vectors / units[:, None]).astype(np.int32, order="C"), units, digits)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.values[rows], self.units[rows], self.digits)

    def form(self, name: str, width: int = 0) -> np.ndarray:
        """The values as the kernels read them, which is worked out once."""
        if (name, width) not in self._forms:
            if name == "totals":
                made = self.values.sum(axis=1, dtype=float)
            elif name == "by sample":
                made = np.ascontiguousarray(self.values.T, float)
            else:
                made = products.sample_digits(self.values, self.digits, width, name == "packed")
            self._forms[name, width] = made
        return self._forms[name, width]


class Stripe:
    """Rows of `Genotypes.calls`. Their codes are held with 0 for a missing call, beside a list of those."""

    def __init__(self, calls: np.ndarray, is_packed: bool) -> None:
        self.codes, self.is_packed, self._count = padded(calls), is_packed, len(calls)
        self.missing = products.take_out_missing(self.codes[: len(calls)].view(np.int64), is_packed)

    def __len__(self) -> int:
        return self._count

    def calls(self, rows: np.ndarray) -> np.ndarray:
        """Some `rows` as they were given, with their missing calls, but as wide as the `codes`."""
        calls = self.codes[rows]
        products.put_back_missing(calls, rows, *self.missing, self.is_packed)
        return calls

    def sums(self, vectors: FixedPoint, codes: np.ndarray | None = None) -> np.ndarray:
        """[vectors, variants]: the sums of the whole values times the codes, or times other such `codes`."""
        codes = self.codes if codes is None else codes
        digits = vectors.form("packed" if self.is_packed else "bytes", codes.shape[1])
        return products.sums_by_row(codes, digits, vectors.digits)[:, : len(self)]

    def sums_of_called(self, vectors: FixedPoint) -> np.ndarray:
        """The same over the samples that have a call, each counted once.

        One column may serve all variants.
        """
        totals = vectors.form("totals")[:, None]
        if not len(self.missing[1]):
            return totals
        lacking = np.zeros((len(self), len(totals)))
        products.add_listed(*self.missing, lacking, vectors.form("by sample"), True)
        return totals - lacking.T

    def centred_sums(self, vectors: FixedPoint, means: np.ndarray) -> np.ndarray:
        """The same times the codes less their `means`."""
        return self.sums(vectors) - means * self.sums_of_called(vectors)


class SampleSums:
    """Adds up the centred codes of stripes times their variants' effects, in whole numbers."""

    def __init__(self, vectors: int, samples: int, is_packed: bool) -> None:
        self._samples, self._is_packed = samples, is_packed
        width = padded(np.empty((0, -(-samples // 4) if is_packed else samples), np.uint8)).shape[1]
        self._of_codes = products.zeros_by_sample(vectors, width, is_packed)
        self._of_means, self._of_missing = np.zeros(vectors), np.zeros((samples, vectors))

    def add(
        self, stripe: Stripe, means: np.ndarray, effects: np.ndarray, digits: int, rows: np.ndarray
    ) -> None:
        """`effects` [rows, variants] go to those `rows` of the sums. Each is rounded to a whole multiple."""
        factors = np.maximum(np.ceil(np.abs(effects).max(axis=1) / largest(digits)), 1)
        values = np.rint(effects / factors[:, None])
        products.add_by_sample(stripe.codes, values.astype(np.int32), digits, factors, rows, self._of_codes)
        of_means = np.zeros((len(stripe), len(self._of_means)))
        of_means[:, rows] = np.rint(values * factors[:, None] * means).T
        self._of_means += of_means.sum(axis=0)
        products.add_listed(*stripe.missing, of_means, self._of_missing, False)

    def total(self) -> np.ndarray:
        """[vectors, samples]"""
        of_codes = products.in_sample_order(self._of_codes, self._is_packed)[:, : self._samples]
        return of_codes - self._of_means[:, None] + self._of_missing.T
