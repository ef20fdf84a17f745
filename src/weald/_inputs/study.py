"""Genotypes, trait, covariates and families, read, filtered, and joined on the samples that have them all."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.table_file import TableFile
from weald._frames.text.head import plain_name
from weald._genetics.identical import Sketch
from weald._genotypes.chromosomes import chromosomes_of
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import is_genotype_file
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.source import Samples
from weald._inputs.assembly import stated_assembly
from weald._inputs.cohort import Background, Cohort
from weald._inputs.duplicates import entered_once
from weald._inputs.genotypes import Filtered, GenotypeInput, filtered_genotypes, name_of, size_of
from weald._inputs.interaction import Modifier
from weald._inputs.kinship_genotypes import with_kinship_from
from weald._inputs.notes import Notes
from weald._inputs.outcomes import cohort_of_trait, with_amounts
from weald._inputs.times import Times, warn_of_times
from weald._inputs.trials import Trial, measurements, read_trial
from weald._log import log, muted
from weald._runtime.resources import Resources
from weald._stats.covariates import without_redundant
from weald._traits.amounts import Amounts, amounts_of, events_of
from weald._traits.options import FitColumns, TextOptions, TraitCoding, TraitInput
from weald._traits.reading import (
    Covariates,
    Trait,
    columns_named,
    data_columns,
    name_parts,
    read_covariates,
    read_labels,
    read_sheet,
    read_trait,
    trait_name,
    trait_of,
)
from weald._traits.sheet import Repeats, join, open_sheet
from weald._traits.source import SheetSource

_FILLED = "were filled: at random for a forest, and otherwise with the variant's mean"
_MOST_COLUMNS = 50
JOIN_BYTES = 450  # for each sample, while a file is joined to the genotypes


class StudyInputs:
    """A study's files. The genotypes are read once, at the first `cohort`, however many traits there are."""

    def __init__(
        self,
        inputs: Any,
        chosen: GenotypeInput,
        traits: TraitInput,
        columns: FitColumns,
        coding: TraitCoding,
        text: TextOptions,
        resources: Resources,
        with_background: bool = False,
        kinship: StrPath | None = None,
    ) -> None:
        """`kinship` names other genotypes, which are then the background."""
        self._kinship = kinship
        self._inputs, self._chosen, self._traits, self._columns = inputs, chosen, traits, columns
        self._coding, self._text, self._resources = coding, text, resources
        self._with_background, self._repeats = with_background, _repeats(traits, columns)
        self._pheno, self._covar = _sheets(inputs, traits, columns, text)
        # So that a mistyped name is found before the genotypes are parsed:
        self._times = _times(self._pheno, columns.time, traits.pheno_name, text)
        if columns.interaction is not None:
            _sheet_with(columns.interaction, self._pheno, self._covar, text)
        self._last: tuple[bytes, Genotypes] | None = None

    def several_traits(self, all_traits: bool) -> list[str] | None:
        """Their columns, or None if the user named only one. A mistyped name is found here, early."""
        traits, text, name = self._traits, self._text, self._traits.pheno_name
        if all_traits and name:
            raise InputError("--all-traits takes every column, and --pheno-name chooses some. Give only one.")
        listed = [name] if isinstance(name, str) else list(name or ())
        with muted():
            file = open_sheet(self._pheno.source(), name_parts(listed), **text.for_table())
        is_list = (
            isinstance(name, str) and "," in name and plain_name(name) not in map(plain_name, file.names)
        )
        if not (all_traits or is_list or isinstance(name, tuple)):
            self._pheno.require(listed, lambda file: trait_name(file, name, text.id_column), text)
            return None
        if listed:
            return columns_named(file, listed)
        named = [
            *traits.environment,
            *self._times.columns,
            *filter(None, (self._columns.weights, self._columns.cv_by)),
        ]
        named += [
            each for each in file.names if plain_name(each) == plain_name(self._columns.interaction or "?")
        ][:1]
        covariates = [*traits.covar_name, *traits.covar_categorical]
        if self._covar is not None and covariates:
            with muted():
                other = open_sheet(self._covar.source(), name_parts(covariates), **text.for_table())
            own = set(map(plain_name, file.names))
            named += [each for each in columns_named(other, covariates) if plain_name(each) in own]
        named += [traits.families] if traits.families else []
        taken = columns_named(file, [each for each in named if each.upper() != "FID"])
        taken += ["SEX"] * ("PAT" in file.names)
        names = [each for each in data_columns(file, text.id_column) if each not in taken]
        if not (names := measurements(file, names) if traits.has_repeats else names):
            raise InputError(f"{file.name}: no column is left to be a trait, among {a_few(file.names)}.")
        warn_of_times(names)
        return names

    @cached_property
    def genotypes(self) -> Filtered:
        chosen, text = self._chosen, self._text
        known = KnownNames(samples=frozenset() if chosen.map is None else self._pheno.first_ids(text))
        read = filtered_genotypes(
            self._inputs,
            chosen,
            self._resources,
            with_background=self._with_background and self._kinship is None,
            text=text,
            known=known,
        )
        self._resources.require(len(read.genotypes) * JOIN_BYTES, "use fewer samples")
        return with_kinship_from(self._kinship, read, chosen, self._resources) if self._kinship else read

    def cohort(self, name: str | None = None, missing_calls: str = _FILLED) -> tuple[Cohort, Notes]:
        """For the trait of this `name`, or else the user's. The log tells of `missing_calls`."""
        traits = self._traits if name is None else replace(self._traits, pheno_name=name)
        if name is None and self.several_traits(False) is not None:
            raise InputError("--pheno-name: this command takes one trait. Run it once for each.")
        read, pheno, covar, text = self.genotypes, self._pheno, self._covar, self._text
        samples, files = read.genotypes.samples, {"Genotypes": name_of(self._inputs)}
        notes = Notes(
            files | {"Trait": pheno.name} | ({"Covariates": covar.name} if covar else {}), [*read.counts]
        )
        notes.details |= stated_assembly(self._inputs)
        time = self._time_to(traits.pheno_name)
        trait, trial = self._trait(traits, time is not None, notes)
        amounts = self._amounts(time)
        rows = with_amounts(trait.rows, amounts, pheno.name, notes)
        table = None
        if covar is not None:
            names = traits.covar_name or (traits.covar_categorical if traits.covar is None else ())
            covariates = read_covariates(
                covar.source(), names, traits.covar_categorical, samples, text, self._repeats
            )
            before, rows = len(rows), having_covariates(rows, covariates, samples, covar, "left out")
            notes.filtered.append((before - len(rows), "samples lacked a covariate"))
        if (modifying := self._modifying()) is not None:
            before, rows = len(rows), having_covariates(rows, modifying[1], samples, modifying[0], "left out")
            notes.filtered.append((before - len(rows), f"samples had no {self._columns.interaction}"))
        values = trait.values[np.searchsorted(trait.rows, rows)]
        if "time" in amounts:
            values = amounts["time"].at(rows) * np.where(values > 0, 1, -1)
        rows = entered_once(rows, values, self._sketch, self._measurements_differ, samples, notes)
        if covar is not None:
            table = covariates.table.take(np.searchsorted(covariates.rows, rows))
        cohort = cohort_of_trait(trait, rows, amounts, notes)
        if modifying is not None:
            own = modifying[1].table.take(np.searchsorted(modifying[1].rows, rows))
            cohort = replace(cohort, modifier=(modifier := Modifier.of(own.column_names[0], own[0])))
            table = modifier.added_to(table, own[0])
        table = None if table is None else without_redundant(table)
        if self._last is None or self._last[0] != rows.tobytes():  # a view keeps its counts of alleles
            self._last = rows.tobytes(), read.genotypes.select(samples=rows)
        background, genotypes = Background(read.background, rows, self._kinship is not None), self._last[1]
        self._describe(genotypes, notes, f"missing calls {missing_calls}")
        notes.chromosomes = chromosomes_of(genotypes)
        if trial is not None:
            trial.note(rows, genotypes.samples, notes)
            weights = trial.weights(rows) * (1 if cohort.weights is None else cohort.weights)
            cohort = replace(cohort, weights=weights if np.ptp(weights) else None)
        families, groups = (
            None if column is None else self._groups(flag, column, genotypes.samples)
            for flag, column in (("--families", traits.families), ("--cv-by", self._columns.cv_by))
        )
        if families is not None:
            notes.add_method(
                f"Whole families ({traits.families}) were drawn for each tree, or left out of it."
            )
        parts = {"covariates": table, "families": families, "cv_groups": groups}
        return replace(cohort, genotypes=genotypes, background=background, **parts), notes  # type: ignore[arg-type]

    def _time_to(self, name: str | None) -> str | None:
        if not self._times.by_trait:
            return self._times.for_all
        with muted():
            file = open_sheet(self._pheno.source(), [name] if name else [], **self._text.for_table())
            return self._times.to(file.names[file.find(trait_name(file, name, self._text.id_column))])

    def _trait(self, traits: TraitInput, is_event: bool, notes: Notes) -> tuple[Trait, Trial | None]:
        pheno, samples, text, trial = self._pheno, self.genotypes.genotypes.samples, self._text, None
        if traits.has_repeats:
            trait = (trial := read_trial(pheno, traits, self._coding, samples, text, notes)).trait
        else:
            meaning = events_of if is_event else trait_of
            trait = read_trait(pheno.source(), traits.pheno_name, samples, self._coding, text, meaning)
        notes.filtered.append((len(samples.ids) - len(trait.rows), "samples had no value of the trait"))
        if trait.unmatched:
            notes.filtered.append((trait.unmatched, "rows of the trait file were of no sample in use"))
        return trait, trial

    def _modifying(self) -> tuple[SheetSource, Covariates] | None:
        """The column of --interaction, from the file of covariates if that has it."""
        if (name := self._columns.interaction) is None:
            return None
        sheet, samples, text = (
            _sheet_with(name, self._pheno, self._covar, self._text),
            self.genotypes.genotypes.samples,
            self._text,
        )
        is_category = plain_name(name) in map(plain_name, name_parts(self._traits.covar_categorical))
        found = read_covariates(sheet.source(), [name], [name] * is_category, samples, text, self._repeats)
        return sheet, found

    @cached_property
    def _sketch(self) -> Sketch:
        return Sketch.of(self.genotypes.background)

    def _measurements_differ(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether these pairs of samples differ in any column of numbers in the trait file."""
        samples, text = self.genotypes.genotypes.samples, self._text
        with muted():
            file = open_sheet(self._pheno.source(), [], samples, **text.for_table())
            numbers = {file.names[at] for at in file.layout.numeric}
            names = [name for name in data_columns(file, text.id_column, samples) if name in numbers]
            sheet = join(file, names[:_MOST_COLUMNS], samples, text.id_column, "keep")
        records = defaultdict(list)
        for row, *cells in zip(sheet.rows.tolist(), *sheet.columns.values(), strict=True):
            records[row].append(cells)
        return np.array([records[a] != records[b] for a, b in zip(first, second, strict=True)], bool)

    def _amounts(self, time: str | None) -> dict[str, Amounts]:
        found, samples = {}, self.genotypes.genotypes.samples
        for kind, name in (("weight", self._columns.weights), ("time", time)):
            if name is not None:
                sheet = read_sheet(self._pheno.source(), name, samples, self._text, self._repeats)
                found[kind] = amounts_of(sheet, next(iter(sheet.columns)), kind, self._text)
        return found

    def _describe(self, genotypes: Genotypes, notes: Notes, phrase: str) -> None:
        stats = genotypes.stats(self._resources.engine)
        log.info("Using %s.", size_of(genotypes))
        if not stats.maf.any():
            raise InputError(
                f"No variants left: all {len(stats.maf):,} are the same in every sample that is used."
            )
        notes.details["missing_calls"] = missing = int(stats.missing.sum())
        if missing:
            notes.filtered.append((missing, phrase))
            log.info("%s %s.", f"{missing:,}", phrase)

    def _groups(self, flag: str, name: str, samples: Samples) -> np.ndarray:
        """Numbered in order of appearance. A sample with none, or with PLINK's FID 0, is one of its own."""
        keys: list[object] = list(range(len(samples.ids)))
        if name.upper() == "FID" and set(samples.families or ()) - {"0"}:
            named = dict(enumerate(samples.families or ()))
        else:
            named = read_labels(self._pheno.source(), name, samples, self._text, self._repeats)
        for row, family in named.items():
            if not (name.upper() == "FID" and family == "0"):
                keys[row] = family
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        one, many = ("family", "families") if flag == "--families" else ("group", "groups")
        if len(numbers) < 2:
            raise InputError(
                f"{flag} {name}: every sample is in the {one} {keys[0]!r}, so none can be left out."
            )
        if len(numbers) == len(keys):
            log.warning(f"{flag} {name}: no two samples share a {one}, so none are kept together.")
        log.info(f"The {len(keys):,} samples are in {len(numbers):,} {many}.")
        return np.array([numbers[key] for key in keys], np.int32)


def _repeats(traits: TraitInput, columns: FitColumns) -> Repeats:
    if traits.has_repeats and columns.time is not None:
        raise InputError("--time needs one row a sample, so it cannot go with --replicates or --environment.")
    return "merge" if traits.has_repeats else None


def _times(pheno: SheetSource, given: str | None, trait: Any, text: TextOptions) -> Times:
    if given is None:
        return Times()
    if "=" in given or "," in given:
        with muted():
            return Times.of(given, open_sheet(pheno.source(), re.split("[=,]", given), **text.for_table()))
    pheno.require([given, *[trait] * isinstance(trait, str)], partial(TableFile.find, name=given), text)
    return Times(given)


def _sheets(
    inputs: Any, traits: TraitInput, columns: FitColumns, text: TextOptions
) -> tuple[SheetSource, SheetSource | None]:
    """The files of the trait and the covariates. A mistyped name is found before the genotypes are parsed."""
    if traits.pheno is None:
        is_table = not isinstance(inputs, Genotypes | list) or (
            isinstance(inputs, list) and not is_genotype_file(inputs[0])
        )
        for_table = "For a table, name the column to predict with --label COLUMN. " if is_table else ""
        raise InputError(f"{for_table}For genotypes, name the trait with --pheno FILE --pheno-name COLUMN.")
    pheno, trait = SheetSource.of(traits.pheno, "pheno"), traits.pheno_name
    groups = [name for name in (traits.families, columns.cv_by) if name and name.upper() != "FID"]
    for name in filter(None, (text.id_column, *groups, columns.weights)):
        pheno.require(
            [name, *([trait] if isinstance(trait, str) else [])], partial(TableFile.find, name=name), text
        )
    if traits.environment:
        pheno.require(name_parts(traits.environment), partial(columns_named, names=traits.environment), text)
    names = [*traits.covar_name, *traits.covar_categorical]
    if traits.covar is None and not names:
        return pheno, None
    covar = pheno if traits.covar is None else SheetSource.of(traits.covar, "covar")
    covar.require(name_parts(traits.covar_name or names), lambda file: columns_named(file, names), text)
    return pheno, covar


def _sheet_with(name: str, pheno: SheetSource, covar: SheetSource | None, text: TextOptions) -> SheetSource:
    if covar is not None:
        with suppress(InputError):
            covar.require([name], partial(TableFile.find, name=name), text)
            return covar
    pheno.require([name], partial(TableFile.find, name=name), text)
    return pheno


def having_covariates(
    rows: np.ndarray, covariates: Covariates, samples: Samples, sheet: SheetSource, fate: str
) -> np.ndarray:
    """Those of `rows` that have every covariate. A warning names the others and their `fate`."""
    having = np.isin(rows, covariates.rows)
    lacking = a_few(samples.ids[row] for row in rows[~having])
    if not having.any():
        raise InputError(
            f"{sheet.name}: no sample has both the trait and covariates. These lack them: {lacking}."
        )
    if not having.all():
        count = np.count_nonzero(~having)
        log.warning(
            f"{sheet.name}: {count:,} of {len(rows):,} samples lack a covariate, and are {fate}: {lacking}."
        )
    return rows[having]
