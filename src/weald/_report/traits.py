"""The page of a run with several traits, which leads to each one's report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._inputs.notes import Notes
from weald._log import write_log
from weald._report.formatting import aligned, clipped, counted, printable
from weald._report.page import write_page
from weald._report.shared_signals import for_the_page, shared_signals
from weald._report.summary import write_summary
from weald._runtime.outputs import outputs
from weald._study.findings import SUMMARY_VERSION
from weald._study.trait_runs import TraitRun
from weald._version import __version__

_HEADS = {
    "samples": ("Samples", "{:,}"),
    "heritability": ("Heritability", "{:.2f}"),
    "lambda_gc": ("Lambda", "{:.2f}"),
    "significant_loci": ("Signals", "{:,}"),
    "significant_genes": ("Genes", "{:,}"),
    "oob_r2": ("R², unseen", "{:.3f}"),
    "oob_auc": ("AUC, unseen", "{:.3f}"),
    "oob_concordance": ("Concordance, unseen", "{:.3f}"),
    "cv_r": ("r, cross-validated", "{:.3f}"),
    "cv_auc": ("AUC, cross-validated", "{:.3f}"),
    "warnings": ("Warnings", "{:,}"),
}


def _write_index(path: StrPath, runs: Sequence[TraitRun], shared: pa.Table, command: str) -> None:
    rows = list(map(_row, runs))
    shown = {key: how for key, how in _HEADS.items() if any(row[key] is not None for row in rows)}
    traits = [
        (
            clipped(row["trait"], 80),
            f"./{quote(Path(str(run.prefix)).name)}.html",
            _kind(run.summary or {}),
            [_cell(row[key], how[1]) for key, how in shown.items()],
        )
        for row, run in zip(rows, runs, strict=True)
        if row["error"] is None
    ]
    failures = [f"{clipped(row['trait'], 80)} was left out. {row['error']}" for row in rows if row["error"]]
    listed = for_the_page(shared)
    write_page(
        "traits.html",
        path,
        [],
        None,
        title=counted(len(rows), "trait"),
        sizes=[f"{len(traits):,} done"],
        summary=[
            *_found(rows),
            "Each trait has its own report. Its significance allows for the variants, not for the other "
            "traits.",
            *[f"{counted(len(listed), 'variant is', 'variants are')} in a signal of more than one trait."]
            * bool(listed),
        ],
        notes=Notes(warnings=failures, command=command),
        heads=[head for head, _ in shown.values()],
        traits=traits,
        shared=listed,
        methods=[],
        digest=None,
    )


def _found(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for key, what in (("significant_loci", "signal"), ("significant_genes", "significant gene")):
        if counts := [row[key] for row in rows if row[key] is not None]:
            among = f"in {sum(map(bool, counts)):,} of the {counted(len(counts), 'trait')}"
            found = f"There {'is' if sum(counts) == 1 else 'are'} {counted(sum(counts), what)}, {among}."
            yield found if any(counts) else f"No trait has a {what}."


def _cell(value: Any, form: str) -> tuple[str, Any]:
    return ("", "") if value is None else (form.format(value), value)


def write_traits(
    out: StrPath, runs: Sequence[TraitRun], settings: Mapping[str, Any], command: str, lines: Sequence[str]
) -> None:
    """The files of the run as a whole, beside each trait's own."""
    rows, always = list(map(_row, runs)), ("trait", "status", "task", "samples", "error")
    shown = [key for key in rows[0] if key in always or any(row[key] is not None for row in rows)]
    table = pa.Table.from_pylist(rows).select(shown)
    table = table.cast(
        pa.schema((f.name, pa.string() if f.type == pa.null() else f.type) for f in table.schema)
    )
    summary = {"format": SUMMARY_VERSION, "version": __version__, "traits": table.to_pylist()}
    shared = shared_signals({str(run.name): str(run.prefix) for run in runs if "loci" in (run.summary or {})})
    with outputs(out) as place:
        write_tsv(place("shared.tsv"), shared)
        write_tsv(place("traits.tsv"), table)
        _write_index(place("html"), runs, shared, command)
        write_summary(place("summary.json"), dict(settings) | summary)
        ends = [f"{row['trait']}: {row['status']}. {row['error'] or ''}".strip() for row in rows]
        write_log(place("log"), [*lines, *ends])


def _row(run: TraitRun) -> dict[str, Any]:
    summary = run.summary or {}
    row = {"trait": run.name, "status": "done" if run.error is None else "failed"}
    names = ["task", "samples", "heritability", "heritability_se", "lambda_gc", "significant_loci"]
    names += ["significant_genes", "oob_r2", "oob_auc", "oob_concordance", "cv_r", "cv_auc", "cv_concordance"]
    warnings = len(summary["warnings"]) if "warnings" in summary else None
    return row | {name: summary.get(name) for name in names} | {"warnings": warnings, "error": run.error}


def traits_in_terminal(runs: Sequence[TraitRun]) -> list[str]:
    """A row for each trait that is done."""
    done = [(run.summary, _row(run)) for run in runs if run.summary is not None]
    shown = {key: how for key, how in _HEADS.items() if any(row[key] is not None for _, row in done)}
    rows = [
        {"Trait": printable(summary["trait"], 40), "Kind": _kind(summary)}
        | {head: _cell(row[key], form)[0] for key, (head, form) in shown.items()}
        for summary, row in done
    ]
    return aligned(rows) if rows else []


def _kind(summary: Mapping[str, Any]) -> str:
    if len(classes := summary.get("classes", ())) == 2:
        label, count = list(classes.items())[1]
        return f"{counted(count, 'case')} ({printable(label, 12)!r})"
    if classes:
        return f"{len(classes)} classes"
    if summary["task"] == "survival":
        return counted(summary["events"], "event") if "events" in summary else "time to an event"
    return "measurement"
