"""A trial sheet, with several rows a line, as one mean a line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames.table_file import TableFile
from weald._frames.text.head import plain_name
from weald._genotypes.source import Samples, sample_names
from weald._inputs.notes import Notes
from weald._log import log
from weald._stats.line_means import MOST_ENVIRONMENTS, LineMeans, line_means, unit_factors
from weald._traits.id_columns import PLACE_OR_TIME, PLOT_NAME, TRIAL_NAME
from weald._traits.options import TextOptions, TraitCoding, TraitInput
from weald._traits.reading import Trait, columns_named, data_columns, name_parts, trait_name
from weald._traits.sheet import Sheet, join, open_sheet
from weald._traits.source import SheetSource
from weald._traits.values import Column, check_numbers, labels_of, read_column, without_missing_codes

_MOST_COLUMNS = 50  # that are looked at for trials
_FEWEST_A_TRIAL = 10  # records, on average, for each combination of the columns to be an environment


@dataclass(frozen=True)
class Trial:
    """`trait` has the genotyped lines' means. They come first in `found`, which has the other lines too."""

    trait: Trait
    found: LineMeans

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return self.found.precisions()[np.searchsorted(self.trait.rows, rows)]

    def note(self, rows: np.ndarray, samples: Samples, notes: Notes) -> None:
        """Give the `notes` the means of the lines in use, and their heritability."""
        lines = np.searchsorted(self.trait.rows, rows)
        names, records = pa.array(sample_names(samples), pa.string()), self.found.records[lines]
        notes.means = pa.table({"sample": names, "mean": self.trait.values[lines], "records": records})
        heritability = self.found.heritability(lines)
        notes.details |= {"records": int(records.sum()), "line_mean_heritability": heritability}
        if heritability is not None:
            notes.add_method(
                f"The line means have a heritability of {heritability:.2f}. "
                "Each was weighted by its precision."
            )


def read_trial(
    pheno: SheetSource,
    traits: TraitInput,
    how: TraitCoding,
    samples: Samples,
    text: TextOptions,
    notes: Notes,
) -> Trial:
    """Lines without genotypes, such as checks, still help to compare the environments."""
    wanted = [*filter(None, [traits.pheno_name]), *traits.environment]
    file = open_sheet(pheno.source(), wanted, samples, **text.for_table())
    name, factors = (
        trait_name(file, traits.pheno_name, text.id_column, samples),
        columns_named(file, traits.environment),
    )
    if name in factors:
        raise InputError(f"{name!r} is both the trait and an --environment. Give it as one of them.")
    if how.task == "classification" or how.case_label is not None or how.coding is not None:
        raise InputError("--replicates and --environment take means, so the trait must be a measurement.")
    others = [] if factors else other_columns(file, name, traits, samples, text)
    sheet = join(file, [name, *factors, *others], samples, text.id_column, "keep")
    log.info("%s.", sheet.summary)
    column = read_column(sheet, name, text)
    check_numbers(column, text, "one row a sample, without --replicates or --environment", required=True)
    column = without_missing_codes(column, text)
    factors = factors or trial_columns(column, others)
    column, environments = with_environments(sheet, column, factors, text, notes)
    values, levels = column.numbers, []
    for labels in environments:
        names, level = np.unique(labels, return_inverse=True)
        values = in_one_unit(values, level, names.tolist(), notes)
        levels.append(level)
    rows, lines = np.unique(sheet.rows[column.positions], return_inverse=True)
    found = line_means(values, lines, levels)
    genotyped = rows < len(samples.ids)
    if not genotyped.any() or np.ptp(found.means[genotyped]) <= 1e-6 * np.ptp(values):
        raise InputError(
            f"{file.name}: {name!r} does not differ between the genotyped lines"
            f"{', once the environments are fitted out' * bool(factors)}. Choose other columns."
        )
    fitted = f", with {a_few(factors)} fitted out by least squares" * bool(factors)
    notes.add_method(
        f"The trait is each line's mean, from {len(lines):,} records of {len(rows):,} lines{fitted}."
    )
    if found.parts > 1:
        notes.warn(
            f"The environments fall into {found.parts:,} sets that share no line, so each set's lines are "
            "taken to be equally good on average. If they are not, add the rows of checks that were grown in "
            "all."
        )
    trait = Trait(rows[genotyped], found.means[genotyped], None, name, sheet.unmatched)
    return Trial(trait, found)


def other_columns(
    file: TableFile, trait: str, traits: TraitInput, samples: Samples, text: TextOptions
) -> list[str]:
    """Those that could name the trials: by their name, or since they hold words."""
    named = [*traits.covar_name, *traits.covar_categorical, traits.families or ""]
    taken = set(map(plain_name, [trait, *named, *name_parts(named)]))
    names = [name for name in data_columns(file, text.id_column, samples) if plain_name(name) not in taken]
    return _describing(file, names)[:_MOST_COLUMNS]


