"""What the first lines of a file show: its delimiter, a title, and whether there is a header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from weald._errors import InputError
from weald._frames.storage import Part
from weald._frames.text.cells import MAX_COLUMNS, MAX_LINE, SPACES, QuoteError, Row, split_rows
from weald._opening import not_text

ID_NAMES = (
    "iid",
    "sampleid",
    "sample",
    "samplename",
    "id",
    "individualid",
    "individual",
    "taxa",
    "accession",
)
"""Names for a column of sample IDs, as `plain_name` gives them, the likeliest first."""
LINE_NAMES = ("genotype", "line", "variety", "cultivar", "clone", "hybrid", "entry", "gid", "name")
"""Breeders' names for such a column. They can mean other things, so none settles the matter alone."""

META = "#Meta\u00b7"

_BYTES, _ROWS, _FEWEST_LINES = 1 << 18, 200, 8
NUMBER = re.compile(r"(?i)[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity|true|false)")
_QUOTED_ROW_NAME = re.compile(r'(?m)^"[^"\n]*" +\S')
_LONGEST_TITLE = 20
_YEAR = re.compile("(19|20)[0-9]{2}")
_NO_CHANCE_RUN = 8
_BREAK = re.compile(rb"\r\n|\r|\n")


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces or the punctuation that stands for them."""
    return re.sub(r"[\s_.#-]+", "", name.casefold())


@dataclass(frozen=True)
class Head:
    """Whole lines from the start of a part, after `skipped` lines of `offset` bytes in all."""

    part: Part
    text: str
    offset: int
    skipped: int
    is_all: bool
    declared_delimiter: str | None

    def rows(self, delimiter: str) -> list[Row]:
        """The first rows, with trimmed cells."""
        rows = []
        try:
            for row in islice(split_rows(self.text, delimiter), _ROWS):
                if len(row.cells) > MAX_COLUMNS:
                    raise InputError(
                        f"{self.place(row)}: more columns than the limit of {MAX_COLUMNS:,}. "
                        "Give genotypes as VCF or PLINK files, or split the table."
                    )
                rows.append(row._replace(cells=[cell.strip() for cell in row.cells]))
        except QuoteError as error:
            if self.is_all or not error.at_end or not rows:
                raise InputError(error.message(self.part.name, self.skipped + 1)) from None
        return rows

    def place(self, row: Row) -> str:
        return f"{self.part.name}, line {self.skipped + row.line + 1}"

    def offset_after(self, row: Row | None) -> int:
        return self.offset + (len(self.text[: row.end].encode(errors="surrogateescape")) if row else 0)


def read_head(part: Part, skip_rows: int = 0) -> Head:
    """Read a few hundred kilobytes of a part, or more if its lines are long."""
    with part.open() as file:
        data, is_all = b"", False
        while (
            not is_all
            and len(ends := _line_ends(data, skip_rows + _FEWEST_LINES)) < skip_rows + _FEWEST_LINES
        ):
            if len(data) - (ends[-1] if ends else 0) > MAX_LINE:
                raise too_long(part, len(ends) + 1)
            if len(data) > MAX_LINE and len(ends) > skip_rows + 1:
                break
            wanted = min(max(_BYTES, len(data)), MAX_LINE // 4)
            more = file.read(wanted)
            data, is_all = data + more, len(more) < wanted
    if not is_all:
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1]
    offset = 3 if data.startswith(b"\xef\xbb\xbf") else 0
    if skip_rows:
        ends = _line_ends(data, skip_rows)
        offset = ends[-1] if len(ends) == skip_rows else len(data)
    declared = re.compile(rb'(?i)"?sep=([^"\r\n])"?(\r\n|\r|\n)').match(data, offset)
    if declared:
        offset, skip_rows = declared.end(), skip_rows + 1
    try:
        text = data[offset:].decode()
    except UnicodeDecodeError as error:
        raise not_utf8(part, offset + error.start) from None
    if "\0" in text:
        raise not_text(f"{part.name}, line {part.line_at(data.index(0, offset))}")
    return Head(part, text, offset, skip_rows, is_all, declared[1].decode("latin-1") if declared else None)


def _line_ends(data: bytes, most: int) -> list[int]:
    if b"\n" not in data and b"\r" not in data:
        return []
    return [match.end() for match in islice(_BREAK.finditer(data), most)]


def too_long(part: Part, line: int) -> InputError:
    return InputError(
        f"{part.name}, line {line}: longer than the limit of {MAX_LINE >> 20} MiB. Is this a table?"
    )


def not_utf8(part: Part, offset: int) -> InputError:
    return InputError(
        f"{part.name}, line {part.line_at(offset)}: the text is not UTF-8. "
        "Name its encoding with --encoding, such as cp1252."
    )


def guess_delimiter(text: str) -> str:
    """The delimiter that cuts the most lines into the same number of cells."""
    unquoted = re.sub(r'"(?<![^\s,;|]")(?:[^"]++|"")*+"', "x", text)
    lines = [line for line in re.split(r"\r\n|\r|\n", unquoted, maxsplit=_ROWS)[:_ROWS] if line.strip()]
    lines = [line for line in lines if not line.startswith(("##", "# ", META))] or lines
    agreement = {mark: _agreement([line.count(mark) for line in lines]) for mark in "\t;,|"}
    best = max(agreement, key=agreement.__getitem__)
    if agreement[best] == 1 or (best != "\t" and agreement[best] >= 0.5):
        return best
    gaps = [len(line.split(maxsplit=MAX_COLUMNS)) - 1 for line in lines]
    if _agreement(gaps) == 1 or (not agreement[best] and _agreement(gaps) >= 0.5 and gaps[0]):
        return SPACES
    if agreement[best] and (
        best in lines[0] or all(best in line for line in lines[-2:]) or agreement[best] >= 0.5
    ):
        return best
    return SPACES if _agreement(gaps) >= 0.5 and (gaps[0] or _QUOTED_ROW_NAME.search(text)) else ","


def _agreement(counts: list[int]) -> float:
    commonest = Counter(filter(None, counts)).most_common(1)
    return commonest[0][1] / len(counts) if commonest else 0


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1]), 0)


def title_length(rows: list[Row], na_values: tuple[str, ...], spaced: bool) -> int:
    """How many rows come before the table: blank rows, comments, and short rows above a header."""
    if (tagged := _after_tassel_tags(rows)) is not None:
        return tagged
    start, usual = 0, _usual_length([row.cells for row in rows if row.cells])
    last = max(index for index, row in enumerate(rows) if row.cells and not row.cells[0].startswith(META))
    while start < last and _is_comment(rows[start].cells, usual):
        start += 1
    filled = [row.cells for row in rows[start:] if any(row.cells)]
    if len(filled) < 2:
        return start
    count = _usual_length(filled)
    width = max(extent(cells) for cells in filled if len(cells) == count)
    header = next(
        index
        for index, row in enumerate(rows[start:], start)
        if (len(row.cells) == count or (len(row.cells) >= width and not spaced))
        and extent(row.cells) >= min(width, max(3, width // 2 + 1))
    )
    if any(row.cells[0].startswith(META) for row in rows[: header + 1] if row.cells):
        return start
    title = [row.cells for row in rows[start:header] if any(row.cells)]
    below = [row.cells for row in rows[header + 1 :] if any(row.cells)]
    if (later := _later_header(rows, header, count, na_values)) is not None:
        return later
    if not title:
        return header if has_header(rows[header].cells, below, na_values) else start
    # A header that lacks a name or two must not pass for a title, nor the first row of data for a header.
    set_apart = not any(rows[header - 1].cells) or all(extent(cells) == 1 for cells in title)
    short = spaced or all(extent(cells) <= width - 2 for cells in title)
    names = rows[header].cells[:width]
    if _is_plainly_header(names, below, na_values):
        return header if set_apart or short else start
    are_words = not any(name in na_values or NUMBER.fullmatch(name) for name in names[1:])
    return header if set_apart and are_words and has_header(names, below, na_values) else start


def _after_tassel_tags(rows: list[Row]) -> int | None:
    """TASSEL 5 writes `<Phenotype>`, then the kind of each column, and then their names."""
    filled = [index for index, row in enumerate(rows) if any(row.cells)][:3]
    if len(filled) < 3 or rows[filled[0]].cells[0].casefold() != "<phenotype>":
        return None
    kinds = {cell.casefold() for cell in rows[filled[1]].cells}
    return filled[2] if kinds <= {"taxa", "data", "covariate", "factor", ""} else None


def _later_header(rows: list[Row], start: int, count: int, na_values: tuple[str, ...]) -> int | None:
    """A title can be as wide as the table. Then the header is known by a name for IDs, and by numbers."""
    for index, row in enumerate(rows[start : start + _LONGEST_TITLE], start):
        if row.cells and _names_ids(row.cells[0]):
            below = [later.cells for later in rows[index + 1 :]]
            is_header = len(row.cells) == count and _has_word_above_numbers(row.cells, below, na_values)
            return (
                index if is_header and index > start and not any(map(NUMBER.fullmatch, row.cells)) else None
            )
    return None


def has_row_names(head: Head, delimiter: str, header: list[str], data: list[list[str]]) -> bool:
    """Whether each row starts with a name that the header has no cell for, as R's write.table leaves it."""
    rows = [cells for cells in data if any(cells)]
    if len(rows) < 2 or any(len(cells) != len(header) + 1 for cells in rows) or not any(r[-1] for r in rows):
        return False
    names = {cells[0] for cells in rows} - {""}
    if len(names) < len(rows):
        return False
    if f'"{rows[0][0]}"{delimiter}' in head.text and f'"{header[0]}"' in head.text:
        return True
    # Unquoted, it could also be a decimal comma, or a header that lacks its last name.
    return delimiter != "," and (not _names_ids(header[0]) or all(map(str.isdigit, names)))


