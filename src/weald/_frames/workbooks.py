"""A sheet of an Excel workbook as tab-separated text, so that it meets the same rules as any table."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse

from weald._errors import InputError, a_few

UNSAVED = "#UNSAVED!"
"""In place of a formula whose value the workbook does not hold."""

_OLD_START = bytes.fromhex("d0cf11e0a1b11ae1")
_LONGEST_WHOLE = 1e15  # Excel keeps fifteen digits
_BREAKS = re.compile(r"\s*[\t\r\n]\s*")
_Merged = tuple[int, int, int]  # the first row, the row after the last, and the first column, from 0


class _Sheet(NamedTuple):
    name: str
    is_visible: bool
    rows: Callable[[], Iterable[list[str]]]


def is_workbook(head: bytes, file: IO[bytes]) -> bool:
    with suppress(zipfile.BadZipFile):
        if head.startswith(b"PK\x03\x04"):
            return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
    return head.startswith(_OLD_START)


def unsaved_formula(place: str) -> InputError:
    return InputError(
        f"{place}: a formula has no saved value, as when a program wrote the workbook. Open it in a "
        "spreadsheet program, and save it again."
    )


def read_sheet(name: str, file: IO[bytes], wanted: str | None) -> tuple[str, list[str]]:
    """The sheet's name, and a line for each row, so that a message's line is the row's number."""
    is_old = file.read(len(_OLD_START)) == _OLD_START
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            sheet = _choose(name, _old_sheets(file) if is_old else _sheets(file), wanted)
            lines = ["\t".join(cells).rstrip("\t") for cells in sheet.rows()]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries pass on whatever their parsers raise
        if getattr(error, "errno", None):
            raise
        raise InputError(
            f"{name}: the workbook is damaged, or has a password ({error}). Save it again as .xlsx or CSV."
        ) from None
    tabs = max((line.count("\t") for line in lines), default=0)
    return sheet.name, [line and line + "\t" * (tabs - line.count("\t")) for line in lines]


def _choose(name: str, sheets: list[_Sheet], wanted: str | None) -> _Sheet:
    """The sheet that is named, or else the only visible one that holds anything."""
    for form in (str, lambda text: text.strip().casefold()) if wanted is not None else ():
        if named := [sheet for sheet in sheets if form(sheet.name) == form(wanted)]:
            return named[0]
    filled = [sheet for sheet in sheets if sheet.is_visible]
    if len(filled) > 1:
        filled = [sheet for sheet in filled if any(map(any, sheet.rows()))]
    if len(filled) == 1:
        return filled[0]
    if not filled:
        raise InputError(f"{name}: the workbook is empty. A table needs a header or a row of data.")
    problem = "the workbook has several sheets" if wanted is None else f"there is no sheet {wanted!r}"
    raise InputError(
        f"{name}: {problem}. Give --sheet with one of {a_few((sheet.name for sheet in filled), 30)}."
    )


def _sheets(file: IO[bytes]) -> list[_Sheet]:
    import openpyxl
    from openpyxl.utils import get_column_letter

    def cells(sheet: Any, unsaved: Collection[str]) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield [
                UNSAVED
                if unsaved and f"{get_column_letter(column)}{number}" in unsaved
                else _text(cell.value, cell.number_format or "")
                for column, cell in enumerate(row, 1)
            ]

    def rows(sheet: Any) -> Iterator[list[str]]:
        with sheet._get_source() as xml:
            merged, unsaved = _merged_and_unsaved(xml, is_uncalculated)
        return _unmerged(cells(sheet, unsaved), merged)

    with zipfile.ZipFile(file) as archive, archive.open("xl/workbook.xml") as settings:
        is_uncalculated = b'fullCalcOnLoad="1"' in settings.read(1 << 20)
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    return [
        _Sheet(each.title, each.sheet_state == "visible", partial(rows, each)) for each in book.worksheets
    ]


def _merged_and_unsaved(xml: IO[bytes], is_uncalculated: bool) -> tuple[list[_Merged], set[str]]:
    """What openpyxl does not tell of a sheet that it streams: merged cells, and formulas without values.

    XlsxWriter gives every formula the value 0, and marks the workbook as `is_uncalculated`.
    """
    from openpyxl.utils import range_boundaries

    merged: list[_Merged] = []
    values: dict[str, str | None] = {}
    for _, element in iterparse(xml):
        if element.tag.endswith("}mergeCell"):
            left, top, _, bottom = range_boundaries(element.attrib["ref"])
            merged.append((top - 1, bottom, left - 1))
        elif element.tag.endswith("}row"):
            formulas = [cell for cell in element.iterfind("*/{*}f/..") if cell.get("t") != "str"]
            values |= {cell.get("r", ""): cell.findtext("{*}v") for cell in formulas}
            element.clear()
    are_zeros = is_uncalculated and set(values.values()) == {"0"}
    return merged, {cell for cell, value in values.items() if are_zeros or not value}


def _unmerged(rows: Iterable[list[str]], merged: Iterable[_Merged]) -> Iterator[list[str]]:
    """A cell that is merged downwards holds its value in each of its rows that has anything else."""
    starts = defaultdict(list)
    for top, stop, column in merged:
        starts[top].append((stop, column))
    above: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(rows):
        for column, (stop, value) in above.items() if any(cells) else ():
            if number < stop:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        above |= {
            column: (stop, cells[column]) for stop, column in starts.pop(number, ()) if column < len(cells)
        }
        yield cells


def _old_sheets(file: IO[bytes]) -> list[_Sheet]:
    import xlrd

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return _text(xlrd.xldate_as_datetime(cell.value, book.datemode), "")
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        shown = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        return _text(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value, shown or "")

    def rows(sheet: Any) -> Iterator[list[str]]:
        merged = [(top, stop, left) for top, stop, left, _ in sheet.merged_cells]
        return _unmerged((list(map(text, row)) for row in sheet.get_rows()), merged)

    book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, logfile=io.StringIO())
    return [_Sheet(each.name, not each.visibility, partial(rows, each)) for each in book.sheets()]


def _text(value: Any, number_format: str) -> str:
    """A cell's whole value. Of its format only leading zeros count, since 007 is most likely an ID."""
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).upper()
    if isinstance(value, int | float):
        if abs(value) >= _LONGEST_WHOLE:
            return f"{value:.14E}"
        digits = len(number_format) if set(number_format) == {"0"} else 0
        return f"{int(value):0{digits}}" if value == int(value) else repr(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    text = _BREAKS.sub(" ", str(value))
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
