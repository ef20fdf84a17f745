"""A table's most important columns."""

import numpy as np

from weald._report.figures.drawing import COLOURS, WIDE, Plot, new_axes
from weald._report.formatting import printable
from weald._report.measures import best, floats, measure_name
from weald._study.findings import Findings

_MOST_BARS = 20


def bars(findings: Findings) -> Plot:
    top = best(findings.ranking, _MOST_BARS)
    names = [printable(name, 36) for name in top["feature"].to_pylist()]
    figure, axes = new_axes(
        measure_name(findings), "", WIDE, 0.8 + 0.2 * len(names), left=0.3 + 0.09 * max(map(len, names))
    )
    axes.barh(range(len(names)), np.nan_to_num(floats(top, "importance")), 0.65, color=COLOURS[0])
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return Plot(
        "bars", "The most important columns", f"The first {len(names)} of {len(findings.ranking):,}.", figure
    )
