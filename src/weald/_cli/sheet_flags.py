"""The flags that settle doubts about a file of traits or covariates."""

from collections.abc import Callable
from typing import Any

import click

from weald._cli.table_flags import table_flags

_OPTIONS = [
    click.option(
        "--minus-nine",
        type=click.Choice(["missing", "value"]),
        help="What -9 means, where it stands among values like it.",
    ),
    click.option(
        "--label-case",
        type=click.Choice(["merge", "keep"]),
        help="What to do with labels that differ only in letter case.",
    ),
]


def sheet_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `minus_nine` and `label_case`, and the `text_options` of `table_flags`."""
    command = table_flags(command)
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
