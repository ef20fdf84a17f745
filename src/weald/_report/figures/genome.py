"""Manhattan plots, whose size does not grow with the number of variants."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from weald._genotypes.joining import file_order
from weald._report.figures.drawing import (
    COLOURS,
    GREY,
    LEAD,
    LOG_P,
    WIDE,
    Plot,
    dots,
    new_axes,
    places_in_svg,
    visible,
)
from weald._report.formatting import clipped, number, printable
from weald._report.measures import by_importance, floats, lead_rows, measure_name, significant_loci
from weald._stats.significance import LEVEL
from weald._study.findings import Findings

MOST_NAMED = 70
SHADES = ("#35587a", "#93b1cc")
_MOST_HOVERED = 3_000
_LETTER = 0.062  # inches, in a label


@dataclass(frozen=True)
class Layout:
    """Each variant's distance `along` the plot, and whether its chromosome is an `odd` one."""

    title: str
    along: np.ndarray
    odd: np.ndarray
    ticks: list[tuple[float, str]] | None = None

    @classmethod
    def of(cls, variants: pa.Table) -> Self:
        encoded, pos = variants["chrom"].combine_chunks().dictionary_encode(), variants["pos"].to_numpy()
        names = encoded.dictionary.to_pylist()
        if len(names) == 1 and not pos.any():
            return cls("Variant, in the file's order", np.arange(1.0, len(pos) + 1), np.zeros(len(pos), bool))
        if len(names) == 1:
            return cls(f"Position on {printable(names[0], 24)} (Mb)", pos / 1e6, np.zeros(len(pos), bool))
        order = sorted(range(len(names)), key=lambda at: file_order(names[at], 0, ""))
        chromosome = np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()]
        along, middles = _laid_out(chromosome, pos)
        return cls(
            "Chromosome",
            along,
            chromosome % 2 == 1,
            _spaced(middles, along.max(), [names[at] for at in order]),
        )


