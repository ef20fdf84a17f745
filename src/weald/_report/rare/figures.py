"""The genes along the genome, and the variants along a gene."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa

from weald._report.drawing.marks import DASHED
from weald._report.drawing.plots import (
    COLOURS,
    DARK,
    GREY,
    LOG_P,
    WIDE,
    Plot,
    hover,
    log_p_scale,
    new_axes,
)
from weald._report.drawing.scales import Scale
from weald._report.figures.checks import qq_axes
from weald._report.figures.genome import MOST_NAMED, Layout, along_genome
from weald._report.formatting import clipped, counted, number, printable
from weald._stats.significance import LEVEL
from weald._study.rare import RareFindings

_MOST_HOVERED = 1000


def manhattan(findings: RareFindings) -> Plot | None:
    if not len(genes := findings.genes.filter(findings.genes["p"].is_valid())):
        return None
    layout = Layout.of(pa.table({"chrom": genes["chrom"], "pos": genes["start"]}))
    heights, count = -np.log10(genes["p"].to_numpy()), findings.significant
    rows = genes.slice(0, _MOST_HOVERED).to_pylist()
    names = {at: row["gene"] for at, row in enumerate(rows[: min(count, MOST_NAMED)])}
    strict = -np.log10(LEVEL / len(genes))
    up = log_p_scale(strict, heights)
    axes, _ = along_genome(layout, heights, np.arange(len(genes)) < count, up, names)
    axes.level(strict, DARK, DASHED, f"Bonferroni {LEVEL}")
    axes.key_below()
    tips = [
        f"{clipped(row['gene'])}\n{counted(row['carriers'], 'carrier')}, p {number(row['p'], 2)}"
        for row in rows
    ]
    points = hover(axes, layout.along[: len(rows)], heights[: len(rows)], tips)
    caption = f"Each point is one of {len(genes):,} genes."
    return Plot("manhattan", "Genes along the genome", caption, axes.figure, points)


def qq(findings: RareFindings) -> Plot | None:
    if not len(p := findings.genes["p"].drop_null().to_numpy()):
        return None
    caption = (
        "Without any association the points keep near the dashed line, or below it where carriers or cases "
        "are few. An early, even rise suggests confounding, such as a sequencing batch."
    )
    return Plot("qq", "QQ plot of the genes", caption, qq_axes(p).figure)


def along_gene(
    gene: Mapping[str, Any], variants: Sequence[Mapping[str, Any]], rank: int, kinds: Sequence[str]
) -> Plot:
    """`variants` are its rows of `drivers.tsv`. `kinds` are all genes' categories, in the colours' order."""
    variants = [row for row in variants if row["p"] is not None]
    has_signs = all(row["beta"] is not None for row in variants)
    x, carriers = (np.array([row[name] for row in variants]) for name in ("pos", "carriers"))
    x = (x - gene["start"]) / 1000
    y = np.array([-np.log10(row["p"]) * (-1 if has_signs and row["beta"] < 0 else 1) for row in variants])
    across = f"Kilobases from {printable(gene['chrom'], 20)}:{gene['start']:,}"
    up = Scale.around(LOG_P + ", signed" * has_signs, 0, y, margin=0.12)
    axes = new_axes(Scale.around(across, x, margin=0.02), up, WIDE, 2.6, top=0.3)
    axes.level(0, DARK)
    axes.segments((x, 0), (x, y), GREY, 0.7)
    categories = np.array([row["category"] for row in variants])
    sizes = np.sqrt(12 + 130 * carriers / carriers.max(initial=10)).round(1)
    for name, colour in zip(kinds, cycle(COLOURS)):
        for at, size in enumerate(np.unique(sizes[categories == name]).tolist()):
            own = (categories == name) & (sizes == size)
            axes.dots(x[own], y[own], colour, size, printable(name, 20) * (len(kinds) > 1 and not at))
    axes.key_above()
    tips = [
        f"{clipped(row['variant'])}\n{counted(row['carriers'], 'carrier')}, p {number(row['p'], 2)}"
        for row in variants
    ]
    guide = "Each point is a variant of that set, tested alone. A larger point has more carriers."
    guide += " The rare alleles above the line raise the trait, and those below lower it." * has_signs
    caption = f"p = {number(gene['p'], 2)}, with {counted(gene['carriers'], 'carrier')} in its best set."
    return Plot(f"gene-{rank}", printable(gene["gene"]), caption, axes.figure, hover(axes, x, y, tips), guide)
