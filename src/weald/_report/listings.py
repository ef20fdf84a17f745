"""The page's tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._report.canvas import clipped, number
from weald._report.measures import LEVEL, Scored, best, has_variants
from weald._report.words import unit
from weald._study.findings import Findings

MOST_ROWS = 200
_WHOLE: Callable[[Any], str] = "{:,}".format
_TEXT: Callable[[Any], str] = lambda text: clipped(text, 120)  # noqa: E731
_COLUMNS = {
    "rank": ("Rank", _WHOLE),
    "feature": ("Column", _TEXT),
    "variant": ("Variant", _TEXT),
    "chrom": ("Chr", _TEXT),
    "pos": ("Position", _WHOLE),
    "span": ("Span (kb)", number),
    "variants": ("Variants", _WHOLE),
    "maf": ("MAF", "{:.3f}".format),
    "importance": ("Importance", number),
    "p": ("p", lambda p: number(p, 2)),
    "q": ("q", lambda q: number(q, 2)),
    "p_genome": ("Family-wise p", lambda p: number(p, 2)),
    "genes": ("Genes", _TEXT),
    "class": ("Class", _TEXT),
    "samples": ("Samples", _WHOLE),
    "recall": ("Classified correctly", "{:.1%}".format),
    "auc": ("AUC", "{:.3f}".format),
    "mistaken": ("Most often taken for", _TEXT),
}


@dataclass(frozen=True)
class Listing:
    """`heads` says whether each column is numeric. A row is its cells, each shown and for sorting."""

    name: str
    title: str
    caption: str
    heads: Sequence[tuple[str, bool]]
    rows: Sequence[Sequence[tuple[str, object]]]
    marked: Sequence[bool]


def ranked(findings: Findings) -> Listing:
    """The best loci or, where there are none, the best variants or columns."""
    if findings.loci is not None and len(findings.loci) and has_variants(findings):
        rows, total = _with_leads(findings.loci.slice(0, MOST_ROWS), findings.ranking), len(findings.loci)
        title, caption = ("Loci", "Each row is a set of linked variants, with the figures of its lead. ")
    else:
        rows, total = best(findings.ranking, MOST_ROWS).to_pylist(), len(findings.ranking)
        title, caption = f"{unit(findings).capitalize()}s", ""
    if total > len(rows):
        caption += f"These are the first {len(rows)} of {total:,}. "
    test = next((name for name in ("p_genome", "q") if rows[0].get(name) is not None), None)
    marked = [bool(test and row[test] is not None and row[test] <= LEVEL) for row in rows]
    if test and any(marked):
        caption += f"Shaded rows have {_COLUMNS[test][0].lower()} ≤ {LEVEL}."
    return _listing("ranked", title, caption, [{"rank": i + 1, **row} for i, row in enumerate(rows)], marked)


def classes(findings: Findings, scored: Scored) -> Listing | None:
    if findings.task.labels is None or not len(scored):
        return None
    counts = np.bincount(scored.observed)
    rows = []
    for label in sorted(np.argsort(-counts, kind="stable")[: min(50, np.count_nonzero(counts))].tolist()):
        given = np.bincount(scored.predicted[scored.observed == label], minlength=len(findings.task.labels))
        roc, right = scored.roc(label), given[label]
        given[label] = 0
        row = {
            "class": findings.task.labels[label],
            "samples": int(counts[label]),
            "recall": right / counts[label],
        }
        if len(findings.task.labels) > 2:
            row["auc"] = roc.area if roc else None
            row["mistaken"] = findings.task.labels[int(given.argmax())] if given.any() else None
        rows.append(row)
    caption = f"These are the {len(rows)} largest." if np.count_nonzero(counts) > len(rows) else ""
    return _listing("classes", "Classes, out of bag", caption, rows, [False] * len(rows))


def _with_leads(loci: pa.Table, ranking: pa.Table) -> list[dict[str, Any]]:
    """Each locus with what the ranking says of its lead. Names alone may repeat."""
    leads = ranking.filter(pc.is_in(ranking["variant"], loci["variant"].combine_chunks()))
    leads = leads.filter(pc.is_in(leads["pos"], loci["pos"].combine_chunks()))
    known = {(row["variant"], row["chrom"], row["pos"]): row for row in best(leads, 10_000).to_pylist()[::-1]}
    return [
        {**known[row["variant"], row["chrom"], row["pos"]], **row, "span": (row["end"] - row["start"]) / 1000}
        for row in loci.to_pylist()
    ]


def _listing(name: str, title: str, caption: str, rows: list[dict[str, Any]], marked: list[bool]) -> Listing:
    shown = {key: how for key, how in _COLUMNS.items() if any(row.get(key) is not None for row in rows)}
    heads = [(head, write is not _TEXT) for head, write in shown.values()]
    cells = [
        [
            ("", "") if row[key] is None else (write(row[key]), "" if write is _TEXT else row[key])
            for key, (_, write) in shown.items()
        ]
        for row in rows
    ]
    return Listing(name, title, caption, heads, cells, marked)
