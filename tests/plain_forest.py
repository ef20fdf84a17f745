"""The grower's plain twin: one tree, one node and one candidate at a time, with no kernel.

It shares only the dealing of variants into blocks with the real one, and must give the very same trees.
"""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from weald import _random
from weald._forest import keys
from weald._forest.grow.blocks import Blocks
from weald._forest.split.scoring import entropy_terms
from weald._forest.trees import Forest

f32 = np.float32


def draw(key, counter):
    x = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def below(key, counter, bound):
    return draw(key, int(counter)) * int(bound) >> 64


def stream(seed, purpose):
    return int(_random.stream(seed, purpose))


def priority(key, unit, is_copy, is_block):
    x = (draw(key, keys.PRIORITY) + 2 * unit + is_copy) * 0x7FEB352D % 2**31
    x = (x ^ x >> 15) * 0x846CA68B % 2**31
    return is_block, x ^ x >> 16


def filled(codes, missing, seed):
    """Each missing call becomes one of the variant's observed calls."""
    codes = codes.copy()
    for variant, row in enumerate(codes):
        observed, key = np.sort(row[row != missing]), draw(stream(seed, "missing calls"), variant)
        for sample in np.flatnonzero(row == missing):
            row[sample] = observed[below(key, sample, len(observed))] if len(observed) else 0
    return codes


