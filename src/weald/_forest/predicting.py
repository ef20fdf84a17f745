"""Walking samples down finished trees."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from weald._forest.arrays import Codes
from weald._forest.trees import LEAF, Forest
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Floats
from weald._kernels.planes import read_only

_SAMPLES_AT_ONCE = 4096


class Paths(NamedTuple):
    """Nodes ready to walk. `row` is a split's row of codes, and a `cut` below zero is ~ its row of `sets`."""

    roots: np.ndarray
    row: np.ndarray
    child: np.ndarray
    cut: np.ndarray
    value: np.ndarray
    sets: np.ndarray


def paths(forest: Forest) -> Paths:
    """For codes that have one row for each of `forest.used()`."""
    splits, sizes = forest.feature != LEAF, forest.sizes.astype(np.int64)
    roots = np.cumsum(sizes) - sizes
    # Before a tree come 2s + t nodes, s of them splits, in t trees.
    child = 2 * (np.cumsum(splits) - 1) + np.repeat(np.arange(len(sizes)), sizes) + 1
    row = np.where(splits, np.searchsorted(forest.used(), forest.feature), LEAF).astype(np.int32)
    cut = np.where(forest.cut < 0, -np.cumsum(forest.cut < 0, dtype=np.int64), forest.cut).astype(np.int32)
    return Paths(roots, row, child, cut, read_only(forest.value), read_only(forest.sets))


@inline
def step(trees: Paths, node: Any, code: int) -> Any:
    cut = trees.cut[node]
    goes = np.int64(trees.sets[~cut, code >> 3]) >> (code & 7) & 1 if cut < 0 else code > cut
    return np.uint64(trees.child[node] + goes)


@kernel_no_alloc
def _vote(trees: Paths, codes: Codes, start: int, classes: int, out: Floats) -> None:
    for root in trees.roots:
        for i in range(len(out)):
            node = np.uint64(root)
            while trees.row[node] != LEAF:
                node = step(trees, node, np.int64(codes[np.uint32(trees.row[node]), np.uint64(start + i)]))
            if classes:
                out[i, np.int64(trees.value[node])] += 1
            else:
                out[i, 0] += trees.value[node]


def predict(forest: Forest, codes: np.ndarray, classes: int, threads: int = 1) -> np.ndarray:
    """Each sample's share of votes for each class, or its mean. `codes` has a row for each used feature."""
    trees, codes = paths(forest), read_only(codes)
    if codes.dtype != np.uint8 or codes.ndim != 2 or len(codes) != trees.row.max(initial=LEAF) + 1:
        raise ValueError("the codes must be bytes, with one row for each feature that the forest uses")
    out = np.zeros((codes.shape[1], max(classes, 1)))
    size = min(_SAMPLES_AT_ONCE, -(-len(out) // threads) or 1)
    with ThreadPoolExecutor(threads) as pool:
        list(
            pool.map(
                lambda at: _vote(trees, codes, at, classes, out[at : at + size]), range(0, len(out), size)
            )
        )
    return out / len(forest)
