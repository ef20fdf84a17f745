"""`weald assoc`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags


@click.command("assoc", cls=Command, short_help="Test each variant, and give each signal its credible set.")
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
@studies.sumstats_flags
@studies.last_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Give each variant's effect and p-values, which hold among relatives, and the trait's heritability.

    Writes PREFIX.html (the report), .loci.tsv (the signals), .sets.tsv, .assoc.tsv, .summary.json and .log.

    \b
    Examples:
      weald assoc cohort.vcf.gz --pheno traits.csv --pheno-name height --out tests
      weald assoc lines.bed --pheno plots.csv --pheno-name yield \\
          --environment trial --out yield
      weald assoc chr1.bgen --null model.null --out chr1
    """
    studies.run("assoc", inputs, out, where, flags)
