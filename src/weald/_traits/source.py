"""A table of traits or covariates that can be read more than once, wherever it came from."""

import io
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.csv

from weald._errors import InputError
from weald._frames.frame import Frame
from weald._frames.storage import Source
from weald._traits.sheet import open_sheet

_PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class SheetSource:
    """A path or, for a pipe or a table in memory, its `text`."""

    name: str
    text: bytes | None = None

    @classmethod
    def of(cls, given: Any, option: str) -> Self:
        if not isinstance(given, str | os.PathLike):
            return cls(f"the {option} table", _as_csv(given, option))
        if given == "-":
            return cls("standard input", sys.stdin.buffer.read())
        return cls(os.fspath(given), Path(given).read_bytes() if Path(given).is_fifo() else None)

    def source(self) -> Source:
        if self.text is None:
            return self.name
        stream = io.BytesIO(self.text)
        stream.name = self.name
        return stream

    def require(self, column: str | None, text_options: Mapping[str, Any]) -> None:
        """Fail unless the file opens and has the column. PLINK's default names can only be judged later."""
        file = open_sheet(self.source(), [column] if column else [], **text_options)
        if column and not re.fullmatch(r"(?i)PHENO\d+|SEX|C\d+", column):
            file.find(column)


def _as_csv(frame: Any, option: str) -> bytes:
    """So that a table in memory meets the same checks as a file. An index of text holds the sample IDs."""
    text = io.BytesIO()
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].Series):
        frame = frame.to_frame(option if frame.name is None else frame.name)
    try:
        table = pa.table(frame.table if isinstance(frame, Frame) else frame)
        if _PANDAS_INDEX in table.column_names:
            index, table = table[_PANDAS_INDEX], table.drop_columns(_PANDAS_INDEX)
            table = table if pa.types.is_integer(index.type) else table.add_column(0, "index", index)
        pyarrow.csv.write_csv(table, text)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"`{option}` must be a path or a table with a row for each sample ({error})."
        ) from None
    return text.getvalue()
