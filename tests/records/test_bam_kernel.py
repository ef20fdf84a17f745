"""The kernel for long passes over a BAM, against reading each record through htslib."""

import gzip
import random
from array import array

import pysam
import pytest

from weald.records import Read, SamReader
from weald.records._sam import bam, reader

HEADER = {"SQ": [{"SN": name, "LN": 2**31 - 1} for name in ("1", "chré", "x" * 200)]}


def random_read(rng):
    read, bases = pysam.AlignedSegment(), rng.choice([0, 1, 2, 151, 20_000 if rng.random() < 0.1 else 7])
    read.query_name, read.flag = "r" * rng.choice([1, 30, 250]), rng.getrandbits(12)
    read.reference_id, read.next_reference_id = rng.randint(-1, 2), rng.randint(-1, 2)
    read.reference_start, read.next_reference_start = rng.choices([-1, 0, 127, 128, 2**30], k=2)
    read.mapping_quality, read.template_length = rng.choice([0, 60, 255]), rng.choice([0, -1, 300, -(2**31)])
    read.query_sequence = "".join(rng.choices("=ACMGRSVTWYHKDBN", k=bases))
    if bases and rng.random() < 0.8:
        read.query_qualities = array("B", rng.choices(range(rng.choice([60, 255])), k=bases))
    others = [(operation, rng.choice([0, 1, 2**20])) for operation in rng.sample([2, 3, 5, 6], 2)]
    read.cigartuples = rng.choice([None, [(rng.choice([0, 1, 4, 7, 8]), bases), *others]])
    read.set_tag("NM", 1)
    return read


def written(path, reads):
    with pysam.AlignmentFile(str(path), "wb", header=HEADER) as file:
        for read in reads:
            file.write(read)
    return path


def outcome(path, before_kernel, monkeypatch):
    """The reads, and then the message of any refusal."""
    monkeypatch.setattr(reader, "READS_BEFORE_KERNEL", before_kernel)
    found = []
    try:
        found.extend(SamReader(path))
    except ValueError as error:
        found.append(str(error))
    return found


def test_the_kernel_gives_the_reads_that_htslib_gives(tmp_path, monkeypatch):
    rng = random.Random(1)
    path = written(tmp_path / "x.bam", [random_read(rng) for _ in range(1500)])
    plain = outcome(path, 10**6, monkeypatch)
    assert [
        Read.FromString(read)
        for batch in bam.batches(str(path), 0, [s["SN"] for s in HEADER["SQ"]])
        for read in batch
    ] == plain
    for before_kernel in (0, 1498, 1499, 1500):
        assert outcome(path, before_kernel, monkeypatch) == plain


def test_a_cigar_too_long_for_its_field_is_left_to_htslib(tmp_path, monkeypatch):
    rng = random.Random(2)
    reads = [random_read(rng) for _ in range(9)]
    reads[5].flag, reads[5].reference_id, reads[5].reference_start = 0, 0, 5
    reads[5].query_sequence, reads[5].cigartuples = "A" * 35_000, [(0, 1), (2, 1)] * 35_000
    path = written(tmp_path / "x.bam", reads)
    found = outcome(path, 0, monkeypatch)
    assert len(found[5].alignment.cigar) == 70_000 and found == outcome(path, 10**6, monkeypatch)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_damage_is_met_as_htslib_meets_it(tmp_path, monkeypatch, is_compressed):
    rng, refusals = random.Random(3), 0
    reads = [random_read(rng) for _ in range(3000 if is_compressed else 30)]
    reads = [read for read in reads if read.query_length < 200]
    whole, path = written(tmp_path / "whole.bam", reads).read_bytes(), tmp_path / "x.bam"
    for _ in range(10 if is_compressed else 200):
        data = bytearray(whole if is_compressed else gzip.decompress(whole))
        at = rng.randrange(len(data) // 4, len(data))
        data[at : None if rng.random() < 0.2 else at + 1] = rng.randbytes(1)
        with open(path, "wb") if is_compressed else pysam.BGZFile(str(path), "wb", None) as file:
            file.write(bytes(data))
        found = outcome(path, 0, monkeypatch)
        assert found == outcome(path, 10**6, monkeypatch)
        refusals += isinstance(found[-1], str)
    assert refusals >= 5
