"""`weald.fit`: a study from its inputs to its files, the report among them."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of, refuse_genotypes
from weald._api.predict import Model
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._genetics.genes import read_genes
from weald._genotypes.regions import contigs_of
from weald._log import log, write_log
from weald._models.data import ModelData
from weald._report.page import write_report
from weald._report.terminal import terminal_summary
from weald._runtime.checkpoint import Checkpoint, open_checkpoint
from weald._runtime.outputs import outputs
from weald._runtime.resources import Limits, Resources
from weald._study.findings import Findings
from weald._study.genotype_fit import fit_genotypes
from weald._study.genotype_input import GenotypeInput, require_file
from weald._study.inputs import read_cohort
from weald._study.plan import ForestPlan
from weald._study.table_fit import fit_table
from weald._study.table_input import TableInput
from weald._traits.options import TextOptions, TraitCoding, TraitInput

KEYWORDS = fields_of(TraitInput, TraitCoding, TextOptions, ForestPlan, GenotypeInput, Limits)
KEYWORDS |= {"label": None, "descriptor": None, "genes": None, "resume": False}
_FOR_GENOTYPES = (*fields_of(TraitInput, GenotypeInput), "pcs", "permutations", "genes")
_SUFFIXES = ("importance.tsv", "loci.tsv", "oob.tsv", "summary.json", "model", "html", "log")


@dataclass(repr=False, eq=False)
class Result:
    """What `fit` found. The tables are Arrow tables, with the columns of the files of the same names."""

    _findings: Findings
    _model: ModelData
    _seconds: dict[str, float]
    _log: list[str]
    _report_seconds: float = field(default=0.0, init=False)

    @cached_property
    def importance(self) -> pa.Table:
        """Every variant or column, the most important first."""
        return self._findings.ranking.sort_by([("importance", "descending")])

    @property
    def loci(self) -> pa.Table | None:
        """Linked variants gathered under their lead, the most important first. None for a table."""
        return self._findings.loci

    @cached_property
    def oob(self) -> pa.Table:
        """Each sample's prediction by the trees that did not see it."""
        found = self._findings
        known = {
            "sample": pa.array(found.samples, pa.string()),
            "observed": found.task.column(found.observed),
        }
        return pa.table(known | found.task.columns(found.forest.out_of_bag))

    @property
    def summary(self) -> dict[str, Any]:
        """The settings, the out-of-bag figures, the forest's digest, any warnings, and the times."""
        seconds = {"read": 0.0, "grow": 0.0, "loci": 0.0, "report": 0.0} | self._seconds
        seconds["report"] += self._report_seconds
        return self._findings.summary() | {"seconds": {step: round(s, 4) for step, s in seconds.items()}}

    @property
    def model(self) -> Model:
        return Model(self._model)

    def write(self, prefix: StrPath) -> None:
        """Write `PREFIX.importance.tsv`, `PREFIX.html` and the rest. They appear together or not at all."""
        with outputs(prefix) as place:
            self._write(place)
        if self.loci is None:  # an earlier run's would pass for this one's
            Path(f"{prefix}.loci.tsv").unlink(missing_ok=True)

    def _write(self, place: Callable[[str], Path]) -> None:
        write_tsv(place("importance.tsv"), self.importance)
        if self.loci is not None:
            write_tsv(place("loci.tsv"), self.loci)
        write_tsv(place("oob.tsv"), self.oob)
        self.model.save(place("model"))
        start = time.perf_counter()
        write_report(self._findings, place("html"))
        self._report_seconds = time.perf_counter() - start
        place("summary.json").write_text(json.dumps(self.summary, indent=2) + "\n", "utf-8")
        write_log(place("log"), self._log)

    def __repr__(self) -> str:
        return "\n".join(terminal_summary(self._findings))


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
        study = _study_table if keywords.flags_among(("label", "descriptor")) else _study_genotypes
        findings, model = study(inputs, keywords, resources, checkpoint)
        findings.notes.command = command
        for warning in findings.notes.warnings:
            log.warning("%s", warning)
        last = terminal_summary(findings)
        result = Result(findings, model, dict(resources.seconds), [*lines, *last])
        if out is not None:
            result.write(out)
            last += ["", f"Wrote {out}.html (the report), {out}.importance.tsv and the other {out}.* files."]
    log.info("\n".join(["", *last]))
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
    plan, path, record = _plan(keywords), keywords.given.get("genes"), keywords.record
    require_file("genes", path)
    with resources.timed("read"):
        cohort, notes = read_cohort(
            inputs,
            record(GenotypeInput),
            record(TraitInput),
            record(TraitCoding),
            record(TextOptions),
            resources,
        )
        assert cohort.genotypes is not None
        genes = None if path is None else read_genes(path, contigs_of(cohort.genotypes.variants))
    return fit_genotypes(cohort, notes, plan, genes, resources, checkpoint)


def _plan(keywords: Keywords) -> ForestPlan:
    plan = keywords.record(ForestPlan)
    asked = [keywords.flags_among(("permutations", "pcs", "covar", "covar_name"))]
    asked += [] if plan.importance in (None, "impurity") else [f"--importance {plan.importance}"]
    if plan.by_samples and any(asked):
        raise InputError(f"--partition-by samples cannot do {', '.join(filter(None, asked))}. Leave one out.")
    return plan
