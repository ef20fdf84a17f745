"""The speed of `blup`, of `crosses` and of the default model, in processor seconds on one thread.

python benchmarks/selection.py multitrait|crosses|pedigree|default [COHORTS]

`multitrait` needs $RSCRIPT, or an Rscript on the path, with BGLR.
"""

import json
import logging
import resource
import sys
import time
from pathlib import Path

import numpy as np
from common import HERE, WEALD, WORK, measure

sys.path.append(str(HERE.parent / "validation"))
from breeding import DATA, TRIALS, accuracy, by_environment, centred, fitted, in_r, kinship, trial


def run(*words: object) -> tuple[float, int]:
    """A whole command's processor seconds and peak bytes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = measure([*WEALD, *words, "--threads", 1])[1]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def multitrait() -> None:
    """On the first fold of hidden plots. BGLR is timed from its kinship on, and Weald from the genotypes."""
    for cohort in TRIALS:
        genotypes, y, folds = trial(cohort)
        fitted(genotypes, seen := np.where(folds == 0, np.nan, y))  # which loads the kernels
        start, result = time.process_time(), fitted(genotypes, seen)
        seconds = time.process_time() - start
        print(
            f"{cohort}: Weald {seconds:.2f} s, r "
            f"{accuracy(by_environment(result, y.shape[1]), y, folds == 0):.3f}"
        )
        for iterations in (1000, 5000):
            values, (theirs,) = in_r("multitrait", iterations, y=seen, k=kinship(centred(genotypes)))
            print(
                f"  BGLR, {iterations:,} iterations: {theirs:.1f} s ({theirs / seconds:.0f} times), r "
                f"{accuracy(values, y, folds == 0):.3f}"
            )


def soybean(lines: int) -> list[object]:
    ids = [line.split()[:2] for line in (DATA / "soy_nam/soy.fam").read_text().splitlines()]
    np.savetxt(keep := WORK / "lines.txt", ids[:: len(ids) // lines][:lines], "%s")
    return [DATA / "soy_nam/soy.bed", "--keep", keep]


def crosses() -> None:
    lines, trait = soybean(1000), ["--pheno", DATA / "soy_nam/pheno.csv", "--pheno-name", "protein"]
    run("blup", *lines, *trait, "--out", WORK / "values")
    for words in (["crosses", WORK / "values.model", *lines], ["fit", *lines, *trait]):
        print(f"{words[0]}: {min(run(*words, '--out', WORK / words[0])[0] for _ in range(2)):.1f} s")


def default() -> None:
    cases = {
        "wheat_599/wheat": "yield_e1",
        "rice_44k/rice": "plant_height",
        "pine_926/pine": "diameter",
        "soy_nam/soy": "yield",
    }
    for cohort, trait in cases.items():
        lines = soybean(1700) if cohort.startswith("soy") else [DATA / f"{cohort}.bed"]
        words = [
            "fit",
            *lines,
            "--pheno",
            (DATA / cohort).with_name("pheno.csv"),
            "--pheno-name",
            trait,
            "--out",
            WORK / "fit",
        ]
        ours, forest = (
            min(run(*words, *flags)[0] for _ in range(2)) for flags in ([], ["--model", "forest"])
        )
        print(f"{cohort}: {ours:.1f} s, and {forest:.1f} s with the forest: {ours / forest:.2f}", flush=True)


def pedigree(generations: int = 10, size: int = 100_000, sires: int = 1000) -> None:
    """The cows have records, in 500 herds, with a heritability of 0.3."""
    rng, count = np.random.default_rng(1), generations * size
    parents, true = np.zeros((count + 1, 2), int), rng.normal(size=count + 1)
    for start in range(1 + size, count + 1, size):
        own = slice(start, start + size)
        parents[own] = (
            start
            - size
            + np.column_stack([rng.integers(0, sires, size), rng.integers(size // 2, size, size)])
        )
        true[own] = true[parents[own]].mean(axis=1) + true[own] * 0.5**0.5
    cows = 1 + np.flatnonzero(np.arange(count) % size >= size // 2)
    herds = rng.integers(0, 500, len(cows))
    y = true[cows] + rng.normal(size=500)[herds] + rng.normal(0, (7 / 3) ** 0.5, len(cows))
    rows = np.column_stack([np.arange(count + 1), parents])[1 + rng.permutation(count)]
    np.savetxt(WORK / "herd.csv", rows, "%d", ",", header="id,sire,dam", comments="")
    np.savetxt(
        WORK / "milk.csv", np.column_stack([cows, herds, y]), "%d,%d,%.3f", header="id,herd,y", comments=""
    )
    files = ["--pedigree", WORK / "herd.csv", "--pheno", WORK / "milk.csv", "--out", WORK / "herd"]
    seconds, peak = run("blup", *files, "--pheno-name", "y", "--covar-categorical", "herd")
    summary = json.loads(Path(WORK / "herd.summary.json").read_text())
    ids, values, stated, records = np.loadtxt(WORK / "herd.blup.tsv", usecols=(0, 3, 5, 6), skiprows=1).T
    print(
        f"{seconds:.0f} s, {peak >> 20:,} MiB, heritability {summary['heritability']:.3f}", summary["seconds"]
    )
    for own in (records > 0, records == 0):
        print(
            f"reliability {stated[own].mean():.3f} for r2 "
            f"{np.corrcoef(values[own], true[ids[own].astype(int)])[0, 1] ** 2:.3f}"
        )


if __name__ == "__main__":
    logging.getLogger("weald").setLevel(logging.ERROR)
    WORK.mkdir(exist_ok=True)
    {each.__name__: each for each in (multitrait, crosses, pedigree, default)}[sys.argv[1]]()
