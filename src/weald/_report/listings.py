"""The page's tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weald._report import interaction, prediction
from weald._report.formatting import clipped, first_genes, number
from weald._report.measures import (
    Scored,
    best,
    has_variants,
    largest_classes,
    lead_rows,
    significant_loci,
)
from weald._report.words import unit
from weald._stats.significance import LEVEL
from weald._study.findings import Findings

MOST_ROWS, MOST_SIGNALS = 200, 1000
_WHOLE: Callable[[Any], str] = "{:,}".format
_TEXT: Callable[[Any], str] = lambda text: clipped(text, 120)  # noqa: E731
_COLUMNS = {
    "rank": ("Rank", _WHOLE),
    "feature": ("Column", _TEXT),
    "variant": ("Variant", _TEXT),
    "chrom": ("Chr", _TEXT),
    "pos": ("Position", _WHOLE),
    "status": ("Status", _TEXT),
    "variants": ("Variants", _WHOLE),
    "span": ("Span (kb)", number),
    "pip": ("PIP", "{:.2f}".format),
    "maf": ("MAF", "{:.3f}".format),
    "alleles": ("REF/ALT", _TEXT),
    "beta": ("ALT effect", number),
    "se": ("SE", lambda se: number(se, 2)),
    "variance_explained": ("Variance", "{:.1%}".format),
    "importance": ("Importance", number),
    "p": ("p", lambda p: number(p, 2)),
    "beta_joint": ("Joint effect", number),
    "p_joint": ("Joint p", lambda p: number(p, 2)),
    "beta_interaction": ("Interaction", number),
    "se_interaction": ("Its SE", lambda se: number(se, 2)),
    "p_combined": ("p of both", lambda p: number(p, 2)),
    "p_interaction": ("p of interaction", lambda p: number(p, 2)),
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


def signals(findings: Findings) -> Listing | None:
    if not (total := len(loci := significant_loci(findings))):
        return None
    rows = _with_leads(loci.slice(0, MOST_SIGNALS), findings.ranking)
    caption = (
        f"Each row is an independent signal. Its {findings.coverage:.0%} credible set has so many variants, "
        "and PIP is the probability that its lead is the cause. Effect and p are the lead's own, and the "
        "joint ones are given the other signals."
    )
    caption += f" These are the first {len(rows):,} of {total:,}." * (total > len(rows))
    rows = [{"rank": at, **row, "q": None} for at, row in enumerate(rows, 1)]
    return _listing("signals", "Signals", caption, rows, [row["status"] == "resolved" for row in rows])


def interacting(findings: Findings) -> Listing | None:
    if not (rows := interaction.leading(findings)):
        return None
    title = f"Interaction with {clipped(findings.notes.settings['interaction'])}"
    caption = "The variants whose effect depends on it most clearly. q is that of the interaction."
    return _listing("interacting", title, caption, rows, [row["q"] <= LEVEL for row in rows])


def ranked(findings: Findings) -> Listing | None:
    """The forest's loci that are not significant. Where there are no loci, the best variants or columns."""
    if findings.forest is None:
        return None
    if findings.loci is not None and len(findings.loci) and has_variants(findings):
        loci = findings.loci.slice(first := len(significant_loci(findings)))
        rows, total = _with_leads(loci.slice(0, MOST_ROWS // 2), findings.ranking), len(loci)
        rows, marked = [row | {"status": None, "pip": None} for row in rows], [False] * len(rows)
        title = "The forest's other loci" if first else "Loci"
        caption = "Each row is a set of linked variants, with the figures of its lead. "
        caption += "None is significant beside the signals and the kinship. " * (findings.sets is not None)
    else:
        rows, total = best(findings.ranking, MOST_ROWS).to_pylist(), len(findings.ranking)
        marked = [row.get("q") is not None and row["q"] <= LEVEL for row in rows]
        title, caption = f"{unit(findings).capitalize()}s", f"Shaded rows have q ≤ {LEVEL}. " * any(marked)
    caption += f"These are the best {len(rows):,} of {total:,}." * (total > len(rows))
    rows = [{"rank": at, **row} for at, row in enumerate(rows, 1)]
    return _listing("ranked", title, caption, rows, marked) if rows else None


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
