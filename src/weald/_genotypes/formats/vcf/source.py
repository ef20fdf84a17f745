"""Genotypes from VCF (plain, gzip or BGZF) and BCF."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.formats.vcf import batches
from weald._genotypes.formats.vcf.bgzf import Container, DamageError
from weald._genotypes.formats.vcf.header import Header, read_header
from weald._genotypes.formats.vcf.index import indexed_spans
from weald._genotypes.formats.vcf.parsing import BinaryParser, TextParser
from weald._genotypes.source import Chunk, Samples
from weald.records._regions import Region

_COMPRESSED_PART = 2 << 20
_PLAIN_PART = 32 << 20
_SAMPLE_BYTES = 128  # at least, in a part of a BCF: finding its start takes a few records
_BATCH = 4 << 20


@dataclass(frozen=True)
class VcfSource:
    """A reader whose parts span `part_bytes` of the file, parsed `batch_bytes` of content at a time.

    A record that would not fit in `memory` is refused.
    """

    container: Container
    header: Header
    dosages: bool
    part_bytes: int
    batch_bytes: int = _BATCH
    empty_sites: bool = False
    memory: int | None = None

    @property
    def path(self) -> str:
        return self.container.path

    @property
    def samples(self) -> Samples:
        return Samples(self.header.samples)

    def parts(self) -> list[batches.Part]:
        if self.header.binary:
            find = BinaryParser(self.header, self.dosages, self.empty_sites).find_record
            return batches.split_binary(self.container, self.header, self.part_bytes, find)
        return batches.split(self.container, self.header, self.part_bytes)

    def parts_in(self, regions: Sequence[Region]) -> tuple[list[batches.Part], list[str]] | None:
        found = indexed_spans(self.container, self.header.contigs, regions)
        return found and (batches.split_spans(self.header, found[0], self.part_bytes), found[1])

    def read(self, part: batches.Part) -> Iterator[Chunk]:
        parser = (BinaryParser if self.header.binary else TextParser)(
            self.header, self.dosages, self.empty_sites
        )
        try:
            for batch in self._batches(part):
                for rows in parser.parse(batch):
                    yield from rows.chunks()
        except batches.RecordError as error:
            place = batches.place_of(self.container, self.header, part, error.offset)
            raise InputError(f"{self.path}, {place}: {error}") from None
        except DamageError as error:
            place = batches.place_of(self.container, self.header, part, None)
            raise InputError(f"{self.path}, {place}: {error}. Copy or download it again.") from None

    def _batches(self, part: batches.Part) -> Iterator[batches.Batch]:
        if self.header.binary:
            return batches.binary_batches(self.container, part, self.batch_bytes, self.memory)
        return batches.text_batches(self.container, self.header, part, self.batch_bytes, self.memory)


def open_vcf(
    path: StrPath, *, dosages: bool = False, empty_sites: bool = False, memory: int | None = None
) -> VcfSource:
    """Read the header of a VCF or BCF file. With `dosages`, DS is kept rather than rounded to calls."""
    container = Container.open(os.path.abspath(path))
    header = read_header(container)
    part_bytes = _PLAIN_PART if container.compression == "none" else _COMPRESSED_PART
    part_bytes = max(part_bytes, header.binary * _SAMPLE_BYTES * len(header.samples))
    return VcfSource(container, header, dosages, part_bytes, empty_sites=empty_sites, memory=memory)
