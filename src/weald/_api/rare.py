"""`weald.rare`: the tests of each gene's rare variants, from the inputs to the files."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles, Place, Reported
from weald._api.studies import SHARED_KEYWORDS, SHARED_SUFFIXES, traits_to_test
from weald._association.plan import TestPlan
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._inputs.genotypes import require_file
from weald._rare.plan import RarePlan
from weald._rare.sets.choosing import SetSources
from weald._report import next_steps
from weald._report.rare.page import write_report
from weald._report.rare.words import terminal_summary
from weald._study.from_null import SavedTraits
from weald._study.rare import RareFindings, study_genes, study_genes_of_saved
from weald._study.trait_runs import TraitRun

KEYWORDS = (
    SHARED_KEYWORDS
    | fields_of(RarePlan)
    | {"pcs": 0, "all_traits": False, "time": None, "null": None, "figures": None}
)
del KEYWORDS["coverage"], KEYWORDS["locus_r2"], KEYWORDS["families"]
_SUFFIXES = ("rare.tsv", "drivers.tsv", *SHARED_SUFFIXES)


class RareResult(Reported[RareFindings]):
    """What `rare` found. The tables are Arrow tables."""

    _MAIN = "rare.tsv"

    @property
    def rare(self) -> pa.Table:
        """A row for each gene, mask and frequency bin, in the genome's order, as in `rare.tsv`."""
        return self._findings.sets

    @property
    def genes(self) -> pa.Table:
        """Of those rows, each gene's best. The gene with the lowest `p` comes first."""
        return self._findings.genes

    @property
    def drivers(self) -> pa.Table:
        """The variants of each gene with a `p` below 0.001, as in `drivers.tsv`."""
        return self._findings.drivers

    def _write_tables(self, place: Place) -> None:
        write_tsv(place("rare.tsv"), self.rare)
        write_tsv(place("drivers.tsv"), self.drivers)

    def _write_report(self, path: Path, figures: tuple[Path, str] | None) -> None:
        write_report(self._findings, path, figures)

    def _next_steps(self, out: StrPath) -> list[str]:
        return next_steps.genes(
            bool(self._findings.significant), bool(self._findings.notes.settings["signals"])
        )

    def __repr__(self) -> str:
        return "\n".join(terminal_summary(self._findings))


def rare(inputs: Any, *, out: StrPath | None = None, **options: Any) -> Any:
    """Test each gene's rare variants together, allowing for covariates and relatives.

    `inputs` is a path, a list of paths, or what `read_genotypes` returns. The `options` are the flags of
    `weald rare`, with underscores for dashes. With `out`, the files are written under that prefix. It gives a
    `RareResult` or, for several traits, a dict of them by trait.

        result = weald.rare("exomes.vcf.gz", pheno="traits.csv", pheno_name="ldl", genes="genes.gff3")
        result.genes.slice(0, 5).to_pylist()
    """
    keywords, inputs = Keywords("rare", options, KEYWORDS), as_paths(inputs)
    return run_rare(inputs, keywords, out, shell_command("rare", inputs, keywords, out), from_shell=False)


def run_rare(
    inputs: Any, keywords: Keywords, out: StrPath | None, command: str, from_shell: bool = True
) -> Any:
    extra, plan, testing = keywords.record(ExtraFiles), keywords.record(RarePlan), keywords.record(TestPlan)
    with open_command(command, inputs, keywords, out, _SUFFIXES) as opened:
        require_file("genes", testing.genes)
        sources = SetSources(plan, testing.genes, inputs, "map" in keywords.given)
        traits, results = traits_to_test(inputs, keywords, _SUFFIXES, opened, out, command, from_shell)

        def write(run: TraitRun, findings: RareFindings) -> None:
            results.add(run, RareResult(findings, extra))

        if isinstance(traits, SavedTraits):
            study_genes_of_saved(traits, sources, plan, write)
        else:
            study_genes(traits, sources, plan, testing, keywords.given.get("pcs", 0), write)
        return results.finish()
