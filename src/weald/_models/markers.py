"""The parts of a model that read every marker: effects to add up, and version 2's kernel.

Both take `codes` [variants, samples] for their own variants, with missing calls still marked.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genotypes.packing import row_bytes
from weald._genotypes.source import MISSING_CODE
from weald._kernels.expanding import expand
from weald._linalg.centring import centred

Arrays = Mapping[str, np.ndarray]
RATES = (0.5, 2.5)
"""The Gaussian kernel is the mean of a wide one and a narrow one, which fall at these rates."""
_ROWS = 1024


def checked(arrays: Arrays, name: str, dtype: str, *shape: int | None) -> np.ndarray:
    """A stored array, or ValueError. None in the `shape` allows any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        size in (None, own) for size, own in zip(shape, array.shape, strict=False)
    )
    if array.dtype != dtype or not fits or not np.isfinite(array).all():
        raise ValueError(f"the array {name!r} is not what the model needs")
    return array


def centred_codes(codes: np.ndarray, scale: int, means: np.ndarray) -> np.ndarray:
    """A missing call counts as the mean."""
    return expand(codes, centred(np.arange(255) / max(scale, 1), means), np.ones(codes.shape[1], np.float32))


@dataclass(frozen=True)
class Effects:
    """For each of `variants`, `effects` [variants, outputs] multiply its ALT count less its mean.

    As effects of missingness, they multiply 1 for a missing call and 0 for any other, less that mean.
    """

    variants: np.ndarray
    means: np.ndarray
    effects: np.ndarray

    def of_calls(self, codes: np.ndarray, scale: int) -> np.ndarray:
        total = np.zeros((codes.shape[1], self.effects.shape[1]))
        for rows in (slice(start, start + _ROWS) for start in range(0, len(codes), _ROWS)):
            total += centred_codes(codes[rows], scale, self.means[rows]).T @ self.effects[rows]
        return total

    def of_missingness(self, codes: np.ndarray, is_found: np.ndarray) -> np.ndarray:
        """A variant that the file lacks altogether says nothing of any sample."""
        marks = (codes == MISSING_CODE).view(np.uint8)
        marks[~is_found] = MISSING_CODE
        return self.of_calls(marks, 0)

    def arrays(self) -> Arrays:
        return {"variants": self.variants.astype("<i8"), "means": self.means, "effects": self.effects}

    @classmethod
    def from_stored(cls, arrays: Arrays, outputs: int) -> Self:
        variants = checked(arrays, "variants", "<i8", None)
        means = checked(arrays, "means", "<f8", len(variants))
        return cls(variants, means, checked(arrays, "effects", "<f8", len(variants), outputs))


def gaussian(products: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From samples' kinships, and those of the `first` and the `second` samples with themselves."""
    distances = np.maximum((first[:, None] + second) / 2 - products, 0)  # their mean is 1
    return sum(np.exp(-rate * distances) for rate in RATES) / len(RATES)  # type: ignore[return-value]


@dataclass(frozen=True)
class GaussianKernel:
    """A prediction is a sample's likeness to each training sample, times `dual` [training, outputs].

    `calls` are the training samples' at `variants`, packed. Their centred products, over `total`, are the
    kinship, whose `diagonal` is kept. Only older models have this: see `random_features.py`.
    """

    variants: np.ndarray
    means: np.ndarray
    calls: np.ndarray
    total: float
    diagonal: np.ndarray
    dual: np.ndarray

    def of_calls(self, codes: np.ndarray, scale: int) -> np.ndarray:
        products, own = np.zeros((codes.shape[1], len(self.dual))), np.zeros(codes.shape[1])
        values, ones = (
            np.arange(255) / scale if scale else np.arange(3.0),
            np.ones(len(self.dual), np.float32),
        )
        for rows in (slice(start, start + _ROWS) for start in range(0, len(codes), _ROWS)):
            new = centred_codes(codes[rows], scale, self.means[rows])
            products += new.T @ expand(self.calls[rows], centred(values, self.means[rows]), ones)
            own += np.square(new).sum(axis=0, dtype=float)
        return gaussian(products / self.total, own / self.total, self.diagonal) @ self.dual

    def arrays(self) -> Arrays:
        arrays = {name: getattr(self, name) for name in ("means", "calls", "diagonal", "dual")}
        return arrays | {"variants": self.variants.astype("<i8"), "total": np.array([self.total])}

    @classmethod
    def from_stored(cls, arrays: Arrays, outputs: int, scale: int) -> Self:
        variants, dual = (
            checked(arrays, "variants", "<i8", None),
            checked(arrays, "dual", "<f8", None, outputs),
        )
        (total,) = checked(arrays, "total", "<f8", 1)
        if total <= 0:
            raise ValueError("its kernel has no scale")
        return cls(
            variants,
            checked(arrays, "means", "<f8", len(variants)),
            checked(arrays, "calls", "u1", len(variants), row_bytes(len(dual), scale)),
            float(total),
            checked(arrays, "diagonal", "<f8", len(dual)),
            dual,
        )
