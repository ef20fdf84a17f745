"""`weald.fit`: a study from its inputs to its files, the report among them."""

import json
import logging
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._frames import write_tsv
from weald._memory import format_size
from weald._report import write_report
from weald._study.closing import closing_lines
from weald._study.options import Options, as_paths, flag, refuse_genotypes, refuse_unknown
from weald._study.outputs import FIT_SUFFIXES, check_outputs, outputs, predictions
from weald._study.predict import Model
from weald._study.run import Run, open_run
from weald._study.study import Study
from weald._version import __version__

log = logging.getLogger("weald")


@dataclass(repr=False, eq=False)
class Result:
    """What `fit` found. The tables are Arrow tables, with the columns of the files of the same names."""

    _study: Study
    _seconds: dict[str, float]
    _log: list[str]
    _report_seconds: float = field(default=0.0, init=False)

    @cached_property
    def importance(self) -> pa.Table:
        """Every variant or column, the most important first."""
        return self._study.findings.ranking.sort_by([("importance", "descending")])

    @property
    def loci(self) -> pa.Table | None:
        """Linked variants gathered under their lead, the most important first. None for a table."""
        return self._study.findings.loci

    @cached_property
    def oob(self) -> pa.Table:
        """Each sample's prediction by the trees that did not see it."""
        found = self._study.findings
        return predictions(self._study.samples, found.out_of_bag, found.labels, found.observed)

    @property
    def summary(self) -> dict[str, Any]:
        """The settings, the out-of-bag figures, the forest's digest, any warnings, and the times."""
        seconds = {"read": 0.0, "grow": 0.0, "loci": 0.0, "report": 0.0} | self._seconds
        seconds["report"] += self._report_seconds
        return self._study.summary() | {"seconds": {step: round(s, 4) for step, s in seconds.items()}}

    @property
    def model(self) -> Model:
        return Model(self._study.model)

    def write(self, prefix: StrPath) -> None:
        """Write `PREFIX.importance.tsv`, `PREFIX.html` and the rest. They appear together or not at all."""
        with outputs(prefix) as place:
            self._write(place)
        if self.loci is None:  # an earlier run's would pass for this one's
            Path(f"{prefix}.loci.tsv").unlink(missing_ok=True)

    def _write(self, place: Callable[[str], Path]) -> None:
        write_tsv(place("importance.tsv"), self.importance)
        if self.loci is not None:
            write_tsv(place("loci.tsv"), self.loci)
        write_tsv(place("oob.tsv"), self.oob)
        self.model.save(place("model"))
        start = time.perf_counter()
        write_report(self._study.findings, place("html"))
        self._report_seconds = time.perf_counter() - start
        place("summary.json").write_text(json.dumps(self.summary, indent=2) + "\n", "utf-8")
        place("log").write_text("\n".join(self._log) + "\n", "utf-8", "backslashreplace")

    def __repr__(self) -> str:
        return "\n".join(closing_lines(self._study))


def fit(inputs: Any, *, out: StrPath | None = None, **options: Any) -> Result:
    """Grow a forest, and rank the variants of genotypes or the columns of a table.

    `inputs` is a path, a list of paths, what `read_genotypes` returns, or a table in memory. The
    `options` are the flags of `weald fit`, with underscores for dashes; `engine` takes an engine from
    `weald.imru`. With `out`, the files are written under that prefix, and the run keeps a checkpoint.

        result = weald.fit("cohort.vcf.gz", pheno="traits.csv", pheno_name="height", pcs=4)
        result.loci.slice(0, 5).to_pylist()
    """
    refuse_unknown(options, [option.name for option in fields(Options)], "fit")
    chosen = Options(**options)
    inputs = as_paths(inputs)
    return run_fit(inputs, chosen, out, _command(inputs, chosen, out))


def run_fit(inputs: Any, options: Options, out: StrPath | None, command: str) -> Result:
    """`inputs` is a list of paths, or data in memory. `command` is for the log and the report."""
    if out is not None:
        check_outputs(
            out, FIT_SUFFIXES, [*(inputs if isinstance(inputs, list) else []), *options.given().values()]
        )
    with open_run(options, out) as run:
        started = datetime.now().astimezone().isoformat(" ", "seconds")
        run.lines += [f"Weald {__version__}", f"Command: {command}", f"In {os.getcwd()}, at {started}"]
        study = _study(inputs, run)
        study = replace(study, findings=replace(study.findings, command=command))
        for warning in study.findings.warnings:
            log.warning("%s", warning)
        closing = closing_lines(study)
        result = Result(study, dict(run.seconds), [*run.lines, *closing])
        if out is not None:
            result.write(out)
            closing += [
                "",
                f"Wrote {out}.html (the report), {out}.importance.tsv and the other {out}.* files.",
            ]
    log.info("\n".join(["", *closing]))
    return result


def _study(inputs: Any, run: Run) -> Study:
    if isinstance(inputs, list) and not inputs:
        raise InputError("There is no input. Give one or more genotype files, or a table.")
    if run.options.on_table:
        from weald._study.table_fit import fit_table

        refuse_genotypes(inputs, "--label and --descriptor are for a table. Use --pheno and --pheno-name.")
        return fit_table(inputs, run)
    from weald._study.fit import fit_genotypes

    return fit_genotypes(inputs, run)


def _command(inputs: Any, options: Options, out: StrPath | None) -> str:
    """The shell command that does what this call does. Capitals stand for data that was in memory."""
    words = ["weald", "fit", *map(str, inputs if isinstance(inputs, list) else ["INPUT"])]
    for name, value in options.given().items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif isinstance(value, tuple):
            words += [word for item in value for word in (flag(name), str(item))]
        elif name == "memory" and not isinstance(value, str):
            words += [flag(name), format_size(value)]
        elif name != "engine":
            is_data = name in ("pheno", "covar") and not isinstance(value, str | os.PathLike)
            words += [flag(name), "FILE" if is_data else str(value)]
    return shlex.join([*words, "--out", str(out or "PREFIX")])
