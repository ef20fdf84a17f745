"""What a path names: a local file, a set of shards, a TFRecord or a native file."""

import glob
import os
import re
from collections import Counter
from pathlib import Path

from weald._errors import InputError
from weald._files import StrPath
from weald._log import log

HEADER_SUFFIX = ".header.json"
MAX_SHARDS = 100_000
NATIVE_SUFFIX = re.compile(
    r"\.(g?vcf|bcf|sam|bam|cram|fa|fna|faa|fas|fasta|fq|fastq|bed|bedgraph|bg|bdg|gff|gff3|gtf)(\.b?gz)?$",
    re.IGNORECASE,
)
_SHARD_SET = re.compile(r"(.*)@([0-9]{1,12})(\.[^@]*)?")
_SHARD = re.compile(r"-([0-9]{5,})-of-([0-9]{5,})(?=\.|$)")


def is_tfrecord(path: StrPath) -> bool:
    """Whether the file's own name holds `.tfrecord`, and does not end as a native format's does."""
    if not os.path.exists(path) and (found := _matches(os.fspath(path))):
        path = found[0]
    name = Path(path).name
    return ".tfrecord" in name.lower() and not NATIVE_SUFFIX.search(name)


def format_suffix(path: StrPath) -> str:
    """The suffix that names a native format, in lower case and whatever the compression, or else ''."""
    match = NATIVE_SUFFIX.search(Path(path).name)
    return match[1].lower() if match else ""


def local_file(path: StrPath) -> str:
    """Check that `path` is a readable file, and spell it so that htslib cannot take it for a URL."""
    if not os.path.exists(path) and "://" in os.fspath(path):
        raise InputError(f"{path}: records are read from local files only. Download the file first.")
    if "##idx##" in os.fspath(path):
        raise InputError(f"{path}: htslib gives '##idx##' in a name a meaning of its own. Rename the file.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: this is a folder or a pipe. Give the name of a file.")
    try:
        open(path, "rb").close()
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}). Check the name.") from None
    return os.fspath(Path(path).absolute())


def shard_names(path: StrPath) -> list[str]:
    """The files that `name@N[.ext]` stands for. Any other name stands for itself."""
    folder, name = os.path.split(os.fspath(path))
    match = _SHARD_SET.fullmatch(name)
    if not match:
        return [os.fspath(path)]
    stem, count, suffix = match[1], int(match[2]), match[3] or ""
    if not 1 <= count <= MAX_SHARDS:
        raise InputError(f"{path}: the number of shards after '@' must be from 1 to {MAX_SHARDS:,}.")
    return [os.path.join(folder, f"{stem}-{index:05}-of-{count:05}{suffix}") for index in range(count)]


def expand_shards(pattern: StrPath) -> list[str]:
    """The files of a comma-separated list of names, globs and `name@N`, sorted, each once.

    A name that exists is taken literally, whatever characters it holds.
    """
    pattern = os.fspath(pattern)
    if os.path.exists(shard_names(pattern)[0]) and not os.path.exists(pattern):
        return shard_names(pattern)
    if os.path.exists(pattern):
        return [pattern]
    if "," in pattern.strip(","):
        return sorted({name for item in pattern.split(",") if item for name in expand_shards(item.strip())})
    if glob.escape(pattern) == pattern:
        return shard_names(pattern)
    found = _matches(pattern)
    if not found:
        raise InputError(f"{pattern}: no file matches this pattern. Check the name.")
    return found


def _matches(pattern: str) -> list[str]:
    return sorted(name for name in glob.glob(pattern) if not name.endswith(HEADER_SUFFIX))


def warn_of_missing_shards(pattern: StrPath, shards: list[str]) -> None:
    """A glob finds only what is there, but the shards' names say how many there should be."""
    named = ((_set_place(shard)[0], _SHARD.search(os.path.basename(shard))) for shard in shards)
    for (_, expected), found in Counter((place, int(match[2])) for place, match in named if match).items():
        if found < expected and shards != [os.fspath(pattern)]:
            log.warning(f"{pattern} gives only {found} of the {expected} shards of a set.")


def sidecar_of(path: StrPath) -> str:
    """Where a writer of `path`, which may be `name@N`, keeps the header."""
    names = shard_names(path)
    return names[0] + HEADER_SUFFIX if names == [os.fspath(path)] else _set_place(names[0])[0]


def header_place(shard: str) -> tuple[str, int]:
    """Where the header of a TFRecord file's set of shards is kept, and the file's number in that set."""
    return (shard + HEADER_SUFFIX, 0) if os.path.exists(shard + HEADER_SUFFIX) else _set_place(shard)


def _set_place(shard: str) -> tuple[str, int]:
    folder, name = os.path.split(shard)
    match = _SHARD.search(name)
    if not match:
        return shard + HEADER_SUFFIX, 0
    whole_set = f"{name[: match.start()]}@{int(match[2])}{name[match.end() :]}"
    return os.path.join(folder, whole_set + HEADER_SUFFIX), int(match[1])
