"""A table's most important columns."""

import numpy as np

from weald._report.drawing.marks import (
    FONT_SIZE,
    POINTS,
    text_width,
)
from weald._report.drawing.plots import (
    COLOURS,
    WIDE,
    Plot,
    new_axes,
)
from weald._report.drawing.scales import Scale
from weald._report.formatting import printable
from weald._report.measures import best, floats, measure_name
from weald._study.findings import Findings

_MOST_BARS = 20


def bars(findings: Findings) -> Plot:
    top = best(findings.ranking, _MOST_BARS)
    names = [printable(name, 36) for name in top["feature"].to_pylist()]
    lengths, places = np.nan_to_num(floats(top, "importance")), np.arange(len(names))
    axes = new_axes(
        Scale.around(measure_name(findings), 0, lengths, start=0 if lengths.min() >= 0 else None),
        Scale.of_names("", names, 0.6).reversed(),
        WIDE,
        0.8 + 0.2 * len(names),
        left=0.2 + max(text_width(name, FONT_SIZE) for name in names) / POINTS,
    )
    axes.boxes((0, places - 0.33), (lengths, places + 0.33), COLOURS[0])
    caption = f"The first {len(names)} of {len(findings.ranking):,}." * (len(names) < len(findings.ranking))
    return Plot("bars", "The most important columns", caption, axes.figure)
