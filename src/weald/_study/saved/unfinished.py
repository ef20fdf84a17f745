"""The finished pieces of a long run, from which `--resume` goes on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from weald._errors import RunError
from weald._log import log
from weald._study.trait_runs import TraitRun, TraitRuns

SUFFIX = "unfinished"


@dataclass(frozen=True)
class Unfinished:
    """Each trait's files start with its digest, so runs that differ never touch each other's."""

    folder: Path
    resume: bool

    def path(self, run: TraitRun, piece: str) -> Path:
        self.folder.mkdir(exist_ok=True)
        return self.folder / f"{run.digest[:16]}.{piece}"

    def has(self, run: TraitRun, piece: str) -> bool:
        return self.resume and (self.folder / f"{run.digest[:16]}.{piece}").is_file()

    def clear(self, run: TraitRun) -> None:
        for path in self.folder.glob(f"{run.digest[:16]}.*"):
            path.unlink()


@contextmanager
def kept_if_stopped(runs: TraitRuns) -> Iterator[Unfinished]:
    assert runs.resources.scratch is not None
    folder = runs.resources.scratch / SUFFIX if runs.out is None else Path(f"{runs.out}.{SUFFIX}")
    try:
        yield Unfinished(folder, runs.resume)
    except (KeyboardInterrupt, OSError, RunError, MemoryError):
        if runs.out is not None and (any(folder.glob("*")) or any(run.summary for run in runs.all)):
            log.warning("Stopped. To go on from the work that is finished, add --resume.")
        raise
    finally:
        with suppress(OSError):  # it is not there, or not empty
            folder.rmdir()
