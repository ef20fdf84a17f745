"""Where the pairs lie in the genome, and the nine cells of each top pair."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from weald._pairs.calls import FEWEST
from weald._report.figures.drawing import COLOURS, GREY, WIDE, Plot, add_axes, new_axes, places_in_svg
from weald._report.figures.genome import Layout
from weald._report.formatting import clipped, number, printable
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
    figure, axes = new_axes(f"{layout.title}, of one variant", f"{layout.title}, of the other", WIDE, 6.2)
    x, y = np.sort(layout.along[pairs.rows], axis=1).T
    low, high = float(layout.along.min()), float(layout.along.max())
    axes.plot([low, high], [low, high], color=GREY, linewidth=0.6)
    if layout.ticks is not None:
        order = np.argsort(layout.along, kind="stable")
        along, changes = layout.along[order], np.flatnonzero(np.diff(layout.odd[order]))[:200]
        edges = (along[changes] + along[changes + 1]) / 2
        axes.vlines(edges, edges, high, color="#e4e8ec", linewidth=0.6, zorder=0)
        axes.hlines(edges, low, edges, color="#e4e8ec", linewidth=0.6, zorder=0)
        ticks, names = zip(*layout.ticks, strict=True)
        axes.set_xticks(ticks, names)
        step = -(-len(ticks) // 30)
        axes.set_yticks(ticks[::step], names[::step])
    is_significant, tags = pairs.is_significant, pairs.tag_a_cause
    for chosen, marker, colour, size, name in (
        (~is_significant & ~tags, "o", GREY, 3, "not significant"),
        (tags, "^", COLOURS[0], 6, "linked, with a low p"),
        (is_significant, "o", COLOURS[1], 8, f"family-wise p ≤ {LEVEL}"),
    ):
        if chosen.any():
            axes.plot(x[chosen], y[chosen], marker, color=colour, markersize=size, label=name)
    axes.margins(0.015)
    axes.legend(loc="lower right", reverse=True, fontsize=9)
    across, up = places_in_svg(axes, x, y)
    numbered: list[int] = []
    for row in np.flatnonzero(is_significant)[:_MOST_NUMBERED].tolist():
        if all(abs(across[row] - across[other]) + abs(up[row] - up[other]) > 12 for other in numbered):
            numbered.append(row)
            axes.annotate(str(row + 1), (x[row], y[row]), (5, 3), textcoords="offset points")
    tips = [
        f"{clipped(row['variant_a'])} and {clipped(row['variant_b'])}\n"
        f"p {number(row['p'], 2)}, family-wise p {number(row['p_genome'], 2)}"
        for row in pairs.table.select(["variant_a", "variant_b", "p", "p_genome"]).to_pylist()
    ]
    caption = f"Each point is one of the {len(x):,} best pairs of loci. Those on the diagonal are neighbours."
    caption += " Numbers are ranks in the table." * bool(numbered)
    return Plot("pair_map", "Where the pairs lie", caption, figure, list(zip(across, up, tips, strict=True)))


def pair_cells(pairs: Pairs, trait: str, task: Task) -> Plot | None:
    """Of the significant pairs or, where there are few, the best three."""
    count = min(max(int(pairs.is_significant.sum()), _ACROSS), MOST_PICTURED)
    if not (rows := pairs.table.slice(0, count).to_pylist()):
        return None
    height = _PANEL * -(-len(rows) // _ACROSS)
    figure = Figure((WIDE, height))
    for at, row in enumerate(rows):
        left, top = 0.75 + at % _ACROSS * WIDE / _ACROSS, height - 0.35 - at // _ACROSS * _PANEL
        up, across = (printable(row[f"variant_{end}"], 30) for end in "ab")
        axes = add_axes(figure, across, up, (left, top - _SIDE, left + _SIDE, top))
        verdict = ", linked" if row["linked"] else ", not significant" * (row["p_genome"] > LEVEL)
        axes.set_title(f"{at + 1}. p = {number(row['p'], 2)}{verdict}", loc="left")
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
        fill = colormaps["RdBu_r"](0.5 + 0.38 * gap) if is_counted else "#e4e8ec"
        axes.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", linewidth=2))
        style: Any = {"color": "white" if is_counted and abs(gap) > 0.75 else "black", "ha": "center"}
        if size:
            text = f"{mean:.0%}" if is_share else number(round(mean, decimals), 7)
            axes.text(x, y, text, size=min(11, 72 / len(text)), **style)
            axes.text(x, y - 0.25, f"n = {size:,}", size=7, **style)
    for end, set_ticks in (("b", axes.set_xticks), ("a", axes.set_yticks)):
        ref, alt = (printable(row[f"{allele}_{end}"] or ".", 3) for allele in ("ref", "alt"))
        set_ticks(range(3), [f"{ref}/{ref}", f"{ref}/{alt}", f"{alt}/{alt}"])
    axes.set(xlim=(-0.5, 2.5), ylim=(-0.5, 2.5), frame_on=False)
    axes.tick_params(length=0)
