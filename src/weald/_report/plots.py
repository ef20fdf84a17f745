"""The smaller plots. Each gives None where the study has nothing for it to show."""

import numpy as np

from weald._report.canvas import COLOURS, GREY, LETTER_WIDTH, Axis, Canvas, Figure, clipped, number
from weald._report.measures import Scored, best, floats, measure_name
from weald._study.findings import Findings

_MOST_BARS = 20
_SIGN = "\N{MINUS SIGN}log₁₀ p"


def bars(findings: Findings) -> Figure:
    """A table's most important columns."""
    top = best(findings.ranking, _MOST_BARS)
    names = [clipped(name, 36) for name in top["feature"].to_pylist()]
    values = np.nan_to_num(floats(top, "importance"))
    across = Axis.around(measure_name(findings), np.append(values, 0))
    across = Axis(across.title, across.low if values.min() < 0 else 0, across.high)
    canvas = Canvas(across, Axis("", len(names) - 0.4, -0.6, ticked=False), 960, 62 + 20 * len(names))
    canvas.left = 24 + 1.1 * LETTER_WIDTH * max(map(len, names))
    for name, value, y in zip(names, values, canvas.y(range(len(names))).tolist(), strict=True):
        canvas.line(canvas.x([0, value]), [y, y], COLOURS[0], 13)
        canvas.text(canvas.left - 7, y + 4, name, "end")
    canvas.axes()
    title = "The most important columns"
    return Figure("bars", title, f"The first {len(names)} of {len(findings.ranking):,}.", canvas.svg(title))


def curve(findings: Findings, scored: Scored) -> Figure | None:
    points = np.array([point for point in findings.forest.curve if np.isfinite(point[1])])
    if len(points) < 2 or not len(scored):
        return None
    trees, errors = points.T
    measure = "Share misclassified" if scored.has_classes else "Mean squared error"
    canvas = Canvas(Axis("Trees", 0, trees.max()), Axis.around(measure, np.append(errors, scored.baseline)))
    canvas.axes()
    canvas.line([canvas.left, canvas.right], canvas.y([scored.baseline] * 2), GREY, 1.5, dashed=True)
    canvas.line(canvas.x(trees), canvas.y(errors), COLOURS[0])
    guess = "the commonest class" if scored.has_classes else "the mean"
    title = "Out-of-bag error as trees are added"
    return Figure(
        "curve", title, f"The dashed line is the error of always giving {guess}.", canvas.svg(title)
    )


def roc(findings: Findings, scored: Scored) -> Figure | None:
    labels = findings.task.labels
    if labels is None or not len(scored):
        return None
    chosen = [1] if len(labels) == 2 else sorted(_largest_classes(scored.observed))
    canvas = Canvas(Axis("False positive rate", -0.02, 1.02), Axis("True positive rate", -0.02, 1.02))
    canvas.axes()
    canvas.line(canvas.x([0, 1]), canvas.y([0, 1]), GREY, 1.5, dashed=True)
    key = []
    for label, colour in zip(chosen, COLOURS[1:] if len(labels) == 2 else COLOURS, strict=False):
        if found := scored.roc(label):
            x, y = canvas.x(found.false), canvas.y(found.true)
            moved = np.diff(np.floor(2 * (x - y)), prepend=np.inf) != 0
            canvas.line(x[moved], y[moved], colour)
            key.append((colour, f"{clipped(labels[label], 24)} (AUC {found.area:.3f})"))
    which = "Each class" if len(labels) <= len(COLOURS) else f"Each of the {len(chosen)} largest classes"
    against = "" if len(labels) == 2 else f"{which} against the rest. "
    title = "ROC curve, out of bag"
    return (
        Figure("roc", title, f"{against}The dashed line is chance.", canvas.svg(title), key) if key else None
    )


