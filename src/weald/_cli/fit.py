"""`weald fit`."""

import os
import shlex
from typing import Any

import click

from weald._cli.flags.engine import EngineFlags, engine_flags, open_engine
from weald._cli.flags.genotypes import filter_flags, genotype_flags
from weald._cli.flags.tables import sheet_flags
from weald._cli.guesses import GIVE_FILE, advising, check_covar, check_fit_words

_LISTS = ("--covar-name", "--covar-categorical")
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
_SECTIONS = {  # each starts at this flag
    "--out": "Output and trait",
    "--trees": "The forest",
    "--importance": "Importance and adjustment",
    "--keep": "Samples and variants",
    "--minus-nine": "Text parsing",
    "--threads": "Running",
}


class _Fit(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["weald", "fit", *args])
        check_fit_words(args)
        with advising(ctx, args, _ADVICE):
            return super().parse_args(ctx, _one_name_a_flag(args))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        title = ""
        for option in self.get_params(ctx):
            title = _SECTIONS.get(option.opts[0], title)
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


def _choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


@click.command("fit", cls=_Fit, short_help="Grow a forest and rank the variants, or a table's columns.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...|TABLE")
@click.option("--out", required=True, metavar="PREFIX", help="The start of the output files' names.")
@click.option("--pheno", metavar="FILE", help="The traits: CSV, TSV or PLINK-style, a row a sample.")
@click.option("--pheno-name", metavar="COLUMN", help="The trait's column in that file.")
@click.option("--label", metavar="COLUMN", help="For a table: the column to predict.")
@click.option("--descriptor", metavar="TEXT", help='For a table: the columns\' roles, as in "I 2 N C L".')
@click.option("--id-column", metavar="COLUMN", help="The column of sample IDs, where it is in doubt.")
@click.option(
    "--task",
    type=_choice("classification", "regression"),
    help="Default: classes for text or two distinct values, and otherwise regression.",
)
@click.option(
    "--coding", type=_choice("12", "01"), help="12: 1 control, 2 case, 0 missing. 01: 0 control, 1 case."
)
@click.option("--case-label", metavar="TEXT", help="Which of two classes is the case.")
@click.option("--trees", type=int, metavar="N", help="Trees in the forest. Default: 1000.")
@click.option(
    "--mtry",
    metavar="X",
    help="Candidates for a split: a count, a fraction such as 0.1, or sqrt. "
    "Default: 0.1 for genotypes; for a table sqrt, or a third in regression.",
)
@click.option("--max-depth", type=int, metavar="N", help="Default: 0, which is unlimited.")
@click.option(
    "--min-node-size",
    type=int,
    metavar="N",
    help="A node with N samples or fewer is not split. Default: 1, or 5 in regression.",
)
@click.option("--criterion", type=_choice("gini", "entropy"), help="For classes. Default: gini.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same forest. Default: 1.")
@click.option("--balance", is_flag=True, help="Give each tree as many samples of a rare class as of others.")
@click.option(
    "--families",
    metavar="COLUMN",
    help="Resample whole families, as named in this column of --pheno. FID takes them from a PLINK set.",
)
@click.option(
    "--importance",
    type=_choice("impurity", "corrected", "permutation"),
    help="Default: corrected for genotypes, which gives p and q, and impurity for a table.",
)
@click.option("--permutations", type=int, metavar="N", help="Refits on a shuffled trait, for p_genome.")
@click.option("--genes", metavar="FILE", help="Name the genes at each locus, from GFF3, GTF or BED.")
@click.option("--covar", metavar="FILE", help="Adjust for the covariates in this file.")
@click.option(
    "--covar-name",
    multiple=True,
    metavar="COLUMN...",
    help="The covariates, from --covar or else --pheno. Default: every column of --covar.",
)
@click.option(
    "--covar-categorical", multiple=True, metavar="COLUMN...", help="Covariates whose numbers are categories."
)
@click.option("--pcs", type=int, metavar="K", help="Adjust for K principal components of ancestry.")
@filter_flags
@genotype_flags
@sheet_flags
@engine_flags
@click.option(
    "--partition-by",
    type=_choice("trees", "variants", "samples"),
    help="Default: trees or variants, by the data's size. samples is an approximation for tall tables.",
)
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of an interrupted run.")
def command(inputs: tuple[str, ...], out: str, where: EngineFlags, **flags: Any) -> None:
    """Grow a random forest for a trait, rank the variants by importance, and gather them into loci.

    GENOTYPES are VCF, BCF, PLINK (.bed or .pgen), BGEN or TFRecord files with the same samples, or a
    store from `weald import`. With --label or --descriptor the input is a table.

    Writes PREFIX.html (the report), .importance.tsv, .loci.tsv, .oob.tsv, .summary.json, .model and .log.

    \b
    Examples:
      weald fit cohort.vcf.gz --pheno traits.csv --pheno-name height --out height
      weald fit chr*.vcf.gz --pheno traits.csv --pheno-name case \\
          --covar-name age sex --pcs 4 --permutations 100 --out case
      weald fit tumours.csv --label subtype --out subtype
    """
    from weald._api.fit import KEYWORDS, run_fit
    from weald._api.keywords import Keywords

    check_covar(flags["covar"])
    flags |= {"threads": where.threads, "memory": where.memory, "partitions": where.partitions}
    keywords = Keywords("fit", flags, KEYWORDS)
    with open_engine(where) as keywords.given["engine"]:
        run_fit(list(inputs), keywords, out, click.get_current_context().meta["command"])
