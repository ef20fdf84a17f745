"""An open table: a small description that reads itself, batch by batch, anywhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from weald._errors import InputError
from weald._frames.arrow import ArrowPart
from weald._frames.kinds import ARROW_TYPES
from weald._frames.options import Options, gather_options
from weald._frames.storage import AnyPart, Source, find_parts, is_url
from weald._frames.text.blocks import Block, Span, cut_blocks
from weald._frames.text.head import read_head
from weald._frames.text.layout import Layout, arrow_layout, data_start, find_column, find_layout
from weald._frames.text.parsing import cast_columns, needing_text, parse


@dataclass(frozen=True)
class Batch:
    """Consecutive rows."""

    table: pa.Table
    block: Block

    def place(self, row: int, column: int | None = None) -> str:
        """The file, line and column of a cell, for a message. It reads the file again."""
        return self.block.place(row, column)


@dataclass(frozen=True)
class TableFile:
    """A table, or a run of its rows. It holds no handle and no data, so it can be sent to a worker."""

    name: str
    layout: Layout
    spans: tuple[Span, ...]
    block_size: int
    expected_rows: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def files(self) -> list[str]:
        """The local paths that a worker must be able to read."""
        return [span.part.location for span in self.spans if not is_url(span.part.location)]

    @property
    def is_text(self) -> bool:
        """Whether its numbers were typed or saved as text, and so may have any decimal mark."""
        part = self.spans[0].part
        return not isinstance(part, ArrowPart) and part.sheet is None

    def find(self, name: str) -> int:
        """The index of a column, named in any letter case. An unknown name is an error."""
        return find_column(self.name, self.names, name)

    def place(self, row: int, column: int) -> str:
        """The file, line and column of a cell, for a message. It reads the file again."""
        for batch in self.batches():
            if row < batch.table.num_rows:
                return batch.place(row, column)
            row -= batch.table.num_rows
        return self.name

    def partitions(self, count: int) -> list["TableFile"]:
        """At most `count` runs of rows, in order. A compressed file is not divided."""
        if count == 1:
            return [self]
        pieces = [piece for span in self.spans for piece in self._pieces(span)]
        count = min(count, len(pieces))
        runs = [pieces[len(pieces) * i // count : len(pieces) * (i + 1) // count] for i in range(count)]
        return [replace(self, spans=_merged(run), expected_rows=None) for run in runs]

    def blocks(self) -> Iterator[Block]:
        for span in self.spans:
            yield from cut_blocks(span, self.layout, self.block_size)

    def batches(self, types: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows, a few megabytes at a time, as `types` (one name a column), or else all as text."""
        types = types or ["STRING"] * len(self.names)
        schema, rows = self.arrow_schema(types), 0
        as_text = {index for index, name in enumerate(types) if name == "STRING"}
        for block in self.blocks():
            columns = read_block(block, types, as_text)
            rows += len(columns[0])
            if len(columns[0]):
                yield Batch(pa.Table.from_arrays(columns, schema=schema), block)
        self.check_rows(rows)

    def arrow_schema(self, types: Sequence[str]) -> pa.Schema:
        return pa.schema(zip(self.names, (ARROW_TYPES[name] for name in types), strict=True))

    def check_rows(self, rows: int) -> None:
        if self.expected_rows not in (None, rows):
            raise InputError(
                f"{self.name}: {rows:,} rows, but the .mtd sidecar says {self.expected_rows:,}. "
                "Check that the data are whole, or correct the sidecar."
            )

    def _pieces(self, span: Span) -> list[Span]:
        if isinstance(span.part, ArrowPart) or not span.part.seekable:
            return [span]
        starts = [block.offset for block in cut_blocks(span, self.layout, self.block_size)] or [span.start]
        return [Span(span.part, a, b) for a, b in zip(starts, [*starts[1:], span.stop], strict=True)]


def open_table(source: Source, **options: Any) -> TableFile:
    """Settle how `source` is laid out, from its first lines. The options are those of `read_frame`."""
    settled = gather_options(source, options)
    return lay_out(*find_parts(source, settled.encoding, settled.sheet), settled)


def lay_out(name: str, parts: list[AnyPart], options: Options) -> TableFile:
    """Open parts that have been found already. A stream can be found only once."""
    first, layout, start = _first_filled(parts, options)
    later = parts[parts.index(first) + 1 :]
    spans = Span(first, start), *(Span(part, data_start(part, layout, first)) for part in later)
    # Each column of each block has a fixed cost, so a wide table gets blocks of hundreds of rows.
    block_size = min(max(2 << 20, 3072 * layout.width), 256 << 20)
    return TableFile(name, layout, spans, block_size, options.rows)


def _first_filled(parts: list[AnyPart], options: Options) -> tuple[AnyPart, Layout, int]:
    """The first part that holds anything, its layout, and where its data start."""
    for part in parts:
        if isinstance(part, ArrowPart):
            return part, arrow_layout(part, options), 0
        if (head := read_head(part, options.skip_rows or 0)).text.strip():
            break
    if head.part.sheet is not None:  # what was said of text is meant for a run's other files
        options = replace(options, delimiter="\t", decimal=None)
    return head.part, *find_layout(head, options)


def read_block(block: Block, types: Sequence[str], as_text: set[int]) -> list[pa.Array]:
    """A block's columns as `types`, of which those `as_text` are STRING."""
    parsed = parse(block, as_text)
    if again := needing_text(parsed, types):
        parsed = parse(block, as_text.union(again))
    return cast_columns(parsed, types, block.layout.decimal, block)


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    merged: list[Span] = []
    for span in spans:
        if merged and merged[-1].part == span.part:
            span = span._replace(start=merged.pop().start)
        merged.append(span)
    return tuple(merged)
