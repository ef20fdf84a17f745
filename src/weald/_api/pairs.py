"""`weald.pairs`: the tests of every pair of variants, from the inputs to the files."""

import time
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles, replace_figures, write_summary
from weald._api.studies import SHARED_KEYWORDS, settings_of, study_inputs
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._log import log, write_log
from weald._report.pairs.words import terminal_summary
from weald._runtime.checkpoint import open_checkpoint
from weald._runtime.outputs import outputs
from weald._study.pairs.findings import PairFindings
from weald._study.pairs.plan import PairPlan
from weald._study.pairs.study import PairStudy
from weald._study.testing.plan import TestPlan

KEYWORDS = SHARED_KEYWORDS | fields_of(PairPlan) | {"pcs": 0, "figures": None}
del KEYWORDS["families"]  # the kinship stands for them
_SUFFIXES = ("pairs.tsv", "summary.json", "html", "log", "means.tsv")
_MISSING = "counted as the commonest genotype in the scan, and were left out of the full tests"


@dataclass(repr=False, eq=False)
class PairsResult:
    """What `pairs` found."""

    _findings: PairFindings
    _figures: str | None
    _seconds: dict[str, float]
    _log: list[str]
    _report_seconds: float = field(default=0.0, init=False)

    @property
    def pairs(self) -> pa.Table:
        """One row a pair of loci, the lowest p first, with the columns of `pairs.tsv`."""
        return self._findings.pairs.table

    @property
    def summary(self) -> dict[str, Any]:
        """The settings, the main figures, any warnings, and the times."""
        seconds = self._seconds | {"report": self._seconds["report"] + self._report_seconds}
        return self._findings.summary() | {"seconds": {step: round(s, 4) for step, s in seconds.items()}}

    def write(self, prefix: StrPath) -> None:
        """Write `PREFIX.pairs.tsv`, `PREFIX.html` and the rest. They appear together or not at all."""
        from weald._report.pairs.page import write_report  # with Matplotlib, which only writing needs

        with outputs(prefix) as place:
            write_tsv(place("pairs.tsv"), self.pairs)
            if self._findings.notes.means is not None:
                write_tsv(place("means.tsv"), self._findings.notes.means)
            start, kind = time.perf_counter(), self._figures
            write_report(self._findings, place("html"), (place("figures"), kind) if kind else None)
            self._report_seconds = time.perf_counter() - start
            write_summary(place("summary.json"), self.summary)
            write_log(place("log"), self._log)
            replace_figures(place("figures"), prefix)

    def __repr__(self) -> str:
        return "\n".join(terminal_summary(self._findings))


def pairs(inputs: Any, *, out: StrPath | None = None, **options: Any) -> PairsResult:
    """Test every pair of variants for interaction, allowing for covariates and relatives.

    `inputs` is a path, a list of paths, or what `read_genotypes` returns. The `options` are the flags of
    `weald pairs`, with underscores for dashes. With `out`, the files are written under that prefix.

        result = weald.pairs("cohort.vcf.gz", pheno="traits.csv", pheno_name="height")
        result.summary["pairs_tested"], result.pairs.slice(0, 5).to_pylist()
    """
    keywords, inputs = Keywords("pairs", options, KEYWORDS), as_paths(inputs)
    return run_pairs(inputs, keywords, out, shell_command("pairs", inputs, keywords, out))


def run_pairs(inputs: Any, keywords: Keywords, out: StrPath | None, command: str) -> PairsResult:
    with (
        open_command(command, inputs, keywords, out, _SUFFIXES) as (resources, lines),
        open_checkpoint(out, keywords.given.get("resume", False)) as checkpoint,
    ):
        extra, plan, testing = (
            keywords.record(ExtraFiles),
            keywords.record(PairPlan),
            keywords.record(TestPlan),
        )
        with resources.timed("read"):
            cohort, notes = study_inputs(inputs, keywords, True, resources).cohort(missing_calls=_MISSING)
        pcs = keywords.given.get("pcs", 0)
        notes.command, notes.settings = command, settings_of(keywords, KEYWORDS)
        findings = PairStudy(cohort, notes, plan, testing, pcs, resources, checkpoint).run()
        for warning in notes.warnings:
            log.warning("%s", warning)
        last = terminal_summary(findings)
        result = PairsResult(findings, extra.figures, dict(resources.seconds), [*lines, *last])
        if out is not None:
            result.write(out)
            last += ["", f"Wrote {out}.html (the report), {out}.pairs.tsv and the other {out}.* files."]
        log.info("\n".join(["", *last]))
    return result
