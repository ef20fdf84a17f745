"""The flags that say how genotypes are read, and PLINK 2's for leaving out samples and variants."""

from typing import Any

import click

from weald._cli.flags.group import flag_group


def _share(name: str, bare: float, text: str) -> Any:
    described = f"{text} Alone, the flag means {bare}."
    return click.option(name, type=float, is_flag=False, flag_value=bare, metavar="[X]", help=described)


filter_flags = flag_group(
    click.option("--keep", metavar="FILE", help="Use only these samples."),
    click.option("--remove", metavar="FILE", help="Leave these samples out."),
    click.option("--extract", metavar="FILE", help="Use only the variants with these IDs."),
    click.option("--exclude", metavar="FILE", help="Leave out the variants with these IDs."),
    _share("--maf", 0.01, "Drop variants with a minor allele frequency below X."),
    click.option("--mac", type=int, metavar="N", help="Drop variants with fewer than N minor alleles."),
    _share("--geno", 0.1, "Drop variants with a share of missing calls above X."),
    _share("--mind", 0.1, "Drop samples with a share of missing calls above X."),
)
genotype_flags = flag_group(
    click.option(
        "--region", metavar="R", help="Use only these regions: 1, 1:500-900 or 1:500-, comma-separated."
    ),
    click.option(
        "--dosages", is_flag=True, help="Keep imputed dosages. By default they are rounded to calls."
    ),
    click.option(
        "--bgen-sample", metavar="FILE", help="The .sample file of BGEN files. Default: the one beside each."
    ),
    click.option(
        "--bgen-ref",
        type=click.Choice(["first", "last"]),
        help="Which allele of a BGEN variant is REF. Default: first.",
    ),
)
