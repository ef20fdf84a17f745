"""`weald.pairs`: the tests of every pair of variants, from the inputs to the files."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles, Place, Reported
from weald._api.studies import SHARED_KEYWORDS, SHARED_SUFFIXES, study_inputs
from weald._association.plan import TestPlan
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._report import next_steps
from weald._report.pairs.page import write_report
from weald._report.pairs.words import terminal_summary
from weald._runtime.checkpoint import open_checkpoint
from weald._study.pairs.findings import PairFindings
from weald._study.pairs.plan import PairPlan
from weald._study.pairs.study import PairStudy

KEYWORDS = SHARED_KEYWORDS | fields_of(PairPlan) | {"pcs": 0, "figures": None}
del KEYWORDS["coverage"], KEYWORDS["families"]  # the kinship stands for them
_SUFFIXES = ("pairs.tsv", *SHARED_SUFFIXES)
_MISSING = "counted as the commonest genotype in the scan, and were left out of the full tests"


class PairsResult(Reported[PairFindings]):
    """What `pairs` found."""

    _MAIN = "pairs.tsv"

    @property
    def pairs(self) -> pa.Table:
        """One row a pair of loci, the lowest p first, with the columns of `pairs.tsv`."""
        return self._findings.pairs.table

    def _write_tables(self, place: Place) -> None:
        write_tsv(place("pairs.tsv"), self.pairs)

    def _write_report(self, path: Path, figures: tuple[Path, str] | None) -> None:
        write_report(self._findings, path, figures)

    def _next_steps(self, out: StrPath) -> list[str]:
        return next_steps.pairs(bool(self._findings.pairs.is_significant.any()))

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
        extra, plan = keywords.record(ExtraFiles), keywords.record(PairPlan)
        testing, pcs = keywords.record(TestPlan), keywords.given.get("pcs", 0)
        with resources.timed("read"):
            cohort, notes = study_inputs(inputs, keywords, True, resources).cohort(missing_calls=_MISSING)
        notes.settings = keywords.settings()
        findings = PairStudy(cohort, notes, plan, testing, pcs, resources, checkpoint).run()
        result = PairsResult(findings, extra)
        result._finish(command, out, resources.seconds, lines)
    return result
