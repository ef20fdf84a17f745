"""The flags that say how genotypes are read."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

_OPTIONS = (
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


def genotype_flags(command: _Command) -> _Command:
    """Add `region`, `dosages`, `bgen_sample` and `bgen_ref`, the keywords of `read_genotypes`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
