"""`weald predict`."""

import logging
from typing import Any

import click

from weald._cli.engine_flags import EngineFlags, engine_flags, open_engine
from weald._cli.genotype_flags import genotype_flags
from weald._cli.sheet_flags import sheet_flags


@click.command("predict", short_help="Score other samples with a saved model.")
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
def command(
    model: str,
    inputs: tuple[str, ...],
    out: str,
    where: EngineFlags,
    text_options: dict[str, Any],
    **flags: Any,
) -> None:
    """Predict the trait of the samples in INPUT: genotypes or a table, as MODEL was fitted on.

    The model's variants are found by chromosome, position and alleles, also where REF and ALT are swapped
    or the strand is flipped. A missing call or an absent variant takes the fitted cohort's commonest call.

    \b
    Example:
      weald predict height.model new_lines.vcf.gz --out new_lines
    """
    from weald._frames import write_tsv
    from weald._study.outputs import check_outputs, outputs
    from weald._study.predict import load_model

    check_outputs(out, ["predictions.tsv"], [model, *inputs, *flags.values()])
    loaded = load_model(model)
    flags |= text_options | {"threads": where.threads, "memory": where.memory}
    with open_engine(where) as engine:
        table = loaded.predict(list(inputs), engine=engine, **flags)
    with outputs(out) as place:
        write_tsv(place("predictions.tsv"), table)
    logging.getLogger("weald").info(
        f"Wrote {loaded.trait} for {len(table):,} samples to {out}.predictions.tsv."
    )
