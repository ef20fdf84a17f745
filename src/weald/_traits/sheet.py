"""A file with one row a sample, joined to the genotypes' samples by ID."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.options import gather_options
from weald._frames.storage import Source, find_parts
from weald._frames.table_file import TableFile, lay_out
from weald._frames.text.cells import SPACES
from weald._frames.text.head import plain_name
from weald._frames.warnings import TOTAL
from weald._frames.workbooks import UNSAVED, unsaved_formula
from weald._genotypes.formats.sidecars import map_beside
from weald._genotypes.source import Samples
from weald._log import log
from weald._traits.id_columns import check_no_rival, count_samples, first_rows, id_columns
from weald._traits.samples import ABSENT, SHARED, Key, SampleIndex, spelt

Repeats = Literal["merge", "keep"] | None
_MOST_TRIED = 50  # columns
_SUMMARY = re.compile(
    rf"{TOTAL.pattern}|(trial|grand|check|overall) (mean|average)|(lsd|cv|sed?|sd|min|max|h2)( ?[(%].*)?"
)
_FAM_NAMES = ("FID", "IID", "PAT", "MAT", "SEX")


@dataclass(frozen=True)
class Sheet:
    """Some columns' text for the samples `rows`, which ascend. `origins` are their rows in the file.

    `unmatched` counts the file's rows that are of no genotyped sample.
    """

    file: TableFile
    rows: np.ndarray
    origins: np.ndarray
    columns: dict[str, list[str | None]]
    na_values: tuple[str, ...]
    summary: str
    unmatched: int = 0

    def place(self, name: str, position: int) -> str:
        """The file, line and column of a value, for a message."""
        return self.file.place(int(self.origins[position]), self.file.names.index(name))


def open_sheet(
    path: Source, wanted: Sequence[str], samples: Samples | None = None, **options: Any
) -> TableFile:
    """Open a file of traits or covariates. One without a header gets PLINK's column names.

    A first row that names one of `samples` is not a header.
    """
    settled = gather_options(path, options)
    name, parts = find_parts(path, settled.encoding, settled.sheet, by_cell=True)
    if settled.header is None and (name.removesuffix(".gz").endswith(".fam") or map_beside(name)):
        settled = replace(settled, header=False)
    file = lay_out(name, parts, settled)
    if settled.delimiter is None and re.match(r"(?i)#?FID\s+IID\b", file.names[0]):
        file = lay_out(name, parts, replace(settled, delimiter=SPACES))
    if len(file.names) == 1:
        raise InputError(
            f"{name}: it has only one column, and needs a column of sample IDs beside the values. Rows are "
            "never paired with samples by their order. If it has more columns, give --delimiter."
        )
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


def _with_plink_names(file: TableFile, wanted: Sequence[str]) -> TableFile:
    if any(re.fullmatch(r"C\d+", name) for name in wanted):
        return file
    ids = _FAM_NAMES if _is_fam(file) else _FAM_NAMES[:2] if len(file.names) > 2 else ("IID",)
    names = (*ids, *(f"PHENO{number + 1}" for number in range(len(file.names) - len(ids))))
    log.info("%s has no header, so its columns are taken as %s.", file.name, a_few(names, 7))
    return replace(file, layout=replace(file.layout, names=names))


def _is_fam(file: TableFile) -> bool:
    if len(file.names) < 6 or not (columns := first_rows(file)):
        return False
    _, ids, fathers, mothers, sexes, *_ = map(set, columns)
    is_pedigree = fathers | mothers <= ids | {"0"} and sexes <= {"0", "1", "2", "-9", None}
    return (
        file.name.removesuffix(".gz").endswith((".fam", ".psam"))
        or bool(map_beside(file.name))
        or (len(columns) == 6 and is_pedigree)
    )


def join(
    file: TableFile, names: Sequence[str], samples: Samples, id_column: str | None, repeats: Repeats = None
) -> Sheet:
    """Match the file's rows to `samples`, and keep the columns `names`.

    A sample may have several rows only with `repeats`. To "merge" them they must agree. To "keep" them gives
    a sheet of every record, in which samples that are not genotyped are numbered after the others.
    """
    na_values = file.layout.na_values
    file = replace(file, layout=replace(file.layout, na_values=("",)))  # NA can be an ID.
    wanted = {name: file.names.index(name) for name in names}
    index = SampleIndex(samples)
    family, own = id_columns(file, id_column, index, wanted.values())
    text = _read_text(file, {own, *wanted.values(), *([] if family is None else [family])})
    if own in wanted.values():
        raise InputError(
            f"{file.name}: {file.names[own]!r} is the column of sample IDs. "
            "Name another column, or the column of IDs with --id-column."
        )
    families = text[family] if family is not None else [None] * len(text[own])
    if UNSAVED in text[own]:
        raise unsaved_formula(file.place(text[own].index(UNSAVED), own))
    keys = {row: key for row, key in enumerate(zip(families, text[own], strict=True)) if key[1]}
    found = {row: at for row, key in keys.items() if (at := index.find(*key)) != ABSENT}
    if not found:
        raise _nothing_in_common(file, own, list(keys.values()), index)
    if id_column is None:
        check_no_rival(file, own, wanted.values(), index)
    _check_unique(file, own, keys, found, repeats is not None)
    _check_no_ditto(file, own, text[own], [text[column] for column in wanted.values()])
    unmatched = list(dict.fromkeys(key for row, key in keys.items() if row not in found))
    matched, left_out = set(found.values()), len(text[own]) - len(found)
    if cause := index.near_misses(unmatched, matched):
        log.warning("%s: some samples are left out because no ID matches theirs. %s", file.name, cause)
    by = "FID and IID" if family is not None and index.has_families else repr(file.names[own])
    summary = (
        f"{file.name}: {len(matched):,} of its {len(matched) + len(unmatched):,} samples matched the "
        f"{len(samples.ids):,} genotyped, by "
        f"{by}{_left_out(unmatched, index.others(matched), len(text[own]) - len(keys))}"
    )
    if repeats == "keep":
        others = {key: number for number, key in enumerate(unmatched, len(samples.ids))}
        found |= {
            row: others[key]
            for row, key in keys.items()
            if row not in found and key[1] not in na_values and not _SUMMARY.fullmatch(key[1])
        }
    origins = np.array(sorted(found, key=found.__getitem__))
    columns = {name: [text[column][row] for row in origins.tolist()] for name, column in wanted.items()}
    sheet = Sheet(file, np.array(sorted(found.values())), origins, columns, na_values, summary, left_out)
    return _merged(sheet) if repeats == "merge" else sheet


def _merged(sheet: Sheet) -> Sheet:
    """One row a sample, with the one value that its rows have in each column."""
    rows, first, owners = np.unique(sheet.rows, return_index=True, return_inverse=True)
    columns: dict[str, list[str | None]] = {}
    for name, cells in sheet.columns.items():
        merged = columns[name] = [None] * len(rows)
        for at, (owner, cell) in enumerate(zip(owners.tolist(), cells, strict=True)):
            if cell and cell not in sheet.na_values:
                if merged[owner] not in (None, cell):
                    raise InputError(
                        f"{sheet.place(name, at)}: {cell[:80]!r}, but another row of this sample has "
                        f"{merged[owner]!r}. This column needs one value a sample. If it describes the plot "
                        "or the trial, give it to --environment."
                    )
                merged[owner] = cell
    return replace(sheet, rows=rows, origins=sheet.origins[first], columns=columns)


def _left_out(unmatched: Sequence[Key], unlisted: Sequence[str], unnamed: int) -> str:
    groups = [
        f"unmatched: {a_few(map(spelt, unmatched), 3)}" if unmatched else "",
        f"not in the file: {a_few(unlisted, 3)}" if unlisted else "",
        f"rows without an ID: {unnamed:,}" if unnamed else "",
    ]
    return f" ({'; '.join(filter(None, groups))})" if any(groups) else ""


def _read_text(file: TableFile, columns: set[int]) -> dict[int, list[Any]]:
    text: dict[int, list[Any]] = {column: [] for column in columns}
    for batch in file.batches():
        for column, values in text.items():
            values += batch.table.column(column).to_pylist()
    return text


def _check_unique(
    file: TableFile, own: int, keys: dict[int, Key], found: dict[int, int], may_repeat: bool
) -> None:
    """Rows of samples that are not genotyped, such as a check's, may repeat."""
    seen: dict[int, int] = {}
    for row, sample in found.items():
        if sample == SHARED:
            raise InputError(
                f"{file.place(row, own)}: several families of the genotypes have a sample {keys[row][1]!r}. "
                "Give the file columns FID and IID."
            )
        if (earlier := seen.setdefault(sample, row)) != row and not may_repeat:
            raise InputError(
                f"{file.place(row, own)}: duplicate sample ID {keys[row][1]!r}, also at "
                f"{file.place(earlier, own)}. The file has several rows a sample. "
                f"{_remedy_for_repeats(file, own, found)}"
            )


