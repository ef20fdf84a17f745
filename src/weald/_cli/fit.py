"""`weald fit`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags
from weald._cli.flags.studies import choice


@click.command("fit", cls=Command, short_help="As assoc, with a random forest and a model that predicts.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...|TABLE")
@studies.first_flags
@studies.all_traits_flag
@click.option("--label", metavar="COLUMN", help="For a table: the column to predict.")
@click.option("--descriptor", metavar="TEXT", help='For a table: the columns\' roles, as in "I 2 N C L".')
@studies.trait_flags
@studies.time_flag
@click.option("--weights", metavar="COLUMN", help="Each sample's weight, such as its precision.")
@studies.covariate_flags
@click.option("--trees", type=int, metavar="N", help="Trees in the forest. Default: 1000.")
@click.option(
    "--mtry",
    metavar="X",
    help="Candidates for a split: a count, a fraction such as 0.1, or sqrt. "
    "Default: 0.1 for genotypes, and at least 4; for a table sqrt, or a third in regression.",
)
@click.option("--max-depth", type=int, metavar="N", help="Default: 0, which is unlimited.")
@click.option(
    "--min-node-size",
    type=int,
    metavar="N",
    help="A node with N samples or fewer is not split. "
    "Default: 1, or 5 to 25 in regression, by the cohort's size.",
)
@click.option(
    "--min-leaf-size",
    type=int,
    metavar="N",
    help="Prune the model's trees to N samples a leaf, so that they give no trait away. Default: 3.",
)
@click.option("--criterion", type=choice("gini", "entropy"), help="For classes. Default: gini.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same forest. Default: 1.")
@click.option("--balance", is_flag=True, help="Give each tree as many samples of a rare class as of others.")
@click.option(
    "--families",
    metavar="COLUMN",
    help="Resample whole families, as named in this column of --pheno. FID takes them from a PLINK set.",
)
@click.option(
    "--importance",
    type=choice("impurity", "corrected", "permutation"),
    help="Default: corrected for genotypes, which also runs the tests, and impurity for a table.",
)
@click.option(
    "--model",
    type=choice("forest", "gblup", "ensemble"),
    help="What predicts. Default: ensemble for genotypes.",
)
@click.option("--informative-missing", is_flag=True, help="Let the model learn from which calls are missing.")
@click.option("--cv", type=int, metavar="K", help="Cross-validate the model in K folds.")
@click.option(
    "--cv-by",
    metavar="COLUMN",
    help="Leave out each value of this column in turn or, with --cv, keep them whole. FID works too.",
)
@click.option("--cv-repeats", type=int, metavar="N", help="Draw the folds N times. Default: 1.")
@studies.permutations_flag
@studies.coverage_flag
@studies.locus_flags
@studies.figures_flag
@studies.sumstats_flags
@studies.last_flags
@click.option(
    "--partition-by",
    type=choice("trees", "variants", "samples"),
    help="Default: trees or variants, by the data's size. samples is an approximation for tall tables.",
)
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Grow a random forest for a trait, rank and test the variants, and gather them into loci.

    GENOTYPES are one or more files with the same samples: see `weald import --help` for the formats. A
    mixed model gives each variant's effect, and p-values that hold among relatives.
    With --label or --descriptor the input is a table.

    Writes PREFIX.html (the report), .importance.tsv, .loci.tsv, .sets.tsv, .oob.tsv, .summary.json, .model
    and .log.

    \b
    Examples:
      weald fit cohort.vcf.gz --pheno traits.csv --pheno-name height --out height
      weald fit chr*.vcf.gz --pheno traits.csv --pheno-name case \\
          --covar-name age sex --pcs 4 --permutations 100 --out case
      weald fit lines.hmp.txt --pheno plots.xlsx --pheno-name yield,oil \\
          --environment trial --cv 5 --out lines
      weald fit tumours.csv --label subtype --out subtype
    """
    studies.run("fit", inputs, out, where, flags)
