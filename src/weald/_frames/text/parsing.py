"""From a block of text to Arrow columns, and the kinds of value in each.

pyarrow infers types as it parses, which is fast but loses values: it reads 007 as 7 and 0x10 as 16, and
rounds a long ID. So its answer is checked, by a scan of the bytes and the range of each column, and what is
in doubt is read again as text. Columns of one type are handled together, end to end in one array, so the
number of calls does not grow with the number of columns.
"""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from weald._errors import InputError
from weald._frames import kinds as kind
from weald._frames.arrow import text_of
from weald._frames.text.blocks import ArrowBlock, Block, TextBlock
from weald._frames.text.cells import SPACES
from weald._frames.text.layout import Layout
from weald._frames.text.number_like_ids import count_number_like, count_number_like_cells, may_hold_code
from weald._frames.writing import ESCAPED_FORMULA

_UNIT_SEPARATOR = b"\x1f"
_WIDE = 1000
_CELLS_IN_CACHE = 1 << 17
_FIRST_ROWS = 4
_INFERRED = pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.null()
_CASTS = {
    pa.int32(): ("BOOLEAN", "INT64", "FP32", "FP64"),
    pa.int64(): ("BOOLEAN", "INT32", "FP32", "FP64"),
    pa.float64(): ("FP32",),
}


@dataclass(frozen=True)
class Parsed:
    """A block's columns, each of a type that loses nothing, and the kinds of value in each."""

    columns: list[pa.Array]
    kinds: np.ndarray
    groups: dict[pa.DataType, list[int]]

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def other_than(self, types: Sequence[str]) -> Iterator[tuple[pa.DataType, int]]:
        """The present type and the index of each column that is not yet of its type in `types`."""
        for arrow_type, group in self.groups.items():
            name = kind.TYPE_NAMES[arrow_type.id]
            yield from [(arrow_type, index) for index in group if types[index] != name]


def parse(block: Block, as_text: Collection[int], doubtful: Collection[int] = ()) -> Parsed:
    """Read a block. Columns `as_text` stay text, unexamined. Those `doubtful` are judged by their text."""
    layout = block.layout
    every = range(len(layout.names))
    unparsed = every if layout.fill_value is not None else {*as_text, *doubtful}
    if isinstance(block, ArrowBlock):
        columns = _filled(block, _typed_columns(block, unparsed))
    else:
        columns = _filled(block, _parse_with_arrow(block, unparsed) or _parse_in_python(block))
    kinds, groups = np.zeros(len(columns), np.uint16), _by_type(columns)
    if not len(columns[0]):
        return Parsed(columns, kinds, groups)
    for arrow_type, group in groups.items():
        if arrow_type == pa.int64():
            _look_at_integers(columns, group, kinds)
        elif arrow_type == pa.float64():
            if suspects := _look_at_floats(block, columns, group, kinds):
                return parse(block, as_text, [*doubtful, *suspects])
        elif arrow_type == pa.string():
            kinds[group] = kind.TEXT
            if unknown := [index for index in group if index not in as_text]:
                cells = kind.kinds_of_cells(_joined(columns, unknown), layout.decimal)
                kinds[unknown] = np.bitwise_or.reduce(cells.reshape(len(unknown), -1), axis=1)
        elif arrow_type == pa.bool_():
            kinds[group] = kind.WORD
    return Parsed(columns, kinds, _by_type(columns) if pa.int64() in groups else groups)


def _look_at_integers(columns: list[pa.Array], group: list[int], kinds: np.ndarray) -> None:
    """Set their kinds. Most will end as INT32, so they are narrowed now, while they are in the cache."""
    for some, joined in _joined_by_pieces(columns, group):
        values = (joined.fill_null(0) if joined.null_count else joined).to_numpy().reshape(len(some), -1)
        kinds[some] = kind.kinds_of_range(values.min(axis=1), values.max(axis=1))
        if not (kinds[some] & (kind.LARGE | kind.HUGE)).any():
            _spread(joined.cast(pa.int32(), safe=False), columns, some)


