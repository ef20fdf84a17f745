"""A relationship matrix as a table that names its samples, as R, GAPIT, TASSEL and spreadsheets save it."""

import csv
import io
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from weald._errors import InputError
from weald._frames.arrow import ArrowPart
from weald._frames.options import NA_VALUES
from weald._frames.storage import find_parts
from weald._frames.text.cells import SPACES
from weald._frames.text.head import extent, guess_delimiter, read_head
from weald._opening import bad_line, not_text
from weald._spelling import near_misses

Line = tuple[int, list[str]]
_AS_ASCII = str.maketrans(",\u2212", ".-")
_MOST_ABOVE = 30  # lines of title and header


def read_table(path: str) -> tuple[list[str], np.ndarray]:
    """The samples, and their matrix. The table is a square, a triangle, or a list of pairs."""
    lines = _lines(path)
    first = list(islice(lines, _MOST_ABOVE))
    is_listed = len(first) > 6 and all(len(cells) in (3, 4) for _, cells in first[-5:])
    names, matrix = (_from_pairs if is_listed else _from_rows)(path, chain(first, lines))
    for at, row in enumerate(matrix):  # a triangle stands for both
        np.copyto(row, matrix[:, at], where=np.isnan(row))
    if is_listed:  # a pair that is not listed is unrelated, but a sample must be listed with itself
        diagonal = matrix.diagonal().copy()
        np.fill_diagonal(np.nan_to_num(matrix, copy=False), diagonal)
    return names, matrix


def _lines(path: str) -> Iterator[Line]:
    """The lines that hold anything. A matrix is too wide and too plain for the reader of tables."""
    for part in find_parts(path, None)[1]:
        if isinstance(part, ArrowPart):
            yield 0, part.schema().names
            rows = (
                row for batch in part.batches(256) for row in zip(*batch.to_pydict().values(), strict=True)
            )
            yield from enumerate((["" if cell is None else str(cell) for cell in row] for row in rows), 1)
            continue
        head = read_head(part)
        delimiter = "\t" if part.sheet else head.declared_delimiter or guess_delimiter(head.text)
        with part.open() as file:
            text: Iterable[str] = io.TextIOWrapper(file, "utf-8-sig")
            if delimiter == SPACES:
                text = (line.replace("\t", " ").strip() for line in text)
            try:
                for number, cells in enumerate(
                    csv.reader(text, delimiter=delimiter, skipinitialspace=True), 1
                ):
                    if filled := extent(cells):
                        yield number, cells[:filled]
            except csv.Error:
                raise not_text(path) from None


def _numbers(cells: Sequence[str]) -> np.ndarray | None:
    """None if a cell is a word."""
    try:
        return np.array(cells, np.float32)
    except ValueError:
        plain = ["nan" if cell.strip() in NA_VALUES else cell.strip().translate(_AS_ASCII) for cell in cells]
        return None if plain == cells else _numbers(plain)


def _are_numbered_samples(cells: Sequence[str]) -> bool:
    """Relationships are never all distinct whole numbers."""
    return len(cells) > 2 and all(cell.strip().isdigit() for cell in cells) and len(set(cells)) == len(cells)


def _from_rows(path: str, lines: Iterable[Line]) -> tuple[list[str], np.ndarray]:
    header: list[str] = []
    starts: list[list[str]] = []
    rows: list[np.ndarray] = []
    for number, cells in lines:
        # The name may come after a family's ID or a row's number.
        lead = 2 if len(cells) > 2 and _numbers(cells[1:2]) is None else 1
        values = _numbers(cells[lead:])
        if not rows and (values is None or not len(values) or _are_numbered_samples(cells[lead:])):
            header = [name.strip() for name in cells]
        elif values is None or not len(values):
            raise bad_line(path, number, "expected a sample's name and then only numbers. Correct it")
        else:
            starts.append([cell.strip() for cell in cells[lead - 1 : lead + 1]])
            rows.append(values)
    names, count, width = [start[0] for start in starts], len(rows), max(map(len, rows), default=0)
    if width == count + 1 and _are_numbered_samples(seconds := [start[1] for start in starts]):
        names, rows, width = seconds, [values[1:] for values in rows], count
    is_whole = all(len(values) == width for values in rows)
    if count == width + 1 == len(header) and is_whole and (first := _numbers(names)) is not None:
        return header, np.column_stack([first, rows])  # only the columns are named
    if count != width or not count:
        raise InputError(
            f"{path}: a kinship needs a row for each sample, with the sample's name and a number for every "
            f"sample. This has {count:,} rows of {width:,} numbers after the first cell. If it has no names, "
            f"as from GEMMA, list them in the order of its rows in {path}.id."
        )
    matrix = np.full((count, count), np.nan, np.float32)
    for row, values in zip(matrix, rows, strict=True):
        row[: len(values)] = values
    # R respells the names of columns, as X1 for 1.
    respelt = dict(near_misses(set(header) - set(names), names))
    columns = {respelt.get(name, name): at for at, name in enumerate(header[-count:])}
    if columns.keys() == set(names) and list(columns) != names and len(columns) == count:
        matrix = matrix[:, [columns[name] for name in names]]
    return names, matrix


def _from_pairs(path: str, lines: Iterable[Line]) -> tuple[list[str], np.ndarray]:
    """A line ends with two names and their relationship."""
    places: dict[str, int] = {}
    pairs, values = array("i"), array("f")
    for number, cells in lines:
        if len(cells) < 3 or (value := _numbers(cells[-1:])) is None:
            if values:
                raise bad_line(path, number, "expected two samples' names and a number. Correct it")
            continue
        pairs.extend(places.setdefault(name.strip(), len(places)) for name in cells[-3:-1])
        values.append(value[0])
    if len(places) > len(values):
        raise InputError(f"{path}: a list of pairs must also pair each sample with itself. Add those lines.")
    matrix = np.full((len(places), len(places)), np.nan, np.float32)
    matrix[pairs[::2], pairs[1::2]] = values
    return list(places), matrix
