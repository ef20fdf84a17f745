"""Cohorts and traits for `biobank.py`, each made once."""

import csv
from pathlib import Path

import numpy as np
from common import cohort

import weald
from weald._genotypes.packing import pack

COVARIATES = [f"c{at}" for at in range(10)]


def sibs(work: Path, samples: int, step: int = 1) -> Path:
    """Full sibs in fours, whose parents are drawn from the standard cohort, at every `step`th variant.

    Each chromosome is passed on whole.
    """
    prefix, source = work / f"sibs_{samples}_{step}", cohort(work, 5_000, 100_000)
    if Path(f"{prefix}.fam").exists():  # written last
        return prefix
    rng, founders = np.random.default_rng(1), weald.read_genotypes(f"{source}.bed")[:, ::step]
    chromosome = founders.variants["chrom"].to_numpy()
    with open(f"{prefix}.bed", "wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for name in dict.fromkeys(chromosome):
            parents = rng.integers(2 * len(founders), size=(2, 2, samples // 4)).repeat(4, axis=2)
            passed, own = (
                np.where(rng.random((2, samples)) < 0.5, *parents),
                np.flatnonzero(chromosome == name),
            )
            for rows in np.array_split(own, 1 + len(own) * samples // 30_000_000):
                codes = founders.codes(rows)
                haplotypes = np.hstack([codes // 2, (codes + 1) // 2])
                packed = pack(haplotypes.take(passed[0], axis=1) + haplotypes.take(passed[1], axis=1))
                bed.write((~packed & 0xAA | ~(packed | packed >> 1) & 0x55).tobytes())
    Path(f"{prefix}.bim").write_text("".join(Path(f"{source}.bim").read_text().splitlines(True)[::step]))
    Path(f"{prefix}.fam").write_text("".join(f"F{at // 4} S{at} 0 0 0 -9\n" for at in range(samples)))
    return prefix


def traits(prefix: Path, count: int) -> Path:
    """t0, t1 and so on, and covariates that are noise.

    Five variants have a tenth of a trait's variance, and 500 more have 30%. Each but t0 lacks another
    twentieth of the samples.
    """
    if (path := Path(f"{prefix}.{count}traits.tsv")).exists():
        return path
    genotypes = weald.read_genotypes(f"{prefix}.bed")
    samples, variants = genotypes.shape

    def genetic(causes: int, rng: np.random.Generator) -> np.ndarray:
        values = np.zeros(samples)
        for some in np.array_split(np.sort(rng.choice(variants, causes, replace=False)), 5):
            calls = genotypes[:, some].to_numpy()
            calls = np.nan_to_num(calls - np.nanmean(calls, axis=0))
            values += calls @ (rng.normal(size=len(some)) / np.maximum(calls.std(axis=0), 0.1))
        return values / values.std()

    columns = {"FID": genotypes.samples.families, "IID": genotypes.samples.ids}
    for at, rng in enumerate(map(np.random.default_rng, range(count))):
        values = (
            0.1**0.5 * genetic(5, rng) + 0.3**0.5 * genetic(500, rng) + 0.6**0.5 * rng.normal(size=samples)
        )
        columns[f"t{at}"] = np.where(rng.random(samples) < 0.05 * (at > 0), "NA", values.round(5).astype(str))
    columns |= {name: rng.normal(size=samples).round(3) for name in COVARIATES}
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
            [columns, *zip(*columns.values(), strict=True)]
        )
    return path
