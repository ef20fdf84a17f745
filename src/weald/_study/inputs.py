"""Genotypes, trait, covariates and families, read, filtered, and joined on the samples that have them all."""

from functools import partial
from typing import Any

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.table_file import TableFile
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import is_genotype_file
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.source import Samples
from weald._log import log
from weald._runtime.resources import Resources
from weald._study.cohort import Background, Cohort
from weald._study.findings import Notes
from weald._study.genotype_input import GenotypeInput, filtered_genotypes, size_of
from weald._tasks import Task, task_of
from weald._traits.options import TextOptions, TraitCoding, TraitInput
from weald._traits.reading import (
    Covariates,
    Trait,
    columns_named,
    name_parts,
    read_covariates,
    read_labels,
    read_trait,
    trait_name,
)
from weald._traits.source import SheetSource

JOIN_BYTES = 450  # for each sample, while a file is joined to the genotypes


def read_cohort(
    inputs: Any,
    chosen: GenotypeInput,
    traits: TraitInput,
    coding: TraitCoding,
    text: TextOptions,
    resources: Resources,
    with_background: bool = False,
) -> tuple[Cohort, Notes]:
    pheno, covar = _sheets(inputs, traits, text)
    known = KnownNames(samples=frozenset() if chosen.map is None else pheno.first_ids(text))
    read = filtered_genotypes(
        inputs, chosen, resources, with_background=with_background, text=text, known=known
    )
    genotypes, filtered = read.genotypes, read.counts
    samples = genotypes.samples
    resources.require(len(samples.ids) * JOIN_BYTES, "use fewer samples")
    trait = read_trait(pheno.source(), traits.pheno_name, samples, coding, text)
    filtered.append((len(samples.ids) - len(trait.rows), "samples had no value of the trait"))
    if trait.unmatched:
        filtered.append((trait.unmatched, "rows of the trait file were of no sample in use"))
    rows, table = trait.rows, None
    if covar is not None:
        names = traits.covar_name or (traits.covar_categorical if traits.covar is None else ())
        covariates = read_covariates(covar.source(), names, traits.covar_categorical, samples, text)
        rows = having_covariates(rows, covariates, samples, covar, "left out")
        table = covariates.table.take(np.searchsorted(covariates.rows, rows))
        filtered.append((len(trait.rows) - len(rows), "samples lacked a covariate"))
    values, task = _narrowed(trait, rows)
    genotypes = genotypes.select(samples=rows)
    stats = genotypes.stats(resources.engine)
    log.info("Using %s.", size_of(genotypes))
    if not stats.maf.any():
        raise InputError(
            f"No variants left: all {len(stats.maf):,} are the same in every sample that is used."
        )
    if missing := int(stats.missing.sum()):
        filtered.append((missing, "missing calls were filled at random from each variant's frequencies"))
        log.info("%s %s.", f"{missing:,}", filtered[-1][1])
    files = {"Genotypes": ", ".join(map(str, inputs)) if isinstance(inputs, list) else "in memory"}
    files |= {"Trait": pheno.name} | ({} if covar is None else {"Covariates": covar.name})
    families = None if traits.families is None else _families(pheno, traits.families, genotypes.samples, text)
    cohort = Cohort(
        trait=trait.name,
        task=task,
        values=values,
        genotypes=genotypes,
        covariates=table,
        families=families,
        background=Background(read.background, rows),
    )
    notes = Notes(files, filtered)
    if families is not None:
        notes.add_method(f"Whole families ({traits.families}) were drawn for each tree, or left out of it.")
    return cohort, notes


def _sheets(inputs: Any, traits: TraitInput, text: TextOptions) -> tuple[SheetSource, SheetSource | None]:
    """The files of the trait and the covariates. A mistyped name is found before the genotypes are parsed."""
    if traits.pheno is None:
        is_table = not isinstance(inputs, Genotypes | list) or (
            isinstance(inputs, list) and not is_genotype_file(inputs[0])
        )
        for_table = "For a table, name the column to predict with --label COLUMN. " if is_table else ""
        raise InputError(f"{for_table}For genotypes, name the trait with --pheno FILE --pheno-name COLUMN.")
    pheno, trait = SheetSource.of(traits.pheno, "pheno"), traits.pheno_name
    pheno.require([trait] if trait else [], lambda file: trait_name(file, trait, text.id_column), text)
    for name in (text.id_column, None if (traits.families or "").upper() == "FID" else traits.families):
        if name is not None:
            pheno.require([name, *filter(None, [trait])], partial(TableFile.find, name=name), text)
    names = [*traits.covar_name, *traits.covar_categorical]
    if traits.covar is None and not names:
        return pheno, None
    covar = pheno if traits.covar is None else SheetSource.of(traits.covar, "covar")
    covar.require(name_parts(traits.covar_name or names), lambda file: columns_named(file, names), text)
    return pheno, covar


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


def _narrowed(trait: Trait, rows: np.ndarray) -> tuple[np.ndarray, Task]:
    """The trait of some of its samples, less any class that none of them has."""
    values = trait.values[np.searchsorted(trait.rows, rows)]
    present, numbers = np.unique(values, return_inverse=True)
    if len(present) < 2:
        raise InputError(
            f"The trait {trait.name!r} is constant among the {len(rows):,} samples with covariates."
        )
    if trait.labels is None:
        return values, trait.task
    return numbers.astype(np.int32), task_of([trait.labels[number] for number in present])


def _families(pheno: SheetSource, name: str, samples: Samples, text: TextOptions) -> np.ndarray:
    """Numbered in order of appearance. A sample with no family, or with PLINK's FID 0, is one of its own."""
    keys: list[object] = list(range(len(samples.ids)))
    if name.upper() == "FID" and set(samples.families or ()) - {"0"}:
        named = dict(enumerate(samples.families or ()))
    else:
        named = read_labels(pheno.source(), name, samples, text)
    for row, family in named.items():
        if not (name.upper() == "FID" and family == "0"):
            keys[row] = family
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < 2:
        raise InputError(
            f"--families {name}: every sample is in the family {keys[0]!r}, so none can be left out."
        )
    if len(numbers) == len(keys):
        log.warning(f"--families {name}: no two samples share a family, so none are kept together.")
    log.info(f"The {len(keys):,} samples are in {len(numbers):,} families.")
    return np.array([numbers[key] for key in keys], np.int32)
