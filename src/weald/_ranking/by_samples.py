"""Mahout's partial forest: each partition of the samples grows its share of the trees from its own rows.

A mapper holds its partition only while it works on it, so no process needs the whole of the data.
"""

import operator
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from weald._errors import InputError
from weald._forest.batch import TreeBatch
from weald._forest.grow.driver import grow
from weald._forest.grow.sizing import ROUND_SECONDS
from weald._forest.predicting import predict
from weald._forest.pruning import pruned
from weald._forest.spec import Features, ForestSpec, Placement, Settings, Target
from weald._forest.trees import Forest
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE
from weald._log import log
from weald._ranking.growing import Grower
from weald._ranking.importance import Impurity
from weald._ranking.plan import DEFAULT_PARTITIONS
from weald._ranking.ranking import Ranking, describe
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._tables.partitioning import assign_partitions
from weald.imru import ThreadsEngine
from weald.imru._once import once

_OUT_OF_BAG = 0.36787944117144233  # the share of bags that miss a sample: 1/e


class SamplePartition(Protocol):
    """One partition's samples, described in a few bytes."""

    @property
    def files(self) -> Sequence[str]: ...

    def features(self) -> Features: ...

    def codes(self, used: np.ndarray) -> np.ndarray:
        """The features `used`, as prediction needs them."""


@dataclass(frozen=True)
class _GenotypePartition:
    genotypes: Genotypes
    commonest: np.ndarray
    every_threshold: bool

    @property
    def files(self) -> Sequence[str]:
        return self.genotypes.files

    def features(self) -> Features:
        return Features(self.genotypes, every_threshold=self.every_threshold)

    def codes(self, used: np.ndarray) -> np.ndarray:
        codes = self.genotypes.codes(used)
        return np.where(codes == MISSING_CODE, self.commonest[used, None], codes)


def partition_count(resources: Resources, trees: int, units: int, name: str = "rows") -> int:
    """How many partitions there are, whatever the number of cores."""
    count = resources.partitions or DEFAULT_PARTITIONS
    if count > trees:
        raise InputError(
            f"{count:,} partitions cannot share {trees:,} trees: some samples would go unused. "
            "Raise --trees or lower --partitions."
        )
    if 2 * count > units:
        raise InputError(f"{units:,} {name} are too few for {count:,} partitions. Lower --partitions.")
    return count


def rank_genotype_partitions(targets: Targets, settings: Settings, grower: Grower, leaf_size: int) -> Ranking:
    """A partial forest on genotypes. A family stays in one partition."""
    resources, checkpoint, every_threshold = (
        grower.resources,
        grower.checkpoint,
        grower.features.every_threshold,
    )
    genotypes, families = targets.cohort.genotypes, targets.cohort.families
    assert genotypes is not None
    units = np.arange(len(genotypes)) if families is None else np.asarray(families, np.int64)
    count = partition_count(
        resources, settings.trees, units.max() + 1, "samples" if families is None else "families"
    )
    partition_of, commonest = assign_partitions(units, count, settings.seed), genotypes.stats().commonest
    partitions = [
        _GenotypePartition(genotypes[partition_of == k], commonest, every_threshold) for k in range(count)
    ]
    return rank_partitions(
        partitions, partition_of, genotypes.shape[1], targets, settings, resources, checkpoint, leaf_size
    )


def rank_partitions(
    partitions: Sequence[SamplePartition],
    partition_of: np.ndarray,
    features: int,
    targets: Targets,
    settings: Settings,
    resources: Resources,
    checkpoint: Checkpoint,
    leaf_size: int,
) -> Ranking:
    """Grow each partition's trees, then predict every sample by all the trees that did not draw it."""
    (target,), count = targets.real, len(partitions)
    log.info("Growing %s, in %d partitions of the samples.", describe(settings, Impurity()), count)
    rows = [np.flatnonzero(partition_of == k) for k in range(count)]
    whole, spare = divmod(settings.trees, count)
    specs = [
        ForestSpec(_narrowed(target, rows[k]), replace(settings, trees=whole + (k < spare)), stream=k)
        for k in range(count)
    ]
    with resources.timed("grow"):
        grown = _grow_partitions(partitions, specs, resources, checkpoint)
    try:
        forests = [Forest.from_stored(arrays, features, target.classes) for arrays in grown]
    except ValueError as damage:
        raise InputError(f"{checkpoint.folder}: the checkpoint is damaged: {damage}.") from None
    with resources.timed("report"):
        shares, prune = (
            list(zip(partitions, specs, forests, strict=True)),
            partial(_prune_partition, leaf_size),
        )
        kept = once(resources.engine, "prune partitions", shares, prune, operator.add, _files(partitions))
        own = [(k, partitions[k], grown[k]["out_of_bag"]) for k in range(count)]
        work = partial(_predict_partition, forests, target.classes)
        each = once(resources.engine, "predict partitions", own, work, operator.add, _files(partitions))
        out_of_bag = np.concatenate(each)[np.argsort(np.concatenate(rows))]
    forest, error = Forest.join(forests), targets.cohort.task.error(target.values, out_of_bag)
    return Ranking(
        forests=[forest],
        pruned=[Forest.join([Forest.of(own) for own in kept])],
        measured=[forest],
        settings=settings,
        measure=Impurity(),
        importance=forest.importance(features),
        out_of_bag=out_of_bag,
        curve=[] if error is None else [(settings.trees, error)],
    )


