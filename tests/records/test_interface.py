"""What every reader and writer promises, and that each format survives TFRecords."""

import gzip
import re
from pathlib import Path

import pytest
from paths import DOCS

from weald import records
from weald._errors import InputError
from weald.records import Range, open_reader

SUFFIXES = ["vcf", "sam", "fasta", "fastq", "bed", "bedgraph", "gff3"]
WHOLE = {"sam": {"parse_aux_fields": True}, "fasta": {"keep_true_case": True}}
TARGETS = [(s, s + z) for s in SUFFIXES for z in ("", ".gz")] + [("vcf", "bcf"), ("sam", "bam")]


def test_every_public_name_exists():
    assert all(getattr(records, name).__name__ == name for name in records.__all__)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_passes(sample, suffix):
    with open_reader(sample(suffix)) as reader:
        everything = list(reader)
        assert len(everything) > 1
        assert list(zip(reader.iterate(), reader, strict=True)) == [(one, one) for one in everything]
        assert [next(reader), *reader] == everything
        assert next(reader, None) is next(reader, None) is None
        assert list(reader) == everything
        with reader.iterate() as begun:
            next(begun)
        unfinished = reader.iterate()
    for use in (reader.iterate, lambda: next(begun), lambda: next(unfinished), lambda: reader.query("chr1")):
        with pytest.raises(ValueError, match="closed"):
            use()


@pytest.mark.parametrize(("suffix", "target"), TARGETS)
def test_to_tfrecords_and_back(sample, tmp_path, suffix, target):
    paths = [sample(suffix), tmp_path / "x@2.tfrecord.gz", tmp_path / f"back.{target}"]
    assert records.convert(*paths[:2]) == records.convert(*paths[1:]) > 1
    original, stored, back = (open_reader(path, **WHOLE.get(suffix, {})) for path in paths)
    assert original.header == stored.header == back.header
    assert list(original) == list(stored) == list(back)


@pytest.mark.parametrize("suffix", ["fasta", "fastq", "bed", "bedgraph", "gff3"])
def test_text_comes_back_as_it_was(sample, tmp_path, suffix):
    records.convert(sample(suffix), tmp_path / f"back.{suffix}")
    assert (tmp_path / f"back.{suffix}").read_text() == sample(suffix).read_text()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "resave",
    [
        gzip.compress,
        lambda text: text.replace(b"\n", b"\r\n"),
        bytes.rstrip,
        lambda text: text + b"\n  \n",
        lambda text: b"\xef\xbb\xbf" + text,
    ],
    ids=["gzip", "crlf", "no-last-break", "blank-lines", "bom"],
)
def test_files_saved_another_way(sample, suffix, resave):
    path = sample(suffix)
    expected = list(open_reader(path))
    path.write_bytes(resave(path.read_bytes()))
    assert list(open_reader(path)) == expected


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_cut_gzip_is_an_error(sample, suffix):
    path = sample(suffix)
    whole = gzip.compress(path.read_bytes())
    for size in (5, len(whole) // 2, len(whole) - 4):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError):
            list(open_reader(path))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_misspelt_options_and_absent_files(sample, tmp_path, suffix):
    records.convert(sample(suffix), tmp_path / "x.tfrecord")
    reader = type(open_reader(sample(suffix)))
    for path in (sample(suffix), tmp_path / "x.tfrecord"):
        with pytest.raises(TypeError, match="keep_al"):
            reader(path, keep_al=True)
    for path, cause in [(tmp_path / "no", "cannot open"), (tmp_path, "folder"), ("nosuch://x/y", "Download")]:
        with pytest.raises(InputError, match=cause):
            reader(path)
    with pytest.raises(NotImplementedError):
        reader(tmp_path / "x.tfrecord").query("chr1")


def test_a_failed_writer_leaves_the_old_file(tmp_path):
    (tmp_path / "x.bed").write_text("old")
    with (
        pytest.raises(InputError, match="record 2"),
        records.BedWriter(tmp_path / "x.bed", records.BedHeader(num_fields=3)) as writer,
    ):
        writer.write(records.BedRecord(reference_name="1"))
        writer.write(records.BedRecord(reference_name="1\n2"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("x.bed", "old")]
    with pytest.raises(ValueError, match="closed"):
        writer.write(records.BedRecord())


def test_in_memory_readers(sample):
    variants = records.InMemoryVcfReader(open_reader(sample("vcf")), open_reader(sample("vcf")).header)
    assert [variant.start for variant in variants.query("chr1:203-400")] == [199, 299]
    assert len(list(variants)) == 4
    with pytest.raises(InputError, match="no contig '1'"):
        variants.query("1")
    reads = records.InMemorySamReader(open_reader(sample("sam")))
    assert [read.fragment_name for read in reads.query("chr1:17-21")] == ["pair", "duplicate"]
    fasta = records.InMemoryFastaReader([("a", "ACGT"), ("b", 10, "GATTACA")])
    assert (fasta.query("a:2-3"), fasta.query("b"), fasta.query("b:12-")) == ("CG", "GATTACA", "ATTACA")
    assert not fasta.is_valid(Range(reference_name="b", start=9, end=12))
    assert list(fasta) == [("a", "ACGT"), ("b", "GATTACA")]


def test_the_examples_in_the_docs(sample, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    records.convert(sample("vcf"), "calls.vcf.gz")
    Path("sites.txt").write_text("chr1 5\nchr2 9\n")
    page = (DOCS / "records.md").read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out.splitlines() == ["chr1 99 [0, 1]", "[-1, 2]", "[4, 8] [4, 8]"]
