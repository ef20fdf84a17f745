"""`weald schema`: `detect_schema`, within a limit on memory."""

from typing import Any

from weald._frames.schema import detect_types
from weald._frames.table_file import open_table
from weald._frames.warnings import warn_of_stray_words
from weald._runtime.resources import Limits, open_resources
from weald._tables.room import room_to_stream


def schema_within(
    source: str, limits: Limits, sample: float | None, seed: int, **options: Any
) -> dict[str, str]:
    with open_resources(limits) as resources:
        table, engine, partitions = open_table(source, **options), resources.engine, limits.partitions
        if not engine.remote:
            table, threads = room_to_stream(table, resources, engine.workers)
            partitions = threads if threads < engine.workers else partitions
        types, _ = detect_types(table, engine, partitions=partitions, sample=sample, seed=seed)
    warn_of_stray_words(table, types)
    return dict(zip(table.names, types, strict=True))
