"""The two pages, and their tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from weald._breeding.reading.plots import ALL
from weald._files import StrPath
from weald._report.breeding import figures, words
from weald._report.breeding.ranks import Ranks, steadiness
from weald._report.drawing.plots import Plot
from weald._report.formatting import clipped, counted, fixed
from weald._report.listings import MOST_ROWS
from weald._report.page import FigureFiles, write_page
from weald._report.tables import ERROR, NUMBER, TEXT, WHOLE, Listing, Writer
from weald._study.breeding.findings import BlupFindings, CrossFindings

_CROSSES_BESIDE_VALUES = 20


def _listing(name: str, title: str, caption: str, columns: Mapping[str, tuple[Any, Writer]]) -> Listing:
    """`columns` has, by its head, a column's cells and how each is written."""
    cells = zip(*(own for own, _ in columns.values()), strict=True)
    rows = [dict(zip(columns, row, strict=True)) for row in cells]
    return Listing.of(name, title, caption, {head: (head, own[1]) for head, own in columns.items()}, rows)


def _ranking(findings: BlupFindings) -> Listing:
    ranks, found, goal = Ranks.of(findings, MOST_ROWS), findings.values, findings.goal
    rows, places = ranks.rows, np.arange(1, len(ranks.rows) + 1)
    columns: dict[str, Any] = {
        "Rank": (places, WHOLE),
        "Individual": (findings.names.take(rows).to_pylist(), TEXT),
        "Value": (found.values[rows, goal], NUMBER),
        "SE": (found.errors[rows, goal], ERROR),
        "Reliability": (found.reliabilities[rows, goal], "{:.2f}".format),
        "Records": (findings.records[rows, goal], WHOLE),
        "Best rank": (np.minimum(ranks.ends[:, 0], places), WHOLE),
        "Worst rank": (np.maximum(ranks.ends[:, 1], places), WHOLE),
        "Top tenth": (ranks.chances, "{:.0%}".format),
    }
    if steady := steadiness(findings):
        columns["SD between environments"] = steady[1][rows], ERROR
    for at, (trait, place) in enumerate(findings.outputs):
        if place == ALL and at != goal:
            columns[f"{clipped(trait, 20)} value"] = found.values[rows, at], NUMBER
    caption = (
        "The best and the worst rank bound a 90% interval, and Top tenth is the chance of truly being in it. "
        f"These are the first {len(rows):,} of {len(findings.names):,}."
    )
    return _listing("ranking", "Ranking", caption, columns)


def _components(findings: BlupFindings) -> Listing:
    rows = [row for row in findings.components.to_pylist() if row["second"] is None]
    columns: dict[str, Any] = {"Of": (findings.columns, TEXT)}
    for name in dict.fromkeys(row["component"] for row in rows):
        estimates = [row["estimate"] for row in rows if row["component"] == name]
        columns[name.replace("_", " ").capitalize()] = (
            estimates,
            "{:.2f}".format if name == "heritability" else NUMBER,
        )
    columns["Its SE"] = [row["se"] for row in findings.heritabilities()], "{:.2f}".format
    return _listing("components", "Variances", "The heritability is that of a single record.", columns)


def _crosses(findings: CrossFindings, count: int, caption: str) -> Listing:
    table = findings.table[:count].to_pydict()
    columns: dict[str, Any] = {"Rank": (range(1, len(table["sd"]) + 1), WHOLE)}
    columns |= {"Parent": (table["parent_a"], TEXT), "Mate": (table["parent_b"], TEXT)}
    columns |= {
        "Mean": (table["mean"], NUMBER),
        "SD": (table["sd"], NUMBER),
        "Usefulness": (table["usefulness"], NUMBER),
    }
    columns["Kinship"] = table["kinship"], lambda kinship: fixed(kinship, 2)
    caption += " A kinship of 0 is that of an average pair, and 1 about that of an individual with itself."
    return _listing("best-crosses", "The most useful crosses", caption, columns)


def _write(
    findings: BlupFindings | CrossFindings,
    path: StrPath,
    files: FigureFiles | None,
    sections: list[dict[str, Any]],
    sizes: list[str],
    summary: list[str],
    methods: list[str],
) -> None:
    """Each section has a `title`, and any of a `wide` plot, a `pair` of plots and a `table`."""
    sections = [{"wide": None, "pair": [], "table": None} | each for each in sections]
    plots: list[Plot] = [plot for each in sections for plot in (each["wide"], *each["pair"]) if plot]
    parts = {"notes": findings.notes, "sizes": sizes, "summary": summary, "methods": methods, "digest": None}
    write_page(
        "breeding.html", path, plots, files, title=clipped(findings.trait, 80), sections=sections, **parts
    )


def write_values(findings: BlupFindings, path: StrPath, files: FigureFiles | None) -> None:
    """Write the report at `path`, which the caller stages."""
    sizes = [counted(len(findings.names), "individual"), counted(findings.notes.details["records"], "record")]
    sizes += [counted(len(findings.environments), "environment")] * bool(findings.environments)
    pair = [plot for plot in (figures.correlations(findings), figures.stability(findings)) if plot]
    sections: list[dict[str, Any]] = [
        {"title": "Whom to keep", "wide": figures.best_values(findings), "table": _ranking(findings)},
        {
            "title": "Environments" if findings.environments else "Traits",
            "pair": pair,
            "table": _components(findings),
        },
    ]
    methods = [" ".join(findings.notes.methods)]
    if (crosses := findings.crosses) is not None:
        caption = f"Among the best {crosses.candidates} genotyped parents; weald crosses ranks any others. "
        sections.append(
            {
                "title": "Whom to cross",
                "table": _crosses(crosses, _CROSSES_BESIDE_VALUES, caption + words.usefulness(crosses)),
            }
        )
        methods.append(f"For the crosses: {crosses.map}")
    _write(
        findings, path, files, sections, ["Breeding values", *sizes], words.about_values(findings), methods
    )


def write_crosses(findings: CrossFindings, path: StrPath, files: FigureFiles | None) -> None:
    """Write the report at `path`, which the caller stages."""
    sizes = [counted(findings.candidates, "candidate"), counted(len(findings.table), "cross", "crosses")]
    table = _crosses(findings, MOST_ROWS, f"These are the first {min(len(findings.table), MOST_ROWS):,}.")
    method = "Means and standard deviations follow from the model's marker effects and the parents' calls."
    sections = [{"title": "Crosses", "wide": figures.crosses(findings), "table": table}]
    summary, methods = words.about_crosses(findings), [f"{method} {findings.map}"]
    _write(findings, path, files, sections, ["Crosses", *sizes], summary, methods)
