"""A table in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from weald._files import StrPath
from weald._frames.kinds import TEXT, TYPE_NAMES
from weald._frames.schema import known_text, types_of
from weald._frames.storage import Source
from weald._frames.table_file import TableFile, open_table, read_block
from weald._frames.text.blocks import Block
from weald._frames.text.layout import find_column
from weald._frames.text.parsing import Parsed, cast_columns, needing_text, parse
from weald._frames.warnings import warn_of_stray_words, warn_of_total_row
from weald._frames.writing import write_frame

_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Frame:
    """Named, typed columns. `table` is the Arrow table, in which a missing cell is null.

    `metadata` maps a column's name to its `missing_value` and `distinct` count, where the file gave them.
    """

    table: pa.Table
    metadata: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    @property
    def schema(self) -> dict[str, str]:
        """Each column's type, as `detect_schema` gives it."""
        return {column.name: TYPE_NAMES[column.type.id] for column in self.table.schema}

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        """The column of that name, in any letter case."""
        return self.table.column(find_column("The frame", self.names, name))

    def __repr__(self) -> str:
        shown = [f"{name}: {kind}" for name, kind in list(self.schema.items())[:8]]
        more = ", ..." if self.shape[1] > len(shown) else ""
        return f"<Frame of {self.shape[0]:,} rows by {self.shape[1]:,} columns: {', '.join(shown)}{more}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """A pandas DataFrame. Where integers or booleans have gaps, they take pandas' nullable types."""
        import pandas

        nullable = {
            pa.int32(): pandas.Int32Dtype(),
            pa.int64(): pandas.Int64Dtype(),
            pa.bool_(): pandas.BooleanDtype(),
        }
        gaps = {column.type for column in self.table.columns if column.null_count}
        return self.table.to_pandas(types_mapper={t: nullable[t] for t in gaps & nullable.keys()}.get)

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.table)

    def write(
        self, path: StrPath, *, delimiter: str | None = None, header: bool = True, sidecar: bool = True
    ) -> None:
        """Write delimited text that reads back as this frame, with its types in a sidecar, `path`.mtd.

        The delimiter is a tab for a .tsv file and otherwise a comma. A .gz, .bz2 or .zst suffix compresses.
        """
        write_frame(path, self.table, list(self.schema.values()), self.metadata, delimiter, header, sidecar)


def read_frame(
    source: Source,
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    keep_empty_rows: bool | None = None,
    na_values: str | Sequence[str] | None = None,
    fill: bool | None = None,
    fill_value: str | float | None = None,
    names: Sequence[str] | None = None,
    schema: str | Sequence[str] | Mapping[str, str] | None = None,
    threads: int | None = None,
) -> Frame:
    """Read delimited text, an Excel workbook or Parquet.

    `source` is a file, a folder of parts, a URL, a stream, or "-" for standard input.
    What is left as None comes from the .mtd sidecar if there is one, or else from the file itself.

    Args:
        header: whether the first row names the columns.
        delimiter: any text. A space stands for any run of spaces and tabs.
        decimal: "." or ",".
        encoding: such as "cp1252".
        sheet: the sheet of a workbook that has several.
        skip_rows: the number of lines above the table.
        keep_empty_rows: whether a row of nothing but delimiters is a row of nulls.
        na_values: what stands for a missing cell, besides an empty one. By default NA, N/A, n/a and #N/A.
        fill: False makes a missing cell an error.
        fill_value: stored in missing cells, in place of null.
        names: the columns' names, for a file without a header.
        schema: a type for each column, one for all, or a mapping from some names to their types.
        threads: by default, as many as Arrow uses.
    """
    table = open_table(
        source,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        skip_rows=skip_rows,
        keep_empty_rows=keep_empty_rows,
        na_values=na_values,
        fill=fill,
        fill_value=fill_value,
        names=names,
        schema=schema,
    )
    frame = Frame(read_whole(table, threads), table.layout.metadata)
    if table.layout.numeric:
        warn_of_stray_words(table, list(frame.schema.values()))
        warn_of_total_row(table.name, frame.table.column(0))
    return frame


def read_whole(table: TableFile, threads: int | None = None) -> pa.Table:
    """Every row, with types as given or detected. One pass, unless a late value changes a column to text."""
    threads = threads or pa.cpu_count()
    as_text = frozenset(known_text(table.layout))
    given = [index for index, name in enumerate(table.layout.types) if name]

    def first_look(block: Block) -> tuple[Parsed, Block | None]:
        nonlocal as_text
        parsed = parse(block, as_text)
        as_text = as_text.union(np.flatnonzero(parsed.kinds & TEXT).tolist())
        return parsed, block if given else None

    def finish(parsed: Parsed, kept: Block | None, stale: bool, block: Block | None) -> pa.RecordBatch:
        block = kept or block
        if block and stale:
            columns = read_block(block, types, {i for i, name in enumerate(types) if name == "STRING"})
        else:
            columns = cast_columns(parsed, types, table.layout.decimal, block)
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    with ThreadPoolExecutor(threads) as pool:
        looks = deque(_in_order(pool, threads, first_look, zip(table.blocks())))
        table.check_rows(sum(parsed.rows for parsed, _ in looks))
        kinds = np.zeros(len(table.names), np.uint16)
        for parsed, _ in looks:
            kinds |= parsed.kinds
        types = types_of(table.layout, kinds)
        schema = table.arrow_schema(types)
        stale = [bool(needing_text(parsed, types)) for parsed, _ in looks]
        blocks = table.blocks() if any(stale) and not given else repeat(None)
        work = ((*looks.popleft(), is_stale, block) for is_stale, block in zip(stale, blocks, strict=False))
        return pa.Table.from_batches(_in_order(pool, threads, finish, work), schema)


def _in_order(
    pool: ThreadPoolExecutor, threads: int, work: Callable[..., _Result], calls: Iterable[tuple[Any, ...]]
) -> Iterator[_Result]:
    """Like `pool.map`, but reading `calls` only a little ahead."""
    running: deque[Future[_Result]] = deque()
    for arguments in calls:
        running.append(pool.submit(work, *arguments))
        if len(running) > 2 * threads:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
