"""Each variant's worst consequence in each gene, as VEP (CSQ) or SnpEff (ANN) wrote it into a VCF."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Self

import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._opening import content_head, explained, open_bytes
from weald._rare.sets.gene_sets import Entries
from weald._rare.sets.naming import matches, site_keys

CATEGORIES = ("LoF", "damaging", "missense", "synonymous", "other")
"""From the worst. A damaging variant is a missense one that every predictor in the file calls so."""
_LOF, _DAMAGING, _MISSENSE, _SYNONYMOUS, _OTHER = range(5)
_TERMS = {
    _LOF: "transcript_ablation|exon_loss|splice_(acceptor|donor)_var|stop_gained|frameshift|st(op|art)_lost",
    _MISSENSE: "missense|inframe_(insertion|deletion)|protein_altering",
    _SYNONYMOUS: "synonymous|st(op|art)_retained",
}
_OUTSIDE = re.compile("(upstream|downstream|intergenic|regulatory|TF)[^&]*")
_DECLARED = re.compile(
    rb'##INFO=<ID=(CSQ|ANN|vep),.*?(?:Format|annotations): *\'?([^"\']*\|[^"\']*)', re.IGNORECASE
)
_SNPEFF = ("allele", "annotation", "annotation_impact", "gene_name", "gene_id")
_LONGEST_HEADER = 1 << 24
_Site = tuple[str, str, str, list[str], str]  # chrom, pos, ref, the alts and the annotations


@dataclass(frozen=True)
class Annotated:
    """A VCF, BCF or .pvar, whose INFO `key` lists annotations with these `fields`."""

    path: str
    key: str
    fields: Sequence[str]
    is_binary: bool

    @classmethod
    def of(cls, path: StrPath) -> Self | None:
        with explained(path):
            head = content_head(path, 1 << 16)
            if not head.lstrip(b"\xef\xbb\xbf").startswith((b"##", b"BCF")):
                return None
            head = head if b"\n#CHROM" in head else content_head(path, _LONGEST_HEADER)
        if found := _DECLARED.search(head):
            key, fields = found[1].decode(), [name.strip() for name in found[2].decode().lower().split("|")]
        elif b"##INFO=<ID=ANN," in head:
            key, fields = "ANN", list(_SNPEFF)
        else:
            return None
        if not ({"consequence", "annotation"} & {*fields} and {"symbol", "gene", *_SNPEFF[3:]} & {*fields}):
            raise InputError(
                f"{path}: its {key} names no consequence, or no gene. Annotate it again with both."
            )
        return cls(os.fspath(path), key, fields, head.startswith(b"BCF"))

    def ranks(self) -> Iterator[tuple[str, str, str, str, str, int]]:
        """A site's chrom, pos, ref and alt, a gene, and the place of its category."""
        for chrom, pos, ref, alts, text in self._binary() if self.is_binary else self._text():
            entries = [dict(zip(self.fields, own.split("|"), strict=False)) for own in text.split(",")]
            labels = {entry.get("allele", "") for entry in entries}
            for number, alt in enumerate(alts, 1):
                label, worst = _label(ref, alt, alts, labels), dict[str, int]()
                for entry in entries:
                    stated = entry.get("allele_num") if len(alts) > 1 else None
                    if stated == str(number) if stated else entry.get("allele", "") == label:
                        gene = next(filter(None, map(entry.get, ("symbol", "gene", *_SNPEFF[3:]))), None)
                        if gene and (rank := _rank(entry)) is not None:
                            worst[gene] = min(rank, worst.get(gene, rank))
                yield from ((chrom, pos, ref, alt, gene, rank) for gene, rank in worst.items())

    def _text(self) -> Iterator[_Site]:
        find, columns = re.compile(rf"(?:^|;){self.key}=([^;\r\n]*)").search, None
        with explained(self.path), open_bytes(self.path) as file:
            for line in io.BufferedReader(file, 1 << 20):
                if line.startswith(b"#CHROM"):
                    names = line[1:].split(maxsplit=8)
                    columns = [
                        names.index(x) for x in (b"CHROM", b"POS", b"REF", b"ALT", b"INFO") if x in names
                    ]
                elif columns and len(columns) == 5 and len(cells := line.split(b"\t", 8)) > max(columns):
                    chrom, pos, ref, alts, info = (cells[at].decode(errors="replace") for at in columns)
                    if found := find(info):
                        yield chrom, pos, ref, alts.split(","), found[1]

    def _binary(self) -> Iterator[_Site]:
        import pysam

        verbosity = pysam.set_verbosity(0)  # htslib would remark on the lack of an index
        try:
            with explained(self.path), pysam.VariantFile(self.path, drop_samples=True) as file:
                for record in file:
                    if value := record.info.get(self.key):
                        text = value if isinstance(value, str) else ",".join(value)
                        yield record.chrom, str(record.pos), record.ref or "", list(record.alts or ()), text
        finally:
            pysam.set_verbosity(verbosity)


def _label(ref: str, alt: str, alts: list[str], labels: set[str]) -> str | None:
    """How the annotations spell this ALT. Where a record has an indel, VEP drops the base that all share.

    A record that was split may still have the annotations of its other alleles.
    """
    if len(alts) == len(labels) == 1:
        return next(iter(labels))
    real = [own for own in alts if own != "*"]
    spellings = [alt]
    if any(len(own) != len(ref) for own in real) and all(own[0] == ref[0] for own in real):
        spellings.insert(len(labels) if labels <= {*alts} else 0, alt[1:] or "-")
    return next((own for own in spellings if own in labels), None)


def _rank(entry: dict[str, str]) -> int | None:
    rank = _rank_of_terms(entry.get("consequence") or entry.get("annotation", ""))
    if rank == _LOF and entry.get("lof") == "LC":  # LOFTEE doubts it
        return _DAMAGING
    if rank == _MISSENSE:
        verdicts = list(filter(None, map(entry.get, ("sift", "polyphen", "am_class"))))
        if verdicts and all(re.match(r"deleterious|\w+_damaging|likely_pathogenic", own) for own in verdicts):
            return _DAMAGING
    return rank


@lru_cache(maxsize=1024)
def _rank_of_terms(terms: str) -> int | None:
    """None for a variant that only lies near the gene."""
    if _OUTSIDE.fullmatch(terms):
        return None
    return next((rank for rank, pattern in _TERMS.items() if re.search(pattern, terms)), _OTHER)


def read_consequences(files: Sequence[Annotated], genotypes: Genotypes) -> Entries:
    tables, names = [], ["chrom", "pos", "ref", "alt", "gene", "rank"]
    for file in files:
        rows = file.ranks()
        while some := list(islice(rows, 1 << 16)):
            tables.append(pa.table(list(zip(*some, strict=True)), names))
    table = pa.concat_tables(tables) if tables else None
    if table is None or not len((found := matches(site_keys(table), site_keys(genotypes.variants)))[0]):
        raise InputError(
            f"{files[0].path}: its {files[0].key} puts none of the variants in use into a gene. Check that "
            "it is "
            "annotated, and for the same assembly as the genotypes."
        )
    genes, ranks = (table[name].combine_chunks().take(found[0]) for name in ("gene", "rank"))
    return Entries(found[1], genes, pa.array(CATEGORIES).take(ranks), pa.repeat("", len(genes)))
