"""Forests on a tall table of numbers: Weald beside scikit-learn, ranger, LightGBM's forest mode and YDF.

Each fits full-depth trees on two threads, with the square root of the columns as candidates. Times are of
the whole fit from an array in memory, binning included. With --kdd, it gives the accuracy of
`--partition-by samples` on NSL-KDD instead.
"""

import argparse
import importlib.util
import logging
import math
import shutil
import time
from pathlib import Path

import numpy as np
from common import RANGER_SEEDS, WORK, add_rscript, measure, table
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import weald
from weald._frames.in_memory import ArrayCells
from weald._tables.bins import BinnedTable

THREADS = 2
KDD = "N 3 C 2 N C 4 N C 8 N 2 C 19 N L I"
RANGER = """
suppressMessages(library(ranger))
args <- commandArgs(trailingOnly = TRUE)
n <- as.integer(args[-1])
all <- matrix(readBin(args[1], "double", (n[1] + n[2]) * (n[3] + 1), size = 4), ncol = n[3] + 1, byrow = TRUE)
colnames(all) <- paste0("x", 0:n[3])
x <- all[1:n[1], -1]
seconds <- system.time(forest <- ranger(x = x, y = factor(all[1:n[1], 1]), num.trees = n[4],
  num.threads = n[5], seed = n[6], importance = "impurity", verbose = FALSE))[["elapsed"]]
predicted <- predict(forest, all[-(1:n[1]), -1], num.threads = n[5])$predictions
cat(seconds, mean(as.character(predicted) == as.character(all[-(1:n[1]), 1])))
"""


def fit_weald(x, y, trees):
    return weald.ForestClassifier(trees, n_jobs=THREADS).fit(x, y).predict


def fit_sklearn(x, y, trees):
    return RandomForestClassifier(trees, n_jobs=THREADS, random_state=1).fit(x, y).predict


def fit_lightgbm(x, y, trees):
    """Its trees cannot be unlimited, and it samples rows without replacement."""
    import lightgbm

    settings = {
        "boosting": "rf",
        "objective": "binary",
        "bagging_fraction": 0.632,
        "bagging_freq": 1,
        "feature_fraction_bynode": math.isqrt(x.shape[1]) / x.shape[1],
        "num_leaves": 4096,
        "min_data_in_leaf": 1,
        "num_threads": THREADS,
        "verbose": -1,
    }
    model = lightgbm.train(settings, lightgbm.Dataset(x, y), trees)
    return lambda new: model.predict(new) > 0.5


def fit_ydf(x, y, trees):
    import ydf

    learner = ydf.RandomForestLearner(
        "y",
        num_trees=trees,
        max_depth=-1,
        min_examples=1,
        num_threads=THREADS,
        compute_oob_performances=False,
    )
    model = learner.train({"x": x, "y": y}, verbose=0)
    return lambda new: model.predict_class({"x": new}).astype(int)


def run_ranger(args, x, y):
    args.work.mkdir(parents=True, exist_ok=True)
    data, script = args.work / "table.f32", args.work / "table.R"
    np.c_[y, x].astype(np.float32).tofile(data)
    script.write_text(RANGER)
    sizes = [args.rows, len(x) - args.rows, args.columns, args.trees, THREADS, RANGER_SEEDS[0]]
    return tuple(map(float, measure([args.rscript, script, data, *sizes])[2].split()))


def speed(args):
    informative = max(2, args.columns // 5)
    x, y = make_classification(args.rows * 5 // 4, args.columns, n_informative=informative, random_state=1)
    x, rows = x.astype(np.float32), args.rows
    fit_weald(x[:1000], y[:1000], 2)  # loads the kernels
    start = time.perf_counter()
    BinnedTable.of(ArrayCells(x[:rows]), THREADS)
    print(f"Binning alone takes {time.perf_counter() - start:.2f} s.")
    results = {}
    for name, module, fit in [
        ("Weald", "weald", fit_weald),
        ("scikit-learn", "sklearn", fit_sklearn),
        ("LightGBM, forest mode (4,096 leaves)", "lightgbm", fit_lightgbm),
        ("YDF", "ydf", fit_ydf),
    ]:
        if importlib.util.find_spec(module):
            importlib.import_module(module)
            start = time.perf_counter()
            predict = fit(x[:rows], y[:rows], args.trees)
            results[name] = time.perf_counter() - start, np.mean(predict(x[rows:]) == y[rows:])
        else:
            print(f"{name} is not installed.")
    if shutil.which(args.rscript):
        results["ranger"] = run_ranger(args, x, y)
    else:
        print("ranger is not installed: set RSCRIPT.")
    print(f"{rows:,} rows by {args.columns} columns, {args.trees} trees, {THREADS} threads\n")
    ours = results["Weald"][0]
    table(
        ["forest", "seconds", "times Weald's", "held-out accuracy"],
        [[name, f"{s:.2f}", f"{s / ours:.1f}", f"{accuracy:.2%}"] for name, (s, accuracy) in results.items()],
    )


def partitions(args):
    """Hold out 30% of the rows, and fit the rest in their own order and sorted by label."""
    import pandas as pd

    logging.getLogger("weald").setLevel(logging.ERROR)
    data = pd.read_csv(args.kdd, header=None)
    held = np.random.default_rng(1).random(len(data)) < 0.3
    args.work.mkdir(parents=True, exist_ok=True)
    files = {"held": data[held], "plain": data[~held], "sorted": data[~held].sort_values(41, kind="stable")}
    for name, frame in files.items():
        frame.to_csv(args.work / f"kdd_{name}.csv", header=False, index=False)
    label, rows = data[41].to_numpy(), []
    for count in (1, 2, 4, 8, 16, 32):
        rows.append([count, f"{(~held).sum() // count:,}"])
        for order in ("plain", "sorted"):
            split = {"partition_by": "samples", "partitions": count} if count > 1 else {}
            result = weald.fit(args.work / f"kdd_{order}.csv", descriptor=KDD, trees=128, **split)
            predicted = result.model.predict(args.work / "kdd_held.csv")["predicted"].to_numpy()
            rows[-1].append(f"{np.mean(predicted == label[held]):.1%}")
    table(["partitions", "rows in each", "held-out accuracy", "from a file sorted by label"], rows)
    x = pd.get_dummies(data.iloc[:, :41]).to_numpy(float)
    print(f"scikit-learn: {np.mean(fit_sklearn(x[~held], label[~held], 128)(x[held]) == label[held]):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--trees", type=int, default=20)
    parser.add_argument("--kdd", type=Path, metavar="FILE", help="NSL-KDD's KDDTest+.csv")
    add_rscript(parser)
    args = parser.parse_args()
    (partitions if args.kdd else speed)(args)


if __name__ == "__main__":
    main()
