"""How a table is laid out, settled once from its first lines and the caller's options."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames.arrow import ArrowPart
from weald._frames.kinds import NUMBERS, TEXT, TYPE_NAMES, guess_decimal, kinds_of_cells
from weald._frames.options import Options
from weald._frames.storage import AnyPart
from weald._frames.text.cells import SPACES, Row
from weald._frames.text.head import (
    META,
    NUMBER,
    Head,
    extent,
    guess_delimiter,
    has_header,
    has_row_names,
    plain_name,
    read_head,
    title_length,
)
from weald._frames.writing import ESCAPED
from weald._log import log

_SAMPLE_CELLS = 100_000


class DuplicateName(InputError):
    def __init__(self, finding: str, name: str) -> None:
        super().__init__(finding, name)
        self.finding, self.name = finding, name

    def __str__(self) -> str:
        return f"{self.finding} Rename one, or give --no-header if this line is data."


@dataclass(frozen=True, kw_only=True)
class Layout:
    """All that a block needs to be read alone.

    Rows have `width` cells, of which those past `names` are empty. `types` has None where the type is to
    be detected. In the first rows, the columns `text` held some text, and those `numeric` mostly numbers.
    The header has an empty cell, or none, for those `unnamed`.
    """

    names: tuple[str, ...]
    types: tuple[str | None, ...]
    text: frozenset[int]
    numeric: frozenset[int]
    unnamed: frozenset[int]
    width: int
    header: bool
    delimiter: str
    decimal: str
    na_values: tuple[str, ...]
    keep_empty_rows: bool
    fill: bool
    fill_value: str | None
    metadata: Mapping[str, Mapping[str, Any]]


def find_layout(head: Head, options: Options) -> tuple[Layout, int]:
    """The layout that the first part shows, and the byte at which its data start."""
    delimiter = options.delimiter or head.declared_delimiter or guess_delimiter(head.text)
    title, rows = _without_title(head, delimiter, options)
    first, *below = [row for row in rows if row.cells and not row.cells[0].startswith(META)]
    header = options.header
    if header is not False and _lacks_row_name(head, delimiter, first, below, options):
        log.info("%s has one name too few, so each row starts with its own name.", head.place(first))
        header, first = True, first._replace(cells=["", *first.cells])
    elif header is None:
        header = has_header(first.cells, [row.cells for row in below], options.na_values)
        if not header and options.names is None:
            log.info("%s looks like data, so there is no header (or give --header).", head.place(first))
    data_rows = below if header else [first, *below]
    top = rows[: rows.index(data_rows[0])] if data_rows else rows
    data = [row.cells for row in data_rows]
    keep_empty_rows = _is_sparse(data) if options.keep_empty_rows is None else options.keep_empty_rows
    count = len(first.cells)
    is_all = head.is_all and rows[-1].end == len(head.text)
    if not options.columns and (
        header or (is_all and not (keep_empty_rows or options.names or options.schema))
    ):
        count = min(count, max(extent(cells) for cells in [first.cells, *data])) or count
    names = _names(head, first, header, count, options)
    sample = _sample(data, count, options.na_values)
    decimal = options.decimal or guess_decimal(sample, "," if delimiter == ";" else ".")
    kinds = kinds_of_cells(sample, decimal).reshape(-1, count)
    numbers = np.count_nonzero(kinds & NUMBERS, axis=0)
    layout = Layout(
        names=names,
        types=_given_types(head.part.name, names, options),
        text=frozenset(np.flatnonzero((kinds == TEXT).any(axis=0)).tolist()),
        numeric=frozenset(np.flatnonzero(2 * numbers > np.count_nonzero(kinds, axis=0)).tolist()),
        unnamed=frozenset(i for i, name in enumerate(first.cells[:count]) if header and not name),
        width=max(count, len(data[0])) if data else count,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        na_values=options.na_values,
        keep_empty_rows=keep_empty_rows,
        fill=options.fill,
        fill_value=options.fill_value,
        metadata=_metadata(head, top, names),
    )
    return layout, head.offset_after((title + top)[-1] if title or top else None)


def arrow_layout(part: ArrowPart, options: Options) -> Layout:
    """Only text leaves anything to be found out. The delimiter is for those who ask a block for its text."""
    schema = part.schema()
    names = _distinct(part.name, schema.names)
    types = tuple(TYPE_NAMES[field.type.id] for field in schema)
    return Layout(
        names=names,
        types=_given_types(part.name, names, options) if options.schema else types,
        text=frozenset(at for at, name in enumerate(types) if name == "STRING"),
        numeric=frozenset(at for at, name in enumerate(types) if name in ("INT32", "INT64", "FP64")),
        unnamed=frozenset(at for at, name in enumerate(schema.names) if not name),
        width=len(names),
        header=True,
        delimiter="\t",
        decimal=".",
        na_values=options.na_values,
        keep_empty_rows=True,
        fill=options.fill,
        fill_value=options.fill_value,
        metadata={},
    )


def _lacks_row_name(head: Head, delimiter: str, first: Row, below: list[Row], options: Options) -> bool:
    if options.columns or (not options.header and any(map(NUMBER.fullmatch, first.cells))):
        return False
    return has_row_names(head, delimiter, first.cells, [row.cells for row in below])


def data_start(part: AnyPart, layout: Layout, first: AnyPart) -> int:
    """Where a later part's data start: after its header, if it repeats the first part's."""
    if isinstance(part, ArrowPart):
        names = _distinct(part.name, part.schema().names)
        if list(map(plain_name, names)) != list(map(plain_name, layout.names)):
            raise _other_header(part.name, names, layout, first)
        return 0
    head = read_head(part)
    rows = [row for row in head.rows(layout.delimiter) if any(row.cells)]
    if not rows or not layout.header:
        return head.offset
    expected = [plain_name(name) for name in layout.names]
    for row in rows:
        if _as_names(row) == expected or (0 in layout.unnamed and _as_names(row) == expected[1:]):
            return head.offset_after(row)
        if extent(row.cells) > 1:  # No longer a title.
            break
    if _is_other_header(rows, layout):
        column = next(i for i, (a, b) in enumerate(zip_longest(_as_names(rows[0]), expected)) if a != b)
        raise _other_header(f"{head.place(rows[0])}, column {column + 1}", rows[0].cells, layout, first)
    return head.offset


def _other_header(place: str, names: Sequence[str], layout: Layout, first: AnyPart) -> InputError:
    return InputError(
        f"{place}: the header is {a_few(names, 8)}, but {first.name} has {a_few(layout.names, 8)}. "
        "Give every part the same columns in the same order."
    )


def _as_names(row: Row) -> list[str]:
    cells = row.cells[: extent(row.cells)]
    return [plain_name(ESCAPED.sub("", cell) or f"C{index + 1}") for index, cell in enumerate(cells)]


def _is_other_header(rows: list[Row], layout: Layout) -> bool:
    cells = rows[0].cells
    if any(NUMBER.fullmatch(cell) for cell in cells):
        return False
    below = {plain_name(cell) for row in rows[1:10] for cell in row.cells}
    shared = set(_as_names(rows[0])).intersection(map(plain_name, layout.names)) - below
    over_numbers = [cells[index] not in layout.na_values for index in layout.numeric if index < len(cells)]
    return 2 * len(shared) >= len(layout.names) or (bool(over_numbers) and all(over_numbers))


def find_column(table: str, names: Sequence[str], wanted: str) -> int:
    """The column called `wanted`: exactly, or else but for letter case, or else spacing and punctuation."""
    for form in (str, lambda name: name.strip().casefold(), plain_name):
        key = form(wanted)
        found = [index for index, name in enumerate(names) if form(name) == key]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{table}: {wanted!r} could be any of {a_few(names[i] for i in found)}. Give the exact name."
            )
    raise InputError(f"{table}: there is no column {wanted!r}. The columns are {a_few(names, 60)}.")


def _without_title(head: Head, delimiter: str, options: Options) -> tuple[list[Row], list[Row]]:
    rows = head.rows(delimiter)
    cells = [row.cells for row in rows if row.cells and not row.cells[0].startswith(META)]
    if not cells or (head.is_all and not options.keep_empty_rows and not re.search(r'[^\s,;|"]', head.text)):
        raise InputError(f"{head.part.name}: the file is empty. A table needs a header or a row of data.")
    if options.skip_rows is not None or options.header is False:
        return [], rows
    length = title_length(rows, options.na_values, delimiter == SPACES)
    if any(any(row.cells) for row in rows[:length]):
        log.info(
            "%s starts the table; what is above is a title (or give --skip-rows).", head.place(rows[length])
        )
    return rows[:length], rows[length:]


def _is_sparse(data: list[list[str]]) -> bool:
    """Where most cells are empty, an empty row is likely data. Elsewhere a spreadsheet left it behind."""
    filled = [cells for cells in data if any(cells)]
    if not filled:
        return False
    return 3 * sum(len(cells) - cells.count("") for cells in filled) < len(filled) * max(map(extent, filled))


def _sample(data: list[list[str]], count: int, na_values: tuple[str, ...]) -> pa.Array:
    rows = [cells[:count] for cells in data[: max(_SAMPLE_CELLS // count, 1)] if len(cells) >= count]
    # An apostrophe may come off later, and leave a number.
    cells = [None if cell in na_values or cell[0] == "'" else cell for cell in chain.from_iterable(rows)]
    return pa.array(cells, pa.string())


def _names(head: Head, first: Row, header: bool, count: int, options: Options) -> tuple[str, ...]:
    if options.columns not in (None, count):
        raise InputError(
            f"{head.place(first)}: {count} columns, but the .mtd sidecar says {options.columns}."
        )
    if options.names is not None and not header and len(options.names) != count:
        raise InputError(f"{head.place(first)}: {count} columns, but {len(options.names)} names were given.")
    if options.names is not None and header and list(options.names) != first.cells[:count]:
        log.warning("%s is a header, so the names that were given are not used.", head.place(first))
    given = first.cells[:count] if header else options.names or [""] * count
    return _distinct(head.place(first), given)


def _distinct(place: str, given: Sequence[str]) -> tuple[str, ...]:
    names = tuple(ESCAPED.sub("", name) or f"C{index + 1}" for index, name in enumerate(given))
    if len(set(names)) < len(names):
        name = next(name for name, times in Counter(names).items() if times > 1)
        earlier = names.index(name)
        later = names.index(name, earlier + 1)
        raise DuplicateName(
            f"{place}, column {later + 1}: duplicate name {name!r}, as in column {earlier + 1}.", name
        )
    return names


def _given_types(table: str, names: tuple[str, ...], options: Options) -> tuple[str | None, ...]:
    schema = options.schema
    if schema is None:
        return (None,) * len(names)
    if isinstance(schema, Mapping):
        exact = set(names)
        known = {n if n in exact else names[find_column(table, names, n)]: kind for n, kind in schema.items()}
        return tuple(known.get(name) for name in names)
    if len(schema) not in (1, len(names)):
        raise InputError(f"{table}: {len(names)} columns, but the schema has {len(schema)} types.")
    return schema * (len(names) // len(schema))


def _metadata(head: Head, rows: list[Row], names: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    metadata: dict[str, dict[str, Any]] = {}
    for row in rows:
        if not row.cells or not row.cells[0].startswith(META):
            continue
        marker, *cells = row.cells
        key = {META + "MV": "missing_value", META + "ND": "distinct"}.get(marker)
        if key is None or len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(
                f"{head.place(row)}: a metadata row is {META}MV or {META}ND, then {len(names)} cells."
            )
        for column, (name, cell) in enumerate(zip(names, cells, strict=False), 2):
            if key == "distinct" and not re.fullmatch(r"(-?[0-9]{1,18})?", cell):
                raise InputError(f"{head.place(row)}, column {column}: {cell!r} is not a count of values.")
            if cell:
                metadata.setdefault(name, {})[key] = int(cell) if key == "distinct" else cell
    return metadata
