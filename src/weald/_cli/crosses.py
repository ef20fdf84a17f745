"""`weald crosses`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags, engine_flags
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.tables import matrix_flags
from weald._cli.guesses import check_model


@click.command("crosses", cls=Command, short_help="Rank the crosses among candidates by their usefulness.")
@click.argument("model")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@studies.out_flag
@click.option("--parents", metavar="FILE", help="The candidates' IDs. Default: every sample.")
@click.option("--mates", metavar="FILE", help="Cross the parents with these, and not with each other.")
@click.option(
    "--progeny",
    type=studies.choice("dh", "f1"),
    help="Doubled haploids from the cross, or its own offspring. Default: dh among inbred lines.",
)
@click.option(
    "--selected", type=float, metavar="X", help="The share of the progeny to be kept. Default: 0.1."
)
@click.option(
    "--index", metavar="A=2,B=-1", help="Rank by this sum of the model's traits. A=-1 seeks low values."
)
@studies.figures_flag
@filter_flags
@genotype_flags
@matrix_flags
@engine_flags
def command(model: str, inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Predict the mean and the spread of each cross's progeny, with a MODEL from `weald blup` or `weald fit`.

    Writes PREFIX.html (the report), .crosses.tsv, .summary.json and .log.

    \b
    Example:
      weald crosses lines.model lines.vcf.gz --parents best.txt --out plan
    """
    check_model("crosses", model, inputs)
    studies.run("crosses", inputs, out, where, flags, model)
