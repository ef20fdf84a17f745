"""The solvers for large cohorts, beside the exact one, on cohorts that are small enough for both."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from related_cohorts import heritable_traits, related_cohorts, sheet
from verdicts import Suite, table

import weald

SEEDS = 2
ITERATED = {"weald._mixed.reml.MOST_DECOMPOSED": 0, "weald._mixed.solvers.MOST_EXACT": 0}
LIMITS = {
    "exact": {"weald._mixed.reml.MOST_DECOMPOSED": 10**6, "weald._mixed.solvers.MOST_EXACT": 10**6},
    "on the matrix": ITERATED,
    "on the calls": ITERATED | {"weald._association.relatives.MOST_DENSE": 0},
}


def _solved(genotypes: weald.Genotypes, values: np.ndarray, solver: str) -> tuple[np.ndarray, dict]:
    with ExitStack() as stack:
        for name, limit in LIMITS[solver].items():
            stack.enter_context(patch(name, limit))
        found = weald.assoc(genotypes, pheno=sheet(genotypes, values))
    return found.assoc["beta"].to_numpy() / found.assoc["se"].to_numpy(), found.summary


def beside_exact(suite: Suite) -> None:
    """A measurement that a twentieth of the samples lack, and its top fifth as cases."""
    rows = []
    for name, genotypes in related_cohorts(suite):
        gaps = {solver: [] for solver in list(LIMITS)[1:]}
        for number, trait in enumerate(heritable_traits(genotypes, SEEDS)):
            cases = 1.0 * (trait.values > np.quantile(trait.values, 0.8))
            values = np.where(np.arange(len(cases)) % 20, cases if number % 2 else trait.values, np.nan)
            exact, summary = _solved(genotypes, values, "exact")
            for solver, found in gaps.items():
                z, own = _solved(genotypes, values, solver)
                moved = abs(own["heritability"] - summary["heritability"]) / summary["heritability_se"]
                found.append([np.nanstd(z - exact), np.nansum(z**2) / np.nansum(exact**2), moved])
        for solver, found in gaps.items():
            spread, ratio, moved = np.transpose(found)
            figures = f"{spread.max():.3f}", f"{ratio.min():.3f} to {ratio.max():.3f}", f"{moved.max():.2f}"
            rows.append([name, solver, *figures])
            suite.claim(
                f"{name}, {solver}: chi-squared is at most 5% above the exact one", ratio.max() <= 1.05
            )
    table(
        ["cohort", "solver", "spread of z about the exact", "mean chi-squared over it", "h2, in errors"], rows
    )
