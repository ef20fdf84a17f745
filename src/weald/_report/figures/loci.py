"""A closer look at a locus: its region, with linkage and genes, and the trait by genotype at its lead."""

from dataclasses import replace
from typing import Any

import numpy as np

from weald._association.views import LocusView
from weald._report.drawing.axes import DIAMOND, Axes
from weald._report.drawing.marks import INK, Figure, text_width
from weald._report.drawing.plots import (
    COLOURS,
    GREY,
    LEAD,
    WIDE,
    Plot,
    log_p_scale,
)
from weald._report.drawing.scales import Scale
from weald._report.figures.accuracy import survival_curves
from weald._report.figures.genome import position_on
from weald._report.formatting import number, printable
from weald._report.measures import floats, largest_classes
from weald._report.words import credible_set, effect
from weald._study.findings import Findings

_R2_EDGES = (0.2, 0.4, 0.6, 0.8)
_R2_COLOURS = ("#b8c0c7", "#56b4e9", "#009e73", "#e69f00", "#d55e00")
_GENE_ROWS, _GENE_ROW_HEIGHT, _GENE_SIZE = 4, 0.22, 7
_BOX = "#b9cfe3"
_REGION_WIDTH, _PIP_HEIGHT = 5.5, 0.8


def locus(findings: Findings, view: LocusView, rank: int) -> Plot:
    assert findings.loci is not None
    lead = findings.ranking.slice(view.lead, 1).to_pylist()[0]
    below = _GENE_ROWS * _GENE_ROW_HEIGHT * bool(view.genes) + _PIP_HEIGHT * view.is_mapped
    figure, name = Figure(WIDE, 2.9 + below), printable(lead["variant"], 32)
    (row,) = findings.loci.slice(rank - 1, 1).to_pylist()
    caption = f"p = {number(lead['p'], 2)}. {credible_set(findings, row)} {effect(findings, lead)}"
    guide = "The"
    if view.is_mapped:
        _region(figure, findings, view, lead, below)
        guide = (
            "Left: the variants nearby, coloured by their r² with the lead, which is the diamond. Below "
            "them is each one's probability of being a cause (PIP), in colour for this credible set. "
            "Right: the"
        )
    left = _REGION_WIDTH + 1.7 if view.is_mapped else 0.8
    what = _by_genotype(figure, (left, 0.7, left + 2.25, 2.6 + below), findings, view, lead)
    guide += f" {what} by genotype{' (copies of ALT)' * (view.ploidy > 2)}, with the number of samples,"
    place = f" at {printable(lead['chrom'], 24)}:{lead['pos']:,}" * view.is_mapped
    return Plot(f"locus{rank}", f"{name}{place}", caption, figure, guide=f"{guide} and no adjustment.")


def _region(figure: Figure, findings: Findings, view: LocusView, lead: dict[str, Any], below: float) -> None:
    near = findings.ranking.select(["pos", "p", "pip"]).take(view.variants)
    x, y, pips = near["pos"].to_numpy() / 1e6, -np.log10(floats(near, "p")), floats(near, "pip")
    across, right = Scale.around(position_on(lead["chrom"]), x, margin=0.03), 0.8 + _REGION_WIDTH
    bare = replace(across, title="", ticks=())
    axes = Axes(figure, (0.8, 0.55 + below, right, 2.6 + below), bare, log_p_scale(y))
    bands, edges = np.digitize(view.r2, _R2_EDGES), (0, *_R2_EDGES, 1)
    for band, colour in enumerate(_R2_COLOURS):
        label = f"r² {edges[band]}\N{EN DASH}{edges[band + 1]}"
        axes.scatter(x[bands == band], y[bands == band], colour, size=4, label=label)
    if lead["p"] is not None:
        axes.symbols(lead["pos"] / 1e6, -np.log10(lead["p"]), DIAMOND, LEAD, 6.5)
    axes.key_above()
    bottom, up = 0.55 + below - _PIP_HEIGHT, Scale("PIP", 0, 1, [(0, "0"), (1, "1")])
    axes = Axes(figure, (0.8, bottom, right, 0.42 + below), bare if view.genes else across, up)
    is_member = np.isin(view.variants, view.members)
    for shown, colour in ((~is_member & (pips > 0.01), GREY), (is_member, LEAD)):
        axes.segments((x[shown], 0), (x[shown], pips[shown]), colour, 0.8)
        axes.dots(x[shown], pips[shown], colour, 4)
    if view.genes:
        rows = Scale("", _GENE_ROWS, 0, ())
        _genes(Axes(figure, (0.8, 0.55, right, bottom - 0.05), across, rows), view, lead["pos"])


