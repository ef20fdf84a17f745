"""A trait with its samples' weights and times, for genotypes and tables alike."""

from collections.abc import Mapping

import numpy as np

from weald._errors import InputError
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._log import log
from weald._stats.survival import FollowUp
from weald._tasks import Survival, task_of
from weald._traits.amounts import Amounts
from weald._traits.reading import Trait


def with_amounts(rows: np.ndarray, amounts: Mapping[str, Amounts], source: str, notes: Notes) -> np.ndarray:
    """Those of `rows` that have each of the `amounts`, which are a "weight" and a "time"."""
    for kind, own in amounts.items():
        before, rows = len(rows), np.intersect1d(rows, own.rows)
        if not len(rows):
            raise InputError(f"{source}: no sample has both the trait and a {kind}.")
        notes.filtered.append((before - len(rows), f"samples had no {kind}{' above 0' * (kind == 'weight')}"))
        if before > len(rows):
            log.info("%s %s, and are left out.", f"{before - len(rows):,}", notes.filtered[-1][1])
    return rows


def cohort_of_trait(trait: Trait, rows: np.ndarray, amounts: Mapping[str, Amounts], notes: Notes) -> Cohort:
    """The trait of some of its samples, less any class that none of them has.

    The features are yet to come.
    """
    values, task, follow_up = trait.values[np.searchsorted(trait.rows, rows)], trait.task, None
    if "time" in amounts:
        if not values.any():
            raise InputError(f"None of the {len(rows):,} samples in use had the event {trait.name!r}.")
        follow_up = FollowUp(amounts["time"].at(rows), values > 0, trait.event_labels)
        values, task = follow_up.scores(), Survival()
        notes.methods.append(
            "Tests came from a Cox model, with Efron's ties, so effects are log hazard ratios. Any forest or "
            "predictor was fitted to log-rank scores."
        )
    present, numbers = np.unique(values, return_inverse=True)
    if len(present) < 2:
        raise InputError(f"The trait {trait.name!r} is constant among the {len(rows):,} samples in use.")
    if trait.labels is not None:
        values, task = numbers.astype(np.int32), task_of([trait.labels[number] for number in present])
    weights = amounts["weight"].at(rows) if "weight" in amounts else None
    weights = weights / weights.max() if weights is not None and np.ptp(weights) else None
    if weights is not None:
        notes.methods.append("Samples were weighted.")
    return Cohort(trait=trait.name, task=task, values=values, weights=weights, follow_up=follow_up)
