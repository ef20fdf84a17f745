"""A batch of trees that grow level by level: their open nodes, and the record of those behind them."""

from typing import NamedTuple

import numpy as np

from weald import _random
from weald._forest.batch import TreeBatch, stage_ends
from weald._forest.grow.bags import bags, tree_keys
from weald._forest.grow.dividing import divide
from weald._forest.grow.leaves import Made, MeanLeaves, VotingLeaves
from weald._forest.grow.members import COARSE_STEPS, FINE_STEPS, plant
from weald._forest.spec import ForestSpec
from weald._forest.split.splits import Splits, side_starts
from weald._forest.trees import LEAF, SET_BYTES, Forest
from weald._kernels.arrays import Int32s
from weald._kernels.sample_lists import MAX_WEIGHT

_BAG_CELLS = 2**18
_OVERSHOOT = 8  # members are read eight at a time


class Nodes(NamedTuple):
    """The open nodes. `slots` are their places among all the nodes of the level."""

    slots: np.ndarray
    keys: np.ndarray
    bounds: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    spreads: np.ndarray


class _Level(NamedTuple):
    tree: np.ndarray
    feature: np.ndarray
    cut: np.ndarray
    value: np.ndarray


class Frontier:
    """Trees `first` to `first + count` of a forest. Equal splits lead to equal frontiers on any worker."""

    nodes: Nodes

    def __init__(self, spec: ForestSpec, first: int, count: int, has_blocks: bool) -> None:
        self.spec = spec
        self.steps = COARSE_STEPS if has_blocks else FINE_STEPS
        self._leaves = VotingLeaves(spec) if spec.target.classes else MeanLeaves(spec, self.steps)
        self._samples, self.count = len(spec.target.values), count
        ends = stage_ends(spec.settings.trees)
        self._stages, self._stage_of = np.unique(
            ends[np.searchsorted(ends, np.arange(first, first + count), "right")], return_inverse=True
        )
        self._tally = np.zeros((len(self._stages), self._samples, self._leaves.tally_width), np.int64)
        self._levels: list[_Level] = []
        self._sets = [np.empty((0, SET_BYTES), np.uint8)]
        keys = tree_keys(spec, first, count)
        bounds, weights = self._plant(keys)
        self._spare = np.empty(np.max(bounds[:, -1] - bounds[:, 0]) + 1, np.uint32)
        self._open(np.arange(count, dtype=np.int32), keys, bounds, weights)

    @property
    def depth(self) -> int:
        return len(self._levels) - 1

    def _plant(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        target, labels = self.spec.target, self._leaves.labels
        by_class = np.argsort(labels, kind="stable")
        ends = np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=self._leaves.classes))])
        bounds, weights = self._blank(len(keys))
        self.members = np.zeros(
            len(keys) * (self._samples + self._samples // MAX_WEIGHT) + _OVERSHOOT, np.uint32
        )
        at, step = 0, max(1, _BAG_CELLS // self._samples)
        for first in range(0, len(keys), step):
            some = slice(first, first + step)
            drawn = bags(target, keys[some])
            if target.families is not None:  # such a bag may weigh more than usual
                needed = at + drawn.size + int(drawn.clip(0).sum()) // MAX_WEIGHT + _OVERSHOOT
                self.members = np.resize(self.members, needed) if needed > len(self.members) else self.members
            at = plant(drawn, by_class, ends, self.members, at, bounds[some], weights[some])
        return bounds, weights

    def _blank(self, nodes: int) -> tuple[np.ndarray, np.ndarray]:
        segments = self._leaves.classes
        return np.empty((nodes, segments + 2), np.int64), np.empty((nodes, segments), np.int32)

    def _open(self, trees: np.ndarray, keys: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> Int32s:
        """Add a level of leaves, open those that may be split, and return the sizes of all."""
        count, settings = len(keys), self.spec.settings
        values, sizes, spreads = self._leaves.describe(self.members, bounds, weights, keys)
        too_deep = 0 < settings.max_depth <= len(self._levels)
        slots = np.flatnonzero((spreads > 0) & (sizes > settings.min_node_size) & (not too_deep))
        self.nodes = nodes = Nodes(
            slots, *(a.take(slots, 0) for a in (keys, bounds, weights, sizes, spreads))
        )
        self._bounds = bounds
        self._levels.append(_Level(trees, np.full(count, LEAF, np.int32), np.zeros(count, np.int16), values))
        self.quantised = self._leaves.quantise(
            self.members, nodes.bounds, nodes.keys, values[slots], nodes.spreads
        )
        return sizes

    def split(self, splits: Splits) -> None:
        """Apply the best split of each open node, and move down a level."""
        nodes, level = self.nodes, self._levels[-1]
        parents = np.flatnonzero(splits.feature != LEAF)
        slots = nodes.slots[parents]
        level.feature[slots], level.cut[slots] = splits.feature[parents], splits.cut[parents]
        self._sets.append(splits.sets[np.flatnonzero(splits.cut < 0)])
        self._close_level()
        bounds, weights = self._blank(2 * len(parents))
        starts = side_starts(splits.side_bytes)
        divide(self.members, nodes.bounds, parents, splits.sides, starts, self._spare, bounds, weights)
        keys = _random.draw(nodes.keys[parents, None], np.arange(2)).reshape(-1)
        sizes = self._open(np.repeat(level.tree[slots], 2), keys, bounds, weights)
        children = self._levels[-1].value.reshape(-1, 2), sizes.reshape(-1, 2)
        made = Made(splits.scores()[parents], level.cut[slots] < 0, nodes.spreads[parents], *children)
        level.value[slots] = self._leaves.gains(made)

    def _close_level(self) -> None:
        level = self._levels[-1]
        leaves = np.flatnonzero(level.feature == LEAF)
        where = self.members, self._bounds.take(leaves, 0), self._stage_of[level.tree[leaves]]
        level.value[leaves] = self._leaves.close(level.value[leaves], where, self._tally)

    def finish(self) -> TreeBatch:
        """The trees, once no node is open."""
        self._close_level()
        tree, feature, cut, value = map(np.concatenate, zip(*self._levels, strict=True))
        order = np.argsort(tree.astype(np.uint16), kind="stable")  # 16 bits get a radix sort
        sets = np.concatenate(self._sets)[np.argsort(tree[cut < 0], kind="stable")]
        sizes = np.bincount(tree, minlength=self.count).astype(np.int32)
        forest = Forest(sizes, feature[order], cut[order], value[order], sets)
        return TreeBatch(forest, self._stages, self._tally, self._leaves.unit)
