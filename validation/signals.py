"""Signals and credible sets, for simulated traits on real genotypes."""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from verdicts import Suite, table

import weald
from weald._api.assoc import AssocResult

SHARES = np.array([15, 6, 4, 3, 2, 2, 2, 2]) / 100
SMALL = 0.25
TAGGED = 0.5


class Cohort:
    """Its common variants. `calls` [samples, variants] are standardised."""

    def __init__(self, genotypes: weald.Genotypes) -> None:
        self.genotypes = genotypes[:, genotypes.stats().maf >= 0.05]
        self.counts = self.genotypes.to_numpy()
        self.counts = np.where(np.isnan(self.counts), np.nanmean(self.counts, axis=0), self.counts)
        self.calls = (self.counts - self.counts.mean(axis=0)) / self.counts.std(axis=0)
        self.row_of = {name: row for row, name in enumerate(self.genotypes.names.to_pylist())}

    def trait(self, seed: int, shares: np.ndarray, small: float) -> tuple[np.ndarray, np.ndarray]:
        """Its values and causes. The second cause lies within 25 variants of the first."""
        rng, (samples, variants) = np.random.default_rng(seed), self.calls.shape
        causes = rng.choice(np.arange(25, variants - 25), len(shares), replace=False)
        causes[1:2] = causes[:1] + rng.choice([-1, 1]) * rng.integers(1, 26)
        tiny = self.calls @ rng.normal(size=variants).astype(np.float32)
        large = self.calls[:, causes] @ (np.sqrt(shares) * rng.choice([-1, 1], len(shares)))
        noise = (1 - small - shares.sum()) ** 0.5 * rng.normal(size=samples)
        return large + small**0.5 * tiny / tiny.std() + noise, causes

    def results(self, traits: list[np.ndarray], hidden: np.ndarray | None = None) -> list[AssocResult]:
        """`weald assoc` at its defaults, without the `hidden` variants."""
        genotypes = self.genotypes[
            :, np.setdiff1d(np.arange(len(self.row_of)), [] if hidden is None else hidden)
        ]
        sheet = pa.table({"sample": genotypes.samples.ids} | {f"t{at}": own for at, own in enumerate(traits)})
        return list(weald.assoc(genotypes, pheno=sheet, all_traits=True).values())

    def sets(self, result: AssocResult) -> list[list[int]]:
        found: dict[str, list[int]] = {}
        for row in result.sets.to_pylist():
            found.setdefault(row["locus"], []).append(self.row_of[row["variant"]])
        return list(found.values())

    def tags(self, result: AssocResult, causes: np.ndarray) -> np.ndarray:
        """For each row, whether its lead is linked to a cause."""
        leads = [self.row_of[name] for name in result.loci["variant"].to_pylist()]
        return ((self.calls[:, leads].T @ self.calls[:, causes] / len(self.calls)) ** 2 >= TAGGED).any(axis=1)


def cohorts(suite: Suite) -> Iterator[tuple[str, Cohort]]:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
    from common import cohort

    folder = suite.data / "cohorts"
    paths = {"rice": "rice_44k/rice.bed", "pine": "pine_926/pine.bed", "soybean": "soy_nam/soy.bed"}
    for name in suite.cohorts or [*paths, "people"]:
        if name == "people":
            yield name, Cohort(weald.read_genotypes(f"{cohort(suite.work, 1_500, 10_000)}.bed"))
        elif folder.is_dir():
            step = suite.soybean_step if name == "soybean" else 1
            yield name, Cohort(weald.read_genotypes(folder / paths[name])[::step])
        else:
            print(f"skipped {name}: it needs {folder}")


class Tally:
    def __init__(self) -> None:
        self.sizes, self.right, self.found = [], 0, 0

    def add(self, sets: list[list[int]], causes: np.ndarray) -> None:
        self.sizes += map(len, sets)
        self.right += sum(np.isin(own, causes).any() for own in sets)
        self.found += int(np.isin(causes, [at for own in sets for at in own]).sum())

    def cells(self) -> list[str]:
        return [_share(self.right, len(self.sizes)), str(self.found), f"{np.median(self.sizes):g}"]


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def eight_causes(suite: Suite) -> None:
    """Beside a dense fit of the same model to the whole genome, where its script is there."""
    sys.path.append(str(spikes := suite.data.parent / "spikes"))
    rows = []
    for name, cohort in cohorts(suite):
        count = suite.heritable_traits * (
            3 if len(cohort.calls) < 500 else 1
        )  # a small cohort gives few sets
        traits = [cohort.trait(seed, SHARES, SMALL) for seed in range(count)]
        ours, dense, tags = Tally(), Tally(), []
        for result, (_, causes) in zip(cohort.results([own for own, _ in traits]), traits, strict=True):
            ours.add(cohort.sets(result), causes)
            tags += cohort.tags(result, causes).tolist()
        rows.append([name, count, *ours.cells(), _share(sum(tags), len(tags))])
        suite.claim(f"{name}: 90% of the sets hold a cause", ours.right >= 0.9 * len(ours.sizes))
        suite.claim(f"{name}: 85% of the leads are linked to a cause", np.mean(tags) >= 0.85)
        if (spikes / "finemap.py").exists():
            mapper = __import__("finemap").FineMapper(cohort.counts)
            for values, causes in traits:
                dense.add(mapper.credible_sets(values), causes)
            rows.append(["the same, dense", count, *dense.cells(), ""])
            is_as_good = ours.found >= dense.found and np.median(ours.sizes) <= np.median(dense.sizes)
            suite.claim(f"{name}: as many causes as the dense fit, in sets as small", is_as_good)
    table(
        [
            "cohort",
            "traits",
            "sets that hold a cause",
            "causes in a set",
            "median size",
            "leads linked to a cause",
        ],
        rows,
    )


