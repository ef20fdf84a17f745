"""Which column of a file of traits holds the sample IDs. Where two would fit, it stops."""

from collections.abc import Collection, Sequence

from weald._errors import InputError
from weald._frames.table_file import TableFile
from weald._frames.text.head import ID_NAMES, LINE_NAMES, plain_name
from weald._traits.samples import SampleIndex

Cells = Sequence[str | None]


def first_rows(file: TableFile) -> list[list[str | None]]:
    """The first rows of the first few columns, column by column."""
    batch = next(file.batches(), None)
    return [column[:1000].to_pylist() for column in batch.table.columns[:50]] if batch else []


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
    columns = first_rows(file) if 0 in file.layout.unnamed else []
    return next((index for index, cells in enumerate(columns) if any(cells)), 0)


def check_no_rival(file: TableFile, own: int, data: Collection[int], index: SampleIndex) -> None:
    """Plot numbers and row numbers can pass for numbered samples. `data` are columns known to be no IDs."""
    columns = first_rows(file)
    for at in _possible_rivals(file, own, index):
        if at not in (own, *data) and max(at, own) < len(columns) and _fits(columns[at], columns[own], index):
            rival, first = file.names[at], file.names[own]
            shown = f"column {own + 1}, which has no name" if own in file.layout.unnamed else repr(first)
            raise InputError(
                f"{file.name}: the sample IDs could be column {rival!r}, or {shown}. Both hold IDs of "
                f"genotyped samples, in different rows. Give --id-column {rival!r} or {first!r}."
            )


def _possible_rivals(file: TableFile, own: int, index: SampleIndex) -> Sequence[int]:
    """The surer the name of the column of IDs, the fewer others can take its place."""
    names = [plain_name(name) for name in file.names]
    if names[own] == "iid":  # PLINK's rule, which is in doubt only if Weald gave the names
        return () if file.layout.header or index.has_families else range(own)
    if names[own] in ID_NAMES and names[own] != "id":
        return [at for at, name in enumerate(names) if name in (*ID_NAMES, *LINE_NAMES)]
    return range(len(names))


def _fits(cells: Cells, own: Cells, index: SampleIndex) -> bool:
    """Whether `cells` would serve as IDs about as well as `own`, and would give rows to other samples."""
    filled = [cell for cell in cells if cell]
    distinct, matched = set(filled), count_samples(cells, index)
    differs = any(index.has(cell) and cell != other for cell, other in zip(cells, own, strict=True))
    if not differs or 2 * matched <= len(distinct) or 4 * matched < count_samples(own, index):
        return False
    # Whole numbers, such as ages, match numbered samples by chance, but at most about 63% of them.
    return (
        len(distinct) == len(filled)
        or 4 * matched > 3 * count_samples(own, index)
        or sum(map(index.has, cells)) > 1.5 * sum(map(index.has, own))
    )


def count_samples(cells: Cells, index: SampleIndex) -> int:
    return sum(map(index.has, set(cells)))
