"""A figure as SVG."""

import numpy as np
from markupsafe import Markup, escape

from weald._report.drawing.marks import INK, POINTS, Dots, Figure, Lines, Mark, Polygons, Text

_TURNS = 8  # a path does not darken where it covers itself, so translucent dots are dealt among several


def element(figure: Figure, title: str, attributes: str = "") -> Markup:
    """With no size of its own, so that a page can give it one."""
    box = f"0 0 {POINTS * figure.width:g} {POINTS * figure.height:g}"
    body = "\n".join(map(_written, figure.marks))
    return Markup(
        f'<svg viewBox="{box}" role="img" aria-label="{escape(title)}"{attributes}>\n{body}\n</svg>'
    )


def document(figure: Figure, title: str) -> str:
    attributes = (
        f' xmlns="http://www.w3.org/2000/svg" width="{figure.width:g}in" height="{figure.height:g}in"'
    )
    drawn = element(figure, title, f'{attributes} font-family="Helvetica, Arial, sans-serif"')
    return f'<?xml version="1.0" encoding="utf-8"?>\n{drawn}\n'


def _written(mark: Mark) -> str:
    if isinstance(mark, Text):
        return _text(mark)
    if not mark.places.size:
        return ""
    if isinstance(mark, Polygons):
        return _path(f'fill="{mark.colour}"', mark.places, "z")
    return _dots(mark) if isinstance(mark, Dots) else _lines(mark)


def _path(style: str, places: np.ndarray, end: str = "") -> str:
    one = "M" + " ".join(["%.1f"] * places[0].size) + end
    return f'<path {style} d="{one * len(places) % tuple(places.ravel().tolist())}"/>'


def _dots(mark: Dots) -> str:
    """Each is a very short line with round ends, which takes a third of the letters of a circle."""
    style, turns = f'stroke="{mark.colour}" stroke-width="{mark.size:g}" stroke-linecap="round"', 1
    if mark.opacity < 1:
        style, turns = f'{style} stroke-opacity="{mark.opacity:g}"', min(_TURNS, len(mark.places))
    return "".join(_path(style, mark.places[at::turns], "h.01") for at in range(turns))


def _lines(mark: Lines) -> str:
    style = f'fill="none" stroke="{mark.colour}" stroke-width="{mark.width:g}" stroke-linejoin="round"'
    style += ' stroke-linecap="round"' * mark.has_round_ends
    if mark.dashes:
        lengths = " ".join(f"{own * mark.width:.2f}" for own in mark.dashes)
        style += f' stroke-dasharray="{lengths}"'
    return _path(style, mark.places)


def _text(mark: Text) -> str:
    style = f'x="{mark.x:.1f}" y="{mark.y:.1f}" font-size="{mark.size:.3g}" text-anchor="{mark.align}"'
    style += f' fill="{mark.colour}"' * (mark.colour != INK) + ' font-style="italic"' * mark.is_italic
    style += f' transform="rotate(-90 {mark.x:.1f} {mark.y:.1f})"' * mark.is_turned
    return f"<text {style}>{escape(mark.text)}</text>"
