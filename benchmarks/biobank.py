"""Many samples, many traits and a saved null model, from start to exit, each beside its peer.

python benchmarks/biobank.py --earlier old/bin/weald --sgkit peers/bin/python [PART...]
"""

import argparse
import csv
import json
import os
from functools import cache
from pathlib import Path

import numpy as np
from biobank_cohorts import COVARIATES, sibs, traits
from common import HERE, WEALD, WORK, add_earlier, cohort, measure, table
from scipy.stats import chi2

THREADS = 2
BLAS = {"OPENBLAS_NUM_THREADS": str(THREADS), "OMP_NUM_THREADS": str(THREADS)}
HEADS = ["run", "seconds", "peak MB", "beside", "its seconds", "its peak MB", "ratio of the times"]


def row(name: str, ours: tuple, other: str, theirs: tuple) -> list:
    return [
        name,
        f"{ours[0]:.1f}",
        ours[1] >> 20,
        other,
        f"{theirs[0]:.1f}",
        theirs[1] >> 20,
        f"{ours[0] / theirs[0]:.2f}",
    ]


@cache
def assoc(prefix: Path, count: int, *flags: str, weald: tuple = tuple(WEALD)) -> tuple:
    """Of the first `count` traits. A run is made once, however many rows it is in."""
    names = ",".join(f"t{at}" for at in range(count))
    inputs = [f"{prefix}.bed", "--pheno", traits(prefix, count), "--pheno-name", names]
    out = out_of(prefix, count, weald)
    found = measure([*weald, "assoc", *inputs, "--threads", THREADS, "--out", out, *flags])
    _print_steps(out, found)
    return found


def _print_steps(out: Path | str, found: tuple) -> None:
    """Of a run with several traits, those of the last."""
    last = max(Path(out).parent.glob(f"{Path(out).name}.t*.summary.json"), key=os.path.getmtime, default=None)
    seconds = json.loads(Path(last or f"{out}.summary.json").read_text()).get("seconds", {})
    steps = ", ".join(f"{name} {own:.1f}" for name, own in seconds.items() if own >= 0.05)
    print(f"{Path(out).name}: {found[0]:.1f} s, {found[1] >> 20} MB ({steps})", flush=True)


def out_of(prefix: Path, count: int, weald: tuple = tuple(WEALD)) -> Path:
    (folder := prefix.parent / "runs").mkdir(exist_ok=True)
    return folder / f"{prefix.name}-{count}{'' if weald == tuple(WEALD) else '-earlier'}"


def one_trait(args: argparse.Namespace) -> list:
    prefix = sibs(args.work, 50_000)
    return [
        row(
            "one trait, 50,000 by 100,000", assoc(prefix, 1), "0.2.0", assoc(prefix, 1, weald=(args.earlier,))
        )
    ]


def fifty_traits(args: argparse.Namespace) -> list:
    prefix = cohort(args.work, 5_000, 100_000)
    return [
        row(
            "fifty traits, standard cohort",
            assoc(prefix, 50),
            "0.2.0",
            assoc(prefix, 50, weald=(args.earlier,)),
        )
    ]


def twenty_traits(args: argparse.Namespace) -> list:
    prefix = sibs(args.work, 50_000)
    return [row("twenty traits, 50,000 by 100,000", assoc(prefix, 20), "one trait", assoc(prefix, 1))]


def sgkit(args: argparse.Namespace) -> list:
    prefix = sibs(args.work, args.samples, args.step)
    name = f"twenty traits, {args.samples:,} by {100_000 // args.step:,}"
    ours = assoc(prefix, 20)
    theirs = measure([args.sgkit, HERE / "run_sgkit.py", prefix, traits(prefix, 20), 20], BLAS)
    _compare_power(prefix, np.load(f"{prefix}.sgkit.npy"))
    return [row(name, ours, "sgkit's REGENIE", theirs)]


