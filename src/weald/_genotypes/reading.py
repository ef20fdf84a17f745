"""From the paths that a user gives to one cohort."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats import is_genotype_file
from weald._genotypes.joining import file_order, warn_of_overlap
from weald._genotypes.opening import Options, open_files
from weald._genotypes.panel import Panel
from weald._genotypes.parsing import Parser
from weald._genotypes.regions import Regions, contigs_of
from weald._genotypes.source import MISSING_CODE, NO_ALT_VARIANTS
from weald.imru import Engine, ThreadsEngine

__all__ = ["is_genotype_file", "read_genotypes", "read_with_options"]

_NO_ALT = ["0", "."]
_ANY_OTHER_ALLELE = ["<NON_REF>", "<*>"]


def read_genotypes(
    paths: StrPath | Iterable[StrPath],
    *,
    region: str | None = None,
    dosages: bool = False,
    bgen_sample: StrPath | None = None,
    bgen_ref: Literal["first", "last"] | None = None,
    engine: Engine | None = None,
    memory: int | None = None,
    scratch: StrPath | None = None,
) -> Genotypes:
    """Open one or more files with the same samples as one cohort, in natural chromosome order.

    `region` is as in bcftools. `dosages` keeps imputed dosages, which are otherwise rounded to calls.
    `bgen_sample` names the samples of BGEN files, and `bgen_ref` says which of their alleles is REF.

    PLINK files and stores are read on demand. Other formats are parsed now, on `engine` or on all cores.
    If the engine is a cluster, or their calls exceed `memory` bytes, those go to a temporary store in the
    folder `scratch`, which lasts as long as the result.
    """
    return read_with_options(paths, Options(dosages, bgen_sample, bgen_ref), region, engine, memory, scratch)


def read_with_options(
    paths: StrPath | Iterable[StrPath],
    options: Options,
    region: str | None,
    engine: Engine | None,
    memory: int | None,
    scratch: StrPath | None,
) -> Genotypes:
    """`read_genotypes`, with the options that are not public."""
    regions = None if region is None else Regions(region)
    files = open_files(paths, options)
    panels = {path: file for path, file in files.items() if isinstance(file, Panel)}
    sources = {path: file for path, file in files.items() if not isinstance(file, Panel)}
    contigs = []
    if sources:
        with ThreadsEngine() if engine is None else nullcontext(engine) as running:
            parser = Parser(list(sources.values()), regions, running)
            panels.update(zip(sources, parser.panels(memory, scratch), strict=True))
        contigs = parser.contigs
    order = _in_order(panels) if len(panels) > 1 else panels
    genotypes = (Genotypes if options.empty_sites else usable_variants)([panels[path] for path in order])
    if regions is not None:
        contigs += contigs_of(genotypes.variants)
        genotypes = genotypes.select(variants=regions.hold(genotypes.variants))
    check_variants(genotypes, files, regions, contigs)
    if genotypes.ploidy > 2:  # one stray dosage, such as 9 for missing, would change every frequency
        logging.getLogger("weald").info(
            "The highest call or dosage is %d, so that is taken as the ploidy of all.", genotypes.ploidy
        )
    return genotypes


def _in_order(panels: dict[str, Panel]) -> list[str]:
    firsts = {
        path: (panel.variants["chrom"][0].as_py(), panel.variants["pos"][0].as_py())
        for path, panel in panels.items()
        if len(panel.variants)
    }
    warn_of_overlap(firsts)
    return sorted(panels, key=lambda path: file_order(*firsts[path], path) if path in firsts else ())


def usable_variants(panels: list[Panel]) -> Genotypes:
    """Join panels, less the variants without an ALT allele, which PLINK keeps and a VCF reader skips."""
    genotypes = Genotypes(panels)
    if not any(panel.keeps_empty_sites for panel in panels):
        return genotypes
    usable = has_alt(genotypes)
    genotypes.notes += Counter({NO_ALT_VARIANTS: int((~usable).sum())})
    return genotypes.select(variants=usable)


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
