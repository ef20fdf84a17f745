"""A table with a label, from files or from memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._frames.frame import read_whole
from weald._frames.in_memory import ArrowCells, as_arrow, as_text, with_index
from weald._frames.table_file import TableFile
from weald._frames.text.layout import find_column
from weald._frames.warnings import warn_of_total_row
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._inputs.outcomes import cohort_of_trait, with_amounts
from weald._runtime.resources import Resources
from weald._tables.bins import tally
from weald._tables.columns import (
    Roles,
    check_categories,
    log_roles,
    numeric,
    open_files,
    refuse_text_options,
    roles_of,
    warn_of_spellings,
    with_text,
    without_empty,
)
from weald._tables.room import room_to_hold
from weald._traits.amounts import amounts_of, events_of
from weald._traits.options import FitColumns, TextOptions, TraitCoding
from weald._traits.reading import trait_of
from weald._traits.sheet import Sheet
from weald._traits.source import SheetSource

IN_MEMORY = "the input table"


@dataclass(frozen=True)
class TableInput:
    """Which column of a table is predicted, and how the table is read."""

    label: str | None
    descriptor: str | None
    coding: TraitCoding
    text: TextOptions
    columns: FitColumns = field(default_factory=FitColumns)

    def __post_init__(self) -> None:
        if self.label is not None and self.descriptor is not None:
            raise InputError("--label and --descriptor both name the column to predict. Give only one.")


@dataclass(frozen=True)
class Labelled:
    """A table's label and IDs, for the rows `kept` out of `rows`. Without IDs, `samples` are row numbers."""

    source: str
    cohort: Cohort
    kept: np.ndarray
    samples: list[str]
    has_ids: bool
    rows: int
    notes: Notes


def _roles(source: str, names: Sequence[str], chosen: TableInput) -> Roles:
    roles = roles_of(source, names, chosen.label, chosen.descriptor, chosen.text.id_column)
    asked = {"weight": chosen.columns.weights, "time": chosen.columns.time}
    amounts = {kind: find_column(source, names, name) for kind, name in asked.items() if name is not None}
    features = [i for i in roles.features if i not in amounts.values()]
    if len({roles.label, roles.ids, *amounts.values()}) < 2 + len(amounts) or not features:
        raise InputError(f"{source}: the label, IDs, time, weights and features need columns of their own.")
    return replace(roles, features=features, amounts=amounts)


def open_table_files(sources: Sequence[Any], chosen: TableInput) -> tuple[TableFile, Roles]:
    file = open_files(sources, chosen.text.for_table(), chosen.descriptor)
    roles = _roles(file.name, file.names, chosen)
    as_written = set(range(len(file.names))).difference(roles.features).union(roles.text or ())
    return with_text(file, as_written), roles


def from_files(
    sources: Sequence[Any], chosen: TableInput, resources: Resources
) -> tuple[Labelled, ArrowCells, int]:
    file, roles = open_table_files(sources, chosen)
    table = read_whole(*room_to_hold(file, resources))
    roles = without_empty(file, roles, {i for i in roles.features if pa.types.is_null(table[i].type)})
    labelled = read_label(file, roles, {i: table[i].cast(pa.string()) for i in roles.named}, chosen)
    columns = [
        table[i].cast(pa.string())
        if i in (roles.text or ())
        else table[i]
        if roles.text is None
        else numeric(table[i], file.layout.decimal, partial(file.place, column=i))
        for i in roles.features
    ]
    cells = _kept_cells(columns, file.names, roles, labelled)
    check_categories(file, roles, {k: tally(cells.text(k)) for k in np.flatnonzero(cells.is_text).tolist()})
    log_roles(file.name, file.names, roles, cells.is_text)
    return labelled, cells, width_of(file)


def from_memory(frame: Any, chosen: TableInput) -> tuple[Labelled, ArrowCells, int]:
    refuse_text_options(chosen.text.for_table())
    table = with_index(frame, chosen.text.id_column) if chosen.descriptor is None else as_arrow(frame)
    names = table.column_names
    roles = _roles(IN_MEMORY, names, chosen)
    named = {i: as_text(table[i]) for i in roles.named}
    # The rules for a label are written for files, so it is given the form of one.
    own = [roles.label, *roles.amounts.values()]
    stream = SheetSource.of(
        pa.table([named[i].fill_null("NA") for i in own], [names[i] for i in own]), "input"
    ).source()
    file = open_files(stream, {"header": True, "delimiter": ",", "skip_rows": 0, "keep_empty_rows": True})
    places = Roles(
        0,
        None if roles.ids is None else len(own),
        (),
        None,
        {kind: at for at, kind in enumerate(roles.amounts, 1)},
    )
    labelled = read_label(file, places, dict(enumerate(named[i] for i in roles.named)), chosen)
    columns = [
        as_text(table[i])
        if i in (roles.text or ())
        else table[i]
        if roles.text is None or not ArrowCells(table.select([i])).is_text[0]
        else numeric(as_text(table[i]), ".", partial(_place_in_memory, names[i]))
        for i in roles.features
    ]
    cells = _kept_cells(columns, names, roles, labelled)
    for column in np.flatnonzero(cells.is_text).tolist():
        warn_of_spellings(f"{IN_MEMORY}: {cells.names[column]!r}", filter(None, tally(cells.text(column))))
    log_roles(IN_MEMORY, names, roles, cells.is_text)
    return labelled, cells, 0


def _place_in_memory(column: str, row: int) -> str:
    return f"{IN_MEMORY}, row {row + 1}, column {column!r}"


def _kept_cells(columns: list[Any], names: Sequence[str], roles: Roles, labelled: Labelled) -> ArrowCells:
    table = pa.Table.from_arrays(columns, [names[i] for i in roles.features])
    return ArrowCells(table if len(labelled.samples) == len(table) else table.take(labelled.kept))


def read_label(file: TableFile, roles: Roles, named: Mapping[int, Any], chosen: TableInput) -> Labelled:
    """`named` has the cells of the columns `roles.named`."""
    cells, ids = named[roles.label], None if roles.ids is None else named[roles.ids]
    name, rows, text = file.names[roles.label], np.arange(len(cells)), chosen.text
    if cells.null_count == len(cells):
        raise InputError(f"{file.name}: no row has a value for {name!r}, so there is nothing to learn from.")
    warn_of_total_row(file.name, cells if ids is None else ids)
    columns = {file.names[i]: named[i].to_pylist() for i in (roles.label, *roles.amounts.values())}
    sheet = Sheet(file, rows, rows, columns, file.layout.na_values, "")
    trait = (events_of if "time" in roles.amounts else trait_of)(sheet, name, chosen.coding, text)
    amounts = {kind: amounts_of(sheet, file.names[i], kind, text) for kind, i in roles.amounts.items()}
    notes = Notes({"Table": file.name})
    notes.filtered.append((len(rows) - len(trait.rows), f"rows were left out for lack of a value for {name}"))
    kept = with_amounts(trait.rows, amounts, file.name, notes)
    samples = pa.array(kept + 1).cast(pa.string()) if ids is None else ids.take(kept).fill_null("NA")
    cohort = cohort_of_trait(trait, kept, amounts, notes)
    return Labelled(file.name, cohort, kept, samples.to_pylist(), ids is not None, len(rows), notes)


def width_of(file: TableFile) -> int:
    return 0 if file.layout.header else len(file.names)
