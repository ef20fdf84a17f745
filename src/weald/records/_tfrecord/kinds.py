"""Telling record types apart, since a TFRecord file does not say which it holds."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from weald.records._messages import MESSAGES

# What every real record of a type has. Nearly any bytes decode as any type, into unknown fields.
_ESSENTIALS: dict[str, Callable[[Any], object]] = {
    "Variant": lambda record: record.reference_name and record.reference_bases,
    "Example": lambda record: record.features.feature and not _has_unknown_fields(record),
    "FastqRecord": lambda record: record.sequence and len(record.sequence) == len(record.quality),
    "FastaRecord": lambda record: record.contig.name and record.sequence,
    "Read": lambda record: record.fragment_name and record.number_reads in (1, 2),
    "GffRecord": lambda record: record.range.reference_name and record.range.end,
    "BedRecord": lambda record: record.reference_name and record.end,
    "BedGraphRecord": lambda record: record.reference_name and record.end,
}


def _has_unknown_fields(record: Any) -> bool:
    known = type(record)()
    known.CopyFrom(record)
    known.DiscardUnknownFields()
    return known.ByteSize() != record.ByteSize()


def is_another_type(record: Any) -> bool:
    """Whether a decoded record has fields that its type lacks, and lacks what its type needs."""
    essentials = _ESSENTIALS.get(type(record).__name__)
    return essentials is not None and not essentials(record) and _has_unknown_fields(record)


def guess_type(payload: bytes) -> str | None:
    """The name of the type that `payload` fits with no field left over, or failing that a `Variant`."""
    fits = []
    for name, essentials in _ESSENTIALS.items():
        try:
            record = MESSAGES[name].FromString(payload)
        except DecodeError:
            continue
        if essentials(record) and (name == "Variant" or not _has_unknown_fields(record)):
            fits.append(name)
    return fits[0] if fits else None


def span_of(record: Any) -> tuple[str, int, int]:
    """A record's contig, start and end. An unmapped read is on no contig."""
    name = type(record).__name__
    if name == "Read":
        place, cigar = record.alignment.position, record.alignment.cigar
        covered = sum(unit.operation_length for unit in cigar if unit.operation in _CONSUMES_REFERENCE)
        return place.reference_name, place.position, place.position + covered
    span = record.range if name == "GffRecord" else record
    return span.reference_name, span.start, span.end


_CONSUMES_REFERENCE = frozenset(" MIDNSHP=X".index(letter) for letter in "MDN=X")
