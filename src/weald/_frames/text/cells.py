"""The plain splitter of text into rows and cells: slow, exact, and aware of line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from weald._errors import InputError

SPACES = " "
"""As a delimiter: any run of spaces and tabs."""

MAX_COLUMNS = 1_000_000
MAX_LINE = 64 << 20

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_BREAK = re.compile(r"\r\n|\r|\n")
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_BLANKS = re.compile(r"[ \t]+")


class Row(NamedTuple):
    """Cells without their quotes, the lines before them in the text, and where the next row starts."""

    cells: list[str]
    line: int
    end: int


class QuoteError(Exception):
    """A quote that never closes or, if not `at_end`, seems to close inside a cell of a later line."""

    def __init__(self, line: int, column: int, at_end: bool) -> None:
        self.line, self.column, self.at_end = line, column, at_end

    def message(self, name: str, first_line: int) -> str:
        return (
            f"{name}, line {first_line + self.line}, column {self.column + 1}: a quote opens here and is "
            'not closed. Close it, or write a quote that belongs to the text as "" inside quotes.'
        )


def check_delimiter(delimiter: str) -> None:
    if not delimiter or re.search('["\r\n]', delimiter):
        raise InputError(f"The delimiter {delimiter!r} is empty, or holds a quote or a line break.")


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Every row of `text`. A blank line is a row without cells."""
    position = line = 0
    while position < len(text) and (match := _LINE.match(text, position)):
        content, end, lines = match[1], match.end(), 1
        if '"' in content:
            cells, end = _quoted_row(text, position, delimiter, line)
            lines = len(_BREAK.findall(text, position, end))
        elif not content.strip() and (delimiter == SPACES or delimiter not in content):
            cells = []
        elif delimiter == SPACES:
            cells = _BLANKS.split(content.strip(" \t"), MAX_COLUMNS)
        else:
            cells = content.split(delimiter, MAX_COLUMNS)
        yield Row(cells, line, end)
        position, line = end, line + lines


def _quoted_row(text: str, position: int, delimiter: str, line: int) -> tuple[list[str], int]:
    between = r"(?<![ \t])[ \t]++(?![\r\n]|\Z)" if delimiter == SPACES else re.escape(delimiter)
    opening = re.compile(r'[ \t]*+(?=")' if delimiter == SPACES else rf'(?:(?!{between})[ \t])*+(?=")')
    rest = re.compile(rf"([^\r\n]*?)(?:({between})|\r\n|\r|\n|\Z)")
    if delimiter == SPACES and (indent := _BLANKS.match(text, position)):
        position = indent.end()
    cells: list[str] = []
    while True:
        inside = ""
        if padding := opening.match(text, position):
            if not (quoted := _QUOTED.match(text, padding.end())):
                raise QuoteError(line, len(cells), at_end=True)
            inside, position = quoted[1].replace('""', '"'), quoted.end()
        after = rest.match(text, position)
        assert after
        if after[1].strip() and _BREAK.search(inside):
            raise QuoteError(line, len(cells), at_end=False)
        cells.append(inside + after[1])
        position = after.end()
        if not after[2] or len(cells) > MAX_COLUMNS:
            return cells, position
