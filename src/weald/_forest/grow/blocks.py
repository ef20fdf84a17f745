"""How variants are assigned to blocks, which nodes draw whole. It depends on no partition or limit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from weald import _random
from weald._forest.spec import Features, Settings
from weald._kernels.planes import BLOCK

_LANE_ORDERS = 256
_NARROWEST, _WIDEST = 32, 512  # blocks in a stripe


@dataclass(frozen=True)
class Blocks:
    """Blocks of nearly equal size, each a random choice from one stripe of consecutive variants.

    A variant takes `layers` lanes: see `_kernels/thresholds.py`.
    """

    variants: int
    stripe_width: int
    seed: int
    layers: int

    @classmethod
    def of(cls, features: Features, settings: Settings) -> Self:
        """A stripe is wide enough for a node to draw about three of its blocks.

        Otherwise a node would see a few regions closely, and the others not at all.
        """
        width = min(max(3 * features.packed // settings.mtry, _NARROWEST), _WIDEST)
        return cls(features.packed, width, settings.seed, features.layers)

    @property
    def capacity(self) -> int:
        """The most variants in a block."""
        return BLOCK // self.layers

    def __len__(self) -> int:
        return -(-self.variants // self.capacity)

    @property
    def trees_per_assignment(self) -> int:
        """Variants that share a block always compete, so they are assigned afresh after this many trees.

        That bias stays below the forest's own noise if assignments come in proportion to the blocks: fewer
        blocks mean that a larger share of a variant's rivals is fixed, or that it is drawn more often.
        """
        return max(100, 3 * len(self))

    @cached_property
    def starts(self) -> np.ndarray:
        """How many variants the blocks before each one hold."""
        return np.arange(len(self) + 1) * self.variants // max(len(self), 1)

    @cached_property
    def stripes(self) -> np.ndarray:
        """The first block of each stripe, then the end."""
        count = max(1, (len(self) + self.stripe_width // 2) // self.stripe_width)
        return np.arange(count + 1) * len(self) // count

    def lanes(self, stripe: int, assignment: int) -> np.ndarray:
        """The variant in each lane of each of the stripe's blocks. Lanes left over hold -1."""
        starts = self.starts[self.stripes[stripe] : self.stripes[stripe + 1] + 1]
        key = _random.draw(_random.draw(_random.stream(self.seed, "blocks"), assignment), stripe)
        lanes = np.full((len(starts) - 1, BLOCK), -1, np.int32)
        filled = np.arange(BLOCK) < np.diff(starts)[:, None]
        lanes[filled] = starts[0] + _random.permutation(key, int(starts[-1] - starts[0]))
        return self._layered(lanes)

    @cached_property
    def lane_orders(self) -> np.ndarray:
        """Random rankings of the lanes of a block of even size, and of odd, for drawing part of one."""
        orders = np.zeros((2, _LANE_ORDERS, BLOCK), np.uint8)
        keys = _random.draw(_random.stream(self.seed, "lanes"), np.arange(_LANE_ORDERS))
        for size in np.unique(np.diff(self.starts)):
            orders[size % 2, :, :size] = _random.permutation(keys[:, None], size)
        return self._layered(orders)

    def _layered(self, lanes: np.ndarray) -> np.ndarray:
        lanes[..., : self.layers * self.capacity] = np.tile(lanes[..., : self.capacity], self.layers)
        return lanes
