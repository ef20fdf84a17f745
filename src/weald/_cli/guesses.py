"""What was meant by a call that is wrong in one of the usual ways."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from weald._errors import InputError

GIVE_FILE = "Give the genotype file itself, with no flag, as in: weald fit cohort.bed ..."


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
        if meant := [name for name in own if name in (spelt, f"-{spelt}")]:
            context.fail(f"No such option {flag}. Did you mean {meant[0]}?")
        if spelt in advice:
            context.fail(f"No such option {flag}. {advice[spelt]}")
        raise


def check_fit_words(args: list[str]) -> None:
    """Refuse a file after --geno, and a second trait, which would be taken for a file."""
    for flag, value, following in zip(args, args[1:], [*args[2:], "-"], strict=False):
        if flag == "--geno" and os.path.isfile(value):
            raise InputError(f"--geno is PLINK's limit on missing calls, and takes a number. {GIVE_FILE}")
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
