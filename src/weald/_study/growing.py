"""Growing whole forests, with progress, from where the checkpoint left off."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from weald._errors import InputError
from weald._forest.growing import grow
from weald._forest.grown import Grown
from weald._forest.spec import Features, Task
from weald._forest.trees import Forest
from weald._study.run import Run

log = logging.getLogger("weald")
_MOST_RUNS = 16  # each holds a tally for every sample, until they are joined
_REFITS_KEPT = 4


def grow_forests(features: Features, tasks: Sequence[Task], run: Run) -> list[Grown]:
    """One finished forest for each task. They are grown in one job."""
    runs = [_saved_runs(f"forest {i}", features, task, run) for i, task in enumerate(tasks)]
    kept = [sum(len(grown.forest) for grown in saved) for saved in runs]
    if any(kept):
        log.info("Kept %d of %d trees.", sum(kept), sum(task.settings.trees for task in tasks))
    unfinished = [i for i, task in enumerate(tasks) if kept[i] < task.settings.trees]
    remaining = [replace(tasks[i], first_tree=kept[i]) for i in unfinished]
    with closing(_runs(features, remaining, len(remaining), run, "Growing trees")) as finished:
        for index, grown in finished:
            own = runs[unfinished[index]]
            own.append(grown)
            if len(own) >= _MOST_RUNS:
                own[:] = [Grown.join(own)]
            run.checkpoint.add(f"forest {unfinished[index]}", grown.arrays())
    return [Grown.join(runs.pop(0)) for _ in tasks]


def grow_refits(
    features: Features,
    count: int,
    refit: Callable[[int], Sequence[Task]],
    score: Callable[[Sequence[Task], Sequence[Forest]], float],
    run: Run,
) -> np.ndarray:
    """The `score` of each refit's forests, which are dropped as soon as it is known.

    `refit` makes the tasks of a refit from its number. Each holds a trait, so few are kept at once.
    """
    scores = [float(saved["score"][0]) for saved in run.checkpoint.runs("refit")][:count]
    if scores:
        log.info("Kept %d of %d refits.", len(scores), count)
    refit = lru_cache(_REFITS_KEPT)(refit)
    tasks = _RefitTasks(refit, range(len(scores), count))
    pieces: list[Forest] = []
    forests: list[Forest] = []
    with closing(_runs(features, tasks, tasks.each, run, "Refitting")) as finished:
        for index, grown in finished:
            pieces.append(grown.forest)
            if sum(map(len, pieces)) < tasks[index].settings.trees:
                continue
            forests, pieces = [*forests, Forest.join(pieces)], []
            if len(forests) == tasks.each:
                scores.append(score(refit(len(scores)), forests))
                run.checkpoint.add("refit", {"score": np.array(scores[-1:])})
                forests = []
    return np.array(scores)


class _RefitTasks(Sequence[Task]):
    """The tasks of the refits with these `numbers`, one after another, made when they are asked for."""

    def __init__(self, refit: Callable[[int], Sequence[Task]], numbers: range) -> None:
        self._refit, self._numbers = refit, numbers
        self.each = len(refit(numbers[0])) if numbers else 0

    def __len__(self) -> int:
        return len(self._numbers) * self.each

    def __getitem__(self, index: Any) -> Any:
        number, output = divmod(index, self.each)
        return self._refit(self._numbers[number])[output]


def _runs(
    features: Features, tasks: Sequence[Task], held: int, run: Run, title: str
) -> Generator[tuple[int, Grown], None, None]:
    """`held` is how many of the forests will be in memory at once."""
    if tasks:
        placement = run.placement(features, list(islice(tasks, held)))
        with run.progress(title) as report:
            yield from grow(features, tasks, placement, report)


def _saved_runs(name: str, features: Features, task: Task, run: Run) -> list[Grown]:
    count = features.count * (2 if task.shadows else 1)
    try:
        return [Grown.checked(arrays, count, task.target.classes) for arrays in run.checkpoint.runs(name)]
    except ValueError as error:
        raise InputError(
            f"{run.checkpoint.folder}: it is damaged: {error}. Leave out --resume to start afresh."
        ) from None
