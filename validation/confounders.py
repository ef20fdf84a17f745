"""Traits that no variant affects, but that follow ancestry or a batch: how often does a fit find
something?
"""

from dataclasses import replace

import numpy as np
from related_cohorts import sheet
from simulated import simulate
from verdicts import LEVEL, Suite, chance_range, table

import weald

TREES = 200
MEANS, SPREADS, PREVALENCES = np.array([0, 0.5, 1]), np.array([0.7, 1, 1.5]), np.array([0.05, 0.2, 0.5])
HEADS = ["trait", "run", "any q ≤ 0.05", "p < 0.001", "p_forest < 0.001"]


def _rates(genotypes: weald.Genotypes, traits: np.ndarray, **options: object) -> tuple[int, list[str]]:
    """The traits with a significant variant, and the cells of a row."""
    runs = [
        weald.fit(genotypes, pheno=sheet(genotypes, values), trees=TREES, seed=seed, **options).importance
        for seed, values in enumerate(traits)
    ]
    found = sum(np.nanmin(run["q"].to_numpy()) <= LEVEL for run in runs)
    shares = (np.mean([run[name].to_numpy() < 0.001 for run in runs]) for name in ("p", "p_forest"))
    return found, [f"{found} of {len(runs)}", *(f"{share / 0.001:.2f}" for share in shares)]


def ancestry(suite: Suite) -> None:
    cohort, rng = simulate(suite.samples, suite.variants, True), np.random.default_rng(3)
    genotypes, home, size = cohort.genotypes(), cohort.population, (suite.heritable_traits, suite.samples)
    kinds = {
        "mean differs": rng.normal(MEANS[home], size=size),
        "mean and spread differ": rng.normal(MEANS[home], SPREADS[home], size),
        "prevalence differs": (rng.random(size) < PREVALENCES[home]) * 1,
    }
    runs = {"defaults": {}, "--kinship none": {"kinship": "none"}}
    runs["--kinship none --pcs 4"] = {"kinship": "none", "pcs": 4}
    rows, most = [], chance_range(suite.heritable_traits)[1]
    for kind, traits in kinds.items():
        for run, options in runs.items():
            found, cells = _rates(genotypes, traits, **options)
            rows.append([kind, run, *cells])
            is_trapped = run == "--kinship none"  # which shows that the trap is real
            suite.claim(f"{kind}, {run}: false hits in {cells[0]}", (found > most) == is_trapped)
    table(HEADS, rows)


def missingness(suite: Suite) -> None:
    """A batch lacks 30% of the calls of a tenth of the variants, and holds most of the cases."""
    cohort, rng = simulate(suite.samples, suite.variants, False), np.random.default_rng(4)
    batch = np.arange(suite.samples) % 2 == 0
    affected = rng.random((suite.variants, 1)) < 0.1
    lost = rng.random(cohort.codes.shape) < np.where(affected & batch, 0.3, 0.005)
    traits = (rng.random((suite.heritable_traits, suite.samples)) < np.where(batch, 0.9, 0.1)) * 1
    rows, most = [], chance_range(suite.heritable_traits)[1]
    for run, fill in (("defaults", 255), ("missing read as 0, --kinship none", 0)):
        genotypes = replace(cohort, codes=np.where(lost, fill, cohort.codes)).genotypes()
        found, cells = _rates(genotypes, traits, kinship="auto" if fill else "none")
        rows.append(["cases in one batch", run, *cells])
        suite.claim(f"{run}: false hits in {cells[0]}", (found <= most) == bool(fill))
    table(HEADS, rows)
