"""Cutting files into parts, the ways in which people save them, and damage."""

import codecs
import gzip
import pickle
import random
import re
from dataclasses import replace

import pytest
from genotypes.formats.vcf.fuzz import random_lines
from genotypes.formats.vcf.making import FIRST_LINE, bgzf, block, header, line, plain_bcf, plain_values, read
from genotypes.formats.vcf.twin import REFUSED, by_htslib
from hypothesis import given
from hypothesis import strategies as st

from weald._errors import InputError
from weald._genotypes.formats.vcf import batches as vcf_batches
from weald._genotypes.formats.vcf import header as vcf_header
from weald._genotypes.formats.vcf import parsing as vcf_parsing
from weald._genotypes.formats.vcf.source import open_vcf
from weald._opening import BGZF_END

GOOD = line("0/0 0/1 1/1")
TEXT = header(3) + random_lines(random.Random(7), 3, 12) + GOOD
SAVED = {
    "gzip": gzip.compress(TEXT),
    "gzip in two members": gzip.compress(TEXT[:900]) + gzip.compress(TEXT[900:]),
    "BGZF files joined": bgzf(TEXT[:900]) + bgzf(TEXT[900:]),
    "byte-order mark": codecs.BOM_UTF8 + TEXT,
    "CRLF": TEXT.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + TEXT.replace(b"\n", b"\n\n") + b"\r\n \n",
    "trailing tabs": TEXT.replace(b"\n", b"\t\t\n"),
    "no last newline": TEXT[:-1],
    "Latin-1 in a description": TEXT.replace(b"Depth", b"D\xe9pth"),
}
BAD_HEADERS = {
    "is empty": b"",
    "line 1: this is neither": TEXT.decode().encode("utf-16"),
    "ends inside the header": TEXT[:200],
    "do not end with LF": TEXT.replace(b"\n", b"\r"),
    f"line {FIRST_LINE - 1}: duplicate sample IDs: 's0'": TEXT.replace(b"s2", b"s0", 1),
    "sample 2 has no ID": TEXT.replace(b"\ts1\t", b"\t\t", 1),
    "holds a zero byte": TEXT.replace(b"\ts1\t", b"\ts1\0\t", 1),
    "not UTF-8": TEXT.replace(b"\ts1\t", b"\tJos\xe9\t", 1),
    "separated by tabs": TEXT.replace(b"\t", b" "),
    "no samples": header(0).replace(b"\tFORMAT\t", b""),
    "without the BGZF end marker": bgzf(TEXT)[: -len(BGZF_END)],
    "in the header: the BGZF block at byte 0": block(TEXT)[:-8] + bytes(8) + BGZF_END,
    "the header is over": b"BCF\2\2\xff\xff\xff\xff",
}
BAD_LINES = {
    "has 11 tab-separated columns, but the header has 12": line("0/0 0/1"),
    "has 13 tab-separated columns": line("0/0 0/1 0/0 1/1"),
    "sample 's1' has allele 2, but ALT lists only 1": line("0/0 0/2 0/0"),
    "sample 's2' has the genotype 'A/C'": line("0/0 0/1 A/C"),
    "sample 's1' has the genotype ''": line("0/0  0/1"),
    "sample 's0' has 'x' for DP": line("0/0:x 0/1:1 0/0:1", keys="GT:DP"),
    "sample 's0' has 3 fields": line("0/0:1:1 0/1:1 0/0:1", keys="GT:DP"),
    "names a field twice": line("0/0:1:1 0/1:1:1 0/0:1:1", keys="GT:DP:DP"),
    "has the dosage -1": line("0 -1 2", keys="DS"),
    "has the dosage 2": line("1:2 0:0 0:0", keys="GT:DS"),
    "has 1 DS values, but ALT lists 2": line("0 1 2", "C,G", "DS"),
    "above the highest ploidy": line("0/0 0/1 " + "/".join("1" * 255)),
    "POS is '1.5E+07'": line("0/0 0/1 0/0", pos="1.5E+07"),
    "a header line comes among": b"##fileformat=VCFv4.2\n",
    "zero byte": line("0/0 0/1 0/0", name="a\0b"),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "cohort.vcf"


@pytest.fixture(scope="module")
def clean(path):
    path.write_bytes(TEXT)
    return by_htslib(path)


def refusal(path, content, **cutting):
    path.write_bytes(content)
    with pytest.raises(InputError) as caught:
        read(path, **cutting)
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@given(
    block_size=st.sampled_from([None, 1, 7, 64, 60_000]),
    part_bytes=st.integers(20, 400),
    batch_bytes=st.integers(1, 600),
)
def test_the_cutting_does_not_matter(path, clean, block_size, part_bytes, batch_bytes):
    path.write_bytes(bgzf(TEXT, block_size) if block_size else TEXT)
    assert (
        read(path, part_bytes=part_bytes * (20 if block_size == 1 else 1), batch_bytes=batch_bytes) == clean
    )


@pytest.mark.parametrize("pack", [bytes, lambda text: bgzf(text, 1)])
def test_a_cut_at_every_byte(path, pack):
    path.write_bytes(pack(header(3) + GOOD + line("1/1 0/0 ./.") + GOOD))
    assert len(replace(open_vcf(path), part_bytes=1).parts()) > 3 * len(GOOD) - 2
    assert [row for _, row in read(path, part_bytes=1)[0]] == [[0, 1, 2], [2, 0, None], [0, 1, 2]]


def test_chunks_are_bounded(path, clean, monkeypatch):
    monkeypatch.setattr(vcf_parsing, "_CELLS", 3)
    path.write_bytes(TEXT)
    source = open_vcf(path)
    chunks = list(source.read(source.parts()[0]))
    assert len(chunks) > 5
    assert plain_values(chunks, 3) == clean


def test_a_source_can_be_sent_to_a_worker(path, clean):
    path.write_bytes(bgzf(TEXT))
    source = open_vcf(path)
    source, (part,) = pickle.loads(pickle.dumps((source, source.parts())))
    assert plain_values(source.read(part), 3) == clean


@pytest.mark.parametrize("form", SAVED)
def test_other_ways_to_save_a_file(path, clean, form):
    path.write_bytes(SAVED[form])
    assert read(path) == read(path, part_bytes=50) == clean
    assert open_vcf(path).samples.ids == ["s0", "s1", "s2"]


def test_a_header_of_megabytes(path, clean):
    contigs = b"".join(b"##contig=<ID=scaffold%d>\n" % number for number in range(100_000))
    text = TEXT.replace(b"##contig", contigs + b"##contig", 1)
    for content in (text, bgzf(text)):
        path.write_bytes(content)
        assert read(path, part_bytes=100) == clean


@pytest.mark.parametrize("message", BAD_HEADERS)
def test_bad_headers(path, message, capfd):
    assert message in refusal(path, BAD_HEADERS[message])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("message", BAD_LINES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda text: bgzf(text, 100)])
