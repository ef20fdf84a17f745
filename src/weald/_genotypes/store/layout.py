"""The store: a folder with an index, and a file of calls and one of variants for each part.

`N.calls` holds rows as in `Chunk`, and `N.variants` Arrow record batches, each behind its length. Both
are checked files. The index lists the samples, and the parts in order. Sites without an ALT allele are in
parts of their own, `N-empty`, which only `predict` reads.
"""

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from weald import _archive
from weald._errors import InputError
from weald._genotypes.formats.registry import STORE_INDEX
from weald._genotypes.packing import ceiling, row_bytes
from weald._genotypes.random_access import RandomAccessReader, join_variants
from weald._genotypes.source import NO_ALT_STORED, QUALITY, ROUNDED, UNSTATED, VARIANTS, Chunk, Samples
from weald._genotypes.store.checksummed import CheckedFile, CheckedWriter

VERSION = 2
TEMPORARY = ".tmp"

_KIND = "genotype store"


@dataclass
class Part:
    """What the index says of one part. With `has_quality`, its variants have the column `QUALITY`.

    A run is a count of variants, their scale, their ceiling, and their ploidy or `UNSTATED`.
    """

    number: int
    source: int
    salt: int
    empty: bool = False
    calls_bytes: int = 0
    variants_bytes: int = 0
    runs: list[list[int]] = field(default_factory=list)
    first: tuple[str, int] | None = None
    notes: dict[str, int] = field(default_factory=dict)
    has_quality: bool = False

    def files(self, folder: str) -> tuple[CheckedFile, CheckedFile]:
        stem = os.path.join(folder, f"{self.number:06d}{'-empty' if self.empty else ''}")
        calls = CheckedFile(f"{stem}.calls", self.calls_bytes, self.salt)
        return calls, CheckedFile(f"{stem}.variants", self.variants_bytes, ~self.salt)

    def add(self, chunk: Chunk) -> None:
        self.notes = dict(Counter(self.notes) + chunk.notes)
        if not len(chunk.calls):
            return
        self.first = self.first or (chunk.variants["chrom"][0].as_py(), chunk.variants["pos"][0].as_py())
        self.has_quality = QUALITY.name in chunk.variants.column_names
        if not self.runs or self.runs[-1][1::2] != [chunk.scale, chunk.ploidy]:
            self.runs.append([0, chunk.scale, 0, chunk.ploidy])
        count, scale, highest, ploidy = self.runs[-1]
        highest = max(highest, ceiling(chunk.calls, scale, ploidy))
        self.runs[-1] = [count + len(chunk.calls), scale, highest, ploidy]


class _PartWriter:
    """Writes a part's two files under other names, and fills in `part`."""

    def __init__(self, folder: str, part: Part, stack: ExitStack) -> None:
        self.part, self._files = part, part.files(folder)
        self._drafts = [Path(f"{file.path}.{uuid.uuid4().hex}{TEMPORARY}") for file in self._files]
        self._calls, self._variants = (
            stack.enter_context(closing(CheckedWriter(draft, file.salt)))
            for draft, file in zip(self._drafts, self._files, strict=True)
        )

    def write(self, chunk: Chunk) -> None:
        self.part.add(chunk)
        self._calls.write(chunk.calls.reshape(-1).data)
        for batch in chunk.variants.to_batches() if len(chunk.calls) else ():
            message = batch.serialize()
            self._variants.write(len(message).to_bytes(8, "little") + message.to_pybytes())

    def finish(self) -> Part:
        self.part.calls_bytes, self.part.variants_bytes = self._calls.size, self._variants.size
        for writer, draft, file in zip((self._calls, self._variants), self._drafts, self._files, strict=True):
            writer.finish()
            writer.close()
            draft.replace(file.path)
        return self.part


def write_part(folder: str, part: Part, chunks: Iterable[Chunk]) -> list[Part]:
    """Write the part, and another for its empty sites if it has any. Two workers may safely do so at once."""
    with ExitStack() as stack:
        writers = {False: _PartWriter(folder, part, stack)}
        for chunk in chunks:
            if chunk.empty not in writers:
                twin = Part(part.number, part.source, part.salt + (1 << 31), empty=True)
                writers[True] = _PartWriter(folder, twin, stack)
            writers[chunk.empty].write(chunk)
        return [writer.finish() for writer in writers.values()]


