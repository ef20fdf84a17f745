"""What every command that writes files does first: check its outputs, start its log, and take resources."""

import numbers
import os
import shlex
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._api.keywords import Keywords
from weald._errors import InputError, flag
from weald._files import StrPath
from weald._frames.storage import is_url
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import expanded
from weald._log import recorded_log
from weald._memory import format_size
from weald._runtime.outputs import Run, check_outputs, checksum, running
from weald._runtime.resources import Limits, Resources, open_resources, scratch_folder
from weald._version import __version__
from weald.records._paths import expand_shards, is_tfrecord

_ONLY_WITH = {
    "means.tsv": ("replicates", "environment"),
    "cv.tsv": ("cv", "cv_by"),
    "ssf.tsv.gz": ("sumstats",),
    "plink.tsv": ("sumstats",),
    "figures/": ("figures",),
}
"""Outputs that are written only if one of these keywords is given, by the start of their suffix."""
_STUDIED = ("pheno", "pedigree", "null")
"""With the inputs, these files say what a run is about. Other files only change how it is studied."""


@contextmanager
def open_command(
    command: str, inputs: Any, keywords: Keywords, out: StrPath | None, suffixes: Sequence[str]
) -> Iterator[tuple[Resources, list[str]]]:
    """Give the resources, and the lines of the log, which grow until the block ends.

    `suffixes` name the outputs, a folder's with a slash at its end. What the block writes through `outputs`,
    with a log among it, then costs no input and no other run's results.
    """
    with ExitStack() as stack:
        stack.callback(running.reset, running.set(_run_of(inputs, keywords)))
        if out is not None:
            check_outputs(out, [*to_be_written(suffixes, keywords), "weald-scratch/"])
        scratch = stack.enter_context(scratch_folder(out))
        resources = stack.enter_context(open_resources(keywords.record(Limits), scratch))
        stack.callback(pa.set_cpu_count, pa.cpu_count())
        pa.set_cpu_count(resources.threads)
        lines, started = (
            stack.enter_context(recorded_log()),
            datetime.now().astimezone().isoformat(" ", "seconds"),
        )
        head = [f"Weald {__version__}", f"Command: {command}", f"In {os.getcwd()}, at {started}"]
        lines += [line.replace("\n", "\\n") for line in head]
        yield resources, lines


def to_be_written(suffixes: Sequence[str], keywords: Keywords) -> list[str]:
    """Those of a command's `suffixes` that these keywords ask for."""
    unasked = tuple(start for start, names in _ONLY_WITH.items() if not keywords.flags_among(names))
    return [suffix for suffix in suffixes if not suffix.startswith(unasked)]


def _run_of(inputs: Any, keywords: Keywords) -> Run:
    given, first = keywords.given, inputs if isinstance(inputs, list) else [inputs]
    others = [each for x in given.values() for each in (x if isinstance(x, tuple) else [x])]
    read = tuple(os.path.abspath(path) for each in (*first, *others) for path in _files_of(each))
    studied = [*first, *(given[name] for name in _STUDIED if name in given)]
    data = zlib.crc32(repr(sorted(mark for each in studied for mark in _marks(each))).encode())
    trait = given.get("pheno_name") or given.get("label") or ""
    return Run(keywords.function, trait if isinstance(trait, str) else ",".join(trait), f"{data:08x}", read)


def _files_of(value: Any) -> list[str]:
    """The local files that a keyword's value stands for, which for most values is none."""
    if isinstance(value, Genotypes):
        return list(value.files)
    if not isinstance(value, str | os.PathLike):
        return []
    paths = expanded(os.fspath(value).removeprefix("file://"))
    paths += [shard for path in paths if not os.path.exists(path) for shard in _shards(path)]
    return [path for path in paths if os.path.exists(path)]


def _shards(pattern: str) -> list[str]:
    try:
        return expand_shards(pattern) if is_tfrecord(pattern) else []
    except InputError:  # which its reader will raise
        return []


def _marks(value: Any) -> list[str]:
    """Text that changes with the data. A pipe cannot be read twice, so no run repeats one that read it."""
    if not isinstance(value, str | os.PathLike):
        return [repr(value)]
    with suppress(OSError):
        paths = map(Path, _files_of(value))
        files = [each for path in paths for each in (sorted(path.iterdir())[:8] if path.is_dir() else [path])]
        if marks := [checksum(path) for path in files if path.is_file()]:
            return marks
    return [str(value) if is_url(str(value)) else os.urandom(8).hex()]


def shell_command(function: str, inputs: Any, keywords: Keywords, out: StrPath | None) -> str:
    """The shell command that does what this call does. Capitals stand for data that was in memory."""
    words = ["weald", function, *map(str, inputs if isinstance(inputs, list) else ["INPUT"])]
    for name, value in keywords.given.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif isinstance(value, tuple) and name in ("pheno_name", "times", "aaf_bins"):
            words += [flag(name), ",".join(map(str, value))]
        elif isinstance(value, tuple):
            words += [word for item in value for word in (flag(name), str(item))]
        elif name == "memory" and not isinstance(value, str):
            words += [flag(name), format_size(value)]
        elif name != "engine":
            is_data = not isinstance(value, str | os.PathLike | numbers.Real)
            words += [
                flag(name),
                "FILE" if is_data else os.fspath(value) if isinstance(value, os.PathLike) else str(value),
            ]
    return shlex.join([*words, "--out", str(out or "PREFIX")])
