"""`weald.fit`: a study with a forest, from its inputs to its files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of, refuse_genotypes
from weald._api.predict import Model
from weald._api.results import ExtraFiles, Place, StudyResult
from weald._api.studies import SHARED_KEYWORDS, SHARED_SUFFIXES, SUMSTATS_SUFFIXES, Results, study_inputs
from weald._association.plan import TestPlan
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._inputs.genotypes import GenotypeInput
from weald._inputs.table import TableInput
from weald._models.data import ModelData
from weald._prediction.plan import PredictionPlan
from weald._ranking.plan import ForestPlan
from weald._report import next_steps, prediction_tables
from weald._runtime.checkpoint import Checkpoint, open_checkpoint
from weald._runtime.resources import Resources
from weald._study.findings import Findings
from weald._study.fit import FitStudy
from weald._study.table_fit import fit_table
from weald._traits.options import FitColumns, TextOptions, TraitCoding, TraitInput

KEYWORDS = SHARED_KEYWORDS | {"label": None, "descriptor": None, "all_traits": False}
KEYWORDS |= fields_of(ForestPlan, PredictionPlan, FitColumns, ExtraFiles)
del KEYWORDS["interaction"]
_FOR_GENOTYPES = (*fields_of(TraitInput, GenotypeInput, TestPlan), "pcs", "permutations", "sumstats")
_FOR_GENOTYPES += ("all_traits", "model", "informative_missing", "cv_by", "assembly")
_SUFFIXES = ("importance.tsv", "loci.tsv", "sets.tsv", "oob.tsv", "model", "cv.tsv")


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
        """Each sample's prediction by the trees, or the model, that did not see it."""
        return prediction_tables.unseen(self._findings)

    @cached_property
    def cv(self) -> pa.Table | None:
        """Each sample's prediction in each repeat of cross-validation, if there was any."""
        return prediction_tables.cross_validated(self._findings)

    @cached_property
    def effects(self) -> pa.Table | None:
        """GBLUP's marker effects. None for any other model."""
        return prediction_tables.effects(self._model) if self._findings.prediction.model == "gblup" else None

    @property
    def model(self) -> Model:
        return Model(self._model)

    def _write_tables(self, place: Place) -> None:
        super()._write_tables(place)
        write_tsv(place("importance.tsv"), self.importance)
        write_tsv(place("oob.tsv"), self.oob)
        for suffix, table in (("cv.tsv", self.cv), ("effects.tsv", self.effects)):
            if table is not None:
                write_tsv(place(suffix), table)
        self.model.save(place("model"))

    def _next_steps(self, out: StrPath) -> list[str]:
        own = next_steps.predict(out, self._model.columns is not None, bool(self._findings.covariates))
        return own + super()._next_steps(out)


def fit(inputs: Any, *, out: StrPath | None = None, **options: Any) -> Any:
    """Grow a forest, and rank the variants of genotypes or the columns of a table.

    `inputs` is a path, a list of paths, what `read_genotypes` returns, or a table in memory. The
    `options` are the flags of `weald fit`, with underscores for dashes; `engine` takes an engine from
    `weald.imru`. With `out`, the files are written under that prefix, and the run keeps a checkpoint.
    It gives a `Result` or, for several traits, a dict of them by trait.

        result = weald.fit("cohort.vcf.gz", pheno="traits.csv", pheno_name="height", pcs=4)
        result.loci.slice(0, 5).to_pylist()
    """
    keywords, inputs = Keywords("fit", options, KEYWORDS), as_paths(inputs)
    return run_fit(inputs, keywords, out, shell_command("fit", inputs, keywords, out), from_shell=False)


def run_fit(
    inputs: Any, keywords: Keywords, out: StrPath | None, command: str, from_shell: bool = True
) -> Any:
    """`inputs` is a list of paths, or data in memory. `command` is for the log and the report."""
    effects = ["effects.tsv"] * (keywords.given.get("model") == "gblup")
    suffixes = [*_SUFFIXES, *effects, *SUMSTATS_SUFFIXES, *SHARED_SUFFIXES]
    with open_command(command, inputs, keywords, out, suffixes) as (resources, lines):
        if isinstance(inputs, list) and not inputs:
            raise InputError("There is no input. Give one or more genotype files, or a table.")
        extra, asked = keywords.record(ExtraFiles), keywords.record(PredictionPlan)
        if keywords.flags_among(("label", "descriptor")):
            with open_checkpoint(out, keywords.given.get("resume", False)) as checkpoint:
                findings, model = _study_table(inputs, keywords, resources, checkpoint)
                findings.notes.settings = {
                    k: x for k, x in keywords.settings().items() if k not in _FOR_GENOTYPES
                }
                result = Result(findings, extra, model)
                result._finish(command, out, resources.seconds, lines)
            return result
        plan, testing = _plan(keywords), keywords.record(TestPlan)
        is_tested = (
            plan.is_tested or extra.sumstats or bool(testing.kinship_file or testing.kinship_genotypes)
        )
        files = study_inputs(inputs, keywords, is_tested, resources)
        results = Results.of(files, keywords, suffixes, (resources, lines), out, command, from_shell)
        study = FitStudy(results.each, plan, testing, asked, is_tested)
        study.run(lambda run, findings, model: results.add(run, Result(findings, extra, model)))
        return results.finish()


def _study_table(
    inputs: Any, keywords: Keywords, resources: Resources, checkpoint: Checkpoint
) -> tuple[Findings, ModelData]:
    label, descriptor = map(keywords.given.get, ("label", "descriptor"))
    chosen = TableInput(
        label,
        descriptor,
        keywords.record(TraitCoding),
        keywords.record(TextOptions),
        keywords.record(FitColumns),
    )
    if misplaced := keywords.flags_among(_FOR_GENOTYPES):
        raise InputError(
            f"{misplaced}: only for genotypes, but --label and --descriptor are for a table. "
            "For genotypes, name the trait with --pheno FILE --pheno-name COLUMN."
        )
    if (plan := _plan(keywords)).partition_by == "variants":
        raise InputError("--partition-by variants is for genotypes. Split a table by trees or samples.")
    refuse_genotypes(inputs, "--label and --descriptor are for a table. Use --pheno and --pheno-name.")
    return fit_table(inputs, chosen, plan, keywords.record(PredictionPlan), resources, checkpoint)


def _plan(keywords: Keywords) -> ForestPlan:
    plan = keywords.record(ForestPlan)
    asked = [keywords.flags_among(("permutations", "pcs", "covar", "covar_name", "condition", "sumstats"))]
    asked += [keywords.flags_among((*fields_of(PredictionPlan, FitColumns), "replicates", "environment"))]
    asked += [] if plan.importance in (None, "impurity") else [f"--importance {plan.importance}"]
    if plan.by_samples and any(asked):
        raise InputError(f"--partition-by samples cannot do {', '.join(filter(None, asked))}. Leave one out.")
    if plan.balance and not keywords.record(PredictionPlan).is_plain:
        raise InputError(
            "--balance is for the plain forest. Leave it out: the other models' probabilities are fitted to "
            "the classes' true shares."
        )
    return plan
