"""`weald import` beside `plink2 --make-pgen`, and a pass over the calls beside `plink2 --freq`."""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
from common import WEALD, WORK, as_vcf, cohort, measure, table

from weald import read_genotypes
from weald.imru import ThreadsEngine

PLINK2 = ["plink2", "--threads", 2]


def imports(work: Path, prefix: Path, large: Path | None) -> None:
    inputs = [("PLINK 1, large", f"{large}.bed", ["--bfile", large])] if large else []
    inputs += [("PLINK 1", f"{prefix}.bed", ["--bfile", prefix])]
    inputs += [("BGZF VCF", as_vcf(prefix), ["--vcf", as_vcf(prefix)])]
    rows = []
    for name, path, flags in inputs:
        ours, peak, _ = measure([*WEALD, "import", path, "--threads", 2, "--out", work / "store"])
        theirs, their_peak, _ = measure([*PLINK2, *flags, "--make-pgen", "--out", work / "store_peer"])
        seconds = [f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]
        rows.append([name, *seconds, f"{peak / 1e6:.0f}", f"{their_peak / 1e6:.0f}"])
    table(["import from", "Weald (s)", "plink2 (s)", "ratio", "Weald (MB)", "plink2 (MB)"], rows)


def passes(work: Path, prefix: Path) -> None:
    theirs = min(
        measure([*PLINK2, "--bfile", prefix, "--freq", "--out", work / "store_peer"])[0] for _ in "123"
    )
    paths = {"PLINK 1": f"{prefix}.bed", "PGEN": work / "store_peer.pgen", "store": work / "store"}
    rows = []
    for name, path in paths.items():
        opening, reading, counting = np.min([one_pass(path) for _ in "123"], axis=0)
        seconds = [f"{value:.3f}" for value in (opening, reading, counting, theirs)]
        rows.append([name, *seconds, f"{(opening + counting) / theirs:.2f}"])
    header = ["open (s)", "90% of samples, one thread (s)", "frequencies (s)", "plink2 --freq (s)"]
    table(["format", *header, "ratio (open and frequencies)"], rows)


def one_pass(path: Path | str) -> np.ndarray:
    marks = [time.perf_counter()]
    genotypes = read_genotypes(path)
    marks.append(time.perf_counter())
    view = genotypes.select(samples=np.random.default_rng(1).random(len(genotypes)) < 0.9)
    for start in range(0, view.shape[1], 4096):
        view.calls(start, start + 4096)
    marks.append(time.perf_counter())
    with ThreadsEngine(2) as engine:
        genotypes.stats(engine)
    return np.diff([*marks, time.perf_counter()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=5000)
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--large-variants", type=int, default=1_000_000, help="0 leaves the large cohort out")
    args = parser.parse_args()
    prefix = cohort(args.work, args.samples, args.variants)
    large = cohort(args.work, args.samples, args.large_variants) if args.large_variants else None
    small = cohort(args.work, 100, 1000)
    for path in (as_vcf(small), f"{small}.bed"):  # compiles the kernels
        measure([*WEALD, "import", path, "--out", args.work / "store"])
    imports(args.work, prefix, large)
    passes(args.work, prefix)
    shutil.rmtree(args.work / "store")


if __name__ == "__main__":
    main()
