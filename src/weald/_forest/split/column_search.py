"""The best split of each node among columns of byte codes, from their histograms."""

from typing import Any, NamedTuple

import numpy as np

from weald._forest.arrays import Codes
from weald._forest.keys import priority
from weald._forest.split.scoring import ENTROPY, REGRESSION, TWO_CLASSES, score_one
from weald._forest.split.splits import Splits
from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels.arrays import Pointer
from weald._kernels.sample_lists import MAX_WEIGHT, WEIGHT_BITS
from weald._kernels.vectors import float_bits, int64, lowest_one, matches, pointer, prefetch

CODES = 256
# By chance alone, the best set of k categories scores about 1 + 0.7 (k - 2) times a fixed split.
# Among more than two classes the order serves only one, and the excess is smaller.
_CHANCE_PER_CATEGORY = 0.7


class Level(NamedTuple):
    """What the search needs of a level's nodes. `sources` has a second row for permuted copies."""

    mode: int
    features: int
    packed: int
    steps: float
    keys: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    bounds: np.ndarray
    members: np.ndarray
    quantised: np.ndarray
    sources: np.ndarray
    side_starts: np.ndarray
    starts: np.ndarray
    queue: np.ndarray
    terms: np.ndarray


class _Histogram(NamedTuple):
    """`counts` has `width` numbers for each code, and `present` lists the codes that occur."""

    counts: Any
    present: Any
    totals: Any
    side: Any
    width: int


@inline
def _code(column: Pointer, member: int, source: Pointer, is_copy: bool) -> Any:
    sample = int64(member) >> WEIGHT_BITS
    return int64(column[source[sample] if is_copy else sample])


@inline
def _count(
    level: Level, node: Any, column: Pointer, source: Pointer, is_copy: bool, seen: Pointer, h: _Histogram
) -> int:
    """Fill an empty histogram and its totals, and return how many codes occur."""
    members, edges, counts = pointer(level.members, 0), pointer(level.bounds[node], 0), h.counts
    if level.mode == REGRESSION:
        quantised, total = pointer(level.quantised, 0), 0
        for i in range(edges[0], edges[1]):
            code, weight = _code(column, members[i], source, is_copy), int64(members[i]) & MAX_WEIGHT
            seen[code] = 1
            counts[2 * code] += weight
            counts[2 * code + 1] += quantised[i]
            total += quantised[i]
        h.totals[0], h.totals[1] = level.sizes[node], total
    else:
        for k in range(h.width):
            h.totals[k] = level.weights[node, k]
            for i in range(edges[k], edges[k + 1]):
                code = _code(column, members[i], source, is_copy)
                seen[code] = 1
                counts[code * h.width + k] += members[i] & MAX_WEIGHT
    found = 0
    for word in range(0, CODES, 64):
        bits = matches(seen, word, 1)
        while bits:
            h.present[found] = word + lowest_one(bits)
            bits, found = bits & (bits - 1), found + 1
    return found


@inline
def _scan(mode: int, h: _Histogram, order: Pointer, found: int, size: int, terms: Pointer) -> Any:
    """The best score from sending the last codes in `order` to the second child, and the first of those."""
    top, first = np.float32(0), 0
    if mode <= TWO_CLASSES:  # `score_one`, with the counts kept in registers
        n, whole, a, b = np.float32(size), np.float32(h.totals[1 if mode == REGRESSION else 0]), 0, 0
        for i in range(found - 1, 0, -1):
            a, b = a + h.counts[2 * order[i]], b + h.counts[2 * order[i] + 1]
            x, t = np.float32(b if mode == REGRESSION else a), np.float32(a if mode == REGRESSION else a + b)
            gap = x * n - t * whole
            score = gap * gap / (t * (n - t))
            top, first = (score, i) if score > top else (top, first)
        return top, first
    for k in range(h.width):
        h.side[k] = 0
    for i in range(found - 1, 0, -1):
        for k in range(h.width):
            h.side[k] += h.counts[order[i] * h.width + k]
        score = score_one(mode, h.side, 1, h.totals, h.width, size, terms)
        top, first = (score, i) if score > top else (top, first)
    return top, first


@inline
def _weight(mode: int, h: _Histogram, code: int) -> int:
    weight = 0
    for k in range(1 if mode == REGRESSION else h.width):
        weight += h.counts[code * h.width + k]
    return weight


