"""`weald.blup`: breeding values, from the inputs to the files."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.predict import Model
from weald._api.results import REPORT_SUFFIXES, ExtraFiles, Place, Reported
from weald._breeding.reading.plots import PlotReader, index_weights
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._inputs.genotypes import GenotypeInput, name_of, require_file
from weald._inputs.notes import Notes
from weald._prediction.plan import PredictionPlan
from weald._report import next_steps
from weald._report.breeding import words
from weald._report.breeding.page import write_values
from weald._runtime.resources import Limits
from weald._study.breeding.blup import BlupStudy
from weald._study.breeding.findings import BlupFindings
from weald._traits.options import TextOptions, TraitInput
from weald._traits.source import SheetSource

KEYWORDS = fields_of(TraitInput, TextOptions, GenotypeInput, Limits) | {"pedigree": None, "index": None}
KEYWORDS |= {"all_traits": False, "cv": None, "cv_by": None, "cv_repeats": 1, "seed": 1, "figures": None}
del KEYWORDS["families"]  # the relationships stand for them


class BlupResult(Reported[BlupFindings]):
    """What `blup` found. The tables are Arrow tables, with the columns of the files of the same names."""

    _MAIN = "blup.tsv"

    @cached_property
    def blup(self) -> pa.Table:
        """Everyone's value, for each trait in each environment and over all."""
        return self._findings.table()

    @property
    def components(self) -> pa.Table:
        """Variances, heritabilities and correlations."""
        return self._findings.components

    @property
    def cv(self) -> pa.Table | None:
        """The predictions of cross-validation, if there was any."""
        return self._findings.cv

    @property
    def conflicts(self) -> pa.Table | None:
        """The parents that the genotypes contradict. None without both genotypes and a pedigree."""
        return self._findings.conflicts

    @property
    def model(self) -> Model | None:
        """The marker effects, for `crosses` and to predict with. None without genotypes."""
        return None if self._findings.model is None else Model(self._findings.model)

    def _write_tables(self, place: Place) -> None:
        for name in ("blup", "components", "cv", "conflicts"):
            if (table := getattr(self, name)) is not None:
                write_tsv(place(f"{name}.tsv"), table)
        if self.model is not None:
            self.model.save(place("model"))

    def _write_report(self, path: Path, figures: tuple[Path, str] | None) -> None:
        write_values(self._findings, path, figures)

    def _next_steps(self, out: StrPath) -> list[str]:
        return next_steps.cross(out, self.model is not None)

    def __repr__(self) -> str:
        return "\n".join(words.values_in_terminal(self._findings))


def blup(inputs: Any = None, *, out: StrPath | None = None, **options: Any) -> BlupResult:
    """Breeding values with their reliabilities, from genotypes, a `pedigree`, or both.

    `inputs` is a path, a list of paths, or what `read_genotypes` returns. The `options` are the flags of
    `weald blup`, with underscores for dashes. With `out`, the files are written under that prefix.

        result = weald.blup("lines.vcf.gz", pheno="plots.csv", pheno_name="yield", environment="trial")
        result.blup, result.components
    """
    keywords, inputs = (
        Keywords("blup", options, KEYWORDS),
        as_paths(() if inputs is None else inputs),
    )
    return run_blup(inputs, keywords, out, shell_command("blup", inputs, keywords, out))


def run_blup(inputs: Any, keywords: Keywords, out: StrPath | None, command: str) -> BlupResult:
    given, has_genotypes = keywords.given, not isinstance(inputs, list) or bool(inputs)
    own = ["model", *["conflicts.tsv"] * ("pedigree" in given)] * has_genotypes
    suffixes = ("blup.tsv", "components.tsv", "cv.tsv", *own, *REPORT_SUFFIXES)
    with open_command(command, inputs, keywords, out, suffixes) as (resources, lines):
        if not has_genotypes and "pedigree" not in given:
            raise InputError("There is no input. Give one or more genotype files, --pedigree FILE, or both.")
        if not has_genotypes and (misplaced := keywords.flags_among(fields_of(GenotypeInput))):
            raise InputError(f"{misplaced}: only for genotypes, and there is only a pedigree.")
        require_file("pedigree", given.get("pedigree"))
        reader, extra = _plot_reader(keywords), keywords.record(ExtraFiles)
        pedigree = SheetSource.of(given["pedigree"], "pedigree") if "pedigree" in given else None
        sheets = {"Pedigree": pedigree, "Traits": reader.pheno, "Covariates": reader.covar}
        files = {"Genotypes": name_of(inputs)} if has_genotypes else {}
        notes = Notes(
            files | {role: own.name for role, own in sheets.items() if own}, settings=keywords.settings()
        )
        study = BlupStudy(
            inputs if has_genotypes else None,
            keywords.record(GenotypeInput),
            pedigree,
            reader,
            given.get("index"),
            keywords.record(PredictionPlan),
            notes.settings["seed"],
            notes,
            resources,
        )
        result = BlupResult(study.run(), extra)
        result._finish(command, out, resources.seconds, lines)
    return result


def _plot_reader(keywords: Keywords) -> PlotReader:
    """Without --pheno-name, the traits are those of --index."""
    given, traits = keywords.given, keywords.record(TraitInput)
    if traits.pheno is None:
        raise InputError("Name the traits with --pheno FILE --pheno-name COLUMN.")
    if (all_traits := given.get("all_traits", False)) and traits.pheno_name:
        raise InputError("--all-traits takes every column, and --pheno-name chooses some. Give only one.")
    weighed = list(index_weights(given["index"])) if "index" in given else []
    wanted = [traits.pheno_name] if isinstance(traits.pheno_name, str) else traits.pheno_name or weighed
    covar = None if traits.covar is None else SheetSource.of(traits.covar, "covar")
    text, pheno = keywords.record(TextOptions), SheetSource.of(traits.pheno, "pheno")
    return PlotReader(traits, wanted, all_traits, given.get("cv_by"), text, pheno, covar)
