"""Manhattan plots, whose size does not grow with the number of variants."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from weald._genotypes.joining import file_order
from weald._report.drawing.axes import DIAMOND, Axes
from weald._report.drawing.marks import DASHED, DOTTED, POINTS, Lines, Text, text_width
from weald._report.drawing.plots import (
    COLOURS,
    DARK,
    GREY,
    LEAD,
    WIDE,
    Hover,
    Plot,
    hover,
    log_p_scale,
    new_axes,
)
from weald._report.drawing.scales import Scale
from weald._report.drawing.thinning import visible
from weald._report.formatting import clipped, number, printable
from weald._report.measures import by_importance, floats, lead_rows, measure_name, significant_loci
from weald._stats.significance import LEVEL
from weald._study.findings import Findings

MOST_NAMED = 70
_SHADES = ("#35587a", "#93b1cc")
_MOST_HOVERED = 3_000
_NAME_SIZE = 7.5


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
            return cls(position_on(names[0]), pos / 1e6, np.zeros(len(pos), bool))
        order = sorted(range(len(names)), key=lambda at: file_order(names[at], 0, ""))
        chromosome = np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()]
        along, middles = _laid_out(chromosome, pos)
        return cls(
            "Chromosome",
            along,
            chromosome % 2 == 1,
            _spaced(middles, along.max(), [names[at] for at in order]),
        )

    @property
    def scale(self) -> Scale:
        return replace(Scale.around(self.title, self.along, margin=0.01), ticks=self.ticks)


def position_on(chromosome: str) -> str:
    return f"Position on {'chromosome ' * (len(chromosome) <= 2)}{printable(chromosome, 24)} (Mb)"


def _laid_out(chromosome: np.ndarray, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's distance along the plot, and each chromosome's middle.

    Long empty stretches are closed up.
    """
    order = np.lexsort((pos, chromosome))
    starts = np.diff(chromosome[order], prepend=-1) > 0
    gaps = np.maximum(np.diff(pos[order], prepend=0), 1.0)
    usual = 0.99 if len(pos) >= 1000 else 0.75  # of the gaps; among a few, even one is over a hundredth
    np.minimum(gaps, 20 * np.quantile(gaps[~starts], usual) if not starts.all() else 1.0, out=gaps)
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
    strict = -np.log10(LEVEL / np.count_nonzero(~np.isnan(p)))
    axes, shown = _variants_along(findings, layout, heights, log_p_scale(strict, heights), named)
    axes.level(strict, DARK, DASHED, f"Bonferroni {LEVEL}")
    if (lowest := heights[q <= LEVEL].min(initial=np.inf)) < strict:
        axes.level(lowest, COLOURS[1], DOTTED, f"q = {LEVEL}")
    leads = lead_rows(loci, findings.ranking)
    axes.symbols(layout.along[leads], heights[leads], DIAMOND, LEAD, 5, "signal")
    axes.key_below()
    which = (
        "Every signal is"
        if len(named) == len(loci)
        else f"Of {len(loci):,} signals, the first {len(named)} are"
    )
    caption = _caption(layout) + f" {which} labelled at its lead." * bool(len(loci))
    tips = _tips(axes, findings, layout, heights, shown)
    return Plot("manhattan", "Significance along the genome", caption, axes.figure, tips)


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
    axes, shown = _variants_along(
        findings, layout, heights, Scale.around(measure_name(findings), heights), named
    )
    caption = _caption(layout) + " The most important loci are labelled." * bool(len(named))
    axes.key_below()
    tips = _tips(axes, findings, layout, heights, shown)
    return Plot(name, "Importance along the genome", caption, axes.figure, tips)


def _variants_along(
    findings: Findings, layout: Layout, heights: np.ndarray, up: Scale, named: pa.Table
) -> tuple[Axes, np.ndarray]:
    names = dict(zip(lead_rows(named, findings.ranking), named["variant"].to_pylist(), strict=True))
    return along_genome(layout, heights, floats(findings.ranking, "q") <= LEVEL, up, names)


def along_genome(
    layout: Layout, heights: np.ndarray, is_significant: np.ndarray, up: Scale, names: Mapping[int, str]
) -> tuple[Axes, np.ndarray]:
    """A new figure's panel, and the rows that it shows. `names` label some rows."""
    texts = [printable(name, 22) for name in names.values()]
    band = 0.3 + max(text_width(text, _NAME_SIZE) for text in texts) / POINTS if texts else 0.15
    axes = new_axes(layout.scale, up, WIDE, 3.1 + band, top=band)
    if texts:
        _name_points(axes, axes.places(layout.along[list(names)], heights[list(names)]), texts)
    known = np.flatnonzero(np.isfinite(heights))
    shown = known[visible(layout.along[known], heights[known], 600, 160)]
    size = 2.8 if len(shown) > 500 else 4.5
    for is_odd, shade in enumerate(_SHADES):
        plain = shown[(layout.odd[shown] == is_odd) & ~is_significant[shown]]
        axes.dots(layout.along[plain], heights[plain], shade, size)
    marked = shown[is_significant[shown]]
    axes.dots(layout.along[marked], heights[marked], COLOURS[1], size + 0.8, f"q ≤ {LEVEL}")
    return axes, shown


def _name_points(axes: Axes, places: np.ndarray, texts: list[str]) -> None:
    """Labels stand in a row above the plot, moved apart as far as they need, each with a line
    to its point.
    """
    order, width = np.argsort(places[:, 0], kind="stable"), axes.right - axes.left
    steps = np.arange(len(texts)) * width / MOST_NAMED
    wanted = places[order, 0] - steps
    pushed = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    moved = np.clip(pushed, axes.left, axes.right - steps[-1]) + steps
    for at, place in zip(order.tolist(), moved.tolist(), strict=True):
        x, y = np.nan_to_num(places[at], nan=axes.top, neginf=axes.top)
        axes.marks += [
            Lines(np.array([[(x, y), (x, axes.top), (place, axes.top - 13)]]), GREY, 0.4),
            Text(place + 2.5, axes.top - 16, texts[at], _NAME_SIZE, "start", is_turned=True),
        ]


def _caption(layout: Layout) -> str:
    caption = f"Each point is one of {len(layout.along):,} variants. Points hidden behind others are left out"
    return caption + ", and long stretches without variants are closed up" * (layout.ticks is not None) + "."


def _tips(axes: Axes, findings: Findings, layout: Layout, heights: np.ndarray, shown: np.ndarray) -> Hover:
    top = shown[np.argsort(-heights[shown], kind="stable")[:_MOST_HOVERED]]
    return hover(axes, layout.along[top], heights[top], _described(findings.ranking.take(top)))


def _described(variants: pa.Table) -> list[str]:
    extras = [name for name in ("maf", "importance", "beta", "p", "q") if name in variants.column_names]
    return [
        f"{clipped(row['variant'])}\n{clipped(row['chrom'], 24)}:{row['pos']:,} "
        f"{clipped(row['ref'], 10)}/{clipped(row['alt'], 10)}\n"
        + ", ".join(f"{name} {number(row[name])}" for name in extras)
        for row in variants.select(["variant", "chrom", "pos", "ref", "alt", *extras]).to_pylist()
    ]