def test_bad_lines_are_named_from_any_part(path, message, pack, capfd):
    content = pack(header(3) + GOOD * 20 + b"\n" + BAD_LINES[message] + GOOD)
    found = refusal(path, content, part_bytes=150, batch_bytes=64)
    assert f", line {FIRST_LINE + 21}: " in found
    assert message in found
    assert capfd.readouterr().err == ""


def test_a_file_cut_inside_a_line_is_never_misread(path):
    for last in (line("0/0 0/1 0/1"), line("0/0:0.10 0/1:0.95 0/1:1.25", keys="GT:DS")):
        for kept in range(1, len(last) - 1):
            assert f"line {FIRST_LINE + 1}: " in refusal(path, header(3) + GOOD + last[:kept])


def test_cut_gzip(path):
    assert re.search(r"line [\d,]+: .* truncated", refusal(path, gzip.compress(TEXT + GOOD * 99)[:-12]))


@pytest.mark.parametrize("part_bytes", [40, 10**6])
def test_damage_to_any_byte_of_a_block_is_noticed(path, part_bytes):
    before, hit, after = block(header(3)) + block(GOOD * 2), block(GOOD), block(GOOD) + BGZF_END
    unchecked = range(4, 10)  # the time and the system that wrote it
    for at in set(range(len(hit))) - set(unchecked):
        damaged = hit[:at] + bytes([hit[at] ^ 0x81]) + hit[at + 1 :]
        found = refusal(path, before + damaged + after, part_bytes=part_bytes)
        assert f"line {FIRST_LINE + 2}: the BGZF block at byte {len(before)} is damaged" in found


