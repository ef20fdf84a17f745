"""Slow checks of the statistics. They print the tables of docs/validation.md, and draw its plots.

uv run --with msprime python validation/run.py [CHECK...]
"""

import argparse
import logging
import time
from pathlib import Path

import awkward
import confounders
import events
import interactions
import known
import mixed
import nulls
import pairs
import rare
import signals
import solvers
from verdicts import Suite

ROOT = Path(__file__).resolve().parents[1]
CHECKS = {
    "calibration": nulls.calibration,
    "family-wise": nulls.family_wise,
    "ancestry": confounders.ancestry,
    "missingness": confounders.missingness,
    "relatives": mixed.relatives,
    "gemma": mixed.agreement,
    "solvers": solvers.beside_exact,
    "large-nulls": mixed.large_nulls,
    "awkward": awkward.awkward_nulls,
    "power-kept": awkward.power_kept,
    "signals": signals.eight_causes,
    "rows": signals.counts_of_rows,
    "susier": signals.beside_susier,
    "false-pairs": pairs.false_pairs,
    "planted-pairs": pairs.planted_pairs,
    "soybean-pairs": pairs.pairs_among_relatives,
    "plink-pairs": pairs.plink_pairs,
    "skat": rare.beside_skat,
    "false-genes": rare.false_genes,
    "planted-genes": rare.planted_genes,
    "cox": events.beside_r,
    "false-events": events.false_hits,
    "false-interactions": interactions.false_hits,
    "planted-interactions": interactions.planted,
    "planted": known.planted,
    "rice": known.rice,
    "hipster": known.hipster,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"default: all of {', '.join(CHECKS)}")
    parser.add_argument("--traits", type=int, default=150, help="simulated traits for each rate")
    parser.add_argument("--trees", type=int, default=200, help="in a simulated trait's forest")
    parser.add_argument("--heritable-traits", type=int, default=40, help="for each cohort of relatives")
    parser.add_argument("--soybean-step", type=int, default=3, help="use every so many of its lines")
    parser.add_argument(
        "--cohorts", nargs="+", help="for the signals, some of rice, pine, soybean and people"
    )
    parser.add_argument("--kinds", nargs="+", help="for false-genes, traits such as skewed or '1%% cases'")
    parser.add_argument("--rscript", default="Rscript", help="one that has susieR, SKAT, survival and coxme")
    parser.add_argument("--earlier", metavar="WEALD", help="the command of release 0.2.0")
    parser.add_argument("--samples", type=int, default=450)
    parser.add_argument("--variants", type=int, default=4_096)
    parser.add_argument("--cohort", type=Path, help="the standard cohort's prefix; default: simulate it")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="public cohorts")
    parser.add_argument("--work", type=Path, default=ROOT / "benchmarks" / "work")
    parser.add_argument("--images", type=Path, default=ROOT / "docs" / "images")
    args = vars(parser.parse_args())
    names = args.pop("checks") or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")
    logging.getLogger("weald").setLevel(logging.ERROR)
    suite = Suite(**args)
    for name in names:
        print(f"\n## {name}\n", flush=True)
        start = time.process_time()
        CHECKS[name](suite)
        print(f"({time.process_time() - start:.0f} s of processor time)")
    if suite.failed:
        raise SystemExit(f"{len(suite.failed)} claims fail: " + "; ".join(suite.failed))


if __name__ == "__main__":
    main()
