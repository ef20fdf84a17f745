"""What to grow a forest on, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from weald._genotypes.packing import pack
from weald._kernels.planes import Calls
from weald.imru import Engine

_DIPLOID_LAYERS, _MOST_LAYERS = 3, 4


class CallsWithPloidy(Calls, Protocol):
    @property
    def ploidy(self) -> int: ...

    def _calls_of(self, variants: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class PackedCalls:
    """Calls held in an array, at two bits each."""

    packed: np.ndarray
    shape: tuple[int, int]
    scale: int = 0
    files: Sequence[str] = ()
    ploidy: int = 2

    @classmethod
    def of(cls, codes: np.ndarray) -> Self:
        """Pack uint8 `codes`, one row a variant: 0, 1, 2, or more for a missing call."""
        return cls(pack(codes), (codes.shape[1], len(codes)))

    def calls(self, start: int, stop: int) -> np.ndarray:
        return self.packed[start:stop]

    def _calls_of(self, variants: np.ndarray) -> np.ndarray:
        return self.packed[variants]


@dataclass(frozen=True)
class Columns:
    """Binned columns: `codes` is uint8, one row a column. Codes of a `categorical` one have no order."""

    codes: np.ndarray
    categorical: np.ndarray


@dataclass(frozen=True)
class Features:
    """The variants come first in the numbering of features, and then the columns.

    With `every_threshold`, dosages and polyploid calls are searched as columns are, which is far slower.
    """

    genotypes: CallsWithPloidy | None = None
    columns: Columns | None = None
    every_threshold: bool = False

    @property
    def variants(self) -> int:
        return 0 if self.genotypes is None else self.genotypes.shape[1]

    @property
    def are_bytes(self) -> bool:
        """Whether the variants take a byte a call."""
        return self.genotypes is not None and self.genotypes.scale > 0

    @property
    def packed(self) -> int:
        """How many features are laid out in blocks. The rest go through histograms."""
        return 0 if self.are_bytes and self.every_threshold else self.variants

    @property
    def layers(self) -> int:
        """How many lanes of a block a variant takes, at two thresholds each."""
        if self.genotypes is None or not self.genotypes.scale:
            return 1
        if self.genotypes.scale == 1:
            return min((self.genotypes.ploidy + 1) // 2, _MOST_LAYERS)
        return _DIPLOID_LAYERS if self.genotypes.ploidy <= 2 else _MOST_LAYERS

    @property
    def count(self) -> int:
        return self.variants + (0 if self.columns is None else len(self.columns.codes))


@dataclass(frozen=True)
class Target:
    """Class numbers from 0, or measurements when `classes` is 0, and how to draw each tree's bag.

    A sample is drawn in proportion to its `weights`. With `families` (numbers from 0), whole families are
    drawn. With `strata` (likewise), each stratum gives as many draws as the smallest one has members.
    A permuted copy moves calls only among samples with the same number in `permutation_strata`.
    """

    values: np.ndarray
    classes: int = 0
    weights: np.ndarray | None = None
    families: np.ndarray | None = None
    strata: np.ndarray | None = None
    permutation_strata: np.ndarray | None = None


@dataclass(frozen=True)
class Settings:
    trees: int
    mtry: int
    max_depth: int = 0
    min_node_size: int = 1
    criterion: Literal["gini", "entropy"] = "gini"
    seed: int = 1


@dataclass(frozen=True)
class ForestSpec:
    """Trees `first_tree` to `settings.trees` of one forest.

    Forests with the same seed and different `stream` numbers are independent. With `copies`, feature
    `count + i` is feature `i` with its samples permuted, and is a candidate wherever `i` is.
    """

    target: Target
    settings: Settings
    copies: bool = False
    stream: int = 0
    first_tree: int = 0


@dataclass(frozen=True)
class Placement:
    """Where the work runs. None of this changes a tree.

    `memory` is the bytes that growing may take in one process, beyond what that already holds.
    Blocks that it cannot hold are kept in the folder `scratch`, or where a worker has no room
    there, in its temporary folder.
    """

    engine: Engine
    by: Literal["trees", "variants"] | None = None
    partitions: int | None = None
    memory: int | None = None
    scratch: str | None = None
