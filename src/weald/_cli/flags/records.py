"""The flags that `view` and `convert` share."""

import click

from weald._cli.flags.group import flag_group

_FORMATS = ["vcf", "sam", "fasta", "fastq", "bed", "bedgraph", "gff", "example"]
record_flags = flag_group(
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
)