def _grow_partitions(
    partitions: Sequence[SamplePartition],
    specs: Sequence[ForestSpec],
    resources: Resources,
    checkpoint: Checkpoint,
) -> list[Any]:
    """Each partition's arrays. They go in waves, one to a worker.

    With a checkpoint, a wave is grown in short turns, and each turn's trees are saved.
    """
    engine, name = resources.engine, f"one of {len(partitions)} partitions"
    grown = list(checkpoint.saved(name))
    if grown:
        log.info("Kept %d of %d partitions.", len(grown), len(partitions))
    with resources.progress("Growing trees") as report:
        while wave := range(len(grown), min(len(grown) + engine.workers, len(partitions))):
            for arrays in _grow_wave(wave, partitions, specs, resources, checkpoint):
                grown.append(arrays)
                checkpoint.add(name, arrays)
                sizes = f"{len(arrays['out_of_bag']):,} rows, {len(arrays['sizes']):,} trees"
                log.info("Partition %d: %s, %.2f s", len(grown), sizes, arrays["seconds"][0])
            checkpoint.after_round(grown[-1]["seconds"][0])
            report(len(grown), len(partitions))
    seconds = [arrays["seconds"][0] for arrays in grown]
    log.info("The slowest was partition %d, at %.2f s.", np.argmax(seconds) + 1, max(seconds))
    return grown


def _grow_wave(
    wave: range,
    partitions: Sequence[SamplePartition],
    specs: Sequence[ForestSpec],
    resources: Resources,
    checkpoint: Checkpoint,
) -> Iterator[dict[str, np.ndarray]]:
    engine, names = resources.engine, {k: f"trees of partition {k} of {len(partitions)}" for k in wave}
    turns = {k: list(checkpoint.saved(names[k])) for k in wave}

    def done(k: int) -> int:
        return sum(len(turn["sizes"]) for turn in turns[k])

    while left := [k for k in wave if done(k) < specs[k].settings.trees]:
        threads = 1 if engine.remote else engine.workers // len(left)
        memory = engine.memory or resources.spare_memory() // len(left)
        work = partial(_grow_turn, threads, memory, None if checkpoint.folder is None else ROUND_SECONDS)
        shares = [(partitions[k], replace(specs[k], first_tree=done(k))) for k in left]
        new = once(engine, "grow partitions", shares, work, operator.add, _files(partitions))
        for k, turn in zip(left, new, strict=True):
            turns[k].append(turn)
        if any(done(k) < specs[k].settings.trees for k in left):
            for k in left:
                checkpoint.add(names[k], turns[k][-1])
            checkpoint.save()
    for k in wave:
        whole, seconds = (
            TreeBatch.join(list(map(TreeBatch.of, turns[k]))),
            sum(turn["seconds"] for turn in turns[k]),
        )
        yield whole.forest.arrays() | {"out_of_bag": whole.out_of_bag(), "seconds": np.asarray(seconds)}


def _grow_turn(
    threads: int, memory: int, seconds: float | None, work: tuple[SamplePartition, ForestSpec]
) -> list[dict[str, Any]]:
    """A partition's next trees: all that are left, or the rounds that begin within half of `seconds`."""
    (partition, spec), start = work, time.perf_counter()
    batches: list[TreeBatch] = []

    def after_round(_: float) -> None:
        if seconds is not None and time.perf_counter() - start > seconds / 2:
            raise _TurnOver

    with ThreadsEngine(threads) as engine, suppress(_TurnOver):
        placement = Placement(engine, memory=memory)
        for _, trees in grow(
            partition.features(), [spec], placement, None, None if seconds is None else after_round
        ):
            batches = [TreeBatch.join([*batches, trees])]
    return [batches[0].arrays() | {"seconds": np.array([time.perf_counter() - start])}]


class _TurnOver(Exception):
    pass


def _prune_partition(
    leaf_size: int, work: tuple[SamplePartition, ForestSpec, Forest]
) -> list[dict[str, np.ndarray]]:
    partition, spec, forest = work
    with ThreadsEngine(1) as engine:
        return [pruned(partition.features(), spec, forest, Placement(engine), leaf_size).arrays()]


def _predict_partition(
    forests: Sequence[Forest], classes: int, work: tuple[int, SamplePartition, np.ndarray]
) -> list[np.ndarray]:
    """Other partitions' trees all count. Its own count as the number expected to have missed a sample."""
    index, partition, own = work
    if len(forests) == 1:
        return [own]
    others = Forest.join([*forests[:index], *forests[index + 1 :]])
    theirs = predict(others, partition.codes(others.used()), classes)
    weight = _OUT_OF_BAG * len(forests[index])
    return [np.where(np.isnan(own), theirs, (own * weight + theirs * len(others)) / (weight + len(others)))]


def _narrowed(target: Target, rows: np.ndarray) -> Target:
    def renumbered(numbers: np.ndarray | None) -> np.ndarray | None:
        return None if numbers is None else np.unique(numbers[rows], return_inverse=True)[1]

    weights = None if target.weights is None else target.weights[rows]
    families, strata = renumbered(target.families), renumbered(target.strata)
    return Target(target.values[rows], target.classes, weights, families, strata)


def _files(partitions: Sequence[SamplePartition]) -> list[str]:
    return sorted({path for partition in partitions for path in partition.files})
