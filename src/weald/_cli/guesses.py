"""What was meant by a call that is wrong in one of the usual ways."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from weald._cli.other_programs import ANSWERS, GIVE_FILE, SYNONYMS
from weald._errors import InputError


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
        meanings = {
            spelt,
            f"-{spelt}",
            *(ours for ours, theirs in SYNONYMS.items() if spelt in theirs.split()),
        }
        if meant := _flags_among(meanings, context.command):
            context.fail(f"No such option {flag}. Did you mean {meant[0]}?")
        if answer := advice.get(spelt) or ANSWERS.get(spelt) or _of_other_commands(meanings, context):
            context.fail(f"No such option {flag}. {answer}")
        raise


def _flags_among(names: set[str], command: click.Command | None) -> list[str]:
    return [name for option in (command.params if command else ()) for name in option.opts if name in names]


def _of_other_commands(names: set[str], context: click.Context) -> str | None:
    if not isinstance(group := context.find_root().command, click.Group):
        return None
    found = {
        name: _flags_among(names, group.get_command(context, name)) for name in group.list_commands(context)
    }
    if not (having := [name for name, flags in found.items() if flags]):
        return None
    return f"{found[having[0]][0]} is not for {context.command.name}, but for {', '.join(having)}."


def check_words(args: list[str]) -> None:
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


def check_model(command: str, model: str, inputs: tuple[str, ...]) -> None:
    if not os.path.exists(model) and os.path.isfile(f"{model}.model"):
        raise InputError(f"{model}: no such file. Did you mean {model}.model?")
    if not model.endswith(".model") and inputs and inputs[-1].endswith(".model"):
        raise InputError(f"The model comes first: weald {command} {inputs[-1]} {model} ...")
    if inputs and inputs[0].endswith(".model"):
        raise InputError(f"{inputs[0]} is a second model. Run weald {command} once for each.")
