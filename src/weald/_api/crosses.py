"""`weald.crosses`: the ranked crosses, from the inputs to the files."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.predict import Model, load_model
from weald._api.results import REPORT_SUFFIXES, ExtraFiles, Place, Reported
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._genotypes.formats.registry import KnownNames
from weald._inputs.genotypes import GenotypeInput, filtered_genotypes, name_of
from weald._inputs.notes import Notes
from weald._report import next_steps
from weald._report.breeding import words
from weald._report.breeding.page import write_crosses
from weald._runtime.resources import Limits
from weald._study.breeding.crosses import CrossPlan, CrossStudy, Goal
from weald._study.breeding.findings import CrossFindings
from weald._traits.options import TextOptions

KEYWORDS = fields_of(CrossPlan, GenotypeInput, Limits) | {"figures": None, "sheet": None, "na_values": ()}


class CrossesResult(Reported[CrossFindings]):
    """What `crosses` found."""

    _MAIN = "crosses.tsv"

    @property
    def crosses(self) -> pa.Table:
        """One row a cross, the most useful first, with the columns of `crosses.tsv`."""
        return self._findings.table

    def _write_tables(self, place: Place) -> None:
        write_tsv(place("crosses.tsv"), self.crosses)

    def _write_report(self, path: Path, figures: tuple[Path, str] | None) -> None:
        write_crosses(self._findings, path, figures)

    def _next_steps(self, out: StrPath) -> list[str]:
        return next_steps.choose_crosses(bool(self._findings.notes.settings["parents"]))

    def __repr__(self) -> str:
        return "\n".join(words.crosses_in_terminal(self._findings))


def crosses(model: Any, inputs: Any, *, out: StrPath | None = None, **options: Any) -> CrossesResult:
    """Rank the crosses among some candidates by their usefulness.

    `model` is a path, or a result of `blup` or `fit`, or its `model`. `inputs` are the candidates' genotypes.
    The `options` are the flags of `weald crosses`, with underscores for dashes.

        weald.crosses(result.model, "lines.vcf.gz", index={"yield": 2, "height": -1}).crosses.slice(0, 5)
    """
    model = getattr(model, "model", model)
    if not isinstance(model, Model | str | os.PathLike | None):
        raise InputError(f"`model` is a path, or a result of `blup` or `fit`, not a {type(model).__name__}.")
    keywords, inputs = Keywords("crosses", options, KEYWORDS), as_paths(inputs)
    words = [
        "MODEL" if isinstance(model, Model) else model,
        *(inputs if isinstance(inputs, list) else ["INPUT"]),
    ]
    return run_crosses(model, inputs, keywords, out, shell_command("crosses", words, keywords, out))


def run_crosses(
    model: Any, inputs: Any, keywords: Keywords, out: StrPath | None, command: str
) -> CrossesResult:
    read = [model, *(inputs if isinstance(inputs, list) else [inputs])]
    with open_command(command, read, keywords, out, ("crosses.tsv", *REPORT_SUFFIXES)) as (resources, lines):
        if model is None:
            raise InputError("There is no model: `blup` gives one only with genotypes.")
        plan, chosen, text = (
            keywords.record(CrossPlan),
            keywords.record(GenotypeInput),
            keywords.record(TextOptions),
        )
        data, extra = (
            (model if isinstance(model, Model) else load_model(model))._data,
            keywords.record(ExtraFiles),
        )
        goal = Goal.of(data, plan.index)
        assert data.variants is not None
        known = KnownNames(
            markers=frozenset(() if chosen.map is None else data.variants.table["id"].drop_null().to_pylist())
        )
        with resources.timed("read"):
            found = filtered_genotypes(inputs, chosen, resources, empty_sites=True, text=text, known=known)
        files = {
            "Model": "in memory" if isinstance(model, Model) else str(model),
            "Genotypes": name_of(inputs),
        }
        notes = Notes(files, [*found.counts], settings=keywords.settings())
        study = CrossStudy(data, found.genotypes, inputs, chosen.map, text, notes, resources)
        result = CrossesResult(study.run(goal, plan, study.pools(plan)), extra)
        result._finish(command, out, resources.seconds, lines)
    return result
