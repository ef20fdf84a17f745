"""FASTA. Passes yield `(name, bases)`, and a query gives a string."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pysam

from weald._errors import InputError
from weald._files import StrPath
from weald._opening import bad_line, is_bgzf, is_gzip, read_lines
from weald.records._dispatch import DispatchingReader, DispatchingWriter
from weald.records._htslib import discard, no_index, opening
from weald.records._messages import FastaHeader, FastaRecord
from weald.records._paths import local_file
from weald.records._reader import Reader, Records, as_region, require_contig
from weald.records._regions import OPEN_END, Region
from weald.records._text.lines import TextWriter, tab_line
from weald.records._writer import Writer

_NOT_A_BASE = re.compile(r"[^A-Za-z*.-]")
_LINE_WIDTH = 60
_LONGEST_SEQUENCE = 2**31 - 2**20  # a message holds under 2 GiB


def fasta_record(defline: str, bases: str, place: int = 0) -> Any:
    name, description = [*defline.split(maxsplit=1), "", ""][:2]
    return FastaRecord(
        defline=defline,
        contig={"name": name, "description": description, "n_bases": len(bases), "pos_in_fasta": place},
        region={"reference_name": name, "end": len(bases)},
        sequence=bases,
    )


class ContigLookup(Reader):
    """What FASTA readers know from their header."""

    _contigs: Mapping[str, Any] = {}
    _name: object = "This reader"

    def contig(self, name: str) -> Any:
        """The contig's `ContigInfo`."""
        require_contig(self._name, name, self._contigs)
        return self._contigs[name]

    def is_valid(self, region: Any) -> bool:
        """Whether `query` would accept the region."""
        try:
            self._within_contig(region)
        except InputError:
            return False
        return True

    def _held(self, contig: Any) -> tuple[int, int]:
        return 0, contig.n_bases

    def _within_contig(self, given: Any) -> Region:
        name, start, end = region = as_region(given, self._contigs)
        first, last = self._held(self.contig(name))
        if end == OPEN_END:
            start, end = start or first, last
        if not first <= start < end <= last:
            raise InputError(f"{self._name}: {region} is not within {Region(name, first, last)}.")
        return Region(name, start, end)


class _NativeFastaReader(Reader):
    def __init__(self, path: StrPath) -> None:
        self._path, local = path, local_file(path)
        self.header = FastaHeader()
        self.index: Any = None
        is_seekable = not is_gzip(path) or (is_bgzf(path) and os.path.isfile(f"{local}.gzi"))
        if is_seekable and os.path.isfile(f"{local}.fai"):
            with opening(path, "its index is damaged. Make it again with `samtools faidx`"):
                self.index = pysam.FastaFile(local)
                for place, (name, length) in enumerate(
                    zip(self.index.references, self.index.lengths, strict=True)
                ):
                    self.header.contigs.add(name=name, n_bases=length, pos_in_fasta=place)

    def read_all(self) -> Iterator[Any]:
        defline, place = None, 0
        pieces: list[str] = []
        for number, line in read_lines(self._path, limit=sys.maxsize):
            if line.startswith(">"):
                if defline is not None:
                    yield self._record(defline, pieces, place, number - 1)
                    place += 1
                defline, pieces = line[1:].strip(), []
            elif bases := self._bases(line, number):
                if defline is None:
                    raise bad_line(self._path, number, "bases come before any '>' line. Name the sequence")
                pieces.append(bases)
        if defline is not None:
            yield self._record(defline, pieces, place, number)

    def _bases(self, line: str, number: int) -> str:
        if line.isascii() and line.isalpha():
            return line
        bases = "" if line.startswith(";") else "".join(line.split())
        if stray := _NOT_A_BASE.search(bases):
            raise bad_line(self._path, number, f"{stray[0]!r} is not a base. Check that the file is FASTA")
        return bases

    def _record(self, defline: str, pieces: list[str], place: int, last_line: int) -> Any:
        bases = "".join(pieces)
        pieces.clear()
        if len(bases) > _LONGEST_SEQUENCE:
            raise bad_line(self._path, last_line, "the sequence is over 2 GiB. Index the file, and query it")
        record = fasta_record(defline, bases, place)
        if not record.contig.name:
            raise bad_line(
                self._path, last_line, f"sequence {place + 1:,} has no name. Put one after its '>'"
            )
        indexed = self.header.contigs[place] if place < len(self.header.contigs) else None
        if indexed and indexed.name == record.contig.name and indexed.n_bases != len(bases):
            problem = f"{indexed.name!r} has {len(bases):,} bases, but {indexed.n_bases:,} in the index"
            raise bad_line(self._path, last_line, f"{problem}. The file is cut, or needs indexing again")
        return record

    def close(self) -> None:
        super().close()
        if self.index:
            discard(self.index)


