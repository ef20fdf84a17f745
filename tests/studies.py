"""A small cohort with known causal variants, for tests of whole studies."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cohorts import random_codes, sample_ids, write_plink

SAMPLES, VARIANTS = 240, 900
CAUSAL = (100, 650)


@dataclass(frozen=True)
class Small:
    codes: np.ndarray
    variants: list
    columns: dict
    bed: Path
    pheno: Path


def small_cohort(folder):
    """`height` follows `age` and two variants. `case`, `grade` and `rare` are cuts of it."""
    rng = np.random.default_rng(5)
    codes = random_codes(VARIANTS, SAMPLES, seed=5, missing=0.01)
    codes[list(CAUSAL)] = rng.binomial(2, 0.5, (2, SAMPLES))
    variants = [(str(1 + i // 300), 20_000 * (1 + i % 300), f"v{i}", "A", "G") for i in range(VARIANTS)]
    age = rng.normal(50, 10, SAMPLES).round(1)
    height = 2.0 * codes[CAUSAL[0]] + 1.5 * codes[CAUSAL[1]] + 0.1 * age + rng.normal(0, 0.5, SAMPLES)
    rank = height.argsort().argsort() / SAMPLES
    columns = {
        "sample": sample_ids(SAMPLES),
        "height": height.round(3).tolist(),
        "case": np.where(rank >= 0.5, "case", "control").tolist(),
        "grade": np.array(["low", "middle", "high"])[(3 * rank).astype(int)].tolist(),
        "rare": (rank >= 0.9).astype(int).tolist(),
        "age": age.tolist(),
        "site": rng.choice(["east", "west", "north"], SAMPLES).tolist(),
        "family": [f"F{i // 3}" for i in range(SAMPLES)],
    }
    bed = write_plink(folder / "small", codes, variants=variants)
    return Small(codes, variants, columns, bed, write_csv(folder / "small.csv", columns))


def write_csv(path, columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def read_tsv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_summary(prefix):
    return json.loads(Path(f"{prefix}.summary.json").read_text())
