"""`weald blup`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags, engine_flags
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.tables import sheet_flags

_ADVICE = dict.fromkeys(
    ["--pcs", "--kinship", "--families"], "Relationships come from the genotypes and --pedigree."
)
_SECTIONS = {"--covar": "Covariates", "--cv": "Cross-validation"}


@click.command(
    "blup",
    cls=Command,
    advice=_ADVICE,
    sections=_SECTIONS,
    short_help="Give breeding values, with reliabilities.",
)
@click.argument("inputs", nargs=-1, metavar="[GENOTYPES]...")
@studies.out_flag
@click.option("--pheno", metavar="FILE", help="The records: CSV, TSV, Excel or PLINK's text.")
@click.option(
    "--pheno-name",
    metavar="COLUMN",
    help="The trait's column, or A,B for several, which are fitted together.",
)
@click.option(
    "--environment",
    multiple=True,
    metavar="COLUMN...",
    help="Give values in each environment that these columns name.",
)
@click.option(
    "--pedigree", metavar="FILE", help="Each individual and its two parents. GENOTYPES may be left out."
)
@click.option(
    "--index", metavar="A=2,B=-1", help="Also give this weighted sum of the traits, and rank by it."
)
@studies.id_column_flag
@studies.all_traits_flag
@click.option("--replicates", is_flag=True, help="An individual has several rows. --environment implies it.")
@studies.covar_flags
@click.option(
    "--cv", type=int, metavar="K", help="Cross-validate in K folds, for new and for known individuals."
)
@click.option("--cv-by", metavar="COLUMN", help="Hold out whole families, or whole environments.")
@click.option("--cv-repeats", type=int, metavar="N", help="Draw the folds N times.")
@click.option("--seed", type=int, metavar="N", help="The seed of the folds. Default: 1.")
@studies.figures_flag
@filter_flags
@genotype_flags
@sheet_flags
@engine_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Give everyone's value in each environment, with or without records, from genotypes, a pedigree or both.

    Writes PREFIX.html (the report), .blup.tsv, .components.tsv, .model, .summary.json and .log.

    \b
    Examples:
      weald blup lines.vcf.gz --pheno plots.csv --pheno-name yield,oil \\
          --environment trial --index yield=1,oil=50 --cv 5 --out lines
      weald blup --pedigree herd.csv --pheno weights.csv --out herd
    """
    studies.run("blup", inputs, out, where, flags)
