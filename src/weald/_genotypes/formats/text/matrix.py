"""A matrix of numbers, with a row for each sample or for each marker, and a map or none.

It is read twice, since what its values mean depends on the range of them all.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.table_file import TableFile
from weald._frames.text.blocks import Span
from weald._frames.text.head import ID_NAMES, LINE_NAMES
from weald._frames.warnings import TOTAL
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.formats.sidecars import sex_codes
from weald._genotypes.formats.text import rows as text
from weald._genotypes.formats.text.columns import (
    MISSING_WORDS,
    REMARKS,
    first_cells,
    open_genotype_table,
    sort_columns,
)
from weald._genotypes.formats.text.marker_map import (
    ROLES,
    MarkerMap,
    bare_name,
    named_alleles,
    roles_of,
    variants_of,
)
from weald._genotypes.formats.text.numbers import Coding, Seen, read_numbers
from weald._genotypes.formats.text.transposing import transposed
from weald._genotypes.packing import pack
from weald._genotypes.source import MISSING_CODE, ROUNDED, UNSTATED, Chunk, Samples
from weald._log import log
from weald._spelling import respelling

_PEDIGREE = ("fid", "pat", "mat", "sex", "phenotype")  # as in PLINK's .raw
_EITHER = ("id", "name")
_FOR_IDS = (*ID_NAMES, *LINE_NAMES, *(name for name, role in ROLES.items() if role == "id"))
_NEVER_CALLS = ("chr", "chrom", "chromosome", "pos", "position", "fid", "iid", "sex", "phenotype")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_TRAW = ["chr", "snp", "cm", "pos", "counted", "alt"]
_ADVICE = (
    "A matrix has a column of names, and a number for each call. For a code that means missing, give "
    "--na-value. For calls in letters, use HapMap, without --map."
)


@dataclass(frozen=True)
class _Cells:
    """A table whose calls are numbers."""

    columns: text.Columns
    na_values: Sequence[str]

    def rows(self, span: Span) -> Iterator[text.TextRows]:
        kernel = partial(read_numbers, text.keys_of([*MISSING_WORDS, *self.na_values]))
        return text.read_rows(self.columns, span, np.float32, kernel, _ADVICE)

    def place(self, value: float) -> str:
        """The first cell that holds a value, for a message."""
        for rows in self.rows(self.columns.file.spans[0]):
            for row, column in np.argwhere(rows.cells == np.float32(value))[:1].tolist():
                return rows.place(row, self.columns.calls[column])
        return self.columns.file.name


@dataclass(frozen=True)
class _Part:
    span: Span
    variants: pa.Table


@dataclass(frozen=True)
class Matrix:
    """With `by_marker`, each part has its own markers. Otherwise the one part has all."""

    path: str
    files: list[str]
    samples: Samples
    cells: _Cells
    coding: Coding
    by_marker: bool
    dosages: bool
    scratch: StrPath | None
    _parts: list[_Part] = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": []}  # a worker is sent its own

    def parts(self) -> list[_Part]:
        return self._parts

    def read(self, part: _Part) -> Iterator[Chunk]:
        rounded, scale = np.zeros(len(part.variants), bool), self.coding.scale(self.dosages)
        for start, codes in (self._by_marker if self.by_marker else self._by_sample)(part.span, rounded):
            own = slice(start, start + len(codes))
            notes = Counter({ROUNDED: 0 if self.dosages else int(rounded[own].sum())})
            yield Chunk(part.variants[own], codes if scale else pack(codes), scale, +notes, ploidy=UNSTATED)

    def _by_marker(self, span: Span, rounded: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        start = 0
        for rows in self.cells.rows(span):
            codes, fractions = self.coding.codes(rows.cells, self.dosages)
            rounded[start : start + len(codes)] = fractions.any(axis=1)
            yield start, codes
            start += len(codes)

    def _by_sample(self, span: Span, rounded: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        def blocks() -> Iterator[np.ndarray]:
            for rows in self.cells.rows(span):
                codes, fractions = self.coding.codes(rows.cells, self.dosages)
                rounded[:] |= fractions.any(axis=0)
                yield codes

        return transposed(blocks(), len(rounded), self.scratch)


def open_matrix(
    path: str,
    map: StrPath,
    sheet: str | None,
    na_values: Sequence[str],
    known: KnownNames,
    dosages: bool,
    scratch: StrPath | None,
) -> Matrix:
    file = open_genotype_table(path, sheet)
    markers = None if map == "none" else MarkerMap.read(map, sheet)
    layout, own = _columns(file, na_values)
    cells, across = _Cells(layout, na_values), layout.names
    roles = roles_of([name if at in layout.text else "" for at, name in enumerate(file.names)])
    spans, seen = text.parts_of(file), Seen()
    counts, leading = _survey(cells, spans, seen)
    down = _row_names(file, leading[own], own)
    for kind, last in (("row", down[-1].as_py()), ("column", across[-1])):
        if TOTAL.fullmatch(last):  # it would pass for calls of a higher ploidy, or for dosages
            raise InputError(
                f"{path}: the last {kind}, {last!r}, seems to sum up the others. Delete or rename it."
            )
    by_marker = _is_by_marker(file, own, across, down, markers, known, roles)
    coding = Coding.of(seen.values(), _numbers_among(na_values), cells.place)
    if by_marker is None:
        by_marker = _rows_differ_more(cells, coding, down)
    if by_marker:
        is_traw = [bare_name(name) for name in file.names[: len(_TRAW)]] == _TRAW
        samples, roles = _split_ids(across, known) if is_traw else Samples(across), roles | {"id": own}
        columns = {role: leading[column] for role, column in roles.items()}
    else:
        samples, roles = _samples(file, leading, down), {}
        columns, spans, counts = {"id": pa.array(across, pa.string())}, list(file.spans), [len(across)]
    if markers is None:
        variants = variants_of(
            path,
            columns | named_alleles(columns),
            file.layout.decimal,
            lambda role, row: file.place(row, roles[role]),
        )
    else:
        variants = markers.variants_for(path, columns["id"])
    log.info("%s: a row for each %s; %s.", path, "marker" if by_marker else "sample", coding)
    if coding.is_narrow:
        log.warning(
            "%s: no value is above 1. They are taken as counts out of 2, as they stand. If 1 means two "
            "copies, double them, or frequencies and filters will be of half the size.",
            path,
        )
    starts = np.cumsum([0, *counts]).tolist()
    parts = [
        _Part(span, variants.take(np.arange(start, start + count)))
        for span, start, count in zip(spans, starts, counts, strict=False)
    ]
    files = [os.path.abspath(name) for name in (path, map) if name != "none"]
    return Matrix(
        files[0],
        files,
        samples,
        cells,
        coding,
        by_marker,
        dosages,
        scratch and os.path.abspath(scratch),
        parts,
    )


def _columns(file: TableFile, na_values: Sequence[str]) -> tuple[text.Columns, int]:
    """The table's columns, and which of them names the rows."""

    def is_call(cell: str) -> bool | None:
        return None if cell in MISSING_WORDS or cell in na_values else bool(_NUMBER.fullmatch(cell))

    names, cells = list(map(bare_name, file.names)), first_cells(file)
    is_distinct = cache(lambda at: len({*cells[at]} - {""}) == len(cells[at]))
    describing = {*_FOR_IDS, *ROLES, *_PEDIGREE}
    lead = 1
    while lead < min(len(names), 20) and (lead in file.layout.unnamed or names[lead] in describing):
        lead += 1
    # Further on, a sample could have such a name as well.
    later = [at for at in range(lead, len(names)) if names[at] in describing]
    known = {at for at in later if names[at] in _NEVER_CALLS or not _are_calls(cells[at])}.union(range(lead))
    layout = sort_columns(file, cells, known, is_call, "sample or marker")
    named = [
        at for name in sorted(_FOR_IDS, key=_EITHER.__contains__) for at in layout.text if names[at] == name
    ]
    others = [at for at in layout.text if names[at] not in describing and not REMARKS.fullmatch(names[at])]
    others.sort(
        key=lambda at: (not is_distinct(at), at in file.layout.unnamed and str.isdigit("".join(cells[at])))
    )
    own = (named or others or [0])[0]
    # The first column holds calls if the names come later, or if it is named as the calls are.
    is_alike = names[0].rstrip(digits) == names[layout.calls[0]].rstrip(digits)
    if own and (own >= lead or is_alike) and names[0] not in describing and _are_calls(cells[0]):
        layout = text.Columns(file, layout.text[1:], [0, *layout.calls])
    # PLINK's `--export AD` has a column ID_HET after each variant's, which marks the heterozygotes.
    calls = [
        at
        for at in layout.calls
        if not (file.names[at].endswith("_HET") and file.names[at - 1].startswith(file.names[at][:-3]))
    ]
    return text.Columns(file, layout.text, calls), own


