"""The map step: the best split of each open node among the features that one mapper holds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from weald import _random
from weald._forest.grow.frontier import Frontier
from weald._forest.grow.holding import HeldBlocks, HeldColumns
from weald._forest.grow.sizing import offsets_per_sample
from weald._forest.spec import Features
from weald._forest.split import block_search, column_search
from weald._forest.split.block_search import SEARCH
from weald._forest.split.ceiling import EXACT_SIZE
from weald._forest.split.drawing import by_unit, draw_blocks, draw_columns, queue_walks
from weald._forest.split.fetching import OVERRUN
from weald._forest.split.offsets import (
    most_offsets,
    offset_type,
    permute_offsets,
    room_to_write,
    write_offsets,
)
from weald._forest.split.scoring import ENTROPY, MANY_CLASSES, REGRESSION, TWO_CLASSES, entropy_terms
from weald._forest.split.splits import Splits, no_splits, side_starts
from weald._forest.trees import LEAF
from weald._kernels.draws import LOW_HALF
from weald._kernels.vectors import aligned

_NO_CEILING = np.float32(np.inf).view(np.int32)
_MARK_LATE_BLOCKS = 4  # with fewer for a node, too few splits are beaten to pay for a second pass


class Search:
    """Searches a frontier, level after level. `pause` is called between pieces of work."""

    def __init__(
        self,
        features: Features,
        frontier: Frontier,
        blocks: HeldBlocks | None,
        columns: HeldColumns,
        most_jobs: int,
        pause: Callable[[], None],
    ) -> None:
        self._frontier = frontier
        self._with_sets = features.columns is not None and bool(features.columns.categorical.any())
        self._new_searcher = lambda: _Searcher(
            _LevelState(features, frontier, most_jobs, pause), blocks, columns
        )
        self._searchers = [self._new_searcher()]

    def run(self, helpers: int = 0) -> Splits:
        """`helpers` more threads take equal shares of the members. They need all blocks to be resident."""
        splits = no_splits(self._frontier.nodes.bounds, self._with_sets)
        starts = side_starts(splits.side_bytes)
        edges = np.searchsorted(starts, np.linspace(0, len(splits.sides), helpers + 2)).tolist()
        self._searchers += [self._new_searcher() for _ in range(helpers + 1 - len(self._searchers))]
        with ThreadPoolExecutor(helpers + 1) as pool:
            others = [
                pool.submit(self._searchers[i].search, splits, starts, edges[i], edges[i + 1])
                for i in range(1, helpers + 1)
            ]
            self._searchers[0].search(splits, starts, 0, edges[1])
        for other in others:
            other.result()
        return splits


class _Searcher:
    """One thread's room to search in."""

    def __init__(self, shared: "_LevelState", blocks: HeldBlocks | None, columns: HeldColumns) -> None:
        self._kinds: list[_InBlocks | _InColumns] = []
        if blocks is not None and blocks.units:
            self._kinds.append(_InBlocks(shared, blocks))
        if columns.units:
            self._kinds.append(_InColumns(shared, columns))

    def search(self, splits: Splits, starts: np.ndarray, first: int, stop: int) -> None:
        for kind in self._kinds:
            done = first
            while done < stop:
                done += kind.search(splits, starts, done, stop)


class _LevelState:
    """What blocks and columns are both searched with. A job is one visit of a node to one of them."""

    def __init__(
        self, features: Features, frontier: Frontier, most_jobs: int, pause: Callable[[], None]
    ) -> None:
        self.features, self.frontier, self.pause = features, frontier, pause
        spec = frontier.spec
        classes, samples = spec.target.classes, len(spec.target.values)
        self.width = classes or 2
        self.draw = spec.settings.mtry, features.packed, features.count - features.packed
        self.mode = {0: REGRESSION, 2: TWO_CLASSES}.get(classes, MANY_CLASSES)
        if classes and spec.settings.criterion == "entropy":
            self.mode = ENTROPY
        self.heaviest = int(frontier.nodes.sizes.max(initial=0))
        self.terms = entropy_terms(self.heaviest + 1 if self.mode == ENTROPY else 0)
        self.sources = np.tile(np.arange(samples + 1, dtype=np.int32), (1 + spec.copies, 1))
        if spec.copies:
            key = _random.draw(_random.stream(spec.settings.seed, "shadows"), spec.stream)
            alike = (
                np.zeros(samples)
                if spec.target.permutation_strata is None
                else spec.target.permutation_strata
            )
            positions = np.argsort(alike, kind="stable")
            self.sources[1, positions] = np.lexsort((_random.draw(key, np.arange(samples)), alike))
        self.most_jobs, self._queue, self._places = most_jobs, block_search.queue_for(0), 0

    def queue(self, jobs: int) -> np.ndarray:
        """Room for that many. It is kept, since fresh pages cost more than filling them."""
        if self._places < jobs:
            self._places = max(jobs, min(2 * jobs, self.most_jobs))
            self._queue = block_search.queue_for(self._places)
        return self._queue


