"""BGEN 1.1 to 1.3, which needs no index here."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any, BinaryIO, NamedTuple

import deflate
import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.formats.bgen import quick
from weald._genotypes.formats.bgen.dosages import Decoded, layout_1_codes, layout_2_codes
from weald._genotypes.formats.bgen.header import Header, read_header
from weald._genotypes.packing import dosage_scale, pack
from weald._genotypes.source import MIXED_PLOIDY, NO_ALT, PLACEHOLDERS, ROUNDED, VARIANTS, Chunk, Samples
from weald._log import log

_PART_CHUNKS = 16
_CHUNK_CALLS = 1 << 22
_USUAL_CHUNK_BYTES = 1 << 25
_MOST_RECORDS = 1 << 12
_LARGEST_RECORD = 1 << 30


class Site(NamedTuple):
    chrom: bytes
    pos: int
    ids: tuple[bytes, bytes]
    alleles: list[bytes]
    data_bytes: int


class _Variant(NamedTuple):
    row: tuple[Any, ...]
    codes: np.ndarray
    scale: int
    empty: bool
    ploidy: int


class Cursor:
    """Reads fields, checking each length against what the file still has."""

    def __init__(self, file: BinaryIO, offset: int) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        self.offset = file.seek(offset)

    def _advance(self, count: int) -> None:
        self.offset += count
        if self.offset > self._size:
            raise ValueError("the file ends inside it")

    def take(self, count: int) -> bytes:
        self._advance(count)
        return self._file.read(count)

    def skip(self, count: int) -> None:
        self._advance(count)
        self._file.seek(self.offset)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def site(self, header: Header) -> Site:
        if header.layout == 1 and self.number(4) != header.samples:
            raise ValueError("it is for another number of samples")
        own_id, rsid, chrom = (self.take(self.number(2)) for _ in range(3))
        pos = self.number(4)
        alleles = [self.take(self.number(4)) for _ in range(2 if header.layout == 1 else self.number(2))]
        has_length = header.layout == 2 or header.compression
        return Site(chrom, pos, (rsid, own_id), alleles, self.number(4) if has_length else 6 * header.samples)


@dataclass(frozen=True)
class Bgen:
    """A part is the number of its first record, the offset of each of its chunks, and its end."""

    path: str
    samples: Samples
    header: Header
    dosages: bool
    ref_last: bool
    empty_sites: bool

    def parts(self) -> list[tuple[int, list[int]]]:
        step = self._chunk_records
        offsets = quick.record_offsets(self.path, self.header, step)
        if offsets is None:
            offsets = [start for at, start, _, _ in self.sites() if at % step == 0]
            offsets.append(os.path.getsize(self.path))
        firsts = range(0, len(offsets) - 1, _PART_CHUNKS)
        return [(first * step, offsets[first : first + _PART_CHUNKS + 1]) for first in firsts]

    def sites(self) -> Iterator[tuple[int, int, Site, int]]:
        """Each record's number, its offset, its site, and the offset of its probabilities."""
        with open(self.path, "rb", buffering=512) as file:
            cursor = Cursor(file, self.header.first_offset)
            for number in range(self.header.variants):
                try:
                    start, site, data = cursor.offset, cursor.site(self.header), cursor.offset
                    cursor.skip(site.data_bytes)
                except ValueError as error:
                    raise self.damaged(number, error) from None
                yield number, start, site, data
        if cursor.offset != os.path.getsize(self.path):
            raise InputError(
                f"{self.path}: there is more after the {self.header.variants:,} variants that its header "
                "counts, so it is damaged. To join BGEN files, use cat-bgen, or give Weald all of them."
            )

    def read(self, part: tuple[int, list[int]]) -> Iterator[Chunk]:
        (first, offsets), step = part, self._chunk_records
        with open(self.path, "rb") as file:
            for start, stop in pairwise(offsets):
                numbers, first = range(first, min(first + step, self.header.variants)), first + step
                file.seek(start)
                is_usual = self.header.layout == 2 and stop - start <= _USUAL_CHUNK_BYTES
                chunk = self._all_at_once(file.read(stop - start), len(numbers)) if is_usual else None
                yield from [chunk] if chunk else self._one_by_one(Cursor(file, start), numbers)

    def _all_at_once(self, content: bytes, count: int) -> Chunk | None:
        scale = dosage_scale(2) if self.dosages else 0
        if (found := quick.read_records(content, count, self.header, self.ref_last, max(scale, 1))) is None:
            return None
        variants, codes, fractions = found
        if scale:
            return Chunk(variants, codes, scale)
        return Chunk(variants, pack(codes), notes=+Counter({ROUNDED: fractions}))

    def _one_by_one(self, cursor: Cursor, numbers: range) -> Iterator[Chunk]:
        variants: list[_Variant] = []
        notes: Counter[str] = Counter()
        for number in numbers:
            try:
                variants += self._record(cursor, notes)
            except ValueError as error:
                raise self.damaged(number, error) from None
        return _chunks(variants, notes)

    def damaged(self, number: int, error: ValueError) -> InputError:
        cause = "its names are not text" if isinstance(error, UnicodeError) else error
        return InputError(
            f"{self.path}, variant {number + 1:,} of {self.header.variants:,}: {cause}. "
            "The file is cut short or damaged: copy or make it again."
        )

    @property
    def _chunk_records(self) -> int:
        return min(_MOST_RECORDS, max(1, _CHUNK_CALLS // self.header.samples))

    def rows_of(self, site: Site, notes: Counter[str]) -> list[tuple[int, tuple[Any, ...]]]:
        """Each ALT allele that is kept: its number among them, and its row of the variants."""
        alts = [allele.decode() for allele in site.alleles]
        ref = alts.pop(-1 if self.ref_last else 0) if alts else ""
        kept = [at for at, alt in enumerate(alts) if alt not in PLACEHOLDERS]
        if self.empty_sites and alts and not kept:
            kept = [0]
        if not kept:
            notes[NO_ALT] += 1
        name = next((name.decode() for name in site.ids if name not in (b"", b".")), None)
        return [(at, (site.chrom.decode(), site.pos, name, ref, alts[at])) for at in kept]

    def decoded(self, stored: bytes, alleles: int) -> Decoded:
        data, samples, ref = (
            self._expanded(stored, alleles),
            self.header.samples,
            self.ref_last * (alleles - 1),
        )
        if self.header.layout == 1:
            return layout_1_codes(data, samples, ref, self.dosages)
        return layout_2_codes(data, samples, alleles, ref, self.dosages)

    def _record(self, cursor: Cursor, notes: Counter[str]) -> list[_Variant]:
        site = cursor.site(self.header)
        stored = cursor.take(site.data_bytes)
        if not (rows := self.rows_of(site, notes)):
            return []
        codes, scale, fractions, ploidy, mixed = self.decoded(stored, len(site.alleles))
        if fractions and not self.dosages:
            notes[ROUNDED] += 1
        if mixed:
            notes[MIXED_PLOIDY] += 1
        return [_Variant(row, codes[at], scale, row[-1] in PLACEHOLDERS, ploidy) for at, row in rows]

    def _expanded(self, stored: bytes, alleles: int) -> bytes:
        if not self.header.compression:
            return stored
        size = 6 * self.header.samples
        if self.header.layout == 2:
            size, stored = int.from_bytes(stored[:4], "little"), stored[4:]
        if size > min(_LARGEST_RECORD, 10 + self.header.samples * (1 + 256 * alleles**3)):
            raise ValueError(f"it claims {size:,} bytes of probabilities")
        try:
            if self.header.compression == 1:
                return bytes(deflate.zlib_decompress(stored, size))
            return pa.decompress(stored, size, "zstd", asbytes=True)
        except (deflate.DeflateError, OSError):
            raise ValueError("its probabilities do not decompress") from None


def _chunks(variants: list[_Variant], notes: Counter[str]) -> Iterator[Chunk]:
    variants = sorted(variants, key=lambda variant: variant.empty)
    for (scale, empty, ploidy), run in groupby(variants, attrgetter("scale", "empty", "ploidy")):
        rows, codes, *_ = zip(*run, strict=True)
        table = pa.table([list(column) for column in zip(*rows, strict=True)], schema=VARIANTS)
        yield Chunk(
            table, np.stack(codes) if scale else pack(np.stack(codes)), scale, empty=empty, ploidy=ploidy
        )
    if notes:
        yield Chunk(VARIANTS.empty_table(), np.empty((0, 0), np.uint8), 0, notes)


def open_bgen(
    path: str, dosages: bool, bgen_sample: StrPath | None, bgen_ref: str | None, empty_sites: bool = False
) -> Bgen:
    path = os.path.abspath(path)
    header, samples = read_header(path, bgen_sample)
    if bgen_ref is None:
        log.info(
            "%s: taking each variant's first allele as REF. If plink2 wrote it without `ref-first`, "
            "add --bgen-ref last.",
            os.path.basename(path),
        )
    return Bgen(path, samples, header, dosages, bgen_ref == "last", empty_sites)
