"""What `predict` can add to its predictions: intervals, survival, details, and their accuracy."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames.text.head import plain_name
from weald._genotypes.source import Samples
from weald._inputs.notes import Notes
from weald._inputs.trials import read_trial
from weald._log import log, muted
from weald._models.data import ModelData
from weald._models.predicting import Predictions
from weald._random import permutation, stream
from weald._spelling import own_spellings
from weald._stats.accuracy import figures, with_errors
from weald._stats.survival import FollowUp
from weald._traits.amounts import amounts_of, events_of
from weald._traits.classes import with_coding
from weald._traits.options import TextOptions, TraitCoding, TraitInput
from weald._traits.reading import Trait, read_sheet, read_trait, trait_of
from weald._traits.sheet import Sheet, open_sheet
from weald._traits.source import SheetSource
from weald._traits.values import labels_of, read_column

_MOST_TIMES = 1000


@dataclass(frozen=True, kw_only=True)
class Additions:
    """Each field is a flag. `times` is a list of numbers, or their text with commas."""

    interval: float | None = None
    details: bool = False
    times: Any = None
    pheno: Any = None
    pheno_name: str | None = None
    time: str | None = None
    replicates: bool = False
    environment: Sequence[str] = ()

    @property
    def has_repeats(self) -> bool:
        return bool(self.replicates or self.environment)

    def check(self, model: ModelData) -> None:
        """Refuse, before any genotype is read, what this model cannot give."""
        if self.pheno is None and (self.pheno_name or self.time or self.has_repeats):
            raise InputError(
                "--pheno-name, --time, --replicates and --environment describe --pheno. Give it too."
            )
        if self.has_repeats and model.task.name != "regression":
            raise InputError("--replicates and --environment take means, so the trait must be a measurement.")
        if model.hazard is None and (self.times is not None or self.time):
            raise InputError("--times and --time are for a model that was fitted with --time.")
        if model.hazard is not None:
            if self.pheno is not None and not self.time:
                raise InputError("The model is of a time to an event. Name the column of times with --time.")
            if (self.chosen_times() > (last := model.hazard.times[-1])).any():
                raise InputError(f"--times: the training samples were followed only until {last:g}.")
        if self.interval is None:
            return
        if not (isinstance(self.interval, numbers.Real) and 0 < self.interval < 1):
            raise InputError(f"--interval is a share between 0 and 1, such as 0.9, not {self.interval!r}.")
        if model.traits:
            raise InputError(
                "--interval: for the errors of breeding values, add the new genotypes to weald blup."
            )
        if model.training is None:
            raise InputError(
                "--interval: this model is from an earlier release. Refit it, and it has intervals."
            )
        if model.task.name != "regression":
            instead = "Its probabilities say how sure it is" if model.task.classes else "Use --times"
            raise InputError(f"--interval is for a measurement, and {model.trait!r} is not one. {instead}.")
        model.training.margins(self.interval)

    def chosen_times(self) -> np.ndarray:
        given = self.times.split(",") if isinstance(self.times, str) else self.times
        try:
            times = np.array([] if given is None else given, float).ravel()
        except (TypeError, ValueError):
            times = np.array([np.nan])
        if not (times >= 0).all() or len(times) > _MOST_TIMES:
            raise InputError(f"--times is a list of times such as 1,2.5,5, not {self.times!r}.")
        return times


def scored_table(
    model: ModelData,
    names: pa.ChunkedArray,
    samples: Samples | None,
    found: Predictions,
    additions: Additions,
) -> tuple[pa.Table, np.ndarray | None]:
    """The table, and which `samples` were in training, if that is known."""
    columns, first, training = (
        {"sample": names} | model.task.columns(found.values),
        found.values[:, 0],
        model.training,
    )
    if model.traits and found.traits is not None:
        columns |= {
            f"predicted_{name}": pa.array(own) for name, own in zip(model.traits, found.traits.T, strict=True)
        }
    if additions.interval is not None and training is not None:
        for name, margin in zip(("lower", "upper"), training.margins(additions.interval), strict=True):
            columns[name] = pa.array(first + margin * found.widths, from_pandas=True)
    if model.hazard is not None:
        times = additions.chosen_times()
        for time, own in zip(times, model.hazard.survival(first, times).T, strict=True):
            columns[f"survival_{time:.10g}"] = pa.array(own, from_pandas=True)
    known = None if training is None or samples is None else training.has(samples)
    if known is not None and known.any() and not model.traits:
        log.warning(
            f"{known.sum():,} of the {len(known):,} samples have the ID of a training sample "
            f"({a_few(names.filter(pa.array(known))[:6].to_pylist())}). The model has seen their traits, so "
            "they crowd both ends of a ranking. To compare them with new samples, take their predictions "
            f"from the fit's oob.tsv.{' --details marks them.' * (not additions.details)}"
        )
    if additions.details:
        rates, absent = found.call_rate, pa.nulls(len(names), pa.int8())
        columns["call_rate"] = (
            absent.cast(pa.float64()) if rates is None else pa.array(rates, from_pandas=True)
        )
        columns["in_training"] = absent if known is None else pa.array(known.astype(np.int8))
    return pa.table(columns), known


def held_out_accuracy(
    model: ModelData,
    samples: Samples,
    predicted: Predictions,
    in_training: np.ndarray | None,
    pheno: SheetSource,
    additions: Additions,
    coding: TraitCoding,
    text: TextOptions,
) -> dict[str, Any]:
    """Training samples are left out of it, unless there are no others."""
    rows, observed = _observed(model, samples, pheno, additions, coding, text)
    predictions, widths = predicted.values, np.broadcast_to(predicted.widths, len(predicted.values))
    kept = ~np.isnan(predictions[rows, 0])
    seen = np.zeros(len(rows), bool) if in_training is None else in_training[rows] & kept
    if (kept & ~seen).sum() > 1 and seen.any():
        log.info(f"{seen.sum():,} training samples are left out of the accuracy.")
        kept &= ~seen
    elif seen.any():
        log.warning("The samples with a trait were in training, so this accuracy will not hold for new ones.")
    if kept.sum() < 2:
        raise InputError(f"{pheno.name}: fewer than two samples have both a prediction and a trait.")
    observed, predictions = observed[kept], predictions[rows[kept]]
    found: dict[str, Any] = with_errors(
        lambda some: figures(model.task, observed[some], predictions[some]),
        permutation(stream(0, "jackknife"), len(predictions)),
    )
    if model.traits or (model.training is not None and model.training.is_normalized):
        scale = "deviations from a mean" if model.traits else "the quantile-normalized trait"
        log.info(f"The model predicts {scale}, so only the correlation can be measured.")
        found = {name: found[name] for name in ("r", "r_se")}
    elif additions.interval is not None and model.training is not None:
        (low, high), misses = model.training.margins(additions.interval), observed - predictions[:, 0]  # type: ignore[operator]
        misses = misses / widths[rows[kept]]
        found["coverage"] = float(np.mean((low <= misses) & (misses <= high)))
    return {"samples": len(predictions)} | found


def _observed(
    model: ModelData,
    samples: Samples,
    pheno: SheetSource,
    additions: Additions,
    coding: TraitCoding,
    text: TextOptions,
) -> tuple[np.ndarray, np.ndarray | FollowUp]:
    name = additions.pheno_name
    with muted():
        file = open_sheet(pheno.source(), [name or model.trait], samples, **text.for_table())
    name = name or (model.trait if plain_name(model.trait) in map(plain_name, file.names) else None)
    if additions.has_repeats:
        rows_of = TraitInput(pheno_name=name, replicates=True, environment=additions.environment)
        means = read_trial(pheno, rows_of, coding, samples, text, notes := Notes()).trait
        for warning in notes.warnings:
            log.warning("%s", warning)
        return means.rows, means.values
    if additions.time is not None and model.hazard is not None:
        meaning = partial(events_of, known=model.hazard.labels)
        events = read_trait(pheno.source(), name, samples, coding, text, meaning)
        sheet = read_sheet(pheno.source(), additions.time, samples, text)
        times = amounts_of(sheet, next(iter(sheet.columns)), "time", text)
        rows = np.intersect1d(events.rows, times.rows)
        return rows, FollowUp(times.at(rows), events.values[np.isin(events.rows, rows)] > 0)
    if (labels := model.task.labels) is None:
        trait = read_trait(pheno.source(), name, samples, replace(coding, task="regression"), text, trait_of)
    else:
        trait = read_trait(pheno.source(), name, samples, coding, text, lambda *how: _classes(labels, *how))
    return trait.rows, trait.values


def _classes(labels: Sequence[str], sheet: Sheet, name: str, how: TraitCoding, text: TextOptions) -> Trait:
    """A column as the numbers of the model's `labels`."""
    column = with_coding(read_column(sheet, name, text), how.coding, "regression")
    cells, numbers = labels_of(column, text.label_case), {label: at for at, label in enumerate(labels)}
    numbers |= {
        cell: numbers[own] for cell, own in own_spellings(sorted({*cells} - {*labels}), labels).items()
    }
    for at, cell in enumerate(cells):
        if cell not in numbers:
            raise InputError(
                f"{column.place(at)}: {cell[:80]!r} is not one of the model's classes, {a_few(labels)}. "
                "Code the trait as in training, or give that label as --na-value."
            )
    return Trait(
        sheet.rows[column.positions], np.array([numbers[cell] for cell in cells]), list(labels), name
    )
