"""`weald demo`: a whole study on a cohort made up on the spot."""

import csv
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from weald._errors import InputError
from weald._files import staged

if TYPE_CHECKING:
    from weald._genetics.simulate import SimulatedCohort

_FLAGS = [
    "--pheno-name",
    "height",
    "--pcs",
    "2",
    "--trees",
    "200",
    "--max-depth",
    "8",
    "--permutations",
    "20",
]
_PROXY = 0.8  # the r² at which a lead variant stands for a planted one
_LEVEL = 0.05


@click.command("demo")
@click.option(
    "--out",
    default="weald-demo",
    show_default=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the cohort and the results.",
)
@click.pass_context
def command(context: click.Context, out: Path) -> None:
    """Simulate a small cohort, fit it, and show that the planted variants were found.

    \b
    Example:
      weald demo --out /tmp/weald-demo
    """
    from weald._cli import fit
    from weald._genetics.simulate import simulate

    cohort = simulate()
    _write(cohort, out)
    click.echo(
        f"Simulated {len(cohort.samples):,} people from three populations, and {len(cohort.variants):,}"
        f" variants, of which {len(cohort.planted)} affect height.",
        err=True,
    )
    folder = out.absolute() if str(out).startswith("-") else out
    prefix = folder / "height"
    argv = [f"{folder / 'demo.vcf'}", "--pheno", f"{folder / 'demo.csv'}", *_FLAGS, "--out", f"{prefix}"]
    click.echo(f"\n$ weald fit {shlex.join(argv)}", err=True)
    with fit.command.make_context("fit", argv, parent=context.parent) as fitting:
        fit.command.invoke(fitting)
    with open(f"{prefix}.loci.tsv", encoding="utf-8", newline="") as file:
        click.echo("\n".join(["", *verdict(cohort, list(csv.DictReader(file, delimiter="\t")))]))
    click.echo(f"Open the report in a browser: {prefix}.html")


def _write(cohort: "SimulatedCohort", out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot make that folder ({error.strerror}). Change --out.") from None
    with staged(out) as place:
        cohort.write_vcf(place("demo.vcf"))
        cohort.write_traits(place("demo.csv"))


def verdict(cohort: "SimulatedCohort", loci: list[dict[str, str]]) -> list[str]:
    """Set each planted variant beside the best locus that it, or a close proxy, leads."""
    names = cohort.variants
    rows = {name: row for row, name in enumerate(names)}
    significant = {rank for rank, locus in enumerate(loci, 1) if float(locus["p_genome"]) <= _LEVEL}
    layout = "{:<10}{:<12}{:<7}{:<10}{:<6}{}"
    lines, ranks = [layout.format("planted", "position", "locus", "lead", "r2", "family-wise p")], set()
    for planted in cohort.planted:
        cells = ["none", "", "", ""]
        for rank, locus in enumerate(loci, 1):
            if (r2 := cohort.linkage(planted, rows[locus["variant"]])) >= _PROXY:
                cells = [str(rank), locus["variant"], f"{r2:.2f}", f"{float(locus['p_genome']):.3f}"]
                ranks.add(rank)
                break
        place = f"{cohort.chrom[planted]}:{cohort.pos[planted]}"
        lines.append(layout.format(names[planted], place, *cells).rstrip())
    return [
        *lines,
        "",
        f"Found {len(ranks & significant)} of the {len(cohort.planted)} planted variants at a family-wise p"
        f" of {_LEVEL} or less. Other loci at that level: {len(significant - ranks)}.",
    ]
