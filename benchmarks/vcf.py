"""VCF, BCF and BGEN to genotypes, against `plink2 --make-pgen`, each a whole process on the same threads."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import WEALD, WORK, as_vcf, cohort, measure, table

READ = """
import sys
from weald._cli import _WithoutPandas
sys.meta_path.insert(0, _WithoutPandas())  # as in the weald command
from weald._genotypes.reading import read_genotypes
from weald.imru import ThreadsEngine

with ThreadsEngine(int(sys.argv[2])) as engine:
    print(*read_genotypes(sys.argv[1], engine=engine).shape)
"""
FORMATS = ["vcf", "five-fields", "bcf", "bgen-1.2", "bgen-1.3"]
FIELDS = [
    ("GT", 1, "String"),
    ("AD", "R", "Integer"),
    ("DP", 1, "Integer"),
    ("GQ", 1, "Integer"),
    ("PL", "G", "Integer"),
]


def as_bcf(prefix: Path) -> Path:
    path, partial = Path(f"{prefix}.bcf"), f"{prefix}_partial"
    if not path.exists():
        measure(["plink2", "--bfile", prefix, "--export", "bcf", "id-paste=iid", "--out", partial])
        Path(f"{partial}.bcf").replace(path)
    return path


def as_bgen(prefix: Path, version: str) -> Path:
    """With 8 bits a probability. Version 1.2 is compressed with zlib, and 1.3 with Zstandard."""
    path, partial = Path(f"{prefix}_{version}.bgen"), f"{prefix}_partial"
    if not path.exists():
        form = [f"bgen-{version}", "bits=8", "ref-first", "id-paste=iid"]
        measure(["plink2", "--bfile", prefix, "--export", *form, "--out", partial])
        Path(f"{partial}.bgen").replace(path)
    return path


def sequenced_call(rng: np.random.Generator, count: int) -> bytes:
    """GT:AD:DP:GQ:PL for one sample, with the values that a caller might give at a depth near 30."""
    depth = int(rng.poisson(30))
    alt = int(rng.binomial(depth, [0.01, 0.5, 0.99][count]))
    likelihoods = [abs(other - count) * int(rng.integers(60, 600)) for other in range(3)]
    quality = min(99, sorted(likelihoods)[1])
    genotype = ["0/0", "0/1", "1/1"][count]
    return f"{genotype}:{depth - alt},{alt}:{depth}:{quality}:{','.join(map(str, likelihoods))}".encode()


def five_fields(work: Path, samples: int, variants: int) -> Path:
    path, partial = work / f"five_fields_{samples}x{variants}.vcf.gz", work / "five_fields_partial"
    if path.exists():
        return path
    rng = np.random.default_rng(1)
    calls = np.array([[sequenced_call(rng, count) for _ in range(4096)] for count in range(3)], object)
    header = ["##fileformat=VCFv4.2", "##contig=<ID=1>"]
    header += ['##FORMAT=<ID={0},Number={1},Type={2},Description="{0}">'.format(*field) for field in FIELDS]
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    header.append("\t".join([*columns, *(f"s{number}" for number in range(samples))]))
    with (
        partial.open("wb") as file,
        subprocess.Popen(["bgzip", "-@2", "-l2"], stdin=subprocess.PIPE, stdout=file) as bgzip,
    ):
        bgzip.stdin.write("\n".join([*header, ""]).encode())
        for number in range(1, variants + 1):
            row = calls[rng.binomial(2, rng.uniform(0.02, 0.5), samples), rng.integers(4096, size=samples)]
            site = b"1\t%d\tv%d\tA\tG\t50\tPASS\t.\tGT:AD:DP:GQ:PL\t" % (100 * number, number)
            bgzip.stdin.write(site + b"\t".join(row.tolist()) + b"\n")
    if bgzip.returncode:
        raise SystemExit("bgzip failed")
    return partial.replace(path)


def compare(path: Path, shape: tuple[int, int], options: argparse.Namespace) -> list[float]:
    """The best times to read, to import, and of PLINK, in turns, after a run that warms the caches."""
    ours = [sys.executable, "-c", READ, path, options.threads]
    given = {".bcf": ["--bcf", path], ".bgen": ["--bgen", path, "ref-first"]}.get(
        path.suffix, ["--vcf", path]
    )
    peer = ["plink2", *given, "--make-pgen"]
    peer += ["--threads", options.threads, "--out", options.work / "vcf_peer"]
    if (found := tuple(map(int, measure(ours)[2].split()))) != shape:
        raise SystemExit(f"{path}: read {found} samples and variants, but it has {shape}")
    store, times = options.work / "vcf.weald", []
    storing = [*WEALD, "import", path, "--threads", options.threads, "--out", store]
    for _ in range(options.repeats):
        shutil.rmtree(store, ignore_errors=True)
        times.append([measure(command)[0] for command in (ours, storing, peer)])
    return list(np.min(times, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=5000)
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--five-field-variants", type=int, default=10_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    samples, fewer = options.samples, options.five_field_variants
    prefix = cohort(options.work, samples, options.variants)
    rows = []
    files = [
        ("BGZF VCF, GT", lambda: as_vcf(prefix), options.variants, "0.6"),
        ("BGZF VCF, GT:AD:DP:GQ:PL", lambda: five_fields(options.work, samples, fewer), fewer, "1.0"),
        ("BCF, GT", lambda: as_bcf(prefix), options.variants, "1.0"),
        ("BGEN, zlib", lambda: as_bgen(prefix, "1.2"), options.variants, "1.0"),
        ("BGEN, Zstandard", lambda: as_bgen(prefix, "1.3"), options.variants, "1.0"),
    ]
    for name, made, variants, target in (files[FORMATS.index(each)] for each in options.only):
        times = compare(made(), (samples, variants), options)
        figures = [f"{figure:.2f}" for figure in (*times, times[0] / times[2])]
        rows.append([name, f"{samples:,} x {variants:,}", *figures, target])
    seconds = ["reading, s", "`weald import`, s", "PLINK 2, s"]
    table(["file", "samples x variants", *seconds, "reading over PLINK", "target, at most"], rows)


if __name__ == "__main__":
    main()
