"""Breeding values and crosses on real cohorts: hidden plots, peers, reliabilities and simulated progeny.

python validation/breeding.py plots|peers|reliabilities|crosses [COHORTS]

`peers` needs $RSCRIPT, or an Rscript on the path, with rrBLUP and BGLR.
"""

import csv
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import weald

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from breeders import column, component, gametes, progeny, single_step, tabular  # noqa: E402
from relatives import centred, kinship  # noqa: E402

DATA = Path(sys.argv[2]) if len(sys.argv) > 2 else HERE.parents[1] / "shared/data/cohorts"
TRIALS = ("maize_drops/maize", "wheat_599/wheat")


def rows_of(name: str) -> list[dict[str, str]]:
    with open(DATA / name, newline="") as file:
        return list(csv.DictReader(file))


def trial(cohort: str) -> tuple[weald.Genotypes, np.ndarray, np.ndarray]:
    """Genotypes, yields [lines, environments], and five folds of those cells."""
    genotypes = weald.read_genotypes(DATA / f"{cohort}.bed")
    if cohort.startswith("maize"):
        cells = {
            (row["Variety_ID"], row["Experiment"]): row["grain.yield"]
            for row in rows_of("maize_drops/trials.csv")
        }
    else:
        cells = {
            (row["sample"], name): row[name]
            for row in rows_of("wheat_599/pheno.csv")
            for name in row
            if "yield" in name
        }
    places = sorted({place for _, place in cells})
    y = np.array([[float(cells[line, place]) for place in places] for line in genotypes.samples.ids])
    return genotypes, y, np.random.default_rng(1).permutation(y.size).reshape(y.shape) % 5


def fitted(genotypes: weald.Genotypes, y: np.ndarray, **options: object) -> object:
    """`y` is [lines, environments], with NaN where there is no plot."""
    line, place = np.nonzero(~np.isnan(y))
    sheet = {"sample": np.array(genotypes.samples.ids)[line], "site": place, "y": y[line, place]}
    return weald.blup(genotypes, pheno=sheet, pheno_name="y", environment="site", threads=1, **options)


def by_environment(result: object, count: int, name: str = "value") -> np.ndarray:
    return np.column_stack([column(result, name, "y", str(at)) for at in range(count)])


def accuracy(predicted: np.ndarray, y: np.ndarray, hidden: np.ndarray) -> float:
    return float(np.mean([r(predicted[own, at], y[own, at]) for at, own in enumerate(hidden.T)]))


def r(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1])


