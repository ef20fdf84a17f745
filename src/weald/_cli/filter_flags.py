"""PLINK 2's flags for leaving out samples and variants."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _share(name: str, bare: float, text: str) -> Any:
    described = f"{text} Alone, the flag means {bare}."
    return click.option(name, type=float, is_flag=False, flag_value=bare, metavar="[X]", help=described)


_OPTIONS = (
    click.option("--keep", metavar="FILE", help="Use only these samples."),
    click.option("--remove", metavar="FILE", help="Leave these samples out."),
    click.option("--extract", metavar="FILE", help="Use only the variants with these IDs."),
    click.option("--exclude", metavar="FILE", help="Leave out the variants with these IDs."),
    _share("--maf", 0.01, "Drop variants with a minor allele frequency below X."),
    click.option("--mac", type=int, metavar="N", help="Drop variants with fewer than N minor alleles."),
    _share("--geno", 0.1, "Drop variants with a share of missing calls above X."),
    _share("--mind", 0.1, "Drop samples with a share of missing calls above X."),
)


def filter_flags(command: _Command) -> _Command:
    """Add `keep`, `remove`, `extract`, `exclude`, `maf`, `mac`, `geno` and `mind`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
