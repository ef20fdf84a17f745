"""REGENIE's annotation file, set list and masks, and a list of signals."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._frames.text.head import plain_name
from weald._frames.writing import ESCAPED
from weald._genotypes.cohort import Genotypes
from weald._genotypes.regions import contigs_of, plain_contig
from weald._inputs.notes import Notes
from weald._opening import bad_line, explained, read_lines
from weald._rare.sets.gene_sets import Entries
from weald._rare.sets.naming import find_variants, matches
from weald._traits.id_lists import Ids

_MOST_NAMESAKES = 10  # the alleles of one site may share an ID
_VARIANT_HEADS = ("variant", "variantid", "id", "snp", "rsid", "marker")
_HEADS = {*_VARIANT_HEADS, "gene", "set", "mask", "name", "maskname", "genename"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|NA")


def _rows(path: StrPath, fewest: int, layout: str) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields. Spaces or tabs separate them or, from a spreadsheet, commas or
    semicolons.

    Comments and a header are passed over.
    """
    is_first = True
    with explained(path):
        for number, line in read_lines(path):
            fields = line.split()
            if " " in line and line.count("\t") >= fewest - 1:  # between tabs, a name may hold spaces
                fields = list(filter(None, map(str.strip, line.split("\t"))))
            if len(fields) < fewest or '"' in line or fields[0][-1] in ",;":
                fields = line.replace('"', "").replace(",", " ").replace(";", " ").split()
            if not fields or fields[0][0] == "#":
                continue
            if len(fields) < fewest:
                raise bad_line(path, number, f"it has too few fields. Each line is `{layout}`")
            if not (is_first and plain_name(fields[0]) in _HEADS):
                yield number, fields
            is_first = False


def _listed(fields: list[str]) -> list[str]:
    return list(filter(None, map(str.strip, ",".join(fields).split(","))))


def read_annotations(path: StrPath, genotypes: Genotypes, notes: Notes) -> Entries:
    """A domain may come before the category, and columns of weights after it."""
    names, genes, categories, domains, width = [], [], [], [], 0
    for number, fields in _rows(path, 3, "variant gene category"):
        if len(fields) != (width := width or len(fields)):
            raise bad_line(path, number, f"it has {len(fields)} fields, and the first line has {width}")
        names.append(fields[0])
        genes.append(fields[1])
        has_domain = width > 3 and not _NUMBER.fullmatch(fields[3])
        categories.append(fields[2 + has_domain])
        domains.append(fields[2] if has_domain else "")
    places, rows = find_variants(path, pa.array(names, pa.string()), genotypes, notes)
    return Entries(rows, *(pa.array(own, pa.string()).take(places) for own in (genes, categories, domains)))


def read_set_list(path: StrPath, genotypes: Genotypes, notes: Notes) -> tuple[np.ndarray, pa.Array]:
    """The variants, and each one's gene."""
    names, genes, counts = [], [], []
    for number, fields in _rows(path, 4, layout := "gene chrom pos variant,variant"):
        if not (_NUMBER.fullmatch(fields[2]) or fields[2] == "."):
            raise bad_line(path, number, f"{fields[2][:40]!r} is not a position. Each line is `{layout}`")
        names += (own := _listed(fields[3:]))
        genes.append(fields[0])
        counts.append(len(own))
    places, rows = find_variants(path, pa.array(names, pa.string()), genotypes, notes)
    return rows, pa.array(genes, pa.string()).take(np.repeat(np.arange(len(genes)), counts)[places])


def read_masks(path: StrPath) -> dict[str, list[str]]:
    masks: dict[str, list[str]] = {}
    for number, (name, *categories) in _rows(path, 2, "name category,category"):
        if masks.setdefault(name, _listed(categories)) != _listed(categories):
            raise bad_line(path, number, f"an earlier mask is named {name!r} too. Give each its own name")
    if not masks:
        raise InputError(f"{path}: it defines no mask. Each line is `name category,category`.")
    return masks


def read_signals(path: StrPath | Ids, sources: Sequence[Genotypes], notes: Notes) -> tuple[int, np.ndarray]:
    """The number of the source that has most of a file's variants, and their rows in it.

    The file lists IDs, or is a table that starts with them. Of a `loci.tsv`, the loci that only rank high are
    left out, and so are those on other contigs than the first source's. Where several variants have a lead's
    ID, its place decides.
    """
    ids, loci = (list(path.ids), list(path.rows)) if isinstance(path, Ids) else _signals_in(path)
    if loci is not None and len(loci) == len(ids):
        contigs = set(map(plain_contig, contigs_of(sources[0].variants)))
        loci = [
            own for own in loci if own.get("status") != "ranked" and plain_contig(own["chrom"]) in contigs
        ]
        if not (ids := [own["variant"] for own in loci]):
            return 0, np.empty(0, int)
    names = pa.array(ids, pa.string())
    found = [matches(names, own.names)[0] for own in sources]
    source = int(np.argmax([len(np.unique(own)) for own in found]))
    for at, count in enumerate(np.bincount(found[source]).tolist()):
        if count > 1 and loci and {"pos", "ref", "alt"} <= loci[at].keys():
            ids[at] = "{chrom}:{pos}:{ref}:{alt}".format(**loci[at])
        elif count > _MOST_NAMESAKES:
            raise InputError(
                f"{path}: {count:,} variants have the ID {ids[at]!r}. Name it as CHROM:POS:REF:ALT."
            )
    return source, np.unique(find_variants(str(path), pa.array(ids, pa.string()), sources[source], notes)[1])


def _signals_in(path: StrPath) -> tuple[list[str], list[dict[str, str]] | None]:
    """A file's IDs and, if it is a `loci.tsv`, its rows."""
    with explained(path):
        lines = [text for _, line in read_lines(path) if (text := line.replace('"', "").strip())]
    rows = [re.split(r"[\s,]+", line) for line in lines]
    if not (rows and plain_name(rows[0][0]) in _VARIANT_HEADS):
        return [ESCAPED.sub("", name) for row in rows for name in row if name], None
    ids = [ESCAPED.sub("", row[0]) for row in rows[1:]]
    if rows[0][1:2] != ["chrom"]:
        return ids, None if ids else []
    loci = []
    for name, line, row in zip(ids, lines[1:], rows[1:], strict=True):
        cells = dict(zip(rows[0], line.split("\t"), strict=False))  # a cell of genes holds commas
        loci.append(
            cells | {"variant": name, "chrom": "".join(row[1:2]), "status": "ranked" * ("ranked" in row)}
        )
    return ids, loci
