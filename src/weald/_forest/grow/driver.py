"""Growing forests, as one IMRU job: the driver's side."""

import operator
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, groupby, takewhile
from typing import Any

import numpy as np

from weald._errors import InputError
from weald._forest.batch import TreeBatch
from weald._forest.grow.blocks import Blocks
from weald._forest.grow.holding import share
from weald._forest.grow.mappers import Cores, TreesMapper, VariantsMapper, Watch, Work, spec_message
from weald._forest.grow.members import MAX_SAMPLES
from weald._forest.grow.sizing import Pace, Sizes, choose_sizes
from weald._forest.spec import Features, ForestSpec, Placement
from weald._forest.split.splits import Splits, better
from weald._log import log
from weald.imru import Continue, Done, Job

MAX_CLASSES = 1_000
Batch = tuple[int, int, int]  # a forest's number, a first tree and a count


def grow(
    features: Features,
    specs: Sequence[ForestSpec],
    placement: Placement,
    on_progress: Callable[[float, int], None] | None = None,
    on_round: Callable[[float], None] | None = None,
) -> Iterator[tuple[int, TreeBatch]]:
    """Yield a forest's number with its next batch of finished trees, in order, until all are grown.

    The forests share their samples and seed. `on_progress` gets the trees done, which may be a fraction,
    and their total; it may be called from any thread. `on_round` is for a checkpoint: with it rounds are
    kept short, and it gets each one's seconds once its trees have been yielded.
    """
    backlog = _Backlog(features, specs)
    progress = _Progress(backlog.trees, on_progress)
    watch = Watch(progress.advance)
    try:
        while backlog.trees:
            job, start = _job(features, backlog, placement, watch, on_round is not None), time.monotonic()
            with closing(placement.engine.run(job)) as results:
                for batches in results:
                    for number, parts in groupby(batches, operator.itemgetter(0)):
                        grown = TreeBatch.join([TreeBatch.of(arrays) for _, arrays in parts])
                        progress.finish(len(grown.forest))
                        yield number, grown
                    if on_round is not None:
                        on_round(time.monotonic() - start)
                    start = time.monotonic()
    finally:
        watch.stopped = True


def _job(features: Features, backlog: "_Backlog", placement: Placement, watch: Watch, paced: bool) -> Job:
    """A job that grows the backlog. It ends early if more workers join, for one with more partitions."""
    sizes = choose_sizes(features, backlog.specs[backlog.next_spec], placement)
    log.debug("Growing with %s", sizes)

    def goes_on() -> bool:
        return backlog.trees > 0 and (placement.partitions or placement.engine.workers) <= sizes.partitions

    pace = (
        Pace(features, backlog.specs[backlog.next_spec], sizes, placement.engine.workers) if paced else None
    )
    by_trees = sizes.by == "trees"
    lends = sizes.partitions >= placement.engine.workers and not (placement.engine.remote or sizes.streamed)
    cores = Cores(placement.engine.workers if lends else 0)
    work = Work(uuid.uuid4().hex, features, sizes, watch, cores, placement.scratch)
    return Job(
        name="forest",
        partitions=range(sizes.partitions),
        load=partial(TreesMapper if by_trees else VariantsMapper, work),
        reduce=operator.add if by_trees else _best_of,
        update=(_ByTrees if by_trees else _ByVariants)(backlog, sizes, goes_on, pace),
        files=() if features.genotypes is None else features.genotypes.files,
        max_rounds=2**62,
    )


def _check(features: Features, spec: ForestSpec) -> None:
    """Kernels check no bounds."""
    target, settings, samples = spec.target, spec.settings, len(spec.target.values)
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{samples:,} samples are more than the {MAX_SAMPLES:,} that a tree can take. "
            "Use --partition-by samples."
        )
    if target.classes > MAX_CLASSES:
        raise InputError(
            f"The trait has {target.classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it is a measurement, use --task regression."
        )
    lengths = [
        len(array)
        for array in (target.weights, target.families, target.strata, target.permutation_strata)
        if array is not None
    ]
    lengths += [] if features.genotypes is None else [features.genotypes.shape[0]]
    lengths += [] if features.columns is None else [features.columns.codes.shape[1]]
    if not samples or set(lengths) != {samples}:
        raise ValueError("the features and the target must have the same samples, and some")
    if target.classes and not 0 <= target.values.min() <= target.values.max() < target.classes:
        raise ValueError("a class number is out of range")
    if not np.isfinite(target.values).all():
        raise ValueError("the target must be finite")
    if target.weights is not None and not (target.weights > 0).sum() >= (
        1 if target.families is None else samples
    ):
        raise ValueError("some weight must be positive, and with groups every one, or a bag could be empty")
    if features.columns is not None and features.columns.codes.dtype != np.uint8:
        raise ValueError("columns must be bytes")
    if not 1 <= settings.mtry <= features.count or settings.min_node_size < 1:
        raise ValueError("mtry or the node size is out of range")


