"""The start of a BGEN file, and the .sample file that may name its samples."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.formats.sidecars import sex_codes, text_rows
from weald._genotypes.source import Samples

_START = struct.Struct("<IIII")
_HAS_IDS = 1 << 31


@dataclass(frozen=True)
class Header:
    """`compression` is 0 for none, 1 for zlib and 2 for Zstandard."""

    first_offset: int
    variants: int
    samples: int
    layout: int
    compression: int


def read_header(path: str, sample_file: StrPath | None) -> tuple[Header, Samples]:
    with open(path, "rb") as file:
        try:
            offset, length, variants, samples = _START.unpack(file.read(_START.size))
            if not 20 <= length <= offset <= os.path.getsize(path) - 4:
                raise ValueError
            file.seek(length)
            (flags,) = struct.unpack("<I", file.read(4))
            ids = _own_ids(file, offset - length, samples) if flags & _HAS_IDS else None
        except (struct.error, ValueError):
            raise InputError(f"{path}: its header is cut short or damaged. Copy or make it again.") from None
    header = Header(offset + 4, variants, samples, flags >> 2 & 15, flags & 3)
    if header.layout not in (1, 2) or header.compression == 3:
        raise InputError(
            f"{path}: layout {header.layout} with compression {header.compression} is not BGEN 1.1, 1.2 or "
            "1.3. Convert it with qctool."
        )
    return header, _samples(path, sample_file, samples, ids)


def _own_ids(file: BinaryIO, length: int, count: int) -> list[str]:
    block, at, ids = file.read(length), 8, []
    if struct.unpack_from("<II", block)[1] != count:
        raise ValueError
    for _ in range(count):
        (size,) = struct.unpack_from("<H", block, at)
        ids.append(struct.unpack_from(f"{size}s", block, at + 2)[0].decode())
        at += 2 + size
    return ids


def _samples(path: str, given: StrPath | None, count: int, own: list[str] | None) -> Samples:
    """A .sample file wins, since plink2 joins FID and IID in the IDs that it puts in the BGEN file."""
    sample_file = given or _beside(path, any_prefix=own is None)
    if sample_file is None:
        if own is None:
            raise InputError(
                f"{path}: it does not name its samples. Give its .sample file with --bgen-sample."
            )
        return Samples(own)
    samples = _read_sample_file(os.fspath(sample_file))
    if len(samples.ids) != count:
        raise InputError(
            f"{sample_file}: it lists {len(samples.ids):,} samples, but {path} has {count:,}. "
            "Give the right file with --bgen-sample."
        )
    joined = [f"{family}_{name}" for family, name in zip(samples.families or (), samples.ids, strict=False)]
    if own is not None and any(
        own != list(ids) and sorted(own) == sorted(ids) for ids in (samples.ids, joined)
    ):
        raise InputError(
            f"{sample_file}: it lists the samples of {path} in another order than that file does. "
            "Use the .sample file that came with it, or none."
        )
    return samples


def _beside(path: str, any_prefix: bool) -> Path | None:
    """For a.b.bgen that is a.b.sample or, with `any_prefix`, else a.sample."""
    name = Path(path)
    while name.suffix:
        if name.with_suffix(".sample").is_file():
            return name.with_suffix(".sample")
        if not any_prefix:
            break
        name = name.with_suffix("")
    return None


def _read_sample_file(path: str) -> Samples:
    rows = list(text_rows(path))
    if len(rows) < 2 or rows[1][1][0] != "0":
        raise InputError(
            f"{path}: a .sample file starts with a line of column names and a line of their types, "
            "such as `ID_1 ID_2 missing` and `0 0 0`."
        )
    names = [name.lower() for name in rows[0][1]]
    for number, fields in rows:
        if len(fields) != len(names):
            raise InputError(f"{path}, line {number}: expected {len(names)} fields, and found {len(fields)}.")
    columns = [[fields[at] for _, fields in rows[2:]] for at in range(len(names))]
    sexes = sex_codes(columns[names.index("sex")]) if "sex" in names else None
    if len(names) > 1 and rows[1][1][1] == "0" and names[1] != "missing":
        return Samples(columns[1], columns[0], sexes)
    return Samples(columns[0], None, sexes)
