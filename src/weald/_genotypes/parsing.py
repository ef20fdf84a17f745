"""Parsing sources once, their parts side by side: into memory, or into a store."""

import json
import operator
import os
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath, cannot_write, hidden_folder
from weald._genotypes.joining import file_order, merged_samples
from weald._genotypes.random_access import MemoryReader, RandomAccessReader
from weald._genotypes.regions import Regions
from weald._genotypes.source import OUTSIDE_REGION, Chunk, Indexed, StreamingReader
from weald._genotypes.store.layout import TEMPORARY, Part, StoreReader, write_index, write_part
from weald.imru import Engine
from weald.imru._once import once

RECEIPT = ".done"
THREAD_BYTES = 60 << 20  # that a thread takes to parse


@dataclass(frozen=True)
class _Task:
    number: int
    origin: int
    source: StreamingReader
    part: Any
    regions: Regions | None
    by_index: bool

    def chunks(self, contigs: list[str]) -> Iterator[Chunk]:
        """The part's variants in the regions. The contigs that it has, in or out of them, join `contigs`."""
        for chunk in self.source.read(self.part):
            if self.regions is None:
                yield chunk
                continue
            contigs += [name for name in chunk.variants["chrom"].unique().to_pylist() if name not in contigs]
            inside = self.regions.hold(chunk.variants)
            outside = 0 if self.by_index or chunk.empty else int((~inside).sum())
            variants, notes = chunk.variants.filter(pa.array(inside)), Counter({OUTSIDE_REGION: outside})
            yield replace(chunk, variants=variants, calls=chunk.calls[inside], notes=chunk.notes + notes)


class Parser:
    """After parsing with `regions`, `contigs` has all the contigs that were met.

    `from_indexes` has the parts that an index chose, by path. The parts are shared out in `partitions` runs,
    or else one by one.
    """

    def __init__(
        self,
        sources: Sequence[StreamingReader],
        regions: Regions | None,
        engine: Engine,
        partitions: int | None = None,
    ) -> None:
        self._sources, self._engine, self._partitions = sources, engine, partitions
        self.contigs: list[str] = []
        self.from_indexes: dict[str, Sequence[Any]] = {}
        pairs = [(at, part) for at, source in enumerate(sources) for part in self._parts_of(source, regions)]
        self._tasks = [
            _Task(at, origin, sources[origin], part, regions, sources[origin].path in self.from_indexes)
            for at, (origin, part) in enumerate(pairs)
        ]

    def _parts_of(self, source: StreamingReader, regions: Regions | None) -> Sequence[Any]:
        found = source.parts_in(regions.each) if regions and isinstance(source, Indexed) else None
        if found is None:
            return source.parts()
        self.from_indexes[source.path] = found[0]
        self.contigs += found[1]
        return found[0]

    @property
    def parts(self) -> int:
        return len(self._tasks)

    def readers(self, memory: int | None, scratch: StrPath | None) -> list[RandomAccessReader]:
        """A reader for each source: in memory if the work is here and they fit, else in a temporary store."""
        if not self._engine.remote:
            with suppress(_TooBig):
                return self._into_memory(memory)
        try:
            path, remove = hidden_folder(os.path.abspath(scratch or tempfile.gettempdir()))
        except OSError as error:
            raise InputError(f"{scratch}: cannot write temporary files there ({error.strerror}).") from None
        folder, lease = str(path), _Lease(remove)
        try:
            self.into_store(folder, salt=0)
        except BaseException:
            lease.end()
            raise
        return [_TemporaryStore(folder, origin, lease) for origin in range(len(self._sources))]

    def _into_memory(self, memory: int | None) -> list[RandomAccessReader]:
        held: list[list[Chunk]] = [[] for _ in self._sources]
        for origin, contigs, chunks in self._run(partial(_hold, _Budget(memory)), []):
            held[origin] += [
                Chunk(table, calls, scale, Counter(notes), ploidy=ploidy)
                for table, calls, scale, notes, ploidy in chunks
            ]
            self.contigs += contigs
        return [
            MemoryReader(source.samples, chunks) for source, chunks in zip(self._sources, held, strict=True)
        ]

    def into_store(self, folder: str, salt: int) -> None:
        """Write the parts that `folder` has no receipt for, and the index."""
        parts = []
        for contigs, written in self._run(partial(_store, folder, salt), [folder]):
            parts += [Part(**fields) for fields in written]
            self.contigs += contigs
        firsts = {part.source: part.first for part in reversed(parts) if part.first and not part.empty}
        order = {origin: file_order(*first, self._sources[origin].path) for origin, first in firsts.items()}
        parts.sort(key=lambda part: order.get(part.source, ()))
        write_index(folder, merged_samples([source.samples for source in self._sources]), parts)

    def _run(self, work: Any, folders: list[str]) -> list[Any]:
        if not self._tasks:
            return []
        files = [os.path.abspath(source.path) for source in self._sources if os.path.exists(source.path)]
        count = min(self._partitions or self.parts, self.parts)
        edges = [self.parts * at // count for at in range(count + 1)]
        runs = [self._tasks[start:stop] for start, stop in pairwise(edges)]
        return once(self._engine, "read genotypes", runs, partial(_each, work), operator.add, files + folders)


def _each(work: Any, tasks: list[_Task]) -> list[Any]:
    return [output for task in tasks for output in work(task)]


class _TooBig(Exception):
    pass


class _Budget:
    def __init__(self, limit: int | None) -> None:
        self._limit, self._used, self._lock = limit, 0, threading.Lock()

    def spend(self, size: int) -> None:
        with self._lock:
            self._used += size
        if self._limit is not None and self._used > self._limit:
            raise _TooBig


def _hold(budget: _Budget, task: _Task) -> list[Any]:
    contigs: list[str] = []
    chunks = []
    for chunk in task.chunks(contigs):
        budget.spend(chunk.calls.nbytes)
        chunks.append((chunk.variants, chunk.calls, chunk.scale, dict(chunk.notes), chunk.ploidy))
    return [(task.origin, contigs, chunks)]


def _store(folder: str, salt: int, task: _Task) -> list[Any]:
    receipt = Path(folder, f"{task.number:06d}{RECEIPT}")
    with suppress(OSError, ValueError, TypeError):
        contigs, written = json.loads(receipt.read_bytes())
        for fields in written:
            for file in Part(**fields).files(folder):
                file.verify()
        return [(contigs, written)]
    contigs = []
    part = Part(task.number, task.origin, salt + (task.number << 16))
    try:
        written = [asdict(done) for done in write_part(folder, part, task.chunks(contigs))]
        receipt.write_text(json.dumps([contigs, written]))
    except OSError as error:
        raise cannot_write(folder, "the store of parsed genotypes", error) from None
    return [(contigs, written)]


def tidy(folder: Path) -> None:
    """Remove what only an unfinished store needs."""
    for path in [*folder.glob(f"*{RECEIPT}"), *folder.glob(f"*{TEMPORARY}")]:
        path.unlink()


class _Lease:
    """Removes a folder when nothing refers to it any more, or at exit. A worker's copy does not."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self.end = weakref.finalize(self, remove)

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()


class _TemporaryStore(StoreReader):
    def __init__(self, folder: str, source: int, lease: _Lease) -> None:
        super().__init__(folder, source, empty=None)
        self._lease = lease
