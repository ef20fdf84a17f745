"""The figures of a selection meeting."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from weald._report.breeding.ranks import Z90, best_rows, steadiness
from weald._report.breeding.words import PROGENY
from weald._report.drawing.axes import Axes
from weald._report.drawing.marks import INK, POINTS, Figure, text_width
from weald._report.drawing.plots import (
    COLOURS,
    GREY,
    HALF,
    WIDE,
    Plot,
    diverging,
    hover,
    new_axes,
)
from weald._report.drawing.scales import Scale
from weald._report.formatting import fixed, printable
from weald._study.breeding.findings import BlupFindings, CrossFindings

_BEST, _MARKED, _MOST_NAMED, _MOST_NUMBERED = 40, 20, 40, 12


def best_values(findings: BlupFindings) -> Plot:
    rows, trait = best_rows(findings, _BEST), printable(findings.trait)
    values, errors = (own[rows, findings.goal] for own in (findings.values.values, findings.values.errors))
    names = [printable(name, 18) for name in findings.names.take(rows).to_pylist()]
    low, high = values - Z90 * errors, values + Z90 * errors
    bottom = 0.2 + max(text_width(name, 8) for name in names) / POINTS
    figure, across = Figure(WIDE, bottom + 2.7), replace(Scale.of_names("", names, 1), size=8, is_turned=True)
    up = Scale.around(f"Value of {trait}", 0, values, low, high)
    axes = Axes(figure, (0.8, bottom, WIDE - 0.25, bottom + 2.4), across, up)
    axes.level(0, GREY)
    has_records, places = findings.records[rows, findings.goal] > 0, np.arange(len(rows))
    for own, colour, name in (
        (has_records, COLOURS[0], "with records"),
        (~has_records, COLOURS[1], "without records"),
    ):
        axes.segments((places[own], low[own]), (places[own], high[own]), colour, 1)
        axes.dots(places[own], values[own], colour, 5, "" if own.all() else name)
    axes.key_above()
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
    size, every, names = min(8, 170 / count), names, names if count <= _MOST_NAMED else []
    margin = 0.15 + max((text_width(name, size) for name in names), default=0) / POINTS
    figure, top = Figure(HALF, HALF - 0.7), HALF - 0.8
    scale = Scale("", -0.5, count - 0.5, list(enumerate(names)), size)
    axes = Axes(figure, (margin, margin, top, top), replace(scale, is_turned=True), scale.reversed(), False)
    shades = np.nan_to_num(matrix).round(1 + (count <= _MOST_NAMED))
    for shade in np.unique(shades).tolist():
        rows, columns = np.nonzero(shades == shade)
        axes.boxes((columns - 0.48, rows - 0.48), (columns + 0.48, rows + 0.48), diverging(shade))
    for (row, column), value in np.ndenumerate(matrix) if count <= _MOST_NUMBERED else ():
        text, colour = fixed(value, 2), "#ffffff" if abs(value) > 0.75 else INK
        axes.text(column, row, text, min(9, 68 / count), colour=colour)
    ticks = [(-1, "\N{MINUS SIGN}1"), (0, "0"), (1, "1")]
    bar = Axes(
        figure, (top + 0.4, margin, top + 0.53, top), Scale("", 0, 1, ()), Scale("", -1, 1, ticks), False
    )
    for shade in np.linspace(-1, 1, 50, endpoint=False).tolist():
        bar.boxes((0, shade), (1, 1), diverging(shade + 0.02))
    return Plot(
        "correlations",
        "Genetic correlations",
        "Those that are alike lie side by side. Near 1, two rank the individuals alike."
        + " Point at the diagonal for their names." * (not names),
        figure,
        hover(axes, np.arange(count), np.arange(count), every),
    )


def stability(findings: BlupFindings) -> Plot | None:
    if (found := steadiness(findings)) is None:
        return None
    (output, spreads), best = found, best_rows(findings, _MARKED)
    values, trait = findings.values.values[:, output], printable(findings.outputs[output][0], 28)
    across = Scale.around(f"Value of {trait} over all environments", values)
    axes = new_axes(across, Scale.around("SD between environments", spreads), HALF, HALF - 0.7, 0.3)
    axes.scatter(values, spreads, GREY)
    axes.dots(values[best], spreads[best], COLOURS[0], 5, f"the best {len(best)}")
    axes.key_above()
    tips = hover(axes, values[best], spreads[best], map(printable, findings.names.take(best).to_pylist()))
    caption = (
        "At the lower right, an individual is good everywhere. One with few records "
        "looks steadier than it may be."
    )
    return Plot("stability", "Stability", caption, axes.figure, tips)


def crosses(findings: CrossFindings) -> Plot:
    means, spreads = (findings.table[name].to_numpy() for name in ("mean", "sd"))
    across = Scale.around(f"Mean of {printable(findings.trait)}", means)
    axes = new_axes(across, Scale.around(f"SD of the {PROGENY[findings.progeny]}", spreads), WIDE, 3.6, 0.3)
    axes.scatter(means, spreads, GREY)
    best = findings.table[:_MARKED].to_pylist()
    axes.dots(means[:_MARKED], spreads[:_MARKED], COLOURS[0], 5, f"the {len(best)} most useful")
    axes.key_above()
    names = (f"{printable(row['parent_a'])} by {printable(row['parent_b'])}" for row in best)
    tips, caption = (
        hover(axes, means[:_MARKED], spreads[:_MARKED], names),
        "A wide spread makes up for a lower mean.",
    )
    return Plot("crosses", "Mean and spread of each cross", caption, axes.figure, tips)