def _describing(file: TableFile, names: Sequence[str]) -> list[str]:
    words = {file.names[at] for at in file.layout.text - file.layout.numeric}
    return [
        name
        for name in names
        if name in words or TRIAL_NAME.fullmatch(plain := plain_name(name)) or PLACE_OR_TIME.fullmatch(plain)
    ]


def measurements(file: TableFile, names: Sequence[str]) -> list[str]:
    """For --all-traits on a trial sheet, which also has columns that describe the plots and lines."""
    others = _describing(file, names)
    others += [name for name in names if name not in others and PLOT_NAME.fullmatch(plain_name(name))]
    if others:
        log.info(f"These columns describe the plots or lines, and are not studied: {a_few(others, 20)}.")
    return [name for name in names if name not in others]


def trial_columns(column: Column, others: Sequence[str]) -> list[str]:
    """Plain means would favour the lines of the better trials. So columns named for trials are fitted out."""
    sheet, found, unnamed = column.sheet, [], {}
    lines = np.unique(sheet.rows[column.positions], return_inverse=True)[1]
    for name in others:
        cells = [sheet.columns[name][at] or "" for at in column.positions.tolist()]
        levels, level = np.unique(cells, return_inverse=True)
        if not 1 < len(levels) <= min(len(cells) / 3, MOST_ENVIRONMENTS):
            continue
        # With one value a line, a place or a year may be that of the line's origin.
        varies_in_lines = len(np.unique(lines * len(levels) + level)) > lines.max() + 1
        if TRIAL_NAME.fullmatch(plain_name(name)) or (
            varies_in_lines and PLACE_OR_TIME.fullmatch(plain_name(name))
        ):
            found.append(name)
        elif varies_in_lines:
            unnamed[name] = level
    plain = line_means(column.numbers, lines, [])
    for name, level in () if found else unnamed.items():
        fitted = line_means(column.numbers, lines, [level])
        explains_much = (fitted.error_variance or np.inf) < (plain.error_variance or 0) / 2
        if explains_much and np.std(fitted.means - plain.means) > 0.2 * np.std(fitted.means):
            raise InputError(
                f"{sheet.file.name}: {column.name!r} differs much with {name!r}, and the lines have unequal "
                f"shares of its values. If those are trials, give --environment {name!r}. If not, delete it."
            )
    return found


def in_one_unit(values: np.ndarray, level: np.ndarray, names: Sequence[str], notes: Notes) -> np.ndarray:
    factors = unit_factors(values, level)
    for at in np.flatnonzero(factors != 1).tolist():
        notes.warn(
            f"The values of {names[at]!r} seem to be in another unit than the other trials', so they were "
            f"multiplied by {factors[at]:.3g}."
        )
    return values * factors[level]


def with_environments(
    sheet: Sheet, column: Column, factors: list[str], text: TextOptions, notes: Notes
) -> tuple[Column, list[np.ndarray]]:
    """The records that have every one of the `factors`, and their labels in each kind of environment."""
    others = [
        read_column(sheet, name, replace(text, minus_nine=text.minus_nine or "value")) for name in factors
    ]
    is_whole = np.ones(len(column.cells), bool)
    for other in others:
        is_whole &= np.isin(column.positions, other.positions)
    if not is_whole.any():
        raise InputError(f"{sheet.file.name}: no record has {column.name!r} and all of {a_few(factors)}.")
    if 2 * is_whole.sum() <= len(is_whole):
        raise InputError(
            f"{column.place(int(is_whole.argmin()))}: this record lacks {a_few(factors)}, as most do. If an "
            "empty cell means the one above, as after merged cells are saved as text, fill them in."
        )
    notes.filtered.append((int((~is_whole).sum()), "records lacked an environment"))
    column, levels = column.where(is_whole), []
    for other in others:
        labels = labels_of(other.where(np.isin(other.positions, column.positions)), text.label_case)
        names, counts = np.unique(labels, return_counts=True)
        levels.append(np.array(labels))
        if (counts == 1).any():
            notes.warn(
                f"{other.name!r} is {a_few(names[counts == 1].tolist())} in only one record each, which is "
                "then compared with no other line. Check the spelling, or that the column names trials and "
                "not plots."
            )
    if len(levels) > 1:
        combined = np.array([", ".join(labels) for labels in zip(*levels, strict=True)])
        if len(combined) >= _FEWEST_A_TRIAL * (count := len(np.unique(combined))):
            notes.add_method(f"Each of the {count:,} combinations of {a_few(factors)} is an environment.")
            return column, [combined]
    return column, levels
