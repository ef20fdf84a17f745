"""A time to an event: effects and p-values beside R's survival and coxme, and the rate of false hits."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from sequenced import LITTER, litters
from verdicts import Suite, table

import weald


def in_r(suite: Suite, script: str, folder: Path) -> np.ndarray:
    command = [suite.rscript, str(Path(__file__).with_name(script)), str(folder)]
    return np.loadtxt(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines(), ndmin=2
    )


def times(risk: np.ndarray, censored: float, steps: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Follow-up is recorded in so many `steps`, which makes ties."""
    age = rng.normal(size=len(risk))
    event, end = rng.exponential(size=len(risk)) * np.exp(-risk - 0.5 * age), rng.uniform(0.3, 1, len(risk))
    end *= np.quantile(event / end, 1 - censored)
    return {"y": 1 * (event < end), "time": np.ceil(steps * np.minimum(event, end) / end.max()), "age": age}


def _compared(
    suite: Suite,
    genotypes: weald.Genotypes,
    trait: dict[str, np.ndarray],
    chosen: list[int],
    kinship: np.ndarray | None,
) -> np.ndarray:
    """For each chosen variant: R's effect and p, and Weald's."""
    folder, given = suite.work / "cox", "none"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kinship.bin").unlink(missing_ok=True)
    if kinship is not None:
        kinship.tofile(folder / "kinship.bin")
        np.savetxt(given := str(folder / "k.rel"), kinship, "%g", "\t")
        Path(f"{given}.id").write_text("\n".join(genotypes.samples.ids))
    columns = {f"v{at}": genotypes[:, at] for at in chosen}
    csv.write_csv(pa.table(trait | columns), folder / "traits.csv")
    pheno = {"IID": genotypes.samples.ids} | trait
    found = weald.assoc(
        genotypes, pheno=pheno, pheno_name="y", time="time", covar_name="age", kinship=given, threads=1
    )
    rows = {row["variant"]: (row["beta"], row["p_additive"]) for row in found.assoc.to_pylist()}
    return np.hstack([in_r(suite, "run_cox.R", folder), [rows[name] for name in columns]])


def beside_r(suite: Suite) -> None:
    """One variant has the effect, and the others have none. coxme and Weald get the pedigree's kinship."""
    rows = []
    samples = 3000
    genotypes = litters(samples, 10, 400).genotypes
    sibs = np.kron(np.eye(samples // LITTER), np.ones((LITTER, LITTER))) / 2 + np.eye(samples) / 2
    for peer in ("coxph", "coxme"):
        kinship = sibs if peer == "coxme" else None
        for censored, steps in ((0.2, 10**6), (0.5, 12), (0.9, 100)):
            errors, gaps = [], []
            for seed, effect in enumerate((0.25, -0.4, 0.7, 1.4)):
                rng = np.random.default_rng(seed)
                chosen = rng.choice(
                    np.flatnonzero(genotypes.stats().maf > 0.1), 2 if peer == "coxme" else 12, replace=False
                ).tolist()
                shared = rng.normal(size=samples // LITTER).repeat(LITTER) + rng.normal(size=samples)
                risk = effect * genotypes[:, chosen[0]] + 0.4 * shared * (kinship is not None)
                found = _compared(suite, genotypes, times(risk, censored, steps, rng), chosen, kinship)
                errors.append(found[0, 2] / found[0, 0] - 1)
                gaps += np.abs(np.log10(found[:, 3] / found[:, 1]))[found[:, 1] > 1e-8].tolist()
            name = (
                f"{peer}, {censored:.0%} censored, {'no ties' if steps > 1000 else f'{steps} distinct times'}"
            )
            rows.append([name, *(f"{error:+.1%}" for error in errors), f"{max(gaps):.3f}"])
            suite.claim(f"{name}: log hazard ratios are within 5%", max(map(abs, errors)) < 0.05)
    table(["beside", "at 0.25", "at -0.4", "at 0.7", "at 1.4", "largest gap in log10 p, down to 1e-8"], rows)


def false_hits(suite: Suite) -> None:
    """Single variants with from 10 copies to 1%, among litters."""
    cohort, lines, rng = litters(5000, 1000), [], np.random.default_rng(0)
    common, genotypes = cohort.genotypes[:, cohort.genes < 0], cohort.genotypes[:, cohort.genes >= 0]
    copies, out = genotypes.stats().minor_count, suite.work / "events"
    for censored in (0.95, 0.3):
        found = []
        for _ in range(suite.heritable_traits // 2):
            pheno = {"IID": common.samples.ids} | times(0.7 * cohort.polygenic(rng), censored, 200, rng)
            null = weald.null(
                common, pheno=pheno, pheno_name="y", time="time", covar_name="age", out=out, threads=1
            )
            found.append(
                weald.assoc(genotypes[:, copies >= 10], null=null, threads=1).assoc["p_additive"].to_numpy()
            )
            shutil.rmtree(null)
        rates = [np.mean(np.concatenate(found) <= level) / level for level in (1e-3, 1e-4)]
        lines.append([f"{censored:.0%}", f"{sum(map(len, found)):,}", *(f"{rate:.2f}" for rate in rates)])
        suite.claim(f"{censored:.0%} censored: 0.5 to 1.5 times nominal", all(0.5 <= x <= 1.5 for x in rates))
    table(["censored", "tests", "rate over nominal at 1e-3", "at 1e-4"], lines)
