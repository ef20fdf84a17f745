"""PED and HapMap to genotypes, against `plink1.9 --file --make-bed`, each a whole process.

PLINK 1.9 reads no HapMap, so that is set against its speed on the PED, in megabytes a second.
"""

import argparse
import resource
import statistics
import sys
from pathlib import Path

import numpy as np
from common import WORK, cohort, measure, table

import weald

READ = """
import sys
import weald
from weald.imru import ThreadsEngine

with ThreadsEngine(int(sys.argv[2])) as engine:
    print(*weald.read_genotypes(sys.argv[1], engine=engine).shape)
"""
COLUMNS = "rs#\talleles\tchrom\tpos\tstrand\tassembly#\tcenter\tprotLSID\tassayLSID\tpanelLSID\tQCcode"


def as_ped(prefix: Path, work: Path) -> Path:
    path, partial = work / f"{prefix.name}.ped", work / f"{prefix.name}_partial"
    if not path.exists():
        measure(["plink1.9", "--bfile", prefix, "--recode", "--memory", 2000, "--out", partial])
        Path(f"{partial}.map").replace(path.with_suffix(".map"))
        Path(f"{partial}.ped").replace(path)
    return path


def as_hapmap(prefix: Path, work: Path) -> Path:
    path, partial = work / f"{prefix.name}.hmp.txt", work / f"{prefix.name}_partial"
    if path.exists():
        return path
    genotypes = weald.read_genotypes(f"{prefix}.bed")
    with partial.open("wb") as file:
        file.write("\t".join([COLUMNS, *genotypes.samples.ids]).encode())
        for at, site in enumerate(genotypes.variants.to_pylist()):
            ref, alt = site["ref"], site["alt"]
            calls = np.array([f"\t{ref}{ref}", f"\t{ref}{alt}", f"\t{alt}{alt}", "\tNN"], "S3")
            file.write("\n{id}\t{ref}/{alt}\t{chrom}\t{pos}\t+".format(**site).encode() + b"\tNA" * 6)
            file.write(calls[genotypes.codes([at])[0].clip(max=3)].tobytes())
        file.write(b"\n")
    return partial.replace(path)


def timed(argv: list[object], runs: int) -> tuple[float, float, int]:
    """The medians of wall and CPU seconds, and the highest peak, after a run that compiles and caches."""
    figures = []
    for _ in range(runs + 1):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        wall, peak, _ = measure(argv)
        figures.append((wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak))
    walls, cpus, peaks = zip(*figures[1:], strict=True)
    return statistics.median(walls), statistics.median(cpus), max(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5000)
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--work", type=Path, default=WORK, help="where the cohort and its text files are kept"
    )
    args = parser.parse_args()
    prefix = cohort(args.work, args.samples, args.variants)
    ped, hapmap = as_ped(prefix, args.work), as_hapmap(prefix, args.work)
    made = args.work / "from_ped"
    plink = ["plink1.9", "--file", ped.with_suffix(""), "--make-bed", "--memory", 2000, "--out", made]
    commands = [
        ("PLINK 1.9", ped, [*plink, "--threads", args.threads]),
        *(("Weald", path, [sys.executable, "-c", READ, path, args.threads]) for path in (ped, hapmap)),
    ]
    rows = []
    for name, path, argv in commands:
        (wall, cpu, peak), size = timed(argv, args.runs), path.stat().st_size / 1e6
        kind = "PED" if path == ped else "HapMap"
        rows.append(
            [name, kind, f"{size:,.0f}", f"{wall:.1f}", f"{cpu:.1f}", f"{size / wall:.0f}", peak >> 20]
        )
    table(["reader", "file", "MB", "wall s", "CPU s", "MB/s", "peak MiB"], rows)
    for path, other in ((ped, f"{made}.bed"), (hapmap, f"{prefix}.bed")):
        theirs = weald.read_genotypes(other)
        if weald.read_genotypes(path).stats().fingerprint != theirs.stats().fingerprint:
            raise SystemExit(f"{path} and {other} gave different calls.")
    print("The calls equal those of the PLINK files.")


if __name__ == "__main__":
    main()
