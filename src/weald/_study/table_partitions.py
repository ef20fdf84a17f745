"""Mahout's partial forest: each partition of the samples grows its share of the trees from its own rows.

A mapper holds its partition only while it works on it, so no process needs the whole of the data.
"""

import logging
import operator
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from weald._errors import InputError
from weald._forest.growing import grow
from weald._forest.grown import Grown
from weald._forest.predicting import predict
from weald._forest.spec import Features, Placement, Settings, Target, Task
from weald._forest.trees import Forest
from weald._genotypes.source import MISSING_CODE
from weald._random import draw, stream
from weald._study.accuracy import error
from weald._study.options import Options
from weald._study.ranking import Ranking, describe
from weald._study.run import Run
from weald.imru import ThreadsEngine
from weald.imru._once import once

if TYPE_CHECKING:
    from weald._genotypes.cohort import Genotypes

log = logging.getLogger("weald")
DEFAULT_PARTITIONS = 4
_OUT_OF_BAG = 0.36787944117144233  # the share of bags that miss a sample: 1/e


class Share(Protocol):
    """One partition's samples, described in a few bytes."""

    @property
    def files(self) -> Sequence[str]: ...

    def features(self) -> Features: ...

    def codes(self, used: np.ndarray) -> np.ndarray:
        """The features `used`, as prediction needs them."""


@dataclass(frozen=True)
class _GenotypeShare:
    genotypes: "Genotypes"
    commonest: np.ndarray

    @property
    def files(self) -> Sequence[str]:
        return self.genotypes.files

    def features(self) -> Features:
        return Features(self.genotypes)

    def codes(self, used: np.ndarray) -> np.ndarray:
        codes = self.genotypes.codes(used)
        return np.where(codes == MISSING_CODE, self.commonest[used, None], codes)


def partition_count(run: Run, units: int, name: str = "rows") -> int:
    """How many partitions there are, whatever the number of cores."""
    count, trees = run.options.partitions or DEFAULT_PARTITIONS, run.options.trees
    if count > trees:
        raise InputError(
            f"{count:,} partitions cannot share {trees:,} trees: some samples would go unused. "
            "Raise --trees or lower --partitions."
        )
    if 2 * count > units:
        raise InputError(f"{units:,} {name} are too few for {count:,} partitions. Lower --partitions.")
    return count


def partial_method(options: Options) -> str:
    """A sentence for the report's methods."""
    return (
        f"The samples were dealt at random to {options.partitions or DEFAULT_PARTITIONS} partitions, and each"
        " grew an equal share of the trees from its own samples alone."
    )


