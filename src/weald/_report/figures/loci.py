"""A closer look at a locus: its region, with linkage and genes, and the trait by genotype at its lead."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from weald._association.views import LocusView
from weald._report.figures.drawing import (
    COLOURS,
    GREY,
    LEAD,
    LOG_P,
    WIDE,
    Plot,
    add_axes,
    dots,
    key_above,
    label,
    visible,
)
from weald._report.formatting import number, printable
from weald._report.measures import floats
from weald._report.words import credible_set, effect
from weald._study.findings import Findings

_R2_EDGES = (0.2, 0.4, 0.6, 0.8)
_R2_COLOURS = ("#b8c0c7", "#56b4e9", "#009e73", "#e69f00", "#d55e00")
_GENE_ROWS, _GENE_ROW_HEIGHT = 4, 0.22
_REGION_WIDTH, _PIP_HEIGHT = 5.5, 0.8


def locus(findings: Findings, view: LocusView, rank: int) -> Plot:
    assert findings.loci is not None
    lead = findings.ranking.slice(view.lead, 1).to_pylist()[0]
    below = _GENE_ROWS * _GENE_ROW_HEIGHT * bool(view.genes) + _PIP_HEIGHT * view.is_mapped
    figure, name = Figure((WIDE, 2.9 + below)), printable(lead["variant"], 32)
    (row,) = findings.loci.slice(rank - 1, 1).to_pylist()
    caption = f"p = {number(lead['p'], 2)}. {credible_set(findings, row)} {effect(findings, lead)}"
    if view.is_mapped:
        _region(figure, findings, view, lead, below)
        caption += (
            " Left: the variants nearby, coloured by their r² with the lead, which is the diamond. Below "
            "them is each one's probability of being a cause (PIP), in colour for this credible set. Right:"
        )
    left = _REGION_WIDTH + 1.7 if view.is_mapped else 0.8
    axes = add_axes(figure, name, "", (left, 0.7, left + 2.25, 2.6 + below))
    axes.xaxis.set_label_coords(0.5, -0.45 / (1.9 + below))
    caption += _by_genotype(axes, findings, view, lead)
    place = f" at {printable(lead['chrom'], 24)}:{lead['pos']:,}" * view.is_mapped
    return Plot(f"locus{rank}", f"{name}{place}", caption, figure)


def _region(figure: Figure, findings: Findings, view: LocusView, lead: dict[str, Any], below: float) -> None:
    near = findings.ranking.select(["pos", "p", "pip"]).take(view.variants)
    x, y, across = (
        near["pos"].to_numpy() / 1e6,
        -np.log10(floats(near, "p")),
        f"Position on {printable(lead['chrom'], 24)} (Mb)",
    )
    axes = add_axes(figure, "", LOG_P, (0.8, 0.55 + below, 0.8 + _REGION_WIDTH, 2.6 + below))
    bands, edges = np.digitize(view.r2, _R2_EDGES), (0, *_R2_EDGES, 1)
    for band, colour in enumerate(_R2_COLOURS):
        own = np.flatnonzero((bands == band) & ~np.isnan(y))
        own = own[visible(x[own], y[own])]
        dots(
            axes,
            x[own],
            y[own],
            colour,
            4,
            label=f"{'r² ' * (not band)}{edges[band]}\N{EN DASH}{edges[band + 1]}",
        )
    if lead["p"] is not None:
        axes.plot(lead["pos"] / 1e6, -np.log10(lead["p"]), "D", color=LEAD, markersize=6.5, clip_on=False)
    axes.set_ylim(bottom=0)
    key_above(axes)
    axes.set_xticks([])
    bottom, pips, limits = 0.55 + below - _PIP_HEIGHT, floats(near, "pip"), axes.get_xlim()
    axes = add_axes(
        figure, "" if view.genes else across, "PIP", (0.8, bottom, 0.8 + _REGION_WIDTH, 0.42 + below)
    )
    is_member = np.isin(view.variants, view.members)
    for shown, colour in ((~is_member & (pips > 0.01), GREY), (is_member, LEAD)):
        axes.vlines(x[shown], 0, pips[shown], colour, linewidth=0.8)
        dots(axes, x[shown], pips[shown], colour, 4, clip_on=False)
    axes.set(xlim=limits, ylim=(0, 1), yticks=[0, 1])
    if view.genes:
        axes.set_xticks([])
        _genes(
            add_axes(figure, across, "", (0.8, 0.55, 0.8 + _REGION_WIDTH, bottom - 0.05)),
            axes,
            view,
            lead["pos"],
        )


def _genes(axes: Axes, region: Axes, view: LocusView, position: int) -> None:
    """Genes nearest to the lead take their places first, and those that find no room are left out."""
    low, high = region.get_xlim()
    axes.set(xlim=(low, high), ylim=(_GENE_ROWS, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    taken: list[list[tuple[float, float]]] = [[] for _ in range(_GENE_ROWS)]
    for name, first, last in sorted(view.genes, key=lambda gene: max(gene[1] - position, position - gene[2])):
        start, stop, text = max(first / 1e6, low), min(last / 1e6, high), printable(name, 18)
        half = (len(text) + 1) * 0.028 * (high - low) / _REGION_WIDTH
        middle = min(max((start + stop) / 2, low + half), high - half)
        span = min(start, middle - half), max(stop, middle + half)
        row = next(
            (at for at, spans in enumerate(taken) if all(b < span[0] or span[1] < a for a, b in spans)), None
        )
        if row is not None and start <= stop:
            taken[row].append(span)
            axes.plot([start, stop], [row + 0.75] * 2, color=COLOURS[0], linewidth=2.5)
            axes.text(middle, row + 0.55, text, ha="center", size=6.5, style="italic")


def _by_genotype(axes: Axes, findings: Findings, view: LocusView, lead: dict[str, Any]) -> str:
    counts = np.unique(np.rint(view.calls[~np.isnan(view.calls)])).astype(int).tolist()
    groups, places = [findings.observed[np.rint(view.calls) == count] for count in counts], range(len(counts))
    ref, alt = printable(lead["ref"], 4), printable(lead["alt"], 4)
    names = ["/".join([ref] * (2 - n) + [alt] * n) if view.ploidy == 2 else str(n) for n in counts]
    start = " The" if not view.is_mapped else " the"
    if (labels := findings.task.labels) is None:
        style = {"color": COLOURS[1], "linewidth": 1.5}
        axes.boxplot(
            groups,
            positions=places,
            widths=0.55,
            showfliers=False,
            showcaps=False,
            medianprops=style,
            manage_ticks=False,
        )
        axes.set_ylabel(printable(findings.trait, 28))
        caption = f"{start} trait's median, quartiles and range (without outliers) by genotype"
    else:
        largest = np.argsort(-np.bincount(findings.observed), kind="stable")[: len(COLOURS)]
        base = np.zeros(len(groups))
        for own, colour in zip([1] if len(labels) == 2 else sorted(largest), COLOURS, strict=False):
            shares = np.array([np.mean(group == own) for group in groups])
            axes.bar(places, shares, 0.55, bottom=base, color=colour, label=label(printable(labels[own], 7)))
            base = base + shares
        axes.set_ylabel(
            f"Share that is {printable(labels[1], 14)}" if len(labels) == 2 else "Share of samples"
        )
        if len(labels) > 2:
            key_above(axes, 4, fontsize=6.5, handlelength=0.8)
        caption = f"{start} classes by genotype"
    axes.set_xticks(places, [f"{name}\n{len(group):,}" for name, group in zip(names, groups, strict=True)])
    return (
        f"{caption}{' (copies of ALT)' * (view.ploidy > 2)}, with the number of samples, and no adjustment."
    )
