"""TFRecord framing: a length, its checksum, a payload and its checksum, over and over."""

import os
import struct
import zlib
from collections.abc import Iterator

from google_crc32c import value as crc32c

from weald._errors import InputError

MAX_RECORD = 2**31 - 1  # protobuf's own limit
WINDOW_BITS = {"GZIP": 31, "ZLIB": 15}
_BLOCK = 1 << 18
_COMPRESSED_BLOCK = 1 << 15
_KNOWN_LENGTHS = 1 << 14
_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


class _Damage(Exception):
    pass


def masked_crc(data: bytes) -> int:
    crc = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payload: bytes) -> bytes:
    length = _LENGTH.pack(len(payload))
    return b"".join(
        (length, _CHECKSUM.pack(masked_crc(length)), payload, _CHECKSUM.pack(masked_crc(payload)))
    )


def starts_frame(head: bytes) -> bool:
    return head[8:12] == _CHECKSUM.pack(masked_crc(head[:8]))


def compression_of(head: bytes) -> str:
    """Tell from a file's first 12 bytes. Plain comes first, since a length can look like either magic."""
    if starts_frame(head):
        return ""
    if head.startswith(b"\x1f\x8b"):
        return "GZIP"
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2], "big") % 31 == 0
    return "ZLIB" if is_zlib else ""


def read_payloads(path: str) -> Iterator[bytes]:
    """Yield each record of one file, with both of its checksums verified."""
    lengths: dict[bytes, int] = {}  # frame heads that have been verified
    checksum_at = _CHECKSUM.unpack_from
    count, data, at, needed = 0, b"", 0, 12
    compression = compression_of(next(_blocks(path, 12), b""))
    blocks = _inflate(_blocks(path, _COMPRESSED_BLOCK), compression) if compression else _blocks(path, _BLOCK)
    limit = MAX_RECORD if compression else min(MAX_RECORD, os.path.getsize(path))
    try:
        while data := _gather(data[at:], blocks, needed):
            at, size, needed = 0, len(data), 12
            while at + 12 <= size:
                head = data[at : at + 12]
                length = lengths.get(head) or _verify_length(head, limit, lengths)
                end = at + 12 + length
                if end + 4 > size:
                    needed = length + 16
                    break
                payload = data[at + 12 : end]
                crc = crc32c(payload)
                if ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF != checksum_at(data, end)[0]:
                    raise _Damage("its checksum is wrong, so the file is damaged")
                yield payload
                count += 1
                at = end + 4
    except _Damage as damage:
        raise InputError(f"{path}: record {count + 1:,}: {damage}. Copy or make it again.") from None


def _verify_length(head: bytes, limit: int, known: dict[bytes, int]) -> int:
    if not starts_frame(head):
        raise _Damage("the checksum of its length is wrong, so the file is damaged or is not a TFRecord file")
    (length,) = _LENGTH.unpack_from(head)
    if length > limit:
        raise _Damage(f"it claims {length:,} bytes, more than there can be, so the file is cut or damaged")
    if len(known) < _KNOWN_LENGTHS:
        known[head] = length
    return length


def _gather(rest: bytes, blocks: Iterator[bytes], needed: int) -> bytes:
    """Extend `rest` to at least `needed` bytes. Memory grows only as the bytes really arrive."""
    pieces, size = [rest], len(rest)
    for block in blocks:
        pieces.append(block)
        size += len(block)
        if size >= needed:
            return b"".join(pieces)
    if size:
        raise _Damage("the file ends inside it, so the file is cut short")
    return b""


def _blocks(path: str, size: int) -> Iterator[bytes]:
    """The file is open only while a block is read, so any number of shards can be read side by side."""
    for offset in range(0, os.path.getsize(path), size):
        with open(path, "rb", buffering=0) as file:
            file.seek(offset)
            block = file.read(size)
        yield block


def _inflate(blocks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    """Decompress one stream, or several in a row."""
    pending = b""
    while pending := pending or next(blocks, b""):
        stream = zlib.decompressobj(WINDOW_BITS[compression])
        while not stream.eof:
            pending = pending or next(blocks, b"")
            try:
                block = stream.decompress(pending, _BLOCK)
            except zlib.error as error:
                raise _Damage(f"the {compression} data is damaged at or after it ({error})") from None
            if not (block or pending or stream.eof):
                raise _Damage(f"the {compression} data ends early, so the file is cut short")
            yield block
            pending = stream.unused_data if stream.eof else stream.unconsumed_tail
