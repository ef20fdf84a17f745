"""The trees that a model keeps. A leaf of one or two samples would give their traits away.

All the training samples go down each tree, in its bag or not. Where a split leaves too few on one side, its
cut moves to take in the nearest others. If it cannot, the split is dropped, and all go on to its larger side.
Each leaf then takes its value from the samples in it.

Larger leaves smooth a measurement more. So each sample's value is first moved by what pruning takes from its
own prediction, which the first trees show.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from weald._forest.arrays import Codes
from weald._forest.grow.bags import bags, tree_keys
from weald._forest.predicting import Paths, paths
from weald._forest.revisiting import Part, filled_calls, revisit
from weald._forest.spec import Features, ForestSpec, Placement
from weald._forest.trees import LEAF, Forest
from weald._jit import inline, kernel
from weald._kernels.arrays import Bytes, Floats, Int32s, Int64s
from weald._kernels.planes import read_only
from weald._kernels.vectors import LINE, int64, pointer, prefetch

_FIRST_TREES = 128
_RESTORED = 2  # times what was taken, since the leaves average that in its turn
_FRACTION_BITS = 40  # sums of whole numbers do not depend on how the trees were shared out
_LEAD, _FETCHED = 3, 32  # nodes ahead, and the most lines
_NEAR = 2  # a cut moves only if its side then has at most so many times the least samples


class _Training(NamedTuple):
    """A feature's entry in `rows` is its row of `calls` or, below zero, ~ its row of `columns`."""

    calls: Codes
    columns: Codes
    rows: Int64s
    is_packed: bool
    samples: Int32s
    trait: Floats
    classes: int


def pruned(features: Features, spec: ForestSpec, forest: Forest, placement: Placement, least: int) -> Forest:
    """The `forest` with at least so many samples in every leaf."""
    if least <= 1:
        return forest
    if not (target := spec.target).classes:
        first, exponent = forest.part(0, _FIRST_TREES), math.frexp(np.abs(target.values).max())[1]
        trial = partial(_taken, least, _FRACTION_BITS - exponent)
        taken = sum(revisit("try pruning", trial, features, spec, first, placement))
        moved = target.values + _RESTORED * np.ldexp(taken / len(first), exponent - _FRACTION_BITS)
        spec = replace(spec, target=replace(target, values=moved))
    ordered = np.sort(target.values)
    work = partial(_pruned, least, (ordered[:least].mean(), ordered[-least:].mean()))
    return Forest.join([Forest.of(own) for own in revisit("prune", work, features, spec, forest, placement)])


class _Pruner:
    def __init__(self, features: Features, spec: ForestSpec, part: Part) -> None:
        (first, self._forest), self._target = part, spec.target
        self.keys, self._trees = tree_keys(spec, first, len(self._forest)), paths(self._forest)
        used, target = self._forest.used(), spec.target
        variants = used[used < features.variants]
        calls = read_only(filled_calls(features, variants, spec.settings.seed))
        shares = (
            np.ones(len(target.values)) if target.weights is None else target.weights / target.weights.mean()
        )
        if target.strata is not None:
            sizes = np.bincount(target.strata)
            shares = shares * sizes[sizes > 0].min() / sizes[target.strata]
        self.shares = shares
        """How often a bag draws each sample, on average."""
        self._training = _Training(
            calls,
            calls[:0] if features.columns is None else read_only(features.columns.codes),
            np.append(np.arange(len(variants)), ~(used[len(variants) :] - features.variants)),
            not features.are_bytes,
            np.flatnonzero(shares > 0).astype(np.int32),
            target.values.astype(np.float64),
            target.classes,
        )

    def bag(self, tree: int) -> np.ndarray:
        return np.maximum(bags(self._target, self.keys[tree : tree + 1])[0], 0).astype(np.float64)

    def prune(self, tree: int, weights: np.ndarray, least: int) -> tuple[Forest, np.ndarray]:
        """The tree, and its prediction for each sample."""
        trees, forest, fitted = self._trees, self._forest, np.zeros(len(weights))
        root, size = trees.roots[tree], int(forest.sizes[tree])
        nodes, cuts, values = _prune(trees, root, size, self._training, weights, least, fitted)
        sizes, sets = np.array([len(nodes)], np.int32), forest.sets[~cuts[cuts < 0]]
        return Forest(sizes, forest.feature[nodes], cuts.clip(-1).astype(np.int16), values, sets), fitted


def _pruned(
    least: int, ends: tuple[float, float], features: Features, spec: ForestSpec, part: Part
) -> list[dict[str, np.ndarray]]:
    """The trees' fields. No mean lies beyond the `ends`, which the most extreme samples would give."""
    pruner = _Pruner(features, spec, part)
    trees = range(len(pruner.keys))
    forest = Forest.join([pruner.prune(tree, pruner.bag(tree) + pruner.shares, least)[0] for tree in trees])
    is_mean = (forest.feature == LEAF) & (not spec.target.classes)
    return [replace(forest, value=np.where(is_mean, forest.value.clip(*ends), forest.value)).arrays()]


def _taken(least: int, bits: int, features: Features, spec: ForestSpec, part: Part) -> list[np.ndarray]:
    """What pruning takes from each sample's prediction, summed over the trees, in whole numbers."""
    pruner, total = _Pruner(features, spec, part), np.zeros(len(spec.target.values), np.int64)
    for tree in range(len(pruner.keys)):
        bag = pruner.bag(tree)
        taken = pruner.prune(tree, bag, 1)[1] - pruner.prune(tree, bag + pruner.shares, least)[1]
        total += np.rint(np.ldexp(taken, bits)).astype(np.int64)
    return [total]


