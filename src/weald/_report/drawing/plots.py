"""The look that all figures share, and their way into a page or a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from weald._report.drawing import svg
from weald._report.drawing.axes import Axes
from weald._report.drawing.marks import Figure
from weald._report.drawing.scales import Scale

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY, PALE, DARK, LEAD = "#9aa3ab", "#e4e8ec", "#444444", "#5b2a86"
LOG_P = "\N{MINUS SIGN}log₁₀ p"
WIDE, HALF = 9.6, 4.6  # inches
_BLUE_TO_RED = np.array([(33, 102, 172), (146, 197, 222), (247, 247, 247), (244, 165, 130), (178, 24, 43)])
Hover = Sequence[tuple[float, float, str]]


@dataclass(frozen=True)
class Plot:
    """A figure with its caption. `hover` lists what a pointer finds: a place in the figure, and a text.

    `guide` says how to read a figure of this kind. A page gives it with the first of a series.
    """

    name: str
    title: str
    caption: str
    figure: Figure
    hover: Hover = ()
    guide: str = ""

    def svg(self) -> Markup:
        return svg.element(self.figure, self.title)

    def save(self, folder: Path, kind: str) -> None:
        path = folder / f"{self.name}.{kind}"
        if kind == "svg":
            path.write_text(svg.document(self.figure, self.title), "utf-8", "replace")
        else:
            from weald._report.drawing.painting import paint  # with Matplotlib, which is slow to load

            paint(self.figure, path)


def new_axes(
    across: Scale, up: Scale, width: float = HALF, height: float = 3.4, top: float = 0.15, left: float = 0.8
) -> Axes:
    """The only panel of a new figure."""
    return Axes(Figure(width, height), (left, 0.55, width - 0.25, height - top), across, up)


def log_p_scale(*heights: ArrayLike) -> Scale:
    """From a little below zero, so that the lowest dots leave the axis clear."""
    end = Scale.around(LOG_P, 0, 1, *heights, margin=0.04).end
    return Scale(LOG_P, -0.015 * end, end)


def hover(axes: Axes, x: np.ndarray, y: np.ndarray, texts: Iterable[str]) -> Hover:
    across, down = axes.places(x, y).round(1).T.tolist()
    return [point for point in zip(across, down, texts, strict=True) if np.isfinite(point[0] + point[1])]


def diverging(value: float) -> str:
    """From blue at -1 through white to red at 1."""
    stops = np.linspace(-1, 1, len(_BLUE_TO_RED))
    return "#" + "".join(f"{round(np.interp(value, stops, own)):02x}" for own in _BLUE_TO_RED.T)
