"""`Read`s straight from a BAM's bytes, for long passes: a kernel turns each record into protobuf's form.

It gives what `decoding.py` gives, without tags. At anything unusual it stops and htslib takes over, so damage
is reported in one way. The record's layout is in section 4.2 of the SAM specification.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np
import pysam

from weald._jit import device_function, inline, kernel_no_alloc
from weald.records._sam.decoding import FIRST, MATE_REVERSE, MATE_UNMAPPED, PAIRED, REVERSE, UNMAPPED
from weald.records._wire import sized

_CHUNK, _LONGEST = 1 << 16, 1 << 24
_FIXED = 36  # the bytes of a record before its name
_LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN", np.uint8)
_FLAG_BITS, _FLAG_FIELDS = (0x2, 0x400, 0x200, 0x100, 0x800), (5, 6, 10, 12, 13)
_SOFT_CLIP, _LAST_OPERATION, _READS_QUERY = 4, 8, 0b110010011
_wide: Any = np.int64  # in a kernel, `int` leaves a byte unsigned


class Unusual(Exception):
    """The next record, or the file there, needs htslib."""


def batches(path: str, skipped: int, contigs: Sequence[str]) -> Iterator[list[bytes]]:
    """Encoded reads after the first `skipped`, which htslib has read. Raises `Unusual` short of the end."""
    fields = [b"", *(sized(1, name.encode()) for name in contigs)]
    names = np.frombuffer(b"".join(fields), np.uint8), np.array([0, *accumulate(map(len, fields))])
    each, held = 128 + 2 * max(map(len, fields)), b""
    try:
        with pysam.BGZFile(path, "rb", None) as file:
            _skip(file, len(contigs), skipped)
            while chunk := file.read(max(_CHUNK, len(held))):
                held += chunk
                ends = np.empty(len(held) // _FIXED + 1, np.int64)
                out = np.empty(4 * len(held) + each * len(ends), np.uint8)
                count, used, is_usual = _transcode(np.frombuffer(held, np.uint8), names, out, ends)
                stops = ends[:count].tolist()
                encoded = out[: stops[-1] if stops else 0].tobytes()
                yield [encoded[a:b] for a, b in zip([0, *stops], stops, strict=False)]
                if not is_usual:
                    raise Unusual
                held = held[used:]
    except OSError:
        raise Unusual from None
    if held:
        raise Unusual


def _skip(file: Any, contigs: int, records: int) -> None:
    """Pass over the header and some records. Each part starts with its length."""
    file.read(4)  # the format's name
    file.read(int.from_bytes(file.read(4), "little") + 4)
    for extra in chain(repeat(4, contigs), repeat(0, records)):
        file.read(int.from_bytes(file.read(4), "little") + extra)


@inline
def _short(data: np.ndarray, at: int) -> int:
    return _wide(data[np.uint64(at)]) | _wide(data[np.uint64(at + 1)]) << 8


@inline
def _signed(data: np.ndarray, at: int) -> int:
    return ((_short(data, at) | _short(data, at + 2) << 16) ^ 2**31) - 2**31


@device_function
def _varint(out: np.ndarray, at: int, number: int) -> int:
    left = np.uint64(number)
    while left > np.uint64(127):
        out[at], at, left = np.uint8(left) | 128, at + 1, left >> np.uint64(7)
    out[at] = left
    return at + 1


@inline
def _integer(out: np.ndarray, at: int, field: int, number: int) -> int:
    return _varint(out, _varint(out, at, field << 3), number) if number else at


@inline
def _begin(out: np.ndarray, at: int, field: int) -> int:
    """Start a field whose length `_end` fills in, as a varint padded to four bytes."""
    return _varint(out, at, field << 3 | 2) + 4


@inline
def _end(out: np.ndarray, start: int, stop: int) -> int:
    for i in range(4):
        out[start - 4 + i] = stop - start >> 7 * i & 127 | 128 * (i < 3)
    return stop


@inline
def _copy(source: np.ndarray, out: np.ndarray, at: int) -> int:
    target = out[at : at + len(source)]
    for i in range(len(source)):
        target[i] = source[i]
    return at + len(source)


@device_function
def _position(out: np.ndarray, at: int, field: int, place: np.ndarray, reverse: int, names: Any) -> int:
    """`place` starts with a contig's number and a position."""
    start, contig = _begin(out, at, field), _signed(place, 0) + 1
    at = _copy(names[0][names[1][contig] : names[1][contig + 1]], out, start)
    return _end(out, start, _integer(out, _integer(out, at, 2, _signed(place, 4)), 3, _wide(reverse > 0)))


