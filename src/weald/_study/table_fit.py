"""A study of a table: read it, bin it, and grow a forest on the whole of it or on partitions of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._forest.spec import Settings, Target
from weald._frames import TableFile
from weald._frames.cautions import warn_of_total_row
from weald._frames.frame import read_whole
from weald._memory import cores
from weald._study import table_dealing
from weald._study.options import Options
from weald._study.ranking import Ranking, fingerprint, open_checkpoint, rank
from weald._study.run import Run
from weald._study.sheets import SheetSource
from weald._study.study import Study, table_study
from weald._study.table_bins import Bins, tally
from weald._study.table_cells import ArrowCells, as_arrow, as_text, is_frame, with_index
from weald._study.table_columns import (
    Roles,
    check_categories,
    log_roles,
    numeric,
    open_files,
    refuse_text_options,
    roles_of,
    with_text,
    without_empty,
)
from weald._study.table_partitions import deal, partial_method, partition_count, rank_shares
from weald._study.trait_sheet import Sheet, place_of
from weald._study.trait_values import Reading
from weald._study.traits import Trait, trait_of

IN_MEMORY = "the input table"


@dataclass(frozen=True)
class _Labelled:
    """A table's label and IDs, for the rows `trait.rows` out of `rows`."""

    source: str
    trait: Trait
    samples: list[str]
    rows: int

    def target(self, options: Options) -> Target:
        values = self.trait.values
        return Target(values, len(self.trait.labels or ()), strata=values if options.balance else None)


def fit_table(source: Any, run: Run) -> Study:
    """`source` is a list of paths, or a table in memory."""
    options = run.options
    if options.partition_by == "samples":
        if is_frame(source):
            raise InputError("--partition-by samples reads its table from files, and this one is in memory.")
        if options.measure != "impurity":
            raise InputError(
                f"--partition-by samples cannot do --importance {options.measure}. Leave one out."
            )
        return _fit_in_partitions(source, run)
    threads = options.threads or cores()
    with run.timed("read"):
        labelled, cells, width = (
            _from_memory(source, options) if is_frame(source) else _from_files(source, run)
        )
        bins = replace(Bins.learn(cells, threads), width=width)
        codes = bins.encode(cells, threads)
        del cells
    target = labelled.target(options)
    settings = _begin(labelled, bins, codes, run)
    return _study(rank(bins.features(codes), [target], settings, run, target.values), labelled, bins, options)


def _fit_in_partitions(sources: Sequence[Any], run: Run) -> Study:
    options, engine = run.options, run.engine
    with run.timed("read"):
        file, roles = _open(sources, options)
        named = [roles.label] if roles.ids is None else [roles.label, roles.ids]
        parts, texts, types = table_dealing.read_texts(file, named, engine)
        labelled = _labelled(file, roles.label, *texts.columns, options=options)
        roles = without_empty(file, roles, {i for i in roles.features if types[i] == "UNKNOWN"})
        count = partition_count(run, len(labelled.samples))
        text = (
            frozenset(i for i in roles.features if types[i] == "STRING") if roles.text is None else roles.text
        )
        kept = np.bincount(labelled.trait.rows, minlength=labelled.rows) > 0
        pieces, start = [], 0
        for part, rows in parts:
            first = int(kept[:start].sum())
            pieces.append(table_dealing.Piece(part, roles.features, text, kept[start : start + rows], first))
            start += rows
        sample, tallies = table_dealing.survey(pieces, options.seed, engine)
        check_categories(file, roles, tallies)
        log_roles(file.name, file.names, roles, sample.is_text)
        bins = replace(Bins.learn(sample, tallies=tallies), width=_width(file))
        shares, checksums = table_dealing.deal_rows(pieces, bins, count, options.seed, run.scratch, engine)
    settings = _begin(labelled, bins, checksums, run)
    homes = deal(np.arange(len(labelled.samples)), count, options.seed)
    ranking = rank_shares(shares, homes, len(bins.names), labelled.target(options), settings, run)
    return _study(ranking, labelled, bins, options)


def _open(sources: Sequence[Any], options: Options) -> tuple[TableFile, Roles]:
    file = open_files(sources, options.text_options, options.descriptor)
    roles = roles_of(file.name, file.names, options.label, options.descriptor, options.id_column)
    as_written = set(range(len(file.names))).difference(roles.features).union(roles.text or ())
    return with_text(file, as_written), roles


