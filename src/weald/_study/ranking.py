"""From features and a trait to forests, importances and out-of-bag scores."""

import hashlib
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from weald._forest.spec import Features, Settings, Target, Task
from weald._forest.trees import Forest
from weald._study.accuracy import error
from weald._study.growing import grow_forests
from weald._study.options import Options, flag
from weald._study.run import Run
from weald._study.significance import significance

log = logging.getLogger("weald")
_SHADOW_TREES, _SMALL_SHADOW_TREES = 0.6, 4  # for each tree of the plain forest
_FEW_CANDIDATES, _FEW_SAMPLES = 10, 10_000


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """`forests` predict: one, or one a class for an adjusted trait of many classes.

    `measured` are the forests that `importance` comes from, which have shadows where it is corrected.
    `scores` has one row a sample, and `curve` pairs a number of trees with the out-of-bag error.
    """

    forests: Sequence[Forest]
    settings: Settings
    measure: str
    importance: np.ndarray
    scores: np.ndarray
    curve: Sequence[tuple[int, float]] = ()
    measured: Sequence[Forest] = ()


def rank(
    features: Features,
    targets: Sequence[Target],
    settings: Settings,
    run: Run,
    observed: np.ndarray,
    to_scores: Callable[[np.ndarray], np.ndarray] = lambda scores: scores,
) -> Ranking:
    """Grow a forest for each target. `to_scores` turns their columns of predictions into the trait's."""
    planned = plan(features, targets, settings, run)
    tasks = planned[: len(targets)]
    log.info("Growing %s.", describe(settings, run.options))
    with run.timed("grow"):
        grown = grow_forests(features, planned, run)
        plain, measured = grown[: len(tasks)], [each.forest for each in grown[-len(tasks) :]]
        scores = to_scores(np.hstack([each.out_of_bag() for each in plain]))
    with run.timed("importance"):
        importance = importance_of(features, tasks, measured, run)
    with run.timed("report"):
        errors = [
            (steps[0][0], error(observed, to_scores(np.hstack([so_far for _, so_far in steps]))))
            for steps in zip(*(each.curve() for each in plain), strict=True)
        ]
    return Ranking(
        forests=[each.forest for each in plain],
        settings=settings,
        measure=run.options.measure,
        importance=importance,
        scores=scores,
        curve=[(trees, figure) for trees, figure in errors if figure is not None],
        measured=measured,
    )


def plan(features: Features, targets: Sequence[Target], settings: Settings, run: Run) -> list[Task]:
    """A plain forest for each target, then any with shadows. Refuses if they cannot fit in memory."""
    tasks = [Task(target, settings, stream=i) for i, target in enumerate(targets)]
    if run.options.measure == "corrected":
        tasks += [with_shadows(replace(task, stream=len(targets) + task.stream)) for task in tasks]
    run.placement(features, tasks)
    return tasks


def with_shadows(task: Task) -> Task:
    """The forest for corrected importance.

    Each candidate brings its permuted copy, so a tree costs double. It has fewer trees, to make up for that.
    But with only a few candidates, which variant splits a node is largely luck, and a tree costs little.
    """
    is_small = task.settings.mtry <= _FEW_CANDIDATES and len(task.target.values) <= _FEW_SAMPLES
    trees = math.ceil((_SMALL_SHADOW_TREES if is_small else _SHADOW_TREES) * task.settings.trees)
    return replace(task, shadows=True, settings=replace(task.settings, trees=trees))


def importance_of(
    features: Features, tasks: Sequence[Task], forests: Sequence[Forest], run: Run
) -> np.ndarray:
    """The run's measure of importance, summed over `forests`."""
    if run.options.measure != "permutation":
        return impurity_importance(forests, features.count, run.options.measure == "corrected")
    from weald._forest.permuting import permutation_importance

    pairs = zip(tasks, forests, strict=True)
    return np.sum(
        [
            permutation_importance(features, task, forest, run.placement(features, [task]))
            for task, forest in pairs
        ],
        axis=0,
    )


def impurity_importance(
    forests: Sequence[Forest], features: int, corrected: bool, trees: slice = slice(None)
) -> np.ndarray:
    """The mean fall in impurity over `trees`; if `corrected`, less that of each feature's shadow."""
    total = np.sum([forest.importance(features * (1 + corrected), trees) for forest in forests], axis=0)
    return total[:features] - total[features:] if corrected else total


def halves(ranking: Ranking) -> list[np.ndarray]:
    """The impurity importances of each half of the trees, or nothing if there are not two halves."""
    features, middle = len(ranking.importance), min(map(len, ranking.measured), default=0) // 2
    if not middle:
        return []
    corrected = ranking.measure == "corrected"
    return [
        impurity_importance(ranking.measured, features, corrected, half) for half in np.s_[:middle, middle:]
    ]


def tested(ranking: Ranking, maf: np.ndarray, methods: list[str]) -> dict[str, np.ndarray]:
    """The columns `p` and `q` of corrected importance. `methods` is told how, or why not."""
    if ranking.measure != "corrected":
        return {}
    methods.append(
        f"The forest with permuted copies had {len(ranking.measured[0]):,} trees, and each candidate for a "
        "split competed with its copy."
    )
    found = significance(impurity_importance(ranking.measured, 2 * len(maf), False), maf)
    if found.p is not None and found.q is not None:
        return {"p": found.p, "q": found.q}
    log.info("%s", found.reason)
    methods.append(str(found.reason))
    return {}


def describe(settings: Settings, options: Options) -> str:
    return (
        f"{settings.trees:,} trees: mtry {settings.mtry:,}, depth {settings.max_depth or 'unlimited'}, "
        f"node size {settings.min_node_size}, seed {settings.seed}, {options.measure} importance"
    )


def open_checkpoint(run: Run, settings: Settings, inputs: Mapping[str, Any]) -> None:
    """Tie the checkpoint to the settings and to `inputs`, which are fingerprints under readable names."""
    options = run.options
    chosen = asdict(settings) | {
        "importance": options.measure,
        "balance": bool(options.balance),
        "permutations": int(options.permutations),
        "pcs": int(options.pcs),
        "partition_by_samples": options.partition_by == "samples",
    }
    if options.partition_by == "samples":
        chosen["partitions"] = int(options.partitions or 0) or "the default"
    run.checkpoint.open({flag(name): value for name, value in chosen.items()} | dict(inputs))


def fingerprint(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ravel(array).view(np.uint8).data)
    return digest.hexdigest()
