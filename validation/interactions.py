"""`assoc --interaction`, on real relatives with simulated traits."""

from collections.abc import Iterator

import numpy as np
from verdicts import Suite, table

import weald

COHORTS = {"salmon": "salmon_agd/salmon.bed", "rice": "rice_44k/rice.bed", "soybean": "soy_nam/soy.bed"}
KINDS = ("sex, noise", "site, by family", "age, noise", "sex, cases")


def _cohorts(suite: Suite) -> Iterator[tuple[str, weald.Genotypes, np.ndarray]]:
    for name in suite.cohorts or COHORTS:
        genotypes = weald.read_genotypes(suite.data / "cohorts" / COHORTS[name])
        genotypes = genotypes[:: 1 + (len(genotypes) > 5000), :: 1 + 3 * (genotypes.shape[1] > 10_000)]
        calls = genotypes.to_numpy()
        yield name, genotypes, np.nan_to_num(calls - np.nanmean(calls, axis=0))


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _trait(
    kind: str, calls: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, as it is given and as a number, and a trait with main effects of it and of the variants.

    The noise is twice as large at one end.
    """
    genetic, other = (_standard(calls @ rng.normal(size=calls.shape[1])) for _ in range(2))
    large, noise = (
        _standard(calls[:, rng.choice(np.flatnonzero(calls.var(axis=0) > 0.3))]),
        rng.normal(size=len(calls)),
    )
    genetic = 0.6 * genetic + 0.3 * large
    if kind.startswith("age"):
        age = rng.normal(size=len(calls))
        return age, age, 0.5 * age + 0.2 * age**2 + genetic + 0.7 * noise * np.where(age > 0.5, 2, 1)
    if kind.startswith("site"):
        site = np.digitize(other + 0.5 * rng.normal(size=len(calls)), [-0.5, 0.5])
        return np.array(["a", "b", "c"])[site], site, site + genetic + 0.7 * noise * (1 + site / 2)
    male = rng.random(len(calls)) < 0.3
    if kind.endswith("cases"):
        return 1 * male, male, 1 * (male + 1.5 * genetic + rng.logistic(size=len(calls)) > 2)
    return 1 * male, male, male + genetic + 0.7 * noise * (1 + male)


def _tested(genotypes: weald.Genotypes, column: np.ndarray, trait: np.ndarray) -> dict[str, np.ndarray]:
    pheno = {"IID": genotypes.samples.ids, "e": column, "y": trait}
    found = weald.assoc(genotypes, pheno=pheno, pheno_name="y", interaction="e", threads=1).assoc
    return {
        name: found[name].to_numpy()
        for name in ("variant", "beta_interaction", "se_interaction", "p_interaction")
    }


def false_hits(suite: Suite) -> None:
    lines = []
    for name, genotypes, calls in _cohorts(suite):
        for kind in suite.kinds or KINDS:
            rng = np.random.default_rng(len(kind))
            traits = (_trait(kind, calls, rng) for _ in range(suite.heritable_traits // 2))
            p = np.concatenate(
                [_tested(genotypes, column, trait)["p_interaction"] for column, _, trait in traits]
            )
            rates = [np.mean(p[~np.isnan(p)] <= level) / level for level in (0.05, 1e-2, 1e-3, 1e-4)]
            lines.append(
                [name, kind, f"{np.count_nonzero(~np.isnan(p)):,}", *(f"{rate:.2f}" for rate in rates)]
            )
            print(lines[-1], flush=True)
            suite.claim(
                f"{name}, {kind}: 0.5 to 1.5 times nominal to 1e-3", all(0.5 <= x <= 1.5 for x in rates[:3])
            )
    table(["cohort", "column", "tests", "rate over nominal at 0.05", "at 0.01", "at 1e-3", "at 1e-4"], lines)


def planted(suite: Suite) -> None:
    """One variant's effect changes with the column, by so much that its z is about 6."""
    lines = []
    for name, genotypes, calls in _cohorts(suite):
        names, rng, errors = genotypes.names.to_pylist(), np.random.default_rng(0), []
        for kind in ("sex, noise", "age, noise") * max(suite.heritable_traits // 8, 1):
            column, number, trait = _trait(kind, calls, rng)
            at = rng.choice(np.flatnonzero(calls.var(axis=0) > 0.3))
            effect = 7 / len(calls) ** 0.5 / calls[:, at].std() / number.std()
            found = _tested(genotypes, column, trait + effect * calls[:, at] * number)
            beta, se, p = (own[found["variant"] == names[at]][0] for own in list(found.values())[1:])
            errors.append((beta / effect, abs(beta - effect) < 1.96 * se, p < 0.05 / len(names)))
        ratio, covered, power = np.mean(errors, axis=0)
        lines.append([name, len(errors), f"{ratio:.2f}", f"{covered:.0%}", f"{power:.0%}"])
        suite.claim(f"{name}: beta_interaction is within 15% on average", abs(ratio - 1) < 0.15)
    table(["cohort", "traits", "estimate over truth", "within 1.96 se", "found"], lines)
