"""Simulated lines and progeny, and the breeder's models written out in plain matrix algebra."""

import numpy as np
import pyarrow as pa


def gametes(haplotypes, chromosomes, centimorgans, count, rng):
    """[count, markers] from a parent's two haplotypes, with crossovers by Haldane's map."""
    chances = np.where(
        np.diff(chromosomes, prepend=-1),
        0.5,
        (1 - np.exp(-np.abs(np.diff(centimorgans, prepend=0)) / 50)) / 2,
    )
    sides = np.logical_xor.accumulate(rng.random((count, len(chances))) < chances, axis=1)
    return np.where(sides, haplotypes[..., 0, :], haplotypes[..., 1, :])


def progeny(first, second, kind, chromosomes, centimorgans, count, rng):
    """ALT counts [count, markers] of a cross's offspring, or of a doubled haploid from each of those."""
    plants = np.stack(
        [gametes(own, chromosomes, centimorgans, count, rng) for own in (first, second)], axis=1
    )
    return plants.sum(axis=1) if kind == "f1" else 2 * gametes(plants, chromosomes, centimorgans, count, rng)


def tabular(parents):
    """The pedigree's relationship matrix. Parents come first, and -1 is unknown."""
    matrix = np.zeros((len(parents) + 1,) * 2)
    for own, (sire, dam) in enumerate(parents):
        matrix[own, :own] = matrix[:own, own] = (matrix[sire, :own] + matrix[dam, :own]) / 2
        matrix[own, own] = 1 + matrix[sire, dam] / 2
    return matrix[:-1, :-1]


def single_step(pedigree, kinship, genotyped):
    """From the inverse of Aguilar et al. (2010)."""
    block = np.ix_(genotyped, genotyped)
    own = pedigree[block]
    slope, shift = np.linalg.solve(
        [[kinship.diagonal().mean(), 1], [kinship.mean(), 1]], [own.diagonal().mean(), own.mean()]
    )
    inverse = np.linalg.inv(pedigree)
    inverse[block] += np.linalg.inv(0.95 * (slope * kinship + shift) + 0.05 * own) - np.linalg.inv(own)
    return np.linalg.inv(inverse)


def textbook(y, design, parts, variances):
    """For V = the sum of variances times `parts`: P, the score of REML, and the average information."""
    inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
    p = inverse - inverse @ design @ np.linalg.pinv(design.T @ inverse @ design) @ design.T @ inverse
    changes = np.array(parts) @ (p @ y)
    return p, (changes @ p @ y - np.tensordot(parts, p)) / 2, changes @ p @ changes.T / 2


def component(result, name, first=None, second=None, field="estimate"):
    rows = (
        row for row in result.components.to_pylist() if row["component"] == name and row["second"] == second
    )
    return next(row[field] for row in rows if first in (None, row["first"]))


def column(result, name, trait=None, environment="all"):
    table = result.blup
    is_chosen = (np.array(table["environment"]) == environment) & (
        np.array(table["trait"]) == (trait or table["trait"][0].as_py())
    )
    return table[name].filter(pa.array(is_chosen)).to_numpy()
