"""`weald fit` at its defaults and then `weald predict`, from start to exit, on the standard cohort.

python benchmarks/whole_runs.py --earlier old/bin/weald
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import WEALD, WORK, add_earlier, cohort, measure, table, weald_fit

THREADS = ["--threads", 2]
RUNS = {"case": ("case", []), "additive": ("additive", []), "pcs": ("case", ["--pcs", 4])}


def rows(args: argparse.Namespace, name: str, release: str, weald: list[str]) -> Iterator[list[object]]:
    prefix, out, (trait, flags) = cohort(args.work, 5000, 100_000), args.work / "whole", RUNS[name]
    bed = Path(f"{prefix}.bed")
    if not args.warm:
        weald_fit(bed, prefix, trait, out, *THREADS, *flags, "--trees", 2, weald=weald)
    fit = weald_fit(bed, prefix, trait, out, *THREADS, *flags, weald=weald)
    steps = ", ".join(f"{step} {seconds:.1f}" for step, seconds in fit["seconds"].items() if seconds >= 0.05)
    accuracy = f"out of bag {fit.get('oob_auc') or fit['oob_r2']:.3f}"
    yield [f"fit, {name}", release, f"{fit['wall']:.1f}", f"{fit['peak'] / 1e6:,.0f}", f"{accuracy}; {steps}"]
    if flags:
        return
    wall, peak, _ = min(
        measure([*weald, "predict", f"{out}.model", bed, "--out", out, *THREADS]) for _ in range(2)
    )
    yield [f"predict, {name}", release, f"{wall:.2f}", f"{peak / 1e6:,.0f}", ""]


def compiling(args: argparse.Namespace) -> list[object]:
    prefix = cohort(args.work, 5000, 100_000)
    inputs = Path(f"{prefix}.bed"), prefix, "case", args.work / "whole", *THREADS, "--trees", 2
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (weald_fit(*inputs, env={"NUMBA_CACHE_DIR": empty})["wall"] for _ in range(2))
    return ["compiling, on the first run", "this", f"{cold - warm:.1f}", "", ""]


def main() -> None:
    names = [*RUNS, "compile"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--warm", action="store_true", help="the kernels are compiled, so skip a first short run"
    )
    add_earlier(parser)
    args = parser.parse_args()
    releases = {"this": WEALD} | ({"earlier": [args.earlier]} if args.earlier else {})
    found = [
        row
        for name in RUNS
        if name in args.only
        for each in releases.items()
        for row in rows(args, name, *each)
    ]
    table(
        ["run", "release", "seconds", "peak MB", "details"],
        found + [compiling(args) for _ in {"compile"} & {*args.only}],
    )


if __name__ == "__main__":
    main()
