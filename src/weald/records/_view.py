"""A file's records as text or JSON."""

import base64
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

from weald._errors import InputError
from weald._files import StrPath
from weald.records._formats import checked_format, messages, open_whole
from weald.records._htslib import log
from weald.records._messages import VcfHeader
from weald.records._paths import is_tfrecord
from weald.records._reader import require_contig
from weald.records._regions import Region, parse_regions
from weald.records._sam.header import sam_header_text
from weald.records._sam.writer import sam_line
from weald.records._text.bed import bed_line, bedgraph_line, columns_needed
from weald.records._text.fasta import fasta_record, fasta_text
from weald.records._text.fastq import fastq_text
from weald.records._text.gff import gff_header_text, gff_line
from weald.records._text.lines import header_text
from weald.records._tfrecord.kinds import span_of
from weald.records._vcf.header import vcf_header_text
from weald.records._vcf.text import VariantFormatter

_HEADER_TEXT = {"vcf": vcf_header_text, "sam": sam_header_text, "gff": gff_header_text}


def view(
    path: StrPath,
    *,
    format: str | None,
    region: str | None,
    as_json: bool,
    with_header: bool,
    limit: int | None,
    header: StrPath | None,
    ref_path: StrPath | None,
    num_fields: int,
) -> Iterator[str]:
    """Yield the text of each record, after that of the header if it is wanted."""
    name = checked_format(path, format)
    as_written = (
        {"store_gl_and_pl_in_info_map": True} if name == "vcf" and not (as_json or is_tfrecord(path)) else {}
    )
    with open_whole(path, name, header, ref_path, num_fields, **as_written) as reader:
        records = messages(reader) if region is None else _in_regions(path, name, reader, region)
        if with_header and reader.header is not None:
            yield header_text(
                path, json_line if as_json else _HEADER_TEXT.get(name, lambda _: ""), reader.header
            )
        render = json_line if as_json else _renderer(name, reader.header)
        for number, record in enumerate(islice(records, limit and min(limit, sys.maxsize)), 1):
            try:
                yield render(record)
            except ValueError as error:
                raise InputError(
                    f"{path}: record {number:,} has no text form: {error}. Use --json."
                ) from None


def _renderer(name: str, header: Any) -> Callable[[Any], str]:
    if name == "vcf":
        return VariantFormatter(header or VcfHeader())
    if name == "bed":
        return lambda record: bed_line(record, header.num_fields if header else columns_needed(record))
    example_text = partial(text_format.MessageToString, as_one_line=True, use_short_repeated_primitives=True)
    renderers = {"sam": sam_line, "fasta": fasta_text, "fastq": fastq_text, "bedgraph": bedgraph_line}
    return (renderers | {"gff": gff_line}).get(name, lambda record: example_text(record) + "\n")


def _in_regions(path: StrPath, name: str, reader: Any, text: str) -> Iterable[Any]:
    if name in ("fastq", "example"):
        raise InputError(f"{path}: its records have no position, so --region does not apply.")
    contigs = {contig.name: contig.n_bases for contig in getattr(reader.header, "contigs", ())}
    regions = parse_regions(text, contigs)
    if name == "fasta":
        if not reader.is_native:
            raise InputError(f"{path}: --region needs an indexed FASTA file. Convert this to one.")
        return [fasta_record(str(region), reader.query(region)) for region in regions]
    if reader.is_native and name in ("vcf", "sam"):
        return _queried([reader.query(region) for region in regions], regions)
    return _scanned(path, reader, regions, contigs)


def _queried(found: list[Iterable[Any]], regions: list[Region]) -> Iterator[Any]:
    """A record that is in two regions comes once."""
    for index, records in enumerate(found):
        earlier = [
            region for region in regions[:index] if region.reference_name == regions[index].reference_name
        ]
        yield from (r for r in records if not any(region.overlaps(*span_of(r)) for region in earlier))


def _scanned(path: StrPath, reader: Any, regions: list[Region], contigs: dict[str, int]) -> Iterator[Any]:
    """Formats that have no index are read through."""
    for record in reader.iterate():
        span = span_of(record)
        contigs.setdefault(span[0], 0)
        if any(region.overlaps(*span) for region in regions):
            yield record
    for region in regions:
        try:
            require_contig(path, region.reference_name, contigs)
        except InputError as absence:
            log.warning(str(absence))


def json_line(message: Any) -> str:
    return json.dumps(_plain(message), separators=(",", ":")) + "\n"


def _plain(value: Any, field: Any = None) -> Any:
    """Protobuf's JSON form, but with zeros shown, and with 64-bit integers as numbers rather than text."""
    if isinstance(value, Message):
        shown = (f for f in value.DESCRIPTOR.fields if not f.has_presence or value.HasField(f.name))
        return {f.name: _plain(getattr(value, f.name), f) for f in shown}
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, int) and field and field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    if isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(value[key]) for key in sorted(value)}
    return [_plain(item) for item in value]