@device_function
def _best_set(
    mode: int, h: _Histogram, found: int, size: int, terms: Pointer, work: tuple[Pointer, ...]
) -> Any:
    """Order the categories by their mean, or by their share of each class in turn, and cut that order.

    Categories that are absent from the node go with its heavier child.
    """
    order, means, chosen = work
    best = np.float32(0)
    for k in range(1 if h.width == 2 else 0, h.width):
        if h.totals[k] == 0 and mode != REGRESSION:
            continue
        for i in range(found):
            code, at = h.present[i], i
            mean = h.counts[code * h.width + k] / _weight(mode, h, code)
            while at and means[at - 1] > mean:
                order[at], means[at], at = order[at - 1], means[at - 1], at - 1
            order[at], means[at] = code, mean
        score, first = _scan(mode, h, order, found, size, terms)
        if score > best:
            best, second = score, 0
            for i in range(first, found):
                second += _weight(mode, h, order[i])
            heavier = 2 * second > size
            for byte in range(CODES // 8):
                chosen[byte] = 255 * heavier
            for i in range(0 if heavier else first, first if heavier else found):
                chosen[order[i] >> 3] ^= 1 << (order[i] & 7)
    return best


@device_function
def _beyond_chance(
    mode: int, steps: float, h: _Histogram, score: float, found: int, size: int, members: Pointer, count: int
) -> Any:
    """Take from a set's score what the freedom to choose among `found` categories gives by chance.

    The root of a chance score has about the same spread for any number of categories, so the
    correction is made to the root.
    """
    squares, others, impurity = 0, 1, float(size) * size * steps * steps
    for i in range(count):
        squares += (int64(members[i]) & MAX_WEIGHT) ** 2
    if mode != REGRESSION:
        others, impurity = -1, 0.0
        for k in range(h.width):
            others += h.totals[k] > 0
            impurity += float(h.totals[k]) * (size - h.totals[k]) / (2 if mode == TWO_CLASSES else 1)
    fixed = (others * 0.7213475204444817 if mode == ENTROPY else impurity / size) * squares / size  # 1 / ln 4
    chance = np.sqrt(1 + _CHANCE_PER_CATEGORY * (found - 2) * 3 / (2 * others + 1)) - 1
    root = max(np.sqrt(np.float64(score)) - chance * np.sqrt(fixed), 0.0)
    return np.float32(root * root)


class Workspace(NamedTuple):
    """Arrays to work in. `counts` and `seen` are zero between searches."""

    counts: np.ndarray
    seen: np.ndarray
    present: np.ndarray
    order: np.ndarray
    totals: np.ndarray
    side: np.ndarray
    means: np.ndarray
    chosen: np.ndarray


def workspace_for(width: int) -> Workspace:
    """For `width` numbers a code: a weight for each class, or a weight and a sum."""
    numbers = (np.zeros(size, np.int32) for size in (CODES, CODES, width, width))
    counts, seen = np.zeros(CODES * width, np.int32), np.zeros(CODES, np.uint8)
    return Workspace._make([counts, seen, *numbers, np.empty(CODES), np.empty(CODES // 8, np.uint8)])


@kernel_no_alloc
def search_columns(
    level: Level, codes: Codes, categorical: np.ndarray, first: int, splits: Splits, room: Workspace
) -> None:
    """Visit the columns in `codes`, numbered from `first`, and improve on `splits` where they can."""
    mode, copies, width, seen = level.mode, len(level.sources), len(room.totals), pointer(room.seen, 0)
    h = _Histogram(
        pointer(room.counts, 0),
        pointer(room.present, 0),
        pointer(room.totals, 0),
        pointer(room.side, 0),
        width,
    )
    work = pointer(room.order, 0), pointer(room.means, 0), pointer(room.chosen, 0)
    queue, terms, last_job = pointer(level.queue, 0), pointer(level.terms, 0), level.starts[-1] - 1
    for held in range(len(codes)):
        column, unit = pointer(codes[held], 0), first + held
        for is_copy in range(copies):
            source = pointer(level.sources[is_copy], 0)
            for job in range(level.starts[unit], level.starts[unit + 1]):
                prefetch(pointer(level.bounds[np.uint64(queue[min(job + 4, last_job)])], 0), 0)
                prefetch(pointer(level.members, 0), level.bounds[np.uint64(queue[min(job + 2, last_job)]), 0])
                node = np.uint64(queue[job])
                found, size = _count(level, node, column, source, is_copy > 0, seen, h), level.sizes[node]
                if categorical[held]:
                    score, cut = _best_set(mode, h, found, size, terms, work), -1
                    if found > 2:
                        start, stop = level.bounds[node, 0], level.bounds[node, -2]
                        score = _beyond_chance(
                            mode,
                            level.steps,
                            h,
                            score,
                            found,
                            size,
                            pointer(level.members, start),
                            stop - start,
                        )
                else:
                    score, at = _scan(mode, h, h.present, found, size, terms)
                    cut = (h.present[max(at - 1, 0)] + h.present[at] - 1) >> 1
                for i in range(found):
                    seen[h.present[i]] = 0
                    for k in range(width):
                        h.counts[h.present[i] * width + k] = 0
                rank = float_bits(score) << 32 | priority(level.keys[node], unit, is_copy, False)
                if rank > splits.rank[node]:
                    splits.rank[node], splits.cut[node] = rank, cut
                    splits.feature[node] = level.packed + unit + is_copy * level.features
                    for byte in range(CODES // 8 if cut < 0 else 0):
                        splits.sets[node, byte] = room.chosen[byte]


@kernel_no_alloc
def mark_sides(level: Level, codes: Codes, first: int, splits: Splits) -> None:
    """Note the members' sides in each node whose best split so far is on one of these columns."""
    for node in range(len(level.keys)):
        is_copy = splits.feature[node] >= level.features
        held, cut = splits.feature[node] - is_copy * level.features - level.packed - first, splits.cut[node]
        if not 0 <= held < len(codes):
            continue
        column, source = pointer(codes[held], 0), pointer(level.sources[int64(is_copy)], 0)
        members, sides = (
            pointer(level.members, level.bounds[node, 0]),
            pointer(splits.sides, level.side_starts[node]),
        )
        for byte in range(splits.side_bytes[node]):
            bits = 0
            for i in range(8):
                code = _code(column, members[8 * byte + i], source, is_copy)
                bits |= (
                    int64(splits.sets[node, code >> 3]) >> (code & 7) & 1 if cut < 0 else code > cut
                ) << i
            sides[byte] = bits
