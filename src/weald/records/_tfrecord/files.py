"""Reading and writing TFRecord files of any message type, shards included."""

import heapq
import os
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from weald._errors import InputError
from weald._files import StrPath, staged
from weald.records import _paths
from weald.records._messages import Example
from weald.records._reader import Reader
from weald.records._tfrecord.framing import WINDOW_BITS, frame, read_payloads
from weald.records._tfrecord.kinds import is_another_type
from weald.records._tfrecord.sidecar import Sidecar, load_sidecar
from weald.records._writer import Writer, require_type

_WRITE_BUFFER = 1 << 23
_MOST_OPEN = 16


def check_compression_type(compression_type: str | None) -> None:
    if compression_type not in (None, "", *WINDOW_BITS):
        raise InputError(f"compression_type is {compression_type!r}. Use 'GZIP', 'ZLIB', '' or None.")


class TFRecordReader(Reader):
    """Messages of `record_type`, or their payloads if that is `bytes`.

    `path` is a file, `name@N`, a glob, or several of those joined by commas. Shards are merged by `key`, if
    each is sorted by it. Otherwise a whole set with its header file is read in the order of writing, and
    other shards one after another. Compression is told from each file's content.
    """

    def __init__(
        self,
        path: StrPath,
        record_type: Any = Example,
        *,
        compression_type: str | None = None,
        max_records: int | None = None,
        key: Callable[[Any], Any] | None = None,
    ) -> None:
        check_compression_type(compression_type)
        self.paths, self.record_type = _paths.expand_shards(path), record_type
        _paths.warn_of_missing_shards(path, self.paths)
        self._max_records, self._key = max_records, key
        self._expected: dict[str, int] = {}
        sidecars: dict[str, Sidecar] = {}
        load = cache(load_sidecar)
        for shard in self.paths:
            _paths.local_file(shard)
            place, number = _paths.header_place(shard)
            if os.path.isfile(place):
                sidecar = sidecars[place] = load(place)
                self._require_stored_type(shard, sidecar.record_type)
                if number < len(sidecar.counts):
                    self._expected[shard] = sidecar.counts[number]
        self.header = next((sidecar.header for sidecar in sidecars.values()), None)
        self._is_interleaved = [len(sidecar.counts) for sidecar in sidecars.values()] == [len(self.paths)]

    def read_all(self) -> Iterator[Any]:
        shards = [self._read_shard(shard) for shard in self.paths]
        if len(shards) == 1:
            records = shards[0]
        elif self._key:
            records = heapq.merge(*shards, key=self._key)
        elif self._is_interleaved:
            records = (record for turn in zip_longest(*shards) for record in turn if record is not None)
        else:
            records = chain.from_iterable(shards)
        return records if self._max_records is None else islice(records, self._max_records)

    def _require_stored_type(self, shard: str, stored: str) -> None:
        if self.record_type is not bytes and stored != self.record_type.__name__:
            raise InputError(f"{shard}: it holds {stored} records, not {self.record_type.__name__}.")

    def _read_shard(self, shard: str) -> Iterator[Any]:
        payloads = read_payloads(shard, keep_open=len(self.paths) <= _MOST_OPEN)
        if shard in self._expected:
            payloads = _counted(shard, payloads, self._expected[shard])
        return payloads if self.record_type is bytes else _decoded(shard, payloads, self.record_type)


def _counted(shard: str, payloads: Iterator[bytes], expected: int) -> Iterator[bytes]:
    count = 0
    for payload in payloads:
        count += 1
        yield payload
    if count != expected:
        raise InputError(
            f"{shard}: it ends after record {count:,}, but {expected:,} were written, so it is cut or "
            "changed. Copy it again or, if the change is meant, empty the 'records' list in "
            f"{_paths.header_place(shard)[0]}."
        )


def _decoded(shard: str, payloads: Iterator[bytes], record_type: Any) -> Iterator[Any]:
    decode = record_type.FromString
    for number, payload in enumerate(payloads, 1):
        try:
            record = decode(payload)
            if number == 1 and is_another_type(record):
                raise DecodeError
        except DecodeError:
            raise InputError(
                f"{shard}: record {number:,} is not of the type {record_type.__name__}. "
                "Name the type that the file holds."
            ) from None
        yield record


class _Shard:
    """An output that is open only while a buffer is added to it, so any number of shards can be written."""

    def __init__(self, path: Path, compression: str) -> None:
        self._path, self._bits = path, WINDOW_BITS.get(compression)
        self._stream: Any = None
        self.frames: list[bytes] = []
        self.count = 0

    def flush(self, last: bool) -> None:
        data = b"".join(self.frames)
        self.count += len(self.frames)
        self.frames.clear()
        if self._bits:
            self._stream = self._stream or zlib.compressobj(wbits=self._bits)
            data = self._stream.compress(data) + (self._stream.flush() if last else b"")
        with self._path.open("ab") as file:
            file.write(data)
        if last:
            self._stream = None


class TFRecordWriter(Writer):
    """Write messages, or payloads given as bytes. To `name@N`, record i goes to shard i mod N.

    With no `compression_type`, a name with `.gz` in it gets GZIP, and one with `.zlib` or `.zz` gets ZLIB.
    Given a `record_type`, the writer takes no other, and keeps that and `header` in a file beside its own.
    """

    def __init__(
        self,
        path: StrPath,
        record_type: Any = None,
        *,
        header: Any = None,
        compression_type: str | None = None,
    ) -> None:
        super().__init__(path, header)
        check_compression_type(compression_type)
        names = [Path(name) for name in _paths.shard_names(path)]
        if compression_type is None:
            compression_type = _compression_by_name(names[0].name)
        self._record_type, self._buffered = record_type, 0
        self._sidecar = Path(_paths.sidecar_of(path))
        self._resources.push(self._drop_stale_sidecar)
        self._place = self._resources.enter_context(staged(names[0].parent))
        self._shards = [_Shard(self._place(name.name), compression_type) for name in names]
        self._resources.push(self._finish)

    def put(self, record: Any) -> None:
        if self._record_type is not None:
            require_type(record, self._record_type)
        framed = frame(record if isinstance(record, bytes) else record.SerializeToString(deterministic=True))
        self._shards[self._count % len(self._shards)].frames.append(framed)
        self._buffered += len(framed)
        if self._buffered > _WRITE_BUFFER:
            self._flush(last=False)

    def _flush(self, last: bool) -> None:
        for shard in self._shards:
            if last or shard.frames:
                shard.flush(last)
        self._buffered = 0

    def _finish(self, failure: Any, *_: object) -> None:
        if failure is not None:
            return
        self._flush(last=True)
        if self._record_type is not None:
            counts = [shard.count for shard in self._shards]
            Sidecar(self._record_type.__name__, self.header, counts).save(self._place(self._sidecar.name))

    def _drop_stale_sidecar(self, failure: Any, *_: object) -> None:
        if failure is None and self._record_type is None:
            self._sidecar.unlink(missing_ok=True)


def _compression_by_name(name: str) -> str:
    words = set(name.lower().replace("-", ".").split(".")[1:])
    return "GZIP" if "gz" in words else "ZLIB" if words & {"zlib", "zz"} else ""
