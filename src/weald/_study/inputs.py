"""Genotypes, trait, covariates and families, read, filtered, and joined on the samples that have them all."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._genotypes.cohort import Genotypes
from weald._genotypes.filters import Filters, apply_filters
from weald._genotypes.opening import Options as ReadingOptions
from weald._genotypes.reading import is_genotype_file, read_with_options
from weald._genotypes.source import Samples
from weald._genotypes.statistics import Stats
from weald._pca.components import autosomal
from weald._pca.linkage import places
from weald._study.options import Options, flag
from weald._study.ranking import fingerprint
from weald._study.run import Run, spare_memory
from weald._study.sheets import SheetSource
from weald._study.traits import (
    Covariates,
    Trait,
    read_covariates,
    read_id_list,
    read_labels,
    read_sample_list,
    read_trait,
)
from weald.imru import Engine

log = logging.getLogger("weald")
Counts = list[tuple[int, str]]
_READING = ("region", "dosages", "bgen_sample", "bgen_ref")


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """The samples of `genotypes` are the rows of `values`, `covariates` and `families` (numbers from 0)."""

    genotypes: Genotypes
    stats: Stats
    trait: str
    values: np.ndarray
    labels: list[str] | None
    covariates: pa.Table | None
    families: np.ndarray | None
    filtered: Counts
    files: Mapping[str, str]

    @property
    def classes(self) -> int:
        return len(self.labels or [])

    def fingerprints(self, pcs: int) -> dict[str, str | None]:
        """Hashes of all the data that decides the trees. Components depend on where the variants lie."""
        covariates = None if self.covariates is None else repr(self.covariates.to_pydict()).encode()
        return {
            "the genotypes": self.stats.fingerprint,
            "the trait": f"{self.classes} {fingerprint(self.values)}",
            "the covariates": None if covariates is None else hashlib.sha256(covariates).hexdigest(),
            "the families": None if self.families is None else fingerprint(self.families),
            "the variants' places": self._places() if pcs else None,
        }

    def _places(self) -> str:
        return fingerprint(places(self.genotypes.variants), autosomal(self.genotypes))


def read_cohort(inputs: Any, run: Run) -> Cohort:
    options = run.options
    pheno, covar = _sheets(inputs, options)
    genotypes, filtered = filtered_genotypes(inputs, options, run.engine, run.scratch)
    samples = genotypes.samples
    coding = {name: getattr(options, name) for name in ("task", "coding", "case_label")}
    trait = read_trait(pheno.source(), options.pheno_name, samples, **coding, **options.sheet_options())
    filtered.append((len(samples.ids) - len(trait.rows), "samples had no value of the trait"))
    rows, table = trait.rows, None
    if covar is not None:
        covariates = covariates_of(covar, options.covar_name, options.covar_categorical, samples, options)
        rows = having_covariates(rows, covariates, samples, covar, "left out")
        table = covariates.table.take(np.searchsorted(covariates.rows, rows))
        filtered.append((len(trait.rows) - len(rows), "samples lacked a covariate"))
    values, labels = _narrowed(trait, rows)
    genotypes = genotypes.select(samples=rows)
    stats = genotypes.stats(run.engine)
    log.info("Using %s.", _size(genotypes))
    if not stats.maf.any():
        raise InputError(
            f"No variants left: all {len(stats.maf):,} are the same in every sample that is used."
        )
    if missing := int(stats.missing.sum()):
        filtered.append((missing, "missing calls were filled at random from each variant's frequencies"))
        log.info("%s %s.", f"{missing:,}", filtered[-1][1])
    files = {"Genotypes": ", ".join(map(str, inputs)) if isinstance(inputs, list) else "in memory"}
    return Cohort(
        genotypes=genotypes,
        stats=stats,
        trait=trait.name,
        values=values,
        labels=labels,
        covariates=table,
        families=None if options.families is None else _families(pheno, genotypes.samples, options),
        filtered=filtered,
        files=files | {"Trait": pheno.name} | ({} if covar is None else {"Covariates": covar.name}),
    )


def _sheets(inputs: Any, options: Options) -> tuple[SheetSource, SheetSource | None]:
    """The files of the trait and the covariates. A mistyped name is found before the genotypes are parsed."""
    if options.pheno is None:
        is_table = not isinstance(inputs, Genotypes | list) or (
            isinstance(inputs, list) and not is_genotype_file(inputs[0])
        )
        for_table = "For a table, name the column to predict with --label COLUMN. " if is_table else ""
        raise InputError(f"{for_table}For genotypes, name the trait with --pheno FILE --pheno-name COLUMN.")
    for name in ("keep", "remove", "extract", "exclude", "genes"):
        path = getattr(options, name)
        if isinstance(path, str | os.PathLike) and not (
            "://" in str(path) or path == "-" or os.path.exists(path)
        ):
            raise InputError(f"{flag(name)} {path}: no such file.")
    pheno = SheetSource.of(options.pheno, "pheno")
    pheno.require(options.pheno_name, options.text_options)
    if options.covar is None:
        return pheno, pheno if options.covar_name else None
    covar = SheetSource.of(options.covar, "covar")
    covar.require(None, options.text_options)
    return pheno, covar


def filtered_genotypes(
    inputs: Any, options: Options, engine: Engine, scratch: Path | None, empty_sites: bool = False
) -> tuple[Genotypes, Counts]:
    """`inputs` are paths or genotypes. The counts are of what was skipped, changed or removed."""
    genotypes = _genotypes(inputs, options, engine, scratch, empty_sites)
    log.info("Read %s.", _size(genotypes))
    counts = [(count, phrase) for phrase, count in genotypes.notes.items()]
    for count, phrase in counts:
        log.info("%s %s.", f"{count:,}", phrase)
    lists: dict[str, Any] = {}
    for name in ("keep", "remove"):
        if (path := getattr(options, name)) is not None:
            lists[name] = read_sample_list(path, genotypes.samples, encoding=options.encoding)
    for name in ("extract", "exclude"):
        if (path := getattr(options, name)) is not None:
            lists[name] = read_id_list(path, encoding=options.encoding)
    filters = Filters(**lists, mind=options.mind, geno=options.geno, maf=options.maf, mac=options.mac)
    left = apply_filters(genotypes, filters, engine)
    for removal in left.removals:
        log.info("%s", removal)
        counts.append((removal.removed, f"{removal.what} were removed by {removal.flag}"))
    return left.genotypes, counts


def _genotypes(
    inputs: Any, options: Options, engine: Engine, scratch: Path | None, empty_sites: bool
) -> Genotypes:
    reading = {name: value for name, value in options.given().items() if name in _READING}
    if isinstance(inputs, list):
        memory = spare_memory(options.memory) // 3  # growing holds the calls again, in its own layout
        opening = ReadingOptions(options.dosages, options.bgen_sample, options.bgen_ref, empty_sites)
        return read_with_options(inputs, opening, options.region, engine, memory, scratch)
    if not isinstance(inputs, Genotypes):
        raise InputError(
            f"Genotypes are paths or what `read_genotypes` returns, not a {type(inputs).__name__}."
        )
    if reading:
        raise InputError(f"{', '.join(reading)}: these genotypes are already read. Tell `read_genotypes`.")
    return inputs


def covariates_of(
    sheet: SheetSource,
    names: Sequence[str] | None,
    categorical: Sequence[str],
    samples: Samples,
    options: Options,
) -> Covariates:
    reading = options.sheet_options()
    return read_covariates(sheet.source(), names, samples, covar_categorical=categorical, **reading)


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


def _narrowed(trait: Trait, rows: np.ndarray) -> tuple[np.ndarray, list[str] | None]:
    """The trait of some of its samples, less any class that none of them has."""
    values = trait.values[np.searchsorted(trait.rows, rows)]
    present, numbers = np.unique(values, return_inverse=True)
    if len(present) < 2:
        raise InputError(
            f"The trait {trait.name!r} is constant among the {len(rows):,} samples with covariates."
        )
    if trait.labels is None:
        return values, None
    return numbers.astype(np.int32), [trait.labels[number] for number in present]


def _families(pheno: SheetSource, samples: Samples, options: Options) -> np.ndarray:
    """Numbered in order of appearance. A sample with no family, or with PLINK's FID 0, is one of its own."""
    name = options.families or ""
    keys: list[object] = list(range(len(samples.ids)))
    if name.upper() == "FID" and set(samples.families or ()) - {"0"}:
        named = dict(enumerate(samples.families or ()))
    else:
        column = read_labels(
            pheno.source(), name, samples, id_column=options.id_column, **options.text_options
        )
        named = dict(zip(column.rows.tolist(), column.values, strict=True))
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


def sample_names(samples: Samples) -> list[str]:
    """The IDs or, where families repeat one, FID_IID as PLINK writes it."""
    if samples.families is None or len(set(samples.ids)) == len(samples.ids):
        return list(samples.ids)
    return [f"{family}_{name}" for family, name in zip(samples.families, samples.ids, strict=True)]


def _size(genotypes: Genotypes) -> str:
    return "{:,} samples and {:,} variants".format(*genotypes.shape)
