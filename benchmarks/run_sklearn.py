"""Time scikit-learn's forest on a cohort from make_cohort.py, and print the seconds of one more tree."""

import argparse
import csv
import json
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

ALT_COUNT_OF_BED_CODE = np.array([2, np.nan, 1, 0], np.float32)


def read_bed(prefix: str, samples: int) -> np.ndarray:
    """Samples by variants as float32, with each variant contiguous, which is scikit-learn's fastest form."""
    packed = np.fromfile(f"{prefix}.bed", np.uint8, offset=3).reshape(-1, (samples + 3) // 4)
    of_byte = ALT_COUNT_OF_BED_CODE[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
    return np.ascontiguousarray(of_byte[packed].reshape(len(packed), -1)[:, :samples]).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("trait")
    for name in ("few", "many", "mtry", "depth", "node_size", "threads"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    with open(f"{args.prefix}.pheno.csv") as file:
        trait = np.array([row[args.trait] for row in csv.DictReader(file)])
    calls, classes = read_bed(args.prefix, len(trait)), len(set(trait)) <= 5
    seconds = []
    for trees in (args.few, args.many):
        forest = (RandomForestClassifier if classes else RandomForestRegressor)(
            trees,
            max_features=args.mtry,
            max_depth=args.depth or None,
            min_samples_split=args.node_size + 1,
            n_jobs=args.threads,
            random_state=1,
        )
        start = time.perf_counter()
        forest.fit(calls, trait if classes else trait.astype(float))
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds_a_tree": (seconds[1] - seconds[0]) / (args.many - args.few)}))


if __name__ == "__main__":
    main()
