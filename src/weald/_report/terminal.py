"""The few lines that end a study: its signals, how well it predicts, and what ranks first."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from weald._report import prediction
from weald._report.formatting import aligned, counted, printable
from weald._report.measures import best, floats, significant_loci
from weald._report.pairs.words import among_top_loci
from weald._report.words import evidence
from weald._study.findings import Findings

SHOWN, MOST_SIGNALS = 5, 10
WIDEST_CELL = 40


def terminal_summary(found: Findings) -> list[str]:
    lines = evidence(found) + among_top_loci(found.interactions)
    if found.forest is not None:
        lines += [
            _accuracy(found.summary()),
            *_never_out_of_bag(found.forest.out_of_bag),
            *prediction.sentences(found),
        ]
    title, table = _top(found)
    if not len(table):
        return [
            *lines,
            "No variant has an importance above zero." if found.forest else "No variant could be tested.",
        ]
    return [
        *lines,
        f"{title} for {printable(found.trait)}:",
        *aligned([_cells(row) for row in table.to_pylist()]),
    ]


def _top(found: Findings) -> tuple[str, pa.Table]:
    if found.loci is None:
        return "Top columns", best(found.ranking, SHOWN)
    if count := len(signals := significant_loci(found)):
        title = "Signals" if count <= MOST_SIGNALS else f"The first {MOST_SIGNALS} signals"
        return title, signals.drop_columns(["q"]).slice(0, MOST_SIGNALS)
    if found.forest is not None:
        return "Top loci", found.loci.drop_columns(
            [name for name in ("pip", "p_joint") if name in found.loci.column_names]
        ).slice(0, SHOWN)
    p = floats(found.ranking, "p")
    lowest = np.argsort(p, kind="stable")[: min(SHOWN, np.count_nonzero(~np.isnan(p)))]
    return "Top variants", found.ranking.drop_columns(["pip"]).take(lowest)


def _never_out_of_bag(predictions: np.ndarray) -> list[str]:
    count, total = np.count_nonzero(np.isnan(predictions[:, 0])), len(predictions)
    said = (
        f"That leaves out {count:,} of the {total:,} samples, which were never out of bag. Grow more trees."
    )
    return [said] if 0 < count < total else []


def _accuracy(summary: Mapping[str, Any]) -> str:
    error = summary["oob_error"]
    if error is None:
        return "No sample was ever out of bag, so there is no out-of-bag error. Grow more trees."
    how = (
        f"For samples that {prediction.MODELS[summary['model']]} has not seen,"
        if "members" in summary
        else "Out-of-bag"
    )
    if summary["task"] == "survival":
        return f"{how} concordance: {summary['oob_concordance'] or np.nan:.3f}"
    if summary["task"] == "regression":
        explained = "" if summary["oob_r2"] is None else f" (R2 {summary['oob_r2']:.3f})"
        return f"{how} mean squared error: {error:.4g}{explained}"
    auc = "" if summary["oob_auc"] is None else f"; AUC {summary['oob_auc']:.3f}"
    guessing = 1 - summary["majority_rate"]
    return f"{how} error: {error:.1%}, against {guessing:.1%} for always naming the commonest class{auc}"


def _cells(row: Mapping[str, Any]) -> dict[str, str]:
    if "feature" in row:
        cells = {"column": _text(row["feature"])}
    else:
        cells = {"variant": _text(row["variant"]), "position": f"{_text(row['chrom'])}:{row['pos']}"}
    if "pip" in row:
        is_resolved = row["status"] == "resolved"
        cells["credible set"] = counted(row["variants"], "variant") if is_resolved else row["status"]
    for name, digits in (
        ("pip", 2),
        ("importance", 4),
        ("beta", 3),
        ("p_joint", 2),
        ("q", 2),
        ("p_genome", 2),
    ):
        if name in row:
            cells[name] = "NA" if row[name] is None else f"{row[name]:.{digits}g}"
    return cells | ({"genes": _text(row["genes"] or "")} if "genes" in row else {})


def _text(name: str) -> str:
    return printable(name, WIDEST_CELL)
