"""BED and bedGraph."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from weald._errors import InputError
from weald._files import StrPath
from weald._opening import bad_line, read_lines
from weald.records._dispatch import DispatchingReader, DispatchingWriter
from weald.records._messages import BedGraphRecord, BedHeader, BedRecord
from weald.records._paths import local_file
from weald.records._reader import Reader
from weald.records._text import lines
from weald.records._writer import Writer

WIDTHS = (3, 4, 5, 6, 8, 9, 12)
STRANDS = {".": 0, "?": 0, "+": 1, "-": 2}
_WIDTHS_TEXT = "3, 4, 5, 6, 8, 9 or 12"
_COLUMNS = [field.name for field in BedRecord.DESCRIPTOR.fields]


def _rows(path: StrPath) -> Iterator[tuple[int, list[str]]]:
    """The cells of each line of data. Spaces separate them in a line that has no tab."""
    for number, line in read_lines(path):
        cells = line.split("\t") if "\t" in line else line.split()
        if '"' in line or " " in line:
            cells = [cell.strip().strip('"') for cell in cells]
        if not any(cells) or cells[0].startswith(("#", "track ", "browser ")):
            continue
        is_title = len(cells) > 2 and cells[1].lower() in ("start", "chromstart")
        is_directive = cells[0] in ("track", "browser") and not "".join(cells[1:2]).isdigit()
        if not (is_title or is_directive):
            yield number, cells


def _span(cells: list[str]) -> dict[str, Any]:
    start, end = lines.whole_number(cells[1], "the start"), lines.whole_number(cells[2], "the end")
    if not cells[0]:
        raise ValueError("the contig's name is empty")
    if end < start:
        raise ValueError(f"the end, {end}, is before the start, {start}")
    return {"reference_name": cells[0], "start": start, "end": end}


def strand_of(text: str) -> int:
    if text not in STRANDS:
        raise ValueError(f"the strand is {text[:40]!r}, but must be +, - or a dot")
    return STRANDS[text]


def strand_text(strand: int) -> str:
    return {1: "+", 2: "-"}.get(strand, ".")


def _bed_record(cells: list[str]) -> Any:
    fields = _span(cells)
    for name, text in zip(_COLUMNS[3:], cells[3:], strict=False):
        if name == "strand":
            fields[name] = strand_of(text or ".")
        elif name == "score":
            fields[name] = 0 if text in (".", "") else lines.real_number(text, "the score")
        elif name in ("thick_start", "thick_end", "block_count"):
            fields[name] = 0 if text in (".", "") else lines.whole_number(text, name)
        else:
            fields[name] = text
    return BedRecord(**fields)


def _filled(cells: list[str]) -> int:
    """How many cells there are, not counting empty ones at the end."""
    return max(index for index, cell in enumerate(cells, 1) if cell)


class _NativeBedReader(Reader):
    def __init__(self, path: StrPath, num_fields: int) -> None:
        local_file(path)
        self._path, self._all_columns = path, not num_fields
        number, cells = next(_rows(path), (0, ["."] * (num_fields or 3)))
        width = num_fields or (len(cells) if len(cells) in WIDTHS else _filled(cells))
        if width not in WIDTHS:
            remedy = (
                "Separate them by tabs"
                if width < 3
                else "Set num_fields (--num-fields) to read the first few"
            )
            raise bad_line(path, number, f"BED has {_WIDTHS_TEXT} columns, and this has {width}. {remedy}")
        self.header = BedHeader(num_fields=width)

    def read_all(self) -> Iterator[Any]:
        return lines.parse_lines(self._path, _rows(self._path), partial(self._parse, self.header.num_fields))

    def _parse(self, width: int, cells: list[str]) -> Any:
        if len(cells) < width or (self._all_columns and any(cells[width:])):
            raise ValueError(f"it has {len(cells)} columns, but every line of this file needs {width}")
        return _bed_record(cells[:width])


class BedReader(DispatchingReader):
    """`BedRecord`s. `num_fields` keeps only that many columns, and 0 keeps all."""

    record_type = BedRecord

    def __init__(self, path: StrPath, *, num_fields: int = 0, **options: Any) -> None:
        if num_fields not in (0, *WIDTHS):
            raise InputError(f"The number of BED columns is {num_fields}, but must be {_WIDTHS_TEXT}.")
        self._num_fields = num_fields
        super().__init__(path, **options)

    def native_reader(self, path: StrPath) -> Reader:
        return _NativeBedReader(path, self._num_fields)

    def after_open(self) -> None:
        if self._num_fields:
            self.header = BedHeader(num_fields=self._num_fields)

    def select(self, records: Iterable[Any]) -> Iterable[Any]:
        return map(self._trim, records) if self._num_fields and not self.is_native else records

    def _trim(self, record: Any) -> Any:
        for name in _COLUMNS[self._num_fields :]:
            record.ClearField(name)
        return record


def columns_needed(record: Any) -> int:
    last = max((field.number for field, _ in record.ListFields()), default=0)
    return next(width for width in WIDTHS if width >= last)


def bed_line(record: Any, num_fields: int) -> str:
    cells = [str(getattr(record, name)) for name in _COLUMNS]
    cells[4:6] = lines.number_text(record.score), strand_text(record.strand)
    return lines.tab_line(cells[:num_fields])


class BedWriter(DispatchingWriter):
    """The `BedHeader` sets the number of columns."""

    record_type = BedRecord

    def native_writer(self, path: StrPath) -> Writer:
        if self.header is None or self.header.num_fields not in WIDTHS:
            raise InputError(f"{path}: writing BED needs a BedHeader whose num_fields is {_WIDTHS_TEXT}.")
        return lines.TextWriter(path, partial(bed_line, num_fields=self.header.num_fields))


def _bedgraph_record(cells: list[str]) -> Any:
    if _filled(cells) != 4:
        raise ValueError(f"bedGraph has 4 columns, separated by tabs, and this has {_filled(cells)}")
    return BedGraphRecord(**_span(cells), data_value=lines.real_number(cells[3], "the value"))


class _NativeBedGraphReader(Reader):
    def __init__(self, path: StrPath) -> None:
        local_file(path)
        self._path = path

    def read_all(self) -> Iterator[Any]:
        return lines.parse_lines(self._path, _rows(self._path), _bedgraph_record)


class BedGraphReader(DispatchingReader):
    """`BedGraphRecord`s."""

    record_type = BedGraphRecord

    def native_reader(self, path: StrPath) -> Reader:
        return _NativeBedGraphReader(path)


def bedgraph_line(record: Any) -> str:
    return lines.tab_line(
        [record.reference_name, str(record.start), str(record.end), lines.number_text(record.data_value)]
    )


class BedGraphWriter(DispatchingWriter):
    record_type = BedGraphRecord

    def native_writer(self, path: StrPath) -> Writer:
        return lines.TextWriter(path, bedgraph_line)
