"""GBLUP and the ensemble beside rrBLUP, BGLR, LightGBM and ranger, on the same folds of real cohorts.

uv run --with lightgbm python benchmarks/prediction.py accuracy|speed|scale
"""

import argparse
import csv
import json
import logging
from pathlib import Path

import numpy as np
from biobank_cohorts import sibs, traits
from common import HERE, WEALD, WORK, add_rscript, measure, table
from mixed import BLAS

import weald

TRAITS = {
    "wheat_599/wheat": ["yield_e1", "yield_e2", "yield_e3", "yield_e4"],
    "rice_44k/rice": ["amylose_content", "plant_height", "protein_content", "seed_length"],
    "pine_926/pine": ["diameter"],
    "soy_nam/soy": ["protein", "seed_weight", "yield"],
}
PEERS = {"rrblup": "rrBLUP", "bglr": "BGLR", "ranger": "ranger"}


def lines_of(prefix: Path, trait: str, step: int = 1) -> tuple[weald.Genotypes, np.ndarray, np.ndarray]:
    """Genotypes, trait and folds from 1: the file's own, or five random ones."""
    genotypes = weald.read_genotypes(f"{prefix}.bed")
    with open(prefix.with_name("pheno.csv"), newline="") as file:
        rows = {row["sample"]: row for row in list(csv.DictReader(file))[::step] if row[trait] != "NA"}
    names = [name for name in genotypes.samples.ids if name in rows]
    folds = np.random.default_rng(1).permutation(len(names)) % 5 + 1
    if "fold" in rows[names[0]]:
        folds = np.array([int(rows[name]["fold"]) for name in names])
    return genotypes[names], np.array([float(rows[name][trait]) for name in names]), folds


def in_r(
    args: argparse.Namespace, peer: str, calls: np.ndarray, y: np.ndarray, folds: np.ndarray
) -> tuple[float, np.ndarray]:
    prefix = args.work / f"{args.check}_peer"
    np.nan_to_num(calls.T, nan=-1).astype(np.int8).tofile(f"{prefix}.calls")
    np.savetxt(f"{prefix}.csv", np.column_stack([y, folds]), "%.10g", ",", header="y,fold", comments="")
    seconds = measure([args.rscript, HERE / "run_prediction.R", prefix, peer], BLAS)[0]
    return seconds, np.loadtxt(f"{prefix}.predicted")


def by_lightgbm(calls: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    import lightgbm

    settings = {
        "learning_rate": 0.02,
        "num_leaves": 15,
        "feature_fraction": 0.1,
        "verbose": -1,
        "num_threads": 1,
    }
    return lightgbm.train(settings, lightgbm.Dataset(calls[~held_out], y[~held_out]), 400).predict(
        calls[held_out]
    )


def accuracy(args: argparse.Namespace) -> None:
    names = ["rrBLUP", "BGLR", "ranger", "LightGBM", "forest", "gblup", "ensemble"]
    rows, covered = [], {name: [] for name in names[-3:]}
    for cohort, trait in ((cohort, trait) for cohort, own in TRAITS.items() for trait in own):
        is_soybean = cohort.startswith("soy")
        genotypes, y, folds = lines_of(args.data / cohort, trait, 3 if is_soybean else 1)
        calls, found = genotypes.to_numpy(), {name: np.empty(len(y)) for name in names}
        found |= {name: in_r(args, peer, calls, y, folds)[1] for peer, name in PEERS.items()}
        for held_out in folds == np.unique(folds)[:, None]:
            found["LightGBM"][held_out] = by_lightgbm(calls, y, held_out)
            known = genotypes[~held_out]
            options = {"pheno": {"sample": known.samples.ids, "y": y[~held_out]}, "importance": "impurity"}
            for model in covered:
                trees = 1 if model == "gblup" else None  # its forest would only rank the markers
                result = weald.fit(
                    known,
                    model=model,
                    informative_missing=is_soybean and model != "ensemble",
                    trees=trees,
                    **options,
                )
                new = result.model.predict(genotypes[held_out], interval=0.9)
                found[model][held_out] = new["predicted"]
                covered[model] += [
                    (new["lower"].to_numpy() <= y[held_out]) & (y[held_out] <= new["upper"].to_numpy())
                ]
        rows.append(
            [f"{cohort.split('_')[0]} `{trait}`", *(np.corrcoef(found[name], y)[0, 1] for name in names)]
        )
        agreement = np.corrcoef(found["gblup"], found["rrBLUP"])[0, 1]
        shares = [np.concatenate(own[-folds.max() :]).mean() for own in covered.values()]
        print(
            rows[-1][0],
            np.round(rows[-1][1:], 3),
            f"GBLUP with rrBLUP: {agreement:.6f}; covered:",
            np.round(shares, 3),
            flush=True,
        )
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    table(["trait", *names], [[row[0], *(f"{r:.3f}" for r in row[1:])] for row in rows])
    print(
        "90% intervals cover:", {name: f"{np.concatenate(own).mean():.1%}" for name, own in covered.items()}
    )


def fit(bed: str, pheno: Path | str, trait: str, out: Path, *flags: object) -> tuple[float, int]:
    inputs = [bed, "--pheno", pheno, "--pheno-name", trait]
    return measure([*WEALD, "fit", *inputs, "--threads", 2, "--out", out, *flags])[:2]


def speed(args: argparse.Namespace) -> None:
    """Each peer holds one line out, since it must have something to predict."""
    prefix, rows = args.data / "soy_nam/soy", []
    genotypes, y, _ = lines_of(prefix, "yield")
    inputs = f"{prefix}.bed", prefix.with_name("pheno.csv"), "yield", args.work / "soy"
    fit(
        *inputs, "--model", "ensemble", "--trees", 1, "--importance", "impurity"
    )  # which compiles the kernels
    for model, peer, only_predicting in (("gblup", "rrblup", ["--trees", 1]), ("ensemble", "bglr", [])):
        theirs = in_r(args, peer, genotypes.to_numpy(), y, np.arange(len(y)) == 0)[0]
        for flags in (["--model", model], ["--model", model, "--importance", "impurity", *only_predicting]):
            ours = fit(*inputs, *flags)[0]
            rows.append(
                [
                    f"`{' '.join(map(str, flags))}`",
                    f"{ours:.1f}",
                    PEERS[peer],
                    f"{theirs:.0f}",
                    f"{theirs / ours:.1f}",
                ]
            )
    table(["flags", "seconds", "peer", "its seconds", "times as fast"], rows)


def scale(args: argparse.Namespace) -> None:
    prefix, out = sibs(args.work, 50_000), args.work / "tall_ensemble"
    flags = ["--model", "ensemble", "--memory", "8G", "--trees", args.trees, "--importance", "impurity"]
    seconds, peak = fit(f"{prefix}.bed", traits(prefix, 1), "t0", out, *flags)
    print(
        f"{seconds:.0f} s, {peak >> 20:,} MiB:",
        json.loads(Path(f"{out}.summary.json").read_text())["members"],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["accuracy", "speed", "scale"])
    parser.add_argument("--data", type=Path, default=HERE.parents[1] / "shared" / "data" / "cohorts")
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--trees", type=int, default=1000, help="for scale")
    add_rscript(parser)
    arguments = parser.parse_args()
    logging.getLogger("weald").setLevel(logging.ERROR)
    globals()[arguments.check](arguments)
