"""`weald assoc` and `weald kinship` from start to exit, beside BOLT-LMM, GEMMA and PLINK 2.

python benchmarks/mixed.py            # the standard cohort; Debian has bolt-lmm, gemma and plink2
python benchmarks/mixed.py --scale    # up to 50,000 samples, in 4 GB
python benchmarks/mixed.py --traits   # 50 traits in one run
"""

import argparse
import csv
import json
import statistics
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


def peers(work: Path) -> None:
    prefix, out = cohort(work, 5_000, 100_000), work / "mixed"
    with open(f"{prefix}.pheno.csv", newline="") as file:
        people = list(csv.DictReader(file))
    Path(f"{out}.pheno").write_text(
        "FID IID y\n" + "".join("{sample} {sample} {additive}\n".format(**row) for row in people)
    )
    Path(f"{out}.y").write_text("".join(f"{row['additive']}\n" for row in people))
    kinship = [*WEALD, "kinship", f"{prefix}.bed", "--threads", THREADS, "--out", out]
    measure(kinship), assoc(prefix, out)  # which compile the kernels
    ours = statistics.median(measure(kinship)[0] for _ in range(5))
    theirs = measure(["plink2", "--bfile", prefix, "--make-rel", "--threads", THREADS, "--out", out], BLAS)[0]
    rows = [["kinship", f"{ours:.1f}", "plink2 --make-rel", f"{theirs:.0f}", f"{theirs / ours:.0f}", ""]]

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
        ours = statistics.median(assoc(prefix, out)[0] for _ in range(3))
        theirs = sum(measure(command, BLAS)[0] for command in commands)
        own, other = log_p(f"{out}.assoc.tsv", "variant", "p_additive"), log_p(f"{out}.{suffix}", *columns)
        agreement = np.corrcoef([own[key] for key in other], list(other.values()))[0, 1]
        rows.append(
            ["assoc", f"{ours:.1f}", name, f"{theirs:.0f}", f"{theirs / ours:.0f}", f"{agreement:.3f}"]
        )
    table(["command", "seconds", "peer", "its seconds", "times as fast", "r of -log10 p"], rows)


def many_traits(work: Path, count: int = 50) -> None:
    prefix, rng, path = cohort(work, 5_000, 100_000), np.random.default_rng(1), work / "many.csv"
    with open(f"{prefix}.pheno.csv", newline="") as file:
        rows = [
            [row["sample"], *float(row["additive"]) + rng.normal(size=count)] for row in csv.DictReader(file)
        ]
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["sample", *(f"t{at}" for at in range(count))], *rows])
    command = [
        *WEALD,
        "assoc",
        f"{prefix}.bed",
        "--pheno",
        path,
        "--threads",
        THREADS,
        "--out",
        work / "many",
    ]
    one = min(measure([*command, "--pheno-name", "t0"])[0] for _ in range(2))
    every = measure([*command, "--all-traits"])[0]
    print(
        f"One trait takes {one:.1f} s, and {count} take {every:.0f} s, "
        f"which is {every / one:.1f} times as long."
    )


def tall_cohort(work: Path, samples: int) -> Path:
    """Full sibs in fours, whose parents are drawn from the standard cohort.

    Each chromosome is passed on whole.
    """
    import weald
    from weald._genotypes.packing import pack

    prefix, source = work / f"sibs_{samples}", cohort(work, 5_000, 100_000)
    if Path(f"{prefix}.pheno.csv").exists():
        return prefix
    rng, founders, genetic = (
        np.random.default_rng(1),
        weald.read_genotypes(f"{source}.bed"),
        np.zeros(samples),
    )
    chromosome = founders.variants["chrom"].to_numpy()
    with open(f"{prefix}.bed", "wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for name in dict.fromkeys(chromosome):
            parents = rng.integers(2 * len(founders), size=(2, 2, samples // 4)).repeat(4, axis=2)
            passed = np.where(rng.random((2, samples)) < 0.5, *parents)
            for rows in np.array_split(np.flatnonzero(chromosome == name), 8):
                codes = founders.codes(rows)
                haplotypes = np.hstack([codes // 2, (codes + 1) // 2])
                calls = haplotypes.take(passed[0], axis=1) + haplotypes.take(passed[1], axis=1)
                genetic += rng.normal(size=len(calls[::100])) @ calls[::100]
                packed = pack(calls)
                bed.write((~packed & 0xAA | ~(packed | packed >> 1) & 0x55).tobytes())
    Path(f"{prefix}.bim").write_bytes(Path(f"{source}.bim").read_bytes())
    Path(f"{prefix}.fam").write_text("".join(f"F{at // 4} S{at} 0 0 0 -9\n" for at in range(samples)))
    trait = (genetic - genetic.mean()) / genetic.std() + rng.normal(size=samples)
    Path(f"{prefix}.pheno.csv").write_text(
        "sample,additive\n" + "".join(f"S{at},{y:.5f}\n" for at, y in enumerate(trait))
    )
    return prefix


def scale(work: Path) -> None:
    rows, written = [], []
    for samples, engine in ((12_500, "threads"), (25_000, "threads"), (50_000, "threads"), (50_000, "dask")):
        flags = ["--memory", "4G", "--engine", engine]
        seconds, peak, summary = assoc(tall_cohort(work, samples), work / "tall", *flags)
        rows.append([f"{samples:,}", engine, f"{seconds:.0f}", peak >> 20, f"{summary['heritability']:.3f}"])
        written.append((work / "tall.assoc.tsv").read_bytes())
    table(["samples", "engine", "seconds", "largest process, MiB", "heritability (0.5 was simulated)"], rows)
    print("Dask wrote the same tests." if written[-1] == written[-2] else "Dask wrote OTHER tests.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--traits", action="store_true")
    parser.add_argument("--work", type=Path, default=WORK)
    args = parser.parse_args()
    (scale if args.scale else many_traits if args.traits else peers)(args.work)