def _remedy_for_repeats(file: TableFile, own: int, found: dict[int, int]) -> str:
    """Name the column, with the fewest values, that tells each sample's rows apart."""
    counts = {}
    for column, cells in _read_text(file, set(range(min(len(file.names), _MOST_TRIED))) - {own}).items():
        if len({(sample, cells[row]) for row, sample in found.items()}) == len(found):
            counts[file.names[column]] = len({cells[row] for row in found})
    name = min(counts, key=counts.__getitem__, default=None)
    if name is not None and len(found) >= 1.5 * len(set(found.values())) and 5 * counts[name] <= len(found):
        return (
            f"They differ in {name!r}. Give --environment {shlex.quote(name)} to fit that out and use each "
            "sample's mean, or --replicates for the plain mean."
        )
    return (
        "If they are replicates, give --replicates to use their mean, or --environment COLUMN to fit the "
        "trials out first. If the IDs are in another column, give --id-column."
    )


def _check_no_ditto(file: TableFile, own: int, ids: list[Any], columns: list[list[Any]]) -> None:
    """Merged cells that were saved as text leave each ID in only the first of its rows."""
    below = [
        row
        for row in range(1, len(ids))
        if not ids[row] and ids[row - 1] and any(cells[row] for cells in columns)
    ]
    if len(below) >= max(0.8 * sum(map(bool, ids)), 3):
        raise InputError(
            f"{file.place(below[0], own)}: the row has values but no ID, as has the row below nearly every "
            "ID. If they belong to the ID above, write it in each row. If not, delete them."
        )


def _nothing_in_common(file: TableFile, own: int, keys: list[Key], index: SampleIndex) -> InputError:
    if not keys:
        return InputError(f"{file.name}: there are no sample IDs in column {file.names[own]!r}.")
    columns = zip(file.names, first_rows(file), strict=False)
    matches = Counter({name: count_samples(cells, index) for name, cells in columns})
    best, count = matches.most_common(1)[0]
    remedy = index.near_misses(keys, ()) or (
        "IDs are compared as text, so 007 is not 7. If they are in another column, give --id-column."
    )
    if count and not matches[file.names[own]]:
        remedy = f"Column {best!r} holds such IDs: try --id-column {best!r}."
    return InputError(
        f"{file.name}: no samples in common with the genotypes. Column {file.names[own]!r} has "
        f"{a_few(map(spelt, keys))}; the genotypes have {index.examples(keys[0][0] is not None)}. {remedy}"
    )
