"""On traits that are pure noise: corrected importance is flat, and p and p_genome mean what they say."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from simulated import importances, simulate
from verdicts import LEVEL, Suite, chance_range, panels, table, uniform_plot

import weald
from weald._forest.spec import Target
from weald._stats.significance import corrected, significance

EDGES = [0.01, 0.05, 0.1, 0.2, 0.35, 0.5]
BANDS = [f"{low} to {high}" for low, high in pairwise(EDGES)]


def _by_band(values: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Means, [traits, bands]."""
    return np.column_stack([values[:, band == number].mean(axis=1) for number in range(len(BANDS))])


def calibration(suite: Suite) -> None:
    genotypes = simulate(suite.samples, suite.variants, False).genotypes()
    maf, rng = genotypes.stats().maf, np.random.default_rng(1)
    band = np.digitize(maf, EDGES[1:-1])
    kinds = {
        "measured": [Target(rng.normal(size=suite.samples)) for _ in range(suite.traits)],
        "30% cases": [Target((rng.random(suite.samples) < 0.3).astype(int), 2) for _ in range(suite.traits)],
    }
    figure, (flat, *quantiles) = panels(3)
    rows = []
    for seed, ((kind, targets), axes) in enumerate(zip(kinds.items(), quantiles, strict=True)):
        both = np.array(list(importances(genotypes, targets, suite.trees, seed)))
        tests = [significance(each, maf) for each in both]
        p, unit = np.array([test.p for test in tests]), both.mean()
        raw = _by_band(both[:, : len(maf)], band).mean(axis=0) / unit
        fair = _by_band(np.array([corrected(each) for each in both]), band) / unit
        mean, error = fair.mean(axis=0), fair.std(axis=0) / np.sqrt(len(fair))
        ratios = np.array([_by_band(p < level, band).mean(axis=0) / level for level in (0.05, 0.001)])
        for i, name in enumerate(BANDS):
            figures = [
                f"{raw[i]:.2f}",
                f"{mean[i]:+.3f} ± {error[i]:.3f}",
                *(f"{r:.2f}" for r in ratios[:, i]),
            ]
            rows.append([kind, name, np.count_nonzero(band == i), *figures])
        found = sum(test.q.min() <= LEVEL for test in tests)
        suite.claim(
            f"{kind}: corrected importance is within 3 errors of 0 in each band",
            (abs(mean) < 3 * error).all(),
        )
        suite.claim(f"{kind}: p is at most 1.5 times too common in each band", (ratios <= 1.5).all())
        suite.claim(f"{kind}: {found} of {len(p)} runs have any q of 0.05", found <= chance_range(len(p))[1])
        flat.plot(raw, "o--", color=f"C{seed + 5}", label=f"raw, {kind}")
        flat.errorbar(
            range(len(BANDS)), mean, error, fmt="o-", color=f"C{seed + 5}", label=f"corrected, {kind}"
        )
        _quantile_plot(axes, p, band, kind)
    flat.set_xticks(range(len(BANDS)), [name.replace(" to", "\nto") for name in BANDS])
    flat.set(xlabel="minor allele frequency", ylabel="importance, over the mean raw one", title="Null traits")
    flat.legend(frameon=False, loc=(0.38, 0.1))
    suite.save(figure, "null")
    table(["trait", "frequency", "variants", "raw", "corrected", "p < 0.05", "p < 0.001"], rows)


def _quantile_plot(axes, p: np.ndarray, band: np.ndarray, kind: str) -> None:
    for number, name in enumerate(BANDS):
        observed = np.sort(p[:, band == number], axis=None)
        ranks = np.unique(np.geomspace(1, len(observed), 300).astype(int))
        axes.plot(-np.log10(ranks / (len(observed) + 1)), -np.log10(observed[ranks - 1]), label=name)
    axes.axline((0, 0), slope=1, color="0.8", zorder=0)
    axes.set(xlabel="expected -log10 p", ylabel="observed -log10 p", title=f"p by frequency, {kind}")
    axes.legend(frameon=False)


def family_wise(suite: Suite) -> None:
    """Whole runs of `weald.fit`, each with its own 19 refits, so the cohort and the forests are small."""
    genotypes, rng = simulate(200, 1_024, False).genotypes(), np.random.default_rng(2)
    lowest = []
    for seed in range(2 * suite.traits):
        trait = rng.normal(size=200) if seed % 2 else (rng.random(200) < 0.3).astype(int)
        pheno = pa.table({"sample": genotypes.samples.ids, "trait": trait})
        run = weald.fit(
            genotypes, pheno=pheno, pheno_name="trait", trees=32, permutations=19, seed=seed, kinship="none"
        )
        lowest.append(min(run.loci["p_genome"].to_pylist()))
    found, (low, high) = np.count_nonzero(np.array(lowest) <= LEVEL), chance_range(len(lowest))
    suite.claim(f"{found} of {len(lowest)} runs have a locus with p_genome of 0.05", low <= found <= high)
    figure, (axes,) = panels(1)
    uniform_plot(axes, np.array(lowest))
    axes.set_title("p_genome on null traits")
    suite.save(figure, "family-wise")
