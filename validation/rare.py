"""Tests of rare variants: beside R's SKAT, on traits that no rare variant affects, and on planted genes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import sequenced
from events import in_r
from pyarrow import csv
from sequenced import Sequenced, litters, null_trait
from verdicts import Suite, table

import weald

KINDS = ("skewed", "1% cases", "95% censored")
TESTS = ("p_burden", "p_skat", "p_uncollapsed", "p_acat")
LEVELS = (1e-2, 1e-3, 1e-4)
GENES = 4000


def write_genes(folder: Path, genes: list[np.ndarray], trait: dict[str, np.ndarray]) -> None:
    """As run_skat.R reads them. Each gene is [samples, variants], with NaN for a missing call."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    csv.write_csv(pa.table(trait), folder / "traits.csv")
    for number, calls in enumerate(genes):
        np.nan_to_num(calls, nan=-1).T.astype(np.int8).tofile(folder / f"gene{number:05}")


def beside_skat(suite: Suite) -> None:
    """A normal trait among people who count as unrelated. A fifth of the genes have effects."""
    rng, cohort = np.random.default_rng(0), sequenced.people(suite.data)
    numbers = np.unique(cohort.genes)[1::4]
    genes = [cohort.genotypes[:, cohort.genes == number].to_numpy() for number in numbers]
    trait = null_trait("normal", np.zeros(len(cohort.genotypes)), rng)
    trait["y"] += sum(np.nan_to_num(calls) @ rng.normal(0.05, 0.12, calls.shape[1]) for calls in genes[::5])
    pheno = {"IID": cohort.genotypes.samples.ids} | trait
    found = weald.rare(
        cohort.genotypes,
        pheno=pheno,
        pheno_name="y",
        covar_name="age",
        kinship="none",
        set_list=cohort.set_list(suite.work),
    )
    rows = {row["gene"]: row for row in found.rare.to_pylist() if row["max_freq"] == 0.01}
    rows, folder = [rows[f"G{number}"] for number in numbers], suite.work / "skat"
    write_genes(folder, genes, trait)
    burden, uncollapsed, _ = in_r(suite, "run_skat.R", folder).T
    rarest = [np.nansum(calls, axis=0) <= 10 for calls in genes]
    write_genes(
        folder,
        [np.column_stack([x[:, ~own], x[:, own].max(axis=1)]) for x, own in zip(genes, rarest, strict=True)],
        trait,
    )
    lines = []
    for name, theirs in (
        ("p_burden", burden),
        ("p_uncollapsed", uncollapsed),
        ("p_skat", in_r(suite, "run_skat.R", folder)[:, 1]),
    ):
        gaps = np.abs(np.log10(np.array([row[name] for row in rows]) / theirs))
        lines.append([name, len(gaps), f"{theirs.min():.0e}", f"{np.median(gaps):.4f}", f"{gaps.max():.3f}"])
        suite.claim(f"{name} is within 0.1 in log10 of SKAT's", gaps.max() < 0.1)
    table(["test", "genes", "lowest p", "median gap in log10", "largest"], lines)


