"""A table of traits or covariates that can be read more than once, wherever it came from."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from weald._errors import InputError
from weald._frames.arrow import ArrowPart
from weald._frames.storage import Source
from weald._frames.table_file import TableFile
from weald._frames.text.head import ID_NAMES, LINE_NAMES, plain_name
from weald._genotypes.formats.sidecars import map_beside
from weald._log import muted
from weald._traits.id_columns import id_columns
from weald._traits.options import TextOptions
from weald._traits.sheet import open_sheet


@dataclass(frozen=True)
class SheetSource:
    """A path or, for a pipe or a table in memory, its `content`."""

    name: str
    content: bytes | pa.Table | None = None

    @classmethod
    def of(cls, given: Any, option: str) -> Self:
        if not isinstance(given, str | os.PathLike):
            return cls(f"the {option} table", _as_table(given, option))
        if given == "-":
            return cls("standard input", sys.stdin.buffer.read())
        if map_beside(name := os.fspath(given)) and os.path.isfile(name):
            return cls(name, _as_fam(name))
        return cls(name, Path(given).read_bytes() if Path(given).is_fifo() else None)

    def source(self) -> Source:
        if self.content is None:
            return self.name
        if isinstance(self.content, pa.Table):
            return ArrowPart(self.name, self.content)
        stream = io.BytesIO(self.content)
        stream.name = self.name
        return stream

    def require(self, wanted: Sequence[str], check: Callable[[TableFile], object], text: TextOptions) -> None:
        """Fail unless the file opens and passes `check`, which looks for the columns `wanted`.

        A first row of words may still prove to be a sample's, once the genotypes are known. So unless it
        is plainly a header, the file passes if it would do so without one.
        """
        with muted():  # the file is opened again to be read, and speaks then
            file = open_sheet(self.source(), wanted, **text.for_table())
            try:
                check(file)
            except InputError as error:
                is_sure = file.layout.numeric or set(map(plain_name, file.names)) & set(ID_NAMES)
                if text.header is not None or is_sure or not file.layout.header:
                    raise
                try:
                    check(open_sheet(self.source(), wanted, **replace(text, header=False).for_table()))
                except InputError:
                    raise error from None

    def first_ids(self, text: TextOptions) -> frozenset[str]:
        with muted():
            file = open_sheet(self.source(), [], **text.for_table())
        own, batch = id_columns(file, text.id_column)[1], next(file.batches(), None)
        return frozenset(batch.table[own].drop_null().to_pylist() if batch else ())


def _as_fam(path: str) -> bytes:
    """The first six fields of a .ped, which are a .fam."""
    from weald._genotypes.formats.text.ped import ped_lines

    return "".join("\t".join(fields) + "\n" for _, fields, _, _ in ped_lines(path)[0]).encode()


def _as_table(frame: Any, option: str) -> pa.Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.Series):
        frame = frame.to_frame(option if frame.name is None else frame.name)
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            return _from_pandas(frame)
        return _flat(pa.table(frame.collect() if hasattr(frame, "collect") else frame))
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"`{option}` must be a path or a table with a row for each sample ({error})."
        ) from None


def _flat(table: pa.Table) -> pa.Table:
    """Lists and structs become text, as they do from pandas, so that an unused one is no obstacle."""
    for at, column in enumerate(table.columns):
        if pa.types.is_nested(column.type):
            texts = [None if cell is None else str(cell) for cell in column.to_pylist()]
            table = table.set_column(at, table.field(at).name, pa.array(texts, pa.string()))
    return table


def _from_pandas(frame: Any) -> pa.Table:
    """Objects become text, since a spreadsheet gives numbers and words in one column."""
    frame = frame.astype({name: "string" for name, kind in frame.dtypes.items() if kind == "O"})
    if frame.index.dtype == "O" and frame.index.nlevels == 1:
        frame = frame.set_axis(frame.index.astype("string"))
    table, index = pa.table(frame), frame.index
    is_numbered = (
        index.name is None and index.dtype.kind in "iu" and index.tolist() != list(range(len(index)))
    )
    if is_numbered and not set(map(plain_name, table.column_names)) & {*ID_NAMES, *LINE_NAMES}:
        return table.append_column(
            "", pa.array(index)
        )  # IDs or row numbers: if they could be IDs, Weald asks
    return table
