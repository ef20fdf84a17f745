"""A small cohort of families, and the mixed model written out in plain matrix algebra."""

import numpy as np
import pyarrow as pa
from scipy import stats
from scipy.optimize import minimize_scalar

from weald import Genotypes
from weald._genotypes.source import VARIANTS


def family_codes(samples=300, variants=1200, size=15, seed=0, ploidy=2):
    """Unlinked codes [variants, samples] of full sibs, `size` to a family."""
    rng, family = np.random.default_rng(seed), np.arange(samples) // size
    parents = rng.binomial(ploidy, rng.uniform(0.1, 0.9, (variants, 1)), (2, variants, family[-1] + 1))
    return rng.binomial(ploidy // 2, parents[:, :, family] / ploidy).sum(axis=0).astype(np.uint8)


def sites(count, chromosomes=6):
    """Tuples of chrom, pos, id, ref and alt."""
    each = -(-count // chromosomes)
    return [(str(1 + at // each), 100_000 * (1 + at % each), f"v{at}", "A", "G") for at in range(count)]


def held(codes, rows=None, **options):
    table = pa.table(list(map(list, zip(*(rows or sites(len(codes))), strict=True))), schema=VARIANTS)
    return Genotypes.from_codes(codes, variants=table, **options)


def centred(genotypes):
    calls = genotypes.to_numpy().astype(float)
    return np.nan_to_num(calls - np.nansum(calls, axis=0) / np.maximum((calls == calls).sum(axis=0), 1))


def kinship(calls):
    product = calls @ calls.T
    return product / product.diagonal().mean()


def heritable(calls, share=0.5, seed=0):
    rng = np.random.default_rng(seed)
    genetic = calls @ rng.normal(size=calls.shape[1])
    return share**0.5 * genetic / genetic.std() + (1 - share) ** 0.5 * rng.normal(size=len(calls))


def sheet(genotypes, **columns):
    return pa.table({"sample": genotypes.samples.ids, **columns})


def reml(trait, design, matrix):
    basis = np.linalg.svd(design)[0][:, design.shape[1] :]
    values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
    squares = (trait @ basis @ vectors) ** 2

    def deviance(share):
        variances = share * values + 1 - share
        return np.log(variances).sum() + len(values) * np.log((squares / variances).sum())

    return minimize_scalar(deviance, bounds=(0, 0.99), method="bounded", options={"xatol": 1e-7}).x


def gls(trait, design, columns, covariance):
    """The first column's effect and its error, and the F test of all the `columns`."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    y, null, full = whiten @ trait, whiten @ design, whiten @ np.column_stack([columns, design])
    before, after = (np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2) for x in (null, full))
    rank = np.linalg.matrix_rank(full)
    added, variance = rank - design.shape[1], after / (len(y) - rank)
    error = np.sqrt(variance * np.linalg.pinv(full.T @ full)[0, 0])
    return (
        np.linalg.lstsq(full, y)[0][0],
        error,
        stats.f.sf((before - after) / added / variance, added, len(y) - rank),
    )


def force_solver(monkeypatch, solver):
    """Have a small cohort solved as a large one is: by iteration on the "matrix", or on the "calls"."""
    if solver in ("matrix", "calls"):
        monkeypatch.setattr("weald._mixed.reml.MOST_DECOMPOSED", 0)
        monkeypatch.setattr("weald._mixed.solvers.MOST_EXACT", 0)
    if solver == "calls":
        monkeypatch.setattr("weald._association.relatives.MOST_DENSE", 0)
        monkeypatch.setattr("weald._prediction.markers.MOST_DENSE", 0)
