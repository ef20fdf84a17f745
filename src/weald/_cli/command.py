"""How a command takes its words, and lays out its help."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

import click

from weald._cli.guesses import advising, check_words

_LISTS = ("--covar-name", "--covar-categorical", "--condition", "--environment")
_SECTIONS = {  # each starts at this flag
    "--out": "Start here",
    "--id-column": "The trait",
    "--covar": "Covariates and relatives",
    "--trees": "The forest",
    "--model": "Prediction",
    "--permutations": "Tests and loci",
    "--prune-r2": "Pairs and loci",
    "--figures": "More files",
    "--keep": "Samples and variants",
    "--dosages": "Reading genotypes",
    **dict.fromkeys(["--minus-nine", "--header", "--sheet"], "Reading tables"),
    **dict.fromkeys(["--resume", "--threads"], "Running"),
    "--engine": "Clusters",
}
_RANGE = re.compile(r"\s+\[[\d<=>]*x[\d<=>]*\]$")  # click's note, such as [1<=x<=4096]


class Command(click.Command):
    """It knows other programs' flags, takes lists of names as PLINK does, and shows its flags in sections.

    `advice` answers flags that it lacks, and `sections` overrule the usual titles.
    """

    def __init__(
        self, *args: Any, advice: Mapping[str, str] = {}, sections: Mapping[str, str] = {}, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._advice, self._sections = advice, {**_SECTIONS, **sections}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["weald", str(self.name), *args])
        check_words(args)
        with advising(ctx, args, self._advice):
            return super().parse_args(ctx, _one_name_a_flag(args))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        title = _SECTIONS["--out"]
        for option in self.params:
            title = self._sections.get(option.opts[0], title)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections.setdefault(title, []).append((record[0], _RANGE.sub("", record[1])))
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)


def _one_name_a_flag(args: list[str]) -> list[str]:
    """Let `--covar-name age sex` list names, as in PLINK, up to the next flag or existing file."""
    words: list[str] = []
    for word in args:
        if len(words) > 1 and words[-2] in _LISTS and not word.startswith("-") and not os.path.isfile(word):
            words.append(words[-2])
        words.append(word)
    return words
