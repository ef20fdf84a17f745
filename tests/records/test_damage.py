"""Damage never looks like the end of a file, and htslib adds nothing to our one error."""

import random
import shutil

import pytest

from weald import records
from weald._errors import InputError

NAMES = ["x.vcf.gz", "x.bcf", "x.bam", "x.cram"]


def view_changed(cli, long_files, tmp_path, name, change, *flags):
    for path in long_files.glob(f"{name}*"):
        shutil.copy(path, tmp_path)
    (tmp_path / name).write_bytes(change((long_files / name).read_bytes()))
    return cli("view", tmp_path / name, "--reference", long_files / "ref.fa", *flags)


def flipped(data):
    at = len(data) * 2 // 3
    return data[:at] + bytes(byte ^ 255 for byte in data[at : at + 9]) + data[at + 9 :]


def cut_between_blocks(data):
    return data[:-38] if data.startswith(b"CRAM") else data[: data.rindex(data[:16], 0, -28)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("change", [flipped, lambda data: data[: len(data) * 2 // 3], cut_between_blocks])
@pytest.mark.parametrize("flags", [[], ["--region", "chr1"]])
def test_the_error_names_the_first_record_not_printed(cli, long_files, tmp_path, name, change, flags):
    status, out, error = view_changed(cli, long_files, tmp_path, name, change, *flags)
    assert (status, error.count("\n")) == (2, 1)
    assert f"record {len(out.splitlines()) + 1:,}" in error
    text = (long_files / ("x.sam" if name.endswith("am") else "x.vcf")).read_text(encoding="utf-8")
    whole = [line.split("\t")[:10] for line in text.splitlines() if line[0] not in "@#"]
    assert [line.split("\t")[:10] for line in out.splitlines()] == whole[: out.count("\n")]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [0, 3, 30, 60])
def test_a_cut_in_the_header(cli, long_files, tmp_path, name, size):
    status, out, error = view_changed(cli, long_files, tmp_path, name, lambda data: data[:size])
    assert (status, out, error.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_index(cli, long_files, tmp_path, name):
    (index,) = long_files.glob(f"{name}.*")
    (tmp_path / index.name).write_bytes(index.read_bytes()[:20])
    status, out, error = cli("view", shutil.copy(long_files / name, tmp_path), "--region", "chr1")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert "the index is damaged" in error


@pytest.mark.parametrize("suffix", ["vcf", "sam", "fasta", "fastq", "bed", "bedgraph", "gff3"])
def test_mutated_text_is_read_or_refused(cli, sample, tmp_path, suffix):
    path, rng, statuses = sample(suffix), random.Random(suffix), set()
    original = path.read_bytes()
    for _ in range(40):
        at = rng.randrange(len(original))
        noise = rng.choice([b"", b"\t", b"\n", b"\xff", b"-", b"9" * 25, b"\0", b":", b",", b"="])
        path.write_bytes(original[:at] + noise + original[at + rng.choice([0, 1, 5]) :])
        statuses |= {cli("view", path)[0], cli("convert", path, tmp_path / f"out.{suffix}")[0]}
    assert statuses == {0, 2}


@pytest.mark.parametrize(("suffix", "line"), [("vcf", 23), ("sam", 14)])
def test_a_blank_line_among_records_is_not_the_end(cli, sample, suffix, line):
    lines = sample(suffix).read_text(encoding="utf-8").splitlines(True)
    status, _, error = cli("view", sample(suffix, "".join([*lines[: line - 1], "\n", *lines[line - 1 :]])))
    assert (status, f"line {line}: it is blank" in error) == (2, True)


def test_an_unsorted_file_gets_no_index(sample, tmp_path, capfd):
    records.convert(
        sample("vcf", sample("vcf").read_text().replace("chr1\t200", "chr1\t2")), tmp_path / "x.vcf.gz"
    )
    with pytest.raises(InputError, match="sorted"):
        records.build_index(tmp_path / "x.vcf.gz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sample.vcf", "x.vcf.gz"]
    assert capfd.readouterr().err == ""
