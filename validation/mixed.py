"""The mixed model: false findings and power among relatives, agreement with GEMMA, and null traits."""

from collections import Counter

import numpy as np
import pyarrow as pa
from gemma import Gemma
from known import standard_cohort
from related_cohorts import heritable_traits, is_even, related_cohorts, sheet
from scipy.stats import binom
from verdicts import LEVEL, Suite, table

import weald
from weald._stats.significance import q_values

REFITS = 19


def _false_findings(tally: Counter, variants: pa.Table) -> None:
    even, p, q = is_even(variants), variants["p"].to_numpy(), variants["q"].to_numpy()
    tally.update(tested=np.sum(even & ~np.isnan(p)), small=np.sum(even & (p < 0.001)))
    tally.update(called=np.sum(q < LEVEL), false=np.sum(even & (q < LEVEL)), traits=1)


def _judge(suite: Suite, name: str, tally: Counter) -> list[str]:
    rate, share = tally["small"] / tally["tested"] / 0.001, tally["false"] / max(tally["called"], 1)
    suite.claim(f"{name}: on even chromosomes p < 0.001 is at most twice nominal", rate <= 2)
    cells = [name, f"{rate:.2f}", f"{tally['false']:,} of {tally['called']:,} ({share:.1%})"]
    if "family_wise" not in tally:
        return [*cells, ""]
    suite.claim(
        f"{name}: p_genome keeps its 5%", tally["family_wise"] <= binom.ppf(0.99, tally["traits"], LEVEL)
    )
    return [*cells, f"{tally['family_wise']} of {tally['traits']}"]


def relatives(suite: Suite) -> None:
    """`weald fit` at its defaults, beside GEMMA. Cases are the highest fifth of the same traits."""
    errors, power = [], []
    for name, genotypes in related_cohorts(suite):
        gemma, measured, cases, found = (
            Gemma(genotypes, suite.work / "gemma"),
            Counter(),
            Counter(),
            Counter(),
        )
        # A small cohort finds few of its planted variants, so it takes more traits to compare the tools.
        traits = suite.heritable_traits * (3 if len(genotypes) < 1000 else 1)
        for seed, trait in enumerate(heritable_traits(genotypes, traits), 1):
            run = weald.fit(genotypes, pheno=sheet(genotypes, trait.values), permutations=REFITS, seed=seed)
            _false_findings(measured, run.importance)
            measured["family_wise"] += bool(
                (run.loci["p_genome"].to_numpy()[is_even(run.loci)] <= LEVEL).any()
            )
            ours = dict(zip(*(run.importance[key].to_numpy() for key in ("variant", "q")), strict=True))
            theirs = q_values(gemma.test(trait.values)[2])
            for kind in ("additive", "overdominant"):
                for at in getattr(trait, kind):
                    hits = {"weald": ours[genotypes.names[at].as_py()] < LEVEL, "gemma": theirs[at] < LEVEL}
                    found.update({(kind, tool): int(hit) for tool, hit in (hits | {"planted": 1}).items()})
            is_case = (trait.values > np.quantile(trait.values, 0.8)).astype(int)
            _false_findings(cases, weald.assoc(genotypes, pheno=sheet(genotypes, is_case)).assoc)
        errors += [_judge(suite, f"{name}, measured", measured), _judge(suite, f"{name}, cases", cases)]
        both = measured + cases
        suite.claim(
            f"{name}: at most 5% of the calls are on even chromosomes",
            both["false"] <= LEVEL * both["called"],
        )
        for kind, factor in (("additive", 0.9), ("overdominant", 1.5)):
            if found[kind, "planted"]:
                power.append([name, kind, *(found[kind, key] for key in ("planted", "weald", "gemma"))])
                holds = found[kind, "weald"] >= factor * found[kind, "gemma"]
                suite.claim(f"{name}: {kind} power is at least {factor} of GEMMA's", holds)
    table(
        [
            "cohort",
            "p < 0.001, times nominal",
            "calls on even chromosomes",
            "traits with p_genome ≤ 0.05 there",
        ],
        errors,
    )
    table(["cohort", "effect", "planted", "found by Weald", "found by GEMMA"], power)


