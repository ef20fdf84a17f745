"""How a job's messages become bytes."""

import json
import sys
from typing import Any, Protocol

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

_SCALARS = frozenset({type(None), bool, int, float, str})
_LENGTH_BYTES = 8


class Codec(Protocol):
    """`decode(encode(value))` equals `value`, and shares nothing with it."""

    def encode(self, value: Any) -> bytes: ...

    def decode(self, data: bytes) -> Any: ...


class PlainCodec:
    """The default: plain Python values, NumPy arrays and Arrow tables, without pickle.

    A message is the length of an outline, the outline as JSON, and the raw buffers in the outline's
    order. In the outline a scalar is itself, and anything else a list that starts with a tag.
    """

    def encode(self, value: Any) -> bytes:
        buffers: list[Any] = []
        outline = json.dumps(_outline(value, buffers), separators=(",", ":")).encode()
        return b"".join([len(outline).to_bytes(_LENGTH_BYTES, "little"), outline, *buffers])

    def decode(self, data: bytes) -> Any:
        reader = _Reader(data)
        length = int.from_bytes(reader.take(_LENGTH_BYTES), "little")
        return reader.rebuild(json.loads(bytes(reader.take(length))))


def _outline(value: Any, buffers: list[Any]) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list or kind is tuple:
        return [kind.__name__, *(_outline(item, buffers) for item in value)]
    if kind is dict and all(type(key) is str for key in value):
        return ["dict", {key: _outline(item, buffers) for key, item in value.items()}]
    if kind is bytes:
        buffers.append(value)
        return ["bytes", len(value)]
    if (kind in (np.ndarray, np.memmap) or isinstance(value, np.generic)) and not value.dtype.hasobject:
        return _outline_array(value, buffers)
    if "pyarrow" in sys.modules and kind is sys.modules["pyarrow"].Table:
        buffers.append(_table_bytes(value))
        return ["table", len(buffers[-1])]
    raise TypeError(
        f"The default codec cannot send this {kind.__name__}. It takes None, bool, int, float, str, bytes, "
        "lists, tuples, dicts with str keys, NumPy arrays that hold no objects, and Arrow tables. "
        "For anything else, give the job an input_codec or an output_codec."
    )


def _outline_array(value: Any, buffers: list[Any]) -> list[Any]:
    """Keep column-major order, since the order in memory can change a floating-point sum."""
    array = np.asarray(value)
    order: Any = "F" if np.isfortran(array) else "C"
    buffers.append(array.ravel(order).view(np.uint8))
    tag = "scalar" if isinstance(value, np.generic) else "array"
    return [tag, _outline(dtype_to_descr(array.dtype), buffers), array.shape, order, array.nbytes]


def _table_bytes(table: Any) -> Any:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self._rest):
            raise ValueError("The message is cut short.")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def rebuild(self, outline: Any) -> Any:
        if type(outline) is not list:
            return outline
        match outline:
            case ["list", *items]:
                return [self.rebuild(item) for item in items]
            case ["tuple", *items]:
                return tuple(self.rebuild(item) for item in items)
            case ["dict", items]:
                return {key: self.rebuild(item) for key, item in items.items()}
            case ["bytes", size]:
                return bytes(self.take(size))
            case ["array" | "scalar" as tag, descr, shape, order, size]:
                flat = np.frombuffer(self.take(size), descr_to_dtype(self.rebuild(descr))).copy()
                return flat[0] if tag == "scalar" else flat.reshape(shape, order=order)
            case ["table", size]:
                import pyarrow as pa

                return pa.ipc.open_stream(bytes(self.take(size))).read_all()
        raise ValueError("The message is not one of the default codec's.")
