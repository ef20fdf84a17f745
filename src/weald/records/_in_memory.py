"""Readers over lists, for tests and for records that a program has made."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from weald._errors import InputError
from weald.records._messages import FastaHeader
from weald.records._reader import Reader, require_contig
from weald.records._regions import Region
from weald.records._text.fasta import ContigLookup
from weald.records._tfrecord.kinds import span_of


class _InMemoryReader(Reader):
    def __init__(self, records: Iterable[Any], header: Any = None) -> None:
        self._records, self.header = list(records), header

    def read_all(self) -> Iterator[Any]:
        return iter(self._records)

    def read_region(self, region: Region) -> Iterator[Any]:
        found = [record for record in self._records if region.overlaps(*span_of(record))]
        if not found and self._contig_lengths():
            require_contig("The header", region.reference_name, self._contig_lengths())
        return iter(found)

    def _contig_lengths(self) -> Mapping[str, int]:
        return {contig.name: contig.n_bases for contig in self.header.contigs} if self.header else {}


class InMemoryVcfReader(_InMemoryReader):
    """`Variant`s, in any order, with an optional `VcfHeader`."""


class InMemorySamReader(_InMemoryReader):
    """`Read`s, in any order, with an optional `SamHeader`."""


class InMemoryFastaReader(ContigLookup):
    """Sequences given as `(name, bases)`, or as `(name, start, bases)` for part of a contig."""

    def __init__(self, sequences: Iterable[tuple[str, str] | tuple[str, int, str]]) -> None:
        self.header = FastaHeader()
        self._sequences: dict[str, tuple[int, str]] = {}
        for sequence in sequences:
            name, start, bases = sequence if len(sequence) == 3 else (sequence[0], 0, sequence[1])
            if name in self._sequences or start < 0:
                raise InputError(f"The sequence {name!r} is given twice, or starts before 0.")
            self.header.contigs.add(name=name, n_bases=start + len(bases), pos_in_fasta=len(self._sequences))
            self._sequences[name] = start, bases
        self._contigs = {contig.name: contig for contig in self.header.contigs}

    def read_all(self) -> Iterator[tuple[str, str]]:
        return ((name, bases) for name, (_, bases) in self._sequences.items())

    def query(self, region: Any) -> str:
        self._require_open()
        name, start, end = self._within_contig(region)
        offset, bases = self._sequences[name]
        return bases[start - offset : end - offset]

    def _held(self, contig: Any) -> tuple[int, int]:
        return self._sequences[contig.name][0], contig.n_bases
