"""Genotypes, read and filtered as the flags say."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few, flag
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.filters import Filters, Removal, apply_filters
from weald._genotypes.formats.registry import KnownNames, ReadOptions, as_texts
from weald._genotypes.reading import in_regions, read_with_options
from weald._genotypes.regions import Regions, contigs_of
from weald._genotypes.source import MIXED_PLOIDY, ROUNDED, Samples
from weald._log import log
from weald._runtime.resources import Resources
from weald._traits.id_lists import Ids, read_id_list, read_sample_list
from weald._traits.options import TextOptions

Counts = list[tuple[int, str]]
Lists = StrPath | Ids | tuple[StrPath, ...] | None
_NO_TEXT, _NO_NAMES = TextOptions(), KnownNames()
_LIKE_PLINK = ("mind", "geno", "hwe", "maf", "mac")


@dataclass(frozen=True, kw_only=True)
class GenotypeInput:
    """How genotypes are read, and which samples and variants are kept. Each field is a flag.

    A filter by list takes one file or several, and then means what any of them lists.
    """

    keep: Lists = None
    remove: Lists = None
    extract: Lists = None
    exclude: Lists = None
    maf: float | None = None
    mac: int | None = None
    geno: float | None = None
    mind: float | None = None
    hwe: float | None = None
    min_info: float | None = None
    region: str | None = None
    dosages: bool = False
    bgen_sample: StrPath | None = None
    bgen_ref: Literal["first", "last"] | None = None
    map: StrPath | None = None

    def __post_init__(self) -> None:
        require_file("map", None if self.map == "none" else self.map)
        for name in ("keep", "remove", "extract", "exclude"):
            for path in (paths := self.lists(name)):
                require_file(
                    name, path, " If these are IDs, give them as a set or a column." * (len(paths) > 2)
                )

    def lists(self, name: str) -> tuple[StrPath | Ids, ...]:
        given = getattr(self, name)
        return () if given is None else given if isinstance(given, tuple) else (given,)


def require_file(name: str, path: Any, hint: str = "") -> None:
    """So that a mistyped name is found before the genotypes are parsed."""
    if isinstance(path, str | os.PathLike) and not (
        "://" in str(path) or path == "-" or os.path.exists(path)
    ):
        raise InputError(f"{flag(name)} {path}: no such file.{hint}")


@dataclass(frozen=True)
class Filtered:
    """`counts` are of what was skipped, changed or removed.

    `background` has the same samples as `genotypes`. If it was asked for, it also has the variants that
    --region and --extract leave out, since ancestry and kinship belong to the whole genome.
    """

    genotypes: Genotypes
    counts: Counts
    background: Genotypes
    removals: Sequence[Removal]

    @property
    def variants_read(self) -> int:
        """Before the filters."""
        return self.genotypes.shape[1] + sum(own.removed for own in self.removals if own.what == "variants")


def filtered_genotypes(
    inputs: Any,
    chosen: GenotypeInput,
    resources: Resources,
    *,
    empty_sites: bool = False,
    with_background: bool = False,
    text: TextOptions = _NO_TEXT,
    known: KnownNames = _NO_NAMES,
    is_read_once: bool = False,
    among: Callable[[Samples], np.ndarray] | None = None,
) -> Filtered:
    """`inputs` are paths or genotypes. Of `text`, genotypes take only `sheet` and `na_values`.

    `among` marks the samples that the filters are to count. If it marks none, all are kept.
    """
    options = ReadOptions(
        chosen.dosages,
        chosen.bgen_sample,
        chosen.bgen_ref,
        empty_sites,
        chosen.map,
        text.sheet,
        as_texts(text.na_values),
        known,
        is_read_once=is_read_once,
    )
    reading = {"encoding": text.encoding, "sheet": text.sheet}
    region = chosen.region if with_background and isinstance(inputs, list) else None
    genotypes = whole = _genotypes(
        inputs, replace(chosen, region=None) if region else chosen, resources, options
    )
    if region:
        regions = Regions(region)
        genotypes = in_regions(whole, regions)
        regions.check(contigs_of(whole.variants), genotypes.shape[1])
    log.info("Read %s.", size_of(genotypes))
    counts = [(count, phrase) for phrase, count in genotypes.notes.items()]
    for count, phrase in counts:
        log.info("%s %s.", f"{count:,}", phrase)
    if among is not None and (is_among := among(whole.samples)).any():
        genotypes, whole = genotypes[is_among], whole[is_among]
    lists: dict[str, Any] = {}
    for name in ("keep", "remove"):
        if masks := [read_sample_list(path, whole.samples, **reading) for path in chosen.lists(name)]:
            lists[name] = np.any(masks, axis=0)
    for name in ("extract", "exclude"):
        if paths := chosen.lists(name):
            lists[name] = [each for path in paths for each in _variant_list(name, path, whole, reading)]
    limits = {name: getattr(chosen, name) for name in (*_LIKE_PLINK, "min_info")}
    _say_how_dosages_count(genotypes, [flag(name) for name in _LIKE_PLINK if limits[name] is not None])
    filters = Filters(**lists, **limits)
    left, rows, removals = apply_filters(genotypes, filters, resources.engine)
    for removal in removals:
        log.info("%s", removal)
        counts.append((removal.removed, f"{removal.what} were removed by {removal.flag}"))
    if not (with_background and (region or filters.extract is not None)):
        return Filtered(left, counts, left, removals)
    by_variant = replace(filters, keep=None, remove=None, mind=None, extract=None)
    return Filtered(left, counts, apply_filters(whole[rows], by_variant, resources.engine)[0], removals)


def _variant_list(name: str, path: StrPath | Ids, genotypes: Genotypes, reading: dict[str, Any]) -> list[str]:
    ids = read_id_list(path, **reading)
    listed = pa.array(ids, pa.string()).unique()
    known = genotypes.names.filter(pc.is_in(genotypes.names, listed)).unique()
    if len(known):
        log.info("%s: %s of its %s IDs name variants.", path, f"{len(known):,}", f"{len(listed):,}")
    else:
        log.warning(
            f"{flag(name)} {path}: no variant matches. It has {a_few(ids, 4) or 'none'}; the genotypes have "
            f"{a_few(genotypes.names[:4].to_pylist(), 3)}. It takes only IDs, separated by spaces or line "
            "breaks, and no ranges or other columns."
        )
    return ids


def _say_how_dosages_count(genotypes: Genotypes, flags: list[str]) -> None:
    if flags and (genotypes.notes[ROUNDED] or (genotypes.scale > 1 and not genotypes.notes[MIXED_PLOIDY])):
        log.info(
            "%s: on dosages, this can keep other samples and variants than PLINK 2 does. Here no dosage is "
            "missing, and frequencies are of %s. PLINK 2 takes a dosage that is over 0.1 from a whole number "
            "for a missing call, and its frequencies are of the dosages.",
            ", ".join(flags),
            "the dosages" if genotypes.scale > 1 else "the rounded calls",
        )


def _genotypes(inputs: Any, chosen: GenotypeInput, resources: Resources, options: ReadOptions) -> Genotypes:
    if isinstance(inputs, list):
        memory = resources.spare_memory() // 3  # growing holds the calls again, in its own layout
        with resources.progress("Reading genotypes"):
            return read_with_options(
                inputs, options, chosen.region, resources.engine, memory, resources.scratch
            )
    if not isinstance(inputs, Genotypes):
        raise InputError(
            f"Genotypes are paths or what `read_genotypes` returns, not a {type(inputs).__name__}. Save "
            "a table of calls as CSV, and give that path with `map`."
        )
    if reading := [
        name for name in ("region", "dosages", "bgen_sample", "bgen_ref", "map") if getattr(chosen, name)
    ]:
        raise InputError(f"{', '.join(reading)}: these genotypes are already read. Tell `read_genotypes`.")
    return inputs


def size_of(genotypes: Genotypes) -> str:
    return "{:,} samples and {:,} variants".format(*genotypes.shape)


def name_of(inputs: Any) -> str:
    """For a report."""
    return ", ".join(map(str, inputs)) if isinstance(inputs, list) else "in memory"