@inline
def _divide(trees: Paths, cut: int, codes: Bytes, is_packed: bool, samples: Int32s, spare: Int32s) -> Any:
    """Put the samples that go to the first child before the others, and count them."""
    own, row, seconds, went = pointer(samples, 0), pointer(codes, 0), pointer(spare, 0), 0
    if is_packed:
        for i in range(len(samples)):
            own[i - went] = seconds[went] = sample = int64(own[i])
            went += int64(row[sample >> 2]) >> 2 * (sample & 3) & 3 > cut
    else:
        for i in range(len(samples)):
            own[i - went] = seconds[went] = sample = int64(own[i])
            code = int64(row[sample])
            went += int64(trees.sets[~cut, code >> 3]) >> (code & 7) & 1 if cut < 0 else int64(code > cut)
    for i in range(went):
        own[len(samples) - went + i] = seconds[i]
    return len(samples) - went


@inline
def _fetch_calls(trees: Paths, node: int, training: _Training, samples: Int32s) -> None:
    """Fetch what a node will read of its variant, which is seldom in any cache."""
    row, width = training.rows[trees.row[node]] if trees.row[node] != LEAF else -1, training.calls.shape[1]
    if row < 0:
        return
    calls, lines = pointer(training.calls[row], 0), width // LINE + 1
    for i in range(min(len(samples), lines, _FETCHED)):
        prefetch(calls, i * LINE if len(samples) >= lines else samples[i] >> 2 * training.is_packed)


@inline
def _moved_cut(codes: Bytes, samples: Int32s, is_first: bool, least: int, nearest: Int64s) -> Any:
    """The cut that gives one side the `least` samples, or as few more as ties allow, or else -1."""
    nearest[:] = 256  # the lowest codes, ascending, counted from that side
    for sample in samples:
        code = np.int64(codes[sample]) if is_first else 255 - np.int64(codes[sample])
        for at in range(len(nearest)):
            nearest[at], code = min(nearest[at], code), max(nearest[at], code)
    edge = nearest[least - 1]
    if edge in (nearest[-1], nearest[min(len(samples) - least, len(nearest) - 1)]):
        return -1
    return edge if is_first else 254 - edge


@inline
def _leaf_value(samples: Int32s, trait: Floats, weights: Floats, votes: Floats, grown: float) -> Any:
    """The weighted mean or, with room for `votes`, the class of most weight. Ties go to that as `grown`."""
    if len(votes):
        votes[:] = 0
        for sample in samples:
            votes[np.int64(trait[sample])] += weights[sample]
        best = np.int64(grown)
        for label in range(len(votes)):
            best = np.int64(label) if votes[label] > votes[best] else best
        return np.float64(best)
    mean = total = 0.0
    for sample in samples:
        total += weights[sample]
        mean += (trait[sample] - mean) * (weights[sample] / total) if total else 0.0
    return mean


@kernel
def _prune(
    trees: Paths, root: int, size: int, training: _Training, weights: Floats, least: int, fitted: Floats
) -> Any:
    """The nodes that stay, breadth first, with their cuts and values. Each sample's goes to `fitted`."""
    order, votes = training.samples.copy(), np.empty(training.classes)
    spare, nearest = (
        np.empty(len(order) + 1, np.int32),
        np.empty(min(_NEAR * least, len(order)) + 1, np.int64),
    )
    nodes, cuts, values = np.empty(size, np.int64), np.zeros(size, np.int64), np.empty(size)
    starts, stops = np.empty(size, np.int64), np.empty(size, np.int64)
    nodes[0], starts[0], stops[0], at, count = root, 0, len(order), 0, 1
    while at < count:
        later = min(at + _LEAD, count - 1)
        _fetch_calls(trees, nodes[later], training, order[starts[later] : stops[later]])
        node, own = nodes[at], order[starts[at] : stops[at]]
        if trees.row[node] == LEAF:
            values[at] = _leaf_value(own, training.trait, weights, votes, trees.value[node])
            for sample in own:
                fitted[sample] = values[at]
            at += 1
            continue
        row = training.rows[trees.row[node]]
        cut: Any = np.int64(trees.cut[node])
        codes, is_packed = (
            training.calls[row] if row >= 0 else training.columns[~row],
            training.is_packed and row >= 0,
        )
        first = _divide(trees, cut, codes, is_packed, own, spare)
        if min(first, len(own) - first) < least:
            is_first, can_move = 2 * first < len(own), cut >= 0 and not is_packed and len(own) >= 2 * least
            cut = _moved_cut(codes, own, is_first, least, nearest) if can_move else -1
            if cut < 0:
                nodes[at] = trees.child[node] + is_first
                continue
            first = _divide(trees, cut, codes, is_packed, own, spare)
        cuts[at], values[at], middle = cut, trees.value[node], starts[at] + first
        nodes[count], starts[count], stops[count] = trees.child[node], starts[at], middle
        nodes[count + 1], starts[count + 1], stops[count + 1] = trees.child[node] + 1, middle, stops[at]
        at, count = at + 1, count + 2
    return nodes[:count], cuts[:count], values[:count]
