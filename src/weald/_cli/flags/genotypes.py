"""The flags that say how genotypes are read, and PLINK 2's for leaving out samples and variants."""

from typing import Any

import click

from weald._cli.flags.group import LIST, REGIONS, flag_group


def _share(name: str, bare: float, text: str) -> Any:
    described = f"{text} Alone, the flag means {bare}."
    return click.option(name, type=float, is_flag=False, flag_value=bare, metavar="[X]", help=described)


filter_flags = flag_group(
    click.option("--keep", **LIST, help="Use only these samples. Each filter by list can be repeated."),
    click.option("--remove", **LIST, help="Leave these samples out."),
    click.option("--extract", **LIST, help="Use only the variants with these IDs."),
    click.option("--exclude", **LIST, help="Leave out the variants with these IDs."),
    _share("--maf", 0.01, "Drop variants with a minor allele frequency below X."),
    click.option("--mac", type=int, metavar="N", help="Drop variants with fewer than N minor alleles."),
    _share("--geno", 0.1, "Drop variants with a share of missing calls above X."),
    _share("--mind", 0.1, "Drop samples with a share of missing calls above X."),
    click.option(
        "--hwe", type=float, metavar="P", help="Drop variants with a Hardy-Weinberg exact p-value below P."
    ),
    click.option(
        "--min-info", type=float, metavar="X", help="Drop variants with a quality of imputation (R2) below X."
    ),
)
genotype_flags = flag_group(
    click.option(
        "--region",
        **REGIONS,
        help="Use only these regions: 1, 1:500-900 or 1:500-, comma-separated. Can be repeated.",
    ),
    click.option(
        "--dosages", is_flag=True, help="Keep imputed dosages. By default they are rounded to calls."
    ),
    click.option(
        "--map",
        metavar="FILE|none",
        help="The genotypes are a matrix of numbers. FILE has each marker's name, chromosome and position.",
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
