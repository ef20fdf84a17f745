"""The content of a plain, gzip or BGZF file, piece by piece, from the start or from the middle."""

import gzip
import os
import re
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal

import deflate

from weald._errors import InputError
from weald._opening import BGZF_END, is_gzip, lacks_bgzf_end, raw_head

_BLOCK_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(..)", re.DOTALL)
_BLOCK_HEADER = 18
_LARGEST_BLOCK = 1 << 16
_PIECE = 1 << 18

ByteRange = tuple[int, bytes | bytearray]


class DamageError(Exception):
    """The file cannot be read past some point. The reader knows which line or record that is."""


@dataclass(frozen=True)
class Container:
    """A file on disk and how it is compressed."""

    path: str
    size: int
    compression: Literal["none", "gzip", "bgzf"]

    @classmethod
    def open(cls, path: str) -> "Container":
        """Tell the compression by content, and refuse BGZF that does not reach its end marker."""
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"{path}: is a folder or a pipe. Name a file on disk.")
        try:
            head, size = raw_head(path, _BLOCK_HEADER), os.path.getsize(path)
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
        if not _BLOCK_START.match(head):
            return cls(path, size, "gzip" if is_gzip(path) else "none")
        if lacks_bgzf_end(path):
            raise InputError(
                f"{path}: ends at byte {size:,} without the BGZF end marker, so it is probably truncated. "
                "Copy or download it again."
            )
        return cls(path, size, "bgzf")

    def pieces(self, start: int = 0, cut: int = 0) -> Generator[ByteRange, None, None]:
        """The content from byte `start` of the file to its end, each piece with its place in the file.

        BGZF begins at the first block at or after `start`. A piece lies wholly before `cut` or wholly
        after it, a block counting as being where it begins. Plain gzip has no places: all is at 0.
        """
        try:
            with open(self.path, "rb", buffering=_PIECE) as file:
                if self.compression == "bgzf":
                    yield from _blocks(file, _first_block(file, start))
                elif self.compression == "gzip":
                    yield from _inflated(file)
                else:
                    yield from _plain(file, start, cut)
        except OSError as error:
            raise DamageError(f"the file cannot be read ({error.strerror})") from None


def _plain(file: BinaryIO, place: int, cut: int) -> Iterator[ByteRange]:
    file.seek(place)
    while data := file.read(min(_PIECE, cut - place) if place < cut else _PIECE):
        yield place, data
        place += len(data)


def _inflated(file: BinaryIO) -> Iterator[ByteRange]:
    try:
        with gzip.open(file) as stream:
            while data := stream.read1(_PIECE):
                yield 0, data
    except EOFError:
        raise DamageError("the gzip data are truncated") from None
    except (gzip.BadGzipFile, zlib.error):
        raise DamageError("the gzip data are damaged") from None


def _first_block(file: BinaryIO, start: int) -> int:
    """Find a block by its ten fixed bytes. A chance match would fail its checksum, and so be refused.

    A block whose header is damaged is passed over here, but not by whoever reads the block before it.
    """
    file.seek(start)
    window = file.read(_LARGEST_BLOCK + _BLOCK_HEADER)
    found = _BLOCK_START.search(window)
    return start + (found.start() if found else len(window))


def _blocks(file: BinaryIO, place: int) -> Iterator[ByteRange]:
    file.seek(place)
    while head := file.read(_BLOCK_HEADER):
        found = _BLOCK_START.match(head)
        size = int.from_bytes(found[1], "little") + 1 if found else 0
        data = _inflate(head + file.read(size - _BLOCK_HEADER)) if size >= len(BGZF_END) else None
        if data is None:
            raise DamageError(f"the BGZF block at byte {place:,} is damaged")
        yield place, data
        place += size


def _inflate(block: bytes) -> bytearray | None:
    """A block's content, if its length and checksum are right. libdeflate works without the GIL."""
    length = int.from_bytes(block[-4:], "little")
    if length > _LARGEST_BLOCK:
        return None
    try:
        data = deflate.gzip_decompress(block, max(length, 1))
    except deflate.DeflateError:
        return None
    return data if len(data) == length else None
