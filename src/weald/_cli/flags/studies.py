"""The flags that the studies share, and how their commands run."""

from importlib import import_module
from typing import Any

import click

from weald._cli.flags.engine import EngineFlags, engine_flags, open_engine
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.group import flag_group
from weald._cli.flags.tables import sheet_flags
from weald._cli.guesses import check_covar


def choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


def run(
    name: str, inputs: tuple[str, ...], out: str, where: EngineFlags, flags: dict[str, Any], *first: str
) -> None:
    """Call `run_NAME` of the module `weald._api.NAME`. A model comes `first`, before the inputs."""
    from weald._api.keywords import Keywords

    check_covar(flags.get("covar"))
    module = import_module(f"weald._api.{name}")
    flags |= {
        key: getattr(where, key) for key in ("threads", "memory", "partitions") if key in module.KEYWORDS
    }
    keywords = Keywords(name, flags, module.KEYWORDS)
    command = click.get_current_context().meta["command"]
    with open_engine(where) as keywords.given["engine"]:
        getattr(module, f"run_{name}")(*first, list(inputs), keywords, out, command)


out_flag = click.option(
    "--out", required=True, metavar="PREFIX", help="The start of the output files' names."
)
first_flags = flag_group(
    out_flag,
    click.option("--pheno", metavar="FILE", help="The traits: CSV, TSV, Excel or PLINK's text."),
    click.option("--pheno-name", metavar="COLUMN", help="The trait's column in that file."),
)
id_column_flag = click.option(
    "--id-column", metavar="COLUMN", help="The column of sample IDs, where it is in doubt."
)
column_flags = flag_group(
    id_column_flag,
    click.option(
        "--coding", type=choice("12", "01"), help="12: 1 control, 2 case, 0 missing. 01: 0 control, 1 case."
    ),
    click.option("--case-label", metavar="TEXT", help="Which of two classes is the case, or the event."),
    click.option("--replicates", is_flag=True, help="A sample has several rows: use their mean."),
    click.option(
        "--environment",
        multiple=True,
        metavar="COLUMN...",
        help="A sample has several rows: fit these columns out, such as the trial, and then take the mean.",
    ),
)
trait_flags = flag_group(
    column_flags,
    click.option(
        "--task",
        type=choice("classification", "regression"),
        help="Default: classes for text or two distinct values, and otherwise regression.",
    ),
    click.option(
        "--quantile-normalize", is_flag=True, help="Make a skewed measurement normal, by its ranks."
    ),
)
time_flag = click.option(
    "--time",
    metavar="COLUMN",
    help="Time to an event. The trait says whether it happened. Among several traits, name each event's own: "
    "died=years,stroke=days.",
)
all_traits_flag = click.option(
    "--all-traits", is_flag=True, help="Study every column of --pheno. For only some, give --pheno-name A,B."
)
null_flag = click.option(
    "--null", metavar="FOLDER", help="The traits as `weald null` fitted them, in place of --pheno."
)
covar_flags = flag_group(
    click.option("--covar", metavar="FILE", help="Adjust for the covariates in this file."),
    click.option(
        "--covar-name",
        multiple=True,
        metavar="COLUMN...",
        help="The covariates, from --covar or else --pheno. Default: every column of --covar.",
    ),
    click.option(
        "--covar-categorical",
        multiple=True,
        metavar="COLUMN...",
        help="Covariates whose numbers are categories.",
    ),
)
covariate_flags = flag_group(
    covar_flags,
    click.option("--pcs", type=int, metavar="K", help="Adjust for K principal components of ancestry."),
    click.option("--condition", multiple=True, metavar="ID...", help="Adjust for these variants."),
    click.option(
        "--kinship",
        metavar="auto|none|FILE",
        help="Relatedness: from the genotypes, none, or from other genotypes or a matrix. Default: auto.",
    ),
)
permutations_flag = click.option(
    "--permutations", type=int, metavar="N", help="Shuffled traits, for the family-wise p_genome."
)
genes_flag = click.option(
    "--genes", metavar="FILE", help="Name the genes at each locus, from GFF3, GTF or BED."
)
locus_flags = flag_group(
    click.option(
        "--locus-kb", type=float, metavar="N", help="A locus reaches this far from its lead. Default: 500."
    ),
    click.option(
        "--locus-r2",
        type=float,
        metavar="X",
        help="It takes the variants linked above this r2. Default: 0.1.",
    ),
    genes_flag,
)
coverage_flag = click.option(
    "--coverage",
    type=float,
    metavar="X",
    help="The chance that a credible set holds its cause. Default: 0.95.",
)
figures_flag = click.option(
    "--figures", type=choice("svg", "pdf", "png"), help="Also write each figure into PREFIX.figures/."
)
sumstats_flags = flag_group(
    click.option(
        "--sumstats",
        is_flag=True,
        help="Also write PREFIX.ssf.tsv.gz for the GWAS Catalog, with its metadata.",
    ),
    click.option(
        "--assembly",
        metavar="NAME",
        help="For that metadata, such as GRCh38. Default: as a VCF's header says.",
    ),
)
resume_flag = click.option("--resume", is_flag=True, help="Go on from the checkpoint of an interrupted run.")
last_flags = flag_group(filter_flags, genotype_flags, sheet_flags, resume_flag, engine_flags)