def in_r(peer: str, iterations: int = 0, **arrays: np.ndarray) -> tuple[np.ndarray, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.savetxt(f"{folder}/p.{name}.csv", array, "%.10g", ",")
        words = [
            os.environ.get("RSCRIPT", "Rscript"),
            HERE / "run_breeding.R",
            f"{folder}/p",
            peer,
            str(iterations),
        ]
        printed = subprocess.run(words, check=True, capture_output=True, text=True).stdout
        return np.loadtxt(f"{folder}/p.values.csv", delimiter=","), [
            *map(float, printed.splitlines()[-1].split())
        ]


def plots() -> None:
    for cohort in TRIALS:
        genotypes, y, folds = trial(cohort)
        each = [
            accuracy(by_environment(fitted(genotypes, np.where(hidden, np.nan, y)), y.shape[1]), y, hidden)
            for hidden in (folds == fold for fold in range(5))
        ]
        print(f"{cohort}: r {np.mean(each):.3f}", np.round(each, 3))


def pigs() -> tuple[weald.Genotypes, list[str], np.ndarray]:
    """Every second animal's genotypes, everyone in an order of descent, and their single step's matrix."""
    parents = {row["id"]: (row["father"], row["mother"]) for row in rows_of("pig_msu/pedigree.csv")}

    def depth(name: str) -> int:
        return 1 + max(map(depth, parents[name])) if name in parents else 0

    names, genotypes = sorted(parents, key=depth), weald.read_genotypes(DATA / "pig_msu/pig.bed")[::2]
    matrix = tabular(
        [[names.index(own) if own in parents else -1 for own in parents[name]] for name in names]
    )
    return (
        genotypes,
        names,
        single_step(matrix, kinship(centred(genotypes)), [*map(names.index, genotypes.samples.ids)]),
    )


def peers() -> None:
    wheat, y, _ = trial(TRIALS[1])
    half, names, matrix = pigs()
    drip = {row["id"]: float(row["driploss"]) for row in rows_of("pig_msu/pheno.csv")}
    cases = {
        "wheat": (wheat, None, wheat.samples.ids, kinship(centred(wheat)), y[:, 0]),
        "pigs": (
            half,
            DATA / "pig_msu/pedigree.csv",
            names,
            matrix,
            np.array([drip.get(own, np.nan) for own in names]),
        ),
    }
    for name, (genotypes, pedigree, ids, k, trait) in cases.items():
        result = weald.blup(genotypes, pedigree=pedigree, pheno={"sample": ids, "y": trait}, threads=1)
        order = [*map(column(result, "sample").tolist().index, ids)]
        values, errors = (column(result, own)[order] for own in ("value", "se"))
        print(
            name,
            "variances:",
            [round(component(result, f"{own}_variance"), 4) for own in ("genetic", "residual")],
        )
        for peer in ("rrblup", "bglr"):
            theirs, figures = in_r(peer, 10_000, y=trait, k=k, x=np.ones(len(k)))
            print(
                f"  {peer}: variances {np.round(figures[1:], 4)}; values r {r(values, theirs[:, 0]):.6f}; ",
                end="",
            )
            print(f"ratio of errors {np.mean(errors / theirs[:, 1]):.4f}")


def reliabilities(seeds: int = 20) -> None:
    """Traits come from 300 markers, or for pigs from the matrix. A third have no record."""
    half, names, matrix = pigs()
    for cohort in ("wheat_599/wheat", "pine_926/pine", "maize_drops/maize", "pigs"):
        genotypes = half if cohort == "pigs" else weald.read_genotypes(DATA / f"{cohort}.bed")
        genotypes = genotypes[:600, :: max(genotypes.shape[1] // 5000, 1)] if cohort != "pigs" else half
        calls, ids = centred(genotypes), np.array(names if cohort == "pigs" else genotypes.samples.ids)
        for design in ["one plot", "1 to 6 plots", "4 environments"][: 1 if cohort == "pigs" else 3]:
            found = []
            for rng in map(np.random.default_rng, range(seeds * (5 if len(ids) < 300 else 1))):
                effects = rng.normal(size=(calls.shape[1], 5)) * (
                    rng.random((calls.shape[1], 1)) < 300 / calls.shape[1]
                )
                true = calls @ effects / (calls @ effects).std()
                true = (
                    np.linalg.cholesky(matrix) @ rng.normal(size=(len(ids), 5)) if cohort == "pigs" else true
                )
                known = np.flatnonzero(rng.random(len(ids)) < 2 / 3)
                if design == "4 environments":
                    true, y = 0.8 * true[:, :1] + 0.6 * true[:, 1:], np.full((len(ids), 4), np.nan)
                    y[known] = true[known] + np.where(
                        rng.random((len(known), 4)) < 0.7, rng.normal(size=(len(known), 4)), np.nan
                    )
                    result, true = fitted(genotypes, y), true.mean(axis=1)
                else:
                    rows, true = (
                        known.repeat(rng.integers(1, 2 if design == "one plot" else 7, len(known))),
                        true[:, 0],
                    )
                    sheet = {"sample": ids[rows], "y": true[rows] + 1.2 * rng.normal(size=len(rows))}
                    pedigree = DATA / "pig_msu/pedigree.csv" if cohort == "pigs" else None
                    result = weald.blup(genotypes, pedigree=pedigree, pheno=sheet, replicates=True, threads=1)
                order = [*map(column(result, "sample").tolist().index, ids)]
                values, stated, records = (
                    column(result, own)[order] for own in ("value", "reliability", "records")
                )
                found.append(
                    [
                        (stated[own].mean(), r(values[own], true[own]) ** 2)
                        for own in (records > 0, records == 0)
                    ]
                )
            (a, b), (c, d) = np.mean(found, axis=0)
            print(
                f"{cohort}, {design}: with records {a:.3f} for r2 {b:.3f}; without {c:.3f} for {d:.3f}",
                flush=True,
            )


def crosses() -> None:
    """Maize inbreds are the parents of doubled haploids, and the founders of an outbred population."""
    rng, whole = np.random.default_rng(1), weald.read_genotypes(DATA / "maize_drops/maize.bed")[:, ::8]
    sites, lines = whole.variants, (whole.to_numpy() > 1).astype(np.uint8)
    chromosomes, bases = np.array(sites["chrom"], int), sites["pos"].to_numpy()
    place = (
        chromosomes,
        bases
        / 1e6
        * np.array([min(250e6 / bases[chromosomes == own].max(), 1) for own in range(1, 11)])[
            chromosomes - 1
        ],
    )
    herd = lines[rng.choice(len(lines), (20, 2), replace=False)]
    for _ in range(3):
        herd = np.stack(
            [gametes(herd[rng.integers(0, min(len(herd), 30), 300)], *place, 300, rng) for _ in "ab"], 1
        )
    effects = rng.normal(size=len(bases)) * (rng.random(len(bases)) < 0.04)
    for name, haplotypes, kind in (
        ("inbreds", np.stack([lines] * 2, 1), "dh"),
        ("phased", herd, "f1"),
        ("phased", herd, "dh"),
        ("unphased", herd, "f1"),
        ("unphased", herd, "dh"),
    ):
        true, ids = haplotypes.sum(axis=1) @ effects, [f"S{at}" for at in range(len(haplotypes))]
        genotypes = weald.Genotypes.from_codes(haplotypes.sum(axis=1).T, variants=sites)
        model = weald.blup(
            genotypes, pheno={"sample": ids, "y": true + rng.normal(0, true.std(), len(true))}
        ).model
        with tempfile.TemporaryDirectory() as folder:
            with open(path := f"{folder}/c.vcf", "w") as file:
                print(
                    "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT",
                    *ids,
                    sep="\t",
                    file=file,
                )
                for site, own in zip(sites.to_pylist(), haplotypes.transpose(2, 0, 1).tolist(), strict=True):
                    print(
                        *site.values(),
                        ".",
                        ".",
                        ".",
                        "GT",
                        *(f"{a}|{b}" for a, b in own),
                        sep="\t",
                        file=file,
                    )
            table = weald.crosses(model, path if name == "phased" else genotypes, progeny=kind).crosses
        table, found = table.take(rng.choice(len(table), 40, replace=False)), []
        marker_effects = model._data.ensemble.members[0].effects
        for row in table.to_pylist():
            calls = progeny(
                *haplotypes[[ids.index(row[own]) for own in ("parent_a", "parent_b")]],
                kind,
                *place,
                2000,
                rng,
            )
            values = (calls[:, marker_effects.variants] - marker_effects.means) @ marker_effects.effects
            found.append((values.mean(), values.std()))
        for figure, seen in zip(("mean", "sd"), np.transpose(found), strict=True):
            said = table[figure].to_numpy()
            ratio = f", ratio {seen.mean() / said.mean():.2f}" * (figure == "sd")
            print(
                f"{name}, {kind}, {figure}: r {r(said, seen):.3f}, slope "
                f"{np.polyfit(said, seen, 1)[0]:.2f}{ratio}",
                flush=True,
            )


if __name__ == "__main__":
    logging.getLogger("weald").setLevel(logging.ERROR)
    {each.__name__: each for each in (plots, peers, reliabilities, crosses)}[sys.argv[1]]()
