"""What the default node sizes cost in accuracy and in ranking, on any cohort.

    python benchmarks/defaults.py cohort.bed

Each simulated trait has 20 additive causes and two interacting pairs, among the cohort's common variants. A
cause counts as found if one of the top variants by corrected importance has an r² above 0.5 with it.
"""

import argparse

import numpy as np
from common import table
from in_memory import grown, r2

import weald
from weald._forest.spec import Features, ForestSpec, Settings, Target
from weald._ranking.defaults import Defaults, FirstDefaults
from weald._ranking.importance import Corrected

CAUSES, TOPS = 24, (24, 50, 200)


def standardised(genotypes: weald.Genotypes, variants: np.ndarray) -> np.ndarray:
    counts = genotypes.select(variants=variants).to_numpy().T
    counts = np.nan_to_num(counts - np.nanmean(counts, axis=1, keepdims=True))
    return counts / np.maximum(counts.std(axis=1, keepdims=True), 1e-9)


def figures(genotypes: weald.Genotypes, defaults: FirstDefaults, seed: int) -> list[float]:
    """The out-of-bag R², the causes found in each top, and the seconds of both forests."""
    (samples, variants), stats, rng = genotypes.shape, genotypes.stats(), np.random.default_rng(seed)
    common = np.flatnonzero((stats.maf > 0.1) & (stats.missing < 0.15 * samples))
    causes, each = (
        standardised(genotypes, rng.choice(common, CAUSES, replace=False)),
        min(18 / samples, 0.025),
    )
    signal = causes[:20].sum(axis=0) + 1.5 * (causes[20] * causes[21] + causes[22] * causes[23])
    target = Target(each**0.5 * signal + (1 - CAUSES * each) ** 0.5 * rng.normal(size=samples))
    node_size, features = defaults.regression_node_size(samples, variants), Features(genotypes)
    spec = ForestSpec(target, Settings(1000, defaults.mtry(variants), 0, node_size, seed=seed))
    measure = Corrected(defaults.ranking_node_size(samples, variants))
    (plain, first), (copies, second) = grown(features, spec), grown(features, measure.measured_on(spec))
    top = np.argsort(-measure.by_impurity([copies.forest], variants))[: max(TOPS)]
    is_near = (standardised(genotypes, top) @ causes.T / samples) ** 2 > 0.5
    return [r2(plain, target), *(is_near[:count].any(axis=0).sum() for count in TOPS), first + second]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("genotypes")
    parser.add_argument("--traits", type=int, default=10)
    args = parser.parse_args()
    genotypes = weald.read_genotypes(args.genotypes)
    deep, usual = (
        np.array([figures(genotypes, defaults, seed) for seed in range(args.traits)])
        for defaults in (FirstDefaults(), Defaults())
    )
    names = ["out-of-bag R²", *(f"causes in the top {count}" for count in TOPS), "seconds"]
    columns = deep.mean(axis=0), usual.mean(axis=0), (usual - deep).std(axis=0, ddof=1) / args.traits**0.5
    rows = [[name, *(f"{x:.4g}" for x in row)] for name, *row in zip(names, *columns, strict=True)]
    table(["", "node size 5", "the defaults", "standard error of the difference"], rows)


if __name__ == "__main__":
    main()
