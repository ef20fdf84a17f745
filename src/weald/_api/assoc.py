"""`weald.assoc`: each variant's tests in a mixed model, from the inputs to the files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles, Place, StudyResult
from weald._api.studies import (
    SHARED_KEYWORDS,
    SHARED_SUFFIXES,
    SUMSTATS_SUFFIXES,
    traits_to_test,
)
from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._report import next_steps
from weald._report.sumstats import genome_order
from weald._study.assoc import associate
from weald._study.findings import Findings
from weald._study.from_null import SavedTraits, associate_saved
from weald._study.saved.parts import PART_FILE, Part
from weald._study.saved.parts import SUFFIX as PART
from weald._study.trait_runs import TraitRun

KEYWORDS = (
    SHARED_KEYWORDS
    | {"pcs": 0, "permutations": 0, "seed": 1, "all_traits": False, "time": None, "null": None}
    | {"interaction": None}
    | fields_of(ExtraFiles)
)
del KEYWORDS["families"]  # the kinship stands for them
SUFFIXES = ("assoc.tsv", "loci.tsv", "sets.tsv", *SUMSTATS_SUFFIXES, *SHARED_SUFFIXES)


@dataclass(repr=False, eq=False)
class AssocResult(StudyResult):
    """What `assoc` found. The tables are Arrow tables, with the columns of the files of the same names."""

    _part: Part | None = None
    _MAIN = "assoc.tsv"

    @cached_property
    def assoc(self) -> pa.Table:
        """Every variant's effect and tests, in the genome's order."""
        return self._findings.ranking.take(genome_order(self._findings.ranking))

    def _write_tables(self, place: Place) -> None:
        super()._write_tables(place)
        write_tsv(place("assoc.tsv"), self.assoc)
        if self._part is not None:
            PART_FILE.save(place(PART), self._part)

    def _next_steps(self, out: StrPath) -> list[str]:
        if self._part is not None and not self._part.is_whole:
            return next_steps.gather()
        return next_steps.signals(self._findings) + super()._next_steps(out)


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
    testing, extra, shuffling = (
        keywords.record(TestPlan),
        keywords.record(ExtraFiles),
        keywords.record(Shuffling),
    )
    has_null = "null" in keywords.given
    if (has_null or testing.kinship_genotypes) and isinstance(inputs, list):
        keywords.given["dosages"] = True  # these are imputed variants, as a rule
    if has_null and "interaction" in keywords.given:
        raise InputError(
            "--interaction needs a model of its own. Give --pheno and --kinship, in place of --null."
        )
    suffixes = (*SUFFIXES, *[PART] * has_null)
    with open_command(command, inputs, keywords, out, suffixes) as opened:
        traits, results = traits_to_test(inputs, keywords, suffixes, opened, out, command, from_shell)

        def write(run: TraitRun, findings: Findings, part: Part | None = None) -> None:
            results.add(run, AssocResult(findings, extra, part))

        if isinstance(traits, SavedTraits):
            associate_saved(traits, shuffling, write)
        else:
            associate(traits, testing, keywords.given.get("pcs", 0), shuffling, write)
        return results.finish()
