"""The figures of a selection meeting."""

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage

from weald._report.breeding.ranks import Z90, best_rows, steadiness
from weald._report.breeding.words import PROGENY
from weald._report.figures.drawing import (
    COLOURS,
    GREY,
    HALF,
    WIDE,
    Plot,
    add_axes,
    dots,
    key_above,
    new_axes,
    places_in_svg,
    scatter,
)
from weald._report.formatting import number, printable
from weald._study.breeding.findings import BlupFindings, CrossFindings

_BEST, _MARKED, _MOST_NAMED, _MOST_NUMBERED = 40, 20, 40, 12


def best_values(findings: BlupFindings) -> Plot:
    rows, trait = best_rows(findings, _BEST), printable(findings.trait)
    values, errors = (own[rows, findings.goal] for own in (findings.values.values, findings.values.errors))
    figure = Figure((WIDE, 3.7))
    axes = add_axes(figure, "", f"Value of {trait}", (0.8, 1.1, WIDE - 0.25, 3.4))
    has_records, places = findings.records[rows, findings.goal] > 0, np.arange(len(rows))
    for own, colour, name in (
        (has_records, COLOURS[0], "with records"),
        (~has_records, COLOURS[1], "without records"),
    ):
        axes.vlines(
            places[own], (values - Z90 * errors)[own], (values + Z90 * errors)[own], colour, linewidth=1
        )
        dots(axes, places[own], values[own], colour, 5, label=name)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xticks(
        places,
        [printable(name, 14) for name in findings.names.take(rows).to_pylist()],
        rotation=90,
        fontsize=8,
    )
    key_above(axes)
    return Plot(
        "values", "The highest values", "Each bar is a 90% interval. Zero is the population's mean.", figure
    )


def correlations(findings: BlupFindings) -> Plot | None:
    if (count := len(findings.columns)) < 2:
        return None
    order = leaves_list(linkage(1 - findings.correlations[np.triu_indices(count, 1)].clip(-1, 1), "average"))
    matrix, names = (
        findings.correlations[np.ix_(order, order)],
        [printable(findings.columns[at], 20) for at in order],
    )
    margin = 0.25 + 0.062 * max(map(len, names))
    figure = Figure((HALF, HALF - 0.7))
    axes = add_axes(figure, "", "", (margin, margin, HALF - 0.8, HALF - 0.8))
    image = axes.pcolormesh(
        np.arange(count),
        np.arange(count),
        matrix,
        cmap="RdBu",
        vmin=-1,
        vmax=1,
        rasterized=count > _MOST_NUMBERED,
    )
    shown, size = np.arange(count if count <= _MOST_NAMED else 0), min(8, 170 / count)
    axes.set_xticks(shown, names[: len(shown)], rotation=90, fontsize=size)
    axes.set_yticks(shown, names[: len(shown)], fontsize=size)
    axes.invert_yaxis()
    for (row, column), value in np.ndenumerate(matrix) if count <= _MOST_NUMBERED else ():
        text, colour = number(round(value, 2), 2), "white" if abs(value) > 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", fontsize=min(9, 60 / count), color=colour)
    figure.colorbar(
        image, add_axes(figure, "", "", (HALF - 0.65, margin, HALF - 0.52, HALF - 0.8)), ticks=[-1, 0, 1]
    )
    return Plot(
        "correlations",
        "Genetic correlations",
        "Those that are alike lie side by side. Near 1, two rank the individuals alike.",
        figure,
    )


def stability(findings: BlupFindings) -> Plot | None:
    if (found := steadiness(findings)) is None:
        return None
    (output, spreads), best = found, best_rows(findings, _MARKED)
    values, trait = findings.values.values[:, output], printable(findings.outputs[output][0], 28)
    figure, axes = new_axes(
        f"Value of {trait} over all environments", "SD between environments", HALF, HALF - 0.7, 0.3
    )
    scatter(axes, values, spreads, GREY)
    dots(axes, values[best], spreads[best], COLOURS[0], 5, label=f"the best {len(best)}")
    key_above(axes)
    names = map(printable, findings.names.take(best).to_pylist())
    hover = list(zip(*places_in_svg(axes, values[best], spreads[best]), names, strict=True))
    caption = (
        "At the lower right, an individual is good everywhere. One with few records "
        "looks steadier than it may be."
    )
    return Plot("stability", "Stability", caption, figure, hover)


def crosses(findings: CrossFindings) -> Plot:
    means, spreads = (findings.table[name].to_numpy() for name in ("mean", "sd"))
    figure, axes = new_axes(
        f"Mean of {printable(findings.trait)}", f"SD of the {PROGENY[findings.progeny]}", WIDE, 3.6, 0.3
    )
    scatter(axes, means, spreads, GREY)
    best = findings.table[:_MARKED].to_pylist()
    dots(axes, means[:_MARKED], spreads[:_MARKED], COLOURS[0], 5, label=f"the {len(best)} most useful")
    key_above(axes)
    names = (f"{printable(row['parent_a'])} by {printable(row['parent_b'])}" for row in best)
    hover = list(zip(*places_in_svg(axes, means[:_MARKED], spreads[:_MARKED]), names, strict=True))
    return Plot(
        "crosses", "Mean and spread of each cross", "A wide spread makes up for a lower mean.", figure, hover
    )
