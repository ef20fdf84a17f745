"""`weald gather`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags, threads_flag


@click.command("gather", cls=Command, short_help="Join runs of assoc that shared a null model.")
@click.argument("prefixes", nargs=-1, required=True, metavar="PREFIX...")
@studies.out_flag
@click.option("--partial", is_flag=True, help="Join them even if some of the genome is in none.")
@studies.genes_flag
@studies.figures_flag
@studies.sumstats_flags
@threads_flag
def command(prefixes: tuple[str, ...], out: str, threads: int | None, **flags: Any) -> None:
    """Write what one run of `weald assoc --null` on all their variants would. Each PREFIX was a run's --out.

    \b
    Example:
      weald gather chr{1..22} --sumstats --out genome
    """
    studies.run("gather", prefixes, out, EngineFlags(threads), flags)
