"""The cost of one more tree, beside other forests, on simulated cohorts and two threads.

    python benchmarks/forest.py --rscript peers/bin/Rscript
    python benchmarks/forest.py --only case --peers sklearn lightgbm xgboost ydf
    python benchmarks/forest.py --only case additive --instructions native avx2 128-bit

That cost is the difference in time between two runs, over their difference in trees. Other work on a machine
can only slow a run, so each of Weald's is the fastest of a few.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import HERE, WEALD, WORK, add_earlier, add_rscript, cohort, measure, ranger, table, weald_fit

from weald import load_model

THREADS = 2
STUMPS = {"trees": THREADS, "mtry": 1, "depth": 1}
PEERS = ["ranger", "sklearn", "lightgbm", "xgboost", "ydf"]
INSTRUCTIONS = {
    "native": {},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+bmi,+bmi2,+popcnt,+lzcnt"},
    "128-bit": {"NUMBA_CPU_NAME": "generic"},
}


@dataclass(frozen=True)
class Workload:
    trait: str
    mtry: int
    depth: int
    node_size: int
    samples: int
    variants: int
    peer_trees: tuple[int, int] = (0, 4)
    """Multiples of the thread count, a few seconds apart. For none, ranger's set-up is timed on stumps."""
    trees: float = 1
    """Weald's, as a multiple of --trees."""

    def __str__(self) -> str:
        size = f"{self.samples:,} x {self.variants:,}"
        depth = f"depth {self.depth}" if self.depth else "full depth"
        return f"{size}, `{self.trait}`, mtry {self.mtry:,}, {depth}, node size {self.node_size}"


def workloads(samples: int, variants: int) -> dict[str, Workload]:
    narrow = variants * 1024 // 10_000
    usual = (variants // 10, 15, 50, samples, variants)
    return {
        "case": Workload("case", *usual),
        "additive": Workload("additive", *usual),
        "quintile": Workload("quintile", *usual),
        "deep": Workload("case", int(variants**0.5), 0, 1, samples, variants, (2, 62), 3),
        "tall": Workload("case", narrow // 10, 15, 50, 10 * samples, narrow, (2, 4)),
        "full": Workload("additive", variants // 10, 0, 5, samples, variants, (0, 4), 0.6),
        "large": Workload("case", variants // 10, 0, 1, 10 * samples, variants, (0, 2), 0.3),
    }


def growing(
    args: argparse.Namespace, load: Workload, instructions: str, command: str | None, trees: int
) -> float:
    prefix, env = cohort(args.work, load.samples, load.variants), INSTRUCTIONS[instructions]
    flags = ["--mtry", load.mtry, "--max-depth", load.depth, "--min-node-size", load.node_size]
    flags += ["--threads", THREADS, "--model", "forest", "--importance", "impurity", "--trees", trees]
    inputs = Path(f"{prefix}.bed"), prefix, load.trait, args.work / "forest"
    return weald_fit(*inputs, *flags, env=env, weald=[command] if command else WEALD)["seconds"]["grow"]


def weald_tree(args: argparse.Namespace, load: Workload, instructions: str) -> list[float]:
    """For this release, and then any earlier one. They take turns. The first turn may have to compile."""
    commands = [None, *filter(None, [args.earlier])]
    more = round(load.trees * args.trees)
    turns = [
        [[growing(args, load, instructions, each, trees) for each in commands] for trees in (2, 2 + more)]
        for _ in range(args.repeats)
    ]
    few, many = np.min(turns, axis=0)
    return list((many - few) / more)


def peer_tree(args: argparse.Namespace, load: Workload, peer: str, nodes: int) -> tuple[float, float]:
    """The seconds of a tree, and its nodes."""
    prefix = cohort(args.work, load.samples, load.variants)
    if peer == "ranger":
        settings = {"mtry": load.mtry, "depth": load.depth, "node_size": load.node_size, "threads": THREADS}
        runs = [settings | ({"trees": n} if n else STUMPS) for n in load.peer_trees]
        few, many = (ranger(args.rscript, prefix, load.trait, **run) for run in runs)
        more = load.peer_trees[1] - load.peer_trees[0]
        return (many["seconds"] - few["seconds"]) / more, many["nodes_per_tree"]
    trees = [n + THREADS * (not load.peer_trees[0]) for n in load.peer_trees]
    numbers = [*trees, load.mtry, load.depth, load.node_size, nodes, THREADS]
    out = measure([sys.executable, HERE / "run_peer.py", peer, prefix, load.trait, *numbers])[2]
    found = json.loads(out.splitlines()[-1])
    return found["seconds_a_tree"], found["nodes_per_tree"]


def ratio(over: float, under: float) -> str:
    """Noise can leave a difference of times at or below zero in a small trial."""
    if over < 0 or under <= 0:
        return "too short to time"
    return f"{over / under:,.0f}" if over >= 100 * under else f"{over / under:.2f}"


def rows(args: argparse.Namespace, load: Workload) -> Iterator[list[object]]:
    ours = {each: weald_tree(args, load, each) for each in args.instructions}
    nodes = round(load_model(args.work / "forest.model")._data.forests[0].sizes.mean())
    for each, (seconds, *earlier) in ours.items():
        yield [load, f"Weald, {each}", nodes, f"{1000 * seconds:.2f}", ""]
        for theirs in earlier:
            yield [load, f"the earlier release, {each}", "", f"{1000 * theirs:.2f}", ratio(theirs, seconds)]
    for peer in args.peers:
        theirs, own_nodes = peer_tree(args, load, peer, nodes)
        ratios = ", ".join(ratio(theirs, seconds[0]) for seconds in ours.values())
        yield [load, peer, round(own_nodes), f"{1000 * theirs:,.0f}", ratios]


def main() -> None:
    names = list(workloads(0, 0))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=5000, help="a multiple of 4")
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--trees", type=int, default=1000, help="Weald grows two, then this many more")
    parser.add_argument("--repeats", type=int, default=3, help="at least 2, unless the kernels are compiled")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the workloads to measure")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["ranger"])
    parser.add_argument("--instructions", nargs="+", choices=INSTRUCTIONS, default=["native"])
    add_earlier(parser)
    add_rscript(parser)
    args = parser.parse_args()
    loads = [load for name, load in workloads(args.samples, args.variants).items() if name in args.only]
    header = ["workload", "forest", "nodes a tree", "ms a tree", "times Weald's"]
    table(header, [row for load in loads for row in rows(args, load)])


if __name__ == "__main__":
    main()
