"""`weald schema`."""

import json
from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags.engine import EngineFlags, engine_flags, open_engine
from weald._cli.flags.tables import table_flags


@click.command("schema", cls=Command)
@click.argument("table")
@click.option("--json", "as_json", is_flag=True, help='Print a list of {"name", "type"}.')
@click.option(
    "--sample",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="Look at this share of the rows, such as 0.01. Default: every row.",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The seed of --sample.")
@table_flags
@engine_flags
def command(table: str, as_json: bool, where: EngineFlags, **flags: Any) -> None:
    """Print the names and types of a table's columns.

    TABLE is text, an Excel workbook or Parquet: a file, a folder of parts, a URL, or - for standard input.
    A column gets the narrowest of BOOLEAN, INT32, INT64, FP64 and STRING that loses none of its values, or
    UNKNOWN if it has none.

    \b
    Example:
      weald schema traits.csv
    """
    from weald._api.schema import schema_within
    from weald._frames.options import NA_VALUES
    from weald._runtime.resources import Limits

    flags["na_values"] = (*NA_VALUES, *flags["na_values"]) if flags["na_values"] else None
    with open_engine(where) as engine:
        limits = Limits(engine=engine, memory=where.memory, partitions=where.partitions)
        types = schema_within(table, limits, **flags)
    if as_json:
        click.echo(json.dumps([{"name": name, "type": kind} for name, kind in types.items()], indent=2))
        return
    shown = [name if name.isprintable() else repr(name) for name in types]
    width = min(max(map(len, shown)), 60)
    click.echo(
        "\n".join(f"{name:<{width}}  {kind}" for name, kind in zip(shown, types.values(), strict=True))
    )
