"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from weald._errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def staged(folder: StrPath) -> Iterator[Callable[[str], Path]]:
    """Yield a function from a file's name in `folder` to a temporary path to write it at.

    The files move into place together when the block ends well, and vanish otherwise. Entering
    proves that the folder can be written, so enter before long work.
    """
    try:
        stage = Path(tempfile.mkdtemp(prefix=".weald-", dir=folder))
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}). Create the folder, or choose another."
        ) from None
    try:
        yield stage.joinpath
        written = sorted(stage.iterdir())
        for path in written:
            if Path(folder, path.name).is_dir():
                raise InputError(f"{Path(folder, path.name)}: a folder has that name. Choose another.")
            with path.open("rb") as file:
                os.fsync(file.fileno())
        try:
            _move(stage, folder)
        except KeyboardInterrupt:  # stopping here would mix new files with old
            _move(stage, folder)
            raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _move(stage: Path, folder: StrPath) -> None:
    for path in sorted(stage.iterdir()):
        path.replace(Path(folder, path.name))


@contextmanager
def whole(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, with the same name, that becomes `path` when the block ends well."""
    with staged(Path(path).parent) as place:
        yield place(Path(path).name)
