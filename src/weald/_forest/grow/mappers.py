"""The workers' side of growing a forest. Both mappers drive the same frontier and the same search."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from weald._forest.grow.blocks import Blocks
from weald._forest.grow.frontier import Frontier
from weald._forest.grow.holding import HeldBlocks, HeldColumns, share
from weald._forest.grow.sizing import Sizes
from weald._forest.grow.spooling import Spool
from weald._forest.spec import Features, ForestSpec, Settings, Target
from weald._forest.split.search import Search
from weald._forest.split.splits import Splits
from weald._kernels.planes import block_bytes


class Stopped(Exception):
    """Nobody waits for this mapper any longer."""


class Watch:
    """Lets mappers in the driver's process report progress and be stopped. Elsewhere it does nothing."""

    def __init__(self, advance: Callable[[float], None] | None = None) -> None:
        self.advance = advance or (lambda trees: None)
        self.stopped = False

    def check(self) -> None:
        if self.stopped:
            raise Stopped

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Watch, ()


class Cores:
    """Lends the cores of mappers that have finished to the slower ones in the driver's process."""

    def __init__(self, count: int = 0) -> None:
        self._free, self._mappers, self._lock = count, 0, threading.Lock()

    def _change(self, free: int, mappers: int = 0) -> None:
        with self._lock:
            self._free, self._mappers = self._free + free, self._mappers + mappers

    @contextmanager
    def own(self) -> Iterator[None]:
        self._change(-1, +1)
        try:
            yield
        finally:
            self._change(+1, -1)

    @contextmanager
    def borrow(self) -> Iterator[int]:
        with self._lock:
            lent = max(0, -(-self._free // self._mappers))
            self._free -= lent
        try:
            yield lent
        finally:
            self._change(lent)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cores, ()


@dataclass(frozen=True)
class Work:
    """What every mapper of a job is given. `name` is unique to the job."""

    name: str
    features: Features
    sizes: Sizes
    watch: Watch
    cores: Cores
    scratch: str | None


def spec_message(spec: ForestSpec) -> dict[str, Any]:
    return vars(spec) | {"target": dict(vars(spec.target)), "settings": asdict(spec.settings)}


def _spec(message: dict[str, Any]) -> ForestSpec:
    parts: dict[str, Any] = {
        "target": Target(**message["target"]),
        "settings": Settings(**message["settings"]),
    }
    return ForestSpec(**message | parts)


class _Mapper:
    def __init__(self, work: Work, index: int, part: int, parts: int) -> None:
        self._work, self._index, self._share = work, index, (part, parts)
        self._blocks: HeldBlocks | None = None
        self._columns: HeldColumns | None = None

    def _spool(self, size: int) -> Spool:
        """For blocks that take so many bytes in all."""
        sizes, folders = self._work.sizes, [*filter(None, [self._work.scratch]), tempfile.gettempdir()]
        return Spool(
            folders if sizes.streamed else [], size * (sizes.partitions if sizes.by == "trees" else 1)
        )

    def _begin(self, spec: ForestSpec, first: int, count: int) -> tuple[Frontier, Search]:
        work, features, sizes = self._work, self._work.features, self._work.sizes
        if self._columns is None:
            units = share(features.count - features.packed, *self._share)
            self._columns = HeldColumns(work.name, features, spec.settings.seed, units, sizes.resident)
        if features.packed and features.genotypes is not None:
            blocks = Blocks.of(features, spec.settings)
            assignment, units = first // blocks.trees_per_assignment, share(len(blocks), *self._share)
            if self._blocks is None or (self._blocks.blocks, self._blocks.assignment) != (blocks, assignment):
                self._blocks = None
                room = (
                    sizes.resident,
                    sizes.streamed,
                    self._spool(len(blocks) * block_bytes(len(spec.target.values))),
                )
                self._blocks = HeldBlocks(work.name, features.genotypes, blocks, assignment, units, *room)
        frontier = Frontier(spec, first, count, features.packed > 0)
        return frontier, Search(features, frontier, self._blocks, self._columns, sizes.jobs, work.watch.check)


class _Pace:
    """Reports a batch's progress, guessing the levels still to come from the largest open node."""

    def __init__(self, watch: Watch, frontier: Frontier, count: int) -> None:
        self._watch, self._frontier, self._left = watch, frontier, float(count)

    def level_done(self) -> None:
        frontier = self._frontier
        sizes, settings = frontier.nodes.sizes, frontier.spec.settings
        levels = 2 * (int(sizes.max(initial=0)) // settings.min_node_size).bit_length()
        if settings.max_depth:
            levels = min(levels, settings.max_depth - frontier.depth + 1)
        step = self._left / max(levels, 2) if len(sizes) else self._left
        self._left -= step
        self._watch.advance(step)


class TreesMapper(_Mapper):
    """Holds every feature, and grows whole batches: its own list from each round's input."""

    def __init__(self, work: Work, index: int) -> None:
        super().__init__(work, index, 0, 1)

    def __call__(self, message: dict[str, Any]) -> list[Any]:
        batches = message["batches"][self._index]
        if not batches:
            self._blocks = None  # the others may be moving on to another assignment
        with self._work.cores.own():
            return [(n, self._grow(_spec(message["specs"][str(n)]), *trees)) for n, *trees in batches]

    def _grow(self, spec: ForestSpec, first: int, count: int) -> Any:
        frontier, search = self._begin(spec, first, count)
        pace = _Pace(self._work.watch, frontier, count)
        while len(frontier.nodes.keys):
            with self._work.cores.borrow() as helpers:
                splits = search.run(helpers)
            frontier.split(splits)
            pace.level_done()
        return frontier.finish().arrays()


class VariantsMapper(_Mapper):
    """Holds a share of the features. Each round it applies the last level's splits and searches the next.

    Once no node is open, the first mapper alone hands back the trees, so the driver keeps no rows.
    """

    def __init__(self, work: Work, index: int) -> None:
        super().__init__(work, index, index, work.sizes.partitions)
        self._growing: tuple[Frontier, Search, _Pace] | None = None

    def __call__(self, message: dict[str, Any]) -> dict[str, Any]:
        if "spec" in message:
            self._growing = None
            frontier, search = self._begin(_spec(message["spec"]), *message["trees"])
            watch = self._work.watch if self._index == 0 else Watch()
            self._growing = frontier, search, _Pace(watch, frontier, message["trees"][1])
        else:
            assert self._growing is not None
            frontier, search, pace = self._growing
            frontier.split(Splits(*message["splits"]))
            pace.level_done()
        if len(frontier.nodes.keys):
            return {"splits": list(search.run())}
        self._growing = None
        return {"grown": frontier.finish().arrays() if self._index == 0 else None}
