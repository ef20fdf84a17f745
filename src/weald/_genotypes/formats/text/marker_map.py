"""The map of a matrix's markers: each one's chromosome and position, and perhaps its alleles."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.table_file import TableFile, open_table
from weald._genotypes.formats.text.places import contigs, distances, positions
from weald._genotypes.source import EMPTY_ALTS, NO_CONTIG, UNKNOWN_ALLELE, VARIANTS
from weald._log import log
from weald._spelling import respelling

_NAMES = {
    "id": "snp snps marker markers rs rsid snpid snpname markerid markername locus variant variantid id name",
    "chrom": "chr chrom chromosome contig scaffold lg linkagegroup",
    "pos": "pos position bp posbp positionbp bpposition physicalposition",
    "cm": "cm poscm positioncm geneticposition",
    "ref": "ref reference refallele",
    "alt": "alt altallele",
    "counted": "counted countedallele",
    "unused": "alleles strand assembly center protlsid assaylsid panel panellsid qccode",
}
ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
"""What a column says of a marker, by its `bare_name`."""
_WITH_ALLELE = r"^(?P<id>.+)_(?P<allele>[^_(]+)(?:\(/[^_]*\))?$"
_WITH_ALLELES = r"^(?P<id>.+)_(?P<alt>[^_(]+)\(/(?P<ref>[^_,]+)\)$"  # as from PLINK's `include-alt`
_BASES_IN_A_CENTIMORGAN = 1_000_000
_PLINK_COLUMNS = {
    3: ("chrom", "id", "pos"),
    4: ("chrom", "id", "cm", "pos"),
    6: ("chrom", "id", "cm", "pos", "a1", "a2"),
}


def bare_name(name: str) -> str:
    return re.sub(r"[\s_.#()-]+", "", name.casefold())


def roles_of(names: Sequence[str]) -> dict[str, int]:
    """The column of each role. Of two with one role, the name that `_NAMES` lists first wins."""
    bare = list(map(bare_name, names))
    first = {name: at for at, name in reversed(list(enumerate(bare)))}
    return {role: first[name] for name, role in reversed(ROLES.items()) if name in first}


def variants_of(
    source: str, columns: Mapping[str, pa.Array], decimal: str, place: Callable[[str, int], str]
) -> pa.Table:
    """Variants from columns of text, by their roles. `place` describes a role's cell in a row."""
    count, role = len(columns["id"]), "pos" if "pos" in columns else "cm"
    chrom = contigs(columns["chrom"]) if "chrom" in columns else pa.repeat(NO_CONTIG, count)
    pos = distances(columns[role], decimal, partial(place, role)) if role in columns else np.zeros(count)
    if pos.any() and (role == "cm" or (pos % 1).any()):
        if pos.max() > 10_000:
            row = int((pos % 1 > 0).argmax())
            raise InputError(
                f"{place(role, row)}: the position {pos[row]:g} is neither in bases nor in centimorgans. "
                "Correct it."
            )
        log.warning("%s: the positions look like centimorgans. Each is taken for a million bases.", source)
        pos = np.rint(pos * _BASES_IN_A_CENTIMORGAN)
    elif role in columns:
        pos = positions(columns[role], decimal, partial(place, role))
    # Beside a column COUNTED, as in PLINK's .traw, ALT is the allele that is not counted.
    roles = ("ref" if "ref" in columns else "alt", "counted") if "counted" in columns else ("ref", "alt")
    alleles = [columns.get(role, pa.nulls(count, pa.string())).fill_null("") for role in roles]
    return pa.table(
        [chrom, pos.astype(np.int64), columns["id"], *_both_or_neither(*alleles)], schema=VARIANTS
    )


