"""Genotypes, read and filtered as the flags say."""

import os
from dataclasses import dataclass, replace
from typing import Any, Literal

from weald._errors import InputError, flag
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.filters import Filters, apply_filters
from weald._genotypes.formats.registry import ReadOptions
from weald._genotypes.reading import read_with_options
from weald._genotypes.regions import Regions, contigs_of
from weald._log import log
from weald._runtime.resources import Resources
from weald._traits.id_lists import read_id_list, read_sample_list

Counts = list[tuple[int, str]]


@dataclass(frozen=True, kw_only=True)
class GenotypeInput:
    """How genotypes are read, and which samples and variants are kept. Each field is a flag."""

    keep: StrPath | None = None
    remove: StrPath | None = None
    extract: StrPath | None = None
    exclude: StrPath | None = None
    maf: float | None = None
    mac: int | None = None
    geno: float | None = None
    mind: float | None = None
    region: str | None = None
    dosages: bool = False
    bgen_sample: StrPath | None = None
    bgen_ref: Literal["first", "last"] | None = None

    def __post_init__(self) -> None:
        for name in ("keep", "remove", "extract", "exclude"):
            require_file(name, getattr(self, name))


def require_file(name: str, path: Any) -> None:
    """So that a mistyped name is found before the genotypes are parsed."""
    if isinstance(path, str | os.PathLike) and not (
        "://" in str(path) or path == "-" or os.path.exists(path)
    ):
        raise InputError(f"{flag(name)} {path}: no such file.")


@dataclass(frozen=True)
class Filtered:
    """`counts` are of what was skipped, changed or removed.

    `background` has the same samples as `genotypes`. If it was asked for, it also has the variants that
    --region and --extract leave out, since ancestry and kinship belong to the whole genome.
    """

    genotypes: Genotypes
    counts: Counts
    background: Genotypes


def filtered_genotypes(
    inputs: Any,
    chosen: GenotypeInput,
    resources: Resources,
    encoding: str | None = None,
    *,
    empty_sites: bool = False,
    with_background: bool = False,
) -> Filtered:
    """`inputs` are paths or genotypes."""
    region = chosen.region if with_background and isinstance(inputs, list) else None
    genotypes = whole = _genotypes(
        inputs, replace(chosen, region=None) if region else chosen, resources, empty_sites
    )
    if region:
        regions = Regions(region)
        genotypes = whole.select(variants=regions.hold(whole.variants))
        regions.check(contigs_of(whole.variants), genotypes.shape[1])
    log.info("Read %s.", size_of(genotypes))
    counts = [(count, phrase) for phrase, count in genotypes.notes.items()]
    for count, phrase in counts:
        log.info("%s %s.", f"{count:,}", phrase)
    lists: dict[str, Any] = {}
    for name in ("keep", "remove"):
        if (path := getattr(chosen, name)) is not None:
            lists[name] = read_sample_list(path, genotypes.samples, encoding=encoding)
    for name in ("extract", "exclude"):
        if (path := getattr(chosen, name)) is not None:
            lists[name] = read_id_list(path, encoding=encoding)
    filters = Filters(**lists, mind=chosen.mind, geno=chosen.geno, maf=chosen.maf, mac=chosen.mac)
    left, rows, removals = apply_filters(genotypes, filters, resources.engine)
    for removal in removals:
        log.info("%s", removal)
        counts.append((removal.removed, f"{removal.what} were removed by {removal.flag}"))
    if not (with_background and (region or filters.extract is not None)):
        return Filtered(left, counts, left)
    by_variant = replace(filters, keep=None, remove=None, mind=None, extract=None)
    return Filtered(left, counts, apply_filters(whole[rows], by_variant, resources.engine)[0])


def _genotypes(inputs: Any, chosen: GenotypeInput, resources: Resources, empty_sites: bool) -> Genotypes:
    if isinstance(inputs, list):
        memory = resources.spare_memory() // 3  # growing holds the calls again, in its own layout
        options = ReadOptions(chosen.dosages, chosen.bgen_sample, chosen.bgen_ref, empty_sites)
        return read_with_options(inputs, options, chosen.region, resources.engine, memory, resources.scratch)
    if not isinstance(inputs, Genotypes):
        raise InputError(
            f"Genotypes are paths or what `read_genotypes` returns, not a {type(inputs).__name__}."
        )
    if reading := [
        name for name in ("region", "dosages", "bgen_sample", "bgen_ref") if getattr(chosen, name)
    ]:
        raise InputError(f"{', '.join(reading)}: these genotypes are already read. Tell `read_genotypes`.")
    return inputs


def size_of(genotypes: Genotypes) -> str:
    return "{:,} samples and {:,} variants".format(*genotypes.shape)
