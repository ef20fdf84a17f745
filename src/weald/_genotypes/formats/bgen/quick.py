"""Many BGEN records at a time, where all are of the usual kind: two alleles, two copies, and 8 or 16 bits.

Nothing here refuses a record. It declines, and `source.py` reads those records one by one.
"""

import os
from typing import Any

import deflate
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._genotypes.formats.bgen.dosages import diploid_rows
from weald._genotypes.formats.bgen.header import Header
from weald._genotypes.formats.strings import strings
from weald._genotypes.source import PLACEHOLDERS, VARIANTS
from weald._jit import inline, kernel_no_alloc

# A site is a start and an end for each of these.
_OWN_ID, _RSID, _CHROM, _POS, _FIRST, _LAST, _DATA = range(7)
_SHORTEST_SITE = 16
_WINDOW, _SMALL_WINDOW = 1 << 20, 1 << 10
_CACHED_BYTES = 1 << 19  # are decompressed at a time


@inline
def _number(data: np.ndarray, at: int, size: int) -> Any:
    """Bytes past the end count as 0."""
    value = np.int64(0)
    for place in range(min(size, len(data) - at)):
        value |= np.int64(data[at + place]) << 8 * place
    return value


@inline
def _field(data: np.ndarray, at: int, length_bytes: int, span: np.ndarray) -> Any:
    span[0] = at + length_bytes
    span[1] = span[0] + _number(data, at, length_bytes)
    return span[1]


@kernel_no_alloc
def _index(data: np.ndarray, sites: np.ndarray, alleles: np.ndarray) -> int:
    """Describe records of layout 2, and say how many. The last one's probabilities may lie beyond `data`."""
    at = 0
    for count in range(len(sites)):
        site = sites[count]
        for name in range(_POS):
            at = _field(data, at, 2, site[name])
        site[_POS, 0], alleles[count] = _number(data, at, 4), _number(data, at + 4, 2)
        at += 6
        for allele in range(alleles[count]):
            at = _field(data, at, 4, site[_LAST if allele else _FIRST])
        if at + 4 > len(data):
            return count
        at = _field(data, at, 4, site[_DATA])
    return len(sites)


def _sites(content: bytes, most: int) -> tuple[np.ndarray, np.ndarray]:
    most = min(most, len(content) // _SHORTEST_SITE)
    sites, alleles = np.empty((most, _DATA + 1, 2), np.int64), np.empty(most, np.int64)
    count = _index(np.frombuffer(content, np.uint8), sites, alleles)
    return sites[:count], alleles[:count]


def record_offsets(path: str, header: Header, step: int) -> list[int] | None:
    """Where every `step`-th record starts, and then the end of the file, if the records end just there."""
    if header.layout != 2:
        return None
    offsets, offset, done, size = [header.first_offset], header.first_offset, 0, os.path.getsize(path)
    window = _WINDOW if size < header.variants * (_WINDOW >> 5) else _SMALL_WINDOW  # long records are skipped
    with open(path, "rb", buffering=0) as file:
        while done < header.variants:
            for length in (window, _WINDOW):
                file.seek(offset)
                if len(sites := _sites(file.read(length), header.variants - done)[0]):
                    break
            else:
                return None
            ends = offset + sites[:, _DATA, 1]
            offsets += ends[(-done - 1) % step :: step].tolist()
            offset, done = int(ends[-1]), done + len(ends)
    return offsets + [size] * bool(done % step) if offset == size else None


def read_records(
    content: bytes, count: int, header: Header, ref_last: bool, scale: int
) -> tuple[pa.Table, np.ndarray, int] | None:
    """The variants, a row of codes for each, and how many have counts that are not whole."""
    sites, alleles = _sites(content, count)
    if len(sites) < count or (alleles != 2).any() or sites[-1, _DATA, 1] != len(content):
        return None
    variants = _variants(np.frombuffer(content, np.uint8), sites, ref_last)
    size = _common_size(content, sites[:, _DATA], header)
    if variants is None or size not in (10 + 3 * header.samples, 10 + 5 * header.samples):
        return None
    view, spans = memoryview(content), (sites[:, _DATA] + [4 * bool(header.compression), 0]).tolist()
    codes, fractions, step = np.empty((count, header.samples), np.uint8), 0, _CACHED_BYTES // size + 1
    for first in range(0, count, step):
        stored = [view[start:end] for start, end in spans[first : first + step]]
        rows = _expanded(stored, size, header.compression)
        found = -1 if rows is None else diploid_rows(rows, ref_last, scale, codes[first : first + step])
        if found < 0:
            return None
        fractions += found
    return variants, codes, fractions


def _variants(data: np.ndarray, sites: np.ndarray, ref_last: bool) -> pa.Table | None:
    def is_named(spans: np.ndarray) -> np.ndarray:
        return spans[:, 1] - spans[:, 0] > (data[spans[:, 0]] == ord("."))

    names = np.where(is_named(sites[:, _RSID])[:, None], sites[:, _RSID], sites[:, _OWN_ID])
    ref, alt = (_LAST, _FIRST) if ref_last else (_FIRST, _LAST)
    columns = [
        strings(data, *sites[:, _CHROM].T),
        pa.Array.from_buffers(pa.int64(), len(sites), [None, pa.py_buffer(sites[:, _POS, 0].copy())]),
        strings(data, names[:, 0], names[:, 1], is_named(names)),
        strings(data, *sites[:, ref].T),
        strings(data, *sites[:, alt].T),
    ]
    variants = pa.Table.from_arrays(columns, schema=VARIANTS)
    try:
        variants.validate(full=True)
    except pa.ArrowInvalid:  # the names are not text
        return None
    return variants if set(PLACEHOLDERS).isdisjoint(pc.unique(columns[-1]).to_pylist()) else None


def _common_size(content: bytes, spans: np.ndarray, header: Header) -> int:
    """That of each record's probabilities once expanded, or 0 if they differ."""
    sizes = spans[:, 1] - spans[:, 0]
    if header.compression:
        if sizes.min() <= 4:
            return 0
        sizes = np.frombuffer(content, np.uint8)[spans[:, :1] + np.arange(4)].view("<u4")
    return int(sizes.min()) if sizes.min() == sizes.max() else 0


def _expanded(stored: list[memoryview], size: int, compression: int) -> np.ndarray | None:
    try:
        if compression == 1:
            content = b"".join([deflate.zlib_decompress(each, size) for each in stored])
        else:
            content = b"".join(stored)
            if compression:  # Zstandard reads frames one after another
                content = pa.decompress(content, size * len(stored), "zstd", asbytes=True)
    except (deflate.DeflateError, OSError):
        return None
    return np.frombuffer(content, np.uint8).reshape(-1, size) if len(content) == size * len(stored) else None
