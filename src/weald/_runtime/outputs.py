"""A command's output files. They appear together, and never at the cost of an input or of other results.

A run's log has one line that says what the run was, and gives a checksum of each file that it wrote. By
that line a later run knows the files that it merely repeats. It moves any others aside.
"""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from weald._earlier import earlier_folder, move_aside, new_folder
from weald._errors import InputError, RunError
from weald._files import StrPath, staged
from weald._log import printable

_RECORD = b"Files: "
_PLACE_IN_LOG = 3  # after the version, the command and the start
_PIECES, _PIECE = 64, 1 << 16


@dataclass(frozen=True)
class Run:
    """What a command is doing. Two runs that are equal, but for `inputs`, repeat each other.

    `trait` is the name that the user gave, if any, and `data` a checksum of the genotypes and traits.
    `inputs` are all the files that it reads.
    """

    command: str = ""
    trait: str = ""
    data: str = ""
    inputs: tuple[str, ...] = field(default=(), compare=False)

    def reads(self, path: StrPath) -> str | None:
        """The input that is at `path`, under whatever name, or lies in the folder of that name."""
        for name in self.inputs if os.path.exists(path) else ():
            real = Path(os.path.realpath(name))
            with suppress(OSError):
                if any(os.path.samefile(path, each) for each in (real, *real.parents)):
                    return name
        return None

    def refuse_input_at(self, path: StrPath) -> None:
        if (name := self.reads(path)) is not None:
            what = f"the input {os.path.basename(name)} in it" if os.path.isdir(path) else "this input"
            raise InputError(f"{path}: an output would replace {what}. Change --out.")


running: ContextVar[Run | None] = ContextVar("running", default=None)
"""Set while a command runs."""


@contextmanager
def outputs(prefix: StrPath, run: Run | None = None) -> Iterator[Callable[[str], Path]]:
    """Yield a function from a suffix to the path of a file or folder to write. All appear as the block ends.

    The `run` is the one in progress, unless a result is written after its command has ended.
    """
    folder, name = os.path.split(prefix)
    if name in ("", ".", ".."):
        example = os.path.join(prefix, "run")
        raise InputError(f"--out {prefix}: give the start of the files' names, such as {example}.")
    make_room = partial(_make_room, os.fspath(prefix), run or running.get() or Run())
    try:
        with staged(folder or ".", make_room) as place:
            yield lambda suffix: place(f"{name}.{suffix}")
    except OSError as error:
        raise RunError(f"{prefix}: cannot write the outputs ({error.strerror or error}).") from error


def check_outputs(prefix: StrPath, suffixes: Iterable[str]) -> None:
    """Fail now, rather than after the work, if the files cannot be written or would replace an input.

    The suffix of a folder ends with a slash.
    """
    run = running.get() or Run()
    with outputs(prefix) as place:
        for suffix in suffixes:
            is_folder, suffix = suffix.endswith("/"), suffix.rstrip("/")
            path = f"{prefix}.{suffix}"
            try:
                place(suffix).touch()
                place(suffix).unlink()
            except OSError as error:
                raise InputError(f"{path}: cannot be written ({error.strerror}). Change --out.") from None
            if os.path.isdir(path) and not is_folder:
                raise InputError(f"{path}: a folder has that name. Change --out.")
            run.refuse_input_at(path)


