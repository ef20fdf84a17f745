"""Predicting a table's rows with a model of a table, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames.in_memory import as_text, is_frame, with_index
from weald._frames.text.head import plain_name
from weald._models.column_warnings import Differences
from weald._models.data import ModelData
from weald._models.predicting import Rows, bytes_for_a_sample, predict_rows
from weald._runtime.resources import Resources
from weald._tables.bins import Bins
from weald._tables.columns import find_ids, open_files, read_batches, refuse_text_options
from weald._tables.room import room_to_stream
from weald._traits.options import TextOptions


def predict_table(
    model: ModelData, source: Any, text: TextOptions, resources: Resources
) -> tuple[pa.ChunkedArray, bool, np.ndarray]:
    """The samples' names, whether those are IDs and not row numbers, and the predictions.

    `source` is a list of paths, or a table in memory.
    """
    bins, predictions = model.columns, []
    assert bins is not None
    samples: list[pa.Array] = []
    done = 0
    differences = Differences(bins, model.features())
    for table in _batches(source, model, bins, text.id_column, text.for_table(), resources):
        cells = differences.cells(table.select(range(len(bins.names))))
        predictions.append(predict_rows(model, Rows(cells=cells), resources))
        numbers = pa.chunked_array([np.arange(done + 1, done + cells.rows + 1)])
        done += cells.rows
        has_ids = table.num_columns > len(bins.names)
        samples += as_text(table[table.num_columns - 1] if has_ids else numbers).fill_null("NA").chunks
    if not done:
        raise InputError("The table has no rows to predict.")
    differences.warn()
    resources.require(done * bytes_for_a_sample(model), "predict fewer rows at a time")
    return pa.chunked_array(samples, pa.string()), has_ids, np.concatenate(predictions)


def _batches(
    source: Any,
    model: ModelData,
    bins: Bins,
    id_column: str | None,
    reading: dict[str, Any],
    resources: Resources,
) -> Iterator[pa.Table]:
    """Tables of the model's columns in the model's order, and then of the IDs if there are any."""
    if is_frame(source):
        refuse_text_options(reading)
        table = with_index(source, id_column)
        yield table.select(_wanted("the table", table.column_names, model, bins, id_column))
        return
    if not isinstance(source, list | tuple):
        raise InputError(
            f"The model is of a table. Give a file or a data frame, not {type(source).__name__}."
        )
    if not bins.width or len(bins.categories) == len(bins.names):
        reading = {"header": not bins.width} | {
            key: value for key, value in reading.items() if value is not None
        }
    file = room_to_stream(open_files(source, reading), resources, 1)[0]
    wanted = _wanted(file.name, file.names, model, bins, id_column)
    text = {wanted[column] for column in bins.categories}.union(wanted[len(bins.names) :])
    yield from read_batches(file, wanted, text)


def _wanted(
    source: str, names: Sequence[str], model: ModelData, bins: Bins, id_column: str | None
) -> list[int]:
    columns = _by_place(source, len(names), model, bins) if bins.width else _by_name(source, names, bins)
    others = sorted(set(range(len(names))).difference(columns))
    ids = find_ids(source, names, id_column, [i for i in others if names[i] != model.trait])
    if ids in columns:
        raise InputError(f"{source}: {id_column!r} is one of the model's columns. Change --id-column.")
    return columns if ids is None else [*columns, ids]


def _by_name(source: str, names: Sequence[str], bins: Bins) -> list[int]:
    """Columns of exactly the model's names, or else the only other one that differs in case or spacing."""
    exact, wanted, alike = (
        {name: index for index, name in enumerate(names)},
        set(bins.names),
        defaultdict(list),
    )
    for name in exact.keys() - wanted:
        alike[plain_name(name)].append(exact[name])
    found = []
    for name in bins.names:
        matches = [exact[name]] if name in exact else alike.pop(plain_name(name), [])
        if len(matches) != 1:
            raise InputError(
                f"{source}: the model needs a column {name!r}, and the table has {a_few(names, 12)}. "
                "Give it the training table's header. A column without values can be left empty."
            )
        found += matches
    return found


def _by_place(source: str, width: int, model: ModelData, bins: Bins) -> list[int]:
    """A table without a header has the training file's columns, all but its label, or just the features."""
    try:
        label, *places = (int(name.removeprefix("C")) - 1 for name in (model.trait, *bins.names))
    except ValueError:
        label, places = -1, [-1]
    if not 0 <= min(places) <= max(places) < bins.width or label in places:
        raise InputError("The model is damaged: its columns have no places. Fit it again.")
    if width == bins.width:
        return places
    if width == len(places):
        return list(range(width))
    if width == bins.width - 1:
        return [place - (place > label) for place in places]
    raise InputError(
        f"{source}: {width:,} columns. The model was fitted on a file without a header, so give all "
        f"{bins.width:,} of that file's columns, all but its label, or just the {len(places):,} features."
    )
