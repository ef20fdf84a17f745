"""The genes at each locus, from a GFF3, GTF or BED file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.regions import plain_contig
from weald._log import log

FLANK = 20_000
MOST_NAMED = 10
_GENE_TYPES = {"gene", "ncRNA_gene", "protein_coding_gene"}
_NAME_KEYS = ("Name", "gene_name", "gene", "gene_id", "ID")
_TRANSCRIPT_TYPES, _PART_TYPES = {"transcript", "mRNA"}, {"exon", "CDS"}
_PART_NAME_KEYS = ("gene_name", "ref_gene_name", "gene", "gene_id", "geneID", "Parent", "Name", "ID")
_Gene = tuple[str, int, int, str]  # its contig, its first and last positions, and its name


@dataclass(frozen=True)
class Genes:
    """For each contig, the genes' names, and their first and last positions, counted from 1."""

    names: Mapping[str, list[str]]
    spans: Mapping[str, np.ndarray]

    def at(self, loci: pa.Table) -> pa.Array:
        """For each row of a loci table, the genes within `FLANK`, nearest to the lead first, or null."""
        rows = zip(*(loci[name].to_pylist() for name in ("chrom", "pos", "start", "end")), strict=True)
        return pa.array([self._near(*row) for row in rows], pa.string())

    def between(self, chrom: str, start: int, end: int) -> list[tuple[str, int, int]]:
        """The name, first position and last of each gene that reaches into this stretch."""
        if (contig := plain_contig(chrom)) not in self.names:
            return []
        firsts, lasts = self.spans[contig].T
        inside = np.flatnonzero((firsts <= end) & (lasts >= start))
        return [(self.names[contig][at], int(firsts[at]), int(lasts[at])) for at in inside]

    def _near(self, chrom: str, pos: int, start: int, end: int) -> str | None:
        contig = plain_contig(chrom)
        if contig not in self.names:
            return None
        firsts, lasts = self.spans[contig].T
        near = np.flatnonzero((firsts <= end + FLANK) & (lasts >= start - FLANK))
        distances = np.maximum(firsts[near] - pos, pos - lasts[near]).clip(0)
        names = list(dict.fromkeys(self.names[contig][i] for i in near[np.argsort(distances, kind="stable")]))
        more = [f"+{len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
        return ",".join(names[:MOST_NAMED] + more) or None


def _features(path: StrPath, types: set[str]) -> list[_Gene]:
    return [gene for _, gene in _lines(path, types, _NAME_KEYS)]


def _spans(path: StrPath, types: set[str]) -> list[_Gene]:
    """In a file without lines for genes, as StringTie writes it, a gene spans the lines with its ID."""
    genes: dict[tuple[str, str], _Gene] = {}
    for gene_id, (contig, first, last, name) in _lines(path, types, _PART_NAME_KEYS):
        _, start, end, name = genes.get((contig, gene_id or name), (contig, first, last, name))
        genes[contig, gene_id or name] = contig, min(first, start), max(last, end), name
    return list(genes.values())


def _lines(path: StrPath, types: set[str], name_keys: tuple[str, ...]) -> Iterator[tuple[str, _Gene]]:
    """Each line of those types, after its `gene_id` if it has one."""
    from weald.records import GffReader

    with GffReader(path, types=types) as features:
        for each in features:
            contig, first, last = unquote(each.range.reference_name), each.range.start + 1, each.range.end
            names = (unquote(each.attributes[key]) for key in name_keys if each.attributes.get(key))
            name = next(names, f"{contig}:{first}-{last}")
            yield each.attributes.get("gene_id", ""), (contig, first, last, name)


def _records(path: StrPath) -> Iterator[_Gene]:
    from weald.records import BedReader

    suffix = Path(re.sub(r"\.b?gz$", "", str(path).lower())).suffix
    if suffix == ".bed":
        with BedReader(path, num_fields=4) as intervals:
            for each in intervals:
                place = f"{each.reference_name}:{each.start + 1}-{each.end}"
                yield each.reference_name, each.start + 1, each.end, each.name or place
    elif suffix in (".gff", ".gff3", ".gtf"):
        yield from (
            _features(path, _GENE_TYPES) or _spans(path, _TRANSCRIPT_TYPES) or _spans(path, _PART_TYPES)
        )
    else:
        raise InputError(
            f"{path}: --genes takes a file named .gff3, .gff, .gtf or .bed, with or without .gz."
        )


def read_genes(path: StrPath, contigs: Iterable[str]) -> Genes:
    """`contigs` are the distinct ones of the genotypes. Call this before the long work: it checks them."""
    names, spans, spelt = defaultdict(list), defaultdict(list), {}
    for contig, first, last, name in _records(path):
        if contig not in spelt:
            spelt[contig] = plain_contig(contig)
        names[spelt[contig]].append(name)
        spans[spelt[contig]].append((first, last))
    if not names:
        raise InputError(
            f"{path}: it holds no genes. Give GFF3 or GTF with genes, transcripts or exons, or BED."
        )
    contigs = list(contigs)
    bare = [contig for contig in contigs if plain_contig(contig) not in names]
    if len(bare) == len(contigs):
        raise InputError(
            f"{path}: its contigs are named {a_few(spelt)}, but those of the genotypes are {a_few(contigs)}. "
            "Use genes of the same assembly, with the same contig names."
        )
    if bare:
        log.warning(f"{path} has no genes on {a_few(bare)}, so loci there name none.")
    return Genes(dict(names), {contig: np.array(pairs, np.int64) for contig, pairs in spans.items()})


def read_coding(path: StrPath) -> Genes:
    """The coding sequences of a GFF3 or GTF file, each without a name. A BED file has none."""
    spans = defaultdict(list)
    if not re.search(r"(?i)\.bed(\.b?gz)?$", str(path)):
        for contig, first, last, _ in _features(path, {"CDS"}):
            spans[contig].append((first, last))
    arrays = {plain_contig(contig): np.unique(pairs, axis=0) for contig, pairs in spans.items()}
    return Genes({contig: [""] * len(pairs) for contig, pairs in arrays.items()}, arrays)