class _InBlocks:
    def __init__(self, shared: _LevelState, held: HeldBlocks) -> None:
        self._shared, self._held = shared, held
        self._sizes = np.diff(held.blocks.starts)
        steps = np.arange(1, len(self._sizes) + 1)
        self._steps = steps[np.gcd(steps, len(self._sizes)) == 1]
        spec, heaviest = shared.frontier.spec, shared.heaviest
        classes, samples = spec.target.classes, len(spec.target.values)
        room = offsets_per_sample(spec) * samples * shared.frontier.count
        room += most_offsets(heaviest, classes or 1, not classes) + OVERRUN
        self._entries = np.empty(
            (len(shared.sources), min(int(room), 2**32 - 1)), offset_type(samples, heaviest)
        )
        self._spare = room_to_write(heaviest, not classes, self._entries.dtype)
        self._room = block_search.workspace_for(shared.width)
        self._search_blocks = block_search.search_kernel(
            shared.mode == REGRESSION, shared.mode == TWO_CLASSES
        )
        early = len(held.units) // 2 if spec.settings.mtry >= _MARK_LATE_BLOCKS * held.blocks.capacity else 0
        self._mark_from = held.units.start + min(early, len(held.resident))

    def search(self, splits: Splits, starts: np.ndarray, first: int, stop: int) -> int:
        """Search as many nodes from `first` to `stop` as there is room for, and return how many."""
        shared, nodes, units = self._shared, self._shared.frontier.nodes, self._held.units
        searches = self._prepare(slice(first, stop))
        some = slice(first, first + len(searches))
        walks, jobs = np.empty((len(searches), 3), np.int32), np.zeros(len(self._sizes), np.int64)
        draw_blocks(searches, *shared.draw, self._sizes, self._steps, walks, jobs)
        before = np.concatenate([[0], np.cumsum(jobs)])
        room = max(min(shared.most_jobs, before[units.stop] - before[units.start]), len(searches))
        # Nodes of one shape come together, so that the processor foresees where each loop of a visit ends.
        order = np.argsort(searches["shape"].astype(np.uint16), kind="stable")
        level = block_search.Level(
            mode=shared.mode,
            features=shared.features.count,
            mean_length=int(searches["length"].mean()),
            searches=searches,
            weights=nodes.weights[some],
            bounds=nodes.bounds[some],
            members=shared.frontier.members,
            offsets=self._entries,
            sources=shared.sources,
            sides=splits.sides,
            side_starts=starts[some],
            starts=before,
            queue=shared.queue(room),
            improved=np.empty(len(searches), np.int32),
            sizes=self._sizes,
            lane_orders=self._held.blocks.lane_orders,
            terms=shared.terms,
        )
        queued = 0  # the block at which the queue ends
        for piece in self._held.pieces(jobs):
            shared.pause()
            at, end = piece.first, piece.first + len(piece.values)
            while at < end:
                if at >= queued:
                    queued = min(int(np.searchsorted(before, before[at] + room, "right")) - 1, units.stop)
                    level = level._replace(starts=before - before[at])
                    cursors = np.full(len(jobs), room)
                    cursors[at:queued] = level.starts[at:queued]
                    queue_walks(walks, order, cursors, at, queued, level.queue)
                own = slice(at - piece.first, queued - piece.first)
                self._search_blocks(
                    level,
                    piece.values[own],
                    piece.about[own],
                    piece.cuts[own],
                    at,
                    self._mark_from,
                    self._room,
                )
                at = queued
        if self._mark_from > units.start:
            self._mark_early_splits(level)
        splits.rank[some], splits.feature[some] = searches["rank"], searches["feature"]
        splits.cut[some] = searches["cut"]
        return len(searches)

    def _mark_early_splits(self, level: block_search.Level) -> None:
        """A split in an early block is mostly beaten later, so its sides are read only if it stands."""
        blocks = level.searches["improved_in"]
        early = (blocks >= 0) & (blocks < self._mark_from)
        level = level._replace(starts=by_unit(blocks[early], early.cumsum(), len(self._sizes), level.queue))
        for piece in self._held.kept():
            block_search.mark_blocks(level, piece.values, piece.first, self._room)

    def _prepare(self, some: slice) -> np.ndarray:
        """Write the offsets of the first of `some` nodes, as many as fit, and return their records."""
        shared, frontier, nodes = self._shared, self._shared.frontier, self._shared.frontier.nodes
        sizes, firsts = nodes.sizes[some], nodes.weights[some, 0]
        searches = aligned(len(sizes) * SEARCH.itemsize).view(SEARCH)
        searches["key"], searches["size"], searches["total"] = nodes.keys[some], sizes, firsts
        searches["rank"], searches["ceiling"] = LOW_HALF, _NO_CEILING
        searches["feature"], searches["cut"], searches["improved_in"] = LEAF, 0, -1
        searches["side_scale"] = 0
        if shared.mode == TWO_CLASSES:  # once a small node is split perfectly, only a tie can win
            perfect = (firsts * (sizes - firsts)).astype(np.float32).view(np.int32)
            searches["ceiling"] = np.where(sizes <= EXACT_SIZE, perfect, _NO_CEILING)
        needs = most_offsets(sizes.astype(np.int64), nodes.weights.shape[1], shared.mode == REGRESSION)
        members, filler = (
            (frontier.members, frontier.quantised, nodes.bounds[some]),
            shared.sources.shape[1] - 1,
        )
        searches = searches[
            : write_offsets(*members, needs, searches, filler, self._entries[0], *self._spare)
        ]
        if frontier.spec.copies:
            length = int(searches["start"][-1]) + int(searches["length"][-1])
            permute_offsets(
                self._entries[0], length, shared.mode == REGRESSION, shared.sources[1], self._entries[1]
            )
        return searches


