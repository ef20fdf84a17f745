"""`weald kinship`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags, engine_flags
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.tables import matrix_flags


@click.command("kinship", cls=Command, short_help="Find the relationship matrix, and the close pairs.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@studies.out_flag
@filter_flags
@genotype_flags
@matrix_flags
@click.option(
    "--resume", is_flag=True, hidden=True
)  # for scripts that always give it; there is no checkpoint
@engine_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Find the centred relationship matrix, scaled so that its diagonal averages 1.

    Writes PREFIX.grm.bin, .grm.N.bin and .grm.id as GCTA does, .relatives.tsv, .summary.json and .log.

    \b
    Example:
      weald kinship cohort.vcf.gz --out cohort
    """
    studies.run("kinship", inputs, out, where, flags)