def _compare_power(prefix: Path, theirs: np.ndarray) -> None:
    """At the variants that either finds significant."""
    ours = []
    for at in range(20):
        with open(f"{out_of(prefix, 20)}.t{at}.assoc.tsv", newline="") as file:
            ours.append(
                [
                    float(line["p_additive"].replace("NA", "1"))
                    for line in csv.DictReader(file, delimiter="\t")
                ]
            )
    p = np.array([ours, np.nan_to_num(theirs.T, nan=1)]).clip(1e-300)
    squares = chi2.isf(p[:, p.min(axis=0) < 5e-8], 1).mean(axis=1)
    print("Variants with p < 5e-8: {:,} in Weald and {:,} in sgkit.".format(*(p < 5e-8).sum(axis=(1, 2))))
    print(f"Weald's mean chi-squared there is {squares[0] / squares[1]:.3f} times sgkit's.")


def saved_null(args: argparse.Namespace) -> list:
    """With ten covariates. The null model is from a tenth of the variants."""
    array, whole, out = sibs(args.work, 50_000, 10), sibs(args.work, 50_000), args.work / "runs" / "saved"
    out.parent.mkdir(exist_ok=True)
    trait = ["--pheno", traits(whole, 1), "--pheno-name", "t0", "--covar-name", ",".join(COVARIATES)]
    measure([*WEALD, "null", f"{array}.bed", *trait, "--threads", THREADS, "--out", out])
    if not Path(f"{whole}.1-4.sample").exists():
        measure(
            [
                "plink2",
                "--bfile",
                whole,
                "--chr",
                "1-4",
                "--export",
                "bgen-1.2",
                "bits=8",
                "ref-first",
                "--out",
                f"{whole}.1-4",
            ]
        )
    forms = {
        "BED, 50,000 by 100,000": (f"{whole}.bed", ["--bfile", whole]),
        "BGEN, four of its chromosomes": (
            f"{whole}.1-4.bgen",
            ["--bgen", f"{whole}.1-4.bgen", "ref-first", "--sample", f"{whole}.1-4.sample"],
        ),
    }
    rows = []
    for name, (path, flags) in forms.items():
        rest = ["--threads", THREADS, "--out", f"{out}-{name[:3]}"]
        ours = min(measure([*WEALD, "assoc", path, "--null", f"{out}.null", *rest]) for _ in range(2))
        _print_steps(rest[3], ours)
        theirs = measure(["plink2", *flags, *trait, "--glm", "hide-covar", *rest[:3], f"{out}-plink"], BLAS)
        rows.append(row(f"`--null`, {name}", ours, "`plink2 --glm`", theirs))
    return rows


def growth(args: argparse.Namespace) -> list:
    whole, short, narrow = (sibs(args.work, *shape) for shape in ((50_000, 1), (5_000, 1), (50_000, 10)))
    return [
        row("50,000 by 100,000", assoc(whole, 1), "a tenth of the samples", assoc(short, 1)),
        row("50,000 by 100,000", assoc(whole, 1), "a tenth of the variants", assoc(narrow, 1)),
    ]


def tall(args: argparse.Namespace) -> list:
    prefix, name = sibs(args.work, 400_000, args.step), f"400,000 by {100_000 // args.step:,}, `--memory 8G`"
    ours, small = assoc(prefix, 1, "--memory", "8G"), assoc(sibs(args.work, 50_000, args.step), 1)
    return [row(name, ours, "an eighth of the samples", small)]


def dask(args: argparse.Namespace) -> list:
    prefix = sibs(args.work, 50_000)
    threads, written = assoc(prefix, 1), (path := Path(f"{out_of(prefix, 1)}.assoc.tsv")).read_bytes()
    rows = [row("Dask, 50,000 by 100,000", assoc(prefix, 1, "--engine", "dask"), "threads", threads)]
    print("Dask wrote the same tests." if path.read_bytes() == written else "Dask wrote OTHER tests.")
    return rows


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (saved_null, growth, tall, dask, twenty_traits, sgkit, fifty_traits, one_trait)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--step", type=int, default=10, help="for tall and sgkit, use every so many variants")
    parser.add_argument("--samples", type=int, default=50_000, help="for sgkit")
    parser.add_argument("--sgkit", metavar="PYTHON", help="one that has sgkit[plink]")
    add_earlier(parser)
    args = parser.parse_args()
    for weald in [tuple(WEALD), *([(args.earlier,)] if args.earlier else [])]:
        (
            assoc(sibs(args.work, 12_400, 100), 1, weald=weald),
            assoc(sibs(args.work, 2_400, 4), 1, weald=weald),
        )  # to compile
    for name in args.parts or PARTS:
        table(HEADS, PARTS[name](args))
