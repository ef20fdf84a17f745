"""Writing tables as delimited text that a spreadsheet will not run."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._files import StrPath, staged, whole
from weald._frames.text.cells import SPACES, check_delimiter
from weald._frames.text.head import META

# Apostrophes already there count as part of a formula, so that the one added is the one taken off.
_FORMULA = r"'*(?:\s*[=+@-]|[\t\r])"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_SIGNS, _ALLELE = "^[+-]+$", "(?i)^[+-]*[ACGTN]*$"  # these compute nothing, and PLINK needs them as they are
_ALLELE_COLUMN = re.compile(r"(ref|alt)(_[ab])?|\w+_allele|A[12]")
ESCAPED_FORMULA = f"^'({_FORMULA})"
ESCAPED = re.compile(f"^'(?={_FORMULA})")

_CELLS_AT_ONCE = 1 << 20


def write_tsv(path: StrPath, table: pa.Table) -> None:
    """Write `table` whole or not at all: a header, tabs, NA for null, and floats that read back exactly."""
    with whole(path) as temporary, pa.output_stream(temporary, compression=None) as file:
        stream_tsv(file, table)


def stream_tsv(file: Any, table: pa.Table) -> None:
    """As `write_tsv`, to an open binary file."""
    _write_cells(file, table.column_names, "\t")
    _write_rows(file, table, "\t", "NA")


def write_frame(
    path: StrPath,
    table: pa.Table,
    types: Sequence[str],
    metadata: Mapping[str, Mapping[str, Any]],
    delimiter: str | None,
    header: bool,
    sidecar: bool,
) -> None:
    """Write a frame, its metadata rows and its sidecar, all or none."""
    path = Path(path)
    if delimiter is None:
        delimiter = "\t" if ".tsv" in path.suffixes else ","
    check_delimiter(delimiter)
    # With a sidecar to say that only an empty cell is missing, the text NA survives.
    null = "NA" if not sidecar else '""' if table.num_columns == 1 or delimiter == SPACES else ""
    with staged(path.parent) as place:
        with pa.output_stream(str(place(path.name))) as file:
            if header:
                _write_cells(file, table.column_names, delimiter)
            for marker, key in (("MV", "missing_value"), ("ND", "distinct")) if metadata else ():
                cells = [str(metadata.get(name, {}).get(key, "")) for name in table.column_names]
                _write_cells(file, [META + marker, *cells], delimiter)
            _write_rows(file, table, delimiter, null)
        if sidecar:
            entries = {
                "data_type": "frame",
                "format": "csv",
                "rows": table.num_rows,
                "cols": table.num_columns,
            }
            entries |= {"header": header, "sep": delimiter, "naStrings": [""], "schema": ",".join(types)}
            place(path.name + ".mtd").write_text(json.dumps(entries, indent=2) + "\n")
    if not sidecar:
        Path(f"{path}.mtd").unlink(missing_ok=True)  # It described the file that was just replaced.


def _write_cells(file: pa.NativeFile, cells: Sequence[str], delimiter: str) -> None:
    file.write((delimiter.join(_safe(pa.array(cells, pa.string()), delimiter).to_pylist()) + "\n").encode())


def _write_rows(file: pa.NativeFile, table: pa.Table, delimiter: str, null: str) -> None:
    kinds = [_ALLELE if _ALLELE_COLUMN.fullmatch(name) else _SIGNS for name in table.column_names]
    for batch in table.to_batches(max(_CELLS_AT_ONCE // table.num_columns, 256)):
        if batch.num_rows:
            cells = [
                _as_text(column, delimiter, spared).fill_null(null)
                for column, spared in zip(batch.columns, kinds, strict=True)
            ]
            cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
            lines = pc.binary_join_element_wise(*cells, delimiter)
            offsets = np.frombuffer(lines.buffers()[1], np.int32)[lines.offset :]
            file.write(lines.buffers()[2][offsets[0] : offsets[len(lines)]])


def _as_text(column: pa.Array, delimiter: str, spared: str) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary_decode(), delimiter, spared)
    text = column.cast(pa.string())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return text if not re.search(r"[\w.+-]", delimiter) else _quoted(text, delimiter)
    return _safe(text, delimiter, spared)


def _safe(cells: pa.Array, delimiter: str, spared: str = _SIGNS) -> pa.Array:
    formulas = pc.match_substring_regex(cells, f"^{_FORMULA}")
    if formulas.true_count:
        formulas = pc.and_not(formulas, pc.match_substring_regex(cells, f"{_NUMBER}|{spared}"))
        cells = pc.if_else(formulas, pc.binary_join_element_wise("'", cells, ""), cells)
    return _quoted(cells, delimiter)


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    special = "".join(f"\\x{{{ord(character):x}}}" for character in '"\t\r\n' + delimiter)
    needed = pc.match_substring_regex(cells, f"[{special}]" + ("|^$" if delimiter == SPACES else ""))
    if not needed.true_count:
        return cells
    doubled = pc.replace_substring(cells, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', doubled, '"', ""), cells)
