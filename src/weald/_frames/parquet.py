"""A Parquet file as tab-separated text, so that it meets the same rules as any table."""

from typing import IO

import pyarrow as pa
import pyarrow.csv

from weald._errors import InputError

_UNNAMED_INDEX = "__index_level_0__"
_CELLS_AT_ONCE = 1 << 20


def is_parquet(head: bytes) -> bool:
    """A table of text could start with those four letters too, but not go on with a control character."""
    return head.startswith(b"PAR1") and head[4:5] < b" " and head[4:5] not in b"\t\r\n"


def write_parquet(name: str, file: IO[bytes], target: IO[bytes]) -> tuple[str, ...]:
    """Write the text, and give each column's type. An index that pandas stored comes first."""
    from pyarrow.parquet import ParquetFile

    try:
        source = ParquetFile(file)
        stored = source.schema_arrow
        index = [
            each for each in (stored.pandas_metadata or {}).get("index_columns", []) if each in stored.names
        ]
        order = sorted(range(len(stored)), key=lambda at: stored.names[at] not in index)
        # Unnamed numbers are what is left of row numbers after some rows were dropped.
        order = [
            at
            for at in order
            if stored.names[at] != _UNNAMED_INDEX or not pa.types.is_integer(stored.types[at])
        ]
        types = tuple(_type_name(name, stored.field(at)) for at in order)
        names = ["" if stored.names[at] == _UNNAMED_INDEX else stored.names[at] for at in order]
        written = [
            pa.string() if kind == "STRING" else stored.types[at]
            for at, kind in zip(order, types, strict=True)
        ]
        schema = pa.schema(zip(names, written, strict=True))
        with pyarrow.csv.CSVWriter(
            target, schema, write_options=pyarrow.csv.WriteOptions(delimiter="\t")
        ) as writer:
            for batch in source.iter_batches(
                max(_CELLS_AT_ONCE // max(len(stored), 1), 256), use_threads=False
            ):
                writer.write_batch(batch.select(order).rename_columns(names).cast(schema))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(
            f"{name}: the Parquet file is damaged or cut short ({error}). Copy it again."
        ) from None
    return types


def _type_name(name: str, field: pa.Field) -> str:
    types, kind = pa.types, field.type
    if types.is_nested(kind):
        raise InputError(
            f"{name}: the column {field.name!r} holds {kind}, and not numbers or text. Leave it out."
        )
    if types.is_integer(kind):
        return "INT32" if kind.bit_width < 32 or kind == pa.int32() else "INT64"
    if types.is_floating(kind) or types.is_decimal(kind):
        return "FP64"
    return "BOOLEAN" if types.is_boolean(kind) else "UNKNOWN" if types.is_null(kind) else "STRING"
