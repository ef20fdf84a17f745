"""`weald.fit`: a study with a forest, from its inputs to its files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of, refuse_genotypes
from weald._api.predict import Model
from weald._api.results import ExtraFiles, Place, StudyResult
from weald._api.studies import SHARED_KEYWORDS, genotype_study, settings_of
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._models.data import ModelData
from weald._runtime.checkpoint import Checkpoint, open_checkpoint
from weald._runtime.resources import Resources
from weald._study.findings import Findings
from weald._study.genotype_input import GenotypeInput
from weald._study.plan import ForestPlan
from weald._study.table_fit import fit_table
from weald._study.table_input import TableInput
from weald._study.testing.plan import TestPlan
from weald._traits.options import TextOptions, TraitCoding, TraitInput

KEYWORDS = SHARED_KEYWORDS | {"label": None, "descriptor": None} | fields_of(ForestPlan, ExtraFiles)
_FOR_GENOTYPES = (*fields_of(TraitInput, GenotypeInput, TestPlan), "pcs", "permutations", "sumstats")
_SUFFIXES = ("importance.tsv", "loci.tsv", "oob.tsv", "summary.json", "model", "html", "log", "ssf.tsv.gz")


@dataclass(repr=False, eq=False)
class Result(StudyResult):
    """What `fit` found. The tables are Arrow tables, with the columns of the files of the same names."""

    _model: ModelData
    _MAIN = "importance.tsv"

    @cached_property
    def importance(self) -> pa.Table:
        """Every variant or column, the most important first."""
        return self._findings.ranking.sort_by([("importance", "descending")])

    @cached_property
    def oob(self) -> pa.Table:
        """Each sample's prediction by the trees that did not see it."""
        found = self._findings
        assert found.forest is not None
        known = {
            "sample": pa.array(found.samples, pa.string()),
            "observed": found.task.column(found.observed),
        }
        return pa.table(known | found.task.columns(found.forest.out_of_bag))

    @property
    def model(self) -> Model:
        return Model(self._model)

    def _write_own(self, place: Place) -> None:
        write_tsv(place("importance.tsv"), self.importance)
        write_tsv(place("oob.tsv"), self.oob)
        self.model.save(place("model"))


def fit(inputs: Any, *, out: StrPath | None = None, **options: Any) -> Result:
    """Grow a forest, and rank the variants of genotypes or the columns of a table.

    `inputs` is a path, a list of paths, what `read_genotypes` returns, or a table in memory. The
    `options` are the flags of `weald fit`, with underscores for dashes; `engine` takes an engine from
    `weald.imru`. With `out`, the files are written under that prefix, and the run keeps a checkpoint.

        result = weald.fit("cohort.vcf.gz", pheno="traits.csv", pheno_name="height", pcs=4)
        result.loci.slice(0, 5).to_pylist()
    """
    keywords, inputs = Keywords("fit", options, KEYWORDS), as_paths(inputs)
    return run_fit(inputs, keywords, out, shell_command("fit", inputs, keywords, out))


def run_fit(inputs: Any, keywords: Keywords, out: StrPath | None, command: str) -> Result:
    """`inputs` is a list of paths, or data in memory. `command` is for the log and the report."""
    with (
        open_command(command, inputs, keywords, out, _SUFFIXES) as (resources, lines),
        open_checkpoint(out, keywords.given.get("resume", False)) as checkpoint,
    ):
        if isinstance(inputs, list) and not inputs:
            raise InputError("There is no input. Give one or more genotype files, or a table.")
        extra, is_table = keywords.record(ExtraFiles), bool(keywords.flags_among(("label", "descriptor")))
        findings, model = (_study_table if is_table else _study_genotypes)(
            inputs, keywords, resources, checkpoint
        )
        unused = _FOR_GENOTYPES if is_table else ()
        findings.notes.settings = settings_of(
            keywords, {k: x for k, x in KEYWORDS.items() if k not in unused}
        )
        result = Result(findings, extra, dict(resources.seconds), lines, model)
        result._finish(command, out)
    return result


def _study_table(
    inputs: Any, keywords: Keywords, resources: Resources, checkpoint: Checkpoint
) -> tuple[Findings, ModelData]:
    label, descriptor = map(keywords.given.get, ("label", "descriptor"))
    chosen = TableInput(label, descriptor, keywords.record(TraitCoding), keywords.record(TextOptions))
    if misplaced := keywords.flags_among(_FOR_GENOTYPES):
        raise InputError(
            f"{misplaced}: only for genotypes, but --label and --descriptor are for a table. "
            "For genotypes, name the trait with --pheno FILE --pheno-name COLUMN."
        )
    if (plan := _plan(keywords)).partition_by == "variants":
        raise InputError("--partition-by variants is for genotypes. Split a table by trees or samples.")
    refuse_genotypes(inputs, "--label and --descriptor are for a table. Use --pheno and --pheno-name.")
    return fit_table(inputs, chosen, plan, resources, checkpoint)


def _study_genotypes(
    inputs: Any, keywords: Keywords, resources: Resources, checkpoint: Checkpoint
) -> tuple[Findings, ModelData]:
    plan = _plan(keywords)
    wants_effects = "sumstats" in keywords.given or keywords.record(TestPlan).kinship_file is not None
    study = genotype_study(inputs, keywords, plan.is_tested or wants_effects, resources, checkpoint)
    return study.fit(wants_effects)


def _plan(keywords: Keywords) -> ForestPlan:
    plan = keywords.record(ForestPlan)
    asked = [keywords.flags_among(("permutations", "pcs", "covar", "covar_name", "condition", "sumstats"))]
    asked += [] if plan.importance in (None, "impurity") else [f"--importance {plan.importance}"]
    if plan.by_samples and any(asked):
        raise InputError(f"--partition-by samples cannot do {', '.join(filter(None, asked))}. Leave one out.")
    return plan
