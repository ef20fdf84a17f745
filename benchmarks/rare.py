"""`weald rare` from a saved null, beside the scan of the same variants one by one, and beside R's SKAT.

uv run python benchmarks/rare.py [--samples 50000] [--genes 20000]

The calls take a quarter of a byte each on disk: 12.5 GB at the defaults.
"""

import argparse
import resource
import shutil
from pathlib import Path

import numpy as np
from common import HERE, WEALD, WORK, add_rscript, measure, table

import weald

GENE_SIZE, CHROMOSOMES, MARKERS, FOR_SKAT = 50, 20, 4000, 10
_MAGIC = b"\x6c\x1b\x01"


def _write_lists(prefix: Path, samples: int, variants: int, step: int, mark: str) -> None:
    Path(f"{prefix}.fam").write_text("".join(f"0 S{at} 0 0 0 -9\n" for at in range(samples)))
    each = variants // CHROMOSOMES
    lines = (
        f"{1 + at // each} {mark}{at} 0 {step * (at % each) + step // 2} G A\n" for at in range(variants)
    )
    Path(f"{prefix}.bim").write_text("".join(lines))


def simulate(folder: Path, samples: int, genes: int) -> None:
    """An array of pairs of sibs, and an exome whose variants have from one copy up to 1%."""
    rng, genetic = np.random.default_rng(1), np.zeros(samples)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "array.bed").open("wb") as file:
        file.write(_MAGIC)
        for frequency in rng.uniform(0.1, 0.5, MARKERS):
            shared, own = (rng.random(size) < frequency for size in (samples // 2, samples))
            calls = 1 * shared.repeat(2) + own
            genetic += rng.normal() * calls
            file.write(
                (
                    np.array([3, 2, 0], np.uint8)[calls].reshape(-1, 4) @ np.array([1, 4, 16, 64], np.uint8)
                ).tobytes()
            )
    with (folder / "exome.bed").open("wb") as file:
        file.write(_MAGIC)
        for _ in range(genes):
            copies = np.exp(rng.random(GENE_SIZE) ** 2 * np.log(samples / 50)).astype(int)
            block, carriers = (
                np.full((GENE_SIZE, samples // 4), 255, np.uint8),
                rng.integers(0, samples, copies.sum()),
            )
            block[np.arange(GENE_SIZE).repeat(copies), carriers // 4] = 255 - (1 << 2 * (carriers % 4))
            file.write(block.tobytes())
    _write_lists(folder / "array", samples, MARKERS, 500_000, "m")
    _write_lists(folder / "exome", samples, genes * GENE_SIZE, 100, "v")
    names = [[f"v{gene * GENE_SIZE + at}" for at in range(GENE_SIZE)] for gene in range(genes)]
    (folder / "sets").write_text("".join(f"G{at} 1 1 {','.join(own)}\n" for at, own in enumerate(names)))
    kinds = ("LoF", "missense", "missense", "missense", "missense")
    lines = (f"{name} G{at} {kinds[k % 5]}\n" for at, own in enumerate(names) for k, name in enumerate(own))
    (folder / "annotations").write_text("".join(lines))
    (folder / "masks").write_text("M1 LoF\nM2 LoF,missense\n")
    age = rng.normal(size=samples)
    y = 0.5 * age + 0.7 * (genetic - genetic.mean()) / genetic.std() + rng.normal(size=samples)
    rows = (f"S{at},{own:.4f},{1 * (own > 2.2)},{age[at]:.3f}\n" for at, own in enumerate(y))
    (folder / "traits.csv").write_text("IID,y,ill,age\n" + "".join(rows))  # written last


def seconds(*words: object) -> float:
    """Processor time, on one thread."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    measure([*WEALD, *words, "--threads", 1])
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def skat_seconds(folder: Path, rscript: str) -> float:
    """For one SKAT of one gene, whose calls are in memory already."""
    (own := folder / "skat").mkdir(exist_ok=True)
    shutil.copy(folder / "traits.csv", own)
    genotypes = weald.read_genotypes(folder / "exome.bed")
    for gene in range(FOR_SKAT):
        calls = genotypes[:, gene * GENE_SIZE : (gene + 1) * GENE_SIZE].to_numpy()
        calls.T.astype(np.int8).tofile(own / f"gene{gene}")
    lines = measure([rscript, HERE.parent / "validation" / "run_skat.R", own])[2].splitlines()
    return float(np.median([float(line.split()[2]) for line in lines]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, default=50_000, help="a multiple of 4")
    parser.add_argument("--genes", type=int, default=20_000, help="a multiple of 20")
    parser.add_argument("--traits", nargs="+", default=["y", "ill"], help="a measurement, and 5%% cases")
    parser.add_argument("--work", type=Path, default=WORK)
    add_rscript(parser)
    args = parser.parse_args()
    folder = args.work / f"exome_{args.samples}x{args.genes}"
    if not (folder / "traits.csv").exists():
        simulate(folder, args.samples, args.genes)
    if not (null := folder / "model.null").exists():
        traits = ["--pheno", folder / "traits.csv", "--pheno-name", "y,ill", "--covar-name", "age"]
        seconds("null", folder / "array.bed", *traits, "--out", folder / "model")
    skat, rows = skat_seconds(folder, args.rscript), []
    for trait in args.traits:
        given = [folder / "exome.bed", "--null", null, "--pheno-name", trait]
        seconds(
            "rare", *given, "--set-list", folder / "sets", "--region", "1:1-9000", "--out", folder / "warm"
        )
        scan = seconds("assoc", *given, "--out", folder / f"scan-{trait}")
        masks = ["--anno-file", folder / "annotations", "--mask-def", folder / "masks"]
        for name, more in (("one", []), ("two", masks)):
            own = seconds(
                "rare", *given, "--set-list", folder / "sets", *more, "--out", folder / f"{name}-{trait}"
            )
            rows.append(
                [
                    trait,
                    name,
                    f"{own:.0f}",
                    f"{scan:.0f}",
                    f"{own / scan:.2f}",
                    f"{skat * args.genes / own:.0f}",
                ]
            )
    print(f"SKAT takes {skat:.2f} s a gene, for a measurement.\n")
    table(["trait", "masks", "rare, s", "assoc, s", "rare over assoc", "times as fast as SKAT"], rows)


if __name__ == "__main__":
    main()
