"""`weald.gather`: one result from runs of `assoc` that shared a null model."""

import os
from functools import cache, partial
from typing import Any

from weald._api.assoc import SUFFIXES, AssocResult
from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import ExtraFiles
from weald._api.studies import Results
from weald._errors import InputError
from weald._files import StrPath
from weald._genetics.genes import read_genes
from weald._inputs.genotypes import require_file
from weald._log import log
from weald._report.formatting import counted
from weald._runtime.resources import Limits
from weald._study.gather import find_parts, gathered, prefix_of
from weald._study.trait_runs import TraitRuns

KEYWORDS = fields_of(ExtraFiles, Limits) | {"partial": False, "genes": None}


def gather(prefixes: Any, *, out: StrPath | None = None, **options: Any) -> Any:
    """Join the runs of `assoc` that had these `prefixes` as their `out`, and one `null` model.

    It gives what one run on all their variants gives: an `AssocResult` or, for several traits, a dict of
    them by trait. The `options` are the flags of `weald gather`.

        weald.gather([f"chr{number}" for number in range(1, 23)], out="genome")
    """
    keywords, prefixes = Keywords("gather", options, KEYWORDS), as_paths(prefixes)
    return run_gather(
        prefixes, keywords, out, shell_command("gather", prefixes, keywords, out), from_shell=False
    )


def run_gather(
    prefixes: Any, keywords: Keywords, out: StrPath | None, command: str, from_shell: bool = True
) -> Any:
    if not (
        isinstance(prefixes, list) and prefixes and all(isinstance(x, str | os.PathLike) for x in prefixes)
    ):
        raise InputError("Give the prefix, which was its `out`, of each run of `assoc` that is to be joined.")
    prefixes, extra, settings = (
        list(map(prefix_of, prefixes)),
        keywords.record(ExtraFiles),
        keywords.settings(),
    )
    require_file("genes", path := keywords.given.get("genes"))
    genes = None if path is None else cache(partial(read_genes, path))
    if path is None:
        del settings["genes"]  # the runs' own stays
    parts = find_parts(prefixes)
    if not parts:
        raise InputError("Every trait failed in these runs, so there is nothing to join.")
    paths = [path for own in parts.values() for path in own]
    read = [*paths, *(f"{start}.summary.json" for start in (*prefixes, *map(prefix_of, paths)))]
    with open_command(command, read, keywords, out, SUFFIXES) as opened:
        names = list(parts) if len(parts) > 1 else None
        runs = TraitRuns(names, settings, out, SUFFIXES[0], *opened)
        results = Results(runs, command, from_shell).checked(SUFFIXES, keywords)
        for run, own in zip(runs.started(None), parts.values(), strict=True):
            with runs.working_on(run):
                with run.resources.timed("read"):
                    found = gathered(own, settings["partial"], genes)
                log.info("Joined %s, with %s variants.", counted(len(own), "run"), f"{len(found.ranking):,}")
                found.notes.settings |= runs.settings_of(run, found.trait, found.task)
                results.add(run, AssocResult(found, extra))
        return results.finish()
