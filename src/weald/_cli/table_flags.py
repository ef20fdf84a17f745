"""The flags that say how a text table is written, where the file leaves it in doubt."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_NAMES = ("header", "delimiter", "decimal", "encoding", "skip_rows", "na_values")
_OPTIONS = [
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option(
        "--delimiter", metavar="TEXT", help="What separates cells: any text, 'tab' or 'whitespace'."
    ),
    click.option("--decimal", metavar="MARK", help="The decimal mark, '.' or ','."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252."),
    click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the table."),
    click.option(
        "--na-value",
        "na_values",
        multiple=True,
        metavar="TEXT",
        help="Text that means missing, besides NA and an empty cell. Can be repeated.",
    ),
]


def table_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command. It gets those given as `text_options`, keyword arguments for a reader."""

    @wraps(command)
    def gathered(**values: Any) -> Any:
        given = {name: value for name in _NAMES if (value := values.pop(name)) not in (None, ())}
        if "na_values" in given:
            from weald._frames.options import NA_VALUES

            given["na_values"] = (*NA_VALUES, *given["na_values"])
        return command(text_options=given, **values)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered
