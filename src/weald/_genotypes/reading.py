"""From the paths that a user gives to one cohort."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import open_files
from weald._genotypes.formats.registry import ReadOptions, as_texts
from weald._genotypes.joining import file_order, repeats
from weald._genotypes.parsing import THREAD_BYTES, Parser
from weald._genotypes.random_access import RandomAccessReader
from weald._genotypes.regions import Regions, contigs_of
from weald._genotypes.source import (
    MISSING_CODE,
    MIXED_PLOIDY,
    NEGATIVE_POSITION,
    NO_ALT_VARIANTS,
    OUTSIDE_REGION,
    REPEATED,
)
from weald._log import log
from weald.imru import Engine
from weald.imru._threads import given_or_threads

_NO_ALT = ["0", "."]
_ANY_OTHER_ALLELE = ["<NON_REF>", "<*>"]


def read_genotypes(
    paths: StrPath | Iterable[StrPath],
    *,
    region: str | None = None,
    dosages: bool = False,
    bgen_sample: StrPath | None = None,
    bgen_ref: Literal["first", "last"] | None = None,
    map: StrPath | None = None,
    sheet: str | None = None,
    na_values: str | Iterable[str] = (),
    engine: Engine | None = None,
    memory: int | None = None,
    scratch: StrPath | None = None,
) -> Genotypes:
    """Open one or more files with the same samples as one cohort, in natural chromosome order.

    `region` is as in bcftools. `dosages` keeps imputed dosages, which are otherwise rounded to calls.
    `bgen_sample` names the samples of BGEN files, and `bgen_ref` says which of their alleles is REF.
    With `map`, a file or "none", the paths are matrices of numbers. `sheet` and `na_values` are for those,
    and for HapMap and PED, as for any table.

    PLINK files and stores are read on demand. Other formats are parsed now, on `engine` or on all cores.
    If the engine is a cluster, or their calls exceed `memory` bytes, those go to a temporary store in the
    folder `scratch`, which lasts as long as the result.
    """
    options = ReadOptions(dosages, bgen_sample, bgen_ref, map=map, sheet=sheet, na_values=as_texts(na_values))
    return read_with_options(paths, options, region, engine, memory, scratch)


def read_with_options(
    paths: StrPath | Iterable[StrPath],
    options: ReadOptions,
    region: str | None,
    engine: Engine | None,
    memory: int | None,
    scratch: StrPath | None,
) -> Genotypes:
    """`read_genotypes`, with the options that are not public."""
    regions = None if region is None else Regions(region)
    files = open_files(paths, replace(options, memory=memory, scratch=scratch))
    if options.is_read_once and options.dosages:
        from weald._genotypes.formats.bgen.on_demand import BgenReader  # readers load when needed
        from weald._genotypes.formats.bgen.source import Bgen

        files = {path: BgenReader(file) if isinstance(file, Bgen) else file for path, file in files.items()}
    readers = {path: file for path, file in files.items() if isinstance(file, RandomAccessReader)}
    sources = {path: file for path, file in files.items() if not isinstance(file, RandomAccessReader)}
    contigs = []
    if sources:
        with given_or_threads(engine) as running:
            # The calls that are held get `memory`, and the threads that parse get twice that between them.
            fitting = running.workers if memory is None else max(1, 2 * memory // THREAD_BYTES)
            partitions = None if running.remote or fitting >= running.workers else fitting
            parser = Parser(list(sources.values()), regions, running, partitions)
            readers.update(zip(sources, parser.readers(memory, scratch), strict=True))
        contigs = parser.contigs
    order = _in_order(readers) if len(readers) > 1 else readers
    genotypes = (Genotypes if options.empty_sites else usable_variants)([readers[path] for path in order])
    if regions is not None:
        contigs += contigs_of(genotypes.variants)
        genotypes = in_regions(genotypes, regions)
    check_variants(genotypes, files, regions, contigs)
    log_ploidy(genotypes)
    return genotypes


def in_regions(genotypes: Genotypes, regions: Regions) -> Genotypes:
    return _without(genotypes, ~regions.hold(genotypes.variants), OUTSIDE_REGION)


def _without(genotypes: Genotypes, dropped: np.ndarray, note: str) -> Genotypes:
    """Leave variants out, and count them in the notes of what is left."""
    if not dropped.any():
        return genotypes
    left = genotypes.select(variants=~dropped)
    left.notes = genotypes.notes + Counter({note: int(dropped.sum())})
    return left


def log_ploidy(genotypes: Genotypes) -> None:
    ploidy, stated = genotypes.ploidy, genotypes.stated_ploidies
    if ploidy > 2 and ploidy not in stated:
        if ploidy % 2:
            _check_highest_is_a_count(genotypes)
        log.info("No call gives the ploidy, so the highest value, %d, is taken as the ploidy of all.", ploidy)
    elif len(stated) > 1 or genotypes.notes[MIXED_PLOIDY]:
        log.warning(
            f"The calls are of mixed ploidy. Each is scaled to {ploidy} copies, so a diploid 0/1 counts as "
            f"{ploidy / 2:g}, and frequencies weigh every sample alike."
        )
    elif ploidy > 2:
        log.info("The calls have a ploidy of %d.", ploidy)


def _check_highest_is_a_count(genotypes: Genotypes) -> None:
    """A code such as 3 for missing would change every frequency. Unlike a count, it is found anywhere."""
    rows = np.unique(np.linspace(0, genotypes.shape[1] - 1, 1 + (1 << 22) // len(genotypes), dtype=int))
    counts, highest = genotypes.select(variants=rows).to_numpy(), genotypes.ploidy
    others = np.ma.masked_where(~(counts < highest), counts).mean(axis=0).filled(highest)
    is_highest, is_rare = counts == highest, others <= np.median(others)
    expected = len(counts) * ((others[is_rare] / highest) ** highest).sum()
    in_rare, in_common = is_highest[:, is_rare].sum(), is_highest[:, ~is_rare].sum()
    if in_rare > max(in_common / 2, 2 * expected, 4):
        raise InputError(
            f"The value {highest} is as common at rare variants as at others, so it seems to be a code for "
            f"missing and not a count. For a matrix, give --na-value {highest}. In a VCF, write a dot."
        )
    if in_rare + in_common < max(expected / 3, 20):
        log.warning("Few calls are %d. If it is a code for missing, give --na-value or write a dot.", highest)


def _in_order(readers: dict[str, RandomAccessReader]) -> list[str]:
    firsts = {
        path: (reader.variants["chrom"][0].as_py(), reader.variants["pos"][0].as_py())
        for path, reader in readers.items()
        if len(reader.variants)
    }
    return sorted(readers, key=lambda path: file_order(*firsts[path], path) if path in firsts else ())


def usable_variants(readers: list[RandomAccessReader]) -> Genotypes:
    """Join readers, less what an earlier file had, and PLINK's variants without an ALT allele."""
    genotypes = Genotypes(readers)
    sizes = [size for reader in readers for size in reader.file_sizes() if size]
    if len(sizes) > 1:
        genotypes = _without(
            genotypes, repeats(genotypes.variants, np.repeat(range(len(sizes)), sizes)), REPEATED
        )
    if not any(reader.keeps_empty_sites for reader in readers):
        return genotypes
    genotypes = without_negative_positions(genotypes)
    return _without(genotypes, ~has_alt(genotypes), NO_ALT_VARIANTS)


