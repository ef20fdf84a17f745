"""`Read`s from htslib's records."""

import re
from array import array
from collections.abc import Sequence
from typing import Any

from weald._errors import InputError
from weald.records._messages import Read
from weald.records._wire import (
    DIGITS,
    HIGH_DIGITS,
    LOW,
    LOW_BITS,
    LOW_DIGITS,
    VARINTS,
    Memo,
    integer,
    list_entry,
    sized,
)

PAIRED, UNMAPPED, MATE_UNMAPPED, REVERSE, MATE_REVERSE, FIRST, SECOND = 0x1, 0x4, 0x8, 0x10, 0x20, 0x40, 0x80
FLAG_FIELDS = {
    "proper_placement": 0x2,
    "secondary_alignment": 0x100,
    "failed_vendor_quality_checks": 0x200,
    "duplicate_fragment": 0x400,
    "supplementary_alignment": 0x800,
}
CIGAR_LETTERS = " MIDNSHP=X"
_CIGAR_UNIT = re.compile(r"\d+\D")


def _encode_flag(flag: int) -> bytes:
    paired = flag & PAIRED
    read = Read(read_number=int(bool(paired and not flag & FIRST)), number_reads=1 + paired)
    for name, bit in FLAG_FIELDS.items():
        setattr(read, name, bool(flag & bit))
    return read.SerializeToString()


def _encode_unit(unit: str) -> bytes:
    operation = CIGAR_LETTERS.find(unit[-1])
    if operation < 1:
        raise InputError(f"its CIGAR has the operation {unit[-1]!r}, which SAM does not define")
    return sized(3, integer(1, operation) + integer(2, int(unit[:-1])))


def _encode_tag(tag: tuple[str, Any, str]) -> bytes:
    key, value, kind = tag
    if kind == "I":
        value %= 2**32  # pysam gives these as signed
    return b"" if kind == "H" else list_entry(17, key, value if isinstance(value, array) else [value])


class ReadDecoder:
    """Call it with a pysam record. All that recurs from read to read is encoded once."""

    def __init__(self, contigs: Sequence[str], with_tags: bool) -> None:
        self._contigs = [*(sized(1, name.encode()) for name in contigs), b""]  # the last serves -1
        self._with_tags = with_tags
        self._units, self._tags = Memo(_encode_unit), Memo(_encode_tag)
        self._flags, self._alignments = Memo(_encode_flag), Memo(self._encode_alignment)
        self._mates = Memo(lambda key: sized(16, self._position(*key))[:-DIGITS])
        self._quality_heads = Memo(lambda size: b"\x7a" + VARINTS[size])

    def __call__(self, segment: Any) -> Any:
        flag, mate_contig = segment.flag, segment.next_reference_id
        pieces = [self._flags[flag]]
        if not flag & UNMAPPED:
            key = segment.reference_id, flag & REVERSE, segment.mapping_quality, segment.cigarstring
            start = segment.reference_start
            pieces += self._alignments[key], LOW_DIGITS[start & LOW], HIGH_DIGITS[start >> LOW_BITS]
        if flag & (PAIRED | MATE_UNMAPPED) == PAIRED and mate_contig >= 0:
            start, mate = segment.next_reference_start, self._mates[mate_contig, flag & MATE_REVERSE]
            pieces += mate, LOW_DIGITS[start & LOW], HIGH_DIGITS[start >> LOW_BITS]
        if qualities := segment.query_qualities:
            packed = qualities.tobytes()
            if not packed.isascii():  # below 128, a byte is its own varint
                packed = b"".join([VARINTS[quality] for quality in packed])
            pieces += self._quality_heads[len(packed)], packed
        if self._with_tags:
            pieces.append(self._encode_tags(segment))
        read = Read.FromString(b"".join(pieces))
        read.fragment_name = segment.query_name
        read.aligned_sequence = segment.query_sequence or ""
        read.fragment_length = segment.template_length
        return read

    def _position(self, contig: int, reverse: int) -> bytes:
        """A `Position` that ends with room for the digits."""
        return self._contigs[contig] + integer(3, bool(reverse)) + b"\x10" + bytes(DIGITS)

    def _encode_alignment(self, key: tuple[int, int, int, str | None]) -> bytes:
        contig, reverse, mapping_quality, cigar = key
        position = sized(1, self._position(contig, reverse))
        units = b"".join(map(self._units.__getitem__, _CIGAR_UNIT.findall(cigar or "")))
        return sized(11, integer(2, mapping_quality) + units + position)[:-DIGITS]

    def _encode_tags(self, segment: Any) -> bytes:
        tags = segment.get_tags(with_value_type=True)
        return b"".join([_encode_tag(tag) if tag[2] in "Bf" else self._tags[tag] for tag in tags])
