"""Where the pairs lie in the genome, and the nine cells of each top pair."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from weald._pairs.calls import FEWEST
from weald._report.drawing.axes import TRIANGLE, Axes
from weald._report.drawing.marks import INK, Figure, Text
from weald._report.drawing.plots import (
    COLOURS,
    GREY,
    PALE,
    WIDE,
    Plot,
    diverging,
    hover,
    new_axes,
)
from weald._report.drawing.scales import Scale
from weald._report.figures.genome import Layout
from weald._report.formatting import clipped, fixed, number, printable
from weald._stats.significance import LEVEL
from weald._study.pairs.tested import CELLS, Pairs
from weald._tasks import Task

MOST_PICTURED, _ACROSS = 6, 3
_MOST_NUMBERED = 10
_SIDE, _PANEL = 2.25, 3.15  # inches: the nine cells, and with their labels


def pair_map(pairs: Pairs, variants: pa.Table) -> Plot | None:
    if not len(pairs.table):
        return None
    layout = Layout.of(variants)
    across = replace(layout.scale, title=f"{layout.title}, of one variant")
    ticks = layout.ticks and layout.ticks[:: -(-len(layout.ticks) // 30)]
    axes = new_axes(across, replace(across, title=f"{layout.title}, of the other", ticks=ticks), WIDE, 6.2)
    x, y = np.sort(layout.along[pairs.rows], axis=1).T
    low, high = float(layout.along.min()), float(layout.along.max())
    order = np.argsort(layout.along, kind="stable")
    along, changes = layout.along[order], np.flatnonzero(np.diff(layout.odd[order]))[:200]
    edges = (along[changes] + along[changes + 1]) / 2
    axes.segments((edges, edges), (edges, high), PALE, 0.6)
    axes.segments((low, edges), (edges, edges), PALE, 0.6)
    axes.line([low, high], [low, high], GREY, 0.6)
    is_significant, tags = pairs.is_significant, pairs.tag_a_cause
    axes.dots(x[~is_significant & ~tags], y[~is_significant & ~tags], GREY, 3, "not significant")
    axes.symbols(x[tags], y[tags], TRIANGLE, COLOURS[0], 6, "linked, with a low p")
    axes.dots(x[is_significant], y[is_significant], COLOURS[1], 8, f"family-wise p ≤ {LEVEL}")
    axes.key_inside()
    places = axes.places(x, y)
    numbered: list[int] = []
    for row in np.flatnonzero(is_significant)[:_MOST_NUMBERED].tolist():
        if all(abs(places[row] - places[other]).sum() > 12 for other in numbered):
            numbered.append(row)
            axes.marks.append(Text(places[row, 0] + 5, places[row, 1] - 3, str(row + 1), align="start"))
    tips = [
        f"{clipped(row['variant_a'])} and {clipped(row['variant_b'])}\n"
        f"p {number(row['p'], 2)}, family-wise p {number(row['p_genome'], 2)}"
        for row in pairs.table.select(["variant_a", "variant_b", "p", "p_genome"]).to_pylist()
    ]
    caption = f"Each point is one of the {len(x):,} best pairs of loci. Those on the diagonal are neighbours."
    caption += " Numbers are ranks in the table." * bool(numbered)
    return Plot("pair_map", "Where the pairs lie", caption, axes.figure, hover(axes, x, y, tips))


def pair_cells(pairs: Pairs, trait: str, task: Task) -> Plot | None:
    """Of the significant pairs or, where there are few, the best three."""
    count = min(max(int(pairs.is_significant.sum()), _ACROSS), MOST_PICTURED)
    if not (rows := pairs.table.slice(0, count).to_pylist()):
        return None
    height = _PANEL * -(-len(rows) // _ACROSS)
    figure = Figure(WIDE, height)
    for at, row in enumerate(rows):
        left, top = 0.75 + at % _ACROSS * WIDE / _ACROSS, height - 0.35 - at // _ACROSS * _PANEL
        across, up = _genotypes(row)
        axes = Axes(figure, (left, top - _SIDE, left + _SIDE, top), across, up, has_rules=False)
        verdict = ", linked" if row["linked"] else ", not significant" * (row["p_genome"] > LEVEL)
        title = f"{at + 1}. p = {number(row['p'], 2)}{verdict}"
        axes.marks.append(Text(axes.left, axes.top - 6, title, 10, "start"))
        _draw_cells(axes, row, bool(task.classes))
    what = (
        f"the mean of {clipped(trait)}"
        if task.labels is None
        else f"the share of {clipped(task.labels[1])!r}"
    )
    caption = (
        f"Each cell gives {what}, with no adjustment, and its number of samples. Red is above the mean of "
        "all nine, and blue below. With no interaction, every row would change alike from left to right"
        f"{', in log odds' * bool(task.classes)}. Cells of under {FEWEST} samples are grey, and do not count."
    )
    return Plot("pair_cells", "The nine cells of each top pair", caption, figure)


def _draw_cells(axes: Axes, row: dict[str, Any], is_share: bool) -> None:
    sizes, means = (np.array([row[f"{name}_{cell}"] or 0 for cell in CELLS]) for name in ("n", "mean"))
    gaps = means - means @ (sizes / sizes.sum())
    reach = float(np.abs(gaps[sizes >= FEWEST]).max()) or 1.0
    decimals = int(np.ceil(1.5 - np.log10(reach)))  # enough to tell the cells apart
    for at, (size, mean, gap) in enumerate(zip(sizes.tolist(), means.tolist(), gaps / reach, strict=True)):
        (y, x), is_counted = divmod(at, 3), size >= FEWEST
        axes.boxes((x - 0.485, y - 0.485), (x + 0.485, y + 0.485), diverging(gap) if is_counted else PALE)
        colour = "#ffffff" if is_counted and abs(gap) > 0.75 else INK
        if size:
            text = f"{mean:.0%}" if is_share else fixed(mean, decimals) if decimals < 7 else number(mean)
            axes.text(x, y + 0.08, text, min(11, 72 / len(text)), colour=colour)
            axes.text(x, y - 0.2, f"n = {size:,}", 7, colour=colour)


def _genotypes(row: dict[str, Any]) -> Iterator[Scale]:
    """Across, and up."""
    for end in "ba":
        ref, alt = (printable(row[f"{allele}_{end}"] or ".", 3) for allele in ("ref", "alt"))
        names = [f"{ref}/{ref}", f"{ref}/{alt}", f"{alt}/{alt}"]
        yield Scale.of_names(printable(row[f"variant_{end}"], 30), names)
