"""How well the forest predicts the samples that its trees did not see."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from weald._ranking.ranking import ForestFindings
from weald._report.drawing.axes import Axes
from weald._report.drawing.marks import DASHED, Figure
from weald._report.drawing.plots import COLOURS, DARK, GREY, HALF, Plot, new_axes
from weald._report.drawing.scales import Scale
from weald._report.formatting import printable
from weald._report.measures import Scored, largest_classes
from weald._stats.survival import FollowUp
from weald._study.findings import Findings


def curve(forest: ForestFindings, scored: Scored) -> Plot | None:
    points = np.array([point for point in forest.curve if np.isfinite(point[1])])
    if len(points) < 2 or not len(scored):
        return None
    trees, errors = points.T
    up = Scale.around(
        "Share misclassified" if scored.has_classes else "Mean squared error", errors, scored.baseline
    )
    axes = new_axes(Scale.around("Trees", trees, start=0), up)
    axes.line([0, trees[-1]], scored.baseline, GREY, 1.2, DASHED)
    axes.line(trees, errors, COLOURS[0])
    guess = "the commonest class" if scored.has_classes else "the mean"
    return Plot(
        "curve",
        "Out-of-bag error as trees are added",
        f"The dashed line is the error of always giving {guess}.",
        axes.figure,
    )


def roc(scored: Scored) -> Plot | None:
    labels = scored.task.labels
    if labels is None or not len(scored):
        return None
    chosen = [1] if len(labels) == 2 else largest_classes(scored.observed, len(COLOURS))
    if not (curves := [(labels[own], found) for own in chosen if (found := scored.roc(own))]):
        return None
    axes = new_axes(Scale("False positive rate", -0.02, 1.02), Scale("True positive rate", -0.02, 1.02))
    axes.line([0, 1], [0, 1], GREY, 1.2, DASHED)
    for (name, found), colour in zip(curves, COLOURS[len(labels) == 2 :], strict=False):
        moved = np.diff(np.floor(500 * (found.false + found.true)), prepend=np.inf) != 0
        label = f"{printable(name, 24)} (AUC {found.area:.3f})"
        axes.line(found.false[moved], found.true[moved], colour, label=label)
    axes.key_inside()
    which = "Each class" if len(labels) <= len(COLOURS) else f"Each of the {len(chosen)} largest classes"
    against = "" if len(labels) == 2 else f"{which} against the rest. "
    return Plot("roc", f"ROC curve, {scored.how}", f"{against}The dashed line is chance.", axes.figure)


def observed_against_predicted(scored: Scored) -> Plot | None:
    if scored.has_classes or not len(scored):
        return None
    axes = new_axes(Scale.around("Predicted", scored.predicted), Scale.around("Observed", scored.observed))
    axes.scatter(scored.predicted, scored.observed, COLOURS[0], opacity=0.6)
    ends = (
        max(scored.predicted.min(), scored.observed.min()),
        min(scored.predicted.max(), scored.observed.max()),
    )
    if ends[0] < ends[1]:
        axes.line(ends, ends, DARK, 1.2, DASHED)
    return Plot(
        "observed",
        f"Observed against predicted, {scored.how}",
        "On the dashed line the two are equal.",
        axes.figure,
    )


def survival(findings: Findings) -> Plot | None:
    if findings.follow_up is None or findings.forest is None:
        return None
    risk = findings.forest.out_of_bag[:, 0]
    order = np.argsort(risk, kind="stable")[: np.count_nonzero(~np.isnan(risk))]
    thirds = zip(("Low risk", "Middle risk", "High risk"), np.array_split(order, 3), strict=True)
    groups = {name: findings.follow_up[rows] for name, rows in thirds if len(rows)}
    axes = survival_curves(Figure(HALF, 3.4), (0.8, 0.55, HALF - 0.25, 3.25), groups)
    caption = (
        "Kaplan-Meier curves of the three thirds of the samples, by a risk score that had not seen them."
    )
    return Plot("survival", "Survival by predicted risk", caption, axes.figure)


def survival_curves(
    figure: Figure, box: tuple[float, float, float, float], groups: Mapping[str, FollowUp]
) -> Axes:
    """A panel with each group's Kaplan-Meier curve."""
    across = Scale.around("Time", 0, *(own.times for own in groups.values()), start=0)
    axes = Axes(figure, box, across, Scale("Share without the event", 0, 1.02))
    for (name, own), colour in zip(groups.items(), cycle(COLOURS)):
        times, shares = (x[:: -(len(x) // 500 + 1)][::-1] for x in own.kaplan_meier())  # the last stays
        axes.line(np.repeat([0, *times], 2)[1:], np.repeat([1, *shares], 2)[:-1], colour, label=name)
    axes.key_inside(is_left=True)
    return axes
