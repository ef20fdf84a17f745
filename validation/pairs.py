"""`weald pairs`: false interactions, planted ones, and agreement with PLINK 1.9."""

import csv
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from known import standard_cohort
from related_cohorts import heritable_traits, sheet
from scipy.special import expit
from verdicts import LEVEL, Suite, chance_range, table

import weald

SAMPLES, CHROMOSOMES, EACH = 1500, 10, 200
TOP = 100
Study = tuple[weald.Genotypes, np.ndarray]


def _r2(genotypes: weald.Genotypes, first: str, second: str) -> float:
    return float(np.corrcoef(genotypes.select(variants=[first, second]).to_numpy().T)[0, 1] ** 2)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


class Nulls:
    """Traits with no interaction, on every third variant from the starts of the cohort's chromosomes."""

    def __init__(self, whole: weald.Genotypes) -> None:
        chrom = whole.variants["chrom"].cast(pa.int64()).to_numpy()
        rows = [np.flatnonzero(chrom == 1 + 2 * at)[: 3 * EACH : 3] for at in range(CHROMOSOMES)]
        self.genotypes = whole[:SAMPLES, np.concatenate(rows)]
        self.calls, self.common = self.genotypes.to_numpy(), np.flatnonzero(self.genotypes.stats().maf > 0.15)

    def _genetic(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return _standard(_standard(self.calls[:, rng.choice(self.common, count)]).sum(axis=1))

    def noise(self, rng: np.random.Generator) -> Study:
        return self.genotypes, rng.normal(size=SAMPLES)

    def large_effect(self, rng: np.random.Generator) -> Study:
        """One variant has half of the variance, and ten more a quarter."""
        return self.genotypes, 2**0.5 * self._genetic(rng, 1) + self._genetic(rng, 10) + rng.normal(
            size=SAMPLES
        )

    def untyped(self, rng: np.random.Generator) -> Study:
        """The cause has half of the variance. It is removed, with every variant linked above an r² of 0.8."""
        cause = _standard(self.calls[:, rng.choice(self.common)])
        r2 = (cause @ (self.calls - self.calls.mean(axis=0)) / SAMPLES) ** 2 / (self.calls.var(axis=0) + 1e-9)
        return self.genotypes.select(variants=r2 < 0.8), cause + rng.normal(size=SAMPLES)

    def skewed(self, rng: np.random.Generator) -> Study:
        """The noise is log-normal."""
        return self.genotypes, 0.7 * self._genetic(rng, 5) + _standard(rng.lognormal(size=SAMPLES))

    def cases(self, rng: np.random.Generator) -> Study:
        """About one in six is a case. Three variants add up in log odds."""
        return self.genotypes, 1 * (rng.random(SAMPLES) < expit(1.2 * self._genetic(rng, 3) - 2))


def _rates(studies: Iterator[Study], kinship: Callable[[int], str]) -> tuple[int, int, int]:
    """The runs, those with a significant pair, and those with a linked one whose p is as low."""
    runs = unlinked = linked = 0
    for runs, (genotypes, values) in enumerate(studies, 1):
        result = weald.pairs(genotypes, pheno=sheet(genotypes, values), kinship=kinship(runs), threads=1)
        summary = result.summary
        unlinked += summary["significant_unlinked_pairs"] > 0
        linked += any(
            row["linked"] and row["p"] * summary["pairs_tested"] <= LEVEL for row in result.pairs.to_pylist()
        )
    return runs, unlinked, linked


def false_pairs(suite: Suite) -> None:
    """A fifth of the simulated cohort's runs have the default kinship, and the others none."""
    nulls, rates = Nulls(weald.read_genotypes(f"{standard_cohort(suite)}.bed")), {}
    for name, make in {
        "noise": nulls.noise,
        "additive, with a large effect": nulls.large_effect,
        "an untyped causal variant": nulls.untyped,
        "additive, with skewed noise": nulls.skewed,
        "cases, additive in log odds": nulls.cases,
    }.items():
        studies = (make(np.random.default_rng([seed, len(rates)])) for seed in range(suite.traits))
        rates[name] = _rates(studies, lambda run: "none" if run % 5 else "auto")
    if (soy := suite.data / "cohorts" / "soy_nam" / "soy.bed").exists():
        genotypes = weald.read_genotypes(soy)[:: suite.soybean_step]
        studies = ((genotypes, trait.values) for trait in heritable_traits(genotypes, suite.heritable_traits))
        rates["heritable, on soybean"] = _rates(studies, lambda _: "auto")
    else:
        print(f"skipped soybean: it needs {soy}")
    heads = ["trait", "runs", "with a significant pair", "with a linked pair whose p is as low"]
    table(heads, ([name, *counts] for name, counts in rates.items()))
    for name, (runs, unlinked, _) in rates.items():
        suite.claim(f"{name}: a false pair in at most about 5% of runs", unlinked <= chance_range(runs)[1])


def pairs_among_relatives(suite: Suite, runs: int = 10, strength: float = 120) -> None:
    """A pair is added to soybean's heritable traits. Its variance is `strength` over the samples."""
    if not (soy := suite.data / "cohorts" / "soy_nam" / "soy.bed").exists():
        print(f"skipped: needs {soy}")
        return
    genotypes, found = weald.read_genotypes(soy)[:: suite.soybean_step], 0
    stats, chrom = genotypes.stats(), np.array(genotypes.variants["chrom"].to_pylist())
    usable = np.flatnonzero((stats.maf > 0.3) & (stats.missing < 0.3 * len(genotypes)))
    for seed, trait in enumerate(heritable_traits(genotypes, runs)):
        rng = np.random.default_rng(seed)
        first = rng.choice(usable)
        pair = [first, rng.choice(usable[chrom[usable] != chrom[first]])]
        calls = genotypes.select(variants=pair).to_numpy()
        product = _standard(np.nan_to_num(calls - np.nanmean(calls, axis=0)).prod(axis=1))
        values = trait.values + (strength / len(genotypes)) ** 0.5 * product
        top = weald.pairs(genotypes, pheno=sheet(genotypes, values)).pairs.slice(0, 1).to_pylist()[0]
        found += (top["p_genome"] or 1) <= LEVEL and {top["chrom_a"], top["chrom_b"]} == set(chrom[pair])
    print(f"The top row is significant, and on the planted pair's chromosomes, in {found} of {runs} runs.")
    suite.claim("most pairs planted among relatives are found", found > runs / 2)


def planted_pairs(suite: Suite) -> None:
    prefix = standard_cohort(suite)
    genotypes, truth = (
        weald.read_genotypes(f"{prefix}.bed"),
        json.loads(Path(f"{prefix}.truth.json").read_text()),
    )
    found = weald.pairs(genotypes, pheno=f"{prefix}.pheno.csv", pheno_name="epistatic").pairs.to_pylist()
    rows = []
    for planted in (sorted(pair, key=lambda name: int(name[1:])) for pair in truth["epistatic"]):
        r2 = [
            min(_r2(genotypes, planted[0], row["variant_a"]), _r2(genotypes, planted[1], row["variant_b"]))
            for row in found[:3]
        ]
        row = found[best := int(np.argmax(r2))]
        leads = f"{row['variant_a']}, {row['variant_b']}"
        rows.append([", ".join(planted), best + 1, leads, round(max(r2), 3), f"{row['p']:.0e}"])
    table(["planted", "row", "its variants", "the lower r² with the planted", "p"], rows)
    print(f"Other significant rows: {sum((row['p_genome'] or 1) <= LEVEL for row in found[3:])}")
    suite.claim("the three planted pairs are the top three rows", all(row[3] > 0.9 for row in rows))


def _plink_top(
    suite: Suite, prefix: Path, trait: np.ndarray, is_case: bool, step: int
) -> list[tuple[str, str, float]]:
    """The best of the pairs that PLINK lists among every `step`-th variant, with their p."""
    names, out = np.loadtxt(f"{prefix}.bim", str, usecols=1)[::step], suite.work / "plink_pairs"
    ids = np.loadtxt(f"{prefix}.fam", str, usecols=1)
    Path(f"{out}.variants").write_text("\n".join(names))
    Path(f"{out}.pheno").write_text(
        "".join(f"{i} {i} {y + is_case}\n" for i, y in zip(ids, trait, strict=True))
    )
    inputs = ["--bfile", prefix, "--extract", f"{out}.variants", "--pheno", f"{out}.pheno", "--allow-no-sex"]
    test = ["--fast-epistasis", "boost"] if is_case else ["--epistasis"]
    subprocess.run(["plink1.9", *inputs, *test, "--out", out], check=True, capture_output=True)
    heads, *lines = map(str.split, Path(f"{out}.epi.{'cc' if is_case else 'qt'}").read_text().splitlines())
    lines.sort(key=lambda words: (float(words[heads.index("P")]), -float(words[heads.index("STAT")])))
    return [(words[1], words[3], float(words[heads.index("P")])) for words in lines[:TOP]]


def plink_pairs(suite: Suite, step: int = 20) -> None:
    """A pair lies in a row's loci if each of its variants is within 500 kb of one of the row's."""
    if not shutil.which("plink1.9"):
        print("skipped: needs plink1.9")
        return
    prefix, rows, holds = standard_cohort(suite), [], True
    genotypes = weald.read_genotypes(f"{prefix}.bed")[:, ::step]
    place = {site["id"]: (site["chrom"], site["pos"]) for site in genotypes.variants.to_pylist()}
    with open(f"{prefix}.pheno.csv", newline="") as file:
        records = list(csv.DictReader(file))

    def is_near(pair: list[str], row: dict) -> bool:
        return all(
            place[name][0] == row[f"chrom_{end}"] and abs(place[name][1] - row[f"pos_{end}"]) <= 500_000
            for name, end in zip(pair, "ab", strict=True)
        )

    for name, is_case in (("epistatic", True), ("epistatic", False), ("null", True)):
        values = np.array([float(record[name]) for record in records])
        values = 1 * (values > np.median(values)) if is_case else values
        ours = weald.pairs(genotypes, pheno=sheet(genotypes, values), kinship="none").pairs.to_pylist()
        theirs = _plink_top(suite, prefix, values, is_case, step)
        held = np.array([any(is_near(pair, row) for row in ours) for *pair, _ in theirs])
        strong = held[np.array([p for *_, p in theirs]) * len(place) * (len(place) - 1) / 2 <= LEVEL]
        test = "`--fast-epistasis boost`" if is_case else "`--epistasis`"
        counts = (f"{some.sum()} of {len(some)}" for some in (held[:10], strong, held))
        rows.append([f"`{name}`" + ", cut at its median" * is_case, test, *counts])
        holds = holds and held[:10].all() and strong.all()
    table(
        [
            "trait",
            "PLINK's test",
            "its top pairs",
            "its significant pairs",
            f"all that it lists, up to {TOP}",
        ],
        rows,
    )
    suite.claim("PLINK's top ten pairs, and its significant ones, lie in the reported pairs of loci", holds)
