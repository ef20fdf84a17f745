"""Do Weald's forests agree with ranger's, in out-of-bag error and in importances?

    python benchmarks/accuracy.py --rscript peers/bin/Rscript

Errors should agree within three standard errors. Importances should correlate with ranger's about as
well as two ranger runs do with each other: Pearson within 0.01, and Spearman within 0.03.
"""

import argparse
import csv
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from common import RANGER_SEEDS, WORK, add_rscript, cohort, ranger, table, weald_fit
from scipy.stats import pearsonr, spearmanr

DEPTH, NODE_SIZE, THREADS = 15, 50, 2


def both(args: argparse.Namespace, trait: str, trees: int, seed: int) -> tuple[float, float]:
    """Weald's and ranger's out-of-bag errors. Their importances are left in the work folder."""
    prefix, mtry = cohort(args.work, args.samples, args.variants), args.variants // 10
    flags = ["--trees", trees, "--mtry", mtry, "--max-depth", DEPTH, "--min-node-size", NODE_SIZE]
    flags += ["--seed", seed, "--threads", THREADS, "--importance", "impurity"]
    ours = weald_fit(Path(f"{prefix}.bed"), prefix, trait, args.work / "weald", *flags)
    settings = {"trees": trees, "mtry": mtry, "depth": DEPTH, "node_size": NODE_SIZE, "threads": THREADS}
    path = args.work / "ranger.importance.tsv"
    theirs = ranger(args.rscript, prefix, trait, seed=seed, importance=path, **settings)
    return ours["oob_error"], theirs["oob_error"]


def importances(path: Path) -> np.ndarray:
    with path.open() as file:
        rows = sorted(csv.DictReader(file, delimiter="\t"), key=lambda row: row["variant"])
    return np.array([float(row["importance"]) for row in rows])


def error_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    for trait in args.traits:
        errors = np.array([both(args, trait, args.error_trees, seed) for seed in RANGER_SEEDS[: args.seeds]])
        ours, theirs = errors.mean(axis=0)
        standard_error = np.sqrt(errors.var(axis=0, ddof=1).sum() / len(errors))
        yield [f"`{trait}`", f"{ours:.4f}", f"{theirs:.4f}", f"{(ours - theirs) / standard_error:+.1f}"]


def importance_rows(args: argparse.Namespace) -> Iterator[list[object]]:
    ours, theirs = [], []
    for seed in RANGER_SEEDS[:2]:
        both(args, args.traits[0], args.trees, seed)
        ours.append(importances(args.work / "weald.importance.tsv"))
        theirs.append(importances(args.work / "ranger.importance.tsv"))
    for name, correlate in (("Pearson", pearsonr), ("Spearman", spearmanr)):
        across = np.mean([correlate(*pair).statistic for pair in product(ours, theirs)])
        within = correlate(*theirs).statistic
        yield [name, f"{across:.3f}", f"{within:.3f}", f"{across - within:+.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=2000, help="a multiple of 4")
    parser.add_argument("--variants", type=int, default=10_240)
    parser.add_argument("--traits", nargs="+", default=["case", "additive", "quintile"])
    parser.add_argument("--seeds", type=int, choices=range(2, len(RANGER_SEEDS) + 1), default=10)
    parser.add_argument("--error-trees", type=int, default=50, help="trees for each out-of-bag error")
    parser.add_argument("--trees", type=int, default=1000, help="trees for the first trait's importances")
    parser.add_argument("--only", choices=["error", "importance"])
    add_rscript(parser)
    args = parser.parse_args()
    if args.only != "importance":
        title = f"out-of-bag error, {args.error_trees} trees, {args.seeds} seeds"
        table([title, "Weald", "ranger", "difference in standard errors"], error_rows(args))
    if args.only != "error":
        title = f"importances, `{args.traits[0]}`, {args.trees:,} trees"
        table([title, "Weald with ranger", "ranger with ranger", "difference"], importance_rows(args))


if __name__ == "__main__":
    main()
