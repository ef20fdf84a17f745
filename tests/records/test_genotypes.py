"""TFRecords of variants give the genotypes of the VCF that they came from."""

import numpy as np
import pytest

from weald import records
from weald._errors import InputError
from weald._genotypes.formats import tfrecords
from weald._genotypes.formats.tfrecords import open_tfrecords
from weald._genotypes.formats.vcf.source import open_vcf

HEAD = """\
##fileformat=VCFv4.2
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc
"""
BODY = """\
1 10 rs1 A C . . . GT 0/1 1|1 ./.
1 20 . A C,G . . . GT:GQ 1/2:5 2/2:. 0/.:9
1 30 . A . . . . GT 0/0 0/0 0/0
1 40 . A C,<*> . . . GT 1 0 .
1 50 . A C . . . GQ 1 2 3
2 10 . A C . . . GT:DS 0/1:0.505 1/1:. ./.:1.49
2 20 . A C . . . DS 0.2 1.5 .
2 30 . A C . . . GT 0/1/1/1 0/0/0/0 1/1
""".replace(" ", "\t")


def contents(source):
    chunks = [chunk for part in source.parts() for chunk in source.read(part)]
    calls = [(chunk.scale, row.tolist()) for chunk in chunks for row in chunk.calls]
    return source.samples, [row for chunk in chunks for row in chunk.variants.to_pylist()], calls


def write(path, *variants):
    with records.TFRecordWriter(path) as writer:
        for variant in variants:
            writer.write(variant)
    return path


def variant(start=0, **genotypes):
    calls = [{"call_set_name": name, "genotype": genotype} for name, genotype in genotypes.items()]
    return records.Variant(
        reference_name="1", start=start, reference_bases="A", alternate_bases=["C"], calls=calls
    )


@pytest.mark.parametrize("dosages", [False, True])
@pytest.mark.parametrize("name", ["x.tfrecord", "x@3.tfrecord.gz"])
def test_the_same_as_from_vcf(sample, tmp_path, name, dosages):
    records.convert(sample("vcf", HEAD + BODY), tmp_path / name)
    ours = contents(open_tfrecords(tmp_path / name, dosages=dosages))
    assert ours == contents(open_vcf(tmp_path / "sample.vcf", dosages=dosages))
    assert [row["pos"] for row in ours[1]] == [10, 20, 20, 40, 10, 20, 30]


def test_other_shards_are_parts_in_order(tmp_path):
    write(tmp_path / "x-00000-of-00003.tfrecord")
    write(
        tmp_path / "x-00001-of-00003.tfrecord",
        variant(0, a=[0, 1], b=[1, 1]),
        variant(1, a=[0, 0], b=[-1, -1]),
    )
    write(tmp_path / "x-00002-of-00003.tfrecord", variant(2, a=[], b=[1, 0]))
    source = open_tfrecords(tmp_path / "x@3.tfrecord")
    assert (source.samples.ids, len(source.parts())) == (["a", "b"], 3)
    calls = np.concatenate([chunk.calls for part in source.parts() for chunk in source.read(part)])
    assert calls.ravel().tolist() == [0b1001, 0b1100, 0b0111]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (variant(b=[0, 1], a=[0, 0]), "same samples"),
        (variant(a=[0, 1]), "same samples"),
        (variant(a=[0, 1], b=[0, 2]), "allele 2"),
        (b"\xff", "not a Variant"),
    ],
)
def test_a_bad_record_is_named(tmp_path, monkeypatch, bad, cause):
    monkeypatch.setattr(tfrecords, "_BATCH", 50)
    path = write(tmp_path / "x.tfrecord", *[variant(a=[0, 0], b=[0, 1])] * 3, bad)
    with pytest.raises(InputError, match=f"record 4.*{cause}"):
        contents(open_tfrecords(path))


def test_variants_without_calls(tmp_path):
    with pytest.raises(InputError, match="no calls"):
        open_tfrecords(write(tmp_path / "x.tfrecord", variant()))
