"""The page of a run with several traits, which leads to each one's report."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from weald._files import StrPath
from weald._inputs.notes import Notes
from weald._report.formatting import clipped, counted
from weald._report.page import write_page

_HEADS = {
    "samples": ("Samples", "{:,}"),
    "heritability": ("Heritability", "{:.2f}"),
    "lambda_gc": ("Lambda", "{:.2f}"),
    "significant_loci": ("Significant loci", "{:,}"),
    "oob_r2": ("R², unseen", "{:.3f}"),
    "oob_auc": ("AUC, unseen", "{:.3f}"),
    "oob_concordance": ("Concordance, unseen", "{:.3f}"),
    "cv_r": ("r, cross-validated", "{:.3f}"),
    "cv_auc": ("AUC, cross-validated", "{:.3f}"),
    "warnings": ("Warnings", "{:,}"),
}


def write_index(path: StrPath, rows: Sequence[Mapping[str, Any]], pages: Sequence[str], command: str) -> None:
    """`rows` are those of `traits.tsv`, and `pages` the file names of their reports."""
    shown = {key: how for key, how in _HEADS.items() if key in rows[0]}
    traits = [
        (
            clipped(row["trait"], 80),
            f"./{quote(page)}",
            [_cell(row[key], how[1]) for key, how in shown.items()],
        )
        for row, page in zip(rows, pages, strict=True)
        if row["error"] is None
    ]
    failures = [f"{clipped(row['trait'], 80)} was left out. {row['error']}" for row in rows if row["error"]]
    write_page(
        "traits.html",
        path,
        [],
        None,
        title=counted(len(rows), "trait"),
        sizes=[f"{len(traits):,} done"],
        summary=[
            "Each trait has its own report. Its significance allows for the variants, "
            "not for the other traits."
        ],
        notes=Notes(warnings=failures, command=command),
        heads=[head for head, _ in shown.values()],
        traits=traits,
        methods=[],
        digest=None,
    )


def _cell(value: Any, form: str) -> tuple[str, Any]:
    return ("", "") if value is None else (form.format(value), value)
