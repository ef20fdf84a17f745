"""The look that all figures share, and their way into a page or a file."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY, LEAD = "#9aa3ab", "#5b2a86"
LOG_P = "\N{MINUS SIGN}log₁₀ p"
WIDE, HALF = 9.6, 4.6  # inches
_POINTS = 72  # in an inch
_MOST_VECTORS = 400  # more points than this are drawn as one image, which keeps files small
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handletextpad": 0.3,
    "lines.markeredgewidth": 0,
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "weald",
    "pdf.fonttype": 42,
}
_NO_METADATA = {"svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]), "pdf": {"CreationDate": None}}
_lock = threading.Lock()


@dataclass(frozen=True)
class Plot:
    """A figure with its caption. `hover` lists what a pointer finds: a place in the SVG, and a text."""

    name: str
    title: str
    caption: str
    figure: Figure
    hover: Sequence[tuple[float, float, str]] = ()

    def svg(self) -> Markup:
        """An element for the page, which sizes it. Matplotlib has escaped all text."""
        text = io.StringIO()
        self.figure.savefig(text, format="svg", dpi=170, metadata=_NO_METADATA["svg"])
        head, _, body = text.getvalue().partition("<svg")[2].partition(">")
        box = re.findall(r'viewBox="[^"]*"', head)[0]
        body = re.sub(r'<g id="\w+_\d+"', "<g", body)  # these would repeat from figure to figure
        return Markup(f'<svg {box} role="img" aria-label="{escape(self.title)}">{body}')

    def save(self, folder: Path, kind: str) -> None:
        self.figure.savefig(folder / f"{self.name}.{kind}", dpi=300, metadata=_NO_METADATA.get(kind))


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. Matplotlib's settings belong to the process, and a user may have others."""
    defaults: Any = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    with _lock, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # a browser has its own fonts
        yield


def new_axes(
    across: str, up: str, width: float = HALF, height: float = 3.4, top: float = 0.15, left: float = 0.8
) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    return figure, add_axes(figure, across, up, (left, 0.55, width - 0.25, height - top))


def add_axes(figure: Figure, across: str, up: str, box: tuple[float, float, float, float]) -> Axes:
    """`box` is the left, bottom, right and top, in inches. Fixed places spare Matplotlib a trial drawing."""
    (width, height), (left, bottom, right, top) = figure.get_size_inches(), box
    axes = figure.add_axes((left / width, bottom / height, (right - left) / width, (top - bottom) / height))
    axes.set_xlabel(across)
    axes.set_ylabel(up)
    axes.xaxis.set_label_coords(0.5, -0.3 / (top - bottom))
    axes.locator_params(nbins=6)
    return axes


def visible(x: np.ndarray, y: np.ndarray, columns: int = 300, rows: int = 200) -> np.ndarray:
    """The highest point of each cell of a fine grid, since it hides the rest. This bounds the work."""
    if not len(x):
        return np.empty(0, int)
    cell = np.zeros(len(x), np.int32)
    for values, count in ((x, columns), (y, rows)):
        cell *= count + 1
        cell += ((values - values.min()) * (count / (np.ptp(values) or 1))).astype(np.int32)
    highest = np.full((columns + 1) * (rows + 1), -np.inf, y.dtype)
    np.maximum.at(highest, cell, y)
    winners = np.flatnonzero(y == highest[cell])
    return winners[np.unique(cell[winners], return_index=True)[1]]


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, size: float = 3, **style: Any) -> None:
    if len(x):
        axes.plot(x, y, "o", color=colour, markersize=size, rasterized=len(x) > _MOST_VECTORS, **style)


def scatter(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, **style: Any) -> None:
    shown = visible(x, y)
    dots(axes, x[shown], y[shown], colour, **style)


def key_above(axes: Axes, columns: int = 6, **style: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0, columnspacing=1, **style
        )


def label(name: str) -> str:
    """Matplotlib leaves a label that starts with an underscore out of the key."""
    return " " * name.startswith("_") + name


def places_in_svg(axes: Axes, x: np.ndarray, y: np.ndarray) -> list[list[float]]:
    axes.get_xlim(), axes.get_ylim()  # which settles them
    figure: Any = axes.figure
    inches = axes.transData.transform(np.column_stack([x, y])) / figure.dpi
    return (
        (_POINTS * np.column_stack([inches[:, 0], figure.get_figheight() - inches[:, 1]])).round(1).T.tolist()
    )
