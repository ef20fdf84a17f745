"""Ten principal components: `weald pca` beside `plink2 --pca approx`, and beside an exact decomposition.

Target: at most a tenth of plink2's time. Weald prunes for linkage as it goes and plink2 does not, so
the table also has Weald without pruning, and plink2 on the variants that Weald kept.
"""

import argparse
from pathlib import Path

import numpy as np
from common import WEALD, WORK, cohort, measure, table

from weald._genetics.pca.components import principal_components
from weald._genotypes.cohort import Genotypes
from weald.imru import ThreadsEngine


def timings(prefix: Path, out: Path, threads: int) -> None:
    ours = [*WEALD, "pca", f"{prefix}.bed", "--pcs", 10, "--threads", threads, "--out", out]
    theirs = [
        "plink2",
        "--bfile",
        prefix,
        "--pca",
        10,
        "approx",
        "--threads",
        threads,
        "--out",
        f"{out}_plink",
    ]
    measure(ours)  # compiles the kernels, and brings the file into the page cache
    kept = [line.split("\t")[0] for line in Path(f"{out}.loadings.tsv").read_text().splitlines()[1:]]
    Path(f"{out}.kept").write_text("\n".join(kept) + "\n")
    runs = {
        "plink2 --pca approx": measure(theirs),
        "weald pca": measure(ours),
        "weald pca --prune 1": measure([*ours, "--prune", 1]),
        f"plink2 on the {len(kept):,} variants that Weald kept": measure(
            [*theirs, "--extract", f"{out}.kept"]
        ),
    }
    peer = runs["plink2 --pca approx"][0]
    rows = [[name, f"{s:.2f}", f"{s / peer:.3f}", f"{peak / 1e6:.0f}"] for name, (s, peak, _) in runs.items()]
    table(["10 components", "seconds", "share of plink2's time", "peak MB"], rows)


def agreement(samples: int, variants: int) -> None:
    """Six populations, whose drift differs, give five separated components."""
    rng = np.random.default_rng(1)
    drift = rng.normal(size=(variants, 6)) * np.linspace(0.04, 0.12, 6)
    frequencies = (rng.uniform(0.1, 0.9, (variants, 1)) + drift).clip(0.02, 0.98)
    codes = rng.binomial(2, frequencies[:, np.arange(samples) % 6]).astype(np.uint8)
    with ThreadsEngine() as engine:
        found = principal_components(Genotypes.from_codes(codes), 10, engine)
    used = codes[found.loadings.variants]
    means = used.mean(axis=1, keepdims=True)
    standard = (used - means) / np.sqrt(means * (1 - means / 2))
    values, vectors = np.linalg.eigh(standard.T @ standard / len(used))
    correlations = np.abs((found.scores * vectors[:, :-11:-1]).sum(axis=0))
    rows = zip(range(1, 11), values[::-1], found.eigenvalues, correlations, strict=False)
    header = ["component", "exact eigenvalue", "Weald's", "correlation with the exact component"]
    table(header, [[k, f"{exact:.4f}", f"{ours:.4f}", f"{r:.7f}"] for k, exact, ours, r in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=5_000)
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    timings(cohort(args.work, args.samples, args.variants), args.work / "pca", args.threads)
    agreement(min(args.samples, 1_500), min(args.variants, 10_000))


if __name__ == "__main__":
    main()
