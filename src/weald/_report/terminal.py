"""The few lines that end a study: how well the forest predicts, what is significant, and what ranks first."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from weald._report import prediction
from weald._report.formatting import aligned, printable
from weald._report.measures import best, floats
from weald._report.pairs.words import among_top_loci
from weald._report.words import evidence
from weald._stats.significance import LEVEL
from weald._study.findings import Findings

SHOWN = 5
WIDEST_CELL = 40


def terminal_summary(found: Findings) -> list[str]:
    lines = evidence(found) + among_top_loci(found.interactions)
    if found.forest is not None:
        first = [_accuracy(found.summary()), *_never_out_of_bag(found.forest.out_of_bag)]
        lines = [*first, *prediction.sentences(found), *lines]
    table = best(found.ranking, SHOWN) if found.loci is None else found.loci.slice(0, SHOWN)
    if found.loci is not None and found.mixed:  # no locus that may be chance takes a significant one's place
        shown = np.argsort(~(floats(found.loci, "q") <= LEVEL), kind="stable")[:SHOWN]
        table = found.loci.take(np.sort(shown))
    if not len(table):
        return [
            *lines,
            "No variant has an importance above zero." if found.forest else "No variant could be tested.",
        ]
    lines.append(f"Top {'columns' if found.loci is None else 'loci'} for {printable(found.trait)}:")
    return lines + aligned([_cells(row) for row in table.to_pylist()])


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
    for name, digits in (("importance", 4), ("beta", 3), ("q", 2), ("p_genome", 2)):
        if name in row:
            cells[name] = "NA" if row[name] is None else f"{row[name]:.{digits}g}"
    return cells | ({"genes": _text(row["genes"] or "")} if "genes" in row else {})


def _text(name: str) -> str:
    return printable(name, WIDEST_CELL)
