import json

import pytest
from google.protobuf import json_format

from weald import records

SUFFIXES = ["vcf", "sam", "fasta", "fastq", "bed", "bedgraph", "gff3"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_view_is_alike_for_tfrecords_even_without_their_header_file(cli, sample, tmp_path, suffix):
    stored = tmp_path / "x.tfrecord"
    assert cli("convert", sample(suffix), stored, "--compression", "zlib")[:2] == (0, "")
    assert cli("view", stored, "--with-header") == cli("view", sample(suffix), "--with-header")
    (tmp_path / "x.tfrecord.header.json").unlink()
    flags = ["--format", "bedgraph"] if suffix == "bedgraph" else []
    status, out, _ = cli("view", stored, "--json", *flags)
    assert (status, out) == (0, cli("view", sample(suffix), "--json")[1])
    reader = records.open_reader(stored, *flags[1:])
    parsed = [json_format.Parse(line, reader.record_type()) for line in out.splitlines()]
    assert parsed == list(records.TFRecordReader(stored, reader.record_type))


def test_view_prints_native_lines_and_plain_json(cli, sample):
    assert (
        cli("view", sample("vcf"))[1].splitlines()[2] == "chr1\t300\t.\tN\t<DEL>\t0\t.\tEND=900\tGT\t0/1\t."
    )
    record = json.loads(cli("view", sample("gff3"), "--json", "--limit", 1)[1])
    assert (record["range"], record["strand"]) == (
        {"reference_name": "chr1", "start": 0, "end": 90},
        "REVERSE_STRAND",
    )


@pytest.mark.parametrize("name", ["x.vcf.gz", "x.tfrecord"])
def test_regions_that_overlap_print_a_record_once(cli, sample, tmp_path, name):
    records.convert(sample("vcf"), tmp_path / name)
    if name == "x.vcf.gz":
        records.build_index(tmp_path / name)
    out = cli("view", tmp_path / name, "--region", "chr1:201-400,chr1:800-,chr2")[1]
    assert [line.split("\t")[1] for line in out.splitlines()] == ["200", "300", "50"]
    assert "no contig '1'" in cli("view", tmp_path / name, "--region", "1")[2]


def test_a_region_of_fasta(cli, sample):
    records.build_index(sample("fasta"))
    assert cli("view", sample("fasta"), "--region", "chr1:3-6") == (0, ">chr1:3-6\nGTac\n", "")


@pytest.mark.parametrize("suffix", ["vcf", "sam"])
def test_the_header_flag(cli, sample, tmp_path, suffix):
    stored, back = tmp_path / "x.tfrecord", tmp_path / f"back.{suffix}"
    cli("convert", sample(suffix), stored)
    moved = (tmp_path / "x.tfrecord.header.json").rename(tmp_path / "moved.json")
    status, _, error = cli("convert", stored, back)
    assert (status, "--header" in error, back.exists()) == (2, True, False)
    for header in (sample(suffix), moved):
        assert cli("convert", stored, back, "--header", header)[0] == 0
        assert cli("view", back) == cli("view", sample(suffix))
    assert "has no header for" in cli("convert", stored, back, "--header", sample("bed"))[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("convert sample.vcf out.bam", "End the name with .vcf"),
        ("convert sample.vcf sample.vcf", "replace the input"),
        ("convert sample.vcf no/out.tfrecord", "cannot write there"),
        ("convert sample.vcf x@0.tfrecord", "number of shards"),
        ("view sample.vcf --region chr1", "bcftools index"),
        ("view sample.vcf --region chr1:9-5", "holds no base"),
        ("view sample.fastq --region chr1", "no position"),
        ("view sample.txt", "--format"),
        ("view sample.bed", "PLINK"),
        ("view x*.tfrecord", "no file matches"),
    ],
)
def test_wrong_calls(cli, sample, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = {sample("vcf"), sample("fastq"), sample("txt", "1\t2\t3\n"), sample("bed", "\x6c\x1b\x01")}
    status, out, error = cli(*arguments.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert set(tmp_path.iterdir()) == before
