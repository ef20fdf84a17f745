"""Dosages and tetraploid calls: the time to grow beside hard calls, and the accuracy beside every threshold.

Dosages are the standard cohort's calls as imputation might give them: the expected count, given a noisy
reading of each. A tetraploid is two of its samples together, and has the sum of their traits.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from common import WORK, cohort, table
from in_memory import grown, r2

import weald
from weald._forest.spec import Features, ForestSpec, PackedCalls, Settings, Target

STEPS = 100
NOISE = 64  # readings are drawn from so many quantiles of the normal


def imputed(calls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each variant has its own noise, which leaves it an imputation r² of about 0.3 to 1."""
    normal, counts, out = (
        np.quantile(rng.normal(size=10**5), (np.arange(NOISE) + 0.5) / NOISE),
        np.arange(3),
        np.empty_like(calls),
    )
    for row, dosages in zip(calls, out, strict=True):
        spread, prior = rng.uniform(0.1, 0.5), np.bincount(row, minlength=3)
        readings = (counts[:, None] + spread * normal).ravel()
        chances = prior * np.exp(-0.5 * ((readings[:, None] - counts) / spread) ** 2) + 1e-300
        expected = np.rint(STEPS * chances @ counts / chances.sum(axis=1))
        dosages[:] = expected[NOISE * row + rng.integers(0, NOISE, len(row), np.uint8)]
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--only", nargs="+", choices=["time", "accuracy"], default=["time", "accuracy"])
    parser.add_argument("--trees", type=int, default=1000, help="for the time")
    parser.add_argument("--seeds", type=int, default=5, help="for the accuracy")
    args = parser.parse_args()
    prefix, rng = cohort(args.work, 5000, 100_000), np.random.default_rng(1)
    with open(f"{prefix}.pheno.csv") as file:
        trait = np.array([float(row["additive"]) for row in csv.DictReader(file)])
    calls, mates = weald.read_genotypes(f"{prefix}.bed").codes(np.arange(100_000)), rng.permutation(5000)
    if "time" in args.only:
        kinds = {
            "hard calls": (PackedCalls.of(calls), trait),
            "dosages": (PackedCalls(imputed(calls, rng), calls.shape[::-1], STEPS), trait),
            "tetraploids": (
                PackedCalls(calls + calls.take(mates, 1), calls.shape[::-1], 1, ploidy=4),
                trait + trait[mates],
            ),
        }
        rows = []
        for name in ("two classes", "a measurement"):
            seconds = []
            for genotypes, y in kinds.values():
                target = Target(y) if name == "a measurement" else Target((y > np.median(y)).astype(int), 2)
                grown(
                    Features(PackedCalls(genotypes.packed[:9], (5000, 9), genotypes.scale)),
                    ForestSpec(target, Settings(1, 9, 2)),
                )
                seconds.append(
                    grown(Features(genotypes), ForestSpec(target, Settings(args.trees, 10_000, 15, 50)))[1]
                )
            rows.append([name, *(f"{each:.1f} ({each / seconds[0]:.1f} times)" for each in seconds)])
        table([f"seconds for {args.trees:,} trees", *kinds], rows)
    if "accuracy" in args.only:
        table(
            ["out-of-bag R²", "Weald", "every threshold", "difference", "its standard error"],
            accuracy(calls[::50], args.seeds),
        )


def accuracy(calls: np.ndarray, seeds: int) -> list[list[object]]:
    """On 2,000 variants and 2,500 samples, with new traits of 20 causes and a heritability of 0.5."""
    rows = []
    for name, scale, ploidy in (("dosages", STEPS, 2), ("tetraploids", 1, 4)):
        scores = np.empty((seeds, 2))
        for seed in range(seeds):
            rng, counts = np.random.default_rng(seed), calls[:, :2500] + (ploidy == 4) * calls[:, 2500:]
            signal = rng.normal(size=20) @ counts[rng.choice(len(counts), 20, replace=False)]
            spec = ForestSpec(
                Target(signal / signal.std() + rng.normal(size=2500)), Settings(200, 200, 0, 25, seed=seed)
            )
            genotypes = PackedCalls(
                counts if ploidy == 4 else imputed(counts, rng), counts.shape[::-1], scale, ploidy=ploidy
            )
            for every in (False, True):
                scores[seed, int(every)] = r2(
                    grown(Features(genotypes, every_threshold=every), spec)[0], spec.target
                )
        gaps = scores[:, 0] - scores[:, 1]
        rows.append(
            [name, *(f"{x:.4f}" for x in (*scores.mean(axis=0), gaps.mean(), gaps.std(ddof=1) / seeds**0.5))]
        )
    return rows


if __name__ == "__main__":
    main()
