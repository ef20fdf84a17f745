"""`weald pca`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags.engine import EngineFlags, engine_flags
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.studies import out_flag, run
from weald._cli.flags.tables import matrix_flags


@click.command(
    "pca",
    cls=Command,
    sections={"--prune-r2": "Start here"},
    short_help="Find the principal components of a cohort's ancestry.",
)
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@out_flag
@click.option("--pcs", type=click.IntRange(1, 100), metavar="K", help="Components. Default: 10.")
@click.option(
    "--prune-r2",
    "--prune",
    "prune",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="X",
    help="Leave out a variant linked above this r2 to one kept within 500 kb. Default: 0.2; 1 keeps all.",
)
@filter_flags
@genotype_flags
@matrix_flags
@engine_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Find principal components, from the common autosomal variants after pruning for linkage.

    Writes PREFIX.eigenvec and .eigenval as PLINK 2 does, .loadings.tsv and .log. The .eigenvec file
    serves as --covar, though `weald fit --pcs K` needs no file and also adjusts new samples.

    \b
    Example:
      weald pca cohort.vcf.gz --pcs 10 --out cohort
    """
    run("pca", inputs, out, where, flags)