@device_function
def _is_usual(record: np.ndarray, contigs: int) -> bool:
    """Whether htslib would take the record as it stands, and `decoding.py` too."""
    cigar, bases = _FIXED + _wide(record[12]), _signed(record, 20)
    sequence, consumed = cigar + 4 * _short(record, 16), 0
    tags = sequence + (bases + 1) // 2 + bases
    if bases < 0 or cigar == _FIXED or tags > len(record):
        return False
    usual = -1 <= _signed(record, 4) < contigs and -1 <= _signed(record, 24) < contigs
    for at in range(_FIXED, cigar):
        usual &= (record[at] < 128) & ((record[at] == 0) | (at < cigar - 1))
    for at in range(cigar, sequence, 4):
        usual &= record[at] & 15 <= _LAST_OPERATION
        consumed += (_signed(record, at) >> 4 & 2**28 - 1) * (_READS_QUERY >> (record[at] & 15) & 1)
    if sequence > cigar and _signed(record, cigar) == bases << 4 | _SOFT_CLIP:
        for at in range(tags, len(record) - 1):  # the tag CG would hold the real CIGAR
            usual &= record[at] != ord("C") or record[at + 1] != ord("G")
    return usual and (
        consumed == bases or not bases or sequence == cigar or _short(record, 18) & UNMAPPED > 0
    )


@device_function
def _alignment(record: np.ndarray, names: Any, out: np.ndarray, at: int) -> int:
    start, cigar = _begin(out, at, 11), _FIXED + _wide(record[12])
    at = _position(out, start, 1, record[4:], _short(record, 18) & REVERSE, names)
    at = _integer(out, at, 2, _wide(record[13]))
    for place in range(cigar, cigar + 4 * _short(record, 16), 4):
        unit = _signed(record, place)
        stop = _integer(out, _integer(out, at + 2, 1, (unit & 15) + 1), 2, unit >> 4 & 2**28 - 1)
        out[at], out[at + 1], at = 3 << 3 | 2, stop - at - 2, stop
    return _end(out, start, at)


@device_function
def _bases(record: np.ndarray, out: np.ndarray, at: int) -> int:
    """The sequence and its qualities."""
    sequence, bases = _FIXED + _wide(record[12]) + 4 * _short(record, 16), _signed(record, 20)
    pairs, start = record[sequence : sequence + (bases + 1) // 2], _begin(out, at, 14)
    letters, qualities = out[start:], record[sequence + len(pairs) : sequence + len(pairs) + bases]
    for i in range(len(pairs)):
        letters[2 * i], letters[2 * i + 1] = _LETTERS[pairs[i] >> 4], _LETTERS[pairs[i] & 15]
    at, highest = _end(out, start, start + bases), np.uint8(0)
    if not bases or qualities[0] == 255:
        return at
    for i in range(bases):
        highest = max(highest, qualities[i])
    at = start = _begin(out, at, 15)
    if highest < 128:  # then a byte is its own varint
        return _end(out, start, _copy(qualities, out, at))
    for i in range(bases):
        at = _varint(out, at, _wide(qualities[i]))
    return _end(out, start, at)


@device_function
def _encode(record: np.ndarray, names: Any, out: np.ndarray, at: int) -> int:
    flag, start, stop = _short(record, 18), _begin(out, at, 4), _FIXED
    while record[stop]:
        stop += 1
    at = _end(out, start, _copy(record[_FIXED:stop], out, start))
    for i in range(len(_FLAG_BITS)):
        at = _integer(out, at, _FLAG_FIELDS[i], _wide(flag & _FLAG_BITS[i] > 0))
    at = _integer(out, at, 7, _signed(record, 32))
    at = _integer(out, _integer(out, at, 8, _wide(flag & (PAIRED | FIRST) == PAIRED)), 9, 1 + (flag & PAIRED))
    if not flag & UNMAPPED:
        at = _alignment(record, names, out, at)
    if flag & (PAIRED | MATE_UNMAPPED) == PAIRED and _signed(record, 24) >= 0:
        at = _position(out, at, 16, record[24:], flag & MATE_REVERSE, names)
    return _bases(record, out, at)


@kernel_no_alloc
def _transcode(data: np.ndarray, names: Any, out: np.ndarray, ends: np.ndarray) -> tuple[int, int, bool]:
    """Encode the whole records. Return their number, the bytes that they took, and whether to go on."""
    count = used = at = 0
    while used + 4 <= len(data):
        size = 4 + _signed(data, used)
        if not _FIXED <= size <= _LONGEST:
            return count, used, False
        if used + size > len(data):
            break
        if not _is_usual(data[used : used + size], len(names[1]) - 2):
            return count, used, False
        ends[count] = at = _encode(data[used : used + size], names, out, at)
        count, used = count + 1, used + size
    return count, used, True