def observed_against_predicted(scored: Scored) -> Figure | None:
    if scored.has_classes or not len(scored):
        return None
    canvas = Canvas(Axis.around("Predicted", scored.predicted), Axis.around("Observed", scored.observed))
    canvas.axes()
    ends = max(canvas.across.low, canvas.up.low), min(canvas.across.high, canvas.up.high)
    _scatter(canvas, scored.predicted, scored.observed, COLOURS[0])
    if ends[0] < ends[1]:
        canvas.line(canvas.x(ends), canvas.y(ends), "#444", 1.5, dashed=True)
    title = "Observed against predicted, out of bag"
    return Figure("observed", title, "On the dashed line the two are equal.", canvas.svg(title))


def qq(findings: Findings) -> Figure | None:
    p = floats(findings.ranking, "p")
    p = np.sort(p[p > 0])
    if not len(p):
        return None
    expected, observed = -np.log10((np.arange(len(p)) + 0.5) / len(p)), -np.log10(p)
    canvas = Canvas(
        Axis(f"Expected {_SIGN}", 0, 1.05 * expected[0]),
        Axis(f"Observed {_SIGN}", 0, 1.05 * max(observed[0], expected[0])),
    )
    canvas.axes()
    canvas.line(canvas.x([0, expected[0]]), canvas.y([0, expected[0]]), GREY, 1.5, dashed=True)
    _scatter(canvas, expected, observed, COLOURS[0], opacity=1)
    caption = (
        "Without any association the points keep to the dashed line, or below it. Linked neighbours of a"
        " true signal rise with it, but an early, even rise suggests confounding."
    )
    return Figure("qq", "QQ plot of the p-values", caption, canvas.svg("QQ plot of the p-values"))


def components(findings: Findings) -> Figure | None:
    if findings.components is None or not findings.components.size:
        return None
    first, observed = findings.components[:, 0], np.asarray(findings.observed)
    if findings.components.shape[1] > 1:
        second, name = findings.components[:, 1], "PC2"
    else:
        second, name = np.arange(1, len(first) + 1), "Sample"
    canvas = Canvas(Axis.around("PC1", first), Axis.around(name, second))
    canvas.axes()
    groups = _trait_groups(findings, observed)
    # Groups take turns, so that the last one drawn does not hide the others.
    turn = np.arange(len(first)) % 4
    for layer in range(4):
        for colour, _, members in groups:
            _scatter(
                canvas, first[members & (turn == layer)], second[members & (turn == layer)], colour, 0.7, 2000
            )
    caption = "Each point is a sample. Colours that separate mean that the trait follows ancestry."
    caption += "" if findings.pcs else " This run did not adjust for it."
    key = [(colour, label) for colour, label, members in groups if members.any()]
    return Figure("components", "Principal components", caption, canvas.svg("Principal components"), key)


def _trait_groups(findings: Findings, observed: np.ndarray) -> list[tuple[str, str, np.ndarray]]:
    """A colour, a name and a mask for each class, or for each third of a measured trait."""
    if findings.task.labels is None:
        low, high = np.quantile(observed, [1 / 3, 2 / 3])
        return [
            (COLOURS[0], f"up to {number(low)}", observed <= low),
            (GREY, "between", (observed > low) & (observed <= high)),
            (COLOURS[1], f"above {number(high)}", observed > high),
        ]
    largest = sorted(_largest_classes(observed))
    named = zip(COLOURS, largest, strict=False)
    groups = [
        (colour, clipped(findings.task.labels[label], 24), observed == label) for colour, label in named
    ]
    return [*groups, (GREY, "others", ~np.isin(observed, largest))]


def _largest_classes(observed: np.ndarray) -> list[int]:
    return np.argsort(-np.bincount(observed), kind="stable")[: len(COLOURS)].tolist()


def _scatter(
    canvas: Canvas, across: np.ndarray, up: np.ndarray, colour: str, opacity: float = 0.6, most: int = 40_000
) -> None:
    x, y = canvas.x(across), canvas.y(up)
    shown = canvas.visible(x, y)
    shown = shown[:: len(shown) // most + 1]
    canvas.dots(x[shown], y[shown], colour, 4, opacity)