def _from_files(sources: Sequence[Any], run: Run) -> tuple[_Labelled, ArrowCells, int]:
    file, roles = _open(sources, run.options)
    table = read_whole(file, run.options.threads)
    roles = without_empty(file, roles, {i for i in roles.features if pa.types.is_null(table[i].type)})
    named = [table[i].cast(pa.string()) for i in (roles.label, roles.ids) if i is not None]
    labelled = _labelled(file, roles.label, *named, options=run.options)
    columns = [
        table[i].cast(pa.string())
        if i in (roles.text or ())
        else table[i]
        if roles.text is None
        else numeric(table[i], file.layout.decimal, partial(place_of, file, column=i))
        for i in roles.features
    ]
    cells = _kept_cells(columns, file.names, roles, labelled)
    check_categories(file, roles, {k: tally(cells.text(k)) for k in np.flatnonzero(cells.is_text).tolist()})
    log_roles(file.name, file.names, roles, cells.is_text)
    return labelled, cells, _width(file)


def _from_memory(frame: Any, options: Options) -> tuple[_Labelled, ArrowCells, int]:
    refuse_text_options(options.text_options)
    table = with_index(frame, options.id_column) if options.descriptor is None else as_arrow(frame)
    names = table.column_names
    roles = roles_of(IN_MEMORY, names, options.label, options.descriptor, options.id_column)
    named = [as_text(table[i]) for i in (roles.label, roles.ids) if i is not None]
    # The rules for a label are written for files, so it is given the form of one.
    stream = SheetSource.of(pa.table([named[0].fill_null("NA")], [names[roles.label]]), "input").source()
    file = open_files(stream, {"header": True, "delimiter": ",", "skip_rows": 0, "keep_empty_rows": True})
    labelled = _labelled(file, 0, *named, options=options)
    columns = [
        as_text(table[i])
        if i in (roles.text or ())
        else table[i]
        if roles.text is None or not ArrowCells(table.select([i])).is_text[0]
        else numeric(as_text(table[i]), ".", partial(_place_in_memory, names[i]))
        for i in roles.features
    ]
    cells = _kept_cells(columns, names, roles, labelled)
    log_roles(IN_MEMORY, names, roles, cells.is_text)
    return labelled, cells, 0


def _place_in_memory(column: str, row: int) -> str:
    return f"{IN_MEMORY}, row {row + 1}, column {column!r}"


def _kept_cells(columns: list[Any], names: Sequence[str], roles: Roles, labelled: _Labelled) -> ArrowCells:
    table = pa.Table.from_arrays(columns, [names[i] for i in roles.features])
    return ArrowCells(table if len(labelled.samples) == len(table) else table.take(labelled.trait.rows))


def _labelled(file: TableFile, label: int, cells: Any, ids: Any = None, *, options: Options) -> _Labelled:
    name, rows = file.names[label], np.arange(len(cells))
    if cells.null_count == len(cells):
        raise InputError(f"{file.name}: no row has a value for {name!r}, so there is nothing to learn from.")
    warn_of_total_row(file.name, cells if ids is None else ids)
    sheet = Sheet(file, rows, rows, {name: cells.to_pylist()}, file.layout.na_values, "")
    given = options.text_options
    reading = Reading(
        na_values=given.get("na_values", ()),
        decimal=given.get("decimal"),
        minus_nine=options.minus_nine,
        label_case=options.label_case,
    )
    trait = trait_of(
        sheet, name, reading, task=options.task, coding=options.coding, case_label=options.case_label
    )
    samples = (
        pa.array(trait.rows + 1).cast(pa.string()) if ids is None else ids.take(trait.rows).fill_null("NA")
    )
    return _Labelled(file.name, trait, samples.to_pylist(), len(rows))


def _width(file: TableFile) -> int:
    return 0 if file.layout.header else len(file.names)


def _begin(labelled: _Labelled, bins: Bins, codes: np.ndarray, run: Run) -> Settings:
    """Settle the settings, and tie the checkpoint to the data."""
    settings = run.options.settings(len(bins.names), len(labelled.trait.labels or ()))
    table = fingerprint(codes, bins.columns(codes).categorical)
    open_checkpoint(run, settings, {"the table": table, "the label": fingerprint(labelled.trait.values)})
    return settings


def _study(ranking: Ranking, labelled: _Labelled, bins: Bins, options: Options) -> Study:
    trait = labelled.trait
    methods = ["Numbers were put in at most 255 bins, and categories were split as sets."]
    if options.balance:
        methods.append("Each tree drew as many samples from every class as the rarest class has.")
    if options.partition_by == "samples":
        methods.append(partial_method(options))
    return table_study(
        ranking,
        bins=bins,
        trait=trait.name,
        labels=trait.labels,
        samples=labelled.samples,
        observed=trait.values,
        filtered=[
            (labelled.rows - len(trait.rows), f"rows were left out for lack of a value for {trait.name}")
        ],
        methods=methods,
        inputs={"Table": labelled.source},
    )
