"""`weald convert`."""

from typing import Any

import click

from weald._cli.flags.records import record_flags
from weald._log import log

_COMPRESSIONS = {"gzip": "GZIP", "zlib": "ZLIB", "none": ""}


@click.command("convert", short_help="Convert between a genomics file and TFRecords.")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option(
    "--compression",
    type=click.Choice(list(_COMPRESSIONS), case_sensitive=False),
    help="For TFRecord output. Default: gzip if the name has .gz in it.",
)
@record_flags
def command(source: str, target: str, compression: str | None, **options: Any) -> None:
    """Convert between a genomics file and TFRecords. The name of OUT picks its format.

    TFRecords have no header, so it is kept beside them in OUT.header.json. NAME@N stands for N shards.

    \b
    Examples:
      weald convert calls.vcf.gz calls@4.tfrecord.gz
      weald convert calls@4.tfrecord.gz back.bcf
      weald convert reads.tfrecord reads.bam --header original.bam
    """
    from weald.records._convert import convert

    count = convert(source, target, compression_type=_COMPRESSIONS.get(compression or ""), **options)
    log.info(f"Wrote {count:,} record{'' if count == 1 else 's'} to {target}")
