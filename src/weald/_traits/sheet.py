"""A file with one row a sample, joined to the genotypes' samples by ID."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.options import gather_options
from weald._frames.storage import Source, find_parts
from weald._frames.table_file import TableFile, lay_out
from weald._frames.text.cells import SPACES
from weald._frames.text.head import ID_NAMES, plain_name
from weald._genotypes.source import Samples
from weald._log import log

_FAM_NAMES = ("FID", "IID", "PAT", "MAT", "SEX")
_SHARED = -2


@dataclass(frozen=True)
class Sheet:
    """Some columns' text for the samples `rows`, which ascend. `origins` are their rows in the file."""

    file: TableFile
    rows: np.ndarray
    origins: np.ndarray
    columns: dict[str, list[str | None]]
    na_values: tuple[str, ...]
    summary: str

    def place(self, name: str, position: int) -> str:
        """The file, line and column of a value, for a message."""
        return place_of(self.file, int(self.origins[position]), self.file.names.index(name))


class SampleIndex:
    """Finds samples by whole ID, or by family and individual ID."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._by_id: dict[str, int] = {}
        for index, name in enumerate(samples.ids):
            self._by_id[name] = _SHARED if name in self._by_id else index
        self._by_pair = {
            pair: i for i, pair in enumerate(zip(samples.families or (), samples.ids, strict=False))
        }
        self.has_families = samples.families is not None and set(samples.families) != {"0"}

    def find(self, family: str | None, name: str) -> int:
        """The sample's index, -1 if there is none, or less if several families have that ID."""
        if family is None:
            return self._by_id.get(name, -1)
        if self.has_families and (family, name) in self._by_pair:
            return self._by_pair[family, name]
        if self.has_families and family != "0":
            return -1
        # PLINK writes a sample to a VCF as FID_IID.
        return self._by_id.get(name, self._by_id.get(f"{family}_{name}", -1))

    def examples(self, with_families: bool) -> str:
        samples = self._samples
        if with_families and self.has_families:
            return a_few(map(" ".join, self._by_pair))
        return a_few(samples.ids)


def open_sheet(
    path: Source, wanted: Sequence[str], samples: Samples | None = None, **options: Any
) -> TableFile:
    """Open a file of traits or covariates. One without a header gets PLINK's column names.

    A first row that names one of `samples` is not a header.
    """
    settled = gather_options(path, options)
    name, parts = find_parts(path, settled.encoding)
    if settled.header is None and name.removesuffix(".gz").endswith(".fam"):
        settled = replace(settled, header=False)
    file = lay_out(name, parts, settled)
    if settled.delimiter is None and re.match(r"(?i)#?FID\s+IID\b", file.names[0]):
        file = lay_out(name, parts, replace(settled, delimiter=SPACES))
    if settled.header is None and file.layout.header and samples and set(file.names[:2]) & set(samples.ids):
        if not _has_columns(file, wanted):
            file = lay_out(name, parts, replace(settled, header=False))
    elif settled.header is None and not file.layout.header:
        with suppress(InputError):  # The header may be of numbers, such as years, and look like data.
            if _has_columns(with_header := lay_out(name, parts, replace(settled, header=True)), wanted):
                return with_header
    return file if file.layout.header else _with_plink_names(file, wanted)


def _has_columns(file: TableFile, wanted: Sequence[str]) -> bool:
    return bool(wanted) and set(map(plain_name, wanted)) <= set(map(plain_name, file.names))


def _first_rows(file: TableFile) -> list[list[str | None]]:
    """The first rows of the first few columns, column by column."""
    batch = next(file.batches(), None)
    return [column[:1000].to_pylist() for column in batch.table.columns[:50]] if batch else []


def _with_plink_names(file: TableFile, wanted: Sequence[str]) -> TableFile:
    if any(re.fullmatch(r"C\d+", name) for name in wanted):
        return file
    ids = _FAM_NAMES if _is_fam(file) else _FAM_NAMES[:2] if len(file.names) > 2 else ("IID",)
    names = (*ids, *(f"PHENO{number + 1}" for number in range(len(file.names) - len(ids))))
    log.info("%s has no header, so its columns are taken as %s.", file.name, a_few(names, 7))
    return replace(file, layout=replace(file.layout, names=names))


def _is_fam(file: TableFile) -> bool:
    if len(file.names) < 6 or not (columns := _first_rows(file)):
        return False
    _, ids, fathers, mothers, sexes, *_ = map(set, columns)
    is_pedigree = fathers | mothers <= ids | {"0"} and sexes <= {"0", "1", "2", "-9", None}
    return file.name.removesuffix(".gz").endswith((".fam", ".psam")) or (len(columns) == 6 and is_pedigree)


def id_columns(file: TableFile, id_column: str | None) -> tuple[int | None, int]:
    """The columns of the family ID, if any, and of the sample ID."""
    names = [plain_name(name) for name in file.names]
    if id_column is not None:
        own = file.find(id_column)
    else:
        named = [names.index(name) for name in ID_NAMES if name in names]
        own = named[0] if named else _first_filled(file)
    return (names.index("fid") if "fid" in names and names[own] == "iid" else None), own


def _first_filled(file: TableFile) -> int:
    """A table need not start in a spreadsheet's first column."""
    columns = _first_rows(file) if 0 in file.layout.unnamed else []
    return next((index for index, cells in enumerate(columns) if any(cells)), 0)


