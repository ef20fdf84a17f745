"""Permutation importance: how much worse a tree does out of bag once a feature's values are shuffled."""

from typing import Any

import numpy as np

from weald._forest.arrays import Codes
from weald._forest.grow.bags import bags, tree_keys
from weald._forest.predicting import Paths, paths, step
from weald._forest.revisiting import Part, filled_calls, revisit
from weald._forest.spec import Features, ForestSpec, Placement
from weald._forest.trees import LEAF, Forest
from weald._genotypes.packing import unpack
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Floats, Int64s, Key
from weald._kernels.draws import below, draw
from weald._kernels.planes import read_only


def permutation_importance(
    features: Features, spec: ForestSpec, forest: Forest, placement: Placement
) -> np.ndarray:
    """The rise in each tree's error rate or mean squared error, as a mean over the trees.

    Where the bags are balanced, each stratum counts equally, so that rare cases are not drowned.
    """
    trees = revisit("permutation importance", _rises, features, spec, forest, placement)
    used, rises = map(np.concatenate, zip(*trees, strict=True))
    return np.bincount(used, rises, features.count) / len(forest)


def _rises(features: Features, spec: ForestSpec, part: Part) -> list[Any]:
    (first, forest), target = part, spec.target
    samples, variants = len(target.values), forest.used()
    variants = variants[variants < features.variants]
    calls = filled_calls(features, variants, spec.settings.seed)
    results = []
    for number, key in enumerate(tree_keys(spec, first, len(forest))):
        tree = forest.part(number, number + 1)
        used = tree.used()
        codes = calls[np.searchsorted(variants, used[used < features.variants])]
        codes = unpack(codes, samples) if features.variants and not features.are_bytes else codes[:, :samples]
        if features.columns is not None:
            own = features.columns.codes[used[used >= features.variants] - features.variants]
            codes = np.concatenate([codes.reshape(-1, samples), own])
        outside = np.flatnonzero(bags(target, np.array([key]))[0] == 0)
        strata = np.zeros(len(outside), int) if target.strata is None else target.strata[outside]
        sizes = np.bincount(strata)
        shares = 1 / (sizes[strata] * np.count_nonzero(sizes))
        rises, truth = np.zeros(len(used)), target.values[outside].astype(np.float64)
        met = np.full(len(used), -1)
        _shuffle(paths(tree), read_only(codes), outside, truth, shares, target.classes, ~key, met, rises)
        results.append((used, rises))
    return results


@inline
def _loss(
    tree: Paths, node: Any, codes: Codes, sample: int, row: int, donor: int, truth: float, classes: int
) -> Any:
    """Walk on from `node`, taking the codes in `row` from `donor`."""
    while tree.row[node] != LEAF:
        node = step(tree, node, np.int64(codes[tree.row[node], donor if tree.row[node] == row else sample]))
    miss = tree.value[node] - truth
    return np.float64(miss != 0) if classes else miss * miss


@kernel_no_alloc
def _shuffle(
    tree: Paths,
    codes: Codes,
    outside: Int64s,
    truth: Floats,
    shares: Floats,
    classes: int,
    key: Key,
    met: Int64s,
    rises: Floats,
) -> None:
    """Only the features on a sample's path can change its leaf, so only those are shuffled."""
    for i in range(len(outside)):
        sample, node = outside[i], np.uint64(0)
        before = _loss(tree, node, codes, sample, LEAF, sample, truth[i], classes)
        while tree.row[node] != LEAF:
            row = tree.row[node]
            if met[row] != i:
                met[row], donor = i, outside[below(draw(key, row), i, len(outside))]
                rises[row] += shares[i] * (
                    _loss(tree, node, codes, sample, row, donor, truth[i], classes) - before
                )
            node = step(tree, node, np.int64(codes[row, sample]))
