"""Where a tabix or CSI index puts the records of some regions.

A virtual offset is a BGZF block's place in the file times 65,536, plus a place in that block's content.
"""

import gzip
import io
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from weald._genotypes.formats.vcf.bgzf import Container, DamageError
from weald._log import log
from weald._opening import BGZF_END
from weald.records._regions import Region

Span = tuple[int, int]
_TABIX_SHIFT, _TABIX_DEPTH = 14, 5
_TABIX_FIELDS = struct.Struct("<24xI")
_UNREADABLE = (OSError, EOFError, ValueError, KeyError, struct.error, zlib.error, DamageError)


def indexed_spans(
    container: Container, contigs: Mapping[int, str], regions: Sequence[Region]
) -> tuple[list[Span], list[str]] | None:
    """Ascending spans of virtual offsets that hold the regions, and the contigs that have records.

    `contigs` are a BCF header's. Gives None without an index that is known to be this file's, since
    another's would lose records in silence.
    """
    path = next(filter(os.path.isfile, (container.path + suffix for suffix in (".csi", ".tbi"))), None)
    if path is None or container.compression != "bgzf":
        return None
    spans: list[Span] = []
    named: dict[str, None] = {}
    last = 0
    try:
        with gzip.open(path) as file:
            for contig, start, end, chunks in _bins(file, contigs):
                named[contig], last = None, max([last, *chunks])
                if any(region.overlaps(contig, start, end) for region in regions):
                    spans += zip(chunks[::2], chunks[1::2], strict=True)
        if int(os.path.getmtime(path)) >= int(os.path.getmtime(container.path)) and _is_end(container, last):
            return merged(spans), list(named)
    except _UNREADABLE:
        pass
    log.info(
        "%s is old, damaged or not its file's own, so all of that is read. Run `bcftools index -f`.", path
    )
    return None


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], stop)
        else:
            joined.append((start, stop))
    return joined


def _is_end(container: Container, offset: int) -> bool:
    place, skip = divmod(offset, 1 << 16)
    if not skip:
        return place in (container.size, container.size - len(BGZF_END))
    return [(at == place, len(data)) for at, data in islice(container.pieces(place), 3)] == [
        (True, skip),
        (False, 0),
    ]


def _bins(
    file: io.BufferedIOBase, contigs: Mapping[int, str]
) -> Iterator[tuple[str, int, int, tuple[int, ...]]]:
    """Each bin's contig, the bases that it covers, and the starts and ends of its chunks."""

    def take(size: int) -> bytes:
        if size > 1 << 28:
            raise ValueError
        return file.read(size)

    def number() -> int:
        return int(*struct.unpack("<I", take(4)))

    is_tabix = {b"TBI\1": True, b"CSI\1": False}[take(4)]
    if is_tabix:
        shift, depth, count = _TABIX_SHIFT, _TABIX_DEPTH, number()
        names = take(*_TABIX_FIELDS.unpack(take(_TABIX_FIELDS.size)))
    else:
        shift, depth, names, count = number(), number(), take(number())[_TABIX_FIELDS.size :], number()
    if shift + 3 * depth > 64:
        raise ValueError
    contigs = dict(enumerate(names.decode().split("\0"))) if names else contigs
    for contig in range(count):
        for _ in range(number()):
            level, place = 0, number()
            take(0 if is_tabix else 8)
            size = 2 * number()
            chunks = struct.unpack(f"<{size}Q", take(8 * size))
            while place >= 8**level:
                level, place = level + 1, place - 8**level
            if level <= depth:  # the bin past the last level holds counts, not offsets
                width = 1 << shift + 3 * (depth - level)
                yield contigs[contig], place * width, (place + 1) * width, chunks
        take(8 * number() if is_tabix else 0)
    take(1 << 16)  # reaching the end checks the last checksum
