"""`weald pca`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags.engine import EngineFlags, engine_flags, open_engine
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.studies import out_flag
from weald._cli.flags.tables import matrix_flags


@click.command("pca", cls=Command, short_help="Find the principal components of a cohort's ancestry.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@out_flag
@click.option("--pcs", type=click.IntRange(1, 100), default=10, metavar="K", help="Components. Default: 10.")
@click.option(
    "--prune",
    "--prune-r2",
    "prune",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.2,
    metavar="R2",
    help="Leave out a variant linked above this r2 to one kept within 500 kb. Default: 0.2; 1 keeps all.",
)
@filter_flags
@genotype_flags
@matrix_flags
@engine_flags
def command(inputs: tuple[str, ...], where: EngineFlags, **flags: Any) -> None:
    """Find principal components, from the common autosomal variants after pruning for linkage.

    Writes PREFIX.eigenvec and .eigenval as PLINK 2 does, .loadings.tsv and .log. The .eigenvec file
    serves as --covar, though `weald fit --pcs K` needs no file and also adjusts new samples.

    \b
    Example:
      weald pca cohort.vcf.gz --pcs 10 --out cohort
    """
    from weald._api.pca import pca

    limits: dict[str, Any] = {"memory": where.memory, "partitions": where.partitions}
    with open_engine(where) as engine:
        pca(
            inputs,
            engine=engine,
            **limits,
            **{name: flags[name] for name in flags if flags[name] is not None},
        )
