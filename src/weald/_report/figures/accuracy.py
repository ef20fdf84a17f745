"""How well the forest predicts the samples that its trees did not see."""

from typing import Any

import numpy as np

from weald._ranking.ranking import ForestFindings
from weald._report.figures.drawing import COLOURS, GREY, Plot, label, new_axes, scatter
from weald._report.formatting import printable
from weald._report.measures import Scored, largest_classes
from weald._study.findings import Findings

_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1.2, "linestyle": "--"}


def curve(forest: ForestFindings, scored: Scored) -> Plot | None:
    points = np.array([point for point in forest.curve if np.isfinite(point[1])])
    if len(points) < 2 or not len(scored):
        return None
    figure, axes = new_axes("Trees", "Share misclassified" if scored.has_classes else "Mean squared error")
    axes.plot([0, points[-1, 0]], [scored.baseline] * 2, **_GUIDE)
    axes.plot(*points.T, color=COLOURS[0])
    axes.set_xlim(left=0)
    guess = "the commonest class" if scored.has_classes else "the mean"
    return Plot(
        "curve",
        "Out-of-bag error as trees are added",
        f"The dashed line is the error of always giving {guess}.",
        figure,
    )


def roc(scored: Scored) -> Plot | None:
    labels = scored.task.labels
    if labels is None or not len(scored):
        return None
    chosen = [1] if len(labels) == 2 else largest_classes(scored.observed, len(COLOURS))
    if not (curves := [(labels[own], found) for own in chosen if (found := scored.roc(own))]):
        return None
    figure, axes = new_axes("False positive rate", "True positive rate")
    axes.plot([0, 1], [0, 1], **_GUIDE)
    for (name, found), colour in zip(curves, COLOURS[len(labels) == 2 :], strict=False):
        moved = np.diff(np.floor(500 * (found.false + found.true)), prepend=np.inf) != 0
        axes.plot(
            found.false[moved],
            found.true[moved],
            color=colour,
            label=label(f"{printable(name, 24)} (AUC {found.area:.3f})"),
        )
    axes.legend(loc="lower right")
    which = "Each class" if len(labels) <= len(COLOURS) else f"Each of the {len(chosen)} largest classes"
    against = "" if len(labels) == 2 else f"{which} against the rest. "
    return Plot("roc", f"ROC curve, {scored.how}", f"{against}The dashed line is chance.", figure)


def observed_against_predicted(scored: Scored) -> Plot | None:
    if scored.has_classes or not len(scored):
        return None
    figure, axes = new_axes("Predicted", "Observed")
    scatter(axes, scored.predicted, scored.observed, COLOURS[0], alpha=0.6)
    ends = (
        max(scored.predicted.min(), scored.observed.min()),
        min(scored.predicted.max(), scored.observed.max()),
    )
    axes.plot(ends, ends, color="#444", linewidth=1.2, linestyle="--")
    return Plot(
        "observed",
        f"Observed against predicted, {scored.how}",
        "On the dashed line the two are equal.",
        figure,
    )


def survival(findings: Findings) -> Plot | None:
    if findings.follow_up is None or findings.forest is None:
        return None
    risk = findings.forest.out_of_bag[:, 0]
    order = np.argsort(risk, kind="stable")[: np.count_nonzero(~np.isnan(risk))]
    figure, axes = new_axes("Time", "Share without the event")
    for name, rows, colour in zip(("Low", "Middle", "High"), np.array_split(order, 3), COLOURS, strict=False):
        if len(rows):
            times, shares = (x[:: len(rows) // 500 + 1] for x in findings.follow_up[rows].kaplan_meier())
            axes.step([0, *times], [1, *shares], where="post", color=colour, label=f"{name} risk")
            axes.legend(loc="lower left")
    axes.set_ylim(0, 1.02)
    caption = (
        "Kaplan-Meier curves of the three thirds of the samples, by a risk score that had not seen them."
    )
    return Plot("survival", "Survival by predicted risk", caption, figure)
