"""One view of the columns of an array, or of a pandas, Polars or Arrow table."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._frames.arrow import text_of
from weald._frames.text.head import ID_NAMES, plain_name


class Cells(Protocol):
    """`is_text` marks the columns that hold categories."""

    names: Sequence[str]
    is_text: np.ndarray
    rows: int

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        """A new float64 array with one row a column, and NaN for a missing cell."""

    def text(self, column: int) -> pa.ChunkedArray: ...


class ArrayCells:
    def __init__(
        self, array: np.ndarray, names: Sequence[str] | None = None, is_text: np.ndarray | None = None
    ) -> None:
        self._array, self.rows = array, len(array)
        self.names = [f"x{i}" for i in range(array.shape[1])] if names is None else names
        self.is_text = np.zeros(array.shape[1], bool) if is_text is None else is_text

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        block = np.empty((len(columns), self.rows))
        first, last = columns[0], columns[-1]
        chosen = slice(first, last + 1) if (np.diff(columns) == 1).all() else columns
        for start in range(0, self.rows, 2048):  # turned in strips that stay in the cache
            block[:, start : start + 2048] = self._array[start : start + 2048, chosen].T
        return block

    def text(self, column: int) -> pa.ChunkedArray:
        return as_text(pa.chunked_array([pa.array(self._array[:, column], from_pandas=True)]))


class ArrowCells:
    def __init__(self, table: pa.Table) -> None:
        self._table, self.names, self.rows = table, table.column_names, table.num_rows
        self.is_text = np.array([_holds_text(field) for field in table.schema], bool)

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        block = np.empty((len(columns), self.rows))
        for row, column in zip(block, columns.tolist(), strict=True):
            try:
                row[:] = as_numbers(self._table[column])
            except pa.ArrowInvalid as error:
                raise InputError(
                    f"The column {self.names[column]!r} held numbers in training, but not here. {error}."
                ) from None
        return block

    def text(self, column: int) -> pa.ChunkedArray:
        return as_text(self._table[column])


def is_frame(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", "rc")) == 2


def frame_cells(frame: Any) -> Cells:
    """The cells of anything that `is_frame`."""
    if _is_pandas(frame) and all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(frame.dtypes)):
        return ArrayCells(frame.to_numpy(), _distinct([str(name) for name in frame.columns]))
    return ArrowCells(as_arrow(frame))


def as_arrow(frame: Any) -> pa.Table:
    if not _is_pandas(frame):
        table = pa.table(frame)
        _distinct(table.column_names)
        return table
    columns = {}
    for name, (_, column) in zip(
        _distinct([str(name) for name in frame.columns]), frame.items(), strict=True
    ):
        try:
            columns[name] = pa.array(column)
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
            raise InputError(
                f"The column {name!r} mixes kinds of value. Make it all numbers or all text."
            ) from None
    return pa.table(columns)


def with_index(frame: Any, id_column: str | None) -> pa.Table:
    """`as_arrow`, with a pandas index as the column of IDs if there is none. Unnamed numbers are not IDs."""
    table = as_arrow(frame)
    if not _is_pandas(frame) or frame.index.nlevels > 1:
        return table
    index = frame.index
    if id_column is not None:
        usable = index.name == id_column and id_column not in table.column_names
    else:
        has_ids = any(plain_name(name) in ID_NAMES for name in table.column_names)
        usable = not has_ids and index.is_unique and (index.name is not None or index.dtype.kind == "O")
    return (
        table.append_column(id_column or "sample", pa.array(map(str, index), pa.string()))
        if usable
        else table
    )


def as_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Floats, with NaN for a missing cell. Dates and spans of time count in microseconds."""
    kind = column.type
    if pa.types.is_dictionary(kind) or pa.types.is_string_view(kind):
        column = as_text(column)
    elif pa.types.is_temporal(kind):
        unit = (
            pa.time64
            if pa.types.is_time(kind)
            else pa.duration
            if pa.types.is_duration(kind)
            else pa.timestamp
        )
        column = column.cast(unit("us"), safe=False).cast(pa.int64())
    return column.cast(pa.float64(), safe=False).to_numpy()


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return pa.chunked_array(map(text_of, column.chunks), pa.string())


def _holds_text(field: pa.Field) -> bool:
    types, kind = pa.types, field.type
    if any(test(kind) for test in (types.is_string, types.is_large_string, types.is_string_view)):
        return True
    if types.is_dictionary(kind):
        return True
    numeric = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_temporal)
    if any(test(kind) for test in (*numeric, types.is_null)):
        return False
    raise InputError(
        f"The column {field.name!r} holds {kind}, which is neither numbers nor text. Leave it out."
    )


def _is_pandas(frame: object) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Several columns are named {a_few(repeated)}. Give each a name of its own.")
    return names
