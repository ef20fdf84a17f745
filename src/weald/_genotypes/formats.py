"""Which format a file has, told by its first bytes."""

import glob
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from weald._errors import InputError
from weald._files import StrPath
from weald.records._paths import HEADER_SUFFIX, is_tfrecord, shard_names

STORE_INDEX = "index.weald"
UNFINISHED = ".partial"

_HEAD_BYTES = 4096
_SHARD = re.compile(r"-[0-9]{5}-of-([0-9]{5})(?=\.[^/]*$|$)")
_PGEN_MODES = (0x02, 0x03, 0x04, 0x10, 0x11, 0x20, 0x21)
_MAIN_FILES = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen", ".sample": ".bgen"}
_SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf", ".bed", ".pgen", ".bgen")
_NOT_FINISHED = "its import did not finish. Run `weald import` again to go on."
_KNOWN = "VCF, BCF, a PLINK .bed or .pgen, BGEN, TFRecords of variants, or a store from `weald import`"


class Format(Enum):
    VCF = auto()
    BED = auto()
    BED_BY_SAMPLE = auto()
    PGEN = auto()
    BGEN = auto()
    TFRECORDS = auto()
    STORE = auto()


def is_genotype_file(path: StrPath) -> bool:
    """Whether `path` is meant as genotypes, and not as a table. It may still be damaged."""
    first = _expand(os.fspath(path))[0]
    named = first.lower().endswith((*_SUFFIXES, *_MAIN_FILES)) or is_tfrecord(first)
    return named or _is_store(first) or os.path.isdir(first + UNFINISHED) or _by_content(first) is not None


def find_files(paths: StrPath | Iterable[StrPath]) -> list[tuple[str, Format]]:
    """Each file with its format. A pattern, or the prefix of a PLINK file set, stands for its files."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = [name for path in given for name in _expand(os.fspath(path)) if not name.endswith(HEADER_SUFFIX)]
    if not names:
        raise InputError(f"No genotype file was given. Give {_KNOWN}.")
    seen = set()
    for name in names:
        if os.path.realpath(name) in seen:
            raise InputError(f"{name}: the file is given twice. Give it once.")
        seen.add(os.path.realpath(name))
    return [(name, _format_of(name)) for name in _with_whole_sets(names)]


def _expand(path: str) -> list[str]:
    if os.path.exists(path) or is_tfrecord(path):
        return [path]
    sets = [path + suffix for suffix in (".pgen", ".bed") if os.path.isfile(path + suffix)]
    return sets[:1] or sorted(glob.glob(path)) or [path]


def _with_whole_sets(names: list[str]) -> list[str]:
    """Name all the shards of a set as `name@N` again: their records may have been dealt out in turn."""
    sets = [
        _SHARD.sub(lambda found: f"@{int(found[1])}", name) if is_tfrecord(name) else name for name in names
    ]
    whole = {name for name in set(sets) - set(names) if set(shard_names(name)) <= set(names)}
    return list(
        dict.fromkeys(both if both in whole else name for name, both in zip(names, sets, strict=True))
    )


def _is_store(path: str) -> bool:
    return os.path.isfile(os.path.join(path, STORE_INDEX)) or any(Path(path).glob("000000.calls"))


def _format_of(path: str) -> Format:
    if os.path.isdir(path) and Path(path).suffix == UNFINISHED:
        raise InputError(f"{path}: {_NOT_FINISHED}")
    if _is_store(path):
        return Format.STORE
    if found := _by_content(path):
        return found
    if is_tfrecord(path):
        return Format.TFRECORDS
    if os.path.isfile(path) and os.path.getsize(path) and path.lower().endswith(_SUFFIXES[:4]):
        return Format.VCF  # whose reader says what is wrong with it
    raise InputError(f"{path}: {_fault(path)}")


def _fault(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if not os.path.exists(path):
        if os.path.isdir(f"{Path(path)}{UNFINISHED}"):
            return _NOT_FINISHED
        longer = [path + ending for ending in (".gz", ".bgz", *_SUFFIXES) if os.path.isfile(path + ending)]
        return f"no such file. Did you mean {longer[0]}?" if longer else "no such file."
    if os.path.isdir(path):
        return f"this folder is not a store. Name the files in it, as in {os.path.join(path, '*.vcf.gz')}."
    if not os.path.isfile(path):
        return "genotypes cannot be read from a pipe. Save them to a file first."
    if not os.access(path, os.R_OK):
        return "no permission to read it."
    if not os.path.getsize(path):
        return "the file is empty."
    if suffix in _MAIN_FILES:
        return f"give only the {_MAIN_FILES[suffix]} file. Weald finds this one beside it."
    if suffix in _SUFFIXES:
        note = " (A BED file of intervals holds no genotypes.)" if suffix == ".bed" else ""
        return f"it does not start as a {suffix} file of genotypes does, so it may be damaged.{note}"
    return f"not a genotype file. Give {_KNOWN}."


def _by_content(path: str) -> Format | None:
    head = _head(path)
    if len(head) > 2 and head.startswith(b"\x6c\x1b"):
        return (
            Format.PGEN if head[2] in _PGEN_MODES else {0: Format.BED_BY_SAMPLE, 1: Format.BED}.get(head[2])
        )
    if head.startswith((b"BCF\x02", b"BCF\x04")) or b"##fileformat=VCF" in head[:32]:
        return Format.VCF
    offset, header = (int.from_bytes(head[at : at + 4], "little") for at in (0, 4))
    if head[16:20] == b"bgen" or (head[16:20] == bytes(4) and 20 <= header <= offset):
        return Format.BGEN
    return Format.TFRECORDS if _starts_with_record_length(head) else None


def _head(path: str) -> bytes:
    """The first bytes, after any gzip or zlib compression."""
    head = b""
    with suppress(OSError, zlib.error):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                head = file.read(_HEAD_BYTES)
            head = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(head, 64) or head
    return head


def _starts_with_record_length(head: bytes) -> bool:
    if len(head) < 12 or head[4:8] != bytes(4):
        return False
    from weald.records._framing import starts_frame

    return starts_frame(head)
