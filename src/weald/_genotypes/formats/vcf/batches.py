"""Cutting a file into parts, and a part into batches of whole records that fit the processor's cache."""

import struct
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from weald._genotypes.formats.vcf.bgzf import Container, DamageError
from weald._genotypes.formats.vcf.header import COLUMNS, Header
from weald._genotypes.formats.vcf.index import Span, merged
from weald._genotypes.formats.vcf.vectors import word
from weald._jit import kernel_no_alloc
from weald._memory import advise_size, format_size

LONGEST_RECORD = 1 << 30
_USUAL_RECORD = 8 << 20  # a longer one is measured before it is held
_RECORD_COPIES = 3  # that reading holds at worst
PADDING = 256  # kernels load whole vectors, so they read this far past a batch's end
_BEFORE_LINE = 1 << 17  # bytes of BGZF that surely hold the block with the newline before a line
_LENGTHS = struct.Struct("<II")


class Part(NamedTuple):
    """A range of the file's bytes. It owns each line whose preceding newline it holds.

    In BCF its records begin `skip` bytes into the block at `start`, and end `keep` into that at `stop`.
    """

    start: int
    stop: int
    skip: int = 0
    keep: int = 0


@dataclass(frozen=True)
class Batch:
    """Whole records in `data[:size]`, valid until the next batch is asked for.

    They begin `offset` uncompressed bytes after the start of their part.
    """

    data: np.ndarray
    size: int
    offset: int


class RecordError(Exception):
    """The record that begins `offset` uncompressed bytes after the start of its part is wrong."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.offset = offset


class _Buffer:
    """One allocation serves every batch of a part, so its pages stay mapped and cached."""

    def __init__(self, capacity: int) -> None:
        self.data = np.empty(capacity + PADDING, np.uint8)
        self.size = self.offset = 0

    def append(self, piece: bytes | bytearray) -> None:
        size = self.size + len(piece)
        if size + PADDING > len(self.data):
            self.data = np.concatenate([self.data[: self.size], np.empty(size + PADDING, np.uint8)])
        self.data.data[self.size : size] = piece
        self.size = size

    def release(self, size: int) -> Iterator[Batch]:
        if size:
            yield Batch(self.data, size, self.offset)
            self.data[: self.size - size] = self.data[size : self.size]
            self.size -= size
            self.offset += size


def split(container: Container, header: Header, part_bytes: int) -> list[Part]:
    """The parts of a VCF. Plain gzip cannot be entered in the middle."""
    if container.compression == "gzip":
        return [Part(0, container.size, header.size)]
    return _text_parts(header, 0, container.size, part_bytes)


def split_binary(
    container: Container, header: Header, part_bytes: int, find: Callable[[bytearray], int | None]
) -> list[Part]:
    """Nothing marks where a BCF record begins, so `find` looks for one in some content.

    It cannot cause a misread, since the part before is refused unless a record ends just there.
    """
    cuts = range(header.end + part_bytes, container.size, part_bytes)
    found = [
        _record_after(container, cut, part_bytes, find) for cut in cuts if container.compression == "bgzf"
    ]
    edges = [(0, header.size), *filter(None, found), (container.size, 0)]
    return [Part(start, stop, skip, keep) for (start, skip), (stop, keep) in pairwise(edges)]


def _record_after(
    container: Container, cut: int, reach: int, find: Callable[[bytearray], int | None]
) -> tuple[int, int] | None:
    """The block in which some record begins, less than `reach` past `cut`, and how far into its content."""
    content, blocks, searched = bytearray(), [], 0
    with suppress(DamageError), closing(container.pieces(cut)) as pieces:
        for place, piece in pieces:
            if place >= cut + reach or len(content) > 4 * _USUAL_RECORD:
                break
            blocks.append((place, len(content)))
            content += piece
            if len(content) > 2 * searched:
                if (at := find(content)) is not None:
                    return max((place, at - before) for place, before in blocks if before <= at)
                searched = len(content)
    return None


def split_spans(header: Header, spans: list[Span], part_bytes: int) -> list[Part]:
    """Parts that hold an index's spans of virtual offsets, and no record twice."""
    if header.binary:
        return [Part(start >> 16, stop >> 16, start & 0xFFFF, stop & 0xFFFF) for start, stop in spans]
    starts = ((start >> 16) - _BEFORE_LINE for start, _ in spans)
    ranges = merged(
        (start if start > header.end else 0, (stop >> 16) + 1)
        for start, (_, stop) in zip(starts, spans, strict=True)
    )
    return [part for start, stop in ranges for part in _text_parts(header, start, stop, part_bytes)]


def _text_parts(header: Header, start: int, stop: int, part_bytes: int) -> list[Part]:
    cuts = [start, *range(max(start, header.end) + part_bytes, stop, part_bytes), stop]
    return list(map(Part, cuts[:-1], cuts[1:]))


def text_batches(
    container: Container, header: Header, part: Part, batch_bytes: int, memory: int | None = None
) -> Iterator[Batch]:
    """The part's lines, each with its newline."""
    buffer, whole, measured = _Buffer(2 * batch_bytes), 0, False
    for skipped, piece in _owned_text(container, header, part):
        buffer.offset += skipped
        if last := piece.rfind(b"\n") + 1:
            whole = buffer.size + last
        buffer.append(piece)
        if buffer.size - whole > min(_USUAL_RECORD, LONGEST_RECORD) and not measured:
            _check_length(*_longest_line(container, header, part), memory)
            measured = True
        if buffer.size >= batch_bytes:
            yield from buffer.release(whole)
            whole = 0
    if buffer.size > whole:
        _check_unended(buffer.data[whole : buffer.size].tobytes(), buffer.offset + whole)
        buffer.append(b"\n")
    yield from buffer.release(buffer.size)


