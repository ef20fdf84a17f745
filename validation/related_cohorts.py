"""Cohorts of relatives, and heritable traits whose causes all lie on odd chromosomes."""

from collections.abc import Iterator
from dataclasses import dataclass

import msprime
import numpy as np
import pyarrow as pa
from verdicts import Suite

import weald
from weald._genotypes.source import VARIANTS

HERITABILITY, SMALL_CAUSES = 0.5, 300
STRENGTH = 45  # a planted variant's share of the variance, times the samples
_SIRES, _DAMS, _LITTER, _CHROMOSOMES, _MARKERS = 20, 200, 6, 10, 600


def related_cohorts(suite: Suite) -> Iterator[tuple[str, weald.Genotypes]]:
    yield "simulated families", families()
    folder = suite.data / "cohorts"
    if not folder.is_dir():
        print(f"skipped soybean and rice: they need {folder}")
        return
    yield "soybean", weald.read_genotypes(folder / "soy_nam" / "soy.bed")[:: suite.soybean_step]
    yield "rice", weald.read_genotypes(folder / "rice_44k" / "rice.bed")


def families() -> weald.Genotypes:
    """Litters of full sibs, ten litters to a sire.

    The parents come from a small breed, so linkage is long.
    """
    rng, blocks, positions = np.random.default_rng(1), [], []
    dams = np.repeat(np.arange(_DAMS), _LITTER)
    for chrom in range(_CHROMOSOMES):
        trees = msprime.sim_ancestry(
            _SIRES + _DAMS,
            sequence_length=1e8,
            recombination_rate=1e-8,
            population_size=100,
            random_seed=chrom + 1,
        )
        trees = msprime.sim_mutations(trees, 1e-8, model="binary", random_seed=chrom + 1)
        haplotypes = trees.genotype_matrix()
        chosen = np.flatnonzero(abs(haplotypes.mean(axis=1) - 0.5) < 0.48)
        chosen = np.sort(rng.choice(chosen, _MARKERS, replace=False))
        pos, rows = trees.sites_position[chosen].astype(int) + 1, chosen[:, None]
        crossing = np.append(0.5, np.diff(pos) * 1e-8)[:, None]
        gametes = [
            haplotypes[rows, 2 * parent + (rng.random((_MARKERS, len(dams))) < crossing).cumsum(axis=0) % 2]
            for parent in (dams * _SIRES // _DAMS, _SIRES + dams)
        ]
        blocks.append(sum(gametes))
        positions += pos.tolist()
    chroms, count = np.repeat(np.arange(1, _CHROMOSOMES + 1), _MARKERS).astype(str), len(positions)
    columns = [chroms, positions, [f"v{at}" for at in range(count)], ["A"] * count, ["G"] * count]
    return weald.Genotypes.from_codes(np.vstack(blocks), variants=pa.table(columns, schema=VARIANTS))


def is_even(table: pa.Table) -> np.ndarray:
    return table["chrom"].cast(pa.int64()).to_numpy() % 2 == 0


@dataclass(frozen=True)
class Trait:
    values: np.ndarray
    additive: list[int]
    overdominant: list[int]


def heritable_traits(genotypes: weald.Genotypes, count: int) -> Iterator[Trait]:
    """Many small effects, two planted additive variants and, in an outbred cohort, two overdominant ones."""
    calls, stats = genotypes.to_numpy(), genotypes.stats()
    samples, odd = len(calls), ~is_even(genotypes.variants) & (stats.maf > 0.02)
    is_outbred = np.mean(calls == 1) > 0.2
    common = np.flatnonzero(
        odd & (stats.maf > (0.35 if is_outbred else 0.2)) & (stats.missing < 0.3 * samples)
    )
    for seed in range(count):
        rng = np.random.default_rng(seed)
        planted = rng.choice(common, 4 if is_outbred else 2, replace=False).tolist()
        large = [_standard(calls[:, at]) for at in planted[:2]] + [
            _standard(calls[:, at] == 1) for at in planted[2:]
        ]
        small = _standard(calls[:, rng.choice(np.flatnonzero(odd), SMALL_CAUSES)]) @ rng.normal(
            size=SMALL_CAUSES
        )
        share = STRENGTH / samples
        values = share**0.5 * sum(large) + (HERITABILITY - len(large) * share) ** 0.5 * _standard(small)
        yield Trait(values + (1 - HERITABILITY) ** 0.5 * rng.normal(size=samples), planted[:2], planted[2:])


def _standard(values: np.ndarray) -> np.ndarray:
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    return centred / centred.std(axis=0)


def sheet(genotypes: weald.Genotypes, values: np.ndarray) -> pa.Table:
    return pa.table({"sample": genotypes.samples.ids, "trait": values})
