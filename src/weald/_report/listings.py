"""The page's tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weald._report import prediction
from weald._report.formatting import clipped, first_genes, number
from weald._report.measures import Scored, best, floats, has_variants, largest_classes, lead_rows
from weald._report.words import unit
from weald._stats.significance import LEVEL
from weald._study.findings import Findings

MOST_ROWS, MOST_SIGNIFICANT_ROWS = 200, 1000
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
    "alleles": ("REF/ALT", _TEXT),
    "beta": ("ALT effect", number),
    "se": ("SE", lambda se: number(se, 2)),
    "variance_explained": ("Variance", "{:.1%}".format),
    "importance": ("Importance", number),
    "p": ("p", lambda p: number(p, 2)),
    "q": ("q", lambda q: number(q, 2)),
    "p_genome": ("Family-wise p", lambda p: number(p, 2)),
    "genes": ("Genes", _TEXT),
    "class": ("Class", _TEXT),
    "samples": ("Samples", _WHOLE),
    "recall": ("Classified correctly", "{:.1%}".format),
    "member": ("Member", _TEXT),
    "weight": ("Weight", "{:.2f}".format),
    "r": ("Correlation", "{:.3f}".format),
    "auc": ("AUC", "{:.3f}".format),
    "concordance": ("Concordance", "{:.3f}".format),
    "figure": ("Figure", _TEXT),
    "value": ("Value", lambda value: number(value, 3)),
    "error": ("SE", lambda error: number(error, 2)),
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


def ranked(findings: Findings) -> Listing | None:
    """The loci, all that are significant among them. Where there are none, the best variants or columns."""
    if findings.loci is not None and len(findings.loci) and has_variants(findings):
        loci, total = findings.loci, len(findings.loci)
        is_significant = (floats(loci, "q") <= LEVEL) | (floats(loci, "p_genome") <= LEVEL)
        count = min(max(MOST_ROWS // 2, np.count_nonzero(is_significant)), MOST_SIGNIFICANT_ROWS)
        ranks = np.sort(np.argsort(~is_significant, kind="stable")[:count])
        rows = _with_leads(loci.take(ranks), findings.ranking)
        title, caption = "Loci", "Each row is a set of linked variants, with the figures of its lead. "
    elif findings.forest is not None:
        rows, total = best(findings.ranking, MOST_ROWS).to_pylist(), len(findings.ranking)
        title, caption, ranks = f"{unit(findings).capitalize()}s", "", np.arange(len(rows))
    else:
        return None
    if total > len(rows):
        caption += f"These are the best {len(rows):,} of {total:,}. "
    marked = [row.get("q") is not None and row["q"] <= LEVEL for row in rows]
    test = "q"
    if rows[0].get("q") is None and "p_genome" in rows[0]:
        marked, test = [row["p_genome"] <= LEVEL for row in rows], "family-wise p"
    caption += f"Shaded rows have {test} ≤ {LEVEL}." * any(marked)
    return _listing(
        "ranked",
        title,
        caption,
        [{"rank": int(at) + 1, **row} for at, row in zip(ranks, rows, strict=True)],
        marked,
    )


def classes(findings: Findings, scored: Scored) -> Listing | None:
    if findings.task.labels is None or not len(scored):
        return None
    counts, rows = np.bincount(scored.observed), []
    for label in largest_classes(scored.observed, 50):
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
    return _listing("classes", f"Classes, {prediction.unseen(findings)}", caption, rows, [False] * len(rows))


def members(findings: Findings) -> Listing | None:
    rows = [
        {"member": prediction.MODELS[each.name].removeprefix("the "), "weight": each.weight, **each.accuracy}
        for each in findings.prediction.members
    ]
    caption = "Each is judged on training samples that it had not seen."
    return _listing("members", "The models", caption, rows, [False] * len(rows)) if rows else None


def cross_validation(findings: Findings) -> Listing | None:
    if (validation := findings.prediction.validation) is None:
        return None
    rows = [
        {"figure": name, "value": value, "error": validation.figures[f"{key}_se"]}
        for key, name in prediction.FIGURES.items()
        if (value := validation.figures.get(key)) is not None
    ]
    caption = f"From {prediction.validation_design(findings)}. Everything was fitted again without each fold."
    return _listing("cv", "Cross-validation", caption, rows, [False] * len(rows)) if rows else None


def _with_leads(loci: pa.Table, ranking: pa.Table) -> list[dict[str, Any]]:
    rows = loci.to_pylist()
    for row, lead in zip(rows, ranking.take(lead_rows(loci, ranking)).to_pylist(), strict=True):
        frequency = lead["maf"] if "maf" in lead else min(lead["alt_freq"], 1 - lead["alt_freq"])
        row |= {"span": (row["end"] - row["start"]) / 1000, "maf": frequency}
        row["genes"] = row.get("genes") and first_genes(row["genes"])
        row["alleles"] = f"{clipped(lead['ref'], 8)}/{clipped(lead['alt'], 8)}" if "beta" in row else None
    return rows


def _listing(name: str, title: str, caption: str, rows: list[dict[str, Any]], marked: list[bool]) -> Listing:
    shown = {key: how for key, how in _COLUMNS.items() if any(row.get(key) is not None for row in rows)}
    heads = [(head, write is not _TEXT) for head, write in shown.values()]
    cells = [
        [
            ("", "") if row.get(key) is None else (write(row[key]), "" if write is _TEXT else row[key])
            for key, (_, write) in shown.items()
        ]
        for row in rows
    ]
    return Listing(name, title, caption, heads, cells, marked)