def counts_of_rows(suite: Suite) -> None:
    """One cause has a fifth of the variance. A recessive one has that much too."""
    rows, one, none = [], np.array([0.2]), np.empty(0)
    for name, cohort in cohorts(suite):
        seeds, rng = range(1000, 1000 + suite.heritable_traits // 2), np.random.default_rng(0)
        single = [cohort.trait(seed, one, 0) for seed in seeds]
        kinds = {
            "one cause": (1, [values for values, _ in single], None),
            "one cause, not typed": (
                1,
                [values for values, _ in single],
                np.concatenate([at for _, at in single]),
            ),
            "tiny effects": (0, [cohort.trait(seed, none, 0.5)[0] for seed in seeds], None),
            "noise": (0, [cohort.trait(seed, none, 0)[0] for seed in seeds], None),
        }
        if (
            len(
                mixed := np.flatnonzero(
                    np.min([(cohort.counts == n).mean(axis=0) for n in range(3)], axis=0) > 0.08
                )
            )
            > 50
        ):
            marks = [cohort.counts[:, at] == 2 for at in rng.choice(mixed, len(seeds))]
            kinds["one recessive cause"] = (
                1,
                [own / own.std() / 2 + rng.normal(size=len(own)) for own in marks],
                None,
            )
        for kind, (right, traits, hidden) in kinds.items():
            found = Counter(min(len(result.loci), 2) for result in cohort.results(traits, hidden))
            rows.append([name, kind, *(found[count] for count in range(3))])
            if hidden is None:
                suite.claim(
                    f"{name}, {kind}: {right} row in nine traits of ten", found[right] >= 0.9 * len(traits)
                )
    table(["cohort", "trait", "no row", "one row", "more"], rows)


def beside_susier(suite: Suite) -> None:
    """susieR gets all the calls, with its defaults. The unrelated people have no small effects."""
    rows, folder = [], suite.work / "susie"
    folder.mkdir(parents=True, exist_ok=True)
    for name, cohort in cohorts(suite):
        traits = [
            cohort.trait(seed, SHARES, SMALL * (name != "people"))
            for seed in range(suite.heritable_traits // 8)
        ]
        ours, theirs, shared, same = Tally(), Tally(), 0, 0
        cohort.calls.T.astype("<f4").tofile(folder / "calls")
        np.array([values for values, _ in traits], "<f4").tofile(folder / "traits")
        script = Path(__file__).with_name("run_susie.R")
        lines = subprocess.run(
            [suite.rscript, script, folder, *map(str, cohort.calls.shape)],
            capture_output=True,
            text=True,
            check=True,
        ).stdout.splitlines()
        found = [[int(word) - 1 for word in line.split()] for line in lines]
        for at, result in enumerate(cohort.results([values for values, _ in traits])):
            own, other = cohort.sets(result), [set(row[1:]) for row in found if row[0] == at]
            ours.add(own, traits[at][1])
            theirs.add([list(each) for each in other], traits[at][1])
            shared += sum(any(each & set(mine) for each in other) for mine in own)
            same += sum(set(mine) in other for mine in own)
        rows.append([name, *ours.cells(), *theirs.cells(), shared, same])
        if name == "people":
            suite.claim("people: nine sets in ten overlap one of susieR's", shared >= 0.9 * len(ours.sizes))
        else:
            is_fewer = len(ours.sizes) - ours.right <= len(theirs.sizes) - theirs.right
            suite.claim(f"{name}: no more false sets than susieR", is_fewer)
    heads = ["sets that hold a cause", "causes", "median size"]
    table(["cohort", *heads, *(f"susieR: {head}" for head in heads), "sets that overlap", "equal sets"], rows)