def _look_at_floats(block: Block, columns: list[pa.Array], group: list[int], kinds: np.ndarray) -> list[int]:
    """Set their kinds, and give those that may have rounded a long number or taken 10E1 for one."""
    suspects, whole = [], []
    for some, joined in _joined_by_pieces(columns, group):
        # What lies under a null is unspecified. If it is large, it only costs a second look.
        slots = np.frombuffer(joined.buffers()[1], np.float64, len(joined)).reshape(len(some), -1)
        reach = np.fmax(np.fmax.reduce(slots, axis=1), -np.fmin.reduce(slots, axis=1))
        suspects += [some[at] for at in np.flatnonzero(reach >= kind.EXACT_IN_FLOAT)]
        fractions = _have_fractions(joined, slots)
        kinds[some] = np.where(fractions, kind.FRACTION, kind.REAL)
        whole += [some[at] for at in np.flatnonzero(~fractions)]
    return (
        suspects + whole if whole and isinstance(block, TextBlock) and may_hold_code(block.data) else suspects
    )


def _have_fractions(joined: pa.Array, slots: np.ndarray) -> np.ndarray:
    """For each column. Its first few rows nearly always settle it."""
    found = np.zeros(len(slots), bool)
    for rows in (_FIRST_ROWS, None):
        if len(left := np.flatnonzero(~found)):
            column, row = np.nonzero(kind.is_fraction(slots[left, :rows]))
            valid = joined.take(left[column] * slots.shape[1] + row).is_valid()
            found[left[column[valid.to_numpy(zero_copy_only=False)]]] = True
    return found


def needing_text(parsed: Parsed, types: Sequence[str]) -> list[int]:
    """The columns that cannot be given their `types` without another look at the text."""
    return [
        index
        for arrow_type, index in parsed.other_than(types)
        if not _can_cast(arrow_type, int(parsed.kinds[index]), types[index])
    ]


def _can_cast(arrow_type: pa.DataType, kinds: int, type_name: str) -> bool:
    if arrow_type in (pa.string(), pa.null()):
        return True
    too_wide = {"BOOLEAN": ~kind.ZERO_ONE, "INT32": kind.LARGE | kind.HUGE}.get(type_name, 0)
    return type_name in _CASTS.get(arrow_type, ()) and not kinds & too_wide


def cast_columns(parsed: Parsed, types: Sequence[str], decimal: str, block: Block | None) -> list[pa.Array]:
    """The columns as `types`. None may be `needing_text`. Only types that were given need the block."""
    columns, rows = list(parsed.columns), parsed.rows
    groups = defaultdict(list)
    for arrow_type, index in parsed.other_than(types):
        groups[arrow_type.id, types[index]].append(index)
    for (_, name), group in groups.items():
        source, target = columns[group[0]].type, kind.ARROW_TYPES[name]
        cells = _joined(columns, group)
        if source != pa.string():
            values = cells.cast(target, safe=False)
        else:
            values = kind.convert(cells, name, decimal)
            if values.null_count > cells.null_count:
                assert block
                at = pc.index(pc.and_(values.is_null(), cells.is_valid()), True).as_py()
                raise InputError(
                    f"{block.place(at % rows, group[at // rows])}: {cells[at].as_py()[:80]!r} is not {name}. "
                    "Correct it, change the column's type, or give it as --na-value if it means missing."
                )
        _spread(values, columns, group)
    return columns


def _typed_columns(block: ArrowBlock, as_text: Collection[int]) -> list[pa.Array]:
    """Numbers stay as they are, unless they stand for missing. Anything else meets the rules for text."""
    codes = kind.convert(pa.array(block.layout.na_values), "FP64", ".").drop_null()
    columns = [c.cast(pa.int64()) if c.type == pa.int32() else c for c in block.batch.columns]
    for index, column in enumerate(columns):
        if index in as_text or column.type == pa.string():
            columns[index] = _tidied(text_of(column), block.layout)
        elif len(codes) and column.type != pa.bool_():
            columns[index] = pc.if_else(pc.is_in(column.cast(pa.float64(), safe=False), codes), None, column)
    return columns


