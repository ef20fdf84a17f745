"""The two pages, and their tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from weald._breeding.reading.plots import ALL
from weald._files import StrPath
from weald._report.breeding import figures, words
from weald._report.breeding.ranks import Ranks, steadiness
from weald._report.drawing.plots import Plot
from weald._report.formatting import clipped, counted, number
from weald._report.listings import MOST_ROWS, Listing
from weald._report.page import FigureFiles, write_page
from weald._study.breeding.findings import BlupFindings, CrossFindings

_CROSSES_BESIDE_VALUES = 20
Columns = Mapping[str, tuple[Sequence[Any] | np.ndarray, Callable[[Any], str]]]
"""By its head, a column's cells and how each is written. Those that are `clipped` sort as text."""


def _listing(name: str, title: str, caption: str, columns: Columns) -> Listing:
    shown = [
        [("", "") if cell is None else (write(cell), "" if write is clipped else cell) for cell in cells]
        for cells, write in columns.values()
    ]
    heads = [(head, write is not clipped) for head, (_, write) in columns.items()]
    return Listing(name, title, caption, heads, list(zip(*shown, strict=True)), [False] * len(shown[0]))


def _ranking(findings: BlupFindings) -> Listing:
    ranks, found, goal = Ranks.of(findings, MOST_ROWS), findings.values, findings.goal
    rows, places = ranks.rows, np.arange(1, len(ranks.rows) + 1)
    columns: dict[str, Any] = {
        "Rank": (places, "{:,}".format),
        "Individual": (findings.names.take(rows).to_pylist(), clipped),
        "Value": (found.values[rows, goal], number),
        "SE": (found.errors[rows, goal], lambda se: number(se, 2)),
        "Reliability": (found.reliabilities[rows, goal], "{:.2f}".format),
        "Records": (findings.records[rows, goal], "{:,}".format),
        "Best rank": (np.minimum(ranks.ends[:, 0], places), "{:,}".format),
        "Worst rank": (np.maximum(ranks.ends[:, 1], places), "{:,}".format),
        "Top tenth": (ranks.chances, "{:.0%}".format),
    }
    if steady := steadiness(findings):
        columns["SD between environments"] = steady[1][rows], lambda spread: number(spread, 2)
    for at, (trait, place) in enumerate(findings.outputs):
        if place == ALL and at != goal:
            columns[f"{clipped(trait, 20)} value"] = found.values[rows, at], number
    caption = (
        "The best and the worst rank bound a 90% interval, and Top tenth is the chance of truly being in it. "
        f"These are the first {len(rows):,} of {len(findings.names):,}."
    )
    return _listing("ranking", "Ranking", caption, columns)


def _components(findings: BlupFindings) -> Listing:
    rows = [row for row in findings.components.to_pylist() if row["second"] is None]
    columns: dict[str, Any] = {"Of": (findings.columns, clipped)}
    for name in dict.fromkeys(row["component"] for row in rows):
        estimates = [row["estimate"] for row in rows if row["component"] == name]
        columns[name.replace("_", " ").capitalize()] = (
            estimates,
            "{:.2f}".format if name == "heritability" else number,
        )
    columns["Its SE"] = [row["se"] for row in findings.heritabilities()], "{:.2f}".format
    return _listing("components", "Variances", "The heritability is that of a single record.", columns)


def _crosses(findings: CrossFindings, count: int, caption: str) -> Listing:
    table = findings.table[:count].to_pydict()
    columns: dict[str, Any] = {"Rank": (range(1, len(table["sd"]) + 1), "{:,}".format)}
    columns |= {"Parent": (table["parent_a"], clipped), "Mate": (table["parent_b"], clipped)}
    columns |= {
        "Mean": (table["mean"], number),
        "SD": (table["sd"], number),
        "Usefulness": (table["usefulness"], number),
    }
    columns["Kinship"] = table["kinship"], lambda kinship: number(round(kinship, 2), 2)
    caption += " A kinship of 0 is that of an average pair, and 1 about that of an individual with itself."
    return _listing("best-crosses", "The most useful crosses", caption, columns)


def _write(
    findings: BlupFindings | CrossFindings,
    path: StrPath,
    files: FigureFiles | None,
    sections: list[dict[str, Any]],
    **parts: Any,
) -> None:
    """Each section has a `title`, and any of a `wide` plot, a `pair` of plots and a `table`."""
    sections = [{"wide": None, "pair": [], "table": None} | each for each in sections]
    plots: list[Plot] = [plot for each in sections for plot in (each["wide"], *each["pair"]) if plot]
    notes, title = findings.notes, clipped(findings.trait, 80)
    write_page(
        "breeding.html", path, plots, files, title=title, notes=notes, sections=sections, digest=None, **parts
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
        findings,
        path,
        files,
        sections,
        sizes=sizes,
        summary=words.about_values(findings),
        methods=methods,
    )


def write_crosses(findings: CrossFindings, path: StrPath, files: FigureFiles | None) -> None:
    """Write the report at `path`, which the caller stages."""
    sizes = [counted(findings.candidates, "candidate"), counted(len(findings.table), "cross", "crosses")]
    table = _crosses(findings, MOST_ROWS, f"These are the first {min(len(findings.table), MOST_ROWS):,}.")
    method = "Means and standard deviations follow from the model's marker effects and the parents' calls."
    sections = [{"title": "Crosses", "wide": figures.crosses(findings), "table": table}]
    _write(
        findings,
        path,
        files,
        sections,
        sizes=sizes,
        summary=words.about_crosses(findings),
        methods=[f"{method} {findings.map}"],
    )
