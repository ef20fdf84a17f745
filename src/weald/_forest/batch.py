"""A batch of finished trees, with their out-of-bag votes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._forest.trees import Forest

_STAGES = 12


def stage_ends(trees: int) -> np.ndarray:
    """The tree counts at which the out-of-bag curve has a point, closer together where it is steep."""
    return np.unique(-(-trees * np.arange(1, _STAGES + 1) ** 2 // _STAGES**2))


@dataclass(frozen=True)
class TreeBatch:
    """`tally[i, sample]` sums the trees of the stage that ends at `stages[i]`, where they are out of bag.

    It holds votes for each class. In regression it holds a count and a sum of predictions, as whole
    multiples of `unit`, so that it does not matter in which batches the trees were grown.
    """

    forest: Forest
    stages: np.ndarray
    tally: np.ndarray
    unit: float | None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        stages = np.unique(np.concatenate([part.stages for part in parts]))
        tally = np.zeros((len(stages), *parts[0].tally.shape[1:]), np.int64)
        for part in parts:
            tally[np.searchsorted(stages, part.stages)] += part.tally
        return cls(Forest.join([part.forest for part in parts]), stages, tally, parts[0].unit)

    def arrays(self) -> dict[str, np.ndarray]:
        unit = np.array([] if self.unit is None else [self.unit], "<f8")
        return self.forest.arrays() | {"stages": self.stages, "tally": self.tally, "unit": unit}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`."""
        unit = float(arrays["unit"][0]) if len(arrays["unit"]) else None
        return cls(Forest.of(arrays), arrays["stages"], arrays["tally"], unit)

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], features: int, classes: int) -> Self:
        """As `of`, for stored arrays: raises ValueError unless they hang together."""
        Forest.from_stored(arrays, features, classes)
        if not {"stages", "tally", "unit"} <= arrays.keys():
            raise ValueError("the out-of-bag votes are absent")
        stages, tally = arrays["stages"], arrays["tally"]
        if (
            tally.dtype != np.int64
            or tally.ndim != 3
            or (stages.shape, tally.shape[2]) != ((len(tally),), classes or 2)
            or arrays["unit"].shape != (int(not classes),)
        ):
            raise ValueError("the out-of-bag votes are of the wrong shape")
        return cls.of(arrays)

    def out_of_bag(self) -> np.ndarray:
        """Each sample's share of votes for each class, or its mean prediction. NaN if never out of bag."""
        return self._predictions(self.tally.sum(axis=0))

    def curve(self) -> Iterator[tuple[int, np.ndarray]]:
        """`out_of_bag` as it stood after growing numbers of trees."""
        so_far = np.zeros_like(self.tally[0])
        for trees, tally in zip(self.stages, self.tally, strict=True):
            so_far += tally
            yield int(trees), self._predictions(so_far)

    def _predictions(self, tally: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            if self.unit is None:
                return tally / tally.sum(axis=1, keepdims=True)
            return tally[:, 1:] / tally[:, :1] * self.unit