def agreement(suite: Suite) -> None:
    """Both are given the same kinship file.

    GEMMA's Wald test estimates the variances anew for each variant.
    """
    rows = []
    for name, genotypes in related_cohorts(suite):
        gemma, figures = Gemma(genotypes, suite.work / "gemma"), []
        for trait in heritable_traits(genotypes, 3):
            heritability, beta, p = gemma.test(trait.values)
            by_score = gemma.test(trait.values, by_score=True)[2]
            run = weald.assoc(genotypes, pheno=sheet(genotypes, trait.values), kinship=gemma.kinship)
            row_of = {variant: row for row, variant in enumerate(run.assoc["variant"].to_pylist())}
            ours = run.assoc.take([row_of[variant] for variant in genotypes.names.to_pylist()])
            pairs = [
                (ours["beta"].to_numpy(), beta),
                *((np.log(ours["p_additive"].to_numpy()), np.log(x)) for x in (by_score, p)),
            ]
            correlations = [np.ma.corrcoef(*map(np.ma.masked_invalid, pair))[0, 1] for pair in pairs]
            figures.append([-abs(run.summary["heritability"] - heritability), *correlations])
        gap, effects, logs, wald = np.min(figures, axis=0)
        rows.append([name, f"{-gap:.4f}", f"{effects:.5f}", f"{logs:.5f}", f"{wald:.5f}"])
        suite.claim(f"{name}: Weald agrees with GEMMA", -gap <= 0.02 and min(effects, logs) > 0.99)
    table(["cohort", "heritability differs by", "r of effects", "r of -log10 p, score", "Wald"], rows)


def large_nulls(suite: Suite) -> None:
    """Every tenth variant of the standard cohort, and as many unlinked ones with 3 to 100 minor alleles."""
    rng, common = np.random.default_rng(1), weald.read_genotypes(f"{standard_cohort(suite)}.bed")[:, ::10]
    samples, count = common.shape
    rare = rng.binomial(2, np.geomspace(3, 100, count)[:, None] / (2 * samples), (count, samples))
    variants = pa.concat_tables(
        [common.variants, common.variants.set_column(2, "id", pa.array(map("r{}".format, range(count))))]
    )
    genotypes = weald.Genotypes.from_codes(
        np.vstack([common.codes(np.arange(count)), rare]), variants=variants
    )
    rows = []
    for name, prevalence in (("measured", None), ("50% cases", 0.5), ("2% cases", 0.02)):
        runs = []
        for _ in range(suite.heritable_traits // 2):
            values = (
                rng.normal(size=samples) if prevalence is None else (rng.random(samples) < prevalence) * 1
            )
            runs.append(weald.assoc(genotypes, pheno=sheet(genotypes, values)).assoc)
        found = pa.concat_tables(runs)
        is_rare = np.char.startswith(found["variant"].to_numpy().astype(str), "r")
        for kind, chosen in (("common", ~is_rare), ("rare", is_rare)):
            rates = [
                np.sum(p < level) / np.sum(~np.isnan(p)) / level
                for p in (found[column].to_numpy()[chosen] for column in ("p_additive", "p"))
                for level in (0.05, 0.001, 0.0001)
            ]
            rows.append([name, kind, *(f"{rate:.2f}" for rate in rates)])
            suite.claim(
                f"{name}, {kind}: no more than nominal rates",
                max(rates[::3]) < 1.1 and max(rates[1::3]) < 1.4,
            )
    table(
        ["trait", "variants", "p_additive < 0.05", "< 0.001", "< 0.0001", "p < 0.05", "< 0.001", "< 0.0001"],
        rows,
    )
