"""Outputs that appear whole or not at all."""

import os
import platform
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from weald._errors import InputError, RunError

StrPath = str | os.PathLike[str]
_DAY = 86_400


@contextmanager
def staged(
    folder: StrPath, make_room: Callable[[Path, Sequence[str]], None] | None = None
) -> Iterator[Callable[[str], Path]]:
    """Yield a function from a file's name in `folder` to a temporary path to write it at.

    The files move into place together when the block ends well, and vanish otherwise. Entering
    proves that the folder can be written, so enter before long work. Just before they move, `make_room`
    is given the temporary folder and the files' names in it.
    """
    try:
        stage, release = hidden_folder(folder)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}). Create the folder, or choose another."
        ) from None
    try:
        yield stage.joinpath
        written = _files_in(stage)
        for name in written:
            if Path(folder, name).is_dir():
                raise InputError(f"{Path(folder, name)}: a folder has that name. Choose another.")
            with (stage / name).open("rb") as file:
                os.fsync(file.fileno())
        if make_room is not None:
            make_room(stage, written)
        try:
            _move(stage, folder)
        except KeyboardInterrupt:  # stopping here would mix new files with old
            _move(stage, folder)
            raise
    except (InputError, RunError, OSError) as error:
        _name_the_target(error, stage.name)
        raise
    finally:
        release()


def _name_the_target(error: Exception, stage: str) -> None:
    """Take the temporary folder out of the paths in a message: the user never sees that folder."""

    def moved(text: Any) -> Any:
        return os.fspath(text).replace(stage + os.sep, "") if isinstance(text, str | Path) else text

    error.args = tuple(map(moved, error.args))
    if isinstance(error, OSError) and error.filename is not None:
        error.filename, error.strerror = moved(error.filename), moved(error.strerror)


def cannot_write(path: StrPath, what: str, error: OSError) -> RunError:
    """For a failure in a temporary folder: it names the nearest folder that the user knows."""
    known = Path(*takewhile(lambda part: ".weald-" not in part, Path(path).parts))
    return RunError(f"{known}: cannot write {what} ({error.strerror or error}).")


def hidden_folder(parent: StrPath) -> tuple[Path, Callable[[], None]]:
    """Make a temporary folder in `parent`, and give it with the function that removes it.

    The folder is locked while it is in use. So one without a lock was left by a process that was
    killed, and is removed now. Some file systems show a lock only on its own machine: the folders of
    other machines therefore get a day.
    """
    prefix = f".weald-{zlib.crc32(platform.node().encode()):08x}-"
    for other in Path(parent).glob(".weald-????????-*"):
        with suppress(OSError):
            if other.name.startswith(prefix) or time.time() - other.stat().st_mtime > _DAY:
                with locked(other, os.O_RDONLY) as is_locked:
                    if is_locked:
                        shutil.rmtree(other, ignore_errors=True)
    stack = ExitStack()
    while True:
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        with suppress(BlockingIOError, FileNotFoundError):  # another process took it for a killed one's
            stack.enter_context(locked(folder, os.O_RDONLY))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            return folder, stack.close


@contextmanager
def locked(path: Path, flags: int = os.O_RDWR | os.O_CREAT) -> Iterator[bool]:
    """Lock a file or a folder until the block or the process ends. Yields False where there are no locks.

    Raises BlockingIOError if another holds the lock, and FileNotFoundError if that one removed the file.
    """
    try:
        import fcntl
    except ImportError:  # as on Windows
        yield False
        return

    handle, is_locked = os.open(path, flags, 0o666), True
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:  # as on some cluster file systems
            is_locked = False
        if not os.path.samestat(os.fstat(handle), os.stat(path)):
            raise FileNotFoundError(path)
        yield is_locked
    finally:
        os.close(handle)


def _files_in(stage: Path) -> list[str]:
    return sorted(str(path.relative_to(stage)) for path in stage.rglob("*") if path.is_file())


def _move(stage: Path, folder: StrPath) -> None:
    for name in _files_in(stage):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(Path(folder, name))


@contextmanager
def whole(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, with the same name, that becomes `path` when the block ends well."""
    with staged(Path(path).parent) as place:
        yield place(Path(path).name)
