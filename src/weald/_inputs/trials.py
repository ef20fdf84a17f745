"""A trial sheet, with several rows a line, as one mean a line."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._genotypes.source import Samples, sample_names
from weald._inputs.notes import Notes
from weald._log import log
from weald._stats.line_means import LineMeans, line_means
from weald._traits.options import TextOptions, TraitCoding, TraitInput
from weald._traits.reading import Trait, columns_named, trait_name
from weald._traits.sheet import Sheet, join, open_sheet
from weald._traits.source import SheetSource
from weald._traits.values import Column, check_numbers, labels_of, read_column, warn_of_missing_code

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
        trait_name(file, traits.pheno_name, text.id_column),
        columns_named(file, traits.environment),
    )
    if name in factors:
        raise InputError(f"{name!r} is both the trait and an --environment. Give it as one of them.")
    if how.task == "classification" or how.case_label is not None or how.coding is not None:
        raise InputError("--replicates and --environment take means, so the trait must be a measurement.")
    sheet = join(file, [name, *factors], samples, text.id_column, "keep")
    log.info("%s.", sheet.summary)
    column = read_column(sheet, name, text)
    check_numbers(column, text, "one row a sample, without --replicates or --environment", required=True)
    warn_of_missing_code(column)
    column, levels = _with_environments(sheet, column, factors, text, notes)
    rows, lines = np.unique(sheet.rows[column.positions], return_inverse=True)
    found = line_means(column.numbers, lines, levels)
    genotyped = rows < len(samples.ids)
    if not genotyped.any() or np.ptp(found.means[genotyped]) <= 1e-6 * np.ptp(column.numbers):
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


def _with_environments(
    sheet: Sheet, column: Column, factors: list[str], text: TextOptions, notes: Notes
) -> tuple[Column, list[np.ndarray]]:
    """The records that have every one of the `factors`, and their levels."""
    others = [
        read_column(sheet, name, replace(text, minus_nine=text.minus_nine or "value")) for name in factors
    ]
    is_whole = np.ones(len(column.cells), bool)
    for other in others:
        is_whole &= np.isin(column.positions, other.positions)
    if not is_whole.any():
        raise InputError(f"{sheet.file.name}: no record has {column.name!r} and all of {a_few(factors)}.")
    notes.filtered.append((int((~is_whole).sum()), "records lacked an environment"))
    column, levels = column.where(is_whole), []
    for other in others:
        labels = labels_of(other.where(np.isin(other.positions, column.positions)), text.label_case)
        names, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        levels.append(numbers)
        if (counts == 1).any():
            notes.warn(
                f"{other.name!r} is {a_few(names[counts == 1].tolist())} in only one record each, which is "
                "then compared with no other line. Check the spelling, or that the column names trials and "
                "not plots."
            )
    if len(levels) > 1:
        combined = np.unique(np.column_stack(levels), axis=0, return_inverse=True)[1]
        if len(combined) >= _FEWEST_A_TRIAL * (combined.max() + 1):
            notes.add_method(
                f"Each of the {combined.max() + 1:,} combinations of {a_few(factors)} is an environment."
            )
            return column, [combined]
    return column, levels
