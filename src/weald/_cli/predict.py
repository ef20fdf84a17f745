"""`weald predict`."""

import sys
from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags, engine_flags
from weald._cli.flags.genotypes import genotype_flags
from weald._cli.flags.group import LIST
from weald._cli.flags.tables import sheet_flags
from weald._cli.guesses import check_model
from weald._errors import InputError

_ADVICE = {
    "--label": "Prediction needs no trait. To measure its accuracy, give the trait with --pheno FILE.",
    **dict.fromkeys(
        ["--covar-name", "--pcs"], "The model knows its own. Give only the covariates' file, with --covar."
    ),
    **dict.fromkeys(
        ["--model", "--bfile", "--pfile", "--vcf"], "Give the model and then the input, with no flags."
    ),
}
_SECTIONS = {
    "--covar": "Start here",
    "--interval": "More columns",
    "--pheno": "Accuracy",
    "--id-column": "Accuracy",
}


def _list_variants(model: str) -> None:
    from weald._api.predict import load_model
    from weald._frames.writing import stream_tsv

    if (variants := load_model(model).variants) is None:
        raise InputError(f"{model}: the model is of a table, and has no variants.")
    stream_tsv(sys.stdout.buffer, variants)
    sys.stdout.flush()


@click.command(
    "predict",
    cls=Command,
    advice=_ADVICE,
    sections=_SECTIONS,
    short_help="Score other samples with a saved model.",
)
@click.argument("model")
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@click.option("--out", metavar="PREFIX", help="Write PREFIX.predictions.tsv and PREFIX.log.")
@click.option("--list-variants", is_flag=True, help="Only print the variants that MODEL needs.")
@click.option("--covar", metavar="FILE", help="The samples' covariates, if the model was adjusted for any.")
@click.option("--interval", type=float, metavar="X", help="Add bounds that cover this share, such as 0.9.")
@click.option("--times", metavar="T,...", help="For a time to an event: add the survival at these times.")
@click.option("--details", is_flag=True, help="Add each sample's call rate, and whether it was in training.")
@click.option("--pheno", metavar="FILE", help="Measure the accuracy against the traits in this file.")
@click.option("--pheno-name", metavar="COLUMN", help="The trait's column there. Default: the model's.")
@studies.column_flags
@click.option("--time", metavar="COLUMN", help="Time to an event. The trait says whether it happened.")
@click.option("--keep", **LIST, help="Use only these samples.")
@click.option("--remove", **LIST, help="Leave these samples out.")
@genotype_flags
@sheet_flags
@engine_flags
def command(
    model: str,
    inputs: tuple[str, ...],
    out: str | None,
    list_variants: bool,
    where: EngineFlags,
    **flags: Any,
) -> None:
    """Predict the trait of the samples in INPUT: genotypes or a table, as MODEL was fitted on.

    The model's variants are found by chromosome, position and alleles, also where REF and ALT are swapped
    or the strand is flipped. A missing call or an absent variant counts as typical of the fitted cohort.

    \b
    Examples:
      weald predict height.model new_lines.vcf.gz --out new_lines
      weald predict height.model --list-variants > needed.tsv
    """
    check_model("predict", model, inputs)
    if list_variants:
        if inputs or out is not None:
            raise click.UsageError("--list-variants prints to standard output, and takes only the model.")
        return _list_variants(model)
    if not inputs or out is None:
        raise click.UsageError("Missing option '--out'." if inputs else "Missing argument 'INPUT...'.")
    studies.run("predict", inputs, out, where, flags, model)