def _parse_with_arrow(block: TextBlock, as_text: Collection[int]) -> list[pa.Array] | None:
    """The columns by pyarrow's parser, or None if it cannot be trusted with this block."""
    layout, count = block.layout, len(block.layout.names)
    data, delimiter = _with_one_byte_delimiter(block.data, layout.delimiter)
    if data is None or data.startswith(BOM_UTF8):  # pyarrow would drop it, but only here.
        return None
    if (columns := _arrow_columns(data, delimiter, layout, as_text)) is None:
        return None
    if padding := delimiter * (layout.width - count):  # Cells past the last column are empty, not even NA.
        padded = data.count(padding + b"\n") + data.count(padding + b"\r")
        if padded != len(columns[0]):
            return None
    del columns[count:]
    groups = _by_type(columns)
    text = groups.get(pa.string(), [])
    cells = _joined(columns, text)
    doubtful = [index for arrow_type in groups.keys() - _INFERRED for index in groups[arrow_type]]
    numbers = groups.get(pa.int64(), []) + groups.get(pa.float64(), [])
    if numbers and (found := count_number_like(data, delimiter)) and found > count_number_like_cells(cells):
        doubtful += numbers
    if doubtful:
        return _parse_with_arrow(block, {*as_text, *doubtful})
    if not _is_plain(cells):
        # pyarrow takes a quote after a space as text, and lets an open quote swallow lines.
        if b'"' in data and pc.any(pc.match_substring_regex(cells, r'^[ \t]+"|[\r\n]')).as_py():
            return None
        _spread(_tidied(cells, layout), columns, text)
    # A row of nulls may have been an empty row or, in a table of one column, a line of spaces.
    return None if (count == 1 or not layout.keep_empty_rows) and _has_null_row(columns) else columns


def _with_one_byte_delimiter(data: bytes, delimiter: str) -> tuple[bytes | None, bytes]:
    mark = delimiter.encode()
    if len(mark) == 1 and delimiter != SPACES:
        return data, mark
    if any(byte in data for byte in (b'"', _UNIT_SEPARATOR, b"\v", b"\f")):
        return None, mark
    if delimiter == SPACES:
        return b"\n".join([_UNIT_SEPARATOR.join(line.split()) for line in data.splitlines()]), _UNIT_SEPARATOR
    return data.replace(mark, _UNIT_SEPARATOR), _UNIT_SEPARATOR


def _arrow_columns(
    data: bytes, delimiter: bytes, layout: Layout, as_text: Iterable[int]
) -> list[pa.Array] | None:
    types = dict.fromkeys(map(str, as_text), pa.string())
    # For each column pyarrow tries several types before float64, which in a wide table is most of its work.
    # It would end at float64 for these, unless a later cell is text.
    decimals = _decimal_columns(data, delimiter, layout) if layout.width >= _WIDE else []
    hinted = decimals and _read(data, delimiter, layout, dict.fromkeys(decimals, pa.float64()) | types)
    return hinted or _read(data, delimiter, layout, types)


def _decimal_columns(data: bytes, delimiter: bytes, layout: Layout) -> list[str]:
    """The columns that have a plain decimal number in the first row."""
    row = data[: max(data.find(b"\n"), 0)].split(b"\r")[0]
    if row.count(b'"') % 2:
        return []
    row = row[row.rfind(b'"') + 1 :]  # quotes may hide delimiters, so count from the row's end
    is_decimal = re.compile(rb"-?\d+" + re.escape(layout.decimal.encode()) + rb"\d+").fullmatch
    cells = row.split(delimiter)
    return [str(index) for index, cell in enumerate(cells, layout.width - len(cells)) if is_decimal(cell)]


