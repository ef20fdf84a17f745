"""Axes and marks, as SVG. All text passes through `Canvas.text`, which escapes it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#9aa3ab"
LETTER_WIDTH = 6.8
_CELL = 2.0


def clipped(text: object, limit: int = 48) -> str:
    """Shorten a name, since an indel's can run to thousands of letters."""
    whole = str(text)
    return whole if len(whole) <= limit else whole[: limit - 1] + "…"


def number(value: float | None, digits: int = 3) -> str:
    """Round for a reader, with a true minus sign."""
    if value is None or not math.isfinite(value):
        return "NA"
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "\N{MINUS SIGN}")


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticked: bool = True

    @classmethod
    def around(cls, title: str, values: np.ndarray) -> "Axis":
        """An axis that holds all of `values`, with a margin."""
        low, high = float(values.min()), float(values.max())
        margin = 0.05 * ((high - low) or abs(high) or 1.0)
        return cls(title, low - margin, high + margin)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values, at most nine, with as many digits as tell them apart."""
        if not self.ticked:
            return []
        rough = (self.high - self.low) / 8
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        digits = max(3, len(str(max(abs(first), abs(last)))) + 1)
        return [(k * step, number(k * step, digits)) for k in range(first, last + 1)]


class Canvas:
    """One plot. `x` and `y` turn data into pixels, and every mark is given in pixels."""

    def __init__(self, across: Axis, up: Axis, width: int = 460, height: int = 340, top: int = 12) -> None:
        self.across, self.up, self.width, self.height = across, up, width, height
        widest = max((len(label) for _, label in up.ticks()), default=0)
        self.left, self.right = 34 + LETTER_WIDTH * max(4, widest), width - 16.0
        self.top, self.bottom = float(top), height - 46.0
        self.marks: list[str] = []

    def x(self, values: object) -> np.ndarray:
        share = (np.asarray(values, float) - self.across.low) / (self.across.high - self.across.low)
        return self.left + share * (self.right - self.left)

    def y(self, values: object) -> np.ndarray:
        share = (np.asarray(values, float) - self.up.low) / (self.up.high - self.up.low)
        return self.bottom - share * (self.bottom - self.top)

    def axes(self, ticks: Iterable[tuple[float, str]] | None = None) -> None:
        """Draw both axes, with `ticks` in place of round values along the bottom."""
        for value, label in self.up.ticks():
            y = float(self.y(value))
            self.line([self.left, self.right], [y, y], "#e8ebee", 1)
            self.text(self.left - 7, y + 4, label, "end")
        for value, label in self.across.ticks() if ticks is None else ticks:
            x = float(self.x(value))
            self.line([x, x], [self.bottom, self.bottom + 4], "#444", 1)
            self.text(x, self.bottom + 18, label)
        self.line([self.left, self.left, self.right], [self.top, self.bottom, self.bottom], "#444", 1)
        self.text((self.left + self.right) / 2, self.height - 7, self.across.title, style="title")
        self.marks.append('<g transform="rotate(-90)">')
        self.text(-(self.top + self.bottom) / 2, 14, self.up.title, style="title")
        self.marks.append("</g>")

    def text(self, x: float, y: float, words: str, anchor: str = "middle", style: str = "tick") -> None:
        self.marks.append(
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" class="{style}">{escape(words)}</text>'
        )

    def line(self, x: object, y: object, colour: str, width: float = 2, dashed: bool = False) -> None:
        dashes = ' stroke-dasharray="5 4"' if dashed else ""
        self.marks.append(
            f'<path d="M{"L".join(_pairs(x, y))}" fill="none" stroke="{colour}" stroke-width="{width}"'
            f' stroke-linejoin="round"{dashes}/>'
        )

    def dots(self, x: np.ndarray, y: np.ndarray, colour: str, size: float = 4, opacity: float = 1) -> None:
        """Draw points as the round ends of tiny lines. PDF viewers stretch those of no length."""
        self.marks.append(
            f'<path d="{"".join(f"M{pair}h.1" for pair in _pairs(x, y))}" stroke="{colour}"'
            f' stroke-width="{size}" stroke-linecap="round" opacity="{opacity}"/>'
        )

    def visible(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The highest point of each small square, since it hides the rest. This bounds a plot's size."""
        cell = (x / _CELL).astype(np.int64) * self.height + (y / _CELL).astype(np.int64)
        highest = np.full(self.width * self.height, np.inf)
        np.minimum.at(highest, cell, y)
        winners = np.flatnonzero(y == highest[cell])
        return winners[np.unique(cell[winners], return_index=True)[1]]

    def svg(self, description: str) -> Markup:
        return Markup(
            f'<svg viewBox="0 0 {self.width} {self.height}" role="img" aria-label="{escape(description)}">'
            f"{''.join(self.marks)}</svg>"
        )


@dataclass(frozen=True)
class Figure:
    """A plot with its caption. `key` pairs colours with names, and `hover` lists what a pointer finds."""

    name: str
    title: str
    caption: str
    svg: Markup
    key: Sequence[tuple[str, str]] = ()
    hover: Sequence[tuple[float, float, str]] = ()


def _pairs(x: object, y: object) -> list[str]:
    return [f"{a:.1f} {b:.1f}" for a, b in zip(np.asarray(x).tolist(), np.asarray(y).tolist(), strict=True)]
