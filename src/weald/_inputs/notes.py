"""What a study tells its reader beside the results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from weald._genotypes.chromosomes import Chromosomes
from weald._log import log


@dataclass
class Notes:
    """What a study gathers for its reader as it goes.

    `inputs` are file names by their role. `filtered` counts what was dropped or changed, each with a phrase
    that reads well after the number. `warnings` and `methods` are whole sentences. `settings` and `details`
    are entries for the summary, and `command` is the shell command that repeats the study. `advice` names
    what is worth trying next. `means` has the line means of a trial sheet, and `chromosomes` the kinds of
    the contigs and the sexes of the samples.
    """

    inputs: Mapping[str, str] = field(default_factory=dict)
    filtered: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    command: str = ""
    advice: list[str] = field(default_factory=list)
    means: pa.Table | None = None
    chromosomes: Chromosomes | None = None

    def add_method(self, sentence: str) -> None:
        """Note a sentence for the methods, and log it too."""
        log.info("%s", sentence)
        self.methods.append(sentence)

    def warn(self, *sentences: str | None) -> None:
        self.warnings += filter(None, sentences)
