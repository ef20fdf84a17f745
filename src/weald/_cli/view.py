"""`weald view`."""

import sys
from typing import Any

import click

from weald._cli.flags.group import REGIONS
from weald._cli.flags.records import record_flags


@click.command("view", short_help="Print the records of a genomics file.")
@click.argument("path", metavar="FILE")
@click.option("--region", **REGIONS, help="Only records that overlap R: chr1, chr1:500-900, or a list.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with 0-based positions.")
@click.option("--with-header", is_flag=True, help="Print the header first.")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="Stop after N records.")
@record_flags
def command(path: str, **options: Any) -> None:
    """Print the records of VCF, BCF, SAM, BAM, CRAM, FASTA, FASTQ, BED, bedGraph, GFF3 or TFRecords.

    \b
    Examples:
      weald view calls.vcf.gz --region chr1:10,000-20,000
      weald view reads@4.tfrecord.gz --json --limit 3
    """
    from weald.records._view import view

    try:
        sys.stdout.writelines(view(path, **options))
    finally:
        sys.stdout.flush()
