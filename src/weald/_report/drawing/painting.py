"""A figure as a PDF or a PNG, through Matplotlib."""

import threading
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import fontManager

from weald._report.drawing.marks import POINTS, Dots, Figure, Lines, Mark, Polygons

_FONTS = ("Arial", "Liberation Sans")  # as journals ask. DejaVu comes with Matplotlib, and has more letters
_STYLE = {"text.parse_math": False, "pdf.fonttype": 42}  # a name may hold dollar signs; text stays text
_ALIGNED = {"start": "left", "middle": "center", "end": "right"}
_lock = threading.Lock()  # Matplotlib's settings belong to the process, and a user may have others


def paint(figure: Figure, path: Path) -> None:
    """The file's suffix gives its kind."""
    style: Any = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    style["font.family"] = [*filter(fontManager.get_font_names().__contains__, _FONTS), "DejaVu Sans"]
    with _lock, matplotlib.rc_context(style | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        paper = matplotlib.figure.Figure((figure.width, figure.height))
        axes = paper.add_axes((0, 0, 1, 1), xlim=(0, POINTS * figure.width), ylim=(POINTS * figure.height, 0))
        axes.set_axis_off()
        for layer, mark in enumerate(figure.marks):
            _add(axes, mark, zorder=layer)
        paper.savefig(path, dpi=300, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)


def _add(axes: Axes, mark: Mark, **style: Any) -> None:
    style["color"] = mark.colour
    if isinstance(mark, Dots):
        axes.plot(*mark.places.T, "o", markersize=mark.size, markeredgewidth=0, alpha=mark.opacity, **style)
    elif isinstance(mark, Lines):
        style |= {"capstyle": "round" if mark.has_round_ends else "butt", "joinstyle": "round", "snap": False}
        style["linestyles"] = [(0, mark.dashes)] if mark.dashes else "solid"
        axes.add_collection(LineCollection(list(mark.places), linewidths=mark.width, **style))
    elif isinstance(mark, Polygons):
        axes.add_collection(PolyCollection(list(mark.places), linewidths=0, **style))
    else:
        style |= {
            "size": mark.size,
            "ha": _ALIGNED[mark.align],
            "style": "italic" if mark.is_italic else None,
        }
        axes.text(mark.x, mark.y, mark.text, rotation=90 * mark.is_turned, rotation_mode="anchor", **style)
