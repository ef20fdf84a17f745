"""Running a study for each of its traits. Several share one reading of the genotypes, and one kinship."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from weald._api.keywords import Keywords, fields_of
from weald._api.results import StudyResult, write_summary
from weald._api.studies import settings_of
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._genetics.linkage import places
from weald._genotypes.source import sample_names
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._inputs.study import StudyInputs
from weald._log import log, write_log
from weald._runtime.checkpoint import Checkpoint, fingerprint, open_checkpoint
from weald._runtime.outputs import check_outputs, outputs
from weald._runtime.resources import Limits, Resources
from weald._study.findings import SUMMARY_VERSION
from weald._version import __version__

Result = TypeVar("Result", bound=StudyResult)
_FIGURES = [
    "task",
    "samples",
    "heritability",
    "heritability_se",
    "lambda_gc",
    "significant_loci",
    "oob_r2",
    "oob_auc",
    "oob_concordance",
    "cv_r",
    "cv_auc",
    "cv_concordance",
]
_FREE = (*fields_of(Limits), "resume")  # these change no result


@dataclass(frozen=True)
class EachTrait(Generic[Result]):
    """`study` gives a trait's result, which is yet to be written. `lines` are the command's log so far."""

    study: Callable[[Cohort, Notes, Resources, Checkpoint], Result]
    keywords: Keywords
    known: Mapping[str, Any]
    suffixes: Sequence[str]
    out: StrPath | None
    command: str
    resources: Resources
    lines: list[str]

    def run(self, inputs: StudyInputs, from_shell: bool) -> Result | dict[str, Result]:
        """A command `from_shell` keeps no results, and ends in an error if any trait was refused."""
        if (names := inputs.several_traits(self.keywords.given.get("all_traits", False))) is not None:
            return self._several(inputs, names, from_shell)
        with open_checkpoint(self.out, self._resumes) as checkpoint:
            with self.resources.timed("read"):
                cohort, notes = inputs.cohort()
            notes.settings = settings_of(self.keywords, self.known)
            return self._finished(self.study(cohort, notes, self.resources, checkpoint), self.out)

    @property
    def _resumes(self) -> bool:
        return self.keywords.given.get("resume", False)

    def _finished(self, result: Result, prefix: StrPath | None) -> Result:
        result._log = self.lines
        result._finish(self.command, prefix)
        return result

    def _several(self, inputs: StudyInputs, names: list[str], from_shell: bool) -> dict[str, Result]:
        if self._resumes and self.out is None:
            raise InputError("resume needs `out`, the prefix of the interrupted run.")
        parts, rows = _file_names(names), []
        results: dict[str, Result] = {}
        prefixes = [None if self.out is None else f"{self.out}.{part}" for part in parts]
        for each in filter(None, prefixes):
            check_outputs(each, self.suffixes, self.keywords.given.values())
        if self.out is not None:
            check_outputs(self.out, ["traits.tsv"], self.keywords.given.values())
        _ = inputs.genotypes  # an error in these is no trait's own
        common = len(self.lines)
        for number, (name, prefix) in enumerate(zip(names, prefixes, strict=True), 1):
            log.info("\nTrait %d of %d: %r.", number, len(names), name)
            try:
                result, summary = self._one(inputs, name, prefix)
                rows.append(_row(name, summary, "done"))
                results |= {} if from_shell or result is None else {name: result}
            except InputError as error:
                log.warning("%r was left out. %s", name, error)
                rows.append(_row(name, {"error": str(error)}, "failed"))
            del self.lines[common:]
        failed = [row for row in rows if row["status"] == "failed"]
        if self.out is not None:
            self._write(rows, parts)
            log.info(
                f"\nWrote {self.out}.html, which leads to each trait's report, and {self.out}.traits.tsv."
            )
        if failed and (from_shell or len(failed) == len(rows)):
            raise InputError(
                f"{len(failed)} of the {len(rows)} traits failed: {a_few(row['trait'] for row in failed)}. "
                f"{'The others are written. ' * (len(failed) < len(rows))}The first cause: "
                f"{failed[0]['error']}"
            )
        return results

    def _one(
        self, inputs: StudyInputs, name: str, prefix: str | None
    ) -> tuple[Result | None, dict[str, Any]]:
        """No result if --resume finds it written already, from the same data and settings."""
        resources = replace(self.resources, seconds=defaultdict(float))
        with resources.timed("read"):
            cohort, notes = inputs.cohort(name)
        notes.settings = settings_of(self.keywords, self.known) | {"pheno_name": name, "all_traits": False}
        decisive = {key: x for key, x in notes.settings.items() if key not in _FREE}
        notes.details["run_digest"] = digest = _digest(cohort, decisive)
        earlier = _written(f"{prefix}.summary.json") if self._resumes else {}
        if earlier.get("run_digest") == digest and Path(f"{prefix}.{self.suffixes[0]}").exists():
            log.info("It is finished already.")
            return None, earlier
        with open_checkpoint(prefix, self._resumes) as checkpoint:
            result = self._finished(self.study(cohort, notes, resources, checkpoint), prefix)
        return result, result.summary

    def _write(self, rows: list[dict[str, Any]], parts: list[str]) -> None:
        from weald._report.traits import write_index

        assert self.out is not None
        always = ("trait", "status", "task", "samples", "error")
        shown = [key for key in rows[0] if key in always or any(row[key] is not None for row in rows)]
        table = pa.Table.from_pylist(rows).select(shown)
        table = table.cast(
            pa.schema((f.name, pa.string() if f.type == pa.null() else f.type) for f in table.schema)
        )
        summary = {"format": SUMMARY_VERSION, "version": __version__, "traits": table.to_pylist()}
        with outputs(self.out) as place:
            write_tsv(place("traits.tsv"), table)
            pages = [f"{Path(self.out).name}.{part}.html" for part in parts]
            write_index(place("html"), table.to_pylist(), pages, self.command)
            write_summary(place("summary.json"), settings_of(self.keywords, self.known) | summary)
            ends = [f"{row['trait']}: {row['status']}. {row['error'] or ''}".strip() for row in rows]
            write_log(place("log"), [*self.lines, *ends])


def _digest(cohort: Cohort, settings: Mapping[str, Any]) -> str:
    """Of all that decides a trait's results. The files of genes and kinship count by size and time."""
    assert cohort.genotypes is not None and cohort.background is not None
    whole, follow_up = cohort.background.genotypes, cohort.follow_up
    arrays = [cohort.cv_groups, follow_up and follow_up.times, places(cohort.genotypes.variants)]
    files = [os.stat(path) for name in ("genes", "kinship") if os.path.isfile(path := settings[name] or "")]
    parts = [
        [__version__, settings, cohort.fingerprints(0), whole.stats().fingerprint],
        [
            sample_names(cohort.genotypes.samples),
            cohort.task.labels,
            [(f.st_size, f.st_mtime_ns) for f in files],
        ],
        [fingerprint(array) if isinstance(array, np.ndarray) else None for array in arrays],
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _row(name: str, summary: Mapping[str, Any], status: str) -> dict[str, Any]:
    figures = {key: summary.get(key) for key in _FIGURES}
    warnings = len(summary["warnings"]) if "warnings" in summary else None
    return {"trait": name, "status": status} | figures | {"warnings": warnings, "error": summary.get("error")}


def _written(path: str) -> dict[str, Any]:
    try:
        summary = json.loads(Path(path).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}


def _file_names(names: Sequence[str]) -> list[str]:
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
