"""`weald assoc`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags


@click.command("assoc", cls=Command, short_help="Test each variant in a mixed model, with no forest.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@studies.first_flags
@studies.all_traits_flag
@studies.null_flag
@studies.trait_flags
@studies.time_flag
@studies.covariate_flags
@click.option("--interaction", metavar="COLUMN", help="Also test whether each effect depends on this column.")
@studies.permutations_flag
@click.option("--seed", type=int, metavar="N", help="The seed of those shuffles. Default: 1.")
@studies.coverage_flag
@studies.locus_flags
@studies.figures_flag
@studies.sumstats_flag
@studies.last_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Give each variant's effect and p-values, which hold among relatives, and the trait's heritability.

    Writes PREFIX.html (the report), .loci.tsv (the signals), .sets.tsv, .assoc.tsv, .summary.json and .log.

    \b
    Example:
      weald assoc cohort.vcf.gz --pheno traits.csv --pheno-name height --out tests
    """
    studies.run_study("assoc", inputs, out, where, flags)
