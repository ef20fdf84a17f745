"""`weald fit` at its defaults and then `weald predict`, from start to exit, on the standard cohort; and
the first `weald demo`.

python benchmarks/whole_runs.py --earlier old/bin/weald
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import HERE, WEALD, WORK, add_earlier, cohort, measure, table, weald_fit

SOURCE = HERE.parent / "src" / "weald"
THREADS = ["--threads", 2]
FIT = [*THREADS, "--model", "forest"]
RUNS = {"case": ("case", []), "additive": ("additive", []), "pcs": ("case", ["--pcs", 4])}


def rows(args: argparse.Namespace, name: str, release: str, weald: list[str]) -> Iterator[list[object]]:
    prefix, out, (trait, flags) = cohort(args.work, 5000, 100_000), args.work / "whole", RUNS[name]
    bed = Path(f"{prefix}.bed")
    if not args.warm:
        weald_fit(bed, prefix, trait, out, *FIT, *flags, "--trees", 2, weald=weald)
    fit = weald_fit(bed, prefix, trait, out, *FIT, *flags, weald=weald)
    steps = ", ".join(f"{step} {seconds:.1f}" for step, seconds in fit["seconds"].items() if seconds >= 0.05)
    accuracy = f"out of bag {fit.get('oob_auc') or fit['oob_r2']:.3f}"
    yield [f"fit, {name}", release, f"{fit['wall']:.1f}", f"{fit['peak'] / 1e6:,.0f}", f"{accuracy}; {steps}"]
    if flags or args.no_predict:
        return
    wall, peak, _ = min(
        measure([*weald, "predict", f"{out}.model", bed, "--out", out, *THREADS]) for _ in range(2)
    )
    yield [f"predict, {name}", release, f"{wall:.2f}", f"{peak / 1e6:,.0f}", ""]


def demo(release: str, weald: list[str]) -> list[object]:
    """As after a fresh install, with no kernel compiled."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
        if weald == WEALD:  # it would also find those in its own folders
            shutil.copytree(SOURCE, f"{folder}/weald", ignore=shutil.ignore_patterns("__pycache__"))
            measure([sys.executable, "-m", "compileall", "-q", folder])  # as pip does
            env["PYTHONPATH"] = folder
        (cold, peak, _), (warm, _, _) = (
            measure([*weald, "demo", "--out", f"{folder}/{run}"], env) for run in "ab"
        )
    return ["the first demo", release, f"{cold:.1f}", f"{peak / 1e6:,.0f}", f"the second takes {warm:.1f}"]


def main() -> None:
    names = [*RUNS, "demo"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--warm", action="store_true", help="the kernels are compiled, so skip a first short run"
    )
    parser.add_argument("--no-predict", action="store_true")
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
        found + [demo(*each) for each in releases.items() if "demo" in args.only],
    )


if __name__ == "__main__":
    main()
