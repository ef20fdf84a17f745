"""Arrow columns of text from spans of bytes."""

import numpy as np
import pyarrow as pa


def strings(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, valid: np.ndarray | None = None
) -> pa.Array:
    """An Arrow column of the given spans, made with no Python object for each."""
    lengths = ends - starts
    offsets = np.zeros(len(starts) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    text = data[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(
        pa.string(), len(starts), [bitmap, pa.py_buffer(offsets), pa.py_buffer(text)]
    )