def write_index(folder: str, samples: Samples, parts: Sequence[Part]) -> None:
    meta = {
        "ids": list(samples.ids),
        "families": samples.families and list(samples.families),
        "sexes": samples.sexes and [int(sex) for sex in samples.sexes],
        "parts": [asdict(part) for part in parts],
    }
    _archive.save(Path(folder, STORE_INDEX), _KIND, VERSION, meta, {})


def _read_index(folder: str) -> tuple[Samples, list[Part]]:
    version, meta, _ = _archive.load(Path(folder, STORE_INDEX), _KIND, VERSION)
    try:
        for part in meta["parts"] if version == 1 else ():  # which knew only the highest value of a run
            part["runs"] = [[*run, UNSTATED] for run in part["runs"]]
        return Samples(meta["ids"], meta["families"], meta["sexes"]), [Part(**part) for part in meta["parts"]]
    except (KeyError, TypeError):
        raise _damaged(os.path.join(folder, STORE_INDEX)) from None


def _damaged(path: str) -> InputError:
    return InputError(
        f"{path}: the store is damaged: this file is missing, cut short or not its own. "
        "Copy it again, or run `weald import` again."
    )


@dataclass(frozen=True)
class _StoredPiece:
    file: CheckedFile
    offset: int
    count: int
    scale: int
    ceiling: int
    states_ploidy: bool

    def fill(self, start: int, out: np.ndarray) -> None:
        out[:] = self.file.read(self.offset + start * out.shape[1], out.size).reshape(out.shape)


class StoreReader(RandomAccessReader):
    """A store, or what one `source` gave to it. To open it reads only the index.

    It has the variants, or if `empty` the sites without an ALT allele, or both if that is None.
    """

    def __init__(self, folder: str, source: int | None = None, empty: bool | None = False) -> None:
        self._folder = os.path.abspath(folder)
        self.samples, parts = _read_index(self._folder)
        parts = [part for part in parts if source in (None, part.source)]
        hidden = sum(run[0] for part in parts if part.empty and empty is False for run in part.runs)
        parts = [part for part in parts if empty in (None, part.empty)]
        self.files = [os.path.join(self._folder, STORE_INDEX)]
        self.notes = sum((Counter(part.notes) for part in parts), +Counter({NO_ALT_STORED: hidden}))
        self.pieces = [piece for part in parts for piece in self._pieces(part)]
        by_file = groupby(parts, lambda part: part.source)
        self._file_sizes = [sum(run[0] for part in own for run in part.runs) for _, own in by_file]
        self._variant_files = [(part.files(self._folder)[1], part.has_quality) for part in parts]

    def file_sizes(self) -> list[int]:
        return self._file_sizes

    def _pieces(self, part: Part) -> list[_StoredPiece]:
        calls, variants = part.files(self._folder)
        pieces, offset = [], 0
        for count, scale, highest, ploidy in part.runs:
            pieces.append(_StoredPiece(calls, offset, count, scale, highest, ploidy != UNSTATED))
            offset += count * row_bytes(len(self.samples.ids), scale)
        if not calls.is_whole() or offset != calls.size:
            raise _damaged(calls.path)
        if not variants.is_whole():
            raise _damaged(variants.path)
        return pieces

    def read_samples(self) -> Samples:
        return _read_index(self._folder)[0]

    def read_variants(self) -> pa.Table:
        tables = []
        for file, has_quality in self._variant_files:
            data, schema = file.read(0, file.size), VARIANTS.append(QUALITY) if has_quality else VARIANTS
            while len(data):
                end = 8 + int(data[:8].view("<u8")[0])
                tables.append(pa.table(pa.ipc.read_record_batch(pa.py_buffer(data[8:end]), schema)))
                data = data[end:]
        return join_variants(tables)


def open_store(path: str, dosages: bool, empty_sites: bool) -> StoreReader:
    store = StoreReader(path, empty=None if empty_sites else False)
    if dosages and store.notes[ROUNDED]:
        raise InputError(
            f"{path}: its dosages were rounded to calls when it was made, so --dosages cannot have "
            "them. Run `weald import` again with --dosages, or leave the flag out."
        )
    return store
