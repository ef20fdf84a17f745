"""The file that holds a model or a checkpoint: JSON and arrays, with a version and a checksum.

In order: a signature, the header's length, the header as JSON, each array's bytes, and the SHA-256 of
all that. Each array starts at a multiple of 64 bytes.
"""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from weald._errors import InputError, RunError
from weald._files import StrPath, whole

_SIGNATURE = b"\x89WEALD\r\n"
_HEADER_START = len(_SIGNATURE) + 8
_ALIGNMENT = 64
_DIGEST_BYTES = 32
_DTYPE_KINDS = "biufSU"


def save(
    path: StrPath, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write the file whole or not at all. Arrays hold booleans, numbers or fixed-width text."""
    for name, array in arrays.items():
        if array.dtype.kind not in _DTYPE_KINDS:
            raise TypeError(f"Array {name!r} holds {array.dtype}, which cannot be stored.")
    shapes = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    header = json.dumps({"kind": kind, "version": version, "meta": meta, "arrays": shapes}).encode()
    digest = hashlib.sha256()
    try:
        with whole(path) as temporary, temporary.open("wb") as file:
            for piece in _pieces(header, arrays):
                digest.update(piece)
                file.write(piece)
            file.write(digest.digest())
    except OSError as error:
        raise RunError(f"{path}: cannot write the {kind} ({error.strerror}).") from error


def _pieces(header: bytes, arrays: Mapping[str, np.ndarray]) -> Iterator[Any]:
    yield _SIGNATURE + len(header).to_bytes(8, "little") + header
    offset = _HEADER_START + len(header)
    for array in arrays.values():
        padding = -offset % _ALIGNMENT
        yield bytes(padding)
        yield np.ravel(array).view(np.uint8)
        offset += padding + array.nbytes


def load(path: StrPath, kind: str, newest_version: int) -> tuple[int, dict[str, Any], dict[str, np.ndarray]]:
    """Give the file's version, meta and arrays. The caller checks that their content makes sense."""
    data = _read(path, kind)
    damaged = InputError(f"{path}: the {kind} is damaged or cut short. Copy it again, or make it afresh.")
    body = data[:-_DIGEST_BYTES]
    if hashlib.sha256(body.data).digest() != data[-_DIGEST_BYTES:].tobytes():
        raise damaged
    header_end = _HEADER_START + int.from_bytes(body[len(_SIGNATURE) : _HEADER_START].tobytes(), "little")
    try:
        header = json.loads(body[_HEADER_START:header_end].tobytes())
        if header["kind"] != kind:
            raise InputError(f"{path}: this is a Weald {header['kind']}, not a {kind}.")
        if header["version"] > newest_version:
            raise InputError(
                f"{path}: the {kind} is from a newer version of Weald (format {header['version']}; "
                f"this one reads up to {newest_version}). Upgrade Weald."
            )
        return header["version"], dict(header["meta"]), _arrays(body, header_end, header["arrays"])
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged from None


def _read(path: StrPath, kind: str) -> np.ndarray:
    try:
        with open(path, "rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise InputError(f"{path}: not a Weald {kind}, or damaged at its start. Check the path.")
            data = np.empty(file.seek(0, os.SEEK_END), np.uint8)
            file.seek(0)
            return data[: file.readinto(data.data)]
    except OSError as error:
        raise InputError(f"{path}: cannot read the {kind} ({error.strerror or error}).") from None


def _arrays(body: np.ndarray, offset: int, shapes: list[Any]) -> dict[str, np.ndarray]:
    arrays = {}
    for name, code, shape in shapes:
        dtype = np.dtype(code)
        if dtype.kind not in _DTYPE_KINDS or min(shape, default=0) < 0:
            raise ValueError(name)
        start = offset + -offset % _ALIGNMENT
        offset = start + dtype.itemsize * math.prod(shape)
        arrays[name] = body[start:offset].view(dtype).reshape(shape)
    if offset != len(body):
        raise ValueError("bytes after the last array")
    return arrays
