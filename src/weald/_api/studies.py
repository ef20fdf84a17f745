"""From a command's keywords to a study of genotypes, and from its traits to their results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from weald._api.command import to_be_written
from weald._api.keywords import Keywords, fields_of
from weald._api.results import REPORT_SUFFIXES, Reported
from weald._association.plan import TestPlan
from weald._errors import InputError
from weald._files import StrPath
from weald._inputs.genotypes import GenotypeInput, require_file
from weald._inputs.study import StudyInputs
from weald._log import log
from weald._report.traits import traits_in_terminal, write_traits
from weald._runtime.outputs import check_outputs
from weald._runtime.progress import Report, in_lines
from weald._runtime.resources import Limits, Resources
from weald._study.each_trait import EachTrait
from weald._study.from_null import SavedTraits
from weald._study.saved.null_folder import NullFolder
from weald._study.trait_runs import TraitRun, TraitRuns
from weald._traits.options import FitColumns, TextOptions, TraitCoding, TraitInput

Runs = TypeVar("Runs", bound=TraitRuns)
SHARED_KEYWORDS = fields_of(TraitInput, TraitCoding, TextOptions, GenotypeInput, TestPlan, Limits)
SHARED_KEYWORDS["resume"] = False
SHARED_SUFFIXES = (*REPORT_SUFFIXES, "means.tsv")
SUMSTATS_SUFFIXES = ("ssf.tsv.gz", "ssf.tsv.gz.tbi", "ssf.tsv.gz.csi", "ssf.tsv.gz-meta.yaml", "plink.tsv")
_FIXED = {*fields_of(TraitInput, TraitCoding)} - {"pheno_name"}
_FIXED |= {"kinship", "condition", "quantile_normalize", "pcs", "time", "keep", "remove", "mind"}
"""What a saved null model has decided."""


def study_inputs(inputs: Any, keywords: Keywords, is_tested: bool, resources: Resources) -> StudyInputs:
    """`is_tested` says whether a kinship may be needed, and with it the whole genome."""
    testing, record = keywords.record(TestPlan), keywords.record
    if isinstance(inputs, list) and not inputs:
        raise InputError("There is no input. Give one or more genotype files.")
    require_file("genes", testing.genes)
    whole = bool(keywords.given.get("pcs") or testing.condition or (is_tested and testing.is_auto))
    traits = record(TraitInput), record(FitColumns), record(TraitCoding), record(TextOptions)
    return StudyInputs(inputs, record(GenotypeInput), *traits, resources, whole, testing.kinship_genotypes)


def _saved_traits(
    inputs: Any, keywords: Keywords, out: StrPath | None, main: str, opened: tuple[Resources, list[str]]
) -> SavedTraits:
    """The traits that `--null` and `--pheno-name` choose. `main` is the suffix of a trait's main table."""
    if flags := keywords.flags_among(_FIXED):
        raise InputError(
            f"{flags}: with --null, the null model has decided the samples, traits, covariates and kinship. "
            "Give such flags to `weald null`."
        )
    testing, folder = keywords.record(TestPlan), NullFolder.open(keywords.given["null"])
    require_file("genes", testing.genes)
    listed = folder.chosen(keywords.given.get("pheno_name"))
    settings = {name: x for name, x in keywords.settings().items() if name not in _FIXED}
    is_one = len(listed) == 1 and not keywords.given.get("all_traits")
    runs = TraitRuns(None if is_one else [each.name for each in listed], settings, out, main, *opened)
    return SavedTraits(
        runs, folder, listed, inputs, keywords.record(GenotypeInput), keywords.record(TextOptions), testing
    )


def traits_to_test(
    inputs: Any,
    keywords: Keywords,
    suffixes: Sequence[str],
    opened: tuple[Resources, list[str]],
    out: StrPath | None,
    *own: Any,
) -> tuple[SavedTraits | EachTrait, "Results[Any]"]:
    """Those of `--null` or else of `--pheno`, and what takes their results. See `Results.of`."""
    if "null" in keywords.given:
        saved = _saved_traits(inputs, keywords, out, suffixes[0], opened)
        return saved, Results(saved.runs, *own).checked(suffixes, keywords)
    results = Results.of(
        study_inputs(inputs, keywords, True, opened[0]), keywords, suffixes, opened, out, *own
    )
    return results.each, results


@dataclass
class Results(Generic[Runs]):
    """Writes each trait's result as it comes. A command `from_shell` keeps none of several."""

    each: Runs
    command: str
    from_shell: bool
    kept: dict[Any, Any] = field(default_factory=dict)
    _report: Report = field(default_factory=lambda: in_lines("Traits"))
    _next_steps: list[str] = field(default_factory=list)

    @staticmethod
    def of(
        inputs: StudyInputs,
        keywords: Keywords,
        suffixes: Sequence[str],
        opened: tuple[Resources, list[str]],
        out: StrPath | None,
        *own: Any,
    ) -> "Results[EachTrait]":
        """`opened` is what `open_command` gives, and the main table's suffix comes first."""
        each = EachTrait(inputs, keywords.record(TestPlan), keywords.settings(), out, suffixes[0], *opened)
        return Results(each, *own).checked(suffixes, keywords)

    def checked(self, suffixes: Sequence[str], keywords: Keywords) -> Self:
        """Fail now if the files of several traits cannot be written."""
        if self.each.names is not None and self.each.out is not None:
            check_outputs(self.each.out, ["traits.tsv", "shared.tsv"])
            for prefix in filter(None, self.each.prefixes):
                check_outputs(prefix, to_be_written(suffixes, keywords))
        return self

    def add(self, run: TraitRun, result: Reported[Any]) -> None:
        if run.name is not None:
            log.info("\nThe results for %r:", run.name)
        seconds = Counter(self.each.resources.seconds)
        seconds.update(run.resources.seconds)
        result._finish(self.command, run.prefix, seconds, self.each.lines, run.name is None)
        run.summary = result.summary
        has_found = run.summary.get("significant_loci") or run.summary.get("significant_genes")
        if run.prefix is not None and (has_found or not self._next_steps):
            self._next_steps = result._next_steps(run.prefix)
        if run.name is not None:
            self._report(
                sum(bool(own.summary or own.error) for own in self.each.all), len(self.each.prefixes)
            )
        run.forget()
        if run.name is None or not self.from_shell:
            self.kept[run.name] = result

    def finish(self) -> Any:
        """The result or, of several traits, a dict of them. From the shell, any that failed is an error."""
        if self.each.names is None:
            return self.kept[None]
        runs, out = self.each.all, self.each.out
        log.info("%s", "\n".join(["", *traits_in_terminal(runs)]))
        if out is not None:
            write_traits(out, runs, self.each.settings, self.command, self.each.lines)
            log.info(f"\nWrote {out}.html, which leads to each trait's report, and {out}.traits.tsv.")
            for line in self._next_steps:
                log.info("%s", line)
        self.each.raise_failures(self.from_shell)
        return {name: self.kept[name] for name in self.each.names if name in self.kept}