def _names_ids(name: str) -> bool:
    return plain_name(name) in (*ID_NAMES, "fid")


def _usual_length(rows: list[list[str]]) -> int:
    return Counter(len(cells) for cells in reversed(rows)).most_common(1)[0][0]


def _is_comment(cells: list[str], usual: int) -> bool:
    """A # can also start a header, as in #IID, but then the row is as long as the others."""
    if not cells or cells[0].startswith("##"):
        return True
    return cells[0].startswith("#") and not cells[0].startswith(META) and abs(len(cells) - usual) > 1


def has_header(first: list[str], below: list[list[str]], na_values: tuple[str, ...]) -> bool:
    """Whether `first` names the columns. It does, unless it looks like the rows below it."""
    if not any(first):
        return False
    if _is_plainly_header(first, below, na_values):
        return True
    if below and all(len(cells) > 2 and cells[0] == cells[1] != "" for cells in (first, below[0])):
        return False  # a FID that repeats the IID, as the names of columns cannot
    columns = [(name, _column(below, index, na_values)) for index, name in enumerate(first[:200])]
    numbered = [(name, values) for name, values in columns if NUMBER.fullmatch(name)]
    if not numbered:
        return not all(name in values or name in na_values for name, values in columns)
    if _are_numbered_names(numbered, is_indexed=not first[0]):
        return True
    # Years or doses as names: distinct whole numbers, each above nothing but fractions.
    return len({name for name, _ in numbered}) == len(numbered) > 1 and all(
        name.isdigit() and len(values) > 2 and not any(value.lstrip("-").isdigit() for value in values)
        for name, values in numbered
    )


