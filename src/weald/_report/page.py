"""The page: one file that opens offline."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from weald._files import StrPath
from weald._report import listings, words
from weald._report.drawing.plots import Plot
from weald._report.figures import accuracy, checks, columns, genome, loci
from weald._report.formatting import clipped, counted
from weald._report.measures import Scored, has_variants
from weald._report.methods import methods
from weald._report.pairs import top_loci
from weald._study.findings import Findings
from weald._version import __version__

FigureFiles = tuple[Path, str]
"""A folder to make, and the kind of file to put in it for each figure."""


def write_report(findings: Findings, path: StrPath, figures: FigureFiles | None = None) -> None:
    """Write the report at `path`, which the caller stages."""
    forest = findings.forest
    scored = None if forest is None else Scored(findings)
    sizes = [counted(len(findings.observed), "sample"), counted(len(findings.ranking), words.unit(findings))]
    plots = {
        "overview": _overview(findings),
        "views": [loci.locus(findings, view, rank) for rank, view in enumerate(findings.views, 1)],
        "cells": top_loci.plots(findings),
        "accuracy": []
        if forest is None or scored is None
        else _present(
            [
                accuracy.curve(forest, scored),
                accuracy.roc(scored),
                accuracy.survival(findings) or accuracy.observed_against_predicted(scored),
            ]
        ),
        "checks": _present([checks.qq(findings), checks.components(findings)]),
    }
    write_page(
        "study.html",
        path,
        [plot for some in plots.values() for plot in some],
        figures,
        title=clipped(findings.trait, 80),
        sizes=sizes + ([] if forest is None else [counted(forest.settings.trees, "tree")]),
        summary=words.summary(findings, scored),
        notes=findings.notes,
        signals=listings.signals(findings),
        ranked=listings.ranked(findings),
        interacting=listings.interacting(findings),
        pairs=top_loci.listing(findings),
        classes=None if scored is None else listings.classes(findings, scored),
        judged=[*filter(None, [listings.members(findings), listings.cross_validation(findings)])],
        methods=methods(findings),
        digest=forest and forest.digest,
        **plots,
    )


def _overview(findings: Findings) -> list[Plot]:
    if not has_variants(findings):
        return [columns.bars(findings)]
    layout = genome.Layout.of(findings.ranking)
    return _present([genome.manhattan(findings, layout), genome.importances(findings, layout)])


def _present(plots: Iterable[Plot | None]) -> list[Plot]:
    return [plot for plot in plots if plot is not None]


def write_page(
    template: str, path: StrPath, plots: list[Plot], figures: FigureFiles | None, **values: Any
) -> None:
    """Fill a template that extends `page.html`. Several threads may do so at once."""
    script = _asset("page.js")
    page = (
        _templates()
        .get_template(template)
        .render(
            version=__version__,
            style=Markup(_asset("page.css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **values,
        )
    )
    Path(path).write_text(page, encoding="utf-8", errors="replace", newline="\n")
    if figures is not None:
        folder, kind = figures
        folder.mkdir()
        for plot in plots:
            plot.save(folder, kind)
        captions = (
            f"{plot.name}.{kind}: {plot.title}. {plot.caption} {plot.guide}".rstrip() + "\n" for plot in plots
        )
        (folder / "captions.txt").write_text("\n".join(captions), "utf-8", "replace")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["with_flags"] = _with_flags
    return environment


def _with_flags(sentence: str) -> Markup:
    """A browser would break a line within a flag such as --trees."""
    parts = re.split(r"(?<!\S)(--[a-z][a-z0-9-]*)", sentence)
    return Markup().join(Markup("<span>{}</span>").format(x) if at % 2 else x for at, x in enumerate(parts))


@cache
def _asset(name: str) -> str:
    return files("weald._report").joinpath("templates", name).read_text(encoding="utf-8")
