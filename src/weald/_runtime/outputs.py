"""A command's output files, and the check that they can be written."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from weald._errors import InputError, RunError
from weald._files import StrPath, staged


@contextmanager
def outputs(prefix: StrPath) -> Iterator[Callable[[str], Path]]:
    """Yield a function from a suffix to the path to write. The files appear together when the block ends."""
    folder, name = os.path.split(prefix)
    if name in ("", ".", ".."):
        example = os.path.join(prefix, "run")
        raise InputError(f"--out {prefix}: give the start of the files' names, such as {example}.")
    try:
        with staged(folder or ".") as place:
            yield lambda suffix: place(f"{name}.{suffix}")
    except OSError as error:
        raise RunError(f"{prefix}: cannot write the outputs ({error.strerror or error}).") from error


def check_outputs(prefix: StrPath, suffixes: Iterable[str], inputs: Iterable[object] = ()) -> None:
    """Fail now, rather than after the work, if the files cannot be written or would replace an input."""
    read = {os.path.realpath(path) for path in inputs if isinstance(path, str | os.PathLike)}
    with outputs(prefix) as place:
        for suffix in suffixes:
            path = f"{prefix}.{suffix}"
            try:
                place(suffix).touch()
                place(suffix).unlink()
            except OSError as error:
                raise InputError(f"{path}: cannot be written ({error.strerror}). Change --out.") from None
            if os.path.isdir(path):
                raise InputError(f"{path}: a folder has that name. Change --out.")
            if os.path.realpath(path) in read:
                raise InputError(f"{path}: an output would replace this input. Change --out.")
