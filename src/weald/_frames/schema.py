"""Schema detection: each partition reports the kinds of value in its columns, and the reports are merged."""

import zlib
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._frames.kinds import TEXT, type_of
from weald._frames.storage import Source
from weald._frames.table_file import TableFile, open_table, read_block
from weald._frames.text.blocks import ArrowBlock, Block
from weald._frames.text.layout import Layout
from weald._frames.text.parsing import Parsed, parse
from weald._frames.warnings import warn_of_stray_words

if TYPE_CHECKING:
    from weald.imru import Engine

Survey = tuple[np.ndarray, int]
"""The kinds of value in each column, and the number of rows seen."""

_FEWEST_SAMPLED = 256


def detect_schema(
    source: Source,
    *,
    engine: "Engine | None" = None,
    partitions: int | None = None,
    sample: float | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, str]:
    """Map each column's name to the narrowest type that loses none of its values, in bounded memory.

    The work runs on `engine` (by default, threads), and its answer does not depend on `partitions`.
    Every row is read unless `sample` gives a share of them, drawn by `seed`. Types that the caller or a
    sidecar gave are checked and kept. The other options are those of `read_frame`.
    """
    table = open_table(source, **options)
    types, _ = detect_types(table, engine, partitions=partitions, sample=sample, seed=seed)
    warn_of_stray_words(table, types)
    return dict(zip(table.names, types, strict=True))


def detect_types(
    table: TableFile,
    engine: "Engine | None" = None,
    *,
    partitions: int | None = None,
    sample: float | None = None,
    seed: int = 0,
) -> tuple[list[str], int]:
    """The type of each column, and the number of rows read."""
    from weald.imru import ThreadsEngine
    from weald.imru._once import once

    if engine is None:
        with ThreadsEngine() as threads:
            return detect_types(table, threads, partitions=partitions, sample=sample, seed=seed)
    if sample is not None and not 0 < sample <= 1:
        raise InputError(f"The sample is a share of the rows, above 0 and at most 1, not {sample}.")
    if seed < 0 or (partitions is not None and partitions < 1):
        raise InputError("The seed cannot be negative, and there must be at least one partition.")
    pieces = table.partitions(partitions or engine.workers)
    kinds, rows = once(
        engine, "schema", pieces, partial(_survey, sample=sample, seed=seed), merge, table.files
    )
    if sample is None:
        table.check_rows(rows)
    return types_of(table.layout, kinds), rows


def merge(left: Survey, right: Survey) -> Survey:
    """Associative and commutative."""
    return left[0] | right[0], left[1] + right[1]


def known_text(layout: Layout) -> set[int]:
    """The columns that are STRING whatever else they hold."""
    return {
        i for i, given in enumerate(layout.types) if given == "STRING" or (not given and i in layout.text)
    }


def types_of(layout: Layout, kinds: np.ndarray) -> list[str]:
    names = {bits: type_of(bits) for bits in np.unique(kinds).tolist()}
    return [given or names[bits] for given, bits in zip(layout.types, kinds.tolist(), strict=True)]


def _survey(table: TableFile, sample: float | None, seed: int) -> Survey:
    layout = table.layout
    as_text = known_text(layout)
    survey: Survey = np.zeros(len(table.names), np.uint16), 0
    for block in table.blocks():
        parsed = parse(block, as_text) if sample is None else _parse_sample(block, as_text, sample, seed)
        survey = merge(survey, (parsed.kinds, parsed.rows))
        as_text.update(np.flatnonzero(parsed.kinds & TEXT).tolist())
        if any(layout.types) and sample is None:
            read_block(block, [given or "STRING" for given in layout.types], as_text)
        pa.default_memory_pool().release_unused()  # Or the allocator's hoard grows with the file.
    return survey


def _parse_sample(block: Block, as_text: set[int], share: float, seed: int) -> Parsed:
    if isinstance(block, ArrowBlock):
        return parse(block, as_text)
    lines = block.data.splitlines(keepends=True)
    random = np.random.default_rng([seed, zlib.crc32(block.data)])
    chosen = random.permutation(len(lines))[: max(round(share * len(lines)), _FEWEST_SAMPLED)]
    if b'"' in block.data and any(line.count(b'"') % 2 for line in lines):
        return parse(block, as_text)  # Lines may not be rows here.
    try:
        return parse(replace(block, data=b"".join(lines[index] for index in np.sort(chosen))), as_text)
    except InputError:
        return parse(block, as_text)  # Fails too, and with the right line number.
