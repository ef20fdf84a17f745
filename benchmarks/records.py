"""Iterating over BAM and VCF against bare pysam, and TFRecord framing against the `tfrecord` package.

Every reader here uses one thread. The peer for framing is installed with `pip install tfrecord`.
"""

import argparse
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import pysam
from common import WORK, table

from weald import records

VCF_HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=1,length=1000000000>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Quality">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def sam_lines(count: int) -> Iterator[str]:
    rng = random.Random(1)
    bases, qualities = ("".join(rng.choices(letters, k=100_150)) for letters in ("ACGT", "FFFF:,"))
    yield "@SQ\tSN:1\tLN:1000000000\n"
    for number in range(count):
        at, clip, size = (
            rng.randrange(100_000),
            rng.choice([0] * 9 + [rng.randint(1, 50)]),
            rng.randint(200, 600),
        )
        cigar, start = f"{clip}S{150 - clip}M" if clip else "150M", 5 * number + 1
        yield (
            f"r{number}\t{99 + number % 2 * 64}\t1\t{start}\t60\t{cigar}\t=\t{start + size - 150}\t{size}\t"
            f"{bases[at : at + 150]}\t{qualities[at : at + 150]}\tNM:i:{rng.randrange(4)}\tRG:Z:lane1\n"
        )


def vcf_lines(count: int, samples: int, with_depths: bool) -> Iterator[str]:
    rng = random.Random(1)
    calls = ["0/0", "0/0", "0/1", "1/1"]
    if with_depths:
        calls = [
            f"{gt}:{a},{b}:{gq}" for gt in calls for a in range(25) for b in range(25) for gq in range(40, 99)
        ]
    yield VCF_HEADER + "\t".join(f"s{sample}" for sample in range(samples)) + "\n"
    for number in range(count):
        site = f"1\t{100 * number + 1}\trs{number}\tA\tC\t{rng.uniform(1, 999):.2f}\tPASS"
        info = f"DP={rng.randrange(200)};AF={rng.random():.3f}\t{'GT:AD:GQ' if with_depths else 'GT'}"
        yield "\t".join([site, info, *rng.choices(calls, k=samples)]) + "\n"


def made(path: Path, lines: Iterable[str]) -> str:
    if not path.exists():
        text = path.with_name(f"{path.name}.txt")
        with text.open("w") as file:
            file.writelines(lines)
        if path.suffix == ".bam":
            pysam.view("-b", "-o", str(path), str(text), catch_stdout=False)
        else:
            pysam.tabix_compress(str(text), str(path))
        text.unlink()
    return str(path)


def read_fields(path: str) -> Iterator[tuple]:
    """What a message holds, taken from pysam."""
    for r in pysam.AlignmentFile(path):
        place = r.reference_name, r.reference_start, r.mapping_quality, r.cigartuples
        mate = r.next_reference_name, r.next_reference_start, r.template_length
        yield r.query_name, r.flag, place, mate, r.query_sequence, r.query_qualities


def variant_fields(path: str) -> Iterator[tuple]:
    for v in pysam.VariantFile(path):
        calls = [(call.items(), call.phased) for call in v.samples.values()]
        yield v.chrom, v.start, v.stop, v.id, v.alleles, v.qual, list(v.filter), v.info.items(), calls


def best_seconds(readers: list[Callable[[], Iterable]], repeats: int) -> list[float]:
    """The readers take turns, so that a busy moment does not fall on one alone."""
    best = [float("inf")] * len(readers)
    for _ in range(repeats):
        for index, reader in enumerate(readers):
            start = time.perf_counter()
            deque(reader(), maxlen=0)
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def iteration(work: Path, count: int, repeats: int) -> None:
    reads = (records.SamReader, pysam.AlignmentFile, read_fields)
    variants = (records.VcfReader, pysam.VariantFile, variant_fields)
    cases = [(f"BAM, {count:,} reads", made(work / f"reads_{count}.bam", sam_lines(count)), reads)]
    for size, samples, depths in [
        (count // 4, 1, True),
        (count // 200, 200, True),
        (count // 500, 1000, False),
    ]:
        path = made(work / f"variants_{size}x{samples}.vcf.gz", vcf_lines(size, samples, depths))
        cases.append((f"VCF, {size:,} by {samples:,}, {'GT:AD:GQ' if depths else 'GT'}", path, variants))
    rows = []
    for name, path, readers in cases:
        ours, bare, fields = best_seconds([partial(reader, path) for reader in readers], repeats)
        rows.append([name, *(f"{x:.2f}" for x in (ours, bare, ours / bare, fields, ours / fields))])
    table(["File", "Weald, s", "Bare pysam, s", "Ratio", "pysam taking every field, s", "Ratio"], rows)


def framing(work: Path, count: int, repeats: int) -> None:
    try:
        from tfrecord.reader import tfrecord_iterator
    except ImportError:
        raise SystemExit("The framing comparison needs its peer: pip install tfrecord") from None
    rng, rows = random.Random(1), []
    for size, number in [
        (100, 2 * count),
        (1000, count // 2),
        (10_000, count // 20),
        (150_000, count // 300),
    ]:
        for compression in (None, "gzip"):
            path = work / f"frames_{number}x{size}.tfrecord{'.gz' if compression else ''}"
            if not path.exists():
                with records.TFRecordWriter(path) as writer:
                    for _ in range(number):
                        length = rng.randint(size // 2, size * 3 // 2)
                        writer.write(rng.randbytes(length // 4).ljust(length))
            peer = partial(tfrecord_iterator, str(path), compression_type=compression)
            ours, theirs = best_seconds([partial(records.TFRecordReader, path, bytes), peer], repeats)
            rows.append(
                [
                    f"{number:,} of {size:,} bytes",
                    compression or "none",
                    f"{ours:.3f}",
                    f"{theirs:.3f}",
                    f"{ours / theirs:.2f}",
                ]
            )
    table(["Records", "Compression", "Weald, with checksums, s", "tfrecord, without, s", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--records", type=int, default=200_000, help="reads; the other files scale with it")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    pysam.set_verbosity(0)
    iteration(options.work, options.records, options.repeats)
    framing(options.work, options.records, options.repeats)


if __name__ == "__main__":
    main()
