"""How Weald scales: past memory, with variants and samples, on Dask, and with partitions.

    python benchmarks/scale.py --only large growth

Simulating the big cohorts would take hours. Each is one simulated cohort laid end to end many times,
with the samples of every copy but the first permuted, four at a time. So linkage and frequencies are
realistic, and only the first copy bears on the traits. The full sizes need 5 GB of disk.
"""

import argparse
import logging
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import WEALD, WORK, add_earlier, cohort, table, weald_fit

import weald
from weald.imru import Job, SequentialEngine

SETTINGS = {"mtry": 0.1, "max_depth": 15, "min_node_size": 50, "importance": "impurity"}
CHROMOSOMES = 22


def tiled(work: Path, samples: int, segment: int, variants: int) -> Path:
    """A cohort of `variants`, made once from copies of a simulated one of `segment`."""
    source, prefix = cohort(work, samples, segment), work / f"tiled_{samples}x{variants}"
    if Path(f"{prefix}.pheno.csv").exists():  # written last
        return prefix
    rng, bed = np.random.default_rng(1), np.fromfile(f"{source}.bed", np.uint8)
    rows = bed[3:].reshape(segment, samples // 4)
    with open(f"{prefix}.bed", "wb") as file:
        bed[:3].tofile(file)
        for start in range(0, variants, segment):
            order = rng.permutation(samples // 4) if start else np.arange(samples // 4)
            rows[: variants - start].take(order, axis=1).tofile(file)
    lines = (f"{1 + i * CHROMOSOMES // variants}\tv{i}\t0\t{300 * i + 1}\tG\tA\n" for i in range(variants))
    Path(f"{prefix}.bim").write_text("".join(lines))
    for suffix in ("fam", "pheno.csv"):
        shutil.copy(f"{source}.{suffix}", f"{prefix}.{suffix}")
    return prefix


def fit(args: argparse.Namespace, prefix: Path, *flags: object, command: list[str] = WEALD) -> dict:
    """One `weald fit`. Later `flags` override the usual ones."""
    usual = [word for name, value in SETTINGS.items() for word in ("--" + name.replace("_", "-"), value)]
    usual += ["--trees", args.trees, "--threads", 2, "--model", "forest"]
    return weald_fit(
        Path(f"{prefix}.bed"), prefix, "case", args.work / "scale", *usual, *flags, weald=command
    )


def row(what: str, run: dict, base: dict, target: str, same: bool = False) -> list[object]:
    grow, wall = run["seconds"]["grow"], run["wall"]
    ratios = [f"{grow / base['seconds']['grow']:.2f}", f"{wall / base['wall']:.2f}"]
    digest = ("same" if run["forest_digest"] == base["forest_digest"] else "DIFFERS") if same else ""
    return [what, f"{grow:.1f}", f"{wall:.1f}", *ratios, f"{run['peak'] / 2**20:,.0f}", digest, target]


def large(args: argparse.Namespace) -> Iterator[list[object]]:
    rows, variants = 2 * args.samples, 10 * args.variants
    prefix = tiled(args.work, rows, args.segment, variants)
    base = fit(args, prefix)
    yield row(f"{rows:,} x {variants:,}", base, base, "under 4 GB")
    memory = args.memory or f"{rows * variants // 16}B"
    limited = fit(args, prefix, "--memory", memory)
    yield row(f"with `--memory {memory}`", limited, base, "under that, 1.3 times at most", same=True)
    if args.earlier:
        yield row(
            "the same, earlier release",
            fit(args, prefix, "--memory", memory, command=[args.earlier]),
            base,
            "",
        )


def samples(args: argparse.Namespace) -> Iterator[list[object]]:
    """At the defaults, but for the number of trees, and without the mixed model's kinship."""
    flags = ["--trees", args.trees, "--threads", 2, "--model", "forest", "--kinship", "none"]
    prefixes = [cohort(args.work, times * args.samples, args.variants) for times in (1, 10)]
    for trait in args.traits:
        for release, command in {"": WEALD, ", earlier release": [args.earlier]}.items():
            if all(command):
                small, tall = (
                    weald_fit(Path(f"{each}.bed"), each, trait, args.work / "scale", *flags, weald=command)
                    for each in prefixes
                )
                yield row(f"{args.samples:,}, `{trait}`{release}", small, small, "")
                yield row("ten times the samples", tall, small, "13 times at most")


def growth(args: argparse.Namespace) -> Iterator[list[object]]:
    base = fit(args, cohort(args.work, args.samples, args.variants))
    yield row(f"{args.samples:,} x {args.variants:,}", base, base, "")
    wide = tiled(args.work, args.samples, args.variants, 10 * args.variants)
    yield row("ten times the variants", fit(args, wide), base, "11 times at most")


def dask(args: argparse.Namespace) -> Iterator[list[object]]:
    prefix = cohort(args.work, args.samples, args.variants)
    trees = int(1.1 * args.trees * args.dask_seconds / fit(args, prefix)["seconds"]["grow"]) + 1
    base = fit(args, prefix, "--trees", trees)
    yield row(f"{trees:,} trees on two threads", base, base, "")
    for by, most in (("trees", 1.15), ("variants", 1.5)):
        run = fit(args, prefix, "--trees", trees, "--engine", "dask", "--partition-by", by)
        yield row(f"two Dask workers, by {by}", run, base, f"{most} times at most", same=True)


class Meter:
    """Stands in for a job's update, and records each round's bytes and the driver's seconds."""

    def __init__(self, job: Job) -> None:
        self.job, self.sent, self.received, self.seconds = job, [], [], []

    def start(self):
        return self.job.update.start()

    def update(self, reduced):
        message = self.job.output_codec.encode(reduced)
        start = time.perf_counter()
        step = self.job.update.update(self.job.output_codec.decode(message))
        self.sent.append(len(self.job.input_codec.encode(step.input)) if hasattr(step, "input") else 0)
        self.seconds.append(time.perf_counter() - start)
        self.received.append(len(message))
        return step


class MeteredEngine(SequentialEngine):
    """Meters every job. The forest's is the one with the most rounds."""

    def __init__(self) -> None:
        self.meters: list[Meter] = []

    def run(self, job: Job):
        self.meters.append(Meter(job))
        return super().run(replace(job, update=self.meters[-1]))


def rounds(args: argparse.Namespace) -> Iterator[list[object]]:
    prefix = cohort(args.work, args.samples, args.variants)
    logging.getLogger("weald").setLevel(logging.ERROR)
    genotypes = weald.read_genotypes(f"{prefix}.bed")
    options = {"pheno": f"{prefix}.pheno.csv", "pheno_name": "case", "trees": args.trees, **SETTINGS}
    for partitions in (2, 4, 8, 16, 32, 64):
        engine = MeteredEngine()
        weald.fit(genotypes, engine=engine, partition_by="variants", partitions=partitions, **options)
        meter = max(engine.meters, key=lambda meter: len(meter.seconds))
        sizes = [f"{size / 1000:,.1f}" for size in (np.mean(meter.sent), np.mean(meter.received))]
        largest = f"{max(meter.sent + meter.received) / 1000:,.1f}"
        milliseconds = f"{1000 * np.mean(meter.seconds):.1f}"
        yield [partitions, len(meter.job.partitions), len(meter.seconds), *sizes, largest, milliseconds]


def main() -> None:
    parts = {part.__name__: part for part in (large, growth, samples, dask)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=5000, help="of the standard cohort; a multiple of 4")
    parser.add_argument("--variants", type=int, default=100_000, help="of the standard cohort")
    parser.add_argument("--segment", type=int, default=10_240, help="variants simulated for a taller cohort")
    parser.add_argument("--trees", type=int, default=1000)
    parser.add_argument("--memory", help="the limit for the large cohort (default: a quarter of its calls)")
    parser.add_argument("--traits", nargs="+", default=["case", "additive"], help="for `samples`")
    add_earlier(parser)
    parser.add_argument("--dask-seconds", type=float, default=60, help="how long to make Dask's baseline")
    parser.add_argument("--only", nargs="+", choices=[*parts, "rounds"], default=[*parts, "rounds"])
    args = parser.parse_args()
    fit(args, cohort(args.work, args.samples, args.variants), "--trees", 2)  # compiles
    header = ["grow, s", "start to exit, s", "grow ratio", "whole ratio", "peak MiB", "digest", "target"]
    for name, part in parts.items():
        if name in args.only:
            table([name, *header], part(args))
    if "rounds" in args.only:
        means = ["kB to each partition", "kB back after the reduce", "largest message, kB", "driver, ms"]
        table(["partitions asked", "made", "rounds", *means], rounds(args))


if __name__ == "__main__":
    main()