def _longest_line(container: Container, header: Header, part: Part) -> tuple[int, int]:
    """The offset and the length of the part's longest line, found without holding it."""
    offset = start = 0
    longest = (0, 0)
    for skipped, piece in _owned_text(container, header, part):
        offset, start = offset + skipped, start + skipped
        first = piece.find(b"\n")
        longest = max(longest, (offset + (len(piece) if first < 0 else first) - start, start))
        if longest[0] > LONGEST_RECORD:
            break
        if first >= 0:  # the lines that lie wholly in one piece are short
            start = offset + piece.rfind(b"\n") + 1
        offset += len(piece)
    longest = max(longest, (offset - start, start))
    return longest[1], longest[0]


def _check_length(offset: int, length: int, memory: int | None) -> None:
    if length > LONGEST_RECORD:
        raise RecordError(offset, "the record is over 1 GiB long, so it is probably damaged.")
    if memory is not None and length > _USUAL_RECORD and _RECORD_COPIES * length > memory:
        raise RecordError(
            offset,
            f"the record is {format_size(length)} long, which is more than the memory has room for. Unless "
            f"it is damaged, raise --memory by {advise_size(3 * (_RECORD_COPIES * length - memory))}.",
        )


def _owned_text(container: Container, header: Header, part: Part) -> Iterator[tuple[int, bytes | bytearray]]:
    """The part's lines in pieces, each after the number of bytes that were passed over to reach it."""
    begun, header_left = False, header.size
    for place, piece in container.pieces(part.start, part.stop):
        if place >= part.stop:
            if not begun:
                return
            if end := piece.find(b"\n") + 1:
                yield 0, piece[:end]
                return
        if begun:
            yield 0, piece
            continue
        if part.start == 0:
            skipped = min(header_left, len(piece))
            header_left -= skipped
            begun = header_left == 0
        else:
            skipped = piece.find(b"\n") + 1 or len(piece)
            begun = b"\n" in piece
        yield skipped, piece[skipped:]


def _check_unended(line: bytes, offset: int) -> None:
    """Editors drop the last newline, but so does a cut, which could turn 0/1 into a valid haploid 0."""
    columns = line.split(b"\t")
    if len(columns) <= len(COLUMNS) or line[-1:].isspace() or len(columns[-1]) >= len(columns[-2]):
        return
    if b":" not in columns[-1] or b"DS" in columns[len(COLUMNS) - 1].split(b":"):
        raise RecordError(
            offset,
            "the file seems truncated in the middle of this line. If it is whole, end it with a newline.",
        )


def binary_batches(
    container: Container, part: Part, batch_bytes: int, memory: int | None = None
) -> Iterator[Batch]:
    """A BCF file's records. Memory is taken as bytes arrive, never on the word of a length field."""
    buffer = _Buffer(2 * batch_bytes)
    for place, piece in container.pieces(part.start):
        if place > part.stop:
            break
        piece = piece[: part.keep] if place == part.stop else piece
        skipped = min(max(part.skip - buffer.offset, 0), len(piece))
        buffer.offset += skipped
        buffer.append(piece[skipped:] if skipped else piece)
        if buffer.size >= batch_bytes:
            yield from buffer.release(_whole_records(buffer, memory))
    yield from buffer.release(_whole_records(buffer, None))
    if buffer.size:
        raise RecordError(
            buffer.offset, "the file is truncated inside this record. Copy or download it again."
        )


def _whole_records(buffer: _Buffer, memory: int | None) -> int:
    at, length = _pass_records(buffer.data, buffer.size)
    _check_length(buffer.offset + at, length, memory)
    return at


@kernel_no_alloc
def _pass_records(data: np.ndarray, size: int) -> tuple[int, int]:
    """Where the first record that is not all there begins, and its length if that is known."""
    at = 0
    while at + 8 <= size:
        length = 8 + word(data, at) + word(data, at + 4)
        if at + length > size:
            return at, length
        at += length
    return at, 0


def place_of(container: Container, header: Header, part: Part, offset: int | None) -> str:
    """Name the line or record at an offset in a part or, with no offset, where the file's damage begins.

    Parts do not know how many lines come before them, so this reads from the start of the file.
    """
    content = _content_before(container, part, offset)
    if not header.binary:
        lines = sum(piece.count(b"\n") for piece in content)
        return f"line {lines + 1:,}"
    records, pending, at = 0, bytearray(), header.size
    for piece in content:
        pending += piece
        while at + _LENGTHS.size <= len(pending):
            at += _LENGTHS.size + sum(_LENGTHS.unpack_from(pending, at))
            records += 1
        passed = min(at, len(pending))
        del pending[:passed]
        at -= passed
    return f"record {records + (at == 0):,}"


def _content_before(container: Container, part: Part, offset: int | None) -> Iterator[bytes | bytearray]:
    with suppress(DamageError):
        for place, piece in container.pieces(0, part.start):
            if offset is not None and place >= part.start:
                if offset <= len(piece):
                    yield piece[:offset]
                    return
                offset -= len(piece)
            yield piece
