"""A run's traits, one or several.

They share one reading of the genotypes, and one's failure spares the rest.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from weald._association.plan import TestPlan
from weald._errors import InputError
from weald._files import StrPath
from weald._genetics.genes import Genes, read_genes
from weald._genetics.linkage import places
from weald._genotypes.chromosomes import lying_on
from weald._genotypes.contig_names import Kind
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import sample_names
from weald._inputs.cohort import Cohort
from weald._inputs.genotypes import Filtered
from weald._inputs.notes import Notes
from weald._inputs.study import StudyInputs
from weald._log import log
from weald._runtime.checkpoint import fingerprint, saved_if_stopped
from weald._runtime.resources import Limits, Resources
from weald._study.warnings import Ancestry, sketch_ancestry
from weald._version import __version__

_FREE = (*(each.name for each in fields(Limits)), "resume")  # these change no result


@dataclass
class TraitRun:
    """One trait's share of a run. `lines` are its own in the log.

    It ends with a `summary` or an `error`. It has no cohort if it failed early, or was finished already.
    """

    name: str | None
    prefix: StrPath | None
    resources: Resources
    genes: Genes | None
    lines: list[str] = field(default_factory=list)
    summary: Mapping[str, Any] | None = None
    error: str | None = None
    cohort: Cohort = field(init=False)
    notes: Notes = field(init=False)

    @property
    def rows(self) -> np.ndarray:
        """Its samples, among all that pass the filters."""
        assert self.cohort.background is not None
        return self.cohort.background.rows


class EachTrait:
    """`settings` has every keyword's value, and `lines` the log so far. `main` is the main table's suffix."""

    def __init__(
        self,
        inputs: StudyInputs,
        testing: TestPlan,
        settings: Mapping[str, Any],
        out: StrPath | None,
        main: str,
        resources: Resources,
        lines: list[str],
    ) -> None:
        self._inputs, self._testing, self._settings, self._main = inputs, testing, settings, main
        self.resources, self.lines, self.resume = resources, lines, settings["resume"]
        if self.resume and out is None:
            raise InputError("resume needs `out`, the prefix of the interrupted run.")
        self.names = inputs.several_traits(settings["all_traits"])
        self.prefixes = (
            [out] if self.names is None else [out and f"{out}.{own}" for own in _file_names(self.names)]
        )
        self.all: list[TraitRun] = []
        self._current: TraitRun | None = None

    def genotypes(self) -> Filtered:
        with self.resources.timed("read"), saved_if_stopped(self.prefixes[0], self.resume):
            return self._inputs.genotypes

    @cached_property
    def ancestry(self) -> Ancestry | None:
        """Of all the samples that pass the filters."""
        whole = self.genotypes().background
        return sketch_ancestry(whole, whole.stats(self.resources.engine).maf)

    def runs(self) -> Iterator[TraitRun]:
        """Those that are left to do, each with its cohort."""
        genotypes, path = self.genotypes().genotypes, self._testing.genes
        genes = None if path is None else read_genes(path, contigs_of(genotypes.variants))
        names: Sequence[str | None] = [None] if self.names is None else self.names
        for name, prefix in zip(names, self.prefixes, strict=True):
            own = replace(self.resources, seconds=defaultdict(float))
            self.all.append(run := TraitRun(name, prefix, own, genes))
            with self.working_on(run), own.timed("read"):
                self._read(run)
            if run.summary is None and run.error is None:
                yield run

    @contextmanager
    def working_on(self, run: TraitRun) -> Iterator[None]:
        """Among several traits, what is logged in the block is this one's, and bad input fails only it."""
        if self.names is None or self._current is run:
            yield
            return
        self._current, shared = run, len(self.lines)
        if not run.lines:
            log.info("\nTrait %d of %d: %r.", len(self.all), len(self.names), run.name)
        else:
            self.lines += run.lines
        try:
            yield
        except InputError as error:
            log.warning("%r was left out. %s", run.name, error)
            run.error = str(error)
        finally:
            run.lines, self._current = self.lines[shared:], None
            del self.lines[shared:]

    def _read(self, run: TraitRun) -> None:
        cohort, run.notes = self._inputs.cohort(run.name)
        run.notes.settings = dict(self._settings)
        if self._settings["sumstats"] and cohort.task.classes > 2:
            raise InputError(
                f"--sumstats needs one effect for each variant, and {cohort.trait!r} has "
                f"{cohort.task.classes} classes. Leave it out, or compare two of the classes."
            )
        if run.name is not None:
            run.notes.settings |= {"pheno_name": run.name, "all_traits": False}
            decisive = {key: x for key, x in run.notes.settings.items() if key not in _FREE}
            run.notes.details["run_digest"] = digest = _digest(cohort, decisive)
            earlier = _written(f"{run.prefix}.summary.json") if self.resume else {}
            if earlier.get("run_digest") == digest and Path(f"{run.prefix}.{self._main}").exists():
                log.info("It is finished already.")
                run.summary = earlier
                return
        run.cohort = self._testing.applied_to(cohort, run.notes)
        if lying_on(self._inputs.genotypes.genotypes, Kind.X).any():
            run.notes.add_method(
                "On the sex chromosomes a haploid call counts as 0 or 2 copies of the ALT allele."
            )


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
