"""`weald pairs` from start to exit, beside PLINK 1.9, in pairs a second.

python benchmarks/pairs.py [case] [measurement] [--common]    # the standard cohort; Debian has plink1.9
python benchmarks/pairs.py --scale                            # more pairs, more samples, and a memory limit

PLINK would take hours on the whole cohort, so it gets evenly spaced variants, as a set of their own.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np
from common import WEALD, WORK, cohort, measure, table

THREADS = 2
COMMON = 0.05
TRAITS = {  # Weald's column, PLINK's test, and the variants that it gets
    "case": ("case", ["--fast-epistasis", "boost"], 10_000),
    "measurement": ("epistatic", ["--epistasis"], 5_000),
}


def weald_pairs(prefix: Path, trait: str, out: Path, *flags: object) -> tuple[float, int, int]:
    """Seconds, peak bytes, and pairs."""
    inputs = [f"{prefix}.bed", "--pheno", f"{prefix}.pheno.csv", "--pheno-name", trait]
    seconds, peak, _ = measure([*WEALD, "pairs", *inputs, "--threads", THREADS, "--out", out, *flags])
    return seconds, peak, json.loads(Path(f"{out}.summary.json").read_text())["pairs_tested"]


def plink_rate(prefix: Path, kind: str, out: Path, filters: list[object]) -> float:
    trait, test, count = TRAITS[kind]
    with open(f"{prefix}.pheno.csv", newline="") as file:
        rows = [(row["sample"], float(row[trait]) + (kind == "case")) for row in csv.DictReader(file)]
    Path(f"{out}.pheno").write_text("".join(f"{name} {name} {value:g}\n" for name, value in rows))
    measure(["plink1.9", "--bfile", prefix, *filters, "--write-snplist", "--out", out])
    names = np.loadtxt(f"{out}.snplist", str)
    Path(f"{out}.chosen").write_text("\n".join(names[np.arange(count) * len(names) // count]))
    measure(["plink1.9", "--bfile", prefix, "--extract", f"{out}.chosen", "--make-bed", "--out", out])
    inputs = ["--bfile", out, "--pheno", f"{out}.pheno", "--allow-no-sex"]
    return (
        count * (count - 1) / 2 / measure(["plink1.9", *inputs, *test, "--threads", THREADS, "--out", out])[0]
    )


def beside_plink(prefix: Path, kinds: list[str], out: Path, filters: list[object]) -> None:
    rows = []
    for kind in kinds:
        theirs = plink_rate(prefix, kind, out, filters)
        for flags in (["--kinship", "none"], []):
            seconds, peak, pairs = weald_pairs(prefix, TRAITS[kind][0], out, *flags, *filters)
            rates = f"{pairs / seconds / 1e6:.0f}", f"{theirs / 1e6:.2f}", f"{pairs / seconds / theirs:.0f}"
            rows.append(
                [kind, " ".join(flags) or "defaults", f"{pairs:,}", f"{seconds:.1f}", peak >> 20, *rates]
            )
    table(
        ["trait", "flags", "pairs", "seconds", "peak MB", "million pairs a second", "PLINK's", "ratio"], rows
    )


def stacked(prefix: Path, copies: int, variants: int, out: Path) -> Path:
    """The first variants, for so many copies of the samples, with a trait of noise."""
    samples = len(Path(f"{prefix}.fam").read_text().splitlines())
    calls = np.fromfile(f"{prefix}.bed", np.uint8, variants * samples // 4, offset=3).reshape(variants, -1)
    Path(f"{out}.bed").write_bytes(b"\x6c\x1b\x01" + np.tile(calls, copies).tobytes())
    Path(f"{out}.bim").write_text("".join(Path(f"{prefix}.bim").read_text().splitlines(True)[:variants]))
    noise = np.random.default_rng(1).normal(size=samples * copies)
    Path(f"{out}.fam").write_text("".join(f"S{at} S{at} 0 0 0 -9\n" for at in range(len(noise))))
    Path(f"{out}.pheno.csv").write_text(
        "sample,null\n" + "".join(f"S{at},{y}\n" for at, y in enumerate(noise))
    )
    return out


def scale(prefix: Path, out: Path, memory: str) -> None:
    rows = []
    for copies, variants in ((1, 50_000), (1, 100_000), (10, 50_000)):
        own = stacked(prefix, copies, variants, out)
        seconds, peak, pairs = weald_pairs(own, "null", out, "--kinship", "none", "--memory", memory)
        scan = json.loads(Path(f"{out}.summary.json").read_text())["seconds"]["scan"]
        rows.append([f"{5000 * copies:,}", f"{pairs:,}", f"{seconds:.1f}", f"{scan:.1f}", peak >> 20])
    table(["samples", "pairs", "seconds", "in the scan", f"peak MB, with --memory {memory}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="case|measurement", default=list(TRAITS))
    parser.add_argument("--common", action="store_true", help=f"only variants with a MAF of {COMMON} or more")
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--memory", default="450M", help="for --scale")
    parser.add_argument("--work", type=Path, default=WORK)
    args = parser.parse_args()
    prefix, out = cohort(WORK, 5_000, 100_000), args.work / "pairs"
    for trait in ("case", "epistatic"):  # compiles the kernels
        weald_pairs(prefix, trait, out, "--region", "1:1-200000", "--kinship", "none")
    if args.scale:
        scale(prefix, out, args.memory)
    else:
        beside_plink(prefix, args.kinds, out, ["--maf", COMMON] if args.common else [])


if __name__ == "__main__":
    main()
