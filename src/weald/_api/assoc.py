"""`weald.assoc`: each variant's tests in a mixed model, from the inputs to the files."""

from functools import cached_property
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.each_trait import EachTrait
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles, Place, StudyResult
from weald._api.studies import SHARED_KEYWORDS, SHARED_SUFFIXES, genotype_study, study_inputs
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._report.sumstats import genome_order
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources

KEYWORDS = (
    SHARED_KEYWORDS | {"pcs": 0, "permutations": 0, "seed": 1, "all_traits": False} | fields_of(ExtraFiles)
)
del KEYWORDS["families"]  # the kinship stands for them
_SUFFIXES = ("assoc.tsv", "loci.tsv", "ssf.tsv.gz", *SHARED_SUFFIXES)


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
    extra = keywords.record(ExtraFiles)

    def study(cohort: Cohort, notes: Notes, resources: Resources, checkpoint: Checkpoint) -> AssocResult:
        findings = genotype_study(cohort, notes, keywords, resources, checkpoint).associate()
        return AssocResult(findings, extra, dict(resources.seconds), [])

    with open_command(command, inputs, keywords, out, _SUFFIXES) as (resources, lines):
        each = EachTrait(study, keywords, KEYWORDS, _SUFFIXES, out, command, resources, lines)
        return each.run(study_inputs(inputs, keywords, True, resources), from_shell)
