"""`weald gather`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies


@click.command("gather", cls=Command, short_help="Join runs of assoc that shared a null model.")
@click.argument("prefixes", nargs=-1, required=True, metavar="PREFIX...")
@studies.out_flag
@click.option("--partial", is_flag=True, help="Join them even if some of the genome is in none.")
@studies.figures_flag
@studies.sumstats_flag
@click.option("--threads", type=int, metavar="N", help="Threads to use. Default: all cores.")
def command(prefixes: tuple[str, ...], out: str, **flags: Any) -> None:
    """Write what one run of `weald assoc --null` on all their variants would. Each PREFIX was a run's --out.

    \b
    Example:
      weald gather chr{1..22} --out genome
    """
    from weald._api.gather import KEYWORDS, run_gather
    from weald._api.keywords import Keywords

    run_gather(
        list(prefixes), Keywords("gather", flags, KEYWORDS), out, click.get_current_context().meta["command"]
    )
