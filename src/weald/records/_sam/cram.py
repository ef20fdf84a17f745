"""Keeping htslib off the network while it looks for a CRAM's reference."""

import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pysam

from weald._errors import InputError
from weald._files import StrPath
from weald._opening import content_head, raw_head, raw_tail
from weald.records._htslib import HTSLIB_ERRORS, opening
from weald.records._paths import local_file
from weald.records._sam.header import header_lines

_REMOTE_PATH = re.compile(r"://|::|URL=|(^|[:|])(https?|ftps?):", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z0-9+.-]{2,}:|.*##idx##", re.IGNORECASE)
_END_MARKER = b"\xe0EOF"
_BATCH = 256
_environment = threading.RLock()


@contextmanager
def local_references() -> Iterator[None]:
    """htslib asks the servers in REF_PATH for a missing sequence, and older releases a default server."""
    with _environment:
        saved = os.environ.get("REF_PATH")
        if not saved or _REMOTE_PATH.search(saved):
            os.environ["REF_PATH"] = os.devnull
        try:
            yield
        finally:
            if saved is None:
                del os.environ["REF_PATH"]
            else:
                os.environ["REF_PATH"] = saved


def decoded_locally(records: Iterable[Any]) -> Iterator[Any]:
    """Decode a batch at a time, so that the caller's own code runs in its own environment."""
    records = iter(records)
    while True:
        batch: list[Any] = []
        try:
            with local_references():
                batch.extend(islice(records, _BATCH))
        except HTSLIB_ERRORS:
            yield from batch
            raise
        yield from batch
        if len(batch) < _BATCH:
            return


def reference_lengths(ref_path: StrPath) -> dict[str, int]:
    """The sequences of a reference FASTA. htslib indexes it if it has no `.fai`."""
    local = local_file(ref_path)
    problem = "cannot use it as a reference. It must be FASTA, plain or BGZF, indexed by `samtools faidx`"
    with opening(ref_path, problem):
        if not content_head(local, 1024).lstrip().startswith(b">"):
            raise ValueError
        with pysam.FastaFile(local) as fasta:
            return dict(zip(fasta.references, fasta.lengths, strict=True))


def refuse_remote_references(path: StrPath, header_text: str, at_hand: Collection[str]) -> None:
    """htslib declines a UR tag that is plainly a URL, but would open one that is spelt otherwise."""
    for tags in header_lines(header_text, "@SQ"):
        place = tags.get("UR", "")
        is_declined = "://" in place and not place.startswith("file:")
        if tags.get("SN") not in at_hand and not is_declined and _SCHEME.match(place.removeprefix("file:")):
            raise InputError(
                f"{path}: its header puts the reference of {tags.get('SN')!r} at {place!r}, which is not a "
                "local file. Give a reference FASTA that has this contig (--reference, or ref_path)."
            )


def lacks_cram_end(path: StrPath) -> bool:
    """From version 2.1, a CRAM ends with an empty container whose position spells EOF."""
    version = tuple(raw_head(path, 6)[4:])
    return version >= (2, 1) and _END_MARKER not in raw_tail(path, 38)
