"""Genotypes from TFRecords of variants.

Each record is spelt as a short line of VCF for the VCF parser, so both formats follow one set of rules.
"""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.formats.vcf.batches import PADDING, Batch, RecordError
from weald._genotypes.formats.vcf.header import Header
from weald._genotypes.formats.vcf.parsing import TextParser
from weald._genotypes.formats.vcf.source import open_vcf
from weald._genotypes.source import Chunk, Samples
from weald.records._messages import MergedVariant, Variant, VariantCall, VcfHeader
from weald.records._text.lines import header_text
from weald.records._tfrecord.files import TFRecordReader
from weald.records._vcf.header import vcf_header_text
from weald.records._vcf.text import genotype_text, values_text
from weald.records._wire import Memo, plain_values, sized

_BATCH = 4 << 20
_DOSAGE_KEY = sized(1, b"DS")


@dataclass(frozen=True)
class TfrecordSource:
    """A reader with a part for each shard, or one for a set whose records were shared out in turn."""

    path: str
    header: Header
    shards: Sequence[str]
    dosages: bool
    empty_sites: bool

    @property
    def samples(self) -> Samples:
        return Samples(self.header.samples)

    def parts(self) -> Sequence[str]:
        return self.shards

    def read(self, part: str) -> Iterator[Chunk]:
        parser, done = TextParser(self.header, self.dosages, self.empty_sites), 0
        for lines in _batches(part, _Speller(self.header.samples)):
            text = b"".join(lines)
            data = np.zeros(len(text) + PADDING, np.uint8)
            data.data[: len(text)] = text
            try:
                for rows in parser.parse(Batch(data, len(text), 0)):
                    yield from rows.chunks()
            except RecordError as error:
                number = done + text.count(b"\n", 0, error.offset) + 1
                raise InputError(f"{part}: record {number:,}: {error}") from None
            done += len(lines)


def _batches(path: str, spell: "_Speller") -> Iterator[list[bytes]]:
    lines: list[bytes] = []
    size = 0
    with TFRecordReader(path, bytes) as payloads:
        for number, payload in enumerate(payloads, 1):
            try:
                lines.append(spell(payload))
            except DecodeError:
                raise InputError(f"{path}: record {number:,} is not a Variant. Check the file.") from None
            except ValueError as error:
                raise InputError(f"{path}: record {number:,}: {error}.") from None
            size += len(lines[-1])
            if size >= _BATCH:
                yield lines
                lines, size = [], 0
    if lines:
        yield lines


class _Speller:
    def __init__(self, samples: list[str]) -> None:
        self._samples, self._names = samples, [name.encode() for name in samples]
        self._genotypes = Memo(_packed_genotype_text)

    def __call__(self, payload: bytes) -> bytes:
        variant = MergedVariant.FromString(payload)
        genotypes = variant.calls.genotypes
        if len(genotypes) == len(self._names) and _DOSAGE_KEY not in payload and self._is_ours(variant):
            calls = b"GT\t" + b"\t".join(map(self._genotypes.__getitem__, genotypes[:]))
        else:
            calls = self._calls_one_by_one(Variant.FromString(payload).calls)
        cells = [
            variant.reference_name,
            b"%d" % (variant.start + 1),
            b";".join(variant.names) or b".",
            variant.reference_bases,
            b",".join(variant.alternate_bases) or b".",
        ]
        site = b"\t".join(cells)
        if site.count(b"\t") >= len(cells) or b"\n" in site + calls:
            raise ValueError("a name, an allele or a dosage holds a tab or a line break. Mend the record")
        return b"%b\t.\t.\t.\t%b\n" % (site, calls)

    def _is_ours(self, variant: Any) -> bool:
        return variant.calls.names[:] == self._names

    def _calls_one_by_one(self, calls: Sequence[Any]) -> bytes:
        names = [call.call_set_name for call in calls]
        if names != self._samples and names != [""] * len(self._samples):
            raise ValueError(
                f"its calls are of {a_few(names) or 'no sample'}, but every record needs the same samples "
                f"in one order: {a_few(self._samples)}"
            )
        columns = {}
        if any(call.genotype for call in calls):
            columns["GT"] = [genotype_text((False, *call.genotype)) for call in calls]
        if any("DS" in call.info for call in calls):
            columns["DS"] = [values_text(plain_values(call.info["DS"])) for call in calls]
        columns = columns or {"DP": ["."] * len(calls)}  # any key will do, to say that there are no calls
        return "\t".join([":".join(columns), *map(":".join, zip(*columns.values(), strict=True))]).encode()


def _packed_genotype_text(packed: bytes) -> bytes:
    return genotype_text((False, *VariantCall.FromString(sized(7, packed)).genotype)).encode()


def open_tfrecords(path: StrPath, *, dosages: bool = False, empty_sites: bool = False) -> TfrecordSource:
    """`path` may name shards. The samples are those of the header file, or else of the first record."""
    path = os.path.abspath(path)
    with TFRecordReader(path, Variant) as reader:
        first = next(reader, None)
    if reader.header is not None:
        samples = list(reader.header.sample_names)
    else:
        samples = [call.call_set_name for call in first.calls] if first else []
    if not samples or "" in samples:
        raise InputError(f"{path}: it has no calls with samples' names. Use variants that have genotypes.")
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{path}: duplicate sample IDs: {a_few(repeated)}. Rename them.")
    with tempfile.TemporaryDirectory(prefix="weald-") as folder:
        text = Path(folder, "header.vcf")
        text.write_bytes(header_text(path, vcf_header_text, VcfHeader(sample_names=samples)).encode())
        header = open_vcf(text).header
    shards = [str(path)] if reader._is_interleaved else reader.paths
    return TfrecordSource(str(path), header, shards, dosages, empty_sites)