class FastaReader(DispatchingReader, ContigLookup):
    """Bases are upper-cased unless `keep_true_case`. Short queries read `cache_size` bases ahead."""

    record_type = FastaRecord

    def __init__(
        self, path: StrPath, *, keep_true_case: bool = False, cache_size: int = 1 << 16, **options: Any
    ) -> None:
        self._keep_case, self._cache_size, self._name = keep_true_case, cache_size, path
        self._cache = Region("", 0, 0), ""
        super().__init__(path, **options)

    def native_reader(self, path: StrPath) -> Reader:
        self._native = _NativeFastaReader(path)
        return self._native

    def after_open(self) -> None:
        self._contigs = {contig.name: contig for contig in self.header.contigs} if self.header else {}

    def read_all(self) -> Iterable[tuple[str, str]]:
        return ((record.contig.name, self._cased(record.sequence)) for record in self._source.read_all())

    def records(self) -> Records:
        """A pass over the sequences as `FastaRecord`s, which keep the whole `>` line."""
        self._require_open()
        return self._track(map(self._cased_record, self._source.read_all()))

    def query(self, region: Any) -> str:
        """The bases of a `Range`, or of text such as `chr1:501-900`, which must lie within the contig."""
        self._require_open()
        if not self.is_native:
            raise NotImplementedError(
                "TFRecords have no index, so they cannot be queried. Iterate over them."
            )
        if self._native.index is None:
            raise no_index(self.path, "samtools faidx FILE")
        name, start, end = self._within_contig(region)
        held, bases = self._cache
        if name != held.reference_name or start < held.start or end > held.end:
            held = Region(name, start, min(max(end, start + self._cache_size), self._contigs[name].n_bases))
            bases = self._fetch(held)
            if len(bases) <= self._cache_size:
                self._cache = held, bases
        return bases[start - held.start : end - held.start]

    def _fetch(self, region: Region) -> str:
        problem = f"cannot read {region}: the file is damaged or cut, or has changed since it was indexed"
        with opening(self.path, problem):
            bases = self._native.index.fetch(*region)
            if len(bases) != region.end - region.start or _NOT_A_BASE.search(bases):
                raise ValueError
        return self._cased(bases)

    def _cased(self, bases: str) -> str:
        return bases if self._keep_case else bases.upper()

    def _cased_record(self, record: Any) -> Any:
        if not self._keep_case:
            record.sequence = record.sequence.upper()
        return record


def fasta_text(record: Any) -> str:
    defline = record.defline or f"{record.contig.name} {record.contig.description}".strip()
    bases = record.sequence
    if not defline or _NOT_A_BASE.search(bases):
        raise ValueError("FASTA needs a name, and bases that are letters")
    lines = [f"{bases[start : start + _LINE_WIDTH]}\n" for start in range(0, len(bases), _LINE_WIDTH)]
    return "".join([">", tab_line(defline.split("\t")), *lines])


class FastaWriter(DispatchingWriter):
    """Takes `FastaRecord`s or `(name, bases)` pairs."""

    record_type = FastaRecord

    def native_writer(self, path: StrPath) -> Writer:
        return TextWriter(path, fasta_text)

    def put(self, record: Any) -> None:
        super().put(fasta_record(record[0], record[1], self._count) if isinstance(record, tuple) else record)
