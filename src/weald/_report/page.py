"""The page: one file that opens offline."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from weald._files import StrPath
from weald._report import listings, plots, words
from weald._report.canvas import clipped
from weald._report.manhattan import manhattan
from weald._report.measures import Scored, has_variants
from weald._study.findings import Findings
from weald._version import __version__


def write_report(findings: Findings, path: StrPath) -> None:
    """Write the report at `path`, which the caller stages."""
    scored, script = Scored(findings), _asset("page.js")
    accuracy = [
        plots.curve(findings, scored),
        plots.roc(findings, scored),
        plots.observed_against_predicted(scored),
    ]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = environment.from_string(_asset("page.html")).render(
        findings=findings,
        trait=clipped(findings.trait, 80),
        version=__version__,
        sizes=[
            words.counted(len(findings.observed), "sample"),
            words.counted(len(findings.ranking), words.unit(findings)),
            words.counted(findings.forest.settings.trees, "tree"),
        ],
        summary=words.summary(findings, scored),
        overview=manhattan(findings) if has_variants(findings) else plots.bars(findings),
        ranked=listings.ranked(findings),
        accuracy=[figure for figure in accuracy if figure],
        classes=listings.classes(findings, scored),
        checks=[figure for figure in (plots.qq(findings), plots.components(findings)) if figure],
        filtered=[(count, phrase) for count, phrase in findings.notes.filtered if count],
        methods=words.methods(findings),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    Path(path).write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _asset(name: str) -> str:
    return files("weald._report").joinpath(name).read_text(encoding="utf-8")
