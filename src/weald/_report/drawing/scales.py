"""What one axis spans, and where its ticks stand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from weald._report.drawing.marks import FONT_SIZE

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Scale:
    """`start` is at the left or the bottom. Without `ticks`, round numbers are chosen."""

    title: str
    start: float
    end: float
    ticks: Sequence[tuple[float, str]] | None = None
    size: float = FONT_SIZE
    is_turned: bool = False

    @classmethod
    def around(cls, title: str, *values: ArrayLike, margin: float = 0.05, start: float | None = None) -> Self:
        """The scale that holds all finite `values`, with that share of their range to spare at each end."""
        known = [own[np.isfinite(own)] for own in map(np.ravel, values)]
        low = min((float(own.min()) for own in known if len(own)), default=0.0)
        high = max((float(own.max()) for own in known if len(own)), default=0.0)
        is_flat = high - low <= 1e-12 * abs(high)
        spare = 0.05 * (abs(high) or 1) if is_flat else margin * (high - low)
        return cls(title, low - spare if start is None else start, high + spare)

    @classmethod
    def of_names(cls, title: str, names: Sequence[str], spare: float = 0.5) -> Self:
        """The names stand at 0, 1 and so on."""
        return cls(title, -spare, len(names) - 1 + spare, list(enumerate(names)))

    def reversed(self) -> Self:
        return replace(self, start=self.end, end=self.start)

    def share(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis these lie, from 0 to 1."""
        return (np.asarray(values, float) - self.start) / (self.end - self.start)

    def ticked(self, most: int) -> Self:
        """With up to `most` steps between its ticks, if it has none. A power of ten goes into the title."""
        if self.ticks is not None:
            return self
        low, high = sorted((self.start, self.end))
        exponent = math.floor(math.log10((high - low) / most))
        step = next(own for n in (1, 2, 5, 10) if (own := n * 10.0**exponent) * most >= high - low)
        places = step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        power = math.floor(math.log10(max(abs(low), abs(high))))
        power *= not -3 <= power < 5
        decimals = max(0, power - math.floor(math.log10(step) + 1e-9))
        texts = [f"{at / 10.0**power + 0.0:,.{decimals}f}".replace("-", "\N{MINUS SIGN}") for at in places]
        title = f"{self.title} (\N{MULTIPLICATION SIGN}10{str(power).translate(_RAISED)})"
        return replace(
            self, title=title if power else self.title, ticks=list(zip(places.tolist(), texts, strict=True))
        )
