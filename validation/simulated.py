"""Cohorts from the coalescent, and many forests on one of them at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import msprime
import numpy as np
import pyarrow as pa

from weald._forest.grow.driver import grow
from weald._forest.spec import Features, ForestSpec, Placement, Target
from weald._forest.trees import Forest
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import VARIANTS
from weald._ranking.importance import Corrected
from weald._ranking.plan import ForestPlan
from weald._tasks import task_of
from weald.imru import ThreadsEngine

POPULATIONS = 3
_SIZE = 10_000
_SPLIT_GENERATIONS = 2_000  # an Fst near 0.1, as between continents


@dataclass(frozen=True)
class Cohort:
    codes: np.ndarray
    variants: pa.Table
    population: np.ndarray

    def genotypes(self) -> Genotypes:
        return Genotypes.from_codes(self.codes, variants=self.variants)


@cache
def simulate(samples: int, variants: int, structured: bool) -> Cohort:
    """Segments of 2 to 40 kb, linked within and not between, with minor allele frequencies from 0.01."""
    rng = np.random.default_rng(1)
    demography = msprime.Demography.isolated_model([_SIZE] * (POPULATIONS + 1))
    names = [population.name for population in demography.populations]
    demography.add_population_split(_SPLIT_GENERATIONS, derived=names[:-1], ancestral=names[-1])
    population = np.arange(samples) * POPULATIONS // samples if structured else np.zeros(samples, int)
    rows, chrom, pos = [], [], []
    for segment in range(variants):
        trees = msprime.sim_ancestry(
            dict(zip(names, np.bincount(population).tolist(), strict=False)),
            demography=demography,
            sequence_length=int(2_000 * 20 ** rng.random()),
            recombination_rate=1e-8,
            random_seed=rng.integers(1, 2**31),
        )
        trees = msprime.sim_mutations(trees, 1e-8, model="binary", random_seed=rng.integers(1, 2**31))
        counts = trees.genotype_matrix().reshape(-1, samples, 2).sum(axis=2)
        common = np.abs(counts.mean(axis=1) / 2 - 0.5) <= 0.49
        rows += list(counts[common])
        pos += (segment % 20 * 2_000_000 + 1 + trees.sites_position[common].astype(int)).tolist()
        chrom += [str(1 + segment // 20)] * common.sum()
        if len(rows) >= variants:
            break
    columns = [chrom[:variants], pos[:variants], [f"v{i}" for i in range(variants)]]
    table = pa.table([*columns, ["A"] * variants, ["G"] * variants], schema=VARIANTS)
    return Cohort(np.array(rows[:variants], np.uint8), table, population)


def importances(
    genotypes: Genotypes, targets: Iterable[Target], trees: int, seed: int
) -> Iterator[np.ndarray]:
    """For each target, at the default settings: the importances of the variants and then of their copies."""
    count, plan = genotypes.shape[1], ForestPlan(trees=trees, seed=seed)
    tasks = [
        Corrected().measured_on(
            ForestSpec(each, plan.settings(count, task_of(range(each.classes) or None), True), stream=i)
        )
        for i, each in enumerate(targets)
    ]
    pieces = []
    with ThreadsEngine() as engine:
        for index, grown in grow(Features(genotypes), tasks, Placement(engine)):
            pieces.append(grown.forest)
            if sum(map(len, pieces)) == tasks[index].settings.trees:
                yield Forest.join(pieces).importance(2 * count)
                pieces = []
