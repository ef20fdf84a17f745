"""TFRecord framing: a length, its checksum, a payload and its checksum, over and over."""

import io
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any

from google_crc32c import value as crc32c

from weald._errors import InputError

MAX_RECORD = 2**31 - 1  # protobuf's own limit
WINDOW_BITS = {"GZIP": 31, "ZLIB": 15}
_BLOCK = 1 << 16
_SMALL_BLOCK = 1 << 12
_LONG_RECORD = 1 << 15
_COMPRESSED_BLOCK = 1 << 15
_TRUSTED_LENGTH = 1 << 22
_CUT = "the file ends inside it, so the file is cut short"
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


def read_payloads(path: str, keep_open: bool = True) -> Iterator[bytes]:
    """Yield each record of one file, with both of its checksums verified.

    Without `keep_open` it is slower, but any number of files can be read side by side.
    """
    first = _File(path).read(12)
    compression = compression_of(first)
    # What passes through the buffer is copied twice, so long records get a small one.
    is_long = keep_open and not compression and int.from_bytes(first[:8], "little") > _LONG_RECORD
    block = _SMALL_BLOCK if is_long else _BLOCK
    file = io.FileIO(path) if keep_open else _File(path)
    read = io.BufferedReader(_Inflated(file, compression) if compression else file, block).read
    limit = MAX_RECORD if compression else min(MAX_RECORD, os.path.getsize(path))
    lengths: dict[bytes, int] = {}  # frame heads that have been verified
    checksum, count = _CHECKSUM.pack, 0
    try:
        while head := read(12):
            length = lengths.get(head) or _verify_length(head, limit, lengths)
            payload = read(length) if length <= _TRUSTED_LENGTH else _read_gradually(read, length)
            crc, stored = crc32c(payload), read(4)
            if stored != checksum(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF):
                raise _Damage(_CUT if len(stored) < 4 else "its checksum is wrong, so the file is damaged")
            yield payload
            count += 1
    except _Damage as damage:
        raise InputError(f"{path}: record {count + 1:,}: {damage}. Copy or make it again.") from None
    finally:
        file.close()


def _verify_length(head: bytes, limit: int, known: dict[bytes, int]) -> int:
    if len(head) < 12:
        raise _Damage(_CUT)
    if not starts_frame(head):
        raise _Damage("the checksum of its length is wrong, so the file is damaged or is not a TFRecord file")
    (length,) = _LENGTH.unpack_from(head)
    if length > limit:
        raise _Damage(f"it claims {length:,} bytes, more than there can be, so the file is cut or damaged")
    if len(known) < _KNOWN_LENGTHS:
        known[head] = length
    return length


def _read_gradually(read: Callable[[int], bytes], length: int) -> bytes:
    """Take memory only as the bytes really arrive."""
    sizes = (min(_TRUSTED_LENGTH, length - done) for done in range(0, length, _TRUSTED_LENGTH))
    return b"".join(takewhile(bool, map(read, sizes)))


class _File(io.RawIOBase):
    """A file that is open only while it is read."""

    def __init__(self, path: str) -> None:
        self._path, self._offset = os.path.abspath(path), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with io.FileIO(self._path) as file:
            file.seek(self._offset)
            count = file.readinto(buffer)
        self._offset += count
        return count


class _Inflated(io.RawIOBase):
    def __init__(self, file: io.RawIOBase, compression: str) -> None:
        blocks = iter(partial(file.read, _COMPRESSED_BLOCK), b"")
        self._blocks, self._rest = filter(None, _inflate(blocks, compression)), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._rest or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(block))
        buffer[:count], self._rest = block[:count], block[count:]
        return count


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
