"""A sheet of an Excel workbook as tab-separated text, so that it meets the same rules as any table."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

from weald._errors import InputError, a_few

_OLD_START = bytes.fromhex("d0cf11e0a1b11ae1")
_LONGEST_WHOLE = 1e15  # Excel keeps fifteen digits
_BREAKS = re.compile(r"\s*[\t\r\n]\s*")


class _Sheet(NamedTuple):
    name: str
    is_visible: bool
    rows: Callable[[], Iterable[list[str]]]


def is_workbook(head: bytes, file: IO[bytes]) -> bool:
    with suppress(zipfile.BadZipFile):
        if head.startswith(b"PK\x03\x04"):
            return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
    return head.startswith(_OLD_START)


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
    filled = [sheet for sheet in sheets if sheet.is_visible and any(map(any, sheet.rows()))]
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

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet
        for row in sheet.iter_rows():
            yield [_text(cell.value, cell.number_format or "") for cell in row]

    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    return [
        _Sheet(each.title, each.sheet_state == "visible", partial(rows, each)) for each in book.worksheets
    ]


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
        return (list(map(text, row)) for row in sheet.get_rows())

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
