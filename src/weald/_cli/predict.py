"""`weald predict`."""

import os
from typing import Any

import click

from weald._cli.flags.engine import EngineFlags, engine_flags, open_engine
from weald._cli.flags.genotypes import genotype_flags
from weald._cli.flags.tables import sheet_flags
from weald._cli.guesses import advising
from weald._errors import InputError
from weald._log import log

_ADVICE = {
    **dict.fromkeys(
        ["--pheno", "--pheno-name", "--label"], "Prediction needs no trait. Covariates go in --covar FILE."
    ),
    **dict.fromkeys(
        ["--covar-name", "--pcs"], "The model knows its own. Give only the covariates' file, with --covar."
    ),
    **dict.fromkeys(
        ["--model", "--bfile", "--pfile", "--vcf"], "Give the model and then the input, with no flags."
    ),
    **dict.fromkeys(["-o", "--output"], "Did you mean --out?"),
}


class _Predict(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with advising(ctx, args, _ADVICE):
            return super().parse_args(ctx, list(args))


def _check_model(model: str, inputs: tuple[str, ...]) -> None:
    if not os.path.exists(model) and os.path.isfile(f"{model}.model"):
        raise InputError(f"{model}: no such file. Did you mean {model}.model?")
    if not model.endswith(".model") and inputs[-1].endswith(".model"):
        raise InputError(f"The model comes first: weald predict {inputs[-1]} {model} ...")


@click.command("predict", cls=_Predict, short_help="Score other samples with a saved model.")
@click.argument("model")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--out", required=True, metavar="PREFIX", help="Write PREFIX.predictions.tsv.")
@click.option("--covar", metavar="FILE", help="The samples' covariates, if the model was adjusted for any.")
@click.option("--id-column", metavar="COLUMN", help="The column of sample IDs, where it is in doubt.")
@click.option("--keep", metavar="FILE", help="Score only these samples.")
@click.option("--remove", metavar="FILE", help="Leave these samples out.")
@genotype_flags
@sheet_flags
@engine_flags
def command(model: str, inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Predict the trait of the samples in INPUT: genotypes or a table, as MODEL was fitted on.

    The model's variants are found by chromosome, position and alleles, also where REF and ALT are swapped
    or the strand is flipped. A missing call or an absent variant takes the fitted cohort's commonest call.

    \b
    Example:
      weald predict height.model new_lines.vcf.gz --out new_lines
    """
    from weald._api.predict import load_model
    from weald._frames.writing import write_tsv
    from weald._runtime.outputs import check_outputs, outputs

    check_outputs(out, ["predictions.tsv"], [model, *inputs, *flags.values()])
    _check_model(model, inputs)
    loaded = load_model(model)
    flags |= {"threads": where.threads, "memory": where.memory}
    with open_engine(where) as engine:
        table = loaded.predict(list(inputs), engine=engine, **flags)
    with outputs(out) as place:
        write_tsv(place("predictions.tsv"), table)
    log.info(f"Wrote {loaded.trait} for {len(table):,} samples to {out}.predictions.tsv.")
