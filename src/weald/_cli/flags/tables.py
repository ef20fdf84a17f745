"""The flags that say how a table is written, and what the cells of a file of traits mean."""

import click

from weald._cli.flags.group import flag_group

_SHEET = click.option("--sheet", metavar="NAME", help="The sheet to read, in a workbook that has several.")
_NA_VALUE = click.option(
    "--na-value",
    "na_values",
    multiple=True,
    metavar="TEXT",
    help="Text that means missing, besides NA and an empty cell. Can be repeated.",
)
matrix_flags = flag_group(_SHEET, _NA_VALUE)
"""For a command whose only tables are genotypes."""
table_flags = flag_group(
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option(
        "--delimiter", metavar="TEXT", help="What separates cells: any text, 'tab' or 'whitespace'."
    ),
    click.option("--decimal", metavar="MARK", help="The decimal mark, '.' or ','."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252."),
    click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the table."),
    matrix_flags,
)
sheet_flags = flag_group(
    click.option(
        "--minus-nine",
        type=click.Choice(["missing", "value"]),
        help="What -9 means among values like it. `value` also keeps codes such as -999.",
    ),
    click.option(
        "--label-case",
        type=click.Choice(["merge", "keep"]),
        help="What to do with labels that differ only in letter case.",
    ),
    table_flags,
)
