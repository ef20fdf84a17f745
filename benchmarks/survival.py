"""Time to an event beside ranger's survival forest: concordance out of bag, and the time of a tree.

python benchmarks/survival.py tables
python benchmarks/survival.py genotypes
python benchmarks/survival.py genotypes --samples 5000 --variants 2500 --ranger-trees 2 --trees 300
"""

import argparse
import json
from pathlib import Path

import numpy as np
from common import HERE, WORK, add_rscript, cohort, measure, table

import weald


def in_r(args: argparse.Namespace, *words: object) -> str:
    return measure([args.rscript, HERE / "run_survival.R", *words])[2]


def tables(args: argparse.Namespace) -> None:
    """Four clinical tables, with both tools at their defaults but for 1,000 trees."""
    rows, path = [], args.work / "survival.csv"
    for name in ("veteran", "lung", "pbc", "gbsg"):
        in_r(args, "export", name, path)
        ours = weald.fit(path, label="status", time="time").summary
        theirs = json.loads(in_r(args, "fit", path, 1000, 0))
        rows.append([name, ours["samples"], f"{ours['oob_concordance']:.3f}", f"{theirs['concordance']:.3f}"])
    table(["table", "samples", "Weald", "ranger"], rows)


def genotypes(args: argparse.Namespace) -> None:
    """Ten variants set the hazard. Both tools have a tenth of the variants as candidates, and node size 3."""
    every, rng = weald.read_genotypes(f"{cohort(args.work, 5_000, 100_000)}.bed"), np.random.default_rng(1)
    chosen = every[: args.samples, :: 100_000 // args.variants]
    calls = chosen.to_numpy()
    risk = calls[:, rng.choice(np.flatnonzero(chosen.stats().maf > 0.2), 10, replace=False)].sum(axis=1)
    times, ends = rng.exponential(np.exp(-0.5 * (risk - risk.mean()))), rng.uniform(0, 4, len(calls))
    outcome, path = np.column_stack([np.minimum(times, ends), times < ends]), args.work / "survival.csv"
    header = ",".join(["time", "status", *chosen.names.to_pylist()])
    np.savetxt(path, np.hstack([outcome, calls]), "%.8g", ",", header=header, comments="")
    their_trees = args.ranger_trees or args.trees
    theirs = json.loads(in_r(args, "fit", path, their_trees, args.variants // 10))
    pheno = {"sample": chosen.samples.ids, "time": outcome[:, 0], "status": outcome[:, 1]}
    options = {"pheno": pheno, "pheno_name": "status", "time": "time", "importance": "impurity", "threads": 2}
    weald.fit(chosen, trees=2, **options)  # which loads the kernels
    ours = weald.fit(chosen, trees=args.trees, min_node_size=3, **options).summary
    each = ours["seconds"]["grow"] / args.trees, theirs["seconds"] / their_trees
    rows = [
        ["Weald", args.trees, f"{each[0]:.4f}", f"{ours['oob_concordance']:.3f}"],
        ["ranger", their_trees, f"{each[1]:.4f}", f"{theirs['concordance']:.3f}"],
    ]
    table(["tool", "trees", "seconds a tree", "concordance"], rows)
    print(f"{each[1] / each[0]:.0f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["tables", "genotypes"])
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--variants", type=int, default=2000)
    parser.add_argument("--trees", type=int, default=500)
    parser.add_argument("--ranger-trees", type=int, help="fewer, to time a large cohort")
    parser.add_argument("--work", type=Path, default=WORK)
    add_rscript(parser)
    arguments = parser.parse_args()
    globals()[arguments.check](arguments)
