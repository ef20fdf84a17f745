"""Walking samples down finished trees."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from weald._forest.arrays import Codes
from weald._forest.trees import LEAF, Forest
from weald._jit import inline, kernel_no_alloc
from weald._kernels.arrays import Floats, Int64s
from weald._kernels.planes import read_only
from weald._kernels.vectors import pointer, prefetch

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
    used, cut = forest.used(), forest.cut.astype(np.int32)
    row_of = np.empty(used.max(initial=0) + 2, np.int32)
    row_of[used], row_of[LEAF] = np.arange(len(used)), LEAF
    row = row_of[forest.feature]
    cut[cut < 0] = ~np.arange(len(forest.sets))
    return Paths(roots, row, child, cut, read_only(forest.value), read_only(forest.sets))


@inline
def step(trees: Paths, node: Any, code: int) -> Any:
    cut = trees.cut[node]
    goes = np.int64(trees.sets[~cut, code >> 3]) >> (code & 7) & 1 if cut < 0 else code > cut
    return np.uint64(trees.child[node] + goes)


@kernel_no_alloc
def _vote(
    trees: Paths, codes: Codes, is_packed: bool, start: int, classes: int, room: Int64s, out: Floats
) -> None:
    """All samples take a step before any takes the next, so that many reads of `codes` wait together."""
    nodes, walking, leaves = room[0], room[1], room[2]
    shift, place, mask = (2, 3, 3) if is_packed else (0, 0, 255)
    for root in trees.roots:
        for i in range(len(out)):
            nodes[i], walking[i], leaves[i] = root, i, root
        count = len(out) * (trees.row[root] != LEAF)
        while count:
            left = np.uint64(0)
            for i in range(count):
                node, own = np.uint64(nodes[i]), np.uint64(walking[i])
                sample = start + walking[i]
                byte = np.int64(codes[np.uint32(trees.row[node]), np.uint64(sample >> shift)])
                node = step(trees, node, byte >> 2 * (sample & place) & mask)
                nodes[left], walking[left], leaves[own] = node, own, node
                left += np.uint64(trees.row[node] != LEAF)
                prefetch(pointer(codes, 0), trees.row[node] * codes.shape[1] + (sample >> shift))
            count = np.int64(left)
        for i in range(len(out)):
            value = trees.value[np.uint64(leaves[i])]
            out[i, np.uint64(value if classes else 0)] += 1 if classes else value


def predict(
    forest: Forest, codes: np.ndarray, classes: int, threads: int = 1, packed_samples: int | None = None
) -> np.ndarray:
    """Each sample's share of votes for each class, or its mean. `codes` has a row for each used feature.

    With `packed_samples`, the rows hold two-bit calls of that many samples.
    """
    trees, codes, is_packed = paths(forest), read_only(codes), packed_samples is not None
    if codes.dtype != np.uint8 or codes.ndim != 2 or len(codes) != trees.row.max(initial=LEAF) + 1:
        raise ValueError("the codes must be bytes, with one row for each feature that the forest uses")
    out = np.zeros((codes.shape[1] if packed_samples is None else packed_samples, max(classes, 1)))
    if len(out) > codes.shape[1] * (4 if is_packed else 1):
        raise ValueError("the rows are too short for the samples")
    size = min(_SAMPLES_AT_ONCE, -(-len(out) // threads) or 1)

    def vote(start: int) -> None:
        room = np.empty((3, size), np.int64)
        _vote(trees, codes, is_packed, start, classes, room, out[start : start + size])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(vote, range(0, len(out), size)))
    return out / len(forest)
