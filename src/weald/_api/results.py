"""What the results with a report share: a summary, and the writing of their files."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar

import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._inputs import assembly
from weald._inputs.notes import Notes
from weald._log import log, write_log
from weald._report import next_steps
from weald._report.page import write_report
from weald._report.summary import write_summary
from weald._report.sumstats import write_sumstats
from weald._report.terminal import terminal_summary
from weald._runtime.outputs import Run, outputs, running
from weald._study.findings import Findings

FIGURE_KINDS = ("svg", "pdf", "png")
REPORT_SUFFIXES = ("summary.json", "html", "log", "figures/")
Place = Callable[[str], Path]


class _Summarized(Protocol):
    @property
    def notes(self) -> Notes: ...

    def summary(self) -> dict[str, Any]: ...


Found = TypeVar("Found", bound=_Summarized)


@dataclass(frozen=True, kw_only=True)
class ExtraFiles:
    """Each field is a flag."""

    sumstats: bool = False
    assembly: str | None = None
    figures: Literal["svg", "pdf", "png"] | None = None

    def __post_init__(self) -> None:
        if self.figures not in (None, *FIGURE_KINDS):
            raise InputError(f"--figures is one of {', '.join(FIGURE_KINDS)}, not {self.figures!r}.")
        if not isinstance(self.assembly, str | None):
            raise InputError(f"--assembly is a name such as GRCh38, not {self.assembly!r}.")


@dataclass(repr=False, eq=False)
class Reported(Generic[Found]):
    """A result with a report."""

    _findings: Found
    _extra: ExtraFiles
    _seconds: dict[str, float] = field(default_factory=dict, init=False)
    _log: list[str] = field(default_factory=list, init=False)
    _report_seconds: float = field(default=0.0, init=False)
    _run: Run | None = field(default_factory=running.get, init=False)
    _MAIN: ClassVar[str]
    _TIMED: ClassVar[tuple[str, ...]] = ("read", "report")

    @property
    def summary(self) -> dict[str, Any]:
        """The settings, the main figures, any warnings, and the times."""
        seconds = dict.fromkeys(self._TIMED, 0.0) | self._seconds
        seconds["report"] += self._report_seconds
        return self._findings.summary() | {"seconds": {step: round(s, 4) for step, s in seconds.items()}}

    def write(self, prefix: StrPath) -> None:
        """Write the tables, `PREFIX.html` and the rest. They appear together or not at all."""
        with outputs(prefix, self._run) as place:
            self._write_tables(place)
            if self._findings.notes.means is not None:
                write_tsv(place("means.tsv"), self._findings.notes.means)
            start, kind = time.perf_counter(), self._extra.figures
            self._write_report(place("html"), kind and (place("figures"), kind))
            self._report_seconds = time.perf_counter() - start
            write_summary(place("summary.json"), self.summary)
            write_log(place("log"), self._log)

    def _write_tables(self, place: Place) -> None:
        raise NotImplementedError

    def _write_report(self, path: Path, figures: tuple[Path, str] | None) -> None:
        raise NotImplementedError

    def _next_steps(self, out: StrPath) -> list[str]:
        raise NotImplementedError

    def _finish(
        self,
        command: str,
        out: StrPath | None,
        seconds: Mapping[str, float],
        lines: list[str],
        is_last: bool = True,
    ) -> None:
        """Log the warnings, write the files, and end with the summary and, if it `is_last`, the next step."""
        self._findings.notes.command = command
        if self._extra.assembly:
            self._findings.notes.details[assembly.KEY] = self._extra.assembly
        for warning in self._findings.notes.warnings:
            log.warning("%s", warning)
        last = repr(self).split("\n")
        self._seconds, self._log = dict(seconds), [*lines, *last]
        if out is not None:
            self.write(out)
            last += ["", f"Wrote {out}.html (the report), {out}.{self._MAIN} and the other {out}.* files."]
            last += self._next_steps(out) * is_last
        log.info("\n".join(["", *last]))


class StudyResult(Reported[Findings]):
    _TIMED = ("read", "grow", "loci", "report")

    @property
    def loci(self) -> pa.Table | None:
        """A row for each independent signal and then, of a fit, the forest's other loci. None for a table."""
        return self._findings.loci

    @property
    def sets(self) -> pa.Table | None:
        """The variants of each signal's credible set. None where nothing was tested."""
        return self._findings.sets

    @property
    def means(self) -> pa.Table | None:
        """Each line's mean and number of records, if the traits came from a trial sheet."""
        return self._findings.notes.means

    def _write_tables(self, place: Place) -> None:
        if self.loci is not None:
            write_tsv(place("loci.tsv"), self.loci)
        if self.sets is not None:
            write_tsv(place("sets.tsv"), self.sets)
        if self._extra.sumstats:
            write_sumstats(place, self._findings)

    def _write_report(self, path: Path, figures: tuple[Path, str] | None) -> None:
        write_report(self._findings, path, figures)

    def _next_steps(self, out: StrPath) -> list[str]:
        return next_steps.submit(self._findings) * self._extra.sumstats

    def __repr__(self) -> str:
        return "\n".join(terminal_summary(self._findings))
