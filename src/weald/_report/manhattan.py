"""The Manhattan plot, whose size does not grow with the number of variants."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from weald._report.canvas import COLOURS, LETTER_WIDTH, Axis, Canvas, Figure, clipped, number
from weald._report.measures import LEVEL, floats, measure_name
from weald._study.findings import Findings

_SHADES = ("#35587a", "#93b1cc")
_MOST_HOVERED = 10_000
_MOST_NAMED = 10


def manhattan(findings: Findings) -> Figure:
    ranking = findings.ranking
    names, chromosome = _chromosomes(ranking["chrom"])
    along, middles = _laid_out(chromosome, ranking["pos"].to_numpy())
    importance = np.nan_to_num(floats(ranking, "importance"))
    across = Axis.around("Chromosome", along)
    margin = 0.8 * (along.min() - across.low)
    across = Axis(across.title, across.low + margin, across.high - margin)
    canvas = Canvas(across, Axis.around(measure_name(findings), np.append(importance, 0)), 960, 340, top=20)
    canvas.axes(_spaced(canvas, middles, names))

    x, y = canvas.x(along), canvas.y(importance)
    shown = canvas.visible(x, y)
    significant = floats(ranking, "q")[shown] <= LEVEL
    for parity, shade in enumerate(_SHADES):
        plain = shown[(chromosome[shown] % 2 == parity) & ~significant]
        canvas.dots(x[plain], y[plain], shade, 4 if len(shown) > 500 else 6)
    canvas.dots(x[shown[significant]], y[shown[significant]], COLOURS[1], 6)
    hovered = shown[np.argsort(y[shown], kind="stable")[:_MOST_HOVERED]]
    top = ranking.take(hovered)
    _name_leads(canvas, findings.loci, top, x[hovered], y[hovered])

    caption = (
        f"Each point is one of {len(ranking):,} variants, and pointing at it shows which. Points hidden"
        " behind others are left out, and long stretches without variants are closed up."
    )
    hover = list(zip(x[hovered].round(1).tolist(), y[hovered].round(1).tolist(), _tips(top), strict=True))
    key = [(COLOURS[1], f"q ≤ {LEVEL}")] if significant.any() else []
    title = "Importance along the genome"
    return Figure("manhattan", title, caption, canvas.svg(title), key, hover)


def _chromosomes(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The names, with 2 before 10, and each variant's place among them."""
    encoded = column.combine_chunks().dictionary_encode()
    names = encoded.dictionary.to_pylist()
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(12), name) for name in names]
    order = sorted(range(len(names)), key=padded.__getitem__)
    return [names[i] for i in order], np.argsort(order)[encoded.indices.to_numpy()]


def _laid_out(chromosome: np.ndarray, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's distance along the plot, and each chromosome's middle."""
    order = np.argsort(chromosome << 40 | np.clip(pos, 0, 2**40 - 1))
    starts = np.diff(chromosome[order], prepend=-1) > 0
    gaps = np.maximum(np.diff(pos[order], prepend=0), 1.0)
    longest = 20 * np.quantile(gaps[~starts], 0.99) if not starts.all() else 1.0
    gaps = np.where(starts, 0, np.minimum(gaps, longest))
    gaps[starts] = max(1.0, gaps.sum() * min(0.01, 0.2 / starts.sum()))
    distance, along = np.cumsum(gaps), np.empty(len(pos))
    along[order] = distance
    return along, (distance[starts] + distance[np.roll(starts, -1)]) / 2


def _spaced(canvas: Canvas, middles: np.ndarray, names: list[str]) -> list[tuple[float, str]]:
    """The chromosomes' labels that have room."""
    ticks, taken = [], 0.0
    for middle, x, name in zip(middles.tolist(), canvas.x(middles).tolist(), names, strict=True):
        label = clipped(name.removeprefix("chr") or name, 14)
        half = len(label) * LETTER_WIDTH / 2
        if taken <= x - half and x + half <= canvas.width:
            ticks.append((middle, label))
            taken = x + half + 4
    return ticks


def _name_leads(canvas: Canvas, loci: pa.Table | None, top: pa.Table, x: np.ndarray, y: np.ndarray) -> None:
    """Label the best loci's leads, where they stand clear of the crowd and of each other."""
    places = zip(*(top[name].to_pylist() for name in ("variant", "chrom", "pos")), strict=True)
    where = {place: i for i, place in enumerate(places)}
    boxes: list[tuple[float, float, float]] = []
    for locus in [] if loci is None else _notable(loci):
        i = where.get((locus["variant"], locus["chrom"], locus["pos"]))
        if i is None:
            continue
        label = clipped(locus["variant"], 24)
        half = len(label) * LETTER_WIDTH / 2 + 2
        middle = float(np.clip(x[i], canvas.left + half, canvas.width - half))
        covers = ((abs(x - middle) < half) & (y < y[i] - 3) & (y > y[i] - 20)).any()
        if not covers and all(abs(middle - a) > half + w or abs(y[i] - b) > 14 for a, b, w in boxes):
            canvas.text(middle, y[i] - 8, label, style="lead")
            boxes.append((middle, y[i], half))


def _notable(loci: pa.Table) -> list[dict[str, Any]]:
    """Of the first few loci, the significant ones or, without a test, those near the best in importance."""
    first = loci.slice(0, _MOST_NAMED)
    for test in ("p_genome", "q"):
        if test in first.column_names:
            return first.filter(floats(first, test) <= LEVEL).to_pylist()
    importance = floats(first, "importance")
    return first.filter(importance >= importance.max(initial=0) / 10).to_pylist()


def _tips(variants: pa.Table) -> list[str]:
    extras = [name for name in ("maf", "importance", "p", "q") if name in variants.column_names]
    return [
        f"{clipped(row['variant'])}\n{clipped(row['chrom'], 24)}:{row['pos']:,} "
        f"{clipped(row['ref'], 10)}/{clipped(row['alt'], 10)}\n"
        + ", ".join(f"{name} {number(row[name])}" for name in extras)
        for row in variants.to_pylist()
    ]
