"""Three passes over a table too tall to hold: read its labels, learn its bins, write its partitions.

Each is a job over pieces of the file, and no result depends on how the file was cut into pieces.
"""

import operator
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from weald._files import cannot_write
from weald._forest.spec import Features
from weald._frames.in_memory import ArrayCells, ArrowCells
from weald._frames.schema import known_text, types_of
from weald._frames.table_file import TableFile
from weald._frames.text.parsing import parse
from weald._random import draw, stream
from weald._tables.bins import Bins, Tally, tally
from weald._tables.columns import read_batches
from weald._tables.edges import MOST_EDGES
from weald.imru import Engine
from weald.imru._once import once

SAMPLED_ROWS = 50_000
_SAMPLED_CELLS = 2**22
_FEW = MOST_EDGES + 2  # distinct values, with NaN, that get a bin each


@dataclass(frozen=True)
class FilePiece:
    """Part of the file. `kept` marks its rows that have a label, which are numbered from `first`."""

    file: TableFile
    features: Sequence[int]
    text: frozenset[int]
    kept: np.ndarray
    first: int

    def batches(self) -> Iterator[tuple[np.ndarray, ArrowCells]]:
        read, first = 0, self.first
        for table in read_batches(self.file, self.features, self.text):
            cells = ArrowCells(table.filter(self.kept[read : read + len(table)]))
            if cells.rows:
                yield np.arange(first, first + cells.rows), cells
            read, first = read + len(table), first + cells.rows


@dataclass(frozen=True)
class TablePartition:
    """A partition's rows, in files of one byte a cell."""

    files: Sequence[str]
    bins: Bins

    def features(self) -> Features:
        return self.bins.features(self.codes(np.arange(len(self.bins.names))))

    def codes(self, used: np.ndarray) -> np.ndarray:
        rows = [np.fromfile(path, np.uint8).reshape(-1, len(self.bins.names))[:, used] for path in self.files]
        return np.ascontiguousarray(np.concatenate(rows).T)


