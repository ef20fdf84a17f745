"""The formats side by side, and telling which a file has."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weald._errors import InputError
from weald._files import StrPath
from weald._opening import content_head
from weald.records import _paths
from weald.records._reader import Reader
from weald.records._sam.reader import SamReader, is_sam_text
from weald.records._sam.writer import SamWriter
from weald.records._text.bed import BedGraphReader, BedGraphWriter, BedReader, BedWriter
from weald.records._text.fasta import FastaReader, FastaWriter
from weald.records._text.fastq import FastqReader, FastqWriter
from weald.records._text.gff import GffReader, GffWriter
from weald.records._tfrecord.files import TFRecordReader, TFRecordWriter
from weald.records._tfrecord.framing import read_payloads, starts_frame
from weald.records._tfrecord.kinds import guess_type
from weald.records._tfrecord.sidecar import load_sidecar
from weald.records._vcf.reader import VcfReader
from weald.records._vcf.writer import VcfWriter


@dataclass(frozen=True)
class Format:
    record_type: str
    header_type: str | None
    suffixes: tuple[str, ...]
    reader: Any
    writer: Any


FORMATS = {
    "vcf": Format("Variant", "VcfHeader", ("vcf", "bcf", "gvcf"), VcfReader, VcfWriter),
    "sam": Format("Read", "SamHeader", ("sam", "bam", "cram"), SamReader, SamWriter),
    "fasta": Format(
        "FastaRecord", "FastaHeader", ("fasta", "fa", "fna", "faa", "fas"), FastaReader, FastaWriter
    ),
    "fastq": Format("FastqRecord", None, ("fastq", "fq"), FastqReader, FastqWriter),
    "bed": Format("BedRecord", "BedHeader", ("bed",), BedReader, BedWriter),
    "bedgraph": Format("BedGraphRecord", None, ("bedgraph", "bg", "bdg"), BedGraphReader, BedGraphWriter),
    "gff": Format("GffRecord", "GffHeader", ("gff3", "gff", "gtf"), GffReader, GffWriter),
    "example": Format("Example", None, (), TFRecordReader, TFRecordWriter),
}
_STARTS = {
    "vcf": re.compile(rb"BCF\x02|##fileformat=VCF"),
    "sam": re.compile(rb"BAM\x01|CRAM[\x01-\x04]"),
    "gff": re.compile(rb"##gff-version"),
    "bedgraph": re.compile(rb"track .*type=bedGraph"),
    "fasta": re.compile(rb">"),
}
_PLINK_START = b"\x6c\x1b"
_NAME_IT = f"Name its format (--format): {', '.join(FORMATS)}."


def format_by_suffix(path: StrPath) -> str | None:
    return next(
        (name for name, known in FORMATS.items() if _paths.format_suffix(path) in known.suffixes), None
    )


def detect_format(path: StrPath, likely: str | None = None) -> str:
    """A key of `FORMATS`, by content where that tells, and then by name. `likely` settles a doubt."""
    if _paths.is_tfrecord(path):
        return _stored_format(path, likely)
    head = content_head(_paths.local_file(path), 1024).removeprefix(b"\xef\xbb\xbf")
    if head.startswith(_PLINK_START):
        raise InputError(f"{path}: these are PLINK genotypes, not records. weald fit and import read them.")
    if starts_frame(head):
        raise InputError(f"{path}: it holds TFRecords. Put '.tfrecord' in its name, at or near the end.")
    name = next((name for name, start in _STARTS.items() if start.match(head)), None)
    name = name or ("sam" if head.startswith(b"@") and is_sam_text(head) else format_by_suffix(path))
    name = name or ("fastq" if head.startswith(b"@") else likely)
    if name is None:
        raise InputError(f"{path}: neither its content nor its name tells what it is. {_NAME_IT}")
    return name


def _stored_format(path: StrPath, likely: str | None) -> str:
    shards = [_paths.local_file(shard) and shard for shard in _paths.expand_shards(path)]
    sidecar = _paths.header_place(shards[0])[0]
    if os.path.isfile(sidecar):
        stored: str | None = load_sidecar(sidecar).record_type
    elif (first := next((payload for shard in shards for payload in read_payloads(shard)), None)) is None:
        return likely or "example"
    else:
        stored = guess_type(first)
        named = format_by_suffix(re.split(r"\.tfrecord", Path(shards[0]).name)[0])
        if stored == "BedRecord" and "bedgraph" in (named, likely):  # alike where the value is 0
            return "bedgraph"
    name = next((name for name, known in FORMATS.items() if known.record_type == stored), likely)
    if name is None:
        raise InputError(f"{path}: its records are of no type that Weald recognises. {_NAME_IT}")
    return name


def checked_format(path: StrPath, name: str | None, likely: str | None = None) -> str:
    name = detect_format(path, likely) if name is None else name.lower()
    if name not in FORMATS:
        raise InputError(f"There is no format {name!r}. Use one of {', '.join(FORMATS)}.")
    return name


def open_reader(path: StrPath, format: str | None = None, **options: Any) -> Reader:
    """Open any file that Weald knows with the reader for its format, to which `options` go."""
    return FORMATS[checked_format(path, format)].reader(path, **options)


def load_header(path: StrPath, name: str) -> Any:
    """The header of a native file, or that which a TFRecord file's header file keeps."""
    if os.fspath(path).endswith((_paths.HEADER_SUFFIX, ".json")):
        header = load_sidecar(_paths.local_file(path)).header
    else:
        with FORMATS[detect_format(path, name)].reader(path) as reader:
            header = reader.header
    if type(header).__name__ != FORMATS[name].header_type:
        raise InputError(f"{path}: it has no header for {FORMATS[name].record_type} records.")
    return header


def open_whole(
    path: StrPath,
    name: str,
    header: StrPath | None,
    ref_path: StrPath | None,
    num_fields: int,
    **options: Any,
) -> Any:
    """Open a reader that keeps all that the messages can hold. A `header` file overrides the file's own."""
    given = None if header is None else load_header(header, name)
    by_format: dict[str, dict[str, Any]] = {
        "vcf": {"header": given},
        "sam": {"ref_path": ref_path, "parse_aux_fields": True},
        "fasta": {"keep_true_case": True},
        "bed": {"num_fields": num_fields},
    }
    reader = FORMATS[name].reader(path, **by_format.get(name, {}), **options)
    if given is not None:
        reader.header = given
    return reader


def messages(reader: Any) -> Iterable[Any]:
    return reader.records() if isinstance(reader, FastaReader) else reader.iterate()
