"""The page: one file that opens offline."""

from html import escape
from pathlib import Path

from weald._files import StrPath
from weald._study.findings import Findings


def write_report(findings: Findings, path: StrPath) -> None:
    """Write the report at `path`, which the caller stages."""
    Path(path).write_text(f"<!doctype html><title>{escape(findings.trait)}</title>", encoding="utf-8")
