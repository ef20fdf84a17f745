"""From the paths that a user gives to open files, each of a known format."""

import glob
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from weald._errors import InputError
from weald._files import StrPath
from weald._frames.arrow import ArrowPart, is_parquet
from weald._frames.storage import find_parts
from weald._frames.text.head import read_head
from weald._frames.workbooks import is_workbook
from weald._genotypes.formats.registry import (
    FORMATS,
    HAPMAP,
    KNOWN,
    MATRIX,
    PED,
    TFRECORDS,
    VCF,
    Format,
    ReadOptions,
)
from weald._genotypes.formats.sidecars import map_beside
from weald._genotypes.joining import check_samples
from weald._genotypes.random_access import RandomAccessReader
from weald._genotypes.source import StreamingReader
from weald._log import muted
from weald._opening import compression_of
from weald.records._paths import HEADER_SUFFIX, is_tfrecord, shard_names

UNFINISHED = ".partial"

_HEAD_BYTES = 4096
_SHARD = re.compile(r"-[0-9]{5}-of-([0-9]{5})(?=\.[^/]*$|$)")
_SUFFIXES = tuple(suffix for kind in FORMATS for suffix in kind.suffixes)
_MAIN_FILES = {companion: kind.suffixes[0] for kind in FORMATS for companion in kind.companions}
_NOT_FINISHED = "its import did not finish. Run `weald import` again to go on."


def open_files(
    paths: StrPath | Iterable[StrPath], options: ReadOptions
) -> dict[str, RandomAccessReader | StreamingReader]:
    """Open each file, and check that they have the same samples."""
    found = find_files(paths, options)
    if options.map is not None and not {kind for _, kind in found} & {MATRIX, PED}:
        raise InputError(
            f"--map is for a matrix of numbers or a .ped, and {found[0][0]} is neither. Leave it out."
        )
    files = {path: kind.open(path, options) for path, kind in found}
    check_samples([(path, file.samples) for path, file in files.items()])
    return files


def is_genotype_file(path: StrPath) -> bool:
    """Whether `path` is meant as genotypes, and not as a table. It may still be damaged."""
    first = expanded(os.fspath(path))[0]
    named = first.lower().endswith((*_SUFFIXES, *_MAIN_FILES)) or is_tfrecord(first)
    kind = _by_content(first)  # a .ped without a .map is a pedigree, and so a table
    return (
        named or os.path.isdir(first + UNFINISHED) or kind not in (None, PED) or map_beside(first) is not None
    )


def find_files(paths: StrPath | Iterable[StrPath], options: ReadOptions) -> list[tuple[str, Format]]:
    """Each file with its format. A pattern, or the prefix of a PLINK file set, stands for its files."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = [name for path in given for name in expanded(os.fspath(path)) if not name.endswith(HEADER_SUFFIX)]
    if not names:
        raise InputError(f"No genotype file was given. Give {KNOWN}.")
    seen = set()
    for name in names:
        if os.path.realpath(name) in seen:
            raise InputError(f"{name}: the file is given twice. Give it once.")
        seen.add(os.path.realpath(name))
    return [(name, _format_of(name, options)) for name in _with_whole_sets(names)]


def expanded(path: str) -> list[str]:
    """The files that a pattern or the prefix of a PLINK file set stands for, or else the path itself."""
    if os.path.exists(path) or is_tfrecord(path):
        return [path]
    sets = [path + suffix for suffix in (".pgen", ".bed", ".ped") if os.path.isfile(path + suffix)]
    return sets[:1] or sorted(glob.glob(path)) or [path]


def _with_whole_sets(names: list[str]) -> list[str]:
    """Name all the shards of a set as `name@N` again: their records may have been shared out in turn."""
    sets = [
        _SHARD.sub(lambda found: f"@{int(found[1])}", name) if is_tfrecord(name) else name for name in names
    ]
    whole = {name for name in set(sets) - set(names) if set(shard_names(name)) <= set(names)}
    return list(
        dict.fromkeys(both if both in whole else name for name, both in zip(names, sets, strict=True))
    )


def _format_of(path: str, options: ReadOptions) -> Format:
    if os.path.isdir(path) and Path(path).suffix == UNFINISHED:
        raise InputError(f"{path}: {_NOT_FINISHED}")
    found = _by_content(path)
    if options.map is not None and found in (None, HAPMAP) and os.path.isfile(path) and os.path.getsize(path):
        return MATRIX
    if found:
        return found
    if is_tfrecord(path):
        return TFRECORDS
    if os.path.isfile(path) and os.path.getsize(path) and path.lower().endswith(VCF.suffixes):
        return VCF  # whose reader says what is wrong with it
    if os.path.isfile(path) and _is_hapmap_inside(path, options.sheet):
        return HAPMAP
    raise InputError(f"{path}: {_fault(path)}")


def _is_hapmap_inside(path: str, sheet: str | None) -> bool:
    """A workbook, a Parquet file or an archive must be opened to be told."""
    head = b""
    with suppress(OSError), open(path, "rb") as file:
        head = file.read(16)
        if not (is_parquet(head) or is_workbook(head, file) or compression_of(head) not in (None, "gzip")):
            return False
    with muted():
        if not head:
            return False
        part = find_parts(path, None, sheet)[1][0]
        text = " ".join(part.schema().names) if isinstance(part, ArrowPart) else read_head(part).text
    return HAPMAP.recognises("", text[:_HEAD_BYTES].encode())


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
    if suffix == ".map":
        return (
            "give only the .ped file. Weald finds this one beside it. The map of a matrix goes after --map."
        )
    if suffix in _SUFFIXES:
        note = " (A BED file of intervals holds no genotypes.)" if suffix == ".bed" else ""
        return f"it does not start as a {suffix} file of genotypes does, so it may be damaged.{note}"
    return f"not a genotype file. Give {KNOWN}."


def _by_content(path: str) -> Format | None:
    head = _head(path)
    return next((kind for kind in FORMATS if kind.recognises(path, head)), None)


def _head(path: str) -> bytes:
    """The first bytes, after any gzip or zlib compression."""
    head = b""
    with suppress(OSError, zlib.error):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                head = file.read(_HEAD_BYTES)
            head = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(head, _HEAD_BYTES) or head
    return head
