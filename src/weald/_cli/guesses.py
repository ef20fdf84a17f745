"""What was meant by a call that is wrong in one of the usual ways."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from weald._errors import InputError

_GIVE_FILE = "Give the genotype file itself, with no flag, as in: weald fit cohort.bed ..."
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
_INPUT_FLAGS = ("--bfile", "--pfile", "--vcf", "--bcf", "--bed", "--bgen", "--input-file", "-if")


@contextmanager
def advising(context: click.Context, args: list[str], advice: Mapping[str, str]) -> Iterator[None]:
    """Answer another program's flag with its `advice`. Letter case, dots and underscores do not count."""
    try:
        yield
    except click.NoSuchOption as error:
        flag = error.option_name
        if not flag.startswith("--"):  # click reports only the first letter of -rn
            flag = next((word for word in args if word.startswith(flag)), flag)
        spelt = flag.lower().replace("_", "-").replace(".", "-")
        own = [name for option in context.command.params for name in option.opts]
        if meant := [name for name in own if spelt in (name, name[1:], *_SYNONYMS.get(name, "").split())]:
            context.fail(f"No such option {flag}. Did you mean {meant[0]}?")
        if spelt in advice or spelt in _INPUT_FLAGS:
            context.fail(f"No such option {flag}. {advice.get(spelt, _GIVE_FILE)}")
        raise


def check_words(args: list[str]) -> None:
    """Refuse a file after --geno, and a second trait, which would be taken for a file."""
    for flag, value, following in zip(args, args[1:], [*args[2:], "-"], strict=False):
        if flag == "--geno" and os.path.isfile(value):
            raise InputError(f"--geno is PLINK's limit on missing calls, and takes a number. {_GIVE_FILE}")
        if flag == "--pheno-name" and following.isidentifier() and not _starts_a_file_name(following):
            raise InputError(
                f"{following}: no such file. If it is a second trait, join them with a comma, as in "
                f"--pheno-name {value},{following}. Put quotes around a name with spaces."
            )


def _starts_a_file_name(word: str) -> bool:
    return any(os.path.exists(word + suffix) for suffix in ("", ".bed", ".pgen", ".partial"))


def check_covar(path: str | None) -> None:
    """A bare word that is no file is most likely a column."""
    if path and path.replace(",", "").isidentifier() and not os.path.exists(path):
        raise InputError(f"--covar {path}: no such file. For columns of --pheno, use --covar-name {path}.")
