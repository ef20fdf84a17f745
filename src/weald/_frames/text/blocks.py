"""Cutting a part into blocks of whole rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, NamedTuple

import pyarrow as pa
from pyarrow import csv

from weald._errors import InputError
from weald._frames.arrow import ArrowPart
from weald._frames.storage import AnyPart, Part, is_url
from weald._frames.text.cells import MAX_LINE, QuoteError, Row, split_rows
from weald._frames.text.head import not_utf8, too_long
from weald._frames.text.layout import Layout


class Span(NamedTuple):
    """Bytes of a part's text. A `stop` of None is the end."""

    part: AnyPart
    start: int
    stop: int | None = None


@dataclass(frozen=True)
class TextBlock:
    """Whole rows, ending in a line break, from byte `offset` of a part."""

    part: Part
    offset: int
    data: bytes
    layout: Layout

    def rows(self) -> Iterator[Row]:
        """The rows of data, each checked and cut to the table's columns."""
        layout, count = self.layout, len(self.layout.names)
        try:
            for row in split_rows(self.data.decode(), layout.delimiter):
                if not any(map(str.strip, row.cells)) and not (layout.keep_empty_rows and row.cells):
                    continue
                if len(row.cells) < count or any(map(str.strip, row.cells[count:])):
                    raise self._ragged(row)
                del row.cells[count:]
                yield row
        except UnicodeDecodeError as error:
            raise not_utf8(self.part, self.offset + error.start) from None
        except QuoteError as error:
            raise InputError(error.message(self.part.name, self.part.line_at(self.offset))) from None

    def place(self, row: int, column: int | None = None) -> str:
        """The file, line and column of a cell, for a message."""
        line = self.part.line_at(self.offset) + next(islice(self.rows(), row, None)).line
        where = f"{self.part.name}, line {line}"
        return where if column is None else f"{where}, column {column + 1} ({self.layout.names[column]!r})"

    def line_at(self, offset: int) -> str:
        return f"{self.part.name}, line {self.part.line_at(self.offset + offset):,}"

    def size(self) -> tuple[int, int]:
        """About how many rows and bytes it has."""
        return self.data.count(b"\n") or self.data.count(b"\r"), len(self.data)

    def _ragged(self, row: Row) -> InputError:
        count, found = len(self.layout.names), len(row.cells)
        line = self.part.line_at(self.offset) + row.line
        remedy = (
            "Leave a missing cell empty or write NA"
            if found < count
            else "Put quotes around a cell that holds the delimiter"
        )
        return InputError(
            f"{self.part.name}, line {line}, column {min(found, count) + 1}: "
            f"expected {count} cells, found {found}. {remedy}. If the table's start or its delimiter "
            f"({self.layout.delimiter!r}) was mistaken, give --skip-rows or --delimiter."
        )


@dataclass(frozen=True)
class ArrowBlock:
    """Rows of a part that is no text, after its first `offset`."""

    part: ArrowPart
    offset: int
    batch: pa.RecordBatch
    layout: Layout

    @cached_property
    def data(self) -> bytes:
        """As text, for the kernels that read genotypes."""
        text = pa.BufferOutputStream()
        csv.write_csv(self.batch, text, csv.WriteOptions(include_header=False, delimiter="\t"))
        return text.getvalue().to_pybytes()

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.part.name}, row {self.offset + row + 1}"
        return where if column is None else f"{where}, column {column + 1} ({self.layout.names[column]!r})"

    def line_at(self, offset: int) -> str:
        return self.place(self.data.count(b"\n", 0, offset))

    def size(self) -> tuple[int, int]:
        return len(self.batch), self.batch.nbytes


Block = TextBlock | ArrowBlock


def cut_blocks(span: Span, layout: Layout, size: int) -> Iterator[Block]:
    """Blocks of about `size` bytes. The cuts depend only on where the span starts."""
    offset, pending, wanted = span.start, b"", size
    if isinstance(span.part, ArrowPart):
        for batch in filter(len, span.part.batches(max(size // (8 * layout.width), 1))):
            yield ArrowBlock(span.part, offset, batch, layout)
            offset += len(batch)
        return
    can_look_ahead = span.part.seekable and not is_url(span.part.location)
    with span.part.open(offset) as file:
        while True:
            left = wanted if span.stop is None else min(wanted, span.stop - offset)
            if can_look_ahead and not pending and left == wanted:
                left = wanted = _whole_lines_in(file, wanted)  # so the block is neither cut nor joined
            data = pending + file.read(left - len(pending))
            if len(data) < wanted:
                if data:
                    yield TextBlock(span.part, offset, data if data.endswith(b"\n") else data + b"\n", layout)
                return
            if end := _end_of_rows(data, layout.delimiter):
                yield TextBlock(span.part, offset, data[:end], layout)
                offset, pending, wanted = offset + end, data[end:], max(size, len(data) - end + 1)
            elif len(data) <= MAX_LINE:
                pending, wanted = data, min(2 * wanted, MAX_LINE + 1)
            elif end := _end_of_lines(data):
                yield TextBlock(span.part, offset, data[:end], layout)  # which reports its open quote
                return
            else:
                raise too_long(span.part, span.part.line_at(offset))


def _whole_lines_in(file: IO[bytes], size: int) -> int:
    """How many of the next `size` bytes to read so as to stop at a line's end, if one is near."""
    start, reach = file.tell(), size // 64
    file.seek(start + size - reach)
    tail = file.read(reach)
    file.seek(start)
    end = tail.rfind(b"\n") + 1
    return size - reach + end if end and len(tail) == reach else size


def _end_of_lines(data: bytes) -> int:
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1


def _end_of_rows(data: bytes, delimiter: str) -> int:
    """The end of the last line that is not inside quotes, or 0."""
    mark = delimiter.encode()
    end = _end_of_lines(data)
    if b'"' not in data:
        return end
    while end:
        start = _outside_quotes(data, end, mark)
        if data.find(b'"', start, end) < 0:
            return end
        length = 0
        try:
            for row in split_rows(data[start:end].decode("latin-1"), mark.decode("latin-1")):
                length = row.end
        except QuoteError as error:
            if not error.at_end:
                return end  # The block's reader will report it.
        if length:
            return start + length
        end = _end_of_lines(data[:start])
    return 0


def _outside_quotes(data: bytes, end: int, delimiter: bytes) -> int:
    """A place before `end` that cannot be inside quotes, found without reading from the start.

    An odd run of quotes that follows other text either closes a cell or is a plain character, as in 5".
    """
    while (stop := data.rfind(b'"', 0, end) + 1) > 0:
        end = stop - 1
        while end and data[end - 1] == ord('"'):
            end -= 1
        if end and (stop - end) % 2 and data[end - 1] not in b" \t\r\n" + delimiter:
            return stop
    return 0