def _laid_out(chromosome: np.ndarray, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's distance along the plot, and each chromosome's middle.

    Long empty stretches are closed up.
    """
    order = np.lexsort((pos, chromosome))
    starts = np.diff(chromosome[order], prepend=-1) > 0
    gaps = np.maximum(np.diff(pos[order], prepend=0), 1.0)
    np.minimum(gaps, 20 * np.quantile(gaps[~starts], 0.99) if not starts.all() else 1.0, out=gaps)
    gaps[starts] = 0
    gaps[starts] = max(1.0, gaps.sum() * min(0.01, 0.2 / starts.sum()))
    distance, along = np.cumsum(gaps, out=gaps), np.empty(len(pos), np.float32)
    along[order] = distance
    return along, (distance[starts] + distance[np.roll(starts, -1)]) / 2


def _spaced(middles: np.ndarray, length: float, names: list[str]) -> list[tuple[float, str]]:
    """The chromosomes' labels that have room."""
    ticks, taken, width = [], -0.2, WIDE - 1.3
    for middle, name in zip(middles.tolist(), names, strict=True):
        text = printable(name.removeprefix("chr") or name, 14)
        x, half = middle / length * width, len(text) * 0.04
        if taken <= x - half and x + half <= width + 0.2:
            ticks.append((middle, text))
            taken = x + half + (0.03 if len(names) < 60 else 0.2)
    return ticks


def manhattan(findings: Findings, layout: Layout) -> Plot | None:
    p, q = floats(findings.ranking, "p"), floats(findings.ranking, "q")
    if np.isnan(p).all():
        return None
    loci = significant_loci(findings)
    named = loci.slice(0, MOST_NAMED)
    heights = -np.log10(p).astype(np.float32)
    plot = _plot("manhattan", "Significance along the genome", findings, layout, heights, LOG_P, named)
    axes, strict = plot.figure.axes[0], -np.log10(LEVEL / np.count_nonzero(~np.isnan(p)))
    axes.axhline(strict, color="#444", linewidth=0.8, linestyle="--", label=f"Bonferroni {LEVEL}")
    if (q <= LEVEL).any():
        axes.axhline(
            heights[q <= LEVEL].min(), color=COLOURS[1], linewidth=0.8, linestyle=":", label=f"q = {LEVEL}"
        )
    leads = lead_rows(loci, findings.ranking)
    if len(loci):
        axes.plot(
            layout.along[leads], heights[leads], "D", color=LEAD, markersize=5, clip_on=False, label="signal"
        )
    axes.set_ylim(0, 1.04 * max(strict, np.nanmax(heights)))
    plot.figure.legend(loc="lower right", ncols=4, borderaxespad=0.2)
    which = (
        "Every signal is"
        if len(named) == len(loci)
        else f"Of {len(loci):,} signals, the first {len(named)} are"
    )
    return _with_hover(plot, findings, layout, heights, f" {which} labelled at its lead." * bool(len(loci)))


def importances(findings: Findings, layout: Layout) -> Plot | None:
    if findings.forest is None:
        return None
    heights, name = np.nan_to_num(floats(findings.ranking, "importance")), "importance"
    first = (
        findings.ranking.slice(0, 0) if findings.loci is None else by_importance(findings.loci).slice(0, 10)
    )
    own = floats(first, "importance")
    named = first.filter(own >= own.max(initial=0) / 10)
    if np.isnan(floats(findings.ranking, "p")).all():
        name = "manhattan"
    plot = _plot(
        name, "Importance along the genome", findings, layout, heights, measure_name(findings), named
    )
    return _with_hover(
        plot, findings, layout, heights, " The most important loci are labelled." * bool(len(named))
    )


def _plot(
    name: str, title: str, findings: Findings, layout: Layout, heights: np.ndarray, up: str, named: pa.Table
) -> Plot:
    texts = [printable(text, 22) for text in named["variant"].to_pylist()]
    band = 0.4 + _LETTER * max(map(len, texts)) if texts else 0.15
    figure, axes = new_axes(layout.title, up, WIDE, 3.1 + band, top=band)
    shown = _shown(layout, heights)
    is_significant = floats(findings.ranking, "q")[shown] <= LEVEL
    for is_odd, shade in enumerate(SHADES):
        plain = shown[(layout.odd[shown] == is_odd) & ~is_significant]
        dots(axes, layout.along[plain], heights[plain], shade, 2.8 if len(shown) > 500 else 4.5)
    marked = shown[is_significant]
    dots(axes, layout.along[marked], heights[marked], COLOURS[1], 3.6, label=f"q ≤ {LEVEL}")
    axes.margins(x=0.01)
    if layout.ticks is not None:
        axes.set_xticks([at for at, _ in layout.ticks], [text for _, text in layout.ticks])
    if texts:
        leads = lead_rows(named, findings.ranking)
        name_points(axes, layout.along[leads], heights[leads], texts)
    return Plot(name, title, "", figure)


def _shown(layout: Layout, heights: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(heights))
    return known[visible(layout.along[known], heights[known], 600, 160)]


def name_points(axes: Axes, x: np.ndarray, y: np.ndarray, texts: list[str]) -> None:
    """Labels stand in a row above the plot, moved apart as far as they need, each with a line
    to its point.
    """
    (low, high), order = axes.get_xlim(), np.argsort(x, kind="stable")
    axes.set_xlim(low, high)
    steps = np.arange(len(x)) / MOST_NAMED
    wanted = (x[order] - low) / (high - low) - steps
    pushed = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    places = low + (high - low) * (np.clip(pushed, 0, 1 - steps[-1]) + steps)
    above, gaps = axes.get_xaxis_transform(), np.full(len(x), np.nan)
    slant = np.column_stack([x[order], places, gaps]).ravel()
    axes.plot(
        slant, np.tile([1, 1.08, np.nan], len(x)), color=GREY, linewidth=0.5, transform=above, clip_on=False
    )
    rise = np.column_stack([y, np.full(len(x), y.max() + 100 * abs(y).max()), gaps]).ravel()
    limits = axes.get_ylim()
    axes.plot(np.repeat(x, 3), rise, color=GREY, linewidth=0.4, alpha=0.7, zorder=1)
    axes.set_ylim(limits)
    for at, place in zip(order.tolist(), places.tolist(), strict=True):
        axes.text(
            place, 1.095, texts[at], transform=above, rotation=90, rotation_mode="anchor", va="center", size=7
        )


def _with_hover(plot: Plot, findings: Findings, layout: Layout, heights: np.ndarray, note: str) -> Plot:
    shown = _shown(layout, heights)
    top = shown[np.argsort(-heights[shown], kind="stable")[:_MOST_HOVERED]]
    x, y = places_in_svg(plot.figure.axes[0], layout.along[top], heights[top])
    caption = f"Each point is one of {len(heights):,} variants. Points hidden behind others are left out"
    caption += ", and long stretches without variants are closed up." if layout.ticks is not None else "."
    hover = list(zip(x, y, _tips(findings.ranking.take(top)), strict=True))
    return Plot(plot.name, plot.title, caption + note, plot.figure, hover)


def _tips(variants: pa.Table) -> list[str]:
    extras = [name for name in ("maf", "importance", "beta", "p", "q") if name in variants.column_names]
    return [
        f"{clipped(row['variant'])}\n{clipped(row['chrom'], 24)}:{row['pos']:,} "
        f"{clipped(row['ref'], 10)}/{clipped(row['alt'], 10)}\n"
        + ", ".join(f"{name} {number(row[name])}" for name in extras)
        for row in variants.select(["variant", "chrom", "pos", "ref", "alt", *extras]).to_pylist()
    ]