def test_bcf_damage_names_the_record(path, capfd):
    two, three = (plain_bcf(header(3) + GOOD * count, path.parent) for count in (2, 3))
    for size in range(len(two) + 1, len(three)):
        assert "record 3: the file is truncated" in refusal(path, bgzf(three[:size]), batch_bytes=1)
    assert "record 3: the record is over 1 GiB" in refusal(path, two + b"\xff" * 8)
    assert "record 3: sample 's2' has allele 3" in refusal(path, three[:-1] + b"\x08")
    assert "record 3: htslib cannot" in refusal(path, three[: len(two) + 8] + b"\x09" + three[len(two) + 9 :])
    assert "record 3: the BGZF block" in refusal(path, block(two) + b"junk" + bgzf(three[len(two) :]))
    assert capfd.readouterr().err == ""


@given(block_size=st.sampled_from([20, 64, 300]), part_bytes=st.integers(700, 1200))
def test_a_bcf_is_cut_where_records_begin(path, block_size, part_bytes):
    content = plain_bcf(
        header(3) + (GOOD + line("1/1 0/0 ./.") + line("1/2 0 ./1", alt="C,G")) * 40, path.parent
    )
    path.write_bytes(bgzf(content, block_size))
    assert len(replace(open_vcf(path), part_bytes=part_bytes).parts()) > 1
    assert read(path, part_bytes=part_bytes) == by_htslib(path)
    damaged = bgzf(content[:-1] + b"\x10", block_size)
    assert "record 120: sample 's2' has allele" in refusal(path, damaged, part_bytes=part_bytes)


def test_a_bcf_that_is_cut_inside_a_record_is_not_misread(path, monkeypatch):
    path.write_bytes(bgzf(plain_bcf(header(3) + GOOD * 99, path.parent), 300))
    find = vcf_parsing.BinaryParser.find_record
    monkeypatch.setattr(vcf_parsing.BinaryParser, "find_record", lambda *args: find(*args) + 9)
    with pytest.raises(InputError):
        read(path, part_bytes=500)


def test_both_readers_refuse_a_format_key_in_bcf_info(path):
    content = plain_bcf(header(3) + GOOD.replace(b".\tGT", b"AF=0.5\tGT"), path.parent)
    path.write_bytes(content)
    af, pid = (bytes([0x11, open_vcf(path).header.keys[key], 0x15]) for key in ("AF", "PID"))
    assert "record 1: htslib cannot" in refusal(path, content.replace(af, pid))
    assert by_htslib(path) == REFUSED


def test_limits_of_size(path, monkeypatch):
    monkeypatch.setattr(vcf_batches, "LONGEST_RECORD", 1000)
    assert f"line {FIRST_LINE + 1}: the record is over" in refusal(path, header(3) + GOOD + b"1" * 2000)
    monkeypatch.setattr(vcf_header, "LARGEST_HEADER", 100)
    assert "the header is over" in refusal(path, TEXT)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        open_vcf(tmp_path / "absent.vcf")
    with pytest.raises(InputError, match="is a folder"):
        open_vcf(tmp_path)
