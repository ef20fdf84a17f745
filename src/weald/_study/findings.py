"""A finished study, as its files and its report need it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from weald._forest.spec import Settings
from weald._log import log
from weald._tasks import Task
from weald._version import __version__

SUMMARY_VERSION = 1


@dataclass
class Notes:
    """What a study gathers for its reader as it goes.

    `inputs` are file names by their role. `filtered` counts what was dropped or changed, each with a phrase
    that reads well after the number. `warnings` and `methods` are whole sentences. `details` are further
    entries for the summary, and `command` is the shell command that repeats the study.
    """

    inputs: Mapping[str, str] = field(default_factory=dict)
    filtered: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    command: str = ""

    def add_method(self, sentence: str) -> None:
        """Note a sentence for the methods, and log it too."""
        log.info("%s", sentence)
        self.methods.append(sentence)

    def warn(self, *sentences: str | None) -> None:
        self.warnings += filter(None, sentences)


@dataclass(frozen=True)
class ForestFindings:
    """`out_of_bag` holds predictions, and `curve` pairs a number of trees with the error of that many."""

    settings: Settings
    measure: str
    digest: str
    out_of_bag: np.ndarray
    curve: Sequence[tuple[int, float]] = ()


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What was found, and how. A part that does not apply is left at its default.

    `ranking` has one row a feature, in any order: `variant chrom pos ref alt maf importance` for genotypes
    or `feature importance` for a table, then `p` and `q` where computed. `loci` is the loci file's table.
    `covariates` and `pcs` say what was adjusted for. `components` are the first principal components, one row
    a sample, whether adjusted for or not.
    """

    trait: str
    task: Task
    samples: Sequence[str]
    observed: np.ndarray
    ranking: pa.Table
    forest: ForestFindings
    notes: Notes
    loci: pa.Table | None = None
    permutations: int = 0
    covariates: Sequence[str] = ()
    pcs: int = 0
    components: np.ndarray | None = None

    def summary(self) -> dict[str, Any]:
        forest, settings = self.forest, asdict(self.forest.settings)
        if self.covariates or self.pcs or not self.task.classes:
            del settings["criterion"]  # such trees reduce variance
        return {
            "format": SUMMARY_VERSION,
            "version": __version__,
            "trait": self.trait,
            "task": self.task.name,
            "samples": len(self.samples),
            "features": len(self.ranking),
            **self.task.describe(self.observed),
            **settings,
            "importance": forest.measure,
            **{f"oob_{name}": x for name, x in self.task.accuracy(self.observed, forest.out_of_bag).items()},
            "forest_digest": forest.digest,
            **self.notes.details,
            "warnings": list(self.notes.warnings),
        }