def checksum(path: StrPath) -> str:
    """Of a file's size and content. Past 4 MB, of evenly spaced pieces of the content."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        value = zlib.crc32(str(size).encode())
        for start in [*range(0, size, max(_PIECE, size // _PIECES)), max(size - _PIECE, 0)]:
            file.seek(start)
            value = zlib.crc32(file.read(_PIECE), value)
    return f"{value:08x}"


@dataclass(frozen=True)
class _Recorded:
    """An earlier run, and those of its files that are still under the prefix as it wrote them."""

    run: Run
    log: Path
    names: list[str]


def _make_room(prefix: str, run: Run, stage: Path, names: Sequence[str]) -> None:
    """Clear the way for the files `names` in `stage`, and put the record of them in their log.

    What the same command wrote before goes too, even if this run has no such file: it would pass for its own.
    """
    folder, stem = Path(prefix).parent, os.path.basename(prefix) + "."
    run = replace(run, trait=_trait_in(stage, names) or run.trait)
    log = next((name for name in names if name.endswith(".log") and os.sep not in name), None)
    earlier = _recorded(prefix, log) if log else []
    owners = {name: each for each in reversed(earlier) for name in each.names}
    stale = [name for name, each in owners.items() if each.run.command == run.command and name not in names]
    for name in names:
        run.refuse_input_at(folder / name)
    aside: dict[Path | None, list[str]] = defaultdict(list)
    for name in [*_in_the_way(folder, names), *stale]:
        if name not in owners or owners[name].run != run:
            aside[owners[name].log if name in owners else None] += [name] * (not run.reads(folder / name))
    said = [_set_aside(prefix, some, owners.get(some[0])) for some in aside.values() if some]
    for path in (folder / name for name in stale):
        if not run.reads(path):
            path.unlink(missing_ok=True)
            if path.parent != folder:
                with suppress(OSError):  # it has other files
                    path.parent.rmdir()
    if log:
        files = {name.removeprefix(stem): checksum(stage / name) for name in names if name != log}
        record = {"command": run.command, "trait": run.trait, "data": run.data, "checksums": files}
        lines = (stage / log).read_bytes().splitlines(keepends=True)
        lines.insert(_PLACE_IN_LOG, _RECORD + json.dumps(record).encode() + b"\n")
        lines += [f"Warning: {printable(each)}\n".encode("utf-8", "backslashreplace") for each in said]
        (stage / log).write_bytes(b"".join(lines))


def _in_the_way(folder: Path, names: Sequence[str]) -> list[str]:
    """Those that are there already, and any file that has the name of their folder."""
    tops = dict.fromkeys(Path(name).parts[0] for name in names if os.sep in name)
    return [name for name in (*tops, *names) if (folder / name).is_file()]


def _set_aside(prefix: str, names: Sequence[str], owner: _Recorded | None) -> str:
    """A run's files join its log, if that has gone before them."""
    if owner is None:
        return move_aside(prefix, names, new_folder(prefix))
    run, target = owner.run, owner.log.parent
    if any(os.path.lexists(target / name) for name in names):
        target = new_folder(prefix, f"{run.command} {run.trait}")
    whose = f"an earlier `weald {run.command}`" + f" of {run.trait!r}" * bool(run.trait)
    return move_aside(prefix, names, target, whose)


def _trait_in(stage: Path, names: Sequence[str]) -> str | None:
    """As the summary has it: a user may leave the name out, or spell it in another way."""
    summaries = (json.loads((stage / name).read_bytes()) for name in names if name.endswith(".summary.json"))
    return next((str(each["trait"]) for each in summaries if "trait" in each), None)


def _recorded(prefix: str, log: str) -> list[_Recorded]:
    """The run whose log is under the prefix, and then those whose logs were moved aside, the latest first."""
    moved = [each / log for each in earlier_folder(prefix).glob("*") if (each / log).is_file()]
    moved.sort(key=os.path.getmtime, reverse=True)
    folder, stem, found = Path(prefix).parent, os.path.basename(prefix) + ".", []
    checksums: dict[str, str | None] = {}
    for path in (folder / log, *moved):
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError), path.open("rb") as file:
            (line,) = islice(file, _PLACE_IN_LOG, _PLACE_IN_LOG + 1)
            record, names = json.loads(line.removeprefix(_RECORD)), [log] * (path not in moved)
            for suffix, then in record["checksums"].items():
                if (name := stem + suffix) not in checksums:
                    is_there = ".." not in Path(name).parts and (folder / name).is_file()
                    checksums[name] = checksum(folder / name) if is_there else None
                names += [name] * (checksums[name] == then)
            found.append(_Recorded(Run(record["command"], record["trait"], record["data"]), path, names))
    return found
