"""From a command's keywords to a study of genotypes, and from its traits to their results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from weald._api.command import to_be_written
from weald._api.keywords import Keywords, fields_of
from weald._api.results import StudyResult
from weald._association.plan import TestPlan
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._inputs.genotypes import GenotypeInput, require_file
from weald._inputs.study import StudyInputs
from weald._log import log
from weald._runtime.outputs import check_outputs
from weald._runtime.resources import Limits, Resources
from weald._study.each_trait import EachTrait, TraitRun
from weald._traits.options import FitColumns, TextOptions, TraitCoding, TraitInput

SHARED_KEYWORDS = fields_of(TraitInput, TraitCoding, TextOptions, GenotypeInput, TestPlan, Limits)
SHARED_KEYWORDS["resume"] = False
SHARED_SUFFIXES = ("summary.json", "html", "log", "means.tsv", "figures/")
SUMSTATS_SUFFIXES = ("ssf.tsv.gz", "ssf.tsv.gz.tbi", "ssf.tsv.gz.csi", "ssf.tsv.gz-meta.yaml", "plink.tsv")


def study_inputs(inputs: Any, keywords: Keywords, is_tested: bool, resources: Resources) -> StudyInputs:
    """`is_tested` says whether a kinship may be needed, and with it the whole genome."""
    testing, record = keywords.record(TestPlan), keywords.record
    if isinstance(inputs, list) and not inputs:
        raise InputError("There is no input. Give one or more genotype files.")
    require_file("genes", testing.genes)
    whole = bool(keywords.given.get("pcs") or testing.condition or (is_tested and testing.is_auto))
    traits = record(TraitInput), record(FitColumns), record(TraitCoding), record(TextOptions)
    return StudyInputs(inputs, record(GenotypeInput), *traits, resources, whole)


@dataclass
class Results:
    """Writes each trait's result as it comes. A command `from_shell` keeps none of several."""

    each: EachTrait
    out: StrPath | None
    command: str
    from_shell: bool
    kept: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        inputs: StudyInputs,
        keywords: Keywords,
        suffixes: Sequence[str],
        opened: tuple[Resources, list[str]],
        *own: Any,
    ) -> Self:
        """`opened` is what `open_command` gives, and the main table's suffix comes first."""
        each = EachTrait(inputs, keywords.record(TestPlan), keywords.settings(), own[0], suffixes[0], *opened)
        if each.names is not None and own[0] is not None:
            check_outputs(own[0], ["traits.tsv"])
            for prefix in filter(None, each.prefixes):
                check_outputs(prefix, to_be_written(suffixes, keywords))
        return cls(each, *own)

    def add(self, run: TraitRun, result: StudyResult) -> None:
        seconds = Counter(self.each.resources.seconds)
        seconds.update(run.resources.seconds)
        result._finish(self.command, run.prefix, seconds, self.each.lines)
        run.summary = result.summary
        del run.cohort, run.notes
        if run.name is None or not self.from_shell:
            self.kept[run.name] = result

    def finish(self, settings: Mapping[str, Any]) -> Any:
        """The result or, of several traits, a dict of them. From the shell, any that failed is an error."""
        if self.each.names is None:
            return self.kept[None]
        runs, out = self.each.all, self.out
        if out is not None:
            from weald._report.traits import write_traits  # with Matplotlib, which only writing needs

            write_traits(out, runs, settings, self.command, self.each.lines)
            log.info(f"\nWrote {out}.html, which leads to each trait's report, and {out}.traits.tsv.")
        failed = [run for run in runs if run.error is not None]
        if failed and (self.from_shell or len(failed) == len(runs)):
            raise InputError(
                f"{len(failed)} of the {len(runs)} traits failed: {a_few(str(run.name) for run in failed)}. "
                f"{'The others are written. ' * (len(failed) < len(runs))}The first cause: {failed[0].error}"
            )
        return {name: self.kept[name] for name in self.each.names if name in self.kept}