def thresholds(codes, count):
    """Cut the run of values that loses most of its squares by it, `count` times or until none is left."""
    runs = [np.sort(codes).astype(int)]

    def fall(run, at):
        gap = float(run[:at].sum() * len(run) - at * run.sum())
        return gap * gap / (float(at) * (len(run) - at) * len(run))

    while len(runs) <= count:
        cuts = [(i, at) for i, run in enumerate(runs) for at in np.flatnonzero(np.diff(run)) + 1]
        if not cuts:
            break
        i, at = max(cuts, key=lambda cut: fall(runs[cut[0]], cut[1]))
        runs[i : i + 1] = runs[i][:at], runs[i][at:]
    return [(low[-1] + high[0] - 1) // 2 for low, high in pairwise(runs)] + [255] * (count + 1 - len(runs))


def bag(key, samples):
    return np.bincount([below(draw(key, keys.BAG), k, samples) for k in range(samples)], minlength=samples)


class Node:
    """The samples in a node's bag, and what a split of them scores."""

    def __init__(self, spec, key, samples, weights, steps):
        self.key, self.samples, self.weights = key, samples, weights
        self.size, self.classes = int(weights.sum()), spec.target.classes
        self.steps, self.entropy = steps, self.classes and spec.settings.criterion == "entropy"
        y = spec.target.values[samples]
        if self.classes:
            self.amounts = np.eye(self.classes, dtype=int)[y] * weights[:, None]
            totals = self.amounts.sum(axis=0)
            commonest = np.flatnonzero(totals == totals.max())
            self.value = commonest[below(key, keys.VOTE, len(commonest))]
            self.mixed = totals.max() < self.size
        else:
            offsets = y - y[0]
            shift = np.cumsum(weights * offsets)[-1] / self.size
            variance = np.cumsum(weights * offsets * offsets)[-1] / self.size - shift * shift
            self.value, self.mixed = y[0] + shift, variance > 0
            distances = (y - self.value) * (steps / math.sqrt(variance) if self.mixed else 0)
            if steps == 64:
                amounts = np.floor(distances + 0.5) * weights
            else:
                start = (below(key, keys.ROUNDING, 1024) + 0.5) / 1024
                amounts = np.diff(np.floor(np.cumsum([start, *(weights * distances)])))
            self.amounts = amounts.astype(int)[:, None]
        self.totals = self.amounts.sum(axis=0)
        self.terms = entropy_terms(self.size + 1) if self.entropy else None

    def score(self, goes):
        n, t, side = self.size, int(self.weights[goes].sum()), self.amounts[goes].sum(axis=0)
        if (side * n == t * self.totals).all():
            return f32(0)
        if self.entropy:
            gain = self.terms[n] - (self.terms[t] + self.terms[n - t])
            for x, whole in zip(side, self.totals, strict=True):
                gain -= self.terms[whole] - (self.terms[x] + self.terms[whole - x])
            return f32(max(gain, 0))
        squares = f32(0)
        for k in range(self.classes if self.classes > 2 else 1):
            gap = f32(side[k]) * f32(n) - f32(t) * f32(self.totals[k])
            squares += gap * gap
        return squares / (f32(t) * (f32(n) - f32(t)))

    def best_cut(self, codes, order):
        """The best score from sending the last codes of `order` right, and how many stay left."""
        scores = [(self.score(np.isin(codes, order[i:])), i) for i in range(1, len(order))]
        return max(scores, default=(f32(0), 0))

    def best_set(self, codes):
        present, best, members = np.unique(codes), f32(0), None
        for k in range(self.classes == 2, self.amounts.shape[1]):
            if self.classes and not self.totals[k]:
                continue
            order = sorted(
                present, key=lambda c: self.amounts[codes == c, k].sum() / self.weights[codes == c].sum()
            )
            score, first = self.best_cut(codes, order)
            if score > best:
                best, right = score, np.isin(np.arange(256), order[first:])
                heavier = 2 * self.weights[right[codes]].sum() > self.size
                members = ~np.isin(np.arange(256), order[:first]) if heavier else right
        if len(present) > 2:
            others = np.count_nonzero(self.totals) - 1 if self.classes else 1
            if self.entropy:
                fixed = others / math.log(4)
            elif self.classes:
                fixed = (
                    (self.totals * (self.size - self.totals)).sum()
                    / (2 if self.classes == 2 else 1)
                    / self.size
                )
            else:
                fixed = self.size * self.steps**2
            chance = math.sqrt(1 + 0.7 * (len(present) - 2) * 3 / (2 * others + 1)) - 1
            root = math.sqrt(best) - chance * math.sqrt(fixed * int((self.weights**2).sum()) / self.size)
            best = f32(max(root, 0) ** 2)
        return best, members


class Twin:
    """`codes` has a row for each of `features`, with nothing missing."""

    def __init__(self, codes, features, categorical, spec):
        self.spec, self.packed, self.count, self.categorical = spec, features.packed, len(codes), categorical
        self.blocks = Blocks.of(features, spec.settings)
        self.cuts = [
            thresholds(row, 2 * features.layers) if features.are_bytes else (0, 1)
            for row in codes[: features.packed]
        ]
        self.copies = 1 + spec.copies
        source = _random.permutation(draw(stream(spec.settings.seed, "shadows"), spec.stream), codes.shape[1])
        self.codes = np.vstack([codes, codes[:, source]])

    def drawn_blocks(self, key, wanted, assignment):
        """Yield each drawn block's number, and the lane and number of each drawn variant."""
        lanes = np.vstack([self.blocks.lanes(s, assignment) for s in range(len(self.blocks.stripes) - 1)])
        steps = [step for step in range(1, len(lanes) + 1) if math.gcd(step, len(lanes)) == 1]
        block = below(key, keys.FIRST_BLOCK, len(lanes))
        while wanted > 0:
            size = np.count_nonzero(lanes[block] >= 0) // self.blocks.layers
            order = self.blocks.lane_orders[size % 2, below(key, keys.LANE_ORDER, 256)]
            offset = below(key, keys.LANE_OFFSET, size)
            taken = [lane for lane in range(size) if (int(order[lane]) - offset) % size < wanted]
            yield block, [(lane, lanes[block, lane]) for lane in taken]
            wanted -= size
            block = (block + steps[below(key, keys.BLOCK_STEP, len(steps))]) % len(lanes)

    def drawn_columns(self, key, wanted):
        columns, drawn = self.count - self.packed, []
        for last in range(columns - wanted, columns):
            column = below(draw(key, keys.COLUMNS), last, last + 1)
            drawn.append(last if column in drawn else column)
        return drawn

    def candidates(self, node, assignment, is_copy):
        """Yield the best split of each drawn unit: its score, priority, feature, cut and set."""
        mtry, columns, offset = self.spec.settings.mtry, self.count - self.packed, is_copy * self.count
        share = (mtry * columns + below(node.key, keys.COLUMN_SHARE, self.count)) // self.count
        for block, variants in self.drawn_blocks(node.key, mtry - share, assignment) if self.packed else ():
            scored = [
                (
                    ((lane := first + k // 2 * self.blocks.capacity) // 32, k % 2, lane, cut),
                    node.score(self.codes[offset + variant, node.samples] > cut),
                    variant,
                )
                for first, variant in variants
                for k, cut in enumerate(self.cuts[variant])
            ]
            top = max(score for _, score, _ in scored)
            tied = sorted(split for split in scored if split[1] == top)
            (*_, cut), _, variant = tied[below(node.key, keys.TIE, len(tied))]
            yield top, priority(node.key, block, is_copy, True), offset + variant, cut, None
        for column in self.drawn_columns(node.key, share):
            feature, standing = offset + self.packed + column, priority(node.key, column, is_copy, False)
            codes = self.codes[feature, node.samples]
            if self.categorical[column]:
                score, members = node.best_set(codes)
                yield score, standing, feature, -1, members
            else:
                present = np.unique(codes).tolist()
                score, first = node.best_cut(codes, present)
                yield score, standing, feature, (present[first - 1] + present[first] - 1) // 2, None

    def tree(self, number, out_of_bag):
        """The nodes in breadth-first order, as (feature, cut, leaf value, set)."""
        settings, samples = self.spec.settings, self.codes.shape[1]
        root = draw(draw(stream(settings.seed, "trees"), self.spec.stream), number)
        weights, nodes = bag(root, samples), []
        waiting = deque([(root, np.arange(samples), 0)])
        while waiting:
            key, members, depth = waiting.popleft()
            inside = members[weights[members] > 0]
            node, best = Node(self.spec, key, inside, weights[inside], 1.5 if self.packed else 64), (0,)
            if node.mixed and node.size > settings.min_node_size and depth < (settings.max_depth or math.inf):
                assignment = number // self.blocks.trees_per_assignment
                offers = (
                    c for is_copy in range(self.copies) for c in self.candidates(node, assignment, is_copy)
                )
                best = max(offers, key=lambda offer: offer[:2])
            if best[0] > 0:
                _, _, feature, cut, chosen = best
                goes = (
                    self.codes[feature, members] > cut if cut >= 0 else chosen[self.codes[feature, members]]
                )
                waiting += [
                    (draw(key, 0), members[~goes], depth + 1),
                    (draw(key, 1), members[goes], depth + 1),
                ]
                nodes.append((feature, cut, 0, chosen))
            else:
                nodes.append((-1, 0, node.value, None))
                for sample in members[weights[members] == 0]:
                    out_of_bag[sample].append(node.value)
        return nodes

    def grow(self):
        """The forest, without its gains, and each sample's out-of-bag predictions."""
        out_of_bag = [[] for _ in range(self.codes.shape[1])]
        trees = [self.tree(n, out_of_bag) for n in range(self.spec.first_tree, self.spec.settings.trees)]
        feature, cut, value, chosen = zip(*(node for tree in trees for node in tree), strict=True)
        sets = np.array([c for c in chosen if c is not None], bool).reshape(-1, 256)
        sizes = np.array([len(tree) for tree in trees])
        packed_sets = np.packbits(sets, axis=1, bitorder="little")
        return Forest(
            sizes, np.array(feature), np.array(cut), np.array(value, float), packed_sets
        ), out_of_bag


def walk(forest, codes):
    """Each tree's leaf value for each sample."""
    values, start, sets = [], 0, iter(np.unpackbits(forest.sets, axis=1, bitorder="little").astype(bool))
    for size in forest.sizes:
        waiting, leaves = deque([np.arange(codes.shape[1])]), np.empty(codes.shape[1])
        for node in range(start, start + size):
            members, feature, cut = waiting.popleft(), forest.feature[node], forest.cut[node]
            if feature < 0:
                leaves[members] = forest.value[node]
            else:
                goes = codes[feature, members] > cut if cut >= 0 else next(sets)[codes[feature, members]]
                waiting += [members[~goes], members[goes]]
        values.append(leaves)
        start += size
    return np.array(values)
