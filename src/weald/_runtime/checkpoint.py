"""Finished work, kept on disk so that an interrupted run can go on.

A checkpoint is a folder of numbered parts. Each is written once, whole or not at all, and holds only
what was finished since the part before, so saving costs no more late in a run than early.
"""

import hashlib
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from weald import _archive
from weald._earlier import move_aside, new_folder
from weald._errors import InputError, RunError
from weald._files import StrPath
from weald._log import log
from weald._version import __version__

Arrays = Mapping[str, np.ndarray]
VERSION = 1
SECONDS_BETWEEN_SAVES = 2.0
WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time
LONGEST_WAIT = 15.0  # unless it would then come less often than this
_START_AFRESH = "Leave out --resume to start afresh."


class Checkpoint:
    """Named lists of arrays that only grow. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None, resume: bool) -> None:
        self.folder, self._resume = folder, resume
        self._identity: dict[str, Any] = {}
        self._loaded: list[tuple[str, Arrays]] = []
        self._pending: list[tuple[str, Arrays]] = []
        self._due, self._is_in_use = 0.0, False
        self.parts = 0
        """How many parts on disk belong to this run."""

    def open(self, identity: Mapping[str, Any]) -> None:
        """Begin, given all that decides the trees, as JSON values under names that a user would know."""
        self._identity = dict(identity)
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        found = self._on_disk()
        if self._resume and found:
            self._load(found)
        elif self._resume:
            log.info("There is no checkpoint at %s, so the run starts from the beginning.", self.folder)
        elif found:
            log.warning(
                "This run starts afresh, and will move the checkpoint %s aside. --resume goes on from it.",
                self.folder,
            )

    def saved_identity(self) -> Mapping[str, Any] | None:
        """That of the run which --resume would go on from. It can be asked before `open`."""
        found = self._on_disk() if self._resume else []
        return _read(found[0])[0]["identity"] if found else None

    @property
    def can_resume(self) -> bool:
        """Whether there are parts to go on from, counting those that --resume has yet to read."""
        return bool(self.parts or (self._resume and self._on_disk()))

    def saved(self, name: str) -> list[Arrays]:
        """What the interrupted run added under `name`, in order."""
        found = [arrays for saved_as, arrays in self._loaded if saved_as == name]
        self._is_in_use |= bool(found)
        return found

    def add(self, name: str, arrays: Arrays) -> None:
        if self.folder is not None:
            self._pending.append((name, arrays))
            if time.monotonic() >= self._due:
                self.save()

    def section(self, prefix: str) -> "Checkpoint":
        """The same checkpoint, with a prefix on its names."""
        return _Section(self, prefix)

    def after_round(self, seconds: float) -> None:
        """Results come in bursts. After a long round, the end of its burst must not wait for the next."""
        if seconds >= SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self.folder is None or not self._pending:
            return
        start = time.monotonic()
        self._claim()
        self.folder.mkdir(exist_ok=True)
        names = [name for name, _ in self._pending]
        meta = {"release": __version__, "identity": self._identity, "names": names}
        arrays = {f"{i}.{key}": a for i, (_, added) in enumerate(self._pending) for key, a in added.items()}
        # Until the part is counted, an interrupt makes the next save write the same part again.
        _archive.save(self.folder / _part_name(self.parts), "checkpoint", VERSION, meta, arrays)
        self.parts, self._pending = self.parts + 1, []
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN_SAVES, min(WORK_PER_SAVE * (now - start), LONGEST_WAIT))

    def remove(self) -> None:
        """Delete the parts, last first, so that a kill leaves a shorter checkpoint and not a broken one."""
        if self.folder is None or not self.folder.is_dir():
            return
        self._claim()
        for path in reversed(self._on_disk()):
            path.unlink()
        for unfinished in self.folder.glob(".weald-*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        with suppress(OSError):  # it holds files that are not ours
            self.folder.rmdir()

    def _claim(self) -> None:
        """Move aside the parts that are another run's: this one has neither written nor used them."""
        assert self.folder is not None
        if not self._is_in_use and (self._on_disk() or self.folder.is_file()):
            prefix = self.folder.with_suffix("")
            folder = new_folder(prefix, "unfinished")
            move_aside(prefix, [self.folder.name], folder, "an unfinished run")
            log.info("To go on with that run, give it --resume --out %s.", folder / prefix.name)
            self.parts = 0
        self._is_in_use = True

    def _on_disk(self) -> list[Path]:
        return sorted(self.folder.glob("part-" + "[0-9]" * 7)) if self.folder else []

    def _load(self, paths: list[Path]) -> None:
        releases = set()
        for number, path in enumerate(paths):
            if path.name != _part_name(number):
                raise InputError(f"{self.folder}: {_part_name(number)} is missing. {_START_AFRESH}")
            meta, arrays = _read(path)
            self._compare(meta["identity"])
            releases.add(meta["release"])
            added: list[dict[str, np.ndarray]] = [{} for _ in meta["names"]]
            for key, array in arrays.items():
                index, _, name = key.partition(".")
                added[int(index)][name] = array
            self._loaded += zip(meta["names"], added, strict=True)
        self.parts = len(paths)
        log.info("Resuming from %s.", self.folder)
        if others := sorted(releases - {__version__}):
            log.warning(
                "Weald %s wrote the checkpoint, and this is %s. Its finished trees are kept and the rest "
                "are grown now, so the forest may differ from one that either release grows alone.",
                " and ".join(others),
                __version__,
            )

    def _compare(self, saved: Mapping[str, Any]) -> None:
        changes = [
            f"{name} ({value} then, {self._identity.get(name)} now)" if name.startswith("--") else name
            for name, value in saved.items()
            if self._identity.get(name) != value
        ]
        if changes:
            raise InputError(
                f"{self.folder}: the checkpoint is from another run, which differed in {', '.join(changes)}. "
                f"Repeat that run's command with --resume. {_START_AFRESH}"
            )


