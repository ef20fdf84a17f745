"""Columns that have their types already: those of a Parquet file, or of a table in memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError

_UNNAMED = "__index_level_0__"


def is_parquet(head: bytes) -> bool:
    """A table of text could start with those four letters too, but not go on with a control character."""
    return head.startswith(b"PAR1") and head[4:5] < b" " and head[4:5] not in b"\t\r\n"


@dataclass(eq=False)
class ArrowPart:
    """`content` is a table, or opens the Parquet file at `location`."""

    name: str
    content: pa.Table | Callable[[], AbstractContextManager[IO[bytes]]]
    location: str = ""
    has_index: bool = False
    """Whether the first column was a pandas index with a name. It is known once a batch has been read."""

    def schema(self) -> pa.Schema:
        return next(self.batches(1)).schema

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        """An empty batch, and then batches of at most so many `rows`."""
        if isinstance(self.content, pa.Table):
            yield from self._plain(self.content.schema, self.content.to_batches(rows))
            return
        from pyarrow.parquet import ParquetFile

        with self.content() as file:
            try:
                source = ParquetFile(file)
                yield from self._plain(source.schema_arrow, source.iter_batches(rows, use_threads=False))
            except (pa.ArrowException, OSError) as error:
                if getattr(error, "errno", None):
                    raise
                raise InputError(
                    f"{self.name}: the Parquet file is damaged or cut short ({error}). Copy it again."
                ) from None

    def _plain(self, stored: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """An index that pandas stored comes first. Unnamed numbers are what is left of row numbers."""
        index = (stored.pandas_metadata or {}).get("index_columns", [])
        kept = [at for at, f in enumerate(stored) if f.name != _UNNAMED or not pa.types.is_integer(f.type)]
        kept.sort(key=lambda at: stored.field(at).name not in index)
        names = [stored.field(at).name.replace(_UNNAMED, "").strip() for at in kept]
        # Evenly spaced numbers, such as the IDs 1 to n, are stored only as a range.
        ranges = [each for each in index if isinstance(each, dict) and each["name"] not in (None, *names)]
        self.has_index, done = bool(ranges or set(names[:1]) & set(map(str, index))), 0
        empty = pa.record_batch([pa.nulls(0, kind) for kind in stored.types], stored.names)
        for batch in chain([empty], batches):
            rows, done = np.arange(done, done + len(batch)), done + len(batch)
            columns = [pa.array(each["start"] + each["step"] * rows) for each in ranges]
            columns += map(self._typed, names, batch.select(kept).columns)
            yield pa.record_batch(columns, [*(str(each["name"]) for each in ranges), *names])

    def _typed(self, name: str, column: pa.Array) -> pa.Array:
        """As one of the types that Weald detects in text."""
        kind = column.type
        try:
            if kind in (pa.int32(), pa.float64(), pa.bool_(), pa.null()):
                return column
            if pa.types.is_integer(kind):
                return column.cast(pa.int32() if kind.bit_width < 32 else pa.int64())
            if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
                return text_of(column).cast(pa.float64())  # so that 0.1 in 32 bits stays 0.1
            return text_of(column)
        except pa.ArrowException:
            raise InputError(
                f"{self.name}: the column {name!r} holds {kind}, and not numbers or text. Leave it out."
            ) from None


def text_of(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary.cast(pa.string()).take(column.indices)
    if (
        column.type == pa.float64()
    ):  # one gap makes pandas hold IDs as floats, and a long one needs its digits
        values = np.abs(column.to_numpy(zero_copy_only=False))
        is_long = (values > 1e9) & (values < 2**53) & (values == np.floor(values))
        digits = pc.if_else(is_long, column, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, column.cast(pa.string()))
    return column.cast(pa.string())