def _check_not_row_numbers(file: TableFile, own: int, index: SampleIndex) -> None:
    """R and pandas number the rows in a column without a name, and such numbers can pass for IDs."""
    columns = _first_rows(file)
    if not all(cell and cell.isdigit() for cell in columns[own]):
        return
    for at, cells in enumerate(columns):
        if at != own and len(set(cells)) == len(cells) < 2 * _matches(cells, index):
            raise InputError(
                f"{file.name}: the sample IDs could be column {file.names[at]!r}, or the numbers in column "
                f"{own + 1}, which has no name. Give --id-column {file.names[at]!r} or {file.names[own]!r}."
            )


def _matches(cells: list[str | None], index: SampleIndex) -> int:
    return sum(index.find(None, cell) != -1 for cell in set(cells) if cell)


def join(file: TableFile, names: Sequence[str], samples: Samples, id_column: str | None) -> Sheet:
    """Match the file's rows to `samples`, and keep the columns `names`."""
    family, own = id_columns(file, id_column)
    na_values = file.layout.na_values
    file = replace(file, layout=replace(file.layout, na_values=("",)))  # NA can be an ID.
    wanted = {name: file.names.index(name) for name in names}
    text = _read_text(file, {own, *wanted.values(), *([] if family is None else [family])})
    if own in wanted.values():
        raise InputError(
            f"{file.name}: {file.names[own]!r} is the column of sample IDs. "
            "Name another column, or the column of IDs with --id-column."
        )
    families = text[family] if family is not None else [None] * len(text[own])
    keys = {row: key for row, key in enumerate(zip(families, text[own], strict=True)) if key[1]}
    index = SampleIndex(samples)
    found = {row: at for row, (fid, iid) in keys.items() if (at := index.find(fid, iid or "")) != -1}
    if not found:
        raise _nothing_in_common(file, own, list(keys.values()), index)
    if id_column is None and own in file.layout.unnamed:
        _check_not_row_numbers(file, own, index)
    _check_unique(
        file, own, {row: key for row, key in keys.items() if row in found or key[1] not in na_values}, found
    )
    _warn_of_near_misses(
        file, [key for row, key in keys.items() if row not in found], samples, set(found.values())
    )
    origins = np.array(sorted(found, key=found.__getitem__))
    by = "FID and IID" if family is not None and index.has_families else repr(file.names[own])
    summary = (
        f"{file.name}: {len(found):,} of its {len(keys):,} samples matched the {len(samples.ids):,} genotyped"
    )
    summary += f", by {by}"
    columns = {name: [text[column][row] for row in origins.tolist()] for name, column in wanted.items()}
    return Sheet(file, np.array(sorted(found.values())), origins, columns, na_values, summary)


def place_of(file: TableFile, row: int, column: int) -> str:
    for batch in file.batches():
        if row < batch.table.num_rows:
            return batch.place(row, column)
        row -= batch.table.num_rows
    return file.name


def _read_text(file: TableFile, columns: set[int]) -> dict[int, list[Any]]:
    text: dict[int, list[Any]] = {column: [] for column in columns}
    for batch in file.batches():
        for column, values in text.items():
            values += batch.table.column(column).to_pylist()
    return text


def _check_unique(file: TableFile, own: int, keys: dict[int, tuple[Any, Any]], found: dict[int, int]) -> None:
    seen: dict[object, int] = {}
    for row, key in keys.items():
        if found.get(row) == _SHARED:
            raise InputError(
                f"{place_of(file, row, own)}: several families of the genotypes have a sample {key[1]!r}. "
                "Give the file columns FID and IID."
            )
        if (earlier := seen.setdefault(found.get(row, key), row)) != row:
            raise InputError(
                f"{place_of(file, row, own)}: duplicate sample ID {key[1]!r}, also at "
                f"{place_of(file, earlier, own)}. Keep one row for each sample, or give --id-column."
            )


def _warn_of_near_misses(
    file: TableFile, keys: list[tuple[Any, Any]], samples: Samples, found: set[int]
) -> None:
    """A spreadsheet that drops leading zeros loses some samples, and the rest still match."""
    left = {name.casefold().lstrip("0"): name for at, name in enumerate(samples.ids) if at not in found}
    if near := [key for key in keys if key[1].casefold().lstrip("0") in left]:
        log.warning(
            "%s: %s samples are left out whose IDs differ from genotyped ones only in FID, letter case or "
            "leading zeros, such as %r beside %r.",
            file.name,
            f"{len(near):,}",
            " ".join(filter(None, near[0])),
            left[near[0][1].casefold().lstrip("0")],
        )


def _nothing_in_common(
    file: TableFile, own: int, keys: list[tuple[Any, Any]], index: SampleIndex
) -> InputError:
    if not keys:
        return InputError(f"{file.name}: there are no sample IDs in column {file.names[own]!r}.")
    columns = zip(file.names, _first_rows(file), strict=False)
    matches = Counter({name: _matches(cells, index) for name, cells in columns})
    best, count = matches.most_common(1)[0]
    remedy = "IDs are compared as text, so 007 is not 7. If they are in another column, give --id-column."
    if matches[file.names[own]]:
        remedy = "The IIDs match but the FIDs do not. Correct the FID column, or remove it."
    elif count:
        remedy = f"Column {best!r} holds such IDs: try --id-column {best!r}."
    return InputError(
        f"{file.name}: no samples in common with the genotypes. Column {file.names[own]!r} has "
        f"{a_few(' '.join(filter(None, key)) for key in keys)}; the genotypes have "
        f"{index.examples(keys[0][0] is not None)}. {remedy}"
    )
