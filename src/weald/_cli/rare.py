"""`weald rare`."""

from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags import studies
from weald._cli.flags.engine import EngineFlags


@click.command(
    "rare",
    cls=Command,
    short_help="Test each gene's rare variants together.",
    sections={"--anno-file": "Genes and masks"},
)
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@studies.first_flags
@studies.all_traits_flag
@studies.null_flag
@click.option("--genes", metavar="FILE", help="The genes, as GFF3, GTF or BED. An annotated VCF needs none.")
@click.option("--anno-file", metavar="FILE", help="REGENIE's annotations, or a VCF of sites with CSQ or ANN.")
@click.option("--set-list", metavar="FILE", help="REGENIE's list of each gene's variants.")
@click.option("--mask-def", metavar="FILE", help="REGENIE's masks: the categories to test together.")
@click.option("--aaf-bins", metavar="X,Y", help="The highest frequencies, beside singletons. Default: 0.01.")
@click.option("--signals", metavar="FILE", help="Test each gene given those near it: a loci.tsv, or IDs.")
@click.option("--locus-kb", type=float, metavar="N", help="How near that is. Default: 500.")
@studies.trait_flags
@studies.time_flag
@studies.covariate_flags
@studies.figures_flag
@studies.last_flags
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Give burden, SKAT and ACAT tests for each gene, and one p that joins them and holds among relatives.

    Writes PREFIX.html (the report), .rare.tsv, .drivers.tsv, .summary.json and .log.

    \b
    Example:
      weald rare exomes.vcf.gz --pheno traits.csv --pheno-name ldl \\
          --genes genes.gff3 --out ldl
    """
    studies.run("rare", inputs, out, where, flags)
