"""What a figure is made of. Lengths are in points, and places count from the top left corner."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

POINTS = 72  # in an inch
INK, FONT_SIZE = "#000000", 9
DASHED, DOTTED = (3.7, 1.6), (1.0, 1.65)  # a stroke and a gap, in widths of the line
Align = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Dots:
    places: np.ndarray  # dots x 2
    colour: str
    size: float
    opacity: float = 1


@dataclass(frozen=True)
class Lines:
    places: np.ndarray  # lines x corners x 2
    colour: str
    width: float
    dashes: tuple[float, ...] = ()
    has_round_ends: bool = False


@dataclass(frozen=True)
class Polygons:
    places: np.ndarray  # polygons x corners x 2
    colour: str


@dataclass(frozen=True)
class Text:
    """One line, placed by its baseline. Text that `is_turned` reads upwards."""

    x: float
    y: float
    text: str
    size: float = FONT_SIZE
    align: Align = "middle"
    colour: str = INK
    is_turned: bool = False
    is_italic: bool = False


Mark = Dots | Lines | Polygons | Text


@dataclass(frozen=True)
class Figure:
    """Its size is in inches. Later marks cover earlier ones."""

    width: float
    height: float
    marks: list[Mark] = field(default_factory=list)


def text_width(text: str, size: float) -> float:
    """The reader's font is unknown, so this is a generous guess."""
    return size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in " .,:;()/-fijlrt":
        return 0.34
    if letter in "MWmw" or letter >= "\u2e80":  # from there on, the scripts of East Asia
        return 0.95
    return 0.72 if letter.isupper() else 0.61
