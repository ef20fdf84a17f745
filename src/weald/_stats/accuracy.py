"""How well predictions agree with what was observed, in the figures that breeders and clinicians use."""

import math
from collections.abc import Callable

import numpy as np

from weald._stats.survival import FollowUp
from weald._tasks import Task, auc

Figures = dict[str, float | None]
_MOST_BLOCKS = 40


def figures(
    task: Task, observed: np.ndarray | FollowUp, predictions: np.ndarray, families: np.ndarray | None = None
) -> Figures:
    """`bias` is the mean of predicted less observed. `slope` is that of observed on predicted: ideally 1.

    With `families`, a further figure compares samples only with others of their own family.
    """
    if isinstance(observed, FollowUp):
        return {"concordance": observed.concordance(predictions[:, 0])}
    responses = task.responses(observed).T
    scores = predictions[:, -responses.shape[1] :]
    slope = _ratio(np.vdot(_centred(responses), _centred(scores)), np.sum(_centred(scores) ** 2))
    if task.classes:
        found = {
            "auc": task.accuracy(observed, predictions)["auc"],
            "error": task.error(observed, predictions),
        }
        found |= {"brier": float(np.mean(np.sum((scores - responses) ** 2, axis=1))), "slope": slope}
        if families is not None and task.classes == 2:
            found["auc_within"] = _auc_within(observed == 1, scores[:, 0], families)
        return found
    misses = scores - responses
    found = {"r": correlation(responses, scores), "rmse": math.sqrt(np.mean(misses**2))}
    found |= {"bias": float(misses.mean()), "slope": slope}
    if families is not None:
        found["r_within"] = correlation(*(_less_family_means(x[:, 0], families) for x in (responses, scores)))
    return found


def correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    first, second = _centred(first), _centred(second)
    return _ratio(np.vdot(first, second), float(np.linalg.norm(first) * np.linalg.norm(second)))


def _centred(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) * (np.ptp(values, axis=0) > 0)


def _ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom else None


def _less_family_means(values: np.ndarray, families: np.ndarray) -> np.ndarray:
    _, first, numbers = np.unique(families, return_index=True, return_inverse=True)
    values = values - values[first][numbers]  # so that a constant family gives exact zeros
    return values - (np.bincount(numbers, values) / np.bincount(numbers))[numbers]


def _auc_within(is_case: np.ndarray, scores: np.ndarray, families: np.ndarray) -> float | None:
    order, wins, pairs = np.argsort(families, kind="stable"), 0.0, 0
    for own in np.split(order, np.flatnonzero(np.diff(families[order])) + 1):
        if count := int(is_case[own].sum()) * int((~is_case[own]).sum()):
            wins, pairs = wins + count * (auc(is_case[own], scores[own]) or 0), pairs + count
    return _ratio(wins, pairs)


def with_errors(measure: Callable[[np.ndarray], Figures], units: np.ndarray) -> Figures:
    """The figures of all the samples, each with a standard error `NAME_se` by the jackknife.

    `measure` takes a mask of samples. `units`, numbers from 0, say which samples are left out together.
    """
    blocks = np.unique(units, return_inverse=True)[1] % _MOST_BLOCKS
    count = int(blocks.max()) + 1
    found: Figures = {}
    parts = [measure(blocks != block) for block in range(count)] if count > 2 else []
    for name, value in measure(np.ones(len(units), bool)).items():
        others = [x for part in parts if (x := part[name]) is not None]
        error = math.sqrt((count - 1) * np.var(others)) if len(others) > 2 else None
        found |= {name: value, f"{name}_se": error}
    return found
