"""Figures that show whether the tests can be trusted."""

import numpy as np

from weald._report.drawing.axes import Axes
from weald._report.drawing.marks import DASHED, Text
from weald._report.drawing.plots import (
    COLOURS,
    GREY,
    LOG_P,
    Plot,
    new_axes,
)
from weald._report.drawing.scales import Scale
from weald._report.formatting import number, printable
from weald._report.measures import floats, largest_classes
from weald._study.findings import Findings


def qq(findings: Findings) -> Plot | None:
    is_additive = "p_additive" in findings.ranking.column_names
    p = floats(findings.ranking, "p_additive" if is_additive else "p")
    p = np.sort(p[p > 0])
    if not len(p):
        return None
    axes = qq_axes(p)
    caption = "Without any association the points keep to the dashed line, or below it. "
    if findings.mixed is not None and findings.inflation is not None:
        axes.marks.append(Text(axes.left + 10, axes.top + 12, f"λ = {findings.inflation:.2f}", 10, "start"))
        caption += "λ is the median test statistic over its null value. "
    if findings.mixed is not None and findings.mixed.has_kinship:
        caption += "With kinship allowed for, many small effects and long linkage still raise it above 1."
    else:
        caption += "Neighbours of a true signal rise with it, but an early, even rise suggests confounding."
    return Plot(
        "qq", f"QQ plot of the {'additive test' if is_additive else 'p-values'}", caption, axes.figure
    )


def qq_axes(p: np.ndarray) -> Axes:
    """`p` is sorted, with the lowest first."""
    ranks = np.unique(np.geomspace(1, len(p), 5000).round().astype(int))
    expected, observed = -np.log10((ranks - 0.5) / len(p)), -np.log10(p[ranks - 1])
    axes = new_axes(
        Scale.around(f"Expected {LOG_P}", 0, expected),
        Scale.around(f"Observed {LOG_P}", 0, expected, observed),
    )
    axes.line([0, expected[0]], [0, expected[0]], GREY, 1.2, DASHED)
    axes.scatter(expected, observed, COLOURS[0])
    return axes


def components(findings: Findings) -> Plot | None:
    if findings.components is None or findings.components.shape[1] < 2:
        return None
    first, second = findings.components[:, :2].T
    axes = new_axes(Scale.around("PC1", first), Scale.around("PC2", second), top=0.3)
    groups, turn = _trait_groups(findings), np.arange(len(first)) % 2
    for layer in range(2):  # groups take turns, so that the last one drawn does not hide the others
        for colour, name, members in groups:
            own = members & (turn == layer)
            axes.scatter(first[own], second[own], colour, opacity=0.7, label="" if layer else name)
    axes.key_above()
    caption = "Each point is a sample. Colours that separate mean that the trait follows ancestry."
    if not findings.pcs:
        has_kinship = findings.mixed is not None and findings.mixed.has_kinship
        caption += (
            " The tests allow for that through the kinship."
            if has_kinship
            else " This run did not adjust for it."
        )
    return Plot("components", "Principal components", caption, axes.figure)


def _trait_groups(findings: Findings) -> list[tuple[str, str, np.ndarray]]:
    """A colour, a name and a mask for each class, or for each third of a measured trait."""
    observed, labels = findings.observed, findings.task.labels
    if findings.follow_up is not None:
        events = findings.follow_up.events
        return [(COLOURS[0], "censored", ~events), (COLOURS[1], "had the event", events)]
    if labels is None:
        low, high = np.quantile(observed, [1 / 3, 2 / 3])
        return [
            (COLOURS[0], f"up to {number(low)}", observed <= low),
            (GREY, "between", (observed > low) & (observed <= high)),
            (COLOURS[1], f"above {number(high)}", observed > high),
        ]
    largest = largest_classes(observed, len(COLOURS))
    groups = [
        (colour, printable(labels[own], 11), observed == own)
        for colour, own in zip(COLOURS, largest, strict=False)
    ]
    return [*groups, (GREY, "others", ~np.isin(observed, largest))]