def assign_partitions(rows: np.ndarray, partitions: int, seed: int) -> np.ndarray:
    """Each row's partition. Every `partitions` consecutive rows give one to each, starting where a hash says.

    So sizes differ by at most one, and neither a sorted file nor a periodic one skews a partition.
    """
    start = draw(stream(seed, "deal"), rows // partitions) % np.uint64(partitions)
    return (rows + start.astype(np.int64)) % partitions


def read_texts(
    file: TableFile, columns: Sequence[int], engine: Engine, count: int
) -> tuple[list[tuple[TableFile, int]], pa.Table, list[str]]:
    """At most `count` pieces with their numbers of rows, the text of `columns`, and each column's type."""
    pieces = file.partitions(count)
    found = once(engine, "read labels", pieces, partial(_read_texts, columns), operator.add, file.files)
    texts = pa.concat_tables([table for table, _ in found])
    file.check_rows(len(texts))
    types = types_of(file.layout, np.bitwise_or.reduce([kinds for _, kinds in found]))
    return [(piece, len(table)) for piece, (table, _) in zip(pieces, found, strict=True)], texts, types


def _read_texts(columns: Sequence[int], file: TableFile) -> list[tuple[pa.Table, np.ndarray]]:
    schema = pa.schema([(str(place), pa.string()) for place in range(len(columns))])
    as_text, kinds, batches = known_text(file.layout), np.zeros(len(file.names), np.uint16), []
    for block in file.blocks():
        parsed = parse(block, as_text)
        kinds |= parsed.kinds
        batches.append(pa.record_batch([parsed.columns[i].cast(pa.string()) for i in columns], schema))
    return [(pa.Table.from_batches(batches, schema), kinds)]


def _sampled_rows(columns: int) -> int:
    return min(SAMPLED_ROWS, max(2000, _SAMPLED_CELLS // columns))


def survey_bytes(rows: int, columns: int, pieces: int) -> int:
    """About the most that `survey` holds."""
    return 8 * columns * (4 * min(rows, _sampled_rows(columns)) + (4 + pieces) * min(rows, _FEW))


def survey(pieces: Sequence[FilePiece], seed: int, engine: Engine) -> tuple[ArrayCells, dict[int, Tally]]:
    """A seeded sample of the numbers, with every value of a column that has few, and categories' counts."""
    first, rows = pieces[0], sum(int(piece.kept.sum()) for piece in pieces)
    share = _sampled_rows(len(first.features)) / rows
    found = once(engine, "learn bins", pieces, partial(_survey, seed, share), operator.add, _files(pieces))
    is_text = np.isin(first.features, list(first.text))
    sample = np.hstack([each["sample"] for each in found])
    if share < 1:
        seen = [np.unique(np.concatenate([each["seen"][i] for each in found])) for i in range(len(sample))]
        extra = [_missed(values, row) for values, row in zip(seen, sample, strict=True)]
        sample = np.hstack([sample, np.reshape(extra, (len(sample), _FEW))])
    table = np.zeros((len(is_text), sample.shape[1]))
    table[~is_text] = sample
    tallies: dict[int, Tally] = {column: Counter() for column in np.flatnonzero(is_text).tolist()}
    for each in found:
        for counts, more in zip(tallies.values(), each["tallies"], strict=True):
            counts.update(dict(more))
    return ArrayCells(table.T, [first.file.names[i] for i in first.features], is_text), tallies


def _survey(seed: int, share: float, piece: FilePiece) -> list[dict[str, Any]]:
    is_text = np.isin(piece.features, list(piece.text))
    numbers, categories = np.flatnonzero(~is_text), np.flatnonzero(is_text).tolist()
    samples, seen = [np.empty((len(numbers), 0))], [np.empty(0)] * len(numbers)
    tallies: list[Tally] = [Counter() for _ in categories]
    for rows, cells in piece.batches():
        block = cells.numbers(numbers)
        samples.append(block[:, draw(stream(seed, "bins"), rows) / 2.0**64 < share])
        # Past a few values it matters only that there were many, and whether NaN, which sorts last, was one.
        seen = [np.unique(np.append(old, new))[-_FEW - 1 :] for old, new in zip(seen, block, strict=True)]
        for counts, column in zip(tallies, categories, strict=True):
            counts.update(tally(cells.text(column)))
    return [{"sample": np.hstack(samples), "seen": seen, "tallies": [list(c.items()) for c in tallies]}]


def _missed(seen: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """What a column's sample may lack, filled up with values that it has."""
    return np.resize(np.append(seen if len(seen) <= _FEW else seen[-1:], sample[:_FEW]), _FEW)


def write_partitions(
    pieces: Sequence[FilePiece], bins: Bins, partitions: int, seed: int, scratch: Path, engine: Engine
) -> tuple[list[TablePartition], np.ndarray]:
    """Write each partition's codes under `scratch`. Also give a checksum of each column."""
    work = partial(_write_partitions, bins, partitions, seed, scratch)
    found = once(engine, "partition rows", pieces, work, operator.add, _files(pieces))
    written_partitions = [
        TablePartition([written[str(k)] for written, _ in found if str(k) in written], bins)
        for k in range(partitions)
    ]
    return written_partitions, reduce(np.add, [checksums for _, checksums in found])


def _write_partitions(
    bins: Bins, partitions: int, seed: int, scratch: Path, piece: FilePiece
) -> list[tuple[dict[str, str], np.ndarray]]:
    folder = tempfile.mkdtemp(dir=scratch)  # a new one, since a lost worker's task runs again
    written, checksums = {}, np.zeros(len(bins.names), np.uint64)
    for rows, cells in piece.batches():
        codes, partition_of = bins.encode(cells), assign_partitions(rows, partitions, seed)
        checksums += codes @ draw(0, rows)
        for partition in np.unique(partition_of).tolist():
            written[str(partition)] = path = f"{folder}/{partition}"
            try:
                with open(path, "ab") as file:
                    file.write(codes.T[partition_of == partition].tobytes())
            except OSError as error:
                raise cannot_write(path, "the table's partitions", error) from None
    return [(written, checksums)]


def _files(pieces: Sequence[FilePiece]) -> list[str]:
    return sorted({path for piece in pieces for path in piece.file.files})