def deal(rows: np.ndarray, partitions: int, seed: int) -> np.ndarray:
    """Each row's partition. Every run of `partitions` rows gives one to each, starting where a hash says.

    So sizes differ by at most one, and neither a sorted file nor a periodic one skews a partition.
    """
    start = draw(stream(seed, "deal"), rows // partitions) % np.uint64(partitions)
    return (rows + start.astype(np.int64)) % partitions


def rank_by_samples(genotypes: "Genotypes", target: Target, settings: Settings, run: Run) -> Ranking:
    """A partial forest on genotypes. A family stays in one partition."""
    units = np.arange(len(target.values)) if target.groups is None else np.asarray(target.groups, np.int64)
    count = partition_count(run, units.max() + 1, "samples" if target.groups is None else "families")
    homes, commonest = deal(units, count, settings.seed), genotypes.stats(run.engine).commonest
    shares = [_GenotypeShare(genotypes.select(samples=homes == k), commonest) for k in range(count)]
    return rank_shares(shares, homes, genotypes.shape[1], target, settings, run)


def rank_shares(
    shares: Sequence[Share], homes: np.ndarray, features: int, target: Target, settings: Settings, run: Run
) -> Ranking:
    """Grow each share's trees, then score every sample by all the trees that did not draw it."""
    log.info("Growing %s, in %d partitions of the samples.", describe(settings, run.options), len(shares))
    rows = [np.flatnonzero(homes == k) for k in range(len(shares))]
    whole, spare = divmod(settings.trees, len(shares))
    tasks = [
        Task(_narrowed(target, rows[k]), replace(settings, trees=whole + (k < spare)), stream=k)
        for k in range(len(shares))
    ]
    with run.timed("grow"):
        grown = _grow_shares(shares, tasks, run)
    try:
        forests = [Forest.checked(arrays, features, target.classes) for arrays in grown]
    except ValueError as damage:
        raise InputError(f"{run.checkpoint.folder}: the checkpoint is damaged: {damage}.") from None
    with run.timed("report"):
        scores = np.empty((len(homes), max(target.classes, 1)))
        own = [
            (k, share, arrays["out_of_bag"])
            for k, (share, arrays) in enumerate(zip(shares, grown, strict=True))
        ]
        score = partial(_score_share, forests, target.classes)
        for k, scored in enumerate(
            once(run.engine, "score partitions", own, score, operator.add, _files(shares))
        ):
            scores[rows[k]] = scored
    forest, figure = Forest.join(forests), error(target.values, scores)
    return Ranking(
        forests=[forest],
        settings=settings,
        measure="impurity",
        importance=forest.importance(features),
        scores=scores,
        curve=[] if figure is None else [(settings.trees, figure)],
        measured=[forest],
    )


def _grow_shares(shares: Sequence[Share], tasks: Sequence[Task], run: Run) -> list[Any]:
    """Each partition's arrays. They go in waves, one to a worker, so that a checkpoint can follow each."""
    engine = run.engine
    grown = list(run.checkpoint.runs(f"one of {len(shares)} partitions"))
    if grown:
        log.info("Kept %d of %d partitions.", len(grown), len(shares))
    with run.progress("Growing trees") as report:
        while wave := list(zip(shares, tasks, strict=True))[len(grown) : len(grown) + engine.workers]:
            threads = 1 if engine.remote else engine.workers // len(wave)
            work = partial(_grow_share, threads, engine.memory or run.spare_memory() // len(wave))
            for arrays in once(engine, "grow partitions", wave, work, operator.add, _files(shares)):
                grown.append(arrays)
                run.checkpoint.add(f"one of {len(shares)} partitions", arrays)
                sizes = f"{len(arrays['out_of_bag']):,} rows, {len(arrays['sizes']):,} trees"
                log.info("Partition %d: %s, %.2f s", len(grown), sizes, arrays["seconds"][0])
            report(len(grown), len(shares))
    seconds = [arrays["seconds"][0] for arrays in grown]
    log.info("The slowest was partition %d, at %.2f s.", np.argmax(seconds) + 1, max(seconds))
    return grown


def _grow_share(threads: int, memory: int, work: tuple[Share, Task]) -> list[dict[str, Any]]:
    (share, task), start = work, time.perf_counter()
    with ThreadsEngine(threads) as engine:
        placement = Placement(engine, memory=memory)
        runs = (trees for _, trees in grow(share.features(), [task], placement))
        grown = reduce(lambda so_far, more: Grown.join([so_far, more]), runs)
    arrays = grown.forest.arrays() | {"out_of_bag": grown.out_of_bag()}
    return [arrays | {"seconds": np.array([time.perf_counter() - start])}]


def _score_share(
    forests: Sequence[Forest], classes: int, work: tuple[int, Share, np.ndarray]
) -> list[np.ndarray]:
    """Other partitions' trees all count. Its own count as the number expected to have missed a sample."""
    index, share, own = work
    if len(forests) == 1:
        return [own]
    others = Forest.join([*forests[:index], *forests[index + 1 :]])
    theirs = predict(others, share.codes(others.used()), classes)
    weight = _OUT_OF_BAG * len(forests[index])
    return [np.where(np.isnan(own), theirs, (own * weight + theirs * len(others)) / (weight + len(others)))]


def _narrowed(target: Target, rows: np.ndarray) -> Target:
    def renumbered(numbers: np.ndarray | None) -> np.ndarray | None:
        return None if numbers is None else np.unique(numbers[rows], return_inverse=True)[1]

    weights = None if target.weights is None else target.weights[rows]
    groups, strata = renumbered(target.groups), renumbered(target.strata)
    return Target(target.values[rows], target.classes, weights, groups, strata)


def _files(shares: Sequence[Share]) -> list[str]:
    return sorted({path for share in shares for path in share.files})
