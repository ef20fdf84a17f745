"""A trial sheet, plot by plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from weald._breeding.model.blocks import indicators
from weald._breeding.model.records import MOST_COLUMNS, MOST_FIXED, Records
from weald._errors import InputError, a_few
from weald._frames.table_file import TableFile
from weald._frames.text.head import plain_name
from weald._genotypes.source import Samples
from weald._inputs.notes import Notes
from weald._inputs.trials import in_one_unit, measurements, other_columns, trial_columns, with_environments
from weald._log import log
from weald._traits.options import TextOptions, TraitInput
from weald._traits.reading import columns_named, data_columns, name_parts, read_covariates, trait_name
from weald._traits.sheet import Sheet, join, open_sheet
from weald._traits.source import SheetSource
from weald._traits.values import (
    Column,
    check_numbers,
    labels_of,
    read_column,
    without_missing_codes,
    without_unknown_sex,
)

ALL, INDEX = "all", "index"


@dataclass(frozen=True)
class Plots:
    """`traits` and `environments` name the records' numbers. `groups` has a number for each record."""

    records: Records
    traits: list[str]
    environments: list[str]
    covariates: list[str]
    groups: np.ndarray | None


@dataclass(frozen=True)
class PlotReader:
    """`wanted` are the traits, as the user named them. `group` is the column of --cv-by."""

    given: TraitInput
    wanted: Sequence[str]
    all_traits: bool
    group: str | None
    text: TextOptions
    pheno: SheetSource
    covar: SheetSource | None

    def _named(self, file: TableFile, everyone: Samples | None) -> tuple[list[str], ...]:
        """The columns of traits, environments, covariates and groups."""
        given, is_by_fid = self.given, (self.group or "").upper() == "FID" and "FID" not in file.names
        factors, group = (
            columns_named(file, given.environment),
            [] if self.group is None or is_by_fid else [file.names[file.find(self.group)]],
        )
        covariates = [] if self.covar else columns_named(file, [*given.covar_name, *given.covar_categorical])
        taken = [*factors, *covariates, *group]
        if self.all_traits:
            traits = [name for name in data_columns(file, self.text.id_column, everyone) if name not in taken]
            traits = measurements(file, traits) if given.has_repeats else traits
        elif self.wanted:
            traits = columns_named(file, self.wanted)
        else:
            traits = [trait_name(file, None, self.text.id_column, everyone)] if everyone else []
        if twice := [name for name in traits if name in taken]:
            raise InputError(f"{twice[0]!r} is both a trait and a covariate or environment. Give it as one.")
        return traits, factors, covariates, group

    def check(self) -> None:
        """Find a mistyped name before the genotypes are read."""
        self.pheno.require(self._words(), lambda file: self._named(file, None), self.text)

    def _words(self) -> list[str]:
        return name_parts([*self.wanted, *self.given.environment])

    def read(self, everyone: Samples, notes: Notes) -> Plots:
        text, repeats = self.text, self.given.has_repeats
        file = open_sheet(self.pheno.source(), self._words(), everyone, **text.for_table())
        traits, factors, covariates, group = self._named(file, everyone)
        if not traits:
            raise InputError(f"{file.name}: no column is left to be a trait, among {a_few(file.names)}.")
        others = other_columns(file, traits[0], self.given, everyone, text) if repeats and not factors else []
        others = [name for name in others if name not in traits]
        names = list(dict.fromkeys([*traits, *factors, *covariates, *group, *others]))
        sheet = join(file, names, everyone, text.id_column, "keep" if repeats else None)
        log.info("%s.", sheet.summary.replace(" genotyped, by ", " individuals, by "))
        notes.filtered.append((sheet.unmatched, "rows of the trait file were of nobody in use"))
        columns = [_measured(sheet, name, text) for name in traits]
        trials = trial_columns(columns[0], others) if others else []
        if trials:
            notes.advice.append(
                f"For values in each trial, give --environment {' '.join(map(repr, trials))}."
            )
        is_used = np.zeros(len(sheet.rows), bool)
        is_used[np.concatenate([column.positions for column in columns])] = True
        is_used &= sheet.rows < len(everyone.ids)
        environments, environment = _environments(sheet, is_used, factors, len(traits), text, notes)
        terms = self._covariates(sheet, covariates, trials, everyone)
        is_whole = (environment >= 0) & ~np.isnan([own for _, own, _ in terms]).any(axis=0)
        notes.filtered.append((int(((environment >= 0) & ~is_whole).sum()), "rows lacked a covariate"))
        columns = [column.where(is_whole[column.positions]) for column in columns]
        if empty := [column.name for column in columns if not column.cells]:
            raise InputError(f"{file.name}: nobody in use has both {empty[0]!r} and every covariate.")
        plot = np.concatenate([column.positions for column in columns])
        trait = np.repeat(np.arange(len(traits)), [len(column.cells) for column in columns])
        values = [_in_one_unit(column, environment, environments, notes) for column in columns]
        design = _design([(own[plot], is_number) for _, own, is_number in terms], len(plot))
        records = Records(sheet.rows[plot], plot, trait, environment[plot], np.concatenate(values), design)
        groups = None if self.group is None else self._groups(sheet, group, everyone)[plot]
        return Plots(records, traits, environments, [name for name, _, _ in terms], groups)

    def _covariates(
        self, sheet: Sheet, names: list[str], trials: list[str], everyone: Samples
    ) -> list[tuple[str, np.ndarray, bool]]:
        """Each one's name, its number or level in each row of the sheet or else NaN, and whether it is a
        number.
        """
        given, text, terms = self.given, self.text, []
        categories = trials + ([] if self.covar else columns_named(sheet.file, given.covar_categorical))
        for name in [*names, *trials]:
            column, values = read_column(sheet, name, text), np.full(len(sheet.rows), np.nan)
            if name not in categories:
                column = without_unknown_sex(without_missing_codes(column, text))
                check_numbers(column, text, f"--covar-categorical {name!r}")
            is_number = column.is_numeric and name not in categories
            values[column.positions] = (
                column.numbers if is_number else _numbered(labels_of(column, text.label_case))
            )
            terms.append((name, values, is_number))
        if self.covar is not None:
            how = given.covar_name, given.covar_categorical, everyone, text
            read = read_covariates(self.covar.source(), *how, "merge" if given.has_repeats else None)
            for name, cells in zip(read.table.column_names, map(np.asarray, read.table.columns), strict=True):
                values, is_number = (
                    np.full(max(len(everyone.ids), sheet.rows.max() + 1), np.nan),
                    cells.dtype.kind == "f",
                )
                values[read.rows] = cells if is_number else _numbered(cells)
                terms.append((name, values[sheet.rows], is_number))
        return terms

    def _groups(self, sheet: Sheet, group: list[str], everyone: Samples) -> np.ndarray:
        """For each row of the sheet. An individual without a group is one of its own."""
        groups = -1 - sheet.rows
        if group:
            column = read_column(sheet, group[0], replace(self.text, minus_nine="value"))
            groups[column.positions] = _numbered(labels_of(column, self.text.label_case))
        elif everyone.families is None:
            raise InputError("--cv-by FID: the genotypes name no families. Give a column of the trait file.")
        else:
            families = np.array([*everyone.families, "0"]).take(sheet.rows, mode="clip")
            groups = np.where(families == "0", groups, _numbered(families))
        return groups


