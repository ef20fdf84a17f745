"""`weald pairs`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags


@click.command("pairs", cls=Command, short_help="Test every pair of variants for interaction.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@studies.first_flags
@studies.trait_flags
@studies.covariate_flags
@click.option(
    "--prune-r2", type=float, metavar="X", help="Skip a variant linked above this r2 to one that is kept."
)
@click.option("--set-by-all", metavar="FILE", help="Test only the pairs that have one of these variants.")
@studies.locus_flags
@studies.figures_flag
@studies.last_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Find pairs of variants that interact, with p-values that hold among relatives.

    Writes PREFIX.html (the report), .pairs.tsv, .summary.json and .log.

    \b
    Example:
      weald pairs cohort.vcf.gz --pheno traits.csv --pheno-name height --out pairs
    """
    studies.run("pairs", inputs, out, where, flags)
