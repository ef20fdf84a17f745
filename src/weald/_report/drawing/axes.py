"""A panel of a figure. It takes data in the units of its two scales, and adds marks to the figure."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from weald._report.drawing.marks import (
    FONT_SIZE,
    INK,
    POINTS,
    Dots,
    Figure,
    Lines,
    Mark,
    Polygons,
    Text,
    text_width,
)
from weald._report.drawing.scales import Scale
from weald._report.drawing.thinning import stacks, visible

DIAMOND = np.array([[0, -0.7], [0.7, 0], [0, 0.7], [-0.7, 0]])
TRIANGLE = np.array([[0, -0.55], [0.55, 0.45], [-0.55, 0.45]])
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_TICK, _RULE = 3.5, 0.8  # the length of a tick, and the width of an axis
_MIDDLE = 0.35  # from a letter's baseline to its middle, as a share of its size
_MOST_APART = 400  # more dots than this are joined where they overlap
_KEY_SIZE, _SAMPLE = 8, 14  # of a key's text, and the width of the sample before it


class Axes:
    def __init__(
        self,
        figure: Figure,
        box: tuple[float, float, float, float],
        across: Scale,
        up: Scale,
        has_rules: bool = True,
    ) -> None:
        """`box` is the left, bottom, right and top, in inches from the figure's bottom left corner."""
        self.figure, self.marks = figure, figure.marks
        self.left, self.right = POINTS * box[0], POINTS * box[2]
        self.bottom, self.top = POINTS * (figure.height - box[1]), POINTS * (figure.height - box[3])
        self.across, self.up = across.ticked(7 if self.right - self.left > 200 else 5), up.ticked(6)
        self._key: list[tuple[str, Callable[[np.ndarray], Mark]]] = []
        self._draw_across(has_rules)
        self._draw_up(has_rules and bool(up.title or self.up.ticks))

    def places(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Where these lie in the figure, along a new last axis."""
        across = self.left + (self.right - self.left) * self.across.share(x)
        down = self.bottom + (self.top - self.bottom) * self.up.share(y)
        return np.stack(np.broadcast_arrays(across, down), axis=-1)

    def dots(
        self, x: ArrayLike, y: ArrayLike, colour: str, size: float = 3, label: str = "", opacity: float = 1
    ) -> None:
        if not len(places := self._finite(x, y)):
            return
        if opacity == 1 and len(places) > _MOST_APART:
            ends = stacks(places, size)
            is_lone = (ends[:, 0] == ends[:, 1]).all(axis=1)
            self.marks.append(Lines(ends[~is_lone], colour, size, has_round_ends=True))
            places = ends[is_lone, 0]
        self.marks.append(Dots(places, colour, size, opacity))
        self._key += [(label, lambda at: Dots(at[None], colour, float(np.clip(size, 4.5, 7))))] * bool(label)

    def scatter(self, x: np.ndarray, y: np.ndarray, colour: str, **style: Any) -> None:
        """As `dots`, for any number of them."""
        known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        shown = known[visible(x[known], y[known])]
        self.dots(x[shown], y[shown], colour, **style)

    def symbols(
        self, x: ArrayLike, y: ArrayLike, shape: np.ndarray, colour: str, size: float, label: str = ""
    ) -> None:
        if len(places := self._finite(x, y)):
            self.marks.append(Polygons(places[:, None] + size * shape, colour))
            self._key += [(label, lambda at: Polygons((at + size * shape)[None], colour))] * bool(label)

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        colour: str,
        width: float = 1.5,
        dashes: tuple[float, ...] = (),
        label: str = "",
    ) -> None:
        mark, ends = Lines(self._finite(x, y)[None], colour, width, dashes), np.array([[[-6, 0], [6, 0]]])
        self.marks.append(mark)
        self._key += [(label, lambda at: replace(mark, places=at + ends))] * bool(label)

    def level(self, y: float, colour: str, dashes: tuple[float, ...] = (), label: str = "") -> None:
        """A thin line right across."""
        self.line([self.across.start, self.across.end], y, colour, _RULE, dashes, label)

    def segments(
        self, start: tuple[ArrayLike, ArrayLike], end: tuple[ArrayLike, ArrayLike], colour: str, width: float
    ) -> None:
        ends = np.stack(np.broadcast_arrays(self.places(*start), self.places(*end)), -2).reshape(-1, 2, 2)
        self.marks.append(Lines(ends[np.isfinite(ends).all(axis=(1, 2))], colour, width))

    def boxes(
        self,
        start: tuple[ArrayLike, ArrayLike],
        end: tuple[ArrayLike, ArrayLike],
        colour: str,
        label: str = "",
    ) -> None:
        """`start` and `end` are opposite corners."""
        corners = [self.places(*at) for at in (start, (end[0], start[1]), end, (start[0], end[1]))]
        self.marks.append(Polygons(np.stack(np.broadcast_arrays(*corners), -2).reshape(-1, 4, 2), colour))
        self._key += [(label, lambda at: Polygons((at + 7 * _SQUARE)[None], colour))] * bool(label)

    def text(self, x: float, y: float, text: str, size: float = FONT_SIZE, **style: Any) -> None:
        """Its middle is at that height."""
        across, down = self.places(x, y).tolist()
        self.marks.append(Text(across, down + _MIDDLE * size, text, size, **style))

    def key_above(self) -> None:
        """Name what was drawn with a label."""
        self._key_row(self.top - 8)

    def key_below(self) -> None:
        self._key_row(self.bottom + 26)

    def key_inside(self, is_left: bool = False) -> None:
        """In a lower corner."""
        widest = max((_SAMPLE + text_width(label, _KEY_SIZE) for label, _ in self._key), default=0)
        left = self.left + 8 if is_left else self.right - widest - 4
        for row, (label, sample) in enumerate(reversed(self._key)):
            self._key_entry(label, sample, left, self.bottom - 11 - 12 * row, _KEY_SIZE)

    def _key_row(self, y: float) -> None:
        widths = [_SAMPLE + 8 + text_width(label, _KEY_SIZE) for label, _ in self._key]
        shrink = min(1, (self.right - self.left + 40) / (sum(widths) or 1))
        left = self.right + 8 - shrink * sum(widths)
        for entry, width in zip(self._key, widths, strict=True):
            self._key_entry(*entry, left, y, shrink * _KEY_SIZE)
            left += shrink * width

    def _key_entry(
        self, label: str, sample: Callable[[np.ndarray], Mark], left: float, y: float, size: float
    ) -> None:
        mark = sample(np.array([left + _SAMPLE / 2, y]))
        start = left + _SAMPLE + 2 * isinstance(mark, Lines) - 1
        self.marks += [mark, Text(start, y + _MIDDLE * size, label, size, "start")]

    def _finite(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        places = self.places(x, y).reshape(-1, 2)
        return places[np.isfinite(places).all(axis=1)]

    def _draw_across(self, has_rule: bool) -> None:
        scale, y, rows = self.across, self.bottom + _TICK * has_rule + 3, 1
        rules = [[[self.left, self.bottom], [self.right, self.bottom]]]
        for at, text in scale.ticks or ():
            x, size = float(self.places(at, 0)[0]), scale.size
            rules.append([[x, self.bottom], [x, self.bottom + _TICK]])
            if scale.is_turned:
                self.marks.append(Text(x + _MIDDLE * size, y, text, size, "end", is_turned=True))
                continue
            for row, line in enumerate(text.split("\n")):
                self.marks.append(Text(x, y + size * (0.8 + 1.15 * row), line, size))
                rows = max(rows, row + 1)
        self.marks += [Lines(np.array(rules), INK, _RULE)] * has_rule
        if scale.title:
            self.marks.append(Text((self.left + self.right) / 2, y + 12 + 10.5 * rows, scale.title))

    def _draw_up(self, has_rule: bool) -> None:
        scale, x = self.up, self.left - _TICK * has_rule - 3
        rules, widest = [[[self.left, self.bottom], [self.left, self.top]]], 2.0 * FONT_SIZE
        for at, text in scale.ticks or ():
            y, widest = float(self.places(0, at)[1]), max(widest, text_width(text, scale.size))
            rules.append([[self.left - _TICK, y], [self.left, y]])
            self.marks.append(Text(x, y + _MIDDLE * scale.size, text, scale.size, "end"))
        self.marks += [Lines(np.array(rules), INK, _RULE)] * has_rule
        if scale.title:
            place = max(x - widest - 5, FONT_SIZE), (self.top + self.bottom) / 2
            self.marks.append(Text(*place, scale.title, is_turned=True))
