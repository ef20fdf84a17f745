"""Grown trees, as flat arrays."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

LEAF = -1
SET_BYTES = 32
_DTYPES = {"sizes": "<i4", "feature": "<i4", "cut": "<i2", "value": "<f8", "sets": "u1"}


@dataclass(frozen=True)
class Forest:
    """Trees one after another, each in breadth-first order: split k has children 2k + 1 and 2k + 2.

    `sizes` counts each tree's nodes. A node's `feature` is `LEAF` or the one it splits on. A sample goes
    to the second child when its code is above `cut`; where `cut` is -1, when its bit is set in the next
    row of `sets`. `value` is a leaf's class number or mean, and a split's fall in impurity.
    """

    sizes: np.ndarray
    feature: np.ndarray
    cut: np.ndarray
    value: np.ndarray
    sets: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def join(cls, forests: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(forest, f.name) for forest in forests]) for f in fields(cls)))

    @cached_property
    def _starts(self) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.concatenate([[0], np.cumsum(self.sizes, dtype=np.int64)])
        return nodes, np.searchsorted(np.flatnonzero(self.cut < 0), nodes)

    def part(self, start: int, stop: int) -> Self:
        """Trees `start` to `stop`."""
        nodes, sets = (slice(starts[start], starts[min(stop, len(self))]) for starts in self._starts)
        return type(self)(
            self.sizes[start:stop], self.feature[nodes], self.cut[nodes], self.value[nodes], self.sets[sets]
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.ascontiguousarray(getattr(self, name), dtype) for name, dtype in _DTYPES.items()}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`."""
        return cls(**{name: arrays[name] for name in _DTYPES})

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], features: int, classes: int) -> Self:
        """Rebuild stored trees, raising ValueError unless a kernel can safely walk them."""
        for name, dtype in _DTYPES.items():
            if name not in arrays or arrays[name].dtype != dtype or arrays[name].ndim != 1 + (name == "sets"):
                raise ValueError(f"the array {name!r} is absent or of the wrong kind")
        forest = cls.of(arrays)
        sizes, splits = forest.sizes.astype(np.int64), forest.feature != LEAF
        if (sizes < 1).any() or not sizes.sum() == len(splits) == len(forest.cut) == len(forest.value):
            raise ValueError("the trees' sizes disagree with their nodes")
        # Nodes still awaited after each one: positive inside a tree, and zero exactly at its end.
        awaited = np.cumsum(2 * splits - 1) + np.repeat(np.arange(1, len(sizes) + 1), sizes)
        if not np.array_equal(np.flatnonzero(awaited <= 0), np.cumsum(sizes) - 1):
            raise ValueError("a tree's nodes do not form a tree")
        if ((forest.feature < LEAF) | (forest.feature >= features)).any():
            raise ValueError("a split names a feature that is not there")
        if forest.sets.shape != (np.count_nonzero(forest.cut < 0), SET_BYTES):
            raise ValueError("the sets of categories disagree with the splits")
        leaves = forest.value[~splits]
        if not (np.isin(leaves, np.arange(classes)) if classes else np.isfinite(leaves)).all():
            raise ValueError("a leaf holds an impossible value")
        return forest

    def digest(self) -> str:
        """A hash of the splits and leaves."""
        arrays = self.arrays()
        arrays["value"] = arrays["value"][self.feature == LEAF]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()

    def used(self) -> np.ndarray:
        """The features that some split uses, in ascending order."""
        features = self.feature[self.feature != LEAF]
        if 16 * len(features) < features.max(initial=0):
            return np.unique(features).astype(np.int64)
        is_used = np.zeros(features.max(initial=0) + 1, bool)
        is_used[features] = True
        return np.flatnonzero(is_used)

    def importance(self, features: int, trees: slice = slice(None)) -> np.ndarray:
        """Each feature's fall in impurity, as a mean over `trees`. It is on ranger's scale."""
        chosen = np.zeros(len(self), bool)
        chosen[trees] = True
        counted = np.repeat(chosen, self.sizes) & (self.feature != LEAF)
        return np.bincount(self.feature[counted], self.value[counted], features) / max(1, chosen.sum())