def _are_calls(cells: Sequence[str]) -> bool:
    """Whether they are all small numbers or missing, and do not count the rows."""
    are_small = all(
        cell in MISSING_WORDS or re.fullmatch(r"-?\d([.,]\d*)?", cell) for cell in map(str.strip, cells)
    )
    return are_small and not (len(cells) > 3 and len({*cells}) == len(cells) and "".join(cells).isdigit())


def _survey(cells: _Cells, spans: Sequence[Span], seen: Seen) -> tuple[list[int], dict[int, pa.Array]]:
    """Note the values in `seen`. Give the rows in each span, and the columns of text."""
    counts, texts = [0] * len(spans), dict[int, list[pa.Array]]()
    for at, span in enumerate(spans):
        for rows in cells.rows(span):
            seen.add(rows.cells)
            counts[at] += len(rows.cells)
            for column in cells.columns.text:
                texts.setdefault(column, []).append(rows.text(column))
    if not texts:
        raise InputError(f"{cells.columns.file.name}: it has a header but no rows, and so no genotypes.")
    return counts, {column: pa.concat_arrays(pieces) for column, pieces in texts.items()}


def _row_names(file: TableFile, names: pa.Array, column: int) -> pa.Array:
    if (empty := pc.index(names, "").as_py()) >= 0:
        raise InputError(f"{file.place(empty, column)}: the row has no name. Name it, or delete it.")
    if len(names) > 2 * len(distinct := names.unique()):
        raise InputError(
            f"{file.name}: column {column + 1} must name the rows, but it repeats "
            f"{a_few(distinct[:6].to_pylist())}. Start each row with the name of its sample or marker."
        )
    return names