def named_alleles(columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """The `id`, `alt` and `ref` of markers whose names all hold them, as in rs1_A(/G)."""
    split = pc.extract_regex(columns["id"], _WITH_ALLELES)
    return {} if split.null_count else {role: split.field(role) for role in ("id", "alt", "ref")}


def _both_or_neither(ref: pa.Array, alt: pa.Array) -> list[pa.Array]:
    none = pa.array([*EMPTY_ALTS, "NA", UNKNOWN_ALLELE])
    unknown = pc.or_(pc.or_(pc.is_in(ref, none), pc.is_in(alt, none)), pc.equal(ref, alt))
    return [pc.if_else(unknown, UNKNOWN_ALLELE, allele) for allele in (ref, alt)]


@dataclass(frozen=True)
class MarkerMap:
    """`alleles` has each marker's two, where the map names them but need not say which is counted."""

    name: str
    variants: pa.Table
    alleles: tuple[pa.Array, pa.Array]

    @classmethod
    def read(cls, path: StrPath, sheet: str | None) -> Self:
        file = open_table(path, sheet=sheet, na_values=[""])
        batches = [batch.table for batch in file.batches()]
        if not batches:
            raise InputError(f"{file.name}: the map lists no markers.")
        table = pa.concat_tables(batches)
        roles = columns_of_map(file, table)
        columns = {role: table[column].combine_chunks() for role, column in roles.items()}
        variants = variants_of(
            file.name, columns, file.layout.decimal, lambda role, row: file.place(row, roles[role])
        )
        named = [
            columns.get(role, variants[own].combine_chunks()) for role, own in (("a2", "ref"), ("a1", "alt"))
        ]
        return cls(file.name, variants, (named[0], named[1]))

    def _rows(self, names: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Each name's row, and null or the counted allele that PLINK's .raw has after it, as in rs1_A."""
        ids, split = self.variants["id"].combine_chunks(), pc.extract_regex(names, _WITH_ALLELE)
        exact, bare = (
            pc.index_in(each, ids, skip_nulls=True) for each in (names, pc.struct_field(split, "id"))
        )
        rows = pc.coalesce(exact, bare)
        if rows.null_count and len((lower := pc.utf8_lower(ids)).unique()) == len(ids.unique()):
            rows = pc.coalesce(rows, pc.index_in(pc.utf8_lower(names), lower, skip_nulls=True))
        return rows, pc.if_else(
            pc.and_(exact.is_null(), bare.is_valid()), pc.struct_field(split, "allele"), None
        )

    def _check_listed_once(self, used: pa.Array) -> None:
        """A marker that is not used may be there twice, and so may the very same line."""
        listed = self.variants.filter(pc.is_in(self.variants["id"], used.drop_null()))
        if len(listed) > len(listed["id"].unique()):
            counts = listed.group_by(VARIANTS.names).aggregate([])["id"].value_counts()
            if repeated := sorted(counts.filter(pc.greater(counts.field(1), 1)).field(0).to_pylist()):
                raise InputError(
                    f"{self.name}: the map has {a_few(repeated)} more than once. List each marker once."
                )

    def count(self, names: Sequence[str]) -> int:
        return len(self._rows(pa.array(names, pa.string()))[0].drop_null())

    def variants_for(self, source: str, names: pa.Array) -> pa.Table:
        """The variants of a matrix's markers, in its order."""
        rows, counted = self._rows(names)
        found = {name: self.variants[name].combine_chunks().take(rows) for name in VARIANTS.names}
        self._check_listed_once(found["id"])
        one, other = (allele.take(rows) for allele in self.alleles)
        uncounted = pc.coalesce(
            pc.struct_field(pc.extract_regex(names, _WITH_ALLELES), "ref"),
            pc.if_else(pc.equal(counted, one), other, pc.if_else(pc.equal(counted, other), one, None)),
        )
        ref, alt = (
            pc.if_else(counted.is_null(), found[name], own).fill_null("")
            for name, own in (("ref", uncounted), ("alt", counted))
        )
        ref, alt = _both_or_neither(ref, alt)
        # Without its alleles a marker is found by name, so it keeps the allele in its name.
        keeps_name = pc.and_(pc.equal(ref, UNKNOWN_ALLELE), counted.is_valid())
        ids = pc.coalesce(pc.if_else(keeps_name, names, found["id"]), names)
        if rows.null_count:
            absent = names.filter(rows.is_null()).to_pylist()
            cause = respelling(
                absent, set(self.variants["id"].drop_null().to_pylist()) - set(found["id"].to_pylist())
            )
            log.warning(
                f"{source}: {len(absent):,} of its {len(names):,} markers are not in {self.name}, and so "
                "have no "
                f"place: {a_few(absent)}. {cause}".rstrip()
            )
        return pa.table(
            [found["chrom"].fill_null(NO_CONTIG), found["pos"].fill_null(0), ids, ref, alt], schema=VARIANTS
        )


def columns_of_map(file: TableFile, table: pa.Table) -> dict[str, int]:
    """The column of each role: by name, or else as GAPIT or PLINK orders them."""
    roles = roles_of(file.names) if file.layout.header else {}
    distinct = [len(column.unique()) for column in table.columns[:8]]
    if "chrom" in roles and roles.keys() & {"pos", "cm"}:
        others = [at for at in range(len(distinct)) if at not in roles.values() and not table[at].null_count]
        # Unnamed numbers are more likely the rows' than the markers' names.
        others.sort(
            key=lambda at: (
                distinct[at] < len(table),
                at in file.layout.unnamed and table[at][0].as_py().isdigit(),
            )
        )
        if "id" in roles or others:
            return {"id": (others or [0])[0]} | roles
    elif len(distinct) == 3 and distinct[0] == len(table) and distinct[1] <= distinct[2]:
        return {"id": 0, "chrom": 1, "pos": 2}
    # Three columns that start with two of distinct values could be BIMBAM's: name, position, chromosome.
    elif (
        not file.layout.header
        and len(distinct) in _PLINK_COLUMNS
        and distinct[0] < distinct[1] + (len(distinct) > 3)
    ):
        return {role: at for at, role in enumerate(_PLINK_COLUMNS[len(distinct)])}
    raise InputError(
        f"{file.name}: a map needs a column for each of the marker's name, its chromosome and its position, "
        f"but it is not clear which of {a_few(file.names, 8)} those are. Head them marker, chrom and pos."
    )
