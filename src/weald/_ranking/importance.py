"""The three measures of importance."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weald._forest.spec import ForestSpec
from weald._forest.trees import Forest
from weald._ranking.growing import Grower
from weald._stats.significance import corrected

_COPY_TREES, _SHALLOW_COPY_TREES, _SMALL_COPY_TREES = 0.6, 0.4, 4  # for each tree of the plain forest
_FEW_CANDIDATES, _FEW_SAMPLES = 10, 10_000


class Impurity:
    """The mean fall in impurity at a feature's splits."""

    name = "impurity"

    def measured_on(self, plain: ForestSpec) -> ForestSpec:
        """The forest that the measure is taken from, given the one that predicts."""
        return plain

    def of(self, specs: Sequence[ForestSpec], forests: Sequence[Forest], grower: Grower) -> np.ndarray:
        """The measure, summed over `forests`."""
        return self.by_impurity(forests, grower.features.count)

    def by_impurity(self, forests: Sequence[Forest], features: int, trees: slice = slice(None)) -> np.ndarray:
        return np.sum([forest.importance(features, trees) for forest in forests], axis=0)


class Corrected(Impurity):
    """The same, less that of the feature's permuted copy. It needs a forest of its own.

    With a `node_size`, that forest stops there, and needs fewer trees.
    """

    name = "corrected"

    def __init__(self, node_size: int = 0) -> None:
        self.node_size = node_size

    def measured_on(self, plain: ForestSpec) -> ForestSpec:
        """Each candidate brings its copy, so a tree costs double. There are fewer trees, to make up for that.

        But with only a few candidates, which variant splits a node is largely luck, and a tree costs little.
        """
        is_small = plain.settings.mtry <= _FEW_CANDIDATES and len(plain.target.values) <= _FEW_SAMPLES
        share = _SMALL_COPY_TREES if is_small else _SHALLOW_COPY_TREES if self.node_size else _COPY_TREES
        trees, node_size = (
            math.ceil(share * plain.settings.trees),
            self.node_size or plain.settings.min_node_size,
        )
        return replace(
            plain, copies=True, settings=replace(plain.settings, trees=trees, min_node_size=node_size)
        )

    def by_impurity(self, forests: Sequence[Forest], features: int, trees: slice = slice(None)) -> np.ndarray:
        return corrected(super().by_impurity(forests, 2 * features, trees))


class Permutation(Impurity):
    """The rise in out-of-bag error when a feature's values are shuffled."""

    name = "permutation"

    def of(self, specs: Sequence[ForestSpec], forests: Sequence[Forest], grower: Grower) -> np.ndarray:
        from weald._forest.permuting import permutation_importance

        pairs = zip(specs, forests, strict=True)
        return np.sum(
            [permutation_importance(grower.features, s, f, grower.placement([s])) for s, f in pairs], axis=0
        )


def measure_named(name: str, ranking_node_size: int) -> Impurity:
    return {each.name: each for each in (Impurity(), Corrected(ranking_node_size), Permutation())}[name]