class _Section(Checkpoint):
    def __init__(self, whole: Checkpoint, prefix: str) -> None:
        super().__init__(whole.folder, False)
        self._whole, self._prefix = whole, prefix

    def saved(self, name: str) -> list[Arrays]:
        return self._whole.saved(self._prefix + name)

    def add(self, name: str, arrays: Arrays) -> None:
        self._whole.add(self._prefix + name, arrays)

    def save(self) -> None:
        self._whole.save()


@contextmanager
def open_checkpoint(out: StrPath | None, resume: bool) -> Iterator[Checkpoint]:
    """The checkpoint beside the outputs. Write those inside the block: a good end removes it."""
    if resume and out is None:
        raise InputError("resume needs `out`, the prefix of the interrupted run.")
    with saved_if_stopped(out, resume) as checkpoint:
        yield checkpoint
    checkpoint.remove()


@contextmanager
def saved_if_stopped(out: StrPath | None, resume: bool) -> Iterator[Checkpoint]:
    """If the block is stopped, save the checkpoint and say how to go on."""
    checkpoint = Checkpoint(None if out is None else Path(f"{out}.checkpoint"), resume)
    try:
        yield checkpoint
    except (KeyboardInterrupt, OSError, RunError, MemoryError):
        with suppress(OSError, InputError):  # the disk may be what failed; earlier parts stay whole
            checkpoint.save()
        if checkpoint.can_resume:
            log.warning("Stopped. The finished work is in %s: to go on, add --resume.", checkpoint.folder)
        elif checkpoint.folder is not None:
            log.warning("Stopped with no trees saved. Run the command again, with or without --resume.")
        raise


def fingerprint(*arrays: np.ndarray) -> str:
    """A hash, for the identity of a checkpoint."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ravel(array).view(np.uint8).data)
    return digest.hexdigest()


def _read(path: Path) -> tuple[Any, Arrays]:
    try:
        return _archive.load(path, "checkpoint", VERSION)[1:]
    except InputError as error:
        raise InputError(f"{error} {_START_AFRESH}") from None


def _part_name(number: int) -> str:
    return f"part-{number:07d}"
