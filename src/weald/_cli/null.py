"""`weald null`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags


@click.command("null", cls=Command, short_help="Fit the null model once, to test any variants later.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@studies.first_flags
@studies.all_traits_flag
@studies.trait_flags
@studies.time_flag
@studies.covariate_flags
@studies.last_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Fit one trait or many on the covariates and the kinship of GENOTYPES, such as an array.

    Writes the folder PREFIX.null, for --null of `weald assoc` and `weald rare`, and PREFIX.summary.json and
    .log.

    \b
    Example:
      weald null array.bed --pheno traits.csv --all-traits --time died=years \\
          --covar-name age,sex --pcs 10 --out model
      weald assoc chr1.bgen --null model.null --out chr1
    """
    studies.run("null", inputs, out, where, flags)
