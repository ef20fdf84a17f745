"""Traits, covariates and labels from a file with one row a sample.

Each keyword argument is the flag of the same name (`na_values` is --na-value, repeated). `options` are
`encoding`, `delimiter`, `header` and `skip_rows`, as for `read_frame`.
"""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames import TableFile
from weald._frames.head import plain_name
from weald._frames.storage import Source
from weald._genotypes.source import Samples
from weald._study.trait_classes import CODINGS, class_order, with_coding
from weald._study.trait_lists import read_id_list, read_sample_list
from weald._study.trait_sheet import Sheet, id_columns, join, open_sheet
from weald._study.trait_values import Column, Reading, check_choice, check_numbers, labels_of, read_column

__all__ = [
    "Covariates",
    "Labels",
    "Trait",
    "read_covariates",
    "read_id_list",
    "read_labels",
    "read_sample_list",
    "read_trait",
    "trait_of",
]

_log = logging.getLogger("weald")
_SENTINELS = (-99, -999, -9999, -99999)
_NOT_DATA = ("fid", "sid", "pat", "mat")


@dataclass(frozen=True)
class Trait:
    """Values for the samples `rows`, which ascend: float64, or int32 indices into `labels` for classes."""

    rows: np.ndarray
    values: np.ndarray
    labels: list[str] | None
    name: str

    @property
    def task(self) -> str:
        return "regression" if self.labels is None else "classification"


@dataclass(frozen=True)
class Covariates:
    """Columns of float64 or text, without nulls, for the samples `rows`, which ascend."""

    rows: np.ndarray
    table: pa.Table


@dataclass(frozen=True)
class Labels:
    """The text of one column for the samples `rows`, which ascend."""

    rows: np.ndarray
    values: list[str]
    name: str


def read_trait(
    path: Source,
    name: str | None,
    samples: Samples,
    *,
    id_column: str | None = None,
    task: str | None = None,
    coding: str | None = None,
    case_label: str | None = None,
    minus_nine: str | None = None,
    label_case: str | None = None,
    na_values: Sequence[str] = (),
    decimal: str | None = None,
    **options: Any,
) -> Trait:
    """One column, for the samples that have a value in it. `name` may be None if there is only one.

    Args:
        task: "classification" or "regression". By default text, or two distinct values, means classes.
        coding: "12" (1 control, 2 case, 0 missing) or "01" (0 control, 1 case).
        case_label: which of two classes is the case, and so class 1.
        minus_nine: whether -9 is "missing" or a "value".
        label_case: whether to "merge" or "keep" labels that differ only in letter case.
        na_values: more spellings of a missing value.
    """
    reading = Reading(na_values=na_values, minus_nine=minus_nine, label_case=label_case, decimal=decimal)
    file = open_sheet(path, [name] if name else [], samples, **options)
    name = file.names[file.find(name)] if name else _only_trait(file, id_column)
    sheet = join(file, [name], samples, id_column)
    _log.info("%s.", sheet.summary)
    return trait_of(sheet, name, reading, task=task, coding=coding, case_label=case_label)


def trait_of(
    sheet: Sheet,
    name: str,
    reading: Reading,
    *,
    task: str | None = None,
    coding: str | None = None,
    case_label: str | None = None,
) -> Trait:
    """A column of a sheet as a trait."""
    check_choice("task", task, "classification", "regression")
    check_choice("coding", coding, *CODINGS)
    column = read_column(sheet, name, reading)
    if task != "classification":
        check_numbers(column, reading, "--task classification", required=task == "regression")
    column = with_coding(column, coding, task)
    labels = labels_of(column, reading.label_case)
    counts = Counter(labels)
    if len(counts) < 2:
        raise InputError(
            f"{sheet.file.name}: the trait {name!r} is constant: it is {a_few(counts) or 'missing'} for all "
            f"{len(labels):,} samples that have it. Choose a column that varies."
        )
    if absent := len(sheet.rows) - len(labels):
        _log.info("%r is missing for %s samples, which are left out.", name, f"{absent:,}")
    rows = sheet.rows[column.positions]
    if task == "regression" or (task is None and column.is_numeric and len(counts) > 2):
        return _measured(column, rows, case_label)
    order = class_order(column, counts, case_label)
    number = {label: index for index, label in enumerate(order)}
    return Trait(rows, np.array([number[label] for label in labels], np.int32), order, name)


