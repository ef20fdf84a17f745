"""The tables of a fit's own predictions: unseen, cross-validated, and marker effects."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from weald._genotypes.cohort import variant_names
from weald._models.data import ModelData
from weald._study.findings import Findings
from weald._tasks import Task


def _by_output(name: str, task: Task, scores: np.ndarray) -> dict[str, pa.Array]:
    """One column or, of more than two classes, one for each."""
    names = [f"{name}_{label}" for label in task.labels or ()] if task.classes > 2 else [name]
    return {own: pa.array(x, mask=np.isnan(x)) for own, x in zip(names, scores.T, strict=True)}


def _predictions(
    found: Findings, rows: np.ndarray, whole: np.ndarray, members: Mapping[str, np.ndarray]
) -> dict[str, pa.Array]:
    """For a time to an event, what was observed is the time."""
    task, follow_up = found.task, found.follow_up
    columns = {"observed": task.column((found.observed if follow_up is None else follow_up.times)[rows])}
    columns |= task.columns(whole)
    for name, scores in members.items():
        columns |= _by_output(name, task, np.clip(scores, 0, 1) if task.classes else scores)
    return columns | (
        {} if follow_up is None else {"event": pa.array(follow_up.events[rows].astype(np.int8))}
    )


def unseen(found: Findings) -> pa.Table:
    assert found.forest is not None
    members = {each.name: each.unseen for each in found.prediction.members}
    columns = _predictions(
        found, np.arange(len(found.samples)), found.forest.out_of_bag, members if len(members) > 1 else {}
    )
    return pa.table({"sample": pa.array(found.samples, pa.string())} | columns)


def cross_validated(found: Findings) -> pa.Table | None:
    if (validation := found.prediction.validation) is None:
        return None
    repeats, rows = np.indices(validation.folds.shape).reshape(2, -1)
    first = {"sample": pa.array(found.samples, pa.string()).take(rows), "repeat": repeats + 1}
    members = {name: scores.reshape(len(rows), -1) for name, scores in validation.members.items()}
    columns = _predictions(found, rows, validation.predictions.reshape(len(rows), -1), members)
    return pa.table(first | {"fold": validation.folds.ravel() + 1} | columns)


def effects(model: ModelData) -> pa.Table:
    """The first three columns are those that `plink2 --score` takes by default."""
    assert model.ensemble is not None and model.variants is not None
    own, kept = model.ensemble.members[0].effects, model.variants
    assert own is not None
    sites = kept.table.take(np.searchsorted(kept.numbers, own.variants))
    columns = {"variant": variant_names(sites), "alt": sites["alt"]} | _by_output(
        "effect", model.task, own.effects
    )
    columns |= {name: sites[name] for name in ("chrom", "pos", "ref")}
    return pa.table(columns | {"alt_freq": own.means / kept.ploidy})
