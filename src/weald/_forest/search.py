"""The map step: the best split of each open node among the features that one mapper holds."""

from collections.abc import Callable

import numpy as np

from weald import _random
from weald._forest import block_search, column_search
from weald._forest.block_search import SEARCH
from weald._forest.blocks import Blocks
from weald._forest.drawing import by_unit, draw_blocks, draw_columns
from weald._forest.entries import GROUP, entry_type, most_entries, permute_entries, write_entries
from weald._forest.frontier import Frontier
from weald._forest.holding import HeldBlocks, HeldColumns
from weald._forest.scoring import ENTROPY, MANY_CLASSES, REGRESSION, TWO_CLASSES, entropy_terms
from weald._forest.sizing import entries_per_sample
from weald._forest.spec import Features, Task
from weald._forest.splits import Splits, no_splits, side_starts
from weald._forest.vectors import aligned

_NO_CEILING = np.float32(np.inf).view(np.int32)
_EXACT_SIZE = 64  # up to this weight, a two-class score has no rounding before its division


def shadow_source(task: Task) -> np.ndarray:
    """The sample from which each sample takes its shadows' values."""
    key = _random.draw(_random.stream(task.settings.seed, "shadows"), task.stream)
    return _random.permutation(key, len(task.target.values))


class Search:
    """Searches a frontier, level after level. It queues `most_jobs` visits to a node at a time, or fewer."""

    def __init__(
        self,
        features: Features,
        frontier: Frontier,
        blocks: Blocks,
        held_blocks: HeldBlocks | None,
        held_columns: HeldColumns,
        most_jobs: int,
        pause: Callable[[], None],
    ) -> None:
        self._features, self._frontier, self._blocks = features, frontier, blocks
        self._held_blocks, self._held_columns = held_blocks, held_columns
        self._most_jobs, self._pause = most_jobs, pause
        task = frontier.task
        classes, samples = task.target.classes, len(task.target.values)
        self._mtry, self._copies, self._width = task.settings.mtry, 1 + task.shadows, classes or 2
        self._packed = self._copies * features.packed
        self._columns = self._copies * (features.count - features.packed)
        self._mode = {0: REGRESSION, 2: TWO_CLASSES}.get(classes, MANY_CLASSES)
        if classes and task.settings.criterion == "entropy":
            self._mode = ENTROPY
        heaviest = int(frontier.nodes.sizes.max(initial=0))
        self._terms = entropy_terms(heaviest + 1 if self._mode == ENTROPY else 0)
        self._sources = np.tile(np.arange(samples + 1, dtype=np.int32), (self._copies, 1))
        if task.shadows:
            self._sources[1, :samples] = shadow_source(task)
        self._with_sets = features.columns is not None and bool(features.columns.categorical.any())
        self._jobs = np.empty((2, 0), np.int32)
        if held_blocks is not None:
            self._sizes = np.tile(np.diff(blocks.starts), self._copies)
            steps = np.arange(1, len(self._sizes) + 1)
            self._steps = steps[np.gcd(steps, len(self._sizes)) == 1]
            room = entries_per_sample(task) * samples * len(frontier.nodes.keys)
            room += most_entries(heaviest, classes or 1, not classes)
            self._entries = np.empty((self._copies, int(room)), entry_type(samples, heaviest))
            self._twos = np.empty(heaviest + GROUP, self._entries.dtype)
            self._amounts = np.empty(heaviest, np.uint32)

    def run(self) -> Splits:
        splits = no_splits(self._frontier.nodes.bounds, self._with_sets)
        starts = side_starts(splits.side_bytes)
        for search, held in (self._in_blocks, self._held_blocks), (self._in_columns, self._held_columns):
            done = 0
            while held is not None and held.units and done < len(starts):
                done += search(splits, starts, done)
        return splits

    def _held(self, units: range, count: int) -> np.ndarray:
        held = np.zeros((self._copies, count), np.uint8)
        held[:, units.start : units.stop] = 1
        return held.reshape(-1)

    def _room_for_jobs(self, first: int, each: int) -> slice:
        """The nodes from `first` that the queue can take, at `each` jobs a node."""
        nodes = min(len(self._frontier.nodes.keys) - first, max(1, self._most_jobs // each))
        if self._jobs.shape[1] <= nodes * each:
            self._jobs = np.empty(
                (2, max(nodes * each + 1, min(2 * nodes * each, self._most_jobs))), np.int32
            )
        return slice(first, first + nodes)

    def _in_blocks(self, splits: Splits, starts: np.ndarray, first: int) -> int:
        """Search as many nodes from `first` as there is room for, and return how many."""
        assert self._held_blocks is not None
        frontier, nodes, units = self._frontier, self._frontier.nodes, self._held_blocks.units
        drawn = self._mtry // int(self._sizes.min()) + 2
        some = self._room_for_jobs(first, min(drawn, self._copies * len(units)))
        searches = self._searches(splits, some)
        needs = most_entries(
            nodes.sizes[some].astype(np.int64), nodes.weights.shape[1], self._mode == REGRESSION
        )
        filler, room = self._sources.shape[1] - 1, (self._entries[0], self._twos, self._amounts)
        count = write_entries(
            frontier.rows, frontier.levels, nodes.bounds[some], needs, searches, filler, *room
        )
        some, searches = slice(first, first + count), searches[:count]
        if self._copies > 1:
            stop = searches[-1]["start"] + searches[-1]["length"]
            permute_entries(self._entries[0], stop, self._sources[1], self._entries[1])
        (picks, queue), ends = self._jobs, np.empty(count, np.int64)
        held = self._held(units, len(self._blocks))
        draw_blocks(
            searches, self._mtry, self._packed, self._columns, self._sizes, self._steps, held, picks, ends
        )
        level = block_search.Level(
            mode=self._mode,
            features=self._features.count,
            searches=searches,
            weights=nodes.weights[some],
            bounds=nodes.bounds[some],
            rows=frontier.rows,
            entries=self._entries,
            sources=self._sources,
            sides=splits.sides,
            side_starts=starts[some],
            starts=by_unit(picks, ends, len(held), queue),
            queue=queue,
            sizes=self._sizes,
            lane_orders=self._blocks.lane_orders,
            terms=self._terms,
        )
        work = block_search.room_for(self._width)
        for piece in self._held_blocks:
            self._pause()
            block_search.search_blocks(level, piece.values, piece.about, piece.first, work)
        for name in ("rank", "feature", "cut"):
            getattr(splits, name)[some] = searches[name]
        return count

    def _searches(self, splits: Splits, some: slice) -> np.ndarray:
        nodes = self._frontier.nodes
        sizes, firsts = nodes.sizes[some], nodes.weights[some, 0]
        searches = aligned(len(sizes) * SEARCH.itemsize).view(SEARCH)
        searches["key"], searches["size"], searches["total"] = nodes.keys[some], sizes, firsts
        for name in ("rank", "feature", "cut"):
            searches[name] = getattr(splits, name)[some]
        searches["ceiling"] = _NO_CEILING
        if self._mode == TWO_CLASSES:  # once a small node is split perfectly, only a tie can win
            perfect = (firsts * (sizes - firsts)).astype(np.float32).view(np.int32)
            searches["ceiling"] = np.where(sizes <= _EXACT_SIZE, perfect, _NO_CEILING)
        return searches

    def _in_columns(self, splits: Splits, starts: np.ndarray, first: int) -> int:
        """As `_in_blocks`."""
        frontier, nodes, units = self._frontier, self._frontier.nodes, self._held_columns.units
        some = self._room_for_jobs(first, min(self._mtry, self._copies * len(units)))
        (picks, queue), ends = self._jobs, np.empty(some.stop - first, np.int64)
        held = self._held(units, self._columns // self._copies)
        draw_columns(nodes.keys[some], self._mtry, self._packed, self._columns, held, picks, ends)
        level = column_search.Level(
            mode=self._mode,
            features=self._features.count,
            packed=self._features.packed,
            blocks=self._copies * len(self._blocks),
            keys=nodes.keys[some],
            weights=nodes.weights[some],
            sizes=nodes.sizes[some],
            bounds=nodes.bounds[some],
            rows=frontier.rows,
            levels=frontier.levels,
            sources=self._sources,
            side_starts=starts[some],
            starts=by_unit(picks, ends, len(held), queue),
            queue=queue,
            terms=self._terms,
        )
        own, work = (
            Splits(*(array[some] for array in splits[:-1]), splits.sides),
            column_search.room_for(self._width),
        )
        for piece in self._held_columns:
            self._pause()
            column_search.search_columns(level, piece.values, piece.about, piece.first, own, work)
            column_search.mark_sides(level, piece.values, piece.first, own)
        return len(ends)
