"""Time another package's forest on a cohort from make_cohort.py, and print the cost of one more tree.

Only scikit-learn can stop at a node size. The others are held to trees of the same size in their own ways.
LightGBM and XGBoost draw 63.2% of the samples without replacement, and bin the calls before the clock starts.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable

import numpy as np

ALT_COUNT_OF_BED_CODE = np.array([2, np.nan, 1, 0], np.float32)
IN_BAG = 0.632
Grow = Callable[[int], float]  # grows so many trees, and gives their mean number of nodes


def read_bed(prefix: str, samples: int) -> np.ndarray:
    """Samples by variants as float32, with each variant contiguous, which is scikit-learn's fastest form."""
    packed = np.fromfile(f"{prefix}.bed", np.uint8, offset=3).reshape(-1, (samples + 3) // 4)
    of_byte = ALT_COUNT_OF_BED_CODE[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
    return np.ascontiguousarray(of_byte[packed].reshape(len(packed), -1)[:, :samples]).T


def sklearn(calls: np.ndarray, y: np.ndarray, classes: int, args: argparse.Namespace) -> Grow:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    def grow(trees: int) -> float:
        forest = (RandomForestClassifier if classes else RandomForestRegressor)(
            trees,
            max_features=args.mtry,
            max_depth=args.depth or None,
            min_samples_split=args.node_size + 1,
            n_jobs=args.threads,
            random_state=1,
        )
        return np.mean([tree.tree_.node_count for tree in forest.fit(calls, y)])

    return grow


def lightgbm(calls: np.ndarray, y: np.ndarray, classes: int, args: argparse.Namespace) -> Grow:
    import lightgbm

    settings = {
        "boosting": "rf",
        "objective": "multiclass" if classes > 2 else "binary" if classes else "regression",
        "num_class": classes if classes > 2 else 1,
        "bagging_fraction": IN_BAG,
        "bagging_freq": 1,
        "feature_fraction_bynode": args.mtry / calls.shape[1],
        "max_depth": args.depth or -1,
        "num_leaves": (args.nodes + 1) // 2,
        "min_data_in_leaf": 1,
        "min_data_in_bin": 1,
        "max_bin": 4,
        "enable_bundle": False,
        "force_col_wise": True,
        "num_threads": args.threads,
        "verbose": -1,
    }
    booster = lightgbm.Booster(settings, lightgbm.Dataset(calls, y, params=settings))

    def grow(trees: int) -> float:
        for _ in range(trees):
            booster.update()
        return 2 * int(booster.model_to_string().rpartition("\nnum_leaves=")[2].split()[0]) - 1

    return grow


def xgboost(calls: np.ndarray, y: np.ndarray, classes: int, args: argparse.Namespace) -> Grow:
    import xgboost

    data = xgboost.QuantileDMatrix(calls, y, max_bin=4, nthread=args.threads)
    settings = {
        "objective": "multi:softprob" if classes > 2 else "reg:squarederror",  # Gini, for two classes
        "learning_rate": 1,
        "reg_lambda": 1e-5,
        "subsample": IN_BAG,
        "colsample_bynode": args.mtry / calls.shape[1],
        "max_depth": args.depth,
        "max_leaves": (args.nodes + 1) // 2,
        "max_bin": 4,
        "nthread": args.threads,
    } | ({"num_class": classes} if classes > 2 else {})

    def grow(trees: int) -> float:
        booster = xgboost.train(settings | {"num_parallel_tree": trees}, data, 1)
        return np.mean([tree.count("\n") for tree in booster.get_dump()])

    return grow


def ydf(calls: np.ndarray, y: np.ndarray, classes: int, args: argparse.Namespace) -> Grow:
    import ydf

    data = ydf.create_vertical_dataset(
        {"x": calls, "y": y.astype(str) if classes else y},
        discretize_numerical_columns=bool(classes),
        min_vocab_frequency=1,
    )

    def grow(trees: int) -> float:
        learner = ydf.RandomForestLearner(
            "y",
            ydf.Task.CLASSIFICATION if classes else ydf.Task.REGRESSION,
            num_trees=trees,
            num_candidate_attributes=args.mtry,
            max_depth=args.depth + 1 if args.depth else -1,
            min_examples=max(1, args.node_size // 3),
            sorting_strategy="IN_NODE",
            compute_oob_performances=False,
            num_threads=args.threads,
        )
        return learner.train(data, verbose=0).num_nodes() / trees

    return grow


def main() -> None:
    peers = {peer.__name__: peer for peer in (sklearn, lightgbm, xgboost, ydf)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("prefix")
    parser.add_argument("trait")
    for name in ("few", "many", "mtry", "depth", "node_size", "nodes", "threads"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    with open(f"{args.prefix}.pheno.csv") as file:
        trait = np.array([row[args.trait] for row in csv.DictReader(file)])
    labels, numbers = np.unique(trait, return_inverse=True)
    classes = len(labels) if len(labels) <= 5 else 0
    y = numbers if classes else trait.astype(float)
    grow, seconds = peers[args.peer](read_bed(args.prefix, len(trait)), y, classes, args), []
    for trees in (args.few, args.many):
        start = time.perf_counter()
        nodes = grow(trees)
        seconds.append(time.perf_counter() - start)
    each = (seconds[1] - seconds[0]) / (args.many - args.few)
    print(json.dumps({"seconds_a_tree": each, "nodes_per_tree": nodes}))


if __name__ == "__main__":
    main()