def _is_by_marker(
    file: TableFile,
    own: int,
    across: Sequence[str],
    down: pa.Array,
    markers: MarkerMap | None,
    known: KnownNames,
    roles: Collection[str],
) -> bool | None:
    """Whether the rows are markers. Names decide if they are found on just one side, and then the header."""
    first = down[:10_000].to_pylist()
    if markers is not None:
        found = markers.count(first), markers.count(across)
        if not any(found):
            ids = markers.variants["id"].drop_null().to_pylist()
            sides = f"Its columns are {a_few(across, 3)}, and its rows {a_few(first, 3)}."
            sides += f" {respelling([*across, *first], ids)}".rstrip()
            raise InputError(
                f"{file.name}: none of its markers is in {markers.name}, which has {a_few(ids, 3)}. {sides}"
            )
        if not all(found):
            return bool(found[0])
    if "chrom" in roles:
        return True
    for names, are_markers in ((known.samples, False), (known.markers, True)):
        if names.isdisjoint(first) != names.isdisjoint(across):
            return names.isdisjoint(across) == are_markers
    corner = bare_name(file.names[own])
    if corner not in _EITHER and corner in (*ROLES, *ID_NAMES, *LINE_NAMES, "<marker>"):
        return corner in ROLES
    return None


def _rows_differ_more(cells: _Cells, coding: Coding, down: pa.Array) -> bool:
    """Markers differ in frequency far more than samples do in their average call."""
    file = cells.columns.file
    codes = coding.codes(next(cells.rows(file.spans[0])).cells, False)[0]
    calls = np.ma.masked_equal(codes, MISSING_CODE)
    if min(calls.shape) >= 10:
        by_row, by_column = (calls.mean(axis).var() - calls.var() / calls.shape[axis] for axis in (1, 0))
        if max(by_row, by_column) > max(3 * min(by_row, by_column), 0.05 * calls.var()):
            return bool(by_row > by_column)
    log.warning(
        f"{file.name}: nothing says whether its rows ({a_few(down[:4].to_pylist(), 3)}) are samples or "
        "markers, so they are taken for samples. To say which, head their column `sample` or `marker`."
    )
    return False


def _samples(file: TableFile, leading: dict[int, pa.Array], ids: pa.Array) -> Samples:
    columns = {bare_name(file.names[at]): column.to_pylist() for at, column in leading.items()}
    return Samples(
        ids.to_pylist(), columns.get("fid"), sex_codes(columns["sex"]) if "sex" in columns else None
    )


def _split_ids(names: list[str], known: KnownNames) -> Samples:
    """A .traw names a sample FID_IID. Of several underscores, the trait file's IDs show which joins them."""
    people = []
    for name in names:
        ways = [(name[:at], name[at + 1 :]) for at in range(1, len(name) - 1) if name[at] == "_"]
        if not ways:
            return Samples(names)
        people.append(min(ways, key=lambda way: (way[0] not in ("0", way[1]), way[1] not in known.samples)))
    return Samples([name for _, name in people], [family for family, _ in people])


def _numbers_among(texts: Sequence[str]) -> list[float]:
    numbers = []
    for each in texts:
        with suppress(ValueError):
            numbers.append(float(each))
    return numbers
