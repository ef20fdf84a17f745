"""From whichever files a user gives to the genes, their variants and the masks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genetics.genes import Genes, read_coding, read_genes
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import find_files
from weald._genotypes.formats.registry import VCF, ReadOptions
from weald._genotypes.regions import contigs_of, plain_contig
from weald._inputs.notes import Notes
from weald._log import log
from weald._rare.plan import RarePlan
from weald._rare.sets import regenie
from weald._rare.sets.consequences import CATEGORIES, Annotated, read_consequences
from weald._rare.sets.gene_sets import UNANNOTATED, Entries, GeneSets, RareSets
from weald._rare.sets.naming import ranges

_MOST_OWN_MASKS = 8


class SetSources:
    """What can be checked of the files before the genotypes are parsed."""

    def __init__(self, plan: RarePlan, genes: StrPath | None, inputs: Any, has_map: bool = False) -> None:
        self._plan, self._genes = plan, genes
        self._masks = None if plan.mask_def is None else regenie.read_masks(plan.mask_def)
        paths = [plan.anno_file] if plan.anno_file else [] if has_map else _with_info(inputs)
        self._annotated = list(filter(None, map(Annotated.of, paths)))
        if self._annotated and len(self._annotated) < len(paths):
            bare = [path for path in paths if path not in {own.path for own in self._annotated}]
            raise InputError(
                f"{a_few(bare)}: there is no CSQ or ANN, as the other files have. Annotate them all."
            )
        if not (self._annotated or plan.anno_file or plan.set_list or genes):
            raise InputError(
                "Nothing says which variants make up a gene. Give --genes FILE (GFF3, GTF or BED), a VCF "
                "that VEP or "
                "SnpEff annotated, or REGENIE's --anno-file, --set-list and --mask-def."
            )

    def read(self, genotypes: Genotypes, notes: Notes) -> GeneSets:
        plan, entries, spans = self._plan, None, dict[str, tuple[int, int]]()
        if self._annotated:
            entries = read_consequences(self._annotated, genotypes)
            notes.add_method(
                f"A variant's category is its worst consequence in the gene, from {self._annotated[0].key}."
            )
        elif plan.anno_file is not None:
            entries = regenie.read_annotations(plan.anno_file, genotypes, notes)
        is_bare, is_by_place = entries is None, False
        if plan.set_list is not None:
            entries = _annotated(*regenie.read_set_list(plan.set_list, genotypes, notes), entries, False)
        elif self._genes is not None and (is_bare or self._annotated):
            variants, genes, spans = _inside(
                read_genes(self._genes, contigs_of(genotypes.variants)), genotypes
            )
            if not len(variants):
                raise InputError(f"{self._genes}: no variant lies in any of its genes. Check its assembly.")
            if is_bare:
                coding = np.unique(_inside(read_coding(self._genes), genotypes)[0])
                entries = Entries.of(coding, [""] * len(coding), ["coding"] * len(coding))
            entries, is_by_place = _annotated(variants, genes, entries, True), True
        assert entries is not None
        present = entries.categories.unique().to_pylist()
        masks = self._own_masks(present, is_by_place) if self._masks is None else self._checked(present)
        described = (
            f"{name} ({a_few(own, 8)})" if own != [name] and name != "all" else name
            for name, own in masks.items()
        )
        notes.add_method(f"Masks: {', '.join(described)}.")
        return GeneSets(entries, masks, is_bare, spans)

    def _own_masks(self, present: list[str], is_by_place: bool) -> dict[str, list[str]]:
        if not self._annotated:
            named = (
                [name for name in present if name != UNANNOTATED]
                if 1 < len(present) <= _MOST_OWN_MASKS
                else []
            )
            return {name: [name] for name in named} | {"all": present}
        masks = {"LoF": ["LoF"], "LoF+damaging": ["LoF", "damaging"], "LoF+missense": list(CATEGORIES[:3])}
        masks = {name: own for name, own in masks.items() if own[-1] in present}
        return masks | ({"all": present} if is_by_place or self._plan.set_list or not masks else {})

    def _checked(self, present: list[str]) -> Mapping[str, list[str]]:
        assert self._masks is not None
        known, path = {name.casefold() for name in present}, self._plan.mask_def
        unknown = dict.fromkeys(x for own in self._masks.values() for x in own if x.casefold() not in known)
        masks = {name: own for name, own in self._masks.items() if set(own) - unknown.keys()}
        said = f"no variant is in the categories {a_few(unknown)}. The variants' are {a_few(present, 12)}."
        if not masks:
            raise InputError(f"{path}: {said} Correct the masks, or give the --anno-file that they are for.")
        if unknown:
            log.warning("%s: %s", path, said)
        return masks


def _with_info(inputs: Any) -> list[str]:
    """The files that may hold annotations: each VCF or BCF, and each .pvar."""
    from weald._genotypes.formats.sidecars import companion

    found = find_files(inputs, ReadOptions()) if isinstance(inputs, list) and inputs else []
    pgens = [
        companion(path, ".pvar", ".pvar.zst", ".pvar.gz", ".bim")
        for path, kind in found
        if ".pvar" in kind.companions
    ]
    return [path for path, kind in found if kind is VCF] + pgens


def _annotated(variants: np.ndarray, genes: pa.Array, known: Entries | None, in_any_gene: bool) -> Entries:
    """These variants of these genes, with their `known` categories.

    With `in_any_gene`, one that has none in a gene of this name takes its worst in another.
    """
    bare = Entries(variants, genes, pa.repeat(UNANNOTATED, len(genes)), pa.repeat("", len(genes)))
    if known is None or not len(known.variants):
        return bare
    names = pa.concat_arrays([genes, known.genes]).dictionary_encode().indices.to_numpy().astype(np.int64)
    keys = names << 32 | np.append(variants, known.variants)
    source = pc.index_in(pa.array(keys[: len(genes)]), pa.array(keys[len(genes) :]))
    if in_any_gene:
        order = np.argsort(
            pc.index_in(known.categories, pa.array(CATEGORIES)).fill_null(0).to_numpy(), kind="stable"
        )
        worst = pa.array(order, source.type).take(
            pc.index_in(pa.array(variants), pa.array(known.variants[order]))
        )
        is_new = pc.invert(pc.is_in(genes, known.genes.unique()))
        source = pc.coalesce(source, pc.if_else(is_new, worst, None))
    categories = known.categories.take(source).fill_null(UNANNOTATED)
    return replace(bare, categories=categories, domains=known.domains.take(source).fill_null(""))


def _by_contig(sites: pa.Table) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each plain contig, its variants' rows and positions, in order of position."""
    contigs, positions = sites["chrom"].combine_chunks().dictionary_encode(), sites["pos"].to_numpy()
    order = np.lexsort((positions, which := contigs.indices.to_numpy()))
    parts = np.split(order, np.cumsum(np.bincount(which))[:-1]) if len(order) else []
    names = map(plain_contig, contigs.dictionary.to_pylist())
    return {name: (rows, positions[rows]) for name, rows in zip(names, parts, strict=True)}


