"""The few lines that end a fit: how well the forest predicts, and what ranks first."""

from collections.abc import Mapping
from typing import Any

import pyarrow.compute as pc

from weald._study.findings import Findings

SHOWN = 5
WIDEST_CELL = 40


def terminal_summary(found: Findings) -> list[str]:
    table = found.ranking if found.loci is None else found.loci
    lines = [_accuracy(found.summary())]
    if not len(table):
        return [*lines, "No variant has an importance above zero."]
    rows = table.take(pc.sort_indices(table, [("importance", "descending")])[:SHOWN]).to_pylist()
    cells = [_cells(row) for row in rows]
    grid = [list(cells[0]), *(list(row.values()) for row in cells)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines.append(f"Top {'columns' if found.loci is None else 'loci'} for {found.trait}:")
    return lines + ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]


def _accuracy(summary: Mapping[str, Any]) -> str:
    error = summary["oob_error"]
    if error is None:
        return "No sample was ever out of bag, so there is no out-of-bag error. Grow more trees."
    if summary["task"] == "regression":
        explained = "" if summary["oob_r2"] is None else f" (R2 {summary['oob_r2']:.3f})"
        return f"Out-of-bag mean squared error: {error:.4g}{explained}"
    auc = "" if summary["oob_auc"] is None else f"; AUC {summary['oob_auc']:.3f}"
    guessing = 1 - summary["majority_rate"]
    return f"Out-of-bag error: {error:.1%}, against {guessing:.1%} for always naming the commonest class{auc}"


def _cells(row: Mapping[str, Any]) -> dict[str, str]:
    if "feature" in row:
        cells = {"column": _text(row["feature"])}
    else:
        cells = {"variant": _text(row["variant"]), "position": f"{_text(row['chrom'])}:{row['pos']}"}
    cells["importance"] = f"{row['importance']:.4g}"
    for name in ("q", "p_genome"):
        if name in row:
            cells[name] = "NA" if row[name] is None else f"{row[name]:.2g}"
    return cells | ({"genes": _text(row["genes"] or "")} if "genes" in row else {})


def _text(name: str) -> str:
    """A name from a user's file, short and with nothing that a terminal would act on."""
    shown = name if len(name) <= WIDEST_CELL else name[: WIDEST_CELL - 3] + "..."
    return "".join(letter if letter.isprintable() else "?" for letter in shown)
