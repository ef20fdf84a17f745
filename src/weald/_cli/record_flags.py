"""The flags that `view` and `convert` share."""

from collections.abc import Callable
from typing import Any

import click

_FORMATS = ["vcf", "sam", "fasta", "fastq", "bed", "bedgraph", "gff", "example"]
_OPTIONS = [
    click.option(
        "--header", metavar="FILE", help="Take the header from this file, for records that have none."
    ),
    click.option("--reference", "ref_path", metavar="FASTA", help="The reference, for CRAM."),
    click.option(
        "--format",
        type=click.Choice(_FORMATS, case_sensitive=False),
        help="What the input holds, if it cannot be told. vcf covers BCF, and sam covers BAM and CRAM.",
    ),
    click.option(
        "--num-fields", type=int, default=0, metavar="N", help="Read only the first N columns of BED."
    ),
]


def record_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