def _inside(genes: Genes, genotypes: Genotypes) -> tuple[np.ndarray, pa.Array, dict[str, tuple[int, int]]]:
    """The variants in each gene, and the genes' spans.

    Lines with one name, such as a gene's exons, are one gene if they are on one contig.
    """
    variants, names, spans = [np.empty(0, np.int64)], list[pa.Array](), dict[str, tuple[int, int]]()
    for contig, (rows, positions) in _by_contig(genotypes.variants).items():
        if contig in genes.names:
            own = [f"{name}@{contig}" if name in spans else name for name in genes.names[contig]]
            for name, (first, last) in zip(own, genes.spans[contig].tolist(), strict=True):
                earlier = spans.get(name, (first, last))
                spans[name] = min(first, earlier[0]), max(last, earlier[1])
            firsts, lasts = genes.spans[contig][:, 0], genes.spans[contig][:, 1]
            which, places = ranges(
                np.searchsorted(positions, firsts), np.searchsorted(positions, lasts, "right")
            )
            variants.append(rows[places])
            names.append(pa.array(own, pa.string()).take(which))
    return np.concatenate(variants), pa.concat_arrays([pa.array([], pa.string()), *names]), spans


def with_signals(sets: RareSets, calls: Genotypes, window: int) -> RareSets:
    """Each gene gets those variants of the `calls` that lie within a `window` of it."""
    contigs, signals = _by_contig(calls.variants), {}
    for number, gene in enumerate(sets.genes.to_pylist()):
        rows, positions = contigs.get(plain_contig(gene["chrom"]), (np.empty(0, int),) * 2)
        if len(near := rows[(positions >= gene["start"] - window) & (positions <= gene["end"] + window)]):
            signals[number] = near
    return replace(sets, signal_calls=calls, signals=signals)
