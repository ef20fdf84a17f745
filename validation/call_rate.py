"""Does the default model learn which samples were typed in a worse batch? No variant matters here.

python validation/call_rate.py [COHORTS]
"""

import logging
import sys
from pathlib import Path

import numpy as np

import weald

DATA = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "shared/data/cohorts")


def lost_calls(kind: str, is_worse: np.ndarray, variants: int, rng: np.random.Generator) -> np.ndarray:
    """[variants, samples]."""
    chance = rng.random((variants, len(is_worse)))
    if kind == "a tenth at random":
        return is_worse & (chance < 0.1)
    if kind == "a third at random":
        return is_worse & (chance < 0.33)
    if kind == "a fifth of the markers":
        return is_worse & (rng.random((variants, 1)) < 0.2)
    return (is_worse == (rng.random((variants, 1)) < 0.5)) & (chance < 0.2)


if __name__ == "__main__":
    logging.getLogger("weald").setLevel(logging.ERROR)
    for cohort in ("wheat_599/wheat", "pine_926/pine", "rice_44k/rice"):
        whole = weald.read_genotypes(DATA / f"{cohort}.bed")
        whole = whole[:, :: max(1, whole.shape[1] // 3000)]
        for kind in (
            "a tenth at random",
            "a third at random",
            "a fifth of the markers",
            "as many, elsewhere",
        ):
            found = []
            for seed in (1, 2):
                rng, codes = np.random.default_rng(seed), whole.codes(np.arange(whole.shape[1]))
                is_worse = rng.random(len(whole)) < 0.5
                codes[lost_calls(kind, is_worse, len(codes), rng)] = 255
                genotypes = weald.Genotypes.from_codes(codes)
                pheno = {"sample": genotypes.samples.ids, "y": is_worse * 1}
                summary = weald.fit(
                    genotypes, pheno=pheno, cv=3, trees=100, importance="impurity", threads=1
                ).summary
                members = {name: round(each["auc"], 2) for name, each in summary["members"].items()}
                found.append(f"AUC {summary['cv_auc']:.2f} {members}")
            print(cohort, kind, *found, sep="; ", flush=True)
