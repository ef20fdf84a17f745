"""Traits without any cause that break a plain test's assumptions, and the power that guarding costs."""

import csv
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.stats import chi2
from signals import SHARES, SMALL, Cohort, cohorts
from verdicts import Suite, chance_range, table

import weald
from weald._genotypes.packing import pack

RATE, COPIES = 0.001, 20


def _kinds(cohort: Cohort, count: int) -> Iterator[tuple[str, list[np.ndarray]]]:
    """The wide group is the fifth of the samples that are most akin to one of them."""
    rng, calls = np.random.default_rng(0), cohort.calls
    noise = rng.normal(size=(count, len(calls)))
    kinship = calls[rng.choice(len(calls), count)] @ calls.T
    yield (
        "a group with twice the spread",
        list(noise * (1 + (kinship > np.quantile(kinship, 0.8, axis=1)[:, None]))),
    )
    yield "log-normal", list(np.exp(noise))
    yield "one value 12 deviations out", list(noise + 12 * np.eye(len(calls))[rng.choice(len(calls), count)])


def _results(cohort: Cohort, codes: np.ndarray, traits: np.ndarray) -> list:
    genotypes = weald.Genotypes.from_codes(codes, variants=cohort.genotypes.variants)
    sheet = pa.table({"sample": genotypes.samples.ids} | {f"t{at}": own for at, own in enumerate(traits)})
    return list(weald.assoc(genotypes, pheno=sheet, all_traits=True).values())


def _inbred(cohort: Cohort, count: int) -> list:
    """Samples lose none, an eighth, a quarter or half of their heterozygosity, in runs of 20 variants.

    That has a third of the trait's variance.
    """
    rng, codes = np.random.default_rng(2), cohort.genotypes.codes(np.arange(cohort.calls.shape[1]))
    inbreeding = rng.choice([0, 0, 0.125, 0.25, 0.5], len(cohort.calls))
    is_lost = (rng.random((len(codes) // 20 + 1, len(inbreeding))) < inbreeding).repeat(20, axis=0)[
        : len(codes)
    ]
    codes = np.where(is_lost & (codes == 1), 2 * rng.integers(2, size=codes.shape), codes)
    return _results(
        cohort, codes, rng.normal(size=(count, len(inbreeding))) - inbreeding / inbreeding.std() / 2**0.5
    )


def _entered_twice(cohort: Cohort, count: int) -> list:
    rng, samples = np.random.default_rng(1), len(cohort.calls)
    rows = np.append(np.arange(samples), rng.choice(samples, COPIES, replace=False))
    codes = cohort.genotypes.codes(np.arange(cohort.calls.shape[1]))
    return _results(cohort, codes[:, rows], rng.normal(size=(count, samples))[:, rows])


def awkward_nulls(suite: Suite) -> None:
    rows, count = [], suite.heritable_traits // 2
    for name, cohort in cohorts(suite):
        found = {"inbreeding depression": _inbred(cohort, count)}
        found |= {kind: cohort.results(traits) for kind, traits in _kinds(cohort, count)}
        found[f"{COPIES} samples entered twice"] = _entered_twice(cohort, count)
        for kind, results in found.items():
            p = np.concatenate([own.assoc["p"].to_numpy() for own in results])
            rate, some = np.sum(p < RATE) / np.sum(p >= 0) / RATE, sum(len(own.loci) > 0 for own in results)
            heritability = np.mean([own.summary["heritability"] for own in results])
            rows.append([name, kind, f"{rate:.2f}", f"{some} of {count}", f"{heritability:.2f}"])
            suite.claim(
                f"{name}, {kind}: no more hits than chance", rate <= 2 and some <= chance_range(count)[1]
            )
    table(["cohort", "trait", f"p < {RATE}, times nominal", "traits with a signal", "heritability"], rows)


def power_kept(suite: Suite) -> None:
    """On well-behaved traits, beside an earlier release, which has none of the guards."""
    if suite.earlier is None:
        print("skipped: it needs --earlier")
        return
    rows, prefix = [], suite.work / "power"
    for name, cohort in cohorts(suite):
        traits = [cohort.trait(seed, SHARES, SMALL) for seed in range(suite.heritable_traits // 4)]
        _write(prefix, cohort.genotypes, [values for values, _ in traits])
        inputs = [f"{prefix}.bed", "--pheno", f"{prefix}.csv", "--all-traits", "--out", prefix]
        subprocess.run([suite.earlier, "assoc", *inputs], check=True, capture_output=True)
        ours, theirs = [], []
        for at, (result, (_, causes)) in enumerate(
            zip(cohort.results([own for own, _ in traits]), traits, strict=True)
        ):
            with open(f"{prefix}.t{at}.assoc.tsv", newline="") as file:
                earlier = {row["variant"]: row["p"] for row in csv.DictReader(file, delimiter="\t")}
            now = dict(zip(*(result.assoc[key].to_pylist() for key in ("variant", "p")), strict=True))
            ours += [now[cohort.genotypes.names[row].as_py()] for row in causes]
            theirs += [float(earlier[f"v{row}"]) for row in causes]
        level = 0.05 / cohort.calls.shape[1]
        found = [int(np.sum(np.array(own) < level)) for own in (ours, theirs)]
        ratio = np.mean(chi2.isf(ours, 1)) / np.mean(chi2.isf(theirs, 1))
        rows.append([name, len(ours), *found, f"{ratio:.3f}"])
        suite.claim(f"{name}: at most a twentieth of the power is lost", found[0] >= 0.95 * found[1])
    table(["cohort", "causes", "significant", "in the earlier release", "mean chi-squared, as a share"], rows)


def _write(prefix: Path, genotypes: weald.Genotypes, traits: list[np.ndarray]) -> None:
    packed, samples = pack(genotypes.codes(np.arange(genotypes.shape[1]))), range(len(genotypes))
    Path(f"{prefix}.bed").write_bytes(
        b"\x6c\x1b\x01" + (~packed & 0xAA | ~(packed ^ packed >> 1) & 0x55).tobytes()
    )
    sites = enumerate(genotypes.variants.to_pylist())
    Path(f"{prefix}.bim").write_text(
        "".join(f"{row['chrom']} v{at} 0 {row['pos']} G A\n" for at, row in sites)
    )
    Path(f"{prefix}.fam").write_text("".join(f"S{at} S{at} 0 0 0 -9\n" for at in samples))
    with open(f"{prefix}.csv", "w", newline="") as file:
        head = ["sample", *(f"t{at}" for at in range(len(traits)))]
        csv.writer(file).writerows([head, *zip((f"S{at}" for at in samples), *traits, strict=True)])
