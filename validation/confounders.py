"""Traits that no variant affects, but that follow ancestry or a batch: how often is a locus found?

Each trait gets one refit on its own shuffle, and is judged against the refits of all the traits of its
kind (Giacomini, Politis and White 2013). That estimates the rate of whole runs at a tenth of their cost.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from simulated import importances, simulate
from verdicts import LEVEL, Suite, chance_range, panels, table, uniform_plot

from weald._forest.spec import Target
from weald._genetics.loci import genome_p
from weald._genetics.pca.components import principal_components
from weald._genotypes.cohort import Genotypes
from weald._stats.adjustment import Adjustment
from weald._stats.shuffles import ResidualShuffles, Shuffles
from weald._stats.significance import corrected, significance
from weald._study import warnings
from weald._tasks import task_of
from weald.imru import SequentialEngine

PCS = 4
TREES = 64
MEANS, SPREADS, PREVALENCES = np.array([0, 0.5, 1]), np.array([0.7, 1, 1.5]), np.array([0.05, 0.2, 0.5])


class _Trials:
    """Forests on one cohort, and a table of their error rates."""

    def __init__(self, genotypes: Genotypes) -> None:
        self._genotypes = genotypes
        self._seed = 0
        self._rows: list[list[str]] = []

    def grow(self, targets: Iterable[Target]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each target's highest locus, over its variance so that traits pool, and its importances."""
        targets, self._seed = list(targets), self._seed + 1
        grown = list(importances(self._genotypes, targets, TREES, self._seed))
        highest = [corrected(each).max() for each in grown]
        return np.array(highest) / [target.values.var() for target in targets], grown

    def judge(self, name: str, run: str, real: tuple, nulls: tuple, warned: int) -> np.ndarray:
        """Add a row, and give the lowest p_genome of each trait."""
        tests = [significance(each, self._genotypes.stats().maf) for each in real[1]]
        p, lowest = np.array([test.p for test in tests]), genome_p(real[0], nulls[0])
        counts = [_found(lowest), sum(test.q.min() <= LEVEL for test in tests), warned]
        shares = [f"{count / len(tests):.1%}" for count in counts]
        self._rows.append(
            [name, run, *shares, *(f"{(p < level).mean() / level:.2f}" for level in (0.05, 0.001))]
        )
        return lowest

    def plain(self, traits: list[Target]) -> tuple[tuple, tuple]:
        shuffles = Shuffles(len(traits[0].values), 1)
        nulls = (replace(trait, values=trait.values[shuffles.order(i)]) for i, trait in enumerate(traits))
        return self.grow(traits), self.grow(nulls)

    def show(self) -> None:
        table(
            ["trait", "run", "p_genome ≤ 0.05", "any q ≤ 0.05", "warned", "p < 0.05", "p < 0.001"], self._rows
        )


def _found(lowest: np.ndarray) -> int:
    return np.count_nonzero(lowest <= LEVEL)


def _warned(traits: Iterable[Target], check: Callable[[np.ndarray], str | None]) -> int:
    return sum(bool(check(task_of(range(trait.classes) or None).responses(trait.values))) for trait in traits)


def _adjusted(traits: list[Target], scores: np.ndarray) -> tuple[list[Target], ...]:
    """The residuals, Weald's shuffles of them, and free shuffles for comparison."""
    rows = []
    for number, trait in enumerate(traits):
        adjustment = Adjustment.fit(trait.values, trait.classes, None, scores)
        design = adjustment.design(None, scores)
        (real,) = adjustment.residuals(trait.values, adjustment.baseline(design))
        shuffles = ResidualShuffles(adjustment, design, trait.values, 1)
        (matched,) = shuffles.residuals(number)
        free = real[Shuffles(len(real), 1).order(number)]
        free = free - design @ np.linalg.lstsq(design, free)[0]
        rows.append(
            [
                Target(values, permutation_strata=shuffles.permutation_strata)
                for values in (real, matched, free)
            ]
        )
    return tuple(map(list, zip(*rows, strict=True)))


