"""Traits, covariates and labels from a file with one row a sample."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames.storage import Source
from weald._frames.table_file import TableFile
from weald._frames.text.head import plain_name
from weald._genotypes.source import Samples
from weald._log import log
from weald._tasks import Task, task_of
from weald._traits.classes import check_no_unknown_class, class_order, with_coding
from weald._traits.id_columns import id_columns
from weald._traits.options import TextOptions, TraitCoding
from weald._traits.samples import SampleIndex
from weald._traits.sheet import Repeats, Sheet, join, open_sheet
from weald._traits.values import (
    Column,
    check_numbers,
    labels_of,
    read_column,
    without_missing_codes,
    without_unknown_sex,
)

_NOT_DATA = ("fid", "sid", "pat", "mat")


@dataclass(frozen=True)
class Trait:
    """Values for the samples `rows`, which ascend: float64, or int32 indices into `labels` for classes.

    `unmatched` counts the file's rows that are of no genotyped sample.
    """

    rows: np.ndarray
    values: np.ndarray
    labels: list[str] | None
    name: str
    unmatched: int = 0
    event_labels: Sequence[str] = ()

    @property
    def task(self) -> Task:
        return task_of(self.labels)


@dataclass(frozen=True)
class Covariates:
    """Columns of float64 or text, without nulls, for the samples `rows`, which ascend."""

    rows: np.ndarray
    table: pa.Table


def read_trait(
    path: Source,
    name: str | None,
    samples: Samples,
    how: TraitCoding,
    text: TextOptions,
    meaning: Callable[[Sheet, str, TraitCoding, TextOptions], Trait] | None = None,
) -> Trait:
    """One column, for the samples that have a value in it. `name` may be None if there is only one.

    `meaning` reads the column, in place of `trait_of`.
    """
    file = open_sheet(path, [name] if name else [], samples, **text.for_table())
    name = trait_name(file, name, text.id_column, samples)
    sheet = join(file, [name], samples, text.id_column)
    log.info("%s.", sheet.summary)
    return replace((meaning or trait_of)(sheet, name, how, text), unmatched=sheet.unmatched)


def trait_of(sheet: Sheet, name: str, how: TraitCoding, reading: TextOptions) -> Trait:
    """A column of a sheet as a trait. By default text, or two distinct values, means classes."""
    task, coding, case_label = how.task, how.coding, how.case_label
    column = read_column(sheet, name, reading)
    if task != "classification":
        check_numbers(column, reading, "--task classification", required=task == "regression")
    column = with_coding(without_missing_codes(column, reading), coding, task)
    labels = labels_of(column, reading.label_case)
    counts = Counter(labels)
    if len(counts) < 2:
        raise InputError(
            f"{sheet.file.name}: the trait {name!r} is constant: it is {a_few(counts) or 'missing'} for all "
            f"{len(labels):,} samples that have it. Choose a column that varies."
        )
    if absent := len(sheet.rows) - len(labels):
        log.info("%r is missing for %s samples, which are left out.", name, f"{absent:,}")
    rows = sheet.rows[column.positions]
    if task == "regression" or (task is None and column.is_numeric and len(counts) > 2):
        return _measured(column, rows, case_label)
    if task is None:
        check_no_unknown_class(column, counts)
    order = class_order(column, counts, case_label)
    number = {label: index for index, label in enumerate(order)}
    return Trait(rows, np.array([number[label] for label in labels], np.int32), order, name)


def _measured(column: Column, rows: np.ndarray, case_label: str | None) -> Trait:
    if case_label is not None:
        raise InputError(f"--case-label needs a trait of two classes, and {column.name!r} is a measurement.")
    values = column.numbers
    log.info(
        "Task: regression on %r, %s samples, from %g to %g.",
        column.name,
        f"{len(rows):,}",
        values.min(),
        values.max(),
    )
    return Trait(rows, values, None, column.name)


def data_columns(file: TableFile, id_column: str | None, samples: Samples | None = None) -> list[str]:
    index = None if samples is None else SampleIndex(samples)
    others = {id_columns(file, id_column, index)[1], *file.layout.unnamed}
    return [
        name for i, name in enumerate(file.names) if i not in others and plain_name(name) not in _NOT_DATA
    ]


def trait_name(
    file: TableFile, name: str | None, id_column: str | None, samples: Samples | None = None
) -> str:
    """The column that `name` means, or the only one that could be the trait."""
    if name:
        return file.names[file.find(name)]
    names = data_columns(file, id_column, samples)
    if "PAT" in file.names and "SEX" in names:
        names.remove("SEX")
    if len(names) != 1:
        raise InputError(
            f"{file.name}: name the trait with --pheno-name. The columns are {a_few(file.names, 60)}."
        )
    return names[0]


def read_covariates(
    path: Source,
    names: Sequence[str],
    as_categories: Sequence[str],
    samples: Samples,
    text: TextOptions,
    repeats: Repeats = None,
) -> Covariates:
    """The columns `names`, or all but the IDs, for the samples that have every one of them.

    A name may also be a list, "age,sex", or a range, "PC1-PC4". Columns of numbers are float64 unless
    named in `as_categories`, which adds any that `names` lacks.
    """
    file = open_sheet(path, name_parts(names), samples, **text.for_table())
    chosen = columns_named(file, names) if names else data_columns(file, text.id_column, samples)
    categorical = columns_named(file, as_categories)
    chosen += [name for name in categorical if name not in chosen]
    if not chosen:
        raise InputError(f"{file.name}: there are no covariates, only {a_few(file.names)}.")
    sheet = join(file, chosen, samples, text.id_column, repeats)
    columns = [read_column(sheet, name, text) for name in chosen]
    columns = [
        column if column.name in categorical else without_unknown_sex(without_missing_codes(column, text))
        for column in columns
    ]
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
            check_numbers(column, text, f"--covar-categorical {column.name!r}")
        kept = column.where(complete[column.positions])
        is_number = column.is_numeric and column.name not in categorical
        arrays.append(pa.array(kept.numbers if is_number else labels_of(kept, text.label_case)))
    log.info("%s; %s have every covariate.", sheet.summary, f"{complete.sum():,}")
    return Covariates(sheet.rows[complete], pa.table(arrays, names=chosen))


def name_parts(names: Sequence[str]) -> list[str]:
    """The words in lists and ranges of columns."""
    return [part for name in names for part in re.split(r"[,\s-]+", name)]


def columns_named(file: TableFile, names: Sequence[str]) -> list[str]:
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


def read_sheet(
    path: Source, name: str, samples: Samples, text: TextOptions, repeats: Repeats = None
) -> Sheet:
    """A sheet of one column."""
    file = open_sheet(path, [name], samples, **text.for_table())
    return join(file, [file.names[file.find(name)]], samples, text.id_column, repeats)


def read_labels(
    path: Source, name: str, samples: Samples, text: TextOptions, repeats: Repeats = None
) -> dict[int, str]:
    """One column exactly as written, such as the family, by the number of each sample that has it."""
    sheet = read_sheet(path, name, samples, text, repeats)
    (name,) = sheet.columns
    column = read_column(sheet, name, TextOptions(na_values=text.na_values, minus_nine="value"))
    return dict(zip(sheet.rows[column.positions].tolist(), column.cells, strict=True))