def without_negative_positions(genotypes: Genotypes) -> Genotypes:
    """In PLINK's files, that is how a variant is marked to be left out."""
    return _without(genotypes, pc.less(genotypes.variants["pos"], 0).to_numpy(), NEGATIVE_POSITION)


def has_alt(genotypes: Genotypes) -> np.ndarray:
    """Which of the variants of PLINK files have an ALT allele."""
    alt = genotypes.variants["alt"]
    suspects = np.flatnonzero(pc.is_in(alt, pa.array(_NO_ALT + _ANY_OTHER_ALLELE)).to_numpy())
    usable = np.ones(len(alt), bool)
    step = max(1, (1 << 22) // genotypes.shape[0])
    for start in range(0, len(suspects), step):
        rows = suspects[start : start + step]
        codes = genotypes.codes(rows)
        named = pc.is_in(alt.take(rows), pa.array(_NO_ALT)).to_numpy()  # some files do call an allele "0"
        usable[rows] = named & ((codes > 0) & (codes != MISSING_CODE)).any(axis=1)
    return usable


def check_variants(
    genotypes: Genotypes, paths: Iterable[str], regions: Regions | None, contigs: list[str]
) -> None:
    if regions is not None and contigs:
        regions.check(contigs, genotypes.shape[1])
    if not genotypes.shape[1]:
        notes = "".join(f" {count:,} {note}." for note, count in genotypes.notes.items())
        raise InputError(f"{a_few(paths)}: no variants with genotypes to use.{notes}")
