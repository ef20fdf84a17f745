"""The best split found for each open node: what the map step gives and the reduce step joins."""

from typing import NamedTuple

import numpy as np

from weald._forest.trees import LEAF, SET_BYTES
from weald._kernels.draws import LOW_HALF


class Splits(NamedTuple):
    """`rank` is the bits of a float32 score above 32 bits of priority, so the best is just the largest.

    Each node has `side_bytes` bytes of `sides`: a bit for each of its members, set if it goes to the second
    child. With those, any worker can split the node without the feature's values.
    """

    rank: np.ndarray
    feature: np.ndarray
    cut: np.ndarray
    sets: np.ndarray
    side_bytes: np.ndarray
    sides: np.ndarray

    def scores(self) -> np.ndarray:
        return (self.rank >> 32).astype(np.int32).view(np.float32).astype(np.float64)


def no_splits(bounds: np.ndarray, with_sets: bool) -> Splits:
    """Splits that any positive score beats."""
    nodes, side_bytes = len(bounds), ((bounds[:, -1] - bounds[:, 0] + 7) >> 3).astype(np.int32)
    return Splits(
        np.full(nodes, LOW_HALF, np.int64),
        np.full(nodes, LEAF, np.int32),
        np.zeros(nodes, np.int16),
        np.zeros((nodes * with_sets, SET_BYTES), np.uint8),
        side_bytes,
        np.zeros(side_bytes.sum(), np.uint8),
    )


def side_starts(side_bytes: np.ndarray) -> np.ndarray:
    return np.cumsum(side_bytes, dtype=np.int64) - side_bytes


def better(first: Splits, second: Splits) -> Splits:
    """For each node, the split of higher rank. Ranks never tie, so any order of joining gives the same."""
    wins = second.rank > first.rank
    return Splits(
        np.maximum(first.rank, second.rank),
        np.where(wins, second.feature, first.feature),
        np.where(wins, second.cut, first.cut),
        np.where(wins[: len(first.sets), None], second.sets, first.sets),
        first.side_bytes,
        np.where(np.repeat(wins, first.side_bytes), second.sides, first.sides),
    )
