"""`weald.assoc`: each variant's tests in a mixed model, from the inputs to the files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.null import saved_traits
from weald._api.results import ExtraFiles, Place, StudyResult
from weald._api.studies import SHARED_KEYWORDS, SHARED_SUFFIXES, SUMSTATS_SUFFIXES, Results, study_inputs
from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._report.sumstats import genome_order
from weald._study.assoc import associate
from weald._study.from_null import associate_saved
from weald._study.saved.parts import PART_FILE, Part
from weald._study.saved.parts import SUFFIX as PART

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
        if has_null:
            saved = saved_traits(inputs, keywords, out, suffixes[0], opened)
            parts = Results(saved.runs, command, from_shell).checked(suffixes, keywords)
            associate_saved(
                saved, shuffling, lambda run, found, part: parts.add(run, AssocResult(found, extra, part))
            )
            return parts.finish(saved.runs.settings)
        files, settings = study_inputs(inputs, keywords, True, opened[0]), keywords.settings()
        results = Results.of(files, keywords, suffixes, opened, out, command, from_shell)
        associate(
            results.each,
            testing,
            settings["pcs"],
            shuffling,
            lambda run, found: results.add(run, AssocResult(found, extra)),
        )
        return results.finish(settings)