def _are_numbered_names(columns: list[tuple[str, list[str]]], is_indexed: bool) -> bool:
    """Whether names count up, as years do, or as pandas' 0, 1, 2 for columns that have none."""
    names = [name for name, _ in columns]
    if not _count_up(names) or _count_up([values[0] for _, values in columns if values]):
        return False
    are_years = all(
        _YEAR.fullmatch(name) and values and not any(map(_YEAR.fullmatch, values)) for name, values in columns
    )
    return is_indexed or are_years or len(names) >= _NO_CHANCE_RUN


def _count_up(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells)
        and all(int(cell) == number for number, cell in enumerate(cells, int(cells[0])))
    )


def _is_plainly_header(first: list[str], below: list[list[str]], na_values: tuple[str, ...]) -> bool:
    """Whether `first` starts with a usual name for IDs, or has a word above a column of numbers."""
    return _names_ids(first[0]) or _has_word_above_numbers(first, below, na_values)


def _has_word_above_numbers(first: list[str], below: list[list[str]], na_values: tuple[str, ...]) -> bool:
    for index, name in enumerate(first[:200]):
        if name not in na_values and not NUMBER.fullmatch(name):
            values = _column(below, index, na_values)
            numbers = sum(bool(NUMBER.fullmatch(value)) for value in values)
            if numbers > len(values) / 2 and name not in values:
                return True
    return False


def _column(rows: list[list[str]], index: int, na_values: tuple[str, ...]) -> list[str]:
    return [cells[index] for cells in rows if index < len(cells) and cells[index] not in na_values]
