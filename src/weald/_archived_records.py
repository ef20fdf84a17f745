"""Dataclasses in an archive: their arrays and tables as its arrays, and the rest as its JSON.

Only the classes that the caller lists are ever made, so a file can run no code. Their names, and those of
their fields, are part of the file's format. A field that has its default is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from weald import _archive
from weald._errors import InputError
from weald._files import StrPath

Record = TypeVar("Record")


@dataclass(frozen=True)
class RecordFile(Generic[Record]):
    """A `kind` of file, which holds one `record`. That may hold any of the `others`, dataclasses or enums."""

    kind: str
    version: int
    record: type[Record]
    others: Sequence[type] = ()

    def save(self, path: StrPath, value: Record) -> None:
        encoder = _Encoder((self.record, *self.others))
        _archive.save(path, self.kind, self.version, {"value": encoder.encode(value)}, encoder.arrays)

    def load(self, path: StrPath) -> Record:
        _, meta, arrays = _archive.load(path, self.kind, self.version)
        classes = {each.__name__: each for each in (self.record, *self.others)}
        try:
            value = _decoded(meta["value"], arrays, classes)
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError, OSError):
            value = None
        if not isinstance(value, self.record):
            raise InputError(
                f"{path}: this is not the file of a {self.kind} that belongs here. Make it afresh."
            )
        return value


class _Encoder:
    def __init__(self, classes: Sequence[type]) -> None:
        self._classes, self._names = classes, dict[int, str]()
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: Any) -> Any:
        if type(value) in self._classes:
            name = type(value).__name__
            if isinstance(value, Enum):
                return {"enum": [name, value.name]}
            own = {f.name: x for f in fields(value) if (x := getattr(value, f.name)) is not f.default}
            return {"record": [name, {key: self.encode(x) for key, x in own.items()}]}
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            return {"array": self._named(value)}
        if isinstance(value, pa.Table):
            sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
            with pa.ipc.new_stream(sink, value.schema, options=options) as writer:
                writer.write_table(value)
            return {"table": self._named(np.frombuffer(sink.getvalue(), np.uint8))}
        if isinstance(value, Mapping):
            return {"mapping": [[key, self.encode(x)] for key, x in value.items()]}
        if isinstance(value, list | tuple):
            items = [x if type(x) is str else self.encode(x) for x in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        raise TypeError(f"A {type(value).__name__} cannot be stored.")

    def _named(self, array: np.ndarray) -> str:
        """An array that several records hold is stored once."""
        name = self._names.setdefault(id(array), str(len(self._names)))
        self.arrays[name] = array
        return name


def _decoded(value: Any, arrays: Mapping[str, np.ndarray], classes: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [x if type(x) is str else _decoded(x, arrays, classes) for x in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "table":
        table = pa.ipc.open_stream(pa.py_buffer(arrays[content])).read_all()
        table.validate(full=True)
        return table
    if kind == "tuple":
        return tuple(_decoded(content, arrays, classes))
    if kind == "mapping":
        return {key: _decoded(x, arrays, classes) for key, x in content}
    if kind == "enum":
        return classes[content[0]][content[1]]
    return classes[content[0]](**{key: _decoded(x, arrays, classes) for key, x in content[1].items()})
