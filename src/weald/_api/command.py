"""What every command that writes files does first: check its outputs, start its log, and take resources."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any

import pyarrow as pa

from weald._api.keywords import Keywords
from weald._errors import flag
from weald._files import StrPath
from weald._log import log, recorded_log
from weald._memory import format_size
from weald._runtime.outputs import check_outputs
from weald._runtime.resources import Limits, Resources, open_resources, scratch_folder
from weald._version import __version__

_REPORTED = {"importance.tsv": "fit", "assoc.tsv": "assoc", "pairs.tsv": "pairs"}


@contextmanager
def open_command(
    command: str, inputs: Any, keywords: Keywords, out: StrPath | None, suffixes: Sequence[str]
) -> Iterator[tuple[Resources, list[str]]]:
    """Give the resources, and the lines of the log, which grow until the block ends."""
    if out is not None:
        given = [each for x in keywords.given.values() for each in (x if isinstance(x, tuple) else [x])]
        check_outputs(out, suffixes, [*(inputs if isinstance(inputs, list) else []), *given])
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(out))
        resources = stack.enter_context(open_resources(keywords.record(Limits), scratch))
        stack.callback(pa.set_cpu_count, pa.cpu_count())
        pa.set_cpu_count(resources.threads)
        lines, started = (
            stack.enter_context(recorded_log()),
            datetime.now().astimezone().isoformat(" ", "seconds"),
        )
        lines += [f"Weald {__version__}", f"Command: {command}", f"In {os.getcwd()}, at {started}"]
        if out is not None and "html" in suffixes:
            _warn_of_other_commands(out, suffixes)
        yield resources, lines


def _warn_of_other_commands(out: StrPath, suffixes: Sequence[str]) -> None:
    for suffix, name in _REPORTED.items():
        if suffix not in suffixes and os.path.exists(f"{out}.{suffix}"):
            log.warning(
                f"{out}.{suffix} is from `weald {name}`. When this run ends, it replaces that one's report "
                "and some of its other files. To keep them, stop it and change --out."
            )


def shell_command(function: str, inputs: Any, keywords: Keywords, out: StrPath | None) -> str:
    """The shell command that does what this call does. Capitals stand for data that was in memory."""
    words = ["weald", function, *map(str, inputs if isinstance(inputs, list) else ["INPUT"])]
    for name, value in keywords.given.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif isinstance(value, tuple) and name in ("pheno_name", "times"):
            words += [flag(name), ",".join(map(str, value))]
        elif isinstance(value, tuple):
            words += [word for item in value for word in (flag(name), str(item))]
        elif name == "memory" and not isinstance(value, str):
            words += [flag(name), format_size(value)]
        elif name != "engine":
            is_data = name in ("pheno", "covar") and not isinstance(value, str | os.PathLike)
            words += [flag(name), "FILE" if is_data else str(value)]
    return shlex.join([*words, "--out", str(out or "PREFIX")])