def _numbered(labels: Any) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _measured(sheet: Sheet, name: str, text: TextOptions) -> Column:
    column = read_column(sheet, name, text)
    check_numbers(column, text, "numbers in their place, or another trait", required=True)
    return without_missing_codes(column, text)


def _environments(
    sheet: Sheet, is_used: np.ndarray, factors: list[str], traits: int, text: TextOptions, notes: Notes
) -> tuple[list[str], np.ndarray]:
    """Their names, and that of each row by its number, or -1. Several columns name them together."""
    names, found = [ALL], np.where(is_used, 0, -1)
    if factors and is_used.any():
        rows = np.flatnonzero(is_used)
        column = Column(sheet, next(iter(sheet.columns)), rows, [""] * len(rows), np.zeros(len(rows)))
        column, labels = with_environments(sheet, column, factors, text, notes)
        distinct, numbers = np.unique(
            [", ".join(own) for own in zip(*labels, strict=True)], return_inverse=True
        )
        names, found[:] = distinct.tolist(), -1
        found[column.positions] = numbers
        if ALL in names:
            raise InputError(
                f"{sheet.file.name}: an environment is named {ALL!r}, as their mean is. Rename it."
            )
    if len(names) * traits > MOST_COLUMNS:
        raise InputError(
            f"{traits:,} traits in {len(names):,} environments are more than the {MOST_COLUMNS} that one "
            "model takes. Fit fewer traits, or give the trials to --covar-categorical with --replicates."
        )
    return names, found


def _in_one_unit(column: Column, environment: np.ndarray, names: list[str], notes: Notes) -> np.ndarray:
    present, level = np.unique(environment[column.positions], return_inverse=True)
    return in_one_unit(column.numbers, level, [names[at] for at in present], notes)


def _design(terms: Sequence[tuple[np.ndarray, bool]], count: int) -> Any:
    parts = [csr_array(np.ones((count, 1)))]
    for values, is_number in terms:
        if is_number:
            parts.append(csr_array(((values - values.mean()) / (np.ptp(values) or 1))[:, None]))
        else:
            parts.append(indicators(levels := _numbered(values), levels.max() + 1))
    if sum(part.shape[1] for part in parts) > MOST_FIXED:
        raise InputError(f"The covariates have over {MOST_FIXED:,} levels in all. Merge some, or use fewer.")
    return csr_array(hstack(parts))


def index_weights(index: str, traits: Sequence[str] | None = None) -> dict[str, float]:
    """The weights in `A=2,B=-1`, under the names as `traits` spell them."""
    weights, known = {}, {plain_name(name): name for name in traits or ()}
    for part in index.strip(", ").split(","):
        name, _, number = (word.strip() for word in part.rpartition("="))
        try:
            weight = float(number.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            weight = np.nan
        if not name or not np.isfinite(weight):
            raise InputError(
                f"--index is a list of traits and weights such as yield=2,height=-0.5, not {index!r}."
            )
        if traits is not None and name not in traits and plain_name(name) not in known:
            raise InputError(f"--index: {name!r} is not among the traits, {a_few(traits, 12)}.")
        if (name := name if name in (traits or ()) else known.get(plain_name(name), name)) in weights:
            raise InputError(f"--index has {name!r} twice. Give it one weight.")
        weights[name] = weight
    if not any(weights.values()):
        raise InputError("--index: every weight is 0. Give a trait some weight.")
    return weights
