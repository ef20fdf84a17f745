"""A batch of trees that grow level by level: their open nodes, and the record of those behind them."""

import math
from typing import NamedTuple

import numpy as np

from weald import _random
from weald._forest.bags import bags, tree_keys
from weald._forest.dividing import divide
from weald._forest.grown import Grown, stage_ends
from weald._forest.rows import (
    LEVELS_PER_DEVIATION,
    MAX_WEIGHT,
    measure,
    plant,
    quantise,
    tally_leaves,
    vote,
)
from weald._forest.spec import Task
from weald._forest.splits import Splits, side_starts
from weald._forest.trees import LEAF, SET_BYTES, Forest

_FRACTION_BITS = 38  # of an out-of-bag prediction, which leaves room to sum 2**24 trees
_BAG_CELLS = 2**18
_OVERSHOOT = 8  # rows are read eight at a time


class Nodes(NamedTuple):
    """The open nodes. `slots` are their places among all the nodes of the level."""

    slots: np.ndarray
    keys: np.ndarray
    bounds: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    deviations: np.ndarray


class _Level(NamedTuple):
    tree: np.ndarray
    feature: np.ndarray
    cut: np.ndarray
    value: np.ndarray


class Frontier:
    """Trees `first` to `first + count` of a task. Equal splits lead to equal frontiers on any worker."""

    nodes: Nodes

    def __init__(self, task: Task, first: int, count: int) -> None:
        self.task = task
        target = task.target
        self._classes, self._samples, self.count = target.classes, len(target.values), count
        ends = stage_ends(task.settings.trees)
        self._stages, self._stage_of = np.unique(
            ends[np.searchsorted(ends, np.arange(first, first + count), "right")], return_inverse=True
        )
        self._tally = np.zeros((len(self._stages), self._samples, self._classes or 2), np.int64)
        self._levels: list[_Level] = []
        self._sets = [np.empty((0, SET_BYTES), np.uint8)]
        # Measurements are scaled below 1 by a power of two: exactly, and so that squares cannot overflow.
        self._exponent = 0 if self._classes else math.frexp(np.abs(target.values).max())[1]
        self._trait = np.ldexp(target.values, -self._exponent, dtype=np.float64)
        keys = tree_keys(task, first, count)
        bounds, weights = self._plant(keys)
        self.levels = np.empty(0 if self._classes else len(self.rows), np.int32)
        self._spare = np.empty(np.max(bounds[:, -1] - bounds[:, 0]) + 1, np.uint32)
        self._open(np.arange(count, dtype=np.int32), keys, bounds, weights)

    @property
    def depth(self) -> int:
        return len(self._levels) - 1

    def _plant(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        target, segments = self.task.target, max(self._classes, 1)
        labels = target.values.astype(np.int64) if self._classes else np.zeros(self._samples, np.int64)
        members = np.argsort(labels, kind="stable")
        ends = np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=segments))])
        bounds, weights = self._blank(len(keys))
        self.rows = np.zeros(
            len(keys) * (self._samples + self._samples // MAX_WEIGHT) + _OVERSHOOT, np.uint32
        )
        at, step = 0, max(1, _BAG_CELLS // self._samples)
        for first in range(0, len(keys), step):
            some = slice(first, first + step)
            drawn = bags(target, keys[some])
            if target.groups is not None:  # a bag may weigh more than usual, and heavy samples take more rows
                needed = at + drawn.size + int(drawn.clip(0).sum()) // MAX_WEIGHT + _OVERSHOOT
                self.rows = np.resize(self.rows, needed) if needed > len(self.rows) else self.rows
            at = plant(drawn, members, ends, self.rows, at, bounds[some], weights[some])
        return bounds, weights

    def _blank(self, nodes: int) -> tuple[np.ndarray, np.ndarray]:
        segments = max(self._classes, 1)
        return np.empty((nodes, segments + 2), np.int64), np.empty((nodes, segments), np.int32)

    def _open(self, trees: np.ndarray, keys: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> None:
        """Add a level of leaves, and open those that may be split."""
        count, settings = len(keys), self.task.settings
        values, deviations = np.empty(count), np.zeros(count)
        if self._classes:
            sizes, mixed = np.empty(count, np.int32), np.empty(count, bool)
            vote(weights, keys, values, sizes, mixed)
        else:
            sizes = weights.reshape(-1)
            measure(self.rows, bounds, sizes, self._trait, values, deviations)
            mixed = deviations > 0
        too_deep = 0 < settings.max_depth <= len(self._levels)
        slots = np.flatnonzero(mixed & (sizes > settings.min_node_size) & (not too_deep))
        self.nodes = Nodes(slots, *(a.take(slots, 0) for a in (keys, bounds, weights, sizes, deviations)))
        self._bounds = bounds
        self._levels.append(_Level(trees, np.full(count, LEAF, np.int32), np.zeros(count, np.int16), values))
        if not self._classes:
            quantise(self.rows, self.nodes.bounds, self._trait, values[slots], deviations[slots], self.levels)

    def split(self, splits: Splits) -> None:
        """Apply the best split of each open node, and move down a level."""
        nodes, level = self.nodes, self._levels[-1]
        parents = np.flatnonzero(splits.feature != LEAF)
        slots = nodes.slots[parents]
        level.feature[slots], level.cut[slots] = splits.feature[parents], splits.cut[parents]
        level.value[slots] = self._gains(splits)[parents]
        self._sets.append(splits.sets[np.flatnonzero(splits.cut < 0)])
        self._close_level()
        bounds, weights = self._blank(2 * len(parents))
        starts = side_starts(splits.side_bytes)
        divide(self.rows, nodes.bounds, parents, splits.sides, starts, self._spare, bounds, weights)
        keys = _random.draw(nodes.keys[parents, None], np.arange(2)).reshape(-1)
        self._open(np.repeat(level.tree[slots], 2), keys, bounds, weights)

    def _gains(self, splits: Splits) -> np.ndarray:
        """Scores as falls in impurity times the node's weight."""
        scores, nodes = splits.scores(), self.nodes
        if not self._classes:
            step = nodes.deviations / LEVELS_PER_DEVIATION
            return np.ldexp(scores * step * step / nodes.sizes, 2 * self._exponent)
        if self.task.settings.criterion == "entropy":
            return scores
        return scores * (2 if self._classes == 2 else 1) / nodes.sizes

    def _close_level(self) -> None:
        level = self._levels[-1]
        leaves = np.flatnonzero(level.feature == LEAF)
        values, ones = level.value[leaves], np.ones(len(leaves), np.int64)
        where = self.rows, self._bounds.take(leaves, 0), self._stage_of[level.tree[leaves]]
        if self._classes:
            tally_leaves(*where, values.astype(np.int64), ones, self._tally)
        else:
            tally_leaves(*where, 0 * ones, ones, self._tally)
            tally_leaves(*where, ones, np.rint(values * 2.0**_FRACTION_BITS).astype(np.int64), self._tally)
            level.value[leaves] = np.ldexp(values, self._exponent)

    def finish(self) -> Grown:
        """The trees, once no node is open."""
        self._close_level()
        tree, feature, cut, value = map(np.concatenate, zip(*self._levels, strict=True))
        order = np.argsort(tree.astype(np.uint16), kind="stable")  # 16 bits get a radix sort
        sets = np.concatenate(self._sets)[np.argsort(tree[cut < 0], kind="stable")]
        sizes = np.bincount(tree, minlength=self.count).astype(np.int32)
        unit = None if self._classes else math.ldexp(1.0, self._exponent - _FRACTION_BITS)
        forest = Forest(sizes, feature[order], cut[order], value[order], sets)
        return Grown(forest, self._stages, self._tally, unit)