def ancestry(suite: Suite) -> None:
    cohort, rng = simulate(suite.samples, suite.variants, True), np.random.default_rng(3)
    genotypes, home, size = cohort.genotypes(), cohort.population, (suite.traits, suite.samples)
    scores = principal_components(genotypes, PCS, SequentialEngine()).scores
    sketch = warnings.sketch_ancestry(genotypes, genotypes.stats().maf)
    kinds = {
        "noise": [Target(row) for row in rng.normal(size=size)],
        "mean differs": [Target(row) for row in rng.normal(MEANS[home], size=size)],
        "mean and spread differ": [Target(row) for row in rng.normal(MEANS[home], SPREADS[home], size)],
        "prevalence differs": [Target(row.astype(int), 2) for row in rng.random(size) < PREVALENCES[home]],
    }
    trials, (figure, axes) = _Trials(genotypes), panels(len(kinds), 2.9)

    def trial(kind: str, run: str, traits: list[Target], real: tuple, nulls: tuple, colour: str) -> int:
        warned = _warned(traits, lambda responses: warnings.follows_ancestry(responses, sketch))
        lowest = trials.judge(kind, run, real, nulls, warned)
        uniform_plot(axes[list(kinds).index(kind)], lowest, label=run, color=colour)
        return _found(lowest)

    for (kind, traits), panel in zip(kinds.items(), axes, strict=True):
        if kind in ("mean differs", "prevalence differs"):
            found = trial(kind, "plain", traits, *trials.plain(traits), "C3")
            suite.claim(
                f"{kind}: the plain run finds false loci, {found} of {len(traits)}", found > len(traits) / 2
            )
        residuals, matched, free = _adjusted(traits, scores)
        real = trials.grow(residuals)
        found = trial(kind, f"--pcs {PCS}", residuals, real, trials.grow(matched), "C0")
        suite.claim(f"{kind}: with --pcs, {found} of {len(traits)}", found <= _most_by_chance(len(traits)))
        if kind in ("mean and spread differ", "prevalence differs"):
            trial(kind, f"--pcs {PCS}, free shuffle", residuals, real, trials.grow(free), "C1")
        panel.set(title=kind, ylabel="" if panel is not axes[0] else panel.get_ylabel())
        panel.legend(frameon=False, loc="lower right")
    suite.save(figure, "ancestry")
    trials.show()


def missingness(suite: Suite) -> None:
    """A batch lacks 30% of the calls of a tenth of the variants, and holds most of the cases."""
    cohort, rng = simulate(suite.samples, suite.variants, False), np.random.default_rng(4)
    batch = np.arange(suite.samples) % 2 == 0
    affected = rng.random((suite.variants, 1)) < 0.1
    lost = rng.random(cohort.codes.shape) < np.where(affected & batch, 0.3, 0.005)
    cases = rng.random((suite.traits, suite.samples)) < np.where(batch, 0.9, 0.1)
    traits = [Target(row.astype(int), 2) for row in cases]
    for run, fill in (("Weald", 255), ("missing read as 0", 0)):
        genotypes = replace(cohort, codes=np.where(lost, fill, cohort.codes)).genotypes()
        missing, trials = genotypes.stats().missing, _Trials(genotypes)
        warned = _warned(traits, lambda r, g=genotypes, m=missing: warnings.missingness_differs(r, 2, g, m))
        found = _found(trials.judge("cases in one batch", run, *trials.plain(traits), warned))
        holds = found <= _most_by_chance(len(traits)) if fill else found > len(traits) / 2
        suite.claim(f"{run}: false loci in {found} of {len(traits)}", holds)
        trials.show()


def _most_by_chance(traits: int) -> int:
    """The threshold is itself estimated from as many refits, which doubles the variance of the count."""
    expected = LEVEL * traits
    return round(expected + 2**0.5 * (chance_range(traits)[1] - expected))