def _read(
    data: bytes, delimiter: bytes, layout: Layout, types: dict[str, pa.DataType]
) -> list[pa.Array] | None:
    names = list(map(str, range(layout.width)))
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter.decode()),
            csv.ConvertOptions(
                column_types=types,
                null_values=layout.na_values,
                strings_can_be_null=True,
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                decimal_point=layout.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    batches = table.to_batches()
    return batches[0].columns if len(batches) == 1 else None


def _parse_in_python(block: TextBlock) -> list[pa.Array]:
    count = len(block.layout.names)
    cells = pa.array(list(chain.from_iterable(row.cells for row in block.rows())), pa.string())
    by_column = cells.take(np.arange(len(cells)).reshape(-1, count).T.ravel())
    columns = [by_column] * count
    _spread(_tidied(by_column, block.layout), columns, range(count))
    return columns


def _filled(block: Block, columns: list[pa.Array]) -> list[pa.Array]:
    if not block.layout.fill:
        gaps = [(pc.index(c.is_null(), True).as_py(), i) for i, c in enumerate(columns) if c.null_count]
        if gaps:
            raise InputError(
                f"{block.place(*min(gaps))}: the cell is missing, and fill is off. Give it a value."
            )
    elif block.layout.fill_value is not None:
        every = range(len(columns))
        _spread(_joined(columns, every).fill_null(block.layout.fill_value), columns, every)
    return columns


def _is_plain(cells: pa.Array) -> bool:
    """True if no cell can hold a line break, or have a space or an apostrophe to take off."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)
    if not offsets[-1]:
        return True
    data = np.frombuffer(cells.buffers()[2], np.uint8, offsets[-1])
    lowest = data.min()
    if lowest > ord("'") and data.max() < 0x80:
        return True
    first, last = data.take(offsets[:-1], mode="clip"), data.take(offsets[1:] - 1, mode="clip")
    edges = (first == ord(" ")) | (first == ord("'")) | (last == ord(" ")) | ((first | last) >= 0x80)
    return lowest >= ord(" ") and not edges.any()


def _tidied(cells: pa.Array, layout: Layout) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(layout.na_values)), None, cells)
    if pc.any(pc.starts_with(cells, "'")).as_py():
        return pc.replace_substring_regex(cells, ESCAPED_FORMULA, r"\1", max_replacements=1)
    return cells


def _has_null_row(columns: list[pa.Array]) -> bool:
    if not all(column.null_count for column in columns):
        return False
    nulls = columns[0].is_null()
    for column in columns[1:]:
        if not nulls.true_count:
            return False
        nulls = pc.and_(nulls, column.is_null())
    return nulls.true_count > 0


def _by_type(columns: list[pa.Array]) -> dict[pa.DataType, list[int]]:
    groups = defaultdict(list)
    for index, column in enumerate(columns):
        groups[column.type.id].append(index)
    return {columns[group[0]].type: group for group in groups.values()}


def _joined(columns: list[pa.Array], group: Sequence[int]) -> pa.Array:
    return pa.concat_arrays([columns[index] for index in group]) if group else pa.array([], pa.string())


def _joined_by_pieces(columns: list[pa.Array], group: list[int]) -> Iterator[tuple[list[int], pa.Array]]:
    """The columns `group`, as many at a time as stay in the processor's cache."""
    step = max(1, _CELLS_IN_CACHE // len(columns[0]))
    for start in range(0, len(group), step):
        yield group[start : start + step], _joined(columns, group[start : start + step])


def _spread(joined: pa.Array, columns: list[pa.Array], group: Sequence[int]) -> None:
    """Put the pieces of `joined` back as the columns `group`."""
    rows = len(joined) // len(group)
    for position, index in enumerate(group):
        columns[index] = joined.slice(position * rows, rows)
