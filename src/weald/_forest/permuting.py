"""Permutation importance: how much worse a tree does out of bag once a feature's values are shuffled."""

import operator
from functools import partial
from typing import Any

import numpy as np

from weald._forest.bags import bags, tree_keys
from weald._forest.filling import fill_codes, fill_key, place_calls
from weald._forest.keys import below, draw
from weald._forest.planes import READ_BYTES, read_only
from weald._forest.predicting import Paths, paths, step
from weald._forest.spec import Features, Placement, Task
from weald._forest.trees import LEAF, Forest
from weald._jit import inline, lean_kernel
from weald._memory import available
from weald.imru._once import once

_UNPACKED = (np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3).astype(np.uint8).view(np.uint32).reshape(-1)


def permutation_importance(
    features: Features, task: Task, forest: Forest, placement: Placement
) -> np.ndarray:
    """The rise in each tree's error rate or mean squared error, as a mean over the trees.

    Where the bags are balanced, each stratum counts equally, so that rare cases are not drowned.
    """
    engine, samples = placement.engine, len(task.target.values)
    memory = placement.memory or engine.memory or available()
    rows = (
        memory
        // (4 * (1 if engine.remote else engine.workers))
        // (samples // (4 if features.packed else 1) + 8)
    )
    size = -(-len(forest) // engine.workers)
    if features.variants > rows:
        size = min(size, max(1, 2 * rows // int(forest.sizes.max())))
    runs = [(first, forest.part(first, first + size)) for first in range(0, len(forest), size)]
    files = () if features.genotypes is None else features.genotypes.files
    trees = once(engine, "permutation importance", runs, partial(_rises, features, task), operator.add, files)
    used, rises = map(np.concatenate, zip(*trees, strict=True))
    return np.bincount(used, rises, features.count) / len(forest)


def _rises(features: Features, task: Task, run: tuple[int, Forest]) -> list[Any]:
    (first, forest), target = run, task.target
    samples, variants = len(target.values), forest.used()
    variants = variants[variants < features.variants]
    calls = _filled_calls(features, variants, task.settings.seed)
    results = []
    for number, key in enumerate(tree_keys(task, first, len(forest))):
        tree = forest.part(number, number + 1)
        used = tree.used()
        codes = calls[np.searchsorted(variants, used[used < features.variants])]
        if features.packed:
            codes = _UNPACKED[codes].view(np.uint8)
        codes = codes[:, :samples]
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


def _filled_calls(features: Features, variants: np.ndarray, seed: int) -> np.ndarray:
    """The rows of some variants, with missing calls filled as they were in growing."""
    if (genotypes := features.genotypes) is None:
        return np.empty((0, 0), np.uint8)
    samples, key = genotypes.shape[0], fill_key(seed)
    out = np.empty((len(variants), -(-samples // 32) * 8 if features.packed else samples), np.uint8)
    places = np.full(features.variants, -1)
    places[variants] = np.arange(len(variants))
    size = max(1, READ_BYTES // out.shape[1])
    for first in np.unique(variants // size * size).tolist():
        own = places[first : first + size]
        calls = read_only(genotypes.calls(first, first + len(own)))
        if features.packed:
            place_calls(calls, first, own, samples, key, out, out.view(np.int64))
        else:
            out[own[own >= 0]] = calls[own >= 0]
    if not features.packed:
        fill_codes(out, variants, key)
    return out


@inline
def _loss(
    tree: Paths, node: Any, codes: Any, sample: int, row: int, donor: int, truth: float, classes: int
) -> Any:
    """Walk on from `node`, taking the codes in `row` from `donor`."""
    while tree.row[node] != LEAF:
        node = step(tree, node, np.int64(codes[tree.row[node], donor if tree.row[node] == row else sample]))
    miss = tree.value[node] - truth
    return np.float64(miss != 0) if classes else miss * miss


@lean_kernel
def _shuffle(
    tree: Paths,
    codes: Any,
    outside: Any,
    truth: Any,
    shares: Any,
    classes: int,
    key: Any,
    met: Any,
    rises: Any,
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