def _cohorts(suite: Suite) -> Iterator[tuple[str, Sequenced]]:
    makers = {
        "litters": lambda: litters(5000, GENES),
        "few-litters": lambda: litters(2000, GENES),
        "strangers": lambda: litters(5000, GENES, is_shuffled=True),
        "soybean": lambda: sequenced.soybean(suite.data, GENES // 4),  # whose genes are far from independent
    }
    yield from ((name, makers[name]()) for name in suite.cohorts or makers if name in makers)


def fitted(
    suite: Suite, cohort: Sequenced, traits: list[dict[str, np.ndarray]]
) -> Iterator[dict[str, object]]:
    """For each trait, the keywords that give its null model, which the common variants alone make."""
    common = cohort.genotypes[:, cohort.genes < 0]
    for trait in traits:
        pheno, time = {"IID": common.samples.ids} | trait, "time" if "time" in trait else None
        out = suite.work / "null" / "model"
        shutil.rmtree(out.parent, ignore_errors=True)
        out.parent.mkdir(parents=True)
        yield {
            "null": weald.null(
                common, pheno=pheno, pheno_name="y", covar_name="age", time=time, out=out, threads=1
            ),
            "threads": 1,
        }


def false_genes(suite: Suite) -> None:
    """Each test's rate is that among the sets up to 1%, and `p` is the gene's."""
    lines = []
    for name, cohort in _cohorts(suite):
        set_list = cohort.set_list(suite.work)
        for kind in suite.kinds or KINDS:
            rng, found = np.random.default_rng(len(kind)), []
            count = suite.heritable_traits // {"strangers": 4, "few-litters": 5}.get(name, 1)
            traits = [null_trait(kind, cohort.polygenic(rng), rng) for _ in range(max(count, 1))]
            for keywords in fitted(suite, cohort, traits):
                rows = weald.rare(cohort.genotypes, set_list=set_list, **keywords).rare
                found.append(rows.filter(rows["max_freq"].to_numpy() == 0.01))
            rows = pa.concat_tables(found)
            rates = {test: rates_of(rows[test].to_numpy()) for test in ("p", *TESTS)}
            lines.append(
                [
                    name,
                    kind,
                    f"{len(rows):,}",
                    *(", ".join(f"{x:.2f}" for x in own) for own in rates.values()),
                ]
            )
            print(lines[-1], flush=True)
            suite.claim(f"{name}, {kind}: 0.5 to 1.5 times nominal", all(0.5 <= x <= 1.5 for x in rates["p"]))
    table(["cohort", "trait", "genes", "p: rate over nominal at 0.01, 1e-3, 1e-4", *TESTS], lines)


def rates_of(p: np.ndarray) -> list[float]:
    return [float(np.mean(p[~np.isnan(p)] <= level)) / level for level in LEVELS]


def planted_genes(suite: Suite) -> None:
    """Each variant of five genes has an effect that it cannot show alone. The bars are those of a human
    exome.
    """
    cohort, lines = litters(5000, 300), []
    set_list, planted = cohort.set_list(suite.work), np.arange(30, 300, 60)
    calls = [cohort.genotypes[:, cohort.genes == gene].to_numpy() for gene in planted]
    for kind, signs, size in (
        ("normal", "one", 0.28),
        ("normal", "both", 0.5),
        ("10% cases", "one", 1.1),
        ("80% censored", "one", 0.8),
    ):
        rng, found, alone = np.random.default_rng(2), [], []
        for _ in range(max(suite.heritable_traits // 10, 1)):
            effects = [size * rng.choice([1, 1 if signs == "one" else -1], x.shape[1]) for x in calls]
            scale = 0.4**0.5 if kind == "normal" else 0.7
            trait = null_trait(kind, cohort.polygenic(rng) + sum(map(np.dot, calls, effects)) / scale, rng)
            (keywords,) = fitted(suite, cohort, [trait])
            genes = {
                row["gene"]: row["p"]
                for row in weald.rare(cohort.genotypes, set_list=set_list, **keywords).genes.to_pylist()
            }
            found += [genes[f"G{gene}"] < 2.5e-6 for gene in planted]
            singles = weald.assoc(cohort.genotypes[:, np.isin(cohort.genes, planted)], **keywords).assoc
            alone += (
                np.nanmin(singles["p_additive"].to_numpy().reshape(len(planted), -1), axis=1) < 5e-8
            ).tolist()
        hidden = np.array(found)[~np.array(alone)]
        lines.append([kind, signs, size, len(found), len(hidden), int(hidden.sum())])
        suite.claim(f"{kind}, {signs}: most genes are found where no variant is", hidden.mean() > 0.5)
    table(
        ["trait", "signs", "effect", "genes", "with no variant at 5e-8", "of those, found at 2.5e-6"], lines
    )
