"""The flags that `fit`, `assoc` and `pairs` share, and the kind of command that they are."""

import os
import shlex
from importlib import import_module
from typing import Any, ClassVar

import click

from weald._cli.flags.engine import EngineFlags, open_engine
from weald._cli.flags.group import flag_group
from weald._cli.guesses import GIVE_FILE, advising, check_covar, check_fit_words

_LISTS = ("--covar-name", "--covar-categorical", "--condition", "--environment")
_SYNONYMS = {  # of PLINK, regenie, VariantSpark, ranger and scikit-learn
    "--out": "-o -of --output --output-file",
    "--pheno": "-ff --feature-file --phenofile --phenotype",
    "--pheno-name": "-fc --feature-column --trait --phenocol --dependent-variable-name",
    "--trees": "-rn --rf-n-trees --n-estimators --num-trees --ntree",
    "--mtry": "-rmt -rmtf --rf-mtry --rf-mtry-fraction --max-features",
    "--threads": "--num-threads --n-jobs",
    "--region": "-r --chr",
    "--pcs": "--pca",
}
_ADVICE = {
    **dict.fromkeys(
        ["--bfile", "--pfile", "--vcf", "--bcf", "--bed", "--bgen", "--input-file", "-if"], GIVE_FILE
    ),
    **{theirs: f"Did you mean {ours}?" for ours, names in _SYNONYMS.items() for theirs in names.split()},
}


class StudyCommand(click.Command):
    """It knows other programs' flags, takes lists of names as PLINK does, and shows its flags in sections."""

    _SECTIONS: ClassVar = {  # each starts at this flag
        "--out": "Start here",
        "--id-column": "The trait",
        "--covar": "Covariates and relatives",
        "--trees": "The forest",
        "--model": "Prediction",
        "--permutations": "Tests and loci",
        "--prune-r2": "Pairs and loci",
        "--figures": "More files",
        "--keep": "Samples and variants",
        "--minus-nine": "Text parsing",
        "--threads": "Running",
    }

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["weald", str(self.name), *args])
        check_fit_words(args)
        with advising(ctx, args, _ADVICE):
            return super().parse_args(ctx, _one_name_a_flag(args))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        title = ""
        for option in self.get_params(ctx):
            title = self._SECTIONS.get(option.opts[0], title)
            if title and (record := option.get_help_record(ctx)):
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)


def _one_name_a_flag(args: list[str]) -> list[str]:
    """Let `--covar-name age sex` list names, as in PLINK, up to the next flag or existing file."""
    words: list[str] = []
    for word in args:
        if len(words) > 1 and words[-2] in _LISTS and not word.startswith("-") and not os.path.isfile(word):
            words.append(words[-2])
        words.append(word)
    return words


def choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


def run_study(
    name: str, inputs: tuple[str, ...], out: str, where: EngineFlags, flags: dict[str, Any]
) -> None:
    """Call `run_NAME` of the module `weald._api.NAME`."""
    from weald._api.keywords import Keywords

    check_covar(flags.get("covar"))
    module = import_module(f"weald._api.{name}")
    flags |= {"threads": where.threads, "memory": where.memory, "partitions": where.partitions}
    keywords = Keywords(name, flags, module.KEYWORDS)
    with open_engine(where) as keywords.given["engine"]:
        getattr(module, f"run_{name}")(
            list(inputs), keywords, out, click.get_current_context().meta["command"]
        )


out_flag = click.option(
    "--out", required=True, metavar="PREFIX", help="The start of the output files' names."
)
first_flags = flag_group(
    out_flag,
    click.option("--pheno", metavar="FILE", help="The traits: CSV, TSV or PLINK-style, a row a sample."),
    click.option("--pheno-name", metavar="COLUMN", help="The trait's column in that file."),
)
trait_flags = flag_group(
    click.option("--id-column", metavar="COLUMN", help="The column of sample IDs, where it is in doubt."),
    click.option(
        "--task",
        type=choice("classification", "regression"),
        help="Default: classes for text or two distinct values, and otherwise regression.",
    ),
    click.option(
        "--coding", type=choice("12", "01"), help="12: 1 control, 2 case, 0 missing. 01: 0 control, 1 case."
    ),
    click.option("--case-label", metavar="TEXT", help="Which of two classes is the case."),
    click.option("--replicates", is_flag=True, help="A sample has several rows: use their mean."),
    click.option(
        "--environment",
        multiple=True,
        metavar="COLUMN...",
        help="A sample has several rows: fit these columns out, such as the trial, and then take the mean.",
    ),
    click.option(
        "--quantile-normalize", is_flag=True, help="Make a skewed measurement normal, by its ranks."
    ),
)
all_traits_flag = click.option(
    "--all-traits", is_flag=True, help="Study every column of --pheno. For some, give --pheno-name A,B."
)
covariate_flags = flag_group(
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
    click.option("--pcs", type=int, metavar="K", help="Adjust for K principal components of ancestry."),
    click.option("--condition", multiple=True, metavar="ID...", help="Adjust for these variants."),
    click.option(
        "--kinship",
        metavar="auto|none|FILE",
        help="Relatedness: from the genotypes, none, or as in GCTA's or PLINK's matrix. Default: auto.",
    ),
)
permutations_flag = click.option(
    "--permutations", type=int, metavar="N", help="Shuffled traits, for the family-wise p_genome."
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
    click.option("--genes", metavar="FILE", help="Name the genes at each locus, from GFF3, GTF or BED."),
)
figures_flag = click.option(
    "--figures", type=choice("svg", "pdf", "png"), help="Also write each figure into PREFIX.figures/."
)
sumstats_flag = click.option(
    "--sumstats", is_flag=True, help="Also write PREFIX.ssf.tsv.gz in GWAS-SSF, with a tabix index."
)
resume_flag = click.option("--resume", is_flag=True, help="Go on from the checkpoint of an interrupted run.")
