"""`weald.null`: fit null models once and save them, and open them for the commands that take `--null`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths
from weald._api.studies import SHARED_KEYWORDS, study_inputs
from weald._association.plan import TestPlan
from weald._files import StrPath
from weald._log import log, write_log
from weald._report import next_steps
from weald._report.formatting import aligned, printable
from weald._report.summary import write_summary
from weald._report.traits import traits_in_terminal
from weald._runtime.outputs import outputs
from weald._study.each_trait import EachTrait
from weald._study.findings import SUMMARY_VERSION
from weald._study.null import fit_and_keep, move_into
from weald._study.saved.unfinished import kept_if_stopped
from weald._version import __version__

_NOT_OF_A_NULL = ("families", "coverage", "locus_kb", "locus_r2", "genes")
KEYWORDS = {name: x for name, x in SHARED_KEYWORDS.items() if name not in _NOT_OF_A_NULL}
KEYWORDS |= {"pcs": 0, "all_traits": False, "time": None}
_SHOWN = ("trait", "task", "samples", "heritability", "heritability_se", "warnings")


@dataclass(frozen=True, repr=False)
class NullResult:
    """The `folder` is what `assoc` and `rare` take as `null`. The result itself serves as that path."""

    folder: Path
    summary: dict[str, Any] = field(compare=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        rows = [
            {
                "trait": printable(each["trait"], 40),
                "samples": f"{each['samples']:,}",
                "heritability": "NA" if each["heritability"] is None else f"{each['heritability']:.3f}",
            }
            for each in self.summary["traits"]
            if each["status"] == "done"
        ]
        return "\n".join(aligned(rows))


def null(inputs: Any, *, out: StrPath, **options: Any) -> NullResult:
    """Fit the null model of one trait or many, and save it in the folder `out` + ".null".

    The `inputs` stand for the whole genome, as an array does. The `options` are the flags of `weald null`.

        model = weald.null("array.bed", pheno="traits.csv", all_traits=True, out="model")
        weald.assoc("chr1.bgen", null=model, out="chr1")
    """
    keywords, inputs = Keywords("null", options, KEYWORDS), as_paths(inputs)
    return run_null(inputs, keywords, out, shell_command("null", inputs, keywords, out), from_shell=False)


def run_null(
    inputs: Any, keywords: Keywords, out: StrPath, command: str, from_shell: bool = True
) -> NullResult:
    testing, settings = keywords.record(TestPlan), keywords.settings()
    with open_command(command, inputs, keywords, out, ("null/", "summary.json", "log")) as (resources, lines):
        files = study_inputs(inputs, keywords, True, resources)
        each = EachTrait(files, testing, settings, out, "null", resources, lines)
        with kept_if_stopped(each) as unfinished:
            fit_and_keep(each, testing, settings["pcs"], unfinished)
            if all(run.error for run in each.all):
                each.raise_failures(True)
            result = NullResult(Path(f"{out}.null"), _summary(each))
            with outputs(out) as place:
                write_summary(place("summary.json"), result.summary)
                own = [line for run in each.all for line in run.lines]
                write_log(place("log"), [*lines, *own, *repr(result).split("\n")])
                move_into(place("null"), each, unfinished)
        last = [*traits_in_terminal(each.all), "", f"Wrote {result.folder}, and the details in {out}.log."]
        log.info("%s", "\n".join(["", *last, *next_steps.scan(result.folder)]))
        each.raise_failures(from_shell)
        return result


def _summary(each: EachTrait) -> dict[str, Any]:
    """A single trait's own summary is at the top too."""
    traits = [
        {"trait": run.name, "status": "done" if run.summary else "failed", "error": run.error}
        | {name: run.summary[name] for name in _SHOWN if run.summary}
        for run in each.all
    ]
    top = {"format": SUMMARY_VERSION, "version": __version__, **each.settings}
    seconds = {step: round(value, 4) for step, value in each.resources.seconds.items()}
    return (
        top
        | dict(each.all[0].summary or {} if each.names is None else {})
        | {"traits": traits, "seconds": seconds}
    )
