"""A table on a page."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from weald._report.formatting import clipped, fixed, number

Writer = Callable[[Any], str]
Columns = Mapping[str, tuple[str, Writer]]
"""By its key in a row, a column's head and how its cells are written."""
TEXT: Writer = partial(clipped, limit=120)
WHOLE: Writer = "{:,}".format
P_VALUE: Writer = partial(number, digits=2)


@dataclass(frozen=True)
class Aligned:
    """A writer of numbers with the same decimals all down a column: so many `digits` of a large one."""

    digits: int = 3

    def __call__(self, value: float) -> str:
        return number(value, self.digits)

    def among(self, values: Sequence[float]) -> Writer:
        sizes = sorted(abs(value) for value in values if value and math.isfinite(value))
        if not sizes or not 1e-4 <= (typical := sizes[len(sizes) * 3 // 4]) <= sizes[-1] < min(
            1e9, 1e3 * typical
        ):
            return self
        return partial(fixed, decimals=self.digits - 1 - math.floor(math.log10(typical)))


NUMBER, ERROR = Aligned(), Aligned(2)


@dataclass(frozen=True)
class Listing:
    """`heads` says whether each column is numeric. A row is its cells, each shown and for sorting."""

    name: str
    title: str
    caption: str
    heads: Sequence[tuple[str, bool]]
    rows: Sequence[Sequence[tuple[str, object]]]
    marked: Sequence[bool]

    @classmethod
    def of(
        cls,
        name: str,
        title: str,
        caption: str,
        columns: Columns,
        rows: Sequence[Mapping[str, Any]],
        marked: Sequence[bool] = (),
    ) -> Self:
        """With those of the `columns` in which some row has a value. The `marked` rows are shaded."""
        heads, cells = [], []
        for key, (head, write) in columns.items():
            values = [row.get(key) for row in rows]
            if known := [value for value in values if value is not None]:
                heads.append((head, is_numeric := write is not TEXT))
                write = write.among(known) if isinstance(write, Aligned) else write
                cells.append([("", "") if x is None else (write(x), x if is_numeric else "") for x in values])
        return cls(name, title, caption, heads, list(zip(*cells, strict=True)), marked or [False] * len(rows))