def _genes(axes: Axes, view: LocusView, position: int) -> None:
    """Genes nearest to the lead take their places first, and those that find no room are left out."""
    low, high = axes.across.start, axes.across.end
    taken: list[list[tuple[float, float]]] = [[] for _ in range(_GENE_ROWS)]
    for name, first, last in sorted(view.genes, key=lambda gene: max(gene[1] - position, position - gene[2])):
        start, stop, text = max(first / 1e6, low), min(last / 1e6, high), printable(name, 18)
        half = (text_width(text, _GENE_SIZE) / 2 + 2) * (high - low) / (axes.right - axes.left)
        middle = min(max((start + stop) / 2, low + half), high - half)
        span = min(start, middle - half), max(stop, middle + half)
        row = next(
            (at for at, spans in enumerate(taken) if all(b < span[0] or span[1] < a for a, b in spans)), None
        )
        if row is not None and start <= stop:
            taken[row].append(span)
            axes.line([start, max(stop, start + (high - low) / 400)], row + 0.75, COLOURS[0], 2.5)
            axes.text(middle, row + 0.35, text, _GENE_SIZE, is_italic=True)


def _by_genotype(
    figure: Figure,
    box: tuple[float, float, float, float],
    findings: Findings,
    view: LocusView,
    lead: dict[str, Any],
) -> str:
    """Draw a panel, and say what it shows."""
    calls = np.rint(view.calls)
    counts = np.unique(calls[~np.isnan(calls)]).astype(int).tolist()
    groups, places = [findings.observed[calls == count] for count in counts], np.arange(len(counts))
    ref, alt = printable(lead["ref"], 4), printable(lead["alt"], 4)
    names = ["/".join([ref] * (2 - n) + [alt] * n) if view.ploidy == 2 else str(n) for n in counts]
    if (follow_up := findings.follow_up) is not None:
        named = zip(names, groups, counts, strict=True)
        survival_curves(
            figure, box, {f"{name} ({len(own):,})": follow_up[calls == n] for name, own, n in named}
        )
        return "Kaplan-Meier curves"
    across = Scale.of_names(
        printable(lead["variant"], 32),
        [f"{name}\n{len(group):,}" for name, group in zip(names, groups, strict=True)],
    )
    left, right = places - 0.28, places + 0.28
    if (labels := findings.task.labels) is None:
        low, first, median, third, high = np.transpose([_box_and_whiskers(group) for group in groups])
        axes = Axes(figure, box, across, Scale.around(printable(findings.trait, 28), low, high))
        axes.segments((places, low), (places, high), INK, 0.8)
        axes.boxes((left, first), (right, third), _BOX)
        axes.segments((left, median), (right, median), COLOURS[1], 1.8)
        return "trait's median, quartiles and range (without outliers)"
    shown = [1] if len(labels) == 2 else largest_classes(findings.observed, len(COLOURS))
    tops = np.cumsum([np.zeros(len(groups)), *([np.mean(own == k) for own in groups] for k in shown)], axis=0)
    case = f"Share with {printable(findings.trait, 12)} = {printable(labels[-1], 10)}"
    title = case if len(labels) == 2 else "Share of samples"
    axes = Axes(figure, box, across, Scale.around(title, tops, start=0))
    for own, colour, base, top in zip(shown, COLOURS, tops, tops[1:], strict=False):
        axes.boxes((left, base), (right, top), colour, printable(labels[own], 7) * (len(labels) > 2))
    axes.key_above()
    return "classes"


def _box_and_whiskers(values: np.ndarray) -> list[float]:
    """The quartiles, between the furthest values within one and a half boxes of them."""
    first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
    within = values[abs(values - (first + third) / 2) <= 2 * (third - first)]
    return [within.min(initial=first), first, median, third, within.max(initial=third)]
