"""Small cohorts for the statistics' tests."""

import numpy as np
import pyarrow as pa

from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import VARIANTS


def structured(samples, variants, populations=3, seed=0, missing=0.0, spread=0.12):
    """Unlinked codes [variants, samples], and each sample's population."""
    rng = np.random.default_rng(seed)
    home = np.arange(samples) % populations
    drift = rng.normal(size=(variants, populations)) * spread * np.linspace(0.6, 1.4, populations)
    frequencies = (rng.uniform(0.15, 0.85, (variants, 1)) + drift).clip(0.02, 0.98)
    codes = rng.binomial(2, frequencies[:, home]).astype(np.uint8)
    codes[rng.random(codes.shape) < missing] = 255
    return codes, home


def linked(samples, variants, seed=0, missing=0.0, change=0.25):
    """Each variant is the one before it, with a share of the samples drawn afresh."""
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, 0.4, (variants, samples)).astype(np.uint8)
    for row in range(1, variants):
        codes[row] = np.where(rng.random(samples) < change, codes[row], codes[row - 1])
    codes[rng.random(codes.shape) < missing] = 255
    return codes


def cohort(codes, chrom="1", pos=None, **rest):
    count = len(codes)
    chrom = [chrom] * count if isinstance(chrom, str) else list(chrom)
    pos = np.arange(1, count + 1) * 20_000 if pos is None else pos
    names = [f"v{i}" for i in range(count)]
    table = pa.table([chrom, pos, names, ["A"] * count, ["G"] * count], schema=VARIANTS)
    return Genotypes.from_codes(codes, variants=table, **rest)


def is_linked(first, second, r2):
    """The plain twin of the linkage kernels."""
    both = (first != 255) & (second != 255)
    a, b = first[both].astype(np.int64), second[both].astype(np.int64)
    covariance = float(len(a) * (a @ b) - a.sum() * b.sum())
    variances = float(len(a) * (a @ a) - a.sum() ** 2) * float(len(b) * (b @ b) - b.sum() ** 2)
    return covariance * covariance > r2 * variances
