"""The page's tables."""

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
from weald._report.tables import ERROR, NUMBER, P_VALUE, TEXT, WHOLE, Columns, Listing
from weald._report.words import unit
from weald._stats.significance import LEVEL
from weald._study.findings import Findings

MOST_ROWS, MOST_SIGNALS = 200, 1000
_COLUMNS: Columns = {
    "rank": ("Rank", WHOLE),
    "feature": ("Column", TEXT),
    "variant": ("Variant", TEXT),
    "chrom": ("Chr", TEXT),
    "pos": ("Position", WHOLE),
    "genes": ("Genes", TEXT),
    "status": ("Status", TEXT),
    "variants": ("Variants", WHOLE),
    "span": ("Span (kb)", "{:,.1f}".format),
    "pip": ("PIP", "{:.2f}".format),
    "maf": ("MAF", "{:.3f}".format),
    "alleles": ("REF/ALT", TEXT),
    "beta": ("ALT effect", NUMBER),
    "se": ("SE", ERROR),
    "variance_explained": ("Variance", "{:.1%}".format),
    "importance": ("Importance", NUMBER),
    "p": ("p", P_VALUE),
    "beta_joint": ("Joint effect", NUMBER),
    "p_joint": ("Joint p", P_VALUE),
    "beta_interaction": ("Interaction", NUMBER),
    "se_interaction": ("Its SE", ERROR),
    "p_combined": ("p of both", P_VALUE),
    "p_interaction": ("p of interaction", P_VALUE),
    "q": ("q", P_VALUE),
    "p_genome": ("Family-wise p", P_VALUE),
    "class": ("Class", TEXT),
    "samples": ("Samples", WHOLE),
    "recall": ("Classified correctly", "{:.1%}".format),
    "member": ("Member", TEXT),
    "weight": ("Weight", "{:.2f}".format),
    "r": ("Correlation", "{:.3f}".format),
    "auc": ("AUC", "{:.3f}".format),
    "concordance": ("Concordance", "{:.3f}".format),
    "figure": ("Figure", TEXT),
    "value": ("Value", lambda value: number(value, 3)),
    "error": ("SE", ERROR),
    "mistaken": ("Most often taken for", TEXT),
}


def signals(findings: Findings) -> Listing | None:
    if not (total := len(loci := significant_loci(findings))):
        return None
    rows = _with_leads(loci.slice(0, MOST_SIGNALS), findings.ranking)
    caption = (
        f"Each row is an independent signal. Variants and Span are those of its {findings.coverage:.0%} "
        "credible set, and PIP is the probability that its lead is the cause. Effect and p are the lead's "
        "own, and the joint ones allow for the other signals."
    )
    caption += f" These are the first {len(rows):,} of {total:,}." * (total > len(rows))
    rows = [{"rank": at, **row, "q": None} for at, row in enumerate(rows, 1)]
    marked = [row["status"] == "resolved" for row in rows]
    if all(marked):
        rows, marked = [row | {"status": None} for row in rows], []
    caption += " Shaded rows have a credible set." * any(marked)
    return Listing.of("signals", "Signals", caption, _COLUMNS, rows, marked)


def interacting(findings: Findings) -> Listing | None:
    if not (rows := interaction.leading(findings)):
        return None
    title = f"Interaction with {clipped(findings.notes.settings['interaction'])}"
    caption = "The variants whose effect depends on it most clearly. q is that of the interaction."
    return Listing.of("interacting", title, caption, _COLUMNS, rows, [row["q"] <= LEVEL for row in rows])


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
    return Listing.of("ranked", title, caption, _COLUMNS, rows, marked) if rows else None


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
    return Listing.of("classes", f"Classes, {prediction.unseen(findings)}", caption, _COLUMNS, rows)


def members(findings: Findings) -> Listing | None:
    rows = [
        {"member": prediction.MODELS[each.name].removeprefix("the "), "weight": each.weight, **each.accuracy}
        for each in findings.prediction.members
    ]
    caption = "Each is judged on training samples that it had not seen."
    return Listing.of("members", "The models", caption, _COLUMNS, rows) if rows else None


def cross_validation(findings: Findings) -> Listing | None:
    if (validation := findings.prediction.validation) is None:
        return None
    rows = [
        {"figure": name, "value": value, "error": validation.figures[f"{key}_se"]}
        for key, name in prediction.FIGURES.items()
        if (value := validation.figures.get(key)) is not None
    ]
    caption = f"From {prediction.validation_design(findings)}. Everything was fitted again without each fold."
    return Listing.of("cv", "Cross-validation", caption, _COLUMNS, rows) if rows else None


def _with_leads(loci: pa.Table, ranking: pa.Table) -> list[dict[str, Any]]:
    rows = loci.to_pylist()
    for row, lead in zip(rows, ranking.take(lead_rows(loci, ranking)).to_pylist(), strict=True):
        frequency = lead["maf"] if "maf" in lead else min(lead["alt_freq"], 1 - lead["alt_freq"])
        row |= {"span": (row["end"] - row["start"]) / 1000, "maf": frequency}
        row["genes"] = row.get("genes") and first_genes(row["genes"], 1 + (len(row["genes"]) < 16))
        row["alleles"] = f"{clipped(lead['ref'], 8)}/{clipped(lead['alt'], 8)}" if "beta" in row else None
    return rows