class _Backlog:
    """The trees still to grow, in spans. The trees of a span share a forest and a block assignment."""

    def __init__(self, features: Features, specs: Sequence[ForestSpec]) -> None:
        self.specs = specs
        self._spans: deque[Batch] = deque()
        for number, spec in enumerate(specs):
            _check(features, spec)
            first, blocks = spec.first_tree, Blocks.of(features, spec.settings)
            assignment = blocks.trees_per_assignment if blocks else spec.settings.trees
            while first < spec.settings.trees:
                count = min(assignment - first % assignment, spec.settings.trees - first)
                self._spans.append((number, first, count))
                first += count
        self.trees = sum(count for _, _, count in self._spans)

    @property
    def next_spec(self) -> int:
        return self._spans[0][0]

    @property
    def next_span(self) -> int:
        return self._spans[0][2]

    def whole_spans(self, most: int) -> int:
        """The trees of the first spans, as many as `most` can hold; or `most`, if it cuts the first."""
        totals = accumulate(count for _, _, count in self._spans)
        return max(takewhile(lambda total: total <= most, totals), default=most)

    def take(self, trees: int) -> list[Batch]:
        batches = []
        self.trees -= trees
        while trees:
            number, first, count = self._spans.popleft()
            if count > trees:
                self._spans.appendleft((number, first + trees, count - trees))
            batches.append((number, first, min(count, trees)))
            trees -= batches[-1][2]
        return batches


def _even_part(whole: int, most: int) -> int:
    """The first of the fewest equal parts of `whole` that are no larger than `most`."""
    return -(-whole // -(-whole // most))


def _cut(span: Batch, most: int) -> list[Batch]:
    number, first, count = span
    size = _even_part(count, most)
    return [(number, first + at, min(size, count - at)) for at in range(0, count, size)]


class _Rounds(ABC):
    """Hands the backlog out, a batch to a mapper at a time."""

    def __init__(
        self, backlog: _Backlog, sizes: Sizes, goes_on: Callable[[], bool], pace: Pace | None
    ) -> None:
        self._backlog, self._sizes, self._goes_on, self._pace = backlog, sizes, goes_on, pace
        self._last: tuple[int, float] | None = None

    def start(self) -> Continue:
        return Continue(self._next())

    def _next(self) -> dict[str, Any]:
        if self._pace is not None and self._last is not None:
            self._pace.took(self._last[0], time.monotonic() - self._last[1])
        trees, message = self._take(self._sizes.trees if self._pace is None else self._pace.trees)
        self._last = trees, time.monotonic()
        return message

    @abstractmethod
    def _take(self, most: int) -> tuple[int, dict[str, Any]]:
        """Give no mapper over `most` trees. The most that one got, and the message to them all."""


class _ByTrees(_Rounds):
    """Each round, every mapper grows its own batches."""

    def update(self, reduced: list[Any]) -> Continue | Done:
        return Continue(self._next(), reduced) if self._goes_on() else Done(reduced)

    def _take(self, most: int) -> tuple[int, dict[str, Any]]:
        backlog, sizes, parts = self._backlog, self._sizes, self._sizes.partitions
        if not sizes.same_assignment and backlog.next_span <= most < backlog.trees / parts:
            # A span that is cut in two has its blocks laid out twice.
            batches = [backlog.take(backlog.whole_spans(most)) for _ in range(parts)]
        else:
            trees = _even_part(backlog.next_span if sizes.same_assignment else backlog.trees, parts * most)
            batches = [backlog.take(len(share(trees, index, parts))) for index in range(parts)]
        batches = [[piece for span in own for piece in _cut(span, sizes.trees)] for own in batches]
        specs = {str(n): spec_message(backlog.specs[n]) for n in {n for own in batches for n, _, _ in own}}
        return max(sum(count for _, _, count in own) for own in batches), {"batches": batches, "specs": specs}


class _ByVariants(_Rounds):
    """Each round is one level of a batch. The driver only passes the winning splits back out."""

    _number = 0

    def update(self, reduced: dict[str, Any]) -> Continue | Done:
        if "splits" in reduced:
            return Continue(reduced, remembers=True)
        result = [(self._number, reduced["grown"])]
        return Continue(self._next(), result) if self._goes_on() else Done(result)

    def _take(self, most: int) -> tuple[int, dict[str, Any]]:
        backlog = self._backlog
        ((self._number, *trees),) = backlog.take(_even_part(backlog.next_span, most))
        return trees[1], {"spec": spec_message(backlog.specs[self._number]), "trees": trees}


def _best_of(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    if "splits" not in first:
        return first
    return {"splits": list(better(Splits(*first["splits"]), Splits(*second["splits"])))}


class _Progress:
    """Mappers in this process report as they go; remote ones count only when their trees arrive."""

    def __init__(self, total: int, report: Callable[[float, int], None] | None) -> None:
        self._total, self._report, self._lock = total, report, threading.Lock()
        self._finished, self._reached = 0, 0.0

    def advance(self, trees: float) -> None:
        with self._lock:
            self._reached = min(max(self._reached + trees, self._finished), self._total)
            if self._report:
                self._report(self._reached, self._total)

    def finish(self, trees: int) -> None:
        self._finished += trees
        self.advance(0)
