"""Genes with their variants and masks, and what is left of them at one trait's frequencies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._genotypes.cohort import Genotypes

UNANNOTATED = "NULL"  # as REGENIE calls it


@dataclass(frozen=True)
class Entries:
    """Each entry is a variant in a gene: its row among the `variants`, and three texts as Arrow arrays.

    A domain is a part of its gene, and is empty where there is none.
    """

    variants: np.ndarray
    genes: pa.Array
    categories: pa.Array
    domains: pa.Array

    @classmethod
    def of(
        cls, variants: Sequence[int] | np.ndarray, genes: Sequence[str], categories: Sequence[str]
    ) -> Self:
        texts = pa.array(genes, pa.string()), pa.array(categories, pa.string()), pa.repeat("", len(variants))
        return cls(np.asarray(variants, np.int64), *texts)

    def take(self, rows: np.ndarray) -> Self:
        texts = (own.take(rows) for own in (self.genes, self.categories, self.domains))
        return type(self)(self.variants[rows], *texts)


@dataclass(frozen=True)
class GeneSets:
    """`masks` name the categories that each takes. Without annotations, the rarer allele counts `either_way`.

    `spans` are the first and last positions of the genes for which a file gives them.
    """

    entries: Entries
    masks: Mapping[str, Sequence[str]]
    either_way: bool = False
    spans: Mapping[str, tuple[int, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class RareSets:
    """The entries that some mask and bin takes. Gene g has those from `edges[g]` to `edges[g + 1]`.

    `categories` and `domains` are numbers into their `..._names`, and `takes` is [masks, categories].
    `signals` are some genes' variants to condition on, among the `signal_calls`.
    """

    genes: pa.Table
    edges: np.ndarray
    variants: np.ndarray
    counts_ref: np.ndarray
    frequencies: np.ndarray
    copies: np.ndarray
    categories: np.ndarray
    category_names: Sequence[str]
    domains: np.ndarray
    domain_names: Sequence[str]
    masks: Sequence[str]
    takes: np.ndarray
    bins: Sequence[float]
    one_copy: float
    signal_calls: Genotypes
    signals: Mapping[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, sets: GeneSets, genotypes: Genotypes, bins: Sequence[float]) -> Self:
        """The `genotypes` have the trait's own samples."""
        entries, stats = sets.entries, genotypes.stats()
        genes, categories, domains = (
            x.dictionary_encode() for x in (entries.genes, entries.categories, entries.domains)
        )
        category_names, gene_of = categories.dictionary.to_pylist(), genes.indices.to_numpy().astype(np.int64)
        folded = [name.casefold() for name in category_names]
        takes = np.array([np.isin(folded, [x.casefold() for x in own]) for own in sets.masks.values()])
        frequencies = (stats.maf if sets.either_way else stats.alt_frequency)[entries.variants]
        is_masked = takes.max(axis=0)[categories.indices.to_numpy()] & (stats.maf[entries.variants] > 0)
        kept = np.flatnonzero(is_masked & (frequencies <= bins[-1] * (1 + 1e-9)))
        if not len(kept):
            rarest = f" The rarest has {frequencies[is_masked].min():.3g}." if is_masked.any() else ""
            raise InputError(
                f"No gene has a variant in a mask with {'a minor' if sets.either_way else 'an ALT'} allele "
                f"frequency above 0 and up to {bins[-1]:g}.{rarest} Raise --aaf-bins, and leave out --maf."
            )
        table = _places(genes, gene_of, genotypes.variants.take(entries.variants), sets.spans)
        kept = kept[
            np.unique(gene_of[kept] * genotypes.shape[1] + entries.variants[kept], return_index=True)[1]
        ]
        (used, edges), variants = np.unique(gene_of[kept], return_index=True), entries.variants[kept]
        called = (len(genotypes) - stats.missing[variants]) * genotypes.ploidy
        return cls(
            table.take(used),
            np.append(edges, len(kept)),
            variants,
            (stats.alt_frequency[variants] > 0.5) & sets.either_way,
            frequencies[kept],
            (frequencies[kept] * called).round(6),
            categories.indices.to_numpy()[kept],
            category_names,
            domains.indices.to_numpy()[kept],
            domains.dictionary.to_pylist(),
            list(sets.masks),
            takes,
            bins,
            1 / (genotypes.ploidy * len(genotypes)),
            genotypes,
        )

    def sets_of(self, gene: int) -> list[tuple[str, float, np.ndarray]]:
        """Each mask and bin that has any of the gene's variants, with their numbers."""
        own = slice(*self.edges[gene : gene + 2])
        masks = dict(zip(self.masks, self.takes[:, self.categories[own]], strict=True))
        if len(self.domain_names) > 1 and len(domains := np.unique(self.domains[own])) > 1:
            masks |= {
                f"{self.domain_names[domain]}.{name}": marks & (self.domains[own] == domain)
                for domain in domains
                for name, marks in masks.items()
                if self.domain_names[domain]
            }
        bins = {self.one_copy: self.copies[own] < 1.5} if self.one_copy < self.bins[-1] else {}
        bins |= {limit: self.frequencies[own] <= limit * (1 + 1e-9) for limit in self.bins}
        return [
            (name, limit, members)
            for name, in_mask in masks.items()
            for limit, in_bin in bins.items()
            if len(members := np.flatnonzero(in_mask & in_bin))
        ]


def _places(
    genes: pa.Array, gene_of: np.ndarray, sites: pa.Table, spans: Mapping[str, tuple[int, int]]
) -> pa.Table:
    """Where no file gives a gene's span, it is that of its variants."""
    names, positions = genes.dictionary.to_pylist(), sites["pos"].to_numpy().astype(np.int64)
    first = np.unique(gene_of, return_index=True)[1]
    starts, ends = positions[first], positions[first]
    np.minimum.at(starts, gene_of, positions)
    np.maximum.at(ends, gene_of, positions)
    for at, name in enumerate(names if spans else ()):
        starts[at], ends[at] = spans.get(name, (starts[at], ends[at]))
    return pa.table(
        {"gene": genes.dictionary, "chrom": sites["chrom"].take(first), "start": starts, "end": ends}
    )