class _InColumns:
    def __init__(self, shared: _LevelState, held: HeldColumns) -> None:
        self._shared, self._held = shared, held
        self._room = column_search.workspace_for(shared.width)

    def search(self, splits: Splits, starts: np.ndarray, first: int, stop: int) -> int:
        """As for blocks, improving on what those gave."""
        shared, nodes, units = self._shared, self._shared.frontier.nodes, self._held.units
        mtry, packed, columns = shared.draw
        each = min(mtry, len(units))
        some = slice(first, min(stop, first + max(1, shared.most_jobs // (2 * each))))
        jobs, ends = (some.stop - first) * each + 1, np.empty(some.stop - first, np.int64)
        picks, queue = shared.queue(2 * jobs)[: 2 * jobs].reshape(2, jobs)
        draw_columns(nodes.keys[some], mtry, packed, columns, units.start, units.stop, picks, ends)
        level = column_search.Level(
            mode=shared.mode,
            features=shared.features.count,
            packed=packed,
            steps=shared.frontier.steps,
            keys=nodes.keys[some],
            weights=nodes.weights[some],
            sizes=nodes.sizes[some],
            bounds=nodes.bounds[some],
            members=shared.frontier.members,
            quantised=shared.frontier.quantised,
            sources=shared.sources,
            side_starts=starts[some],
            starts=by_unit(picks, ends, columns, queue),
            queue=queue,
            terms=shared.terms,
        )
        own = Splits._make([*(array[some] for array in splits[:-1]), splits.sides])
        for piece in self._held:
            shared.pause()
            column_search.search_columns(level, piece.values, piece.about, piece.first, own, self._room)
            column_search.mark_sides(level, piece.values, piece.first, own)
        return len(ends)
