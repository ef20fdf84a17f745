"""A matrix of numbers, with a row for each sample or for each marker, and a map or none.

It is read twice, since what its values mean depends on the range of them all.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.options import NA_VALUES
from weald._frames.table_file import TableFile, open_table
from weald._frames.text.blocks import Span
from weald._frames.text.head import ID_NAMES, LINE_NAMES
from weald._frames.warnings import TOTAL
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.formats.sidecars import sex_codes
from weald._genotypes.formats.text import rows as text
from weald._genotypes.formats.text.marker_map import ROLES, MarkerMap, bare_name, roles_of, variants_of
from weald._genotypes.formats.text.numbers import Coding, Seen, read_numbers
from weald._genotypes.formats.text.transposing import transposed
from weald._genotypes.packing import pack
from weald._genotypes.source import ROUNDED, UNSTATED, Chunk, Samples
from weald._log import log
from weald._spelling import respelling

_MISSING = (*NA_VALUES, "na", "NaN", "nan", "NAN", "NULL", ".", "-", "--", "?", "N", "NN")
_PEDIGREE = ("fid", "pat", "mat", "sex", "phenotype")  # as in PLINK's .raw
_EITHER = ("id", "name")
_ADVICE = (
    "A matrix has a column of names, and then only numbers. For a code that means missing, give --na-value. "
    "For calls in letters, use HapMap, without --map."
)


@dataclass(frozen=True)
class _Cells:
    """A table whose first `lead` columns are text, and the rest numbers."""

    file: TableFile
    lead: int
    na_values: Sequence[str]

    def rows(self, span: Span) -> Iterator[text.TextRows]:
        kernel = partial(read_numbers, text.keys_of([*_MISSING, *self.na_values]))
        return text.read_rows(self.file, span, self.lead, np.float32, kernel, _ADVICE)

    def place(self, value: float) -> str:
        """The first cell that holds a value, for a message."""
        for rows in self.rows(self.file.spans[0]):
            for row, column in np.argwhere(rows.cells == np.float32(value))[:1].tolist():
                return rows.place(row, self.lead + column)
        return self.file.name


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
    file, markers = (
        open_table(path, header=True, sheet=sheet),
        None if map == "none" else MarkerMap.read(map, sheet),
    )
    lead, own = _leading_columns(file)
    cells, across = _Cells(file, lead, na_values), text.check_named(file, lead, "sample or marker")
    spans, seen = text.parts_of(file), Seen()
    counts, leading = _survey(cells, spans, seen)
    down = _row_names(file, leading[own], own)
    for kind, last in (("row", down[-1].as_py()), ("column", across[-1])):
        if TOTAL.fullmatch(last):  # it would pass for calls of a higher ploidy, or for dosages
            raise InputError(
                f"{path}: the last {kind}, {last!r}, seems to sum up the others. Delete or rename it."
            )
    by_marker = _is_by_marker(file, own, across, down, markers, known, roles_of(file.names[:lead]))
    coding = Coding.of(seen.values(), _numbers_among(na_values), cells.place)
    if by_marker:
        samples, roles = Samples(list(across)), roles_of(file.names[:lead]) | {"id": own}
        columns = {role: leading[column] for role, column in roles.items()}
    else:
        samples, roles = _samples(file, leading, down), {}
        columns, spans, counts = {"id": pa.array(across, pa.string())}, list(file.spans), [len(across)]
    if markers is None:
        variants = variants_of(
            path, columns, file.layout.decimal, lambda role, row: file.place(row, roles[role])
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


def _leading_columns(file: TableFile) -> tuple[int, int]:
    """How many columns come before the numbers, and which of them names the rows."""
    names = [bare_name(name) for name in file.names[:20]]
    for_ids = [*ID_NAMES, *LINE_NAMES, *(name for name, role in ROLES.items() if role == "id")]
    lead = 1
    while lead < len(names) and (
        lead in file.layout.unnamed or names[lead] in (*for_ids, *ROLES, *_PEDIGREE)
    ):
        lead += 1
    named = [names.index(name) for name in sorted(for_ids, key=_EITHER.__contains__) if name in names[:lead]]
    others = [at for at in range(lead) if names[at] not in (*ROLES, *_PEDIGREE)]
    return lead, named[0] if named else (others or [0])[-1]


def _survey(cells: _Cells, spans: Sequence[Span], seen: Seen) -> tuple[list[int], list[pa.Array]]:
    """Note the values in `seen`. Give the rows in each span, and the leading columns."""
    counts, texts = [0] * len(spans), []
    for at, span in enumerate(spans):
        for rows in cells.rows(span):
            seen.add(rows.cells)
            counts[at] += len(rows.cells)
            texts.append([rows.text(column) for column in range(cells.lead)])
    if not texts:
        raise InputError(f"{cells.file.name}: it has a header but no rows, and so no genotypes.")
    return counts, [pa.concat_arrays(pieces) for pieces in zip(*texts, strict=True)]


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
) -> bool:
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
    log.warning(
        f"{file.name}: nothing says whether its rows ({a_few(first, 3)}) are samples or markers, so they "
        "are taken for samples. To say which, head their column `sample` or `marker`."
    )
    return False


def _samples(file: TableFile, leading: list[pa.Array], ids: pa.Array) -> Samples:
    columns = {bare_name(name): column.to_pylist() for name, column in zip(file.names, leading, strict=False)}
    return Samples(
        ids.to_pylist(), columns.get("fid"), sex_codes(columns["sex"]) if "sex" in columns else None
    )


def _numbers_among(texts: Sequence[str]) -> list[float]:
    numbers = []
    for each in texts:
        with suppress(ValueError):
            numbers.append(float(each))
    return numbers
