"""The genes along the genome, and the variants along a gene."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from weald._report.figures import drawing
from weald._report.figures.drawing import COLOURS, GREY, LOG_P, WIDE, Plot, dots, new_axes, places_in_svg
from weald._report.figures.genome import MOST_NAMED, SHADES, Layout, name_points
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
    texts = [printable(row["gene"], 22) for row in rows[: min(count, MOST_NAMED)]]
    band = 0.4 + 0.07 * max(map(len, texts)) if texts else 0.15
    figure, axes = new_axes(layout.title, LOG_P, WIDE, 3.1 + band, top=band)
    for is_odd, shade in enumerate(SHADES):
        own = count + np.flatnonzero(layout.odd[count:] == is_odd)
        dots(axes, layout.along[own], heights[own], shade, 3 if len(genes) > 500 else 4.5)
    dots(axes, layout.along[:count], heights[:count], COLOURS[1], 5, label=f"q ≤ {LEVEL}")
    strict = -np.log10(LEVEL / len(genes))
    axes.axhline(strict, color="#444", linewidth=0.8, linestyle="--", label=f"Bonferroni {LEVEL}")
    axes.margins(x=0.01)
    axes.set_ylim(0, 1.04 * max(strict, heights[0]))
    if layout.ticks is not None:
        axes.set_xticks([at for at, _ in layout.ticks], [text for _, text in layout.ticks])
    if texts:
        name_points(axes, layout.along[: len(texts)], heights[: len(texts)], texts)
    figure.legend(loc="lower right", ncols=2, borderaxespad=0.2)
    tips = [
        f"{clipped(row['gene'])}\n{counted(row['carriers'], 'carrier')}, p {number(row['p'], 2)}"
        for row in rows
    ]
    hover = zip(*places_in_svg(axes, layout.along[: len(rows)], heights[: len(rows)]), tips, strict=True)
    return Plot(
        "manhattan", "Genes along the genome", f"Each point is one of {len(genes):,} genes.", figure, [*hover]
    )


def qq(findings: RareFindings) -> Plot | None:
    if not len(p := findings.genes["p"].drop_null().to_numpy()):
        return None
    expected = -np.log10((np.arange(len(p)) + 0.5) / len(p))
    figure, axes = new_axes(f"Expected {LOG_P}", f"Observed {LOG_P}")
    axes.plot([0, expected[0]], [0, expected[0]], color=GREY, linewidth=1.2, linestyle="--")
    drawing.scatter(axes, expected, -np.log10(p), COLOURS[0])
    caption = (
        "Without any association the points keep near the dashed line, or below it where carriers or cases "
        "are "
        "few. An early, even rise suggests confounding, such as a sequencing batch."
    )
    return Plot("qq", "QQ plot of the genes", caption, figure)


def along_gene(gene: Mapping[str, Any], variants: Sequence[Mapping[str, Any]], rank: int) -> Plot:
    """`variants` are its rows of `drivers.tsv`."""
    variants = [row for row in variants if row["p"] is not None]
    has_signs = all(row["beta"] is not None for row in variants)
    x, carriers = (np.array([row[name] for row in variants]) for name in ("pos", "carriers"))
    x = (x - gene["start"]) / 1000
    y = np.array([-np.log10(row["p"]) * (-1 if has_signs and row["beta"] < 0 else 1) for row in variants])
    across = f"Kilobases from {printable(gene['chrom'], 20)}:{gene['start']:,}"
    figure, axes = new_axes(across, LOG_P + ", signed" * has_signs, WIDE, 2.6, top=0.3)
    axes.axhline(0, color="#444", linewidth=0.8)
    axes.vlines(x, 0, y, color=GREY, linewidth=0.7)
    categories = np.array([row["category"] for row in variants])
    for at, name in enumerate(kinds := dict.fromkeys(categories.tolist())):
        own, text = categories == name, drawing.label(printable(name, 20)) if len(kinds) > 1 else None
        sizes = 12 + 130 * carriers[own] / max(carriers.max(), 10)
        axes.scatter(x[own], y[own], sizes, COLOURS[at % len(COLOURS)], linewidths=0, zorder=3, label=text)
    axes.margins(x=0.02, y=0.12)
    drawing.key_above(axes)
    tips = [
        f"{clipped(row['variant'])}\n{counted(row['carriers'], 'carrier')}, p {number(row['p'], 2)}"
        for row in variants
    ]
    caption = "Each variant of its best set, tested alone. A larger point has more carriers."
    caption += " The rare alleles above the line raise the trait, and those below lower it." * has_signs
    hover = list(zip(*places_in_svg(axes, x, y), tips, strict=True))
    return Plot(f"gene-{rank}", printable(gene["gene"]), caption, figure, hover)
