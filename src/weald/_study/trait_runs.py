"""A run's traits, one or several. Each has its own outputs and log, and one's failure spares the rest."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genetics.genes import Genes
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._log import log, only_warnings
from weald._runtime.resources import Limits, Resources
from weald._tasks import Task
from weald._version import __version__

_FREE = (*(each.name for each in fields(Limits)), "resume")  # these change no result
_MOST_SHOWN = 3  # with more traits, the terminal has a line for each, and their logs have the rest
_FILES = ("genes", "kinship", "anno_file", "set_list", "mask_def", "signals")


@dataclass
class TraitRun:
    """One trait's share of a run. `lines` are its own in the log.

    It ends with a `summary` or an `error`. It has no cohort if it failed early, or was finished already.
    Its `digest` is of all that decides its results.
    """

    name: str | None
    prefix: StrPath | None
    resources: Resources
    genes: Genes | None
    lines: list[str] = field(default_factory=list)
    summary: Mapping[str, Any] | None = None
    error: str | None = None
    digest: str = ""
    cohort: Cohort = field(init=False)
    notes: Notes = field(init=False)

    @property
    def rows(self) -> np.ndarray:
        """Its samples, among all that pass the filters."""
        assert self.cohort.background is not None
        return self.cohort.background.rows

    def forget(self) -> None:
        """Free what a finished trait no longer needs."""
        for name in ("cohort", "notes"):
            vars(self).pop(name, None)


class TraitRuns:
    """`names` is None for a single trait, whose files have the prefix `out` itself.

    `settings` has every keyword's value, and `lines` the log so far. `main` is the main table's suffix.
    """

    def __init__(
        self,
        names: Sequence[str] | None,
        settings: Mapping[str, Any],
        out: StrPath | None,
        main: str,
        resources: Resources,
        lines: list[str],
    ) -> None:
        self.names, self.settings, self.out, self._main = names, settings, out, main
        self.resources, self.lines, self.resume = resources, lines, settings.get("resume", False)
        if self.resume and out is None:
            raise InputError("resume needs `out`, the prefix of the interrupted run.")
        self.prefixes = [out] if names is None else [out and f"{out}.{own}" for own in file_names(names)]
        self.is_brief = len(names or ()) > _MOST_SHOWN
        self.all: list[TraitRun] = []
        self._current: TraitRun | None = None

    def started(self, genes: Genes | None) -> Iterator[TraitRun]:
        names: Sequence[str | None] = [None] if self.names is None else self.names
        for name, prefix in zip(names, self.prefixes, strict=True):
            own = replace(self.resources, seconds=defaultdict(float))
            self.all.append(run := TraitRun(name, prefix, own, genes))
            yield run

    @contextmanager
    def working_on(self, run: TraitRun) -> Iterator[None]:
        """Among several traits, what is logged in the block is this one's, and bad input fails only it."""
        if self.names is None or self._current is run:
            yield
            return
        self._current, shared = run, len(self.lines)
        self.lines += run.lines
        try:
            with only_warnings(repr(run.name) if self.is_brief else None):
                if not run.lines:
                    log.info(
                        "\nTrait %d of %d: %r.", self.names.index(run.name) + 1, len(self.names), run.name
                    )
                yield
        except InputError as error:
            log.warning("%r was left out. %s", run.name, error)
            run.error = str(error)
        finally:
            run.lines, self._current = self.lines[shared:], None
            del self.lines[shared:]

    def settings_of(self, run: TraitRun, trait: str, task: Task) -> dict[str, Any]:
        """Those that would study this trait alone."""
        if self.settings.get("sumstats") and task.classes > 2:
            raise InputError(
                f"--sumstats needs one effect for each variant, and {trait!r} has "
                f"{task.classes} classes. Leave it out, or compare two of the classes."
            )
        return dict(self.settings) | (
            {} if run.name is None else {"pheno_name": run.name, "all_traits": False}
        )

    def is_finished(self, run: TraitRun, data: Any) -> bool:
        """Whether a resumed run finds this trait's results written. `data` stands for what it is studied on.

        The other files count by size and time.
        """
        settings = {key: x for key, x in run.notes.settings.items() if key not in _FREE}
        paths = [path for name in _FILES if os.path.isfile(path := settings.get(name) or "")]
        parts = [__version__, settings, data, list(map(file_stamp, paths))]
        run.digest = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        if run.name is None:
            return False
        run.notes.details["run_digest"] = run.digest
        earlier = _written(f"{run.prefix}.summary.json") if self.resume else {}
        if earlier.get("run_digest") == run.digest and Path(f"{run.prefix}.{self._main}").exists():
            log.info("It is finished already.")
            run.summary = earlier
        return run.summary is not None

    def raise_failures(self, even_of_some: bool) -> None:
        """An error if all traits failed, or `even_of_some`."""
        failed = [run for run in self.all if run.error is not None]
        if failed and (even_of_some or len(failed) == len(self.all)):
            raise InputError(
                f"{len(failed)} of the {len(self.all)} traits failed: "
                f"{a_few(str(run.name) for run in failed)}. "
                f"{'The others are written. ' * (len(failed) < len(self.all))}The first cause: "
                f"{failed[0].error}"
            )


def file_stamp(path: StrPath) -> tuple[int, int]:
    found = os.stat(path)
    return found.st_size, found.st_mtime_ns


def _written(path: str) -> dict[str, Any]:
    try:
        summary = json.loads(Path(path).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}


def file_names(names: Sequence[str]) -> list[str]:
    """Safe in a file's name, and distinct even where letter case is not."""
    parts: dict[str, str] = {}
    for name in names:
        part = stem = re.sub(r"[^\w.+-]+", "_", name)[:60]
        number = 1
        while part.casefold() in parts:
            number += 1
            part = f"{stem}_{number}"
        parts[part.casefold()] = part
    return list(parts.values())
