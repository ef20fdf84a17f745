"""`weald assoc` and `weald kinship` from start to exit, beside BOLT-LMM, GEMMA and PLINK 2.

python benchmarks/mixed.py            # the standard cohort; Debian has bolt-lmm, gemma and plink2
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
from common import WEALD, WORK, cohort, measure, table

THREADS = 2
BLAS = {"OPENBLAS_NUM_THREADS": str(THREADS), "OMP_NUM_THREADS": str(THREADS)}


def assoc(prefix: Path, out: Path, *flags: object, trait: str = "additive") -> tuple[float, int, dict]:
    inputs = [f"{prefix}.bed", "--pheno", f"{prefix}.pheno.csv", "--pheno-name", trait]
    seconds, peak, _ = measure([*WEALD, "assoc", *inputs, "--threads", THREADS, "--out", out, *flags])
    return seconds, peak, json.loads(Path(f"{out}.summary.json").read_text())


def log_p(path: str, name: str, column: str) -> dict[str, float]:
    with open(path, newline="") as file:
        return {
            row[name]: -np.log10(float(row[column]) + 1e-300) for row in csv.DictReader(file, delimiter="\t")
        }


def peers(work: Path, chosen: list[str], patience: float) -> None:
    """A peer is stopped once it has taken `patience` times as long as Weald."""
    prefix, out = cohort(work, 5_000, 100_000), work / "mixed"
    with open(f"{prefix}.pheno.csv", newline="") as file:
        people = list(csv.DictReader(file))
    Path(f"{out}.pheno").write_text(
        "FID IID y\n" + "".join("{sample} {sample} {additive}\n".format(**row) for row in people)
    )
    Path(f"{out}.y").write_text("".join(f"{row['additive']}\n" for row in people))
    kinship = [*WEALD, "kinship", f"{prefix}.bed", "--threads", THREADS, "--out", out]
    measure(kinship), assoc(prefix, out)  # which compile the kernels
    ours = statistics.median(measure(kinship)[0] for _ in range(3))
    rows = []
    if "plink2" in chosen:
        theirs = measure(
            ["plink2", "--bfile", prefix, "--make-rel", "--threads", THREADS, "--out", out], BLAS
        )[0]
        rows.append(
            ["kinship", f"{ours:.1f}", "plink2 --make-rel", f"{theirs:.0f}", f"{theirs / ours:.0f}", ""]
        )

    bolt = ["bolt", "--bfile", prefix, "--phenoFile", f"{out}.pheno", "--phenoCol", "y", "--lmmInfOnly"]
    gemma = ["gemma", "-bfile", prefix, "-p", f"{out}.y", "-outdir", work, "-o", out.name]
    runs = {
        "BOLT-LMM --lmmInfOnly": (
            [[*bolt, "--numThreads", THREADS, "--statsFile", f"{out}.bolt"]],
            "bolt",
            "SNP",
            "P_BOLT_LMM_INF",
        ),
        "GEMMA -gk, -lmm": (
            [[*gemma, "-gk"], [*gemma, "-k", f"{out}.cXX.txt", "-lmm", 1]],
            "assoc.txt",
            "rs",
            "p_wald",
        ),
    }
    for name, (commands, suffix, *columns) in runs.items():
        if commands[0][0] not in chosen:
            continue
        ours, start = statistics.median(assoc(prefix, out)[0] for _ in range(3)), time.perf_counter()
        try:
            for command in commands:
                left = start + patience * ours - time.perf_counter()
                words, env = list(map(str, command)), os.environ | BLAS
                subprocess.run(words, env=env, capture_output=True, check=True, timeout=left)
        except subprocess.TimeoutExpired:
            rows.append(
                ["assoc", f"{ours:.1f}", name, f"over {patience * ours:.0f}", f"over {patience:g}", ""]
            )
            continue
        theirs = time.perf_counter() - start
        own, other = log_p(f"{out}.assoc.tsv", "variant", "p_additive"), log_p(f"{out}.{suffix}", *columns)
        agreement = np.corrcoef([own[key] for key in other], list(other.values()))[0, 1]
        rows.append(
            ["assoc", f"{ours:.1f}", name, f"{theirs:.0f}", f"{theirs / ours:.0f}", f"{agreement:.3f}"]
        )
    table(["command", "seconds", "peer", "its seconds", "times as fast", "r of -log10 p"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--peers", nargs="*", default=["plink2", "bolt", "gemma"])
    parser.add_argument(
        "--patience", type=float, default=200, help="stop a peer at this many times Weald's time"
    )
    args = parser.parse_args()
    peers(args.work, args.peers, args.patience)
