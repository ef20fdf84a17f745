"""Weald's forest beside ranger's and scikit-learn's, on simulated cohorts and two threads.

    python benchmarks/forest.py --rscript peers/bin/Rscript
    python benchmarks/forest.py --only case additive --peers ranger

The cost of one more tree is the difference in time between two runs, over their difference in trees.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from common import HERE, WORK, add_rscript, as_vcf, cohort, measure, ranger, table, weald_fit

THREADS = 2
WHOLE_RUNS = ["plink", "vcf", "threads", "memory", "compile", "default", "report"]


@dataclass(frozen=True)
class Workload:
    trait: str
    mtry: int
    depth: int
    node_size: int
    samples: int
    variants: int
    target: int
    peer_trees: tuple[int, int] = (2, 6)
    """Multiples of the thread count, a few seconds apart."""

    def __str__(self) -> str:
        size = f"{self.samples:,} x {self.variants:,}"
        depth = f"depth {self.depth}, node size {self.node_size}" if self.depth else "full depth"
        return f"{size}, `{self.trait}`, mtry {self.mtry:,}, {depth}"


def workloads(samples: int, variants: int) -> dict[str, Workload]:
    narrow = variants * 1024 // 10_000
    usual = (variants // 10, 15, 50, samples, variants)
    return {
        "case": Workload("case", *usual, target=1000),
        "additive": Workload("additive", *usual, target=300),
        "quintile": Workload("quintile", *usual, target=400),
        "deep": Workload("case", int(variants**0.5), 0, 1, samples, variants, 100, peer_trees=(2, 62)),
        "tall": Workload("case", narrow // 10, 15, 50, 10 * samples, narrow, 700, peer_trees=(2, 4)),
    }


def fit(args: argparse.Namespace, load: Workload, *flags: object, vcf: bool = False, env=None) -> dict:
    """One `weald fit`. Later `flags` override the usual ones."""
    prefix = cohort(args.work, load.samples, load.variants)
    usual = ["--mtry", load.mtry, "--max-depth", load.depth, "--min-node-size", load.node_size]
    usual += ["--trees", args.trees, "--threads", THREADS, "--importance", "impurity"]
    genotypes = as_vcf(prefix) if vcf else Path(f"{prefix}.bed")
    return weald_fit(genotypes, prefix, load.trait, args.work / "forest", *usual, *flags, env=env)


def weald_tree(args: argparse.Namespace, load: Workload, threads: int = THREADS) -> float:
    fit(args, load, "--trees", 2)  # compiles, and brings the files into the page cache
    few, many = (fit(args, load, "--trees", n * args.trees, "--threads", threads) for n in (1, 2))
    return (many["seconds"]["grow"] - few["seconds"]["grow"]) / args.trees


@cache
def ranger_tree(rscript: str, work: Path, load: Workload) -> float:
    prefix = cohort(work, load.samples, load.variants)
    settings = {"mtry": load.mtry, "depth": load.depth, "node_size": load.node_size, "threads": THREADS}
    few, many = (ranger(rscript, prefix, load.trait, trees=n, **settings)["seconds"] for n in load.peer_trees)
    return (many - few) / (load.peer_trees[1] - load.peer_trees[0])


def sklearn_tree(work: Path, load: Workload) -> float:
    prefix = cohort(work, load.samples, load.variants)
    settings = [*load.peer_trees, load.mtry, load.depth, load.node_size, THREADS]
    out = measure([sys.executable, HERE / "run_sklearn.py", prefix, load.trait, *settings])[2]
    return json.loads(out)["seconds_a_tree"]


def ratio(over: float, under: float) -> str:
    """Noise can leave a difference of times at or below zero in a small trial."""
    if over < 0 or under <= 0:
        return "too short to time"
    return f"{over / under:,.0f}" if over >= 100 * under else f"{over / under:.2f}"


def tree_rows(args: argparse.Namespace, loads: list[Workload]) -> Iterator[list[object]]:
    for load in loads:
        ours = weald_tree(args, load)
        row: list[object] = [load, f"{1000 * ours:.2f}"]
        for peer in args.peers:
            is_ranger = peer == "ranger"
            theirs = (
                ranger_tree(args.rscript, args.work, load) if is_ranger else sklearn_tree(args.work, load)
            )
            row += [f"{1000 * theirs:,.0f}", ratio(theirs, ours)]
        yield [*row, f"{load.target:,}"]


def whole_rows(args: argparse.Namespace, load: Workload) -> Iterator[list[object]]:
    def timed(what: str, seconds: float, trees: int) -> list[object]:
        against = "ranger" in args.peers and ratio(seconds, ranger_tree(args.rscript, args.work, load))
        return [what, f"{seconds:.2f} s", against or "", f"{trees} of ranger's trees at most"]

    fit(args, load, "--trees", 2)
    plain = fit(args, load)
    if "plink" in args.only:
        yield timed(f"start to exit, {args.trees:,} trees, PLINK", plain["wall"], 3)
    if "vcf" in args.only:
        fit(args, load, "--trees", 2, vcf=True)
        yield timed(f"start to exit, {args.trees:,} trees, BGZF VCF", fit(args, load, vcf=True)["wall"], 5)
    if "threads" in args.only:
        one, two = weald_tree(args, load, 1), weald_tree(args, load)
        times = f"{1000 * one:.2f} and {1000 * two:.2f} ms a tree"
        yield ["one thread against two", times, ratio(one, two), "1.8 at least"]
    if "memory" in args.only:
        yield ["peak memory", f"{plain['peak'] / 1e6:,.0f} MB", "", "800 MB at most"]
    if "compile" in args.only:
        with tempfile.TemporaryDirectory() as empty:
            cold, warm = (fit(args, load, "--trees", 2, env={"NUMBA_CACHE_DIR": empty}) for _ in range(2))
        yield timed("compiling, on the first run", cold["wall"] - warm["wall"], 12)
    if {"default", "report"} & set(args.only):
        fit(args, load, "--trees", 2, "--importance", "corrected")
        seconds = fit(args, load, "--importance", "corrected")["seconds"]
        if "default" in args.only:
            ours, base = seconds["grow"], plain["seconds"]["grow"]
            what = "growing for corrected importance, against impurity"
            yield [what, f"{ours:.2f} and {base:.2f} s", ratio(ours, base), "2.5 at most"]
        if "report" in args.only:
            yield timed("loci and report", seconds["loci"] + seconds["report"], 1)


def main() -> None:
    rows = [*workloads(0, 0), *WHOLE_RUNS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=5000, help="a multiple of 4")
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--trees", type=int, default=1000, help="Weald grows this many, then twice as many")
    parser.add_argument("--only", nargs="+", choices=rows, default=rows, help="the rows to measure")
    parser.add_argument("--peers", nargs="*", choices=["ranger", "sklearn"], default=["ranger", "sklearn"])
    add_rscript(parser)
    args = parser.parse_args()
    loads = workloads(args.samples, args.variants)
    if chosen := [load for name, load in loads.items() if name in args.only]:
        peers = [title for peer in args.peers for title in (f"{peer}, ms", f"{peer} / Weald")]
        table(["one more tree", "Weald, ms", *peers, "target against ranger"], tree_rows(args, chosen))
    if set(args.only) & set(WHOLE_RUNS):
        table([loads["case"], "measured", "ratio", "target"], whole_rows(args, loads["case"]))


if __name__ == "__main__":
    main()