def _measured(column: Column, rows: np.ndarray, case_label: str | None) -> Trait:
    if case_label is not None:
        raise InputError(f"--case-label needs a trait of two classes, and {column.name!r} is a measurement.")
    values = column.numbers
    if (lowest := values.min()) in _SENTINELS and values[values > lowest].min() >= 0:
        _log.warning(
            "%s: %g is the only negative value. If it means missing, give --na-value=%g.",
            column.place(int(values.argmin())),
            lowest,
            lowest,
        )
    _log.info(
        "Task: regression on %r, %s samples, from %g to %g.",
        column.name,
        f"{len(rows):,}",
        values.min(),
        values.max(),
    )
    return Trait(rows, values, None, column.name)


def _data_columns(file: TableFile, id_column: str | None) -> list[str]:
    others = {id_columns(file, id_column)[1], *file.layout.unnamed}
    return [
        name for i, name in enumerate(file.names) if i not in others and plain_name(name) not in _NOT_DATA
    ]


def _only_trait(file: TableFile, id_column: str | None) -> str:
    names = _data_columns(file, id_column)
    if "PAT" in file.names and "SEX" in names:
        names.remove("SEX")
    if len(names) != 1:
        raise InputError(
            f"{file.name}: name the trait with --pheno-name. The columns are {a_few(file.names, 60)}."
        )
    return names[0]


def read_covariates(
    path: Source,
    names: Sequence[str] | None,
    samples: Samples,
    *,
    id_column: str | None = None,
    covar_categorical: Sequence[str] = (),
    minus_nine: str | None = None,
    label_case: str | None = None,
    na_values: Sequence[str] = (),
    decimal: str | None = None,
    **options: Any,
) -> Covariates:
    """The columns `names`, or all but the IDs, for the samples that have every one of them.

    A name may also be a list, "age,sex", or a range, "PC1-PC4". Columns of numbers are float64 unless
    named in `covar_categorical`, which adds any that `names` lacks. The rest are as for `read_trait`.
    """
    reading = Reading(na_values=na_values, minus_nine=minus_nine, label_case=label_case, decimal=decimal)
    file = open_sheet(
        path, [part for name in names or () for part in re.split(r"[,\s-]+", name)], samples, **options
    )
    chosen = _expanded(file, names) if names else _data_columns(file, id_column)
    categorical = _expanded(file, covar_categorical)
    chosen += [name for name in categorical if name not in chosen]
    if not chosen:
        raise InputError(f"{file.name}: there are no covariates, only {a_few(file.names)}.")
    sheet = join(file, chosen, samples, id_column)
    columns = [read_column(sheet, name, reading) for name in chosen]
    complete = np.bincount(np.concatenate([c.positions for c in columns]), minlength=len(sheet.rows)) == len(
        chosen
    )
    if not complete.any():
        raise InputError(
            f"{file.name}: no sample has all of {a_few(chosen)}. Choose fewer with --covar-name."
        )
    arrays = []
    for column in columns:
        if column.name not in categorical:
            check_numbers(column, reading, f"--covar-categorical {column.name!r}")
        kept = column.where(complete[column.positions])
        is_number = column.is_numeric and column.name not in categorical
        arrays.append(pa.array(kept.numbers if is_number else labels_of(kept, label_case)))
    _log.info("%s; %s have every covariate.", sheet.summary, f"{complete.sum():,}")
    return Covariates(sheet.rows[complete], pa.table(arrays, names=chosen))


def _expanded(file: TableFile, names: Sequence[str]) -> list[str]:
    """The columns meant. A name that is a column's is never taken for a list or a range."""
    known = set(map(plain_name, file.names))
    columns: list[int] = []
    for name in names:
        for item in (
            [name]
            if plain_name(name) in known
            else re.split(r"\s*,\s*" if "," in name else r"\s+", name.strip(", "))
        ):
            first, _, last = item.partition("-")
            if plain_name(item) not in known and {plain_name(first), plain_name(last)} <= known:
                ends = sorted([file.find(first), file.find(last)])
                columns += range(ends[0], ends[1] + 1)
            else:
                columns.append(file.find(item))
    return [file.names[index] for index in dict.fromkeys(columns)]


def read_labels(
    path: Source,
    name: str,
    samples: Samples,
    *,
    id_column: str | None = None,
    na_values: Sequence[str] = (),
    **options: Any,
) -> Labels:
    """One column exactly as written, such as the family, for the samples that have a value in it."""
    file = open_sheet(path, [name], samples, **options)
    name = file.names[file.find(name)]
    sheet = join(file, [name], samples, id_column)
    column = read_column(sheet, name, Reading(na_values=na_values, minus_nine="value"))
    return Labels(sheet.rows[column.positions], column.cells, name)
