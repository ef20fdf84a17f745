"""`weald.assoc`: each variant's tests in a mixed model, from the inputs to the files."""

from functools import cached_property
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles, Place, StudyResult
from weald._api.studies import SHARED_KEYWORDS, SHARED_SUFFIXES, SUMSTATS_SUFFIXES, Results, study_inputs
from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._report.sumstats import genome_order
from weald._study.assoc import associate

KEYWORDS = (
    SHARED_KEYWORDS
    | {"pcs": 0, "permutations": 0, "seed": 1, "all_traits": False, "time": None}
    | fields_of(ExtraFiles)
)
del KEYWORDS["families"]  # the kinship stands for them
_SUFFIXES = ("assoc.tsv", "loci.tsv", "sets.tsv", *SUMSTATS_SUFFIXES, *SHARED_SUFFIXES)


class AssocResult(StudyResult):
    """What `assoc` found. The tables are Arrow tables, with the columns of the files of the same names."""

    _MAIN = "assoc.tsv"

    @cached_property
    def assoc(self) -> pa.Table:
        """Every variant's effect and tests, in the genome's order."""
        return self._findings.ranking.take(genome_order(self._findings.ranking))

    def _write_tables(self, place: Place) -> None:
        super()._write_tables(place)
        write_tsv(place("assoc.tsv"), self.assoc)


def assoc(inputs: Any, *, out: StrPath | None = None, **options: Any) -> Any:
    """Test each variant in a mixed model, with no forest.

    `inputs` is a path, a list of paths, or what `read_genotypes` returns. The `options` are the flags of
    `weald assoc`, with underscores for dashes. With `out`, the files are written under that prefix. It gives
    an `AssocResult` or, for several traits, a dict of them by trait.

        result = weald.assoc("cohort.vcf.gz", pheno="traits.csv", pheno_name="height")
        result.summary["heritability"], result.loci.slice(0, 5).to_pylist()
    """
    keywords, inputs = Keywords("assoc", options, KEYWORDS), as_paths(inputs)
    return run_assoc(inputs, keywords, out, shell_command("assoc", inputs, keywords, out), from_shell=False)


def run_assoc(
    inputs: Any, keywords: Keywords, out: StrPath | None, command: str, from_shell: bool = True
) -> Any:
    extra, settings = keywords.record(ExtraFiles), keywords.settings()
    with open_command(command, inputs, keywords, out, _SUFFIXES) as opened:
        files = study_inputs(inputs, keywords, True, opened[0])
        results = Results.of(files, keywords, _SUFFIXES, opened, out, command, from_shell)
        associate(
            results.each,
            keywords.record(TestPlan),
            settings["pcs"],
            keywords.record(Shuffling),
            lambda run, findings: results.add(run, AssocResult(findings, extra)),
        )
        return results.finish(settings)
