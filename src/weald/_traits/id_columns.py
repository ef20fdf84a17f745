"""Which column of a file of traits holds the sample IDs. Where two would fit, it stops."""

import re
from collections.abc import Collection, Sequence

from weald._errors import InputError
from weald._frames.arrow import ArrowPart
from weald._frames.table_file import TableFile
from weald._frames.text.head import ID_NAMES, LINE_NAMES, plain_name
from weald._traits.samples import SampleIndex

Cells = Sequence[str | None]
TRIAL_NAME = re.compile(r"(trial|env|environment|exp|expt|experiment|study)(name|id|no|code)?")
PLACE_OR_TIME = re.compile(
    r"(site|loc|location|place|station|field|year|yr|season|siteyear|locyear)(name|id|no|code)?"
)
"""Columns of a field book, by their `plain_name`."""
PLOT_NAME = re.compile(r"(plot|rep|replicate|replication|block|row|col|column|range|pen)(id|no|number)?")
_RELATIVE = re.compile(r"parent|sire|dam|father|mother|^[pm]at$|^p[12]$|male|tester|fid|family|check")


def first_rows(file: TableFile) -> list[list[str | None]]:
    """The first rows of the first few columns, column by column."""
    batch = next(file.batches(), None)
    return [column[:1000].to_pylist() for column in batch.table.columns[:50]] if batch else []


def id_columns(
    file: TableFile, id_column: str | None, index: SampleIndex | None = None, data: Collection[int] = ()
) -> tuple[int | None, int]:
    """The columns of the family ID, if any, and of the sample ID. `data` are columns known to be no IDs."""
    names = [plain_name(name) for name in file.names]
    own = _by_name(file, names) if id_column is None else file.find(id_column)
    if id_column is None and index is not None and names[own] != "iid":
        own = _by_content(first_rows(file), names, own, index, {*data, *file.layout.unnamed})
    return (names.index("fid") if "fid" in names and names[own] == "iid" else None), own


def _by_name(file: TableFile, names: list[str]) -> int:
    if named := [names.index(name) for name in ID_NAMES if name in names]:
        return named[0]
    # A table need not start in a spreadsheet's first column.
    columns = first_rows(file) if 0 in file.layout.unnamed else []
    first = next((index for index, cells in enumerate(columns) if any(cells)), 0)
    is_of_plot = any(kind.fullmatch(names[first]) for kind in (TRIAL_NAME, PLACE_OR_TIME, PLOT_NAME))
    return next((names.index(name) for name in LINE_NAMES if is_of_plot and name in names), first)


def _by_content(
    columns: Sequence[Cells], names: list[str], own: int, index: SampleIndex, excluded: Collection[int]
) -> int:
    """`own`, unless it holds no genotyped sample and just one other column does.

    Numbers match by chance, so they count only under a name for IDs.
    """
    if own >= len(columns) or count_samples(columns[own], index):
        return own
    fitting = [
        at
        for at, cells in enumerate(columns)
        if at not in excluded and not _RELATIVE.search(names[at])
        if any(
            names[at] in (*ID_NAMES, *LINE_NAMES) or not str(cell).isdigit()
            for cell in filter(index.has, cells)
        )
    ]
    return fitting[0] if len(fitting) == 1 else own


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
    part = file.spans[0].part
    is_index = (
        isinstance(part, ArrowPart) and part.has_index and not own and not PLOT_NAME.fullmatch(names[0])
    )
    if is_index or (names[own] in ID_NAMES and names[own] != "id"):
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
