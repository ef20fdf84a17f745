"""`weald demo`: a whole study on a cohort made up on the spot."""

import csv
import shlex
from pathlib import Path
from statistics import correlation
from typing import TYPE_CHECKING

import click

from weald._earlier import staged_beside
from weald._errors import InputError

if TYPE_CHECKING:
    from weald._genetics.simulate import SimulatedCohort

_TRAIT = ["--pheno-name", "height", "--pcs", "2"]
_FOREST = ["--trees", "200", "--max-depth", "8", "--permutations", "20"]
_HELD_BACK, _SHOWN = 50, 3
_PROXY = 0.8  # the r² at which a lead variant stands for a planted one
_LEVEL = 0.05


@click.command("demo", short_help="Run a whole study on a simulated cohort.")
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
    """Simulate a small cohort, find what was planted in it, and predict new people.

    \b
    Example:
      weald demo --out /tmp/weald-demo
    """
    from weald._cli import fit, pairs, predict
    from weald._cli.warming import warming
    from weald._genetics.simulate import simulate

    def run(step: click.Command, *words: object) -> None:
        argv = list(map(str, words))
        click.echo(f"\n$ weald {step.name} {shlex.join(argv)}", err=True)
        with step.make_context(step.name, argv, parent=context.parent) as running:
            step.invoke(running)

    cohort = simulate()
    _write(cohort, out)
    click.echo(
        f"Simulated {len(cohort.samples):,} people from three populations, and {len(cohort.variants):,}"
        f" variants. {len(cohort.planted)} variants affect height alone, and two more only as a pair.",
        err=True,
    )
    folder = out.absolute() if str(out).startswith("-") else out
    vcf, new, prefix = folder / "demo.vcf", folder / "held_back.txt", folder / "height"
    study = [vcf, "--pheno", folder / "demo.csv", *_TRAIT]
    context.with_resource(warming())
    run(fit.command, *study, "--remove", new, *_FOREST, "--out", prefix)
    run(pairs.command, *study, "--out", folder / "interactions")
    run(predict.command, f"{prefix}.model", vcf, "--keep", new, "--out", folder / "held_back")
    for lines in (
        verdict(cohort, _rows(folder / "height.loci.tsv")),
        pair_verdict(cohort, _rows(folder / "interactions.pairs.tsv")),
        _predictions(cohort, _rows(folder / "held_back.predictions.tsv")),
    ):
        click.echo("\n".join(["", *lines]))
    click.echo(f"\nThe pairs' report is {folder / 'interactions.html'}")
    click.echo(f"Open the main report in a browser: {prefix}.html")


def _rows(path: Path) -> list[dict[str, str]]:
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _write(cohort: "SimulatedCohort", out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot make that folder ({error.strerror}). Change --out.") from None
    with staged_beside(out / "demo") as place:
        cohort.write_vcf(place("demo.vcf"))
        cohort.write_traits(place("demo.csv"))
        place("held_back.txt").write_text("\n".join([*cohort.samples[-_HELD_BACK:], ""]), "utf-8")


def verdict(cohort: "SimulatedCohort", loci: list[dict[str, str]]) -> list[str]:
    """Set each planted variant beside the best locus that it, or a close proxy, leads."""
    names = cohort.variants
    rows = {name: row for row, name in enumerate(names)}
    significant = {rank for rank, locus in enumerate(loci, 1) if float(locus["p_genome"]) <= _LEVEL}
    layout = "{:<10}{:<12}{:<7}{:<10}{:<6}{:<15}{}"
    heads = "planted", "position", "locus", "lead", "r2", "family-wise p", "cm for each ALT allele"
    lines, ranks = [layout.format(*heads)], set()
    for planted in cohort.planted:
        cells = ["none", "", "", "", ""]
        for rank, locus in enumerate(loci, 1):
            if (r2 := cohort.linkage(planted, rows[locus["variant"]])) >= _PROXY:
                cells = [str(rank), locus["variant"], f"{r2:.2f}", f"{float(locus['p_genome']):.3f}"]
                cells.append(f"{float(locus['beta']):+.1f}" if "beta" in locus else "")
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


def pair_verdict(cohort: "SimulatedCohort", pairs: list[dict[str, str]]) -> list[str]:
    """Set the planted pair beside the significant pair, if any, that it or close proxies lead."""
    names = cohort.variants
    planted = " with ".join(names[row] for row in cohort.pair)
    significant = [pair for pair in pairs if pair["p_genome"] != "NA" and float(pair["p_genome"]) <= _LEVEL]
    for rank, pair in enumerate(significant, 1):
        leads = pair["variant_a"], pair["variant_b"]
        if min(map(cohort.linkage, cohort.pair, map(names.index, leads))) >= _PROXY:
            return [
                f"Found the planted pair, {planted}: pair {rank} is {' with '.join(leads)}, at a "
                f"family-wise p of {float(pair['p_genome']):.1g}. "
                f"Other pairs at {_LEVEL} or less: {len(significant) - 1}."
            ]
    return [f"The planted pair, {planted}, was not found."]


def _predictions(cohort: "SimulatedCohort", rows: list[dict[str, str]]) -> list[str]:
    heights = dict(zip(cohort.samples, cohort.height.tolist(), strict=True))
    observed, predicted = [heights[row["sample"]] for row in rows], [float(row["predicted"]) for row in rows]
    layout = "{:<10}{:<8}{}"
    lines = [layout.format("held back", "height", "predicted")]
    for row, height, guess in zip(rows[:_SHOWN], observed, predicted, strict=False):
        lines.append(layout.format(row["sample"], f"{height:.1f}", f"{guess:.1f}"))
    r = correlation(observed, predicted)
    return [
        *lines,
        "",
        f"For the {len(rows)} people held back, predicted and true height correlate at {r:.2f}.",
    ]
