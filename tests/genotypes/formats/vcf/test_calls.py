"""The rules for calls, with the right values written out, in VCF and in BCF."""

import random
import re
import shutil
import subprocess

import pytest
from genotypes.formats.vcf.fuzz import random_lines, trial
from genotypes.formats.vcf.making import bgzf, header, line, plain_bcf, read
from genotypes.formats.vcf.twin import REFUSED, by_htslib, by_kernels
from hypothesis import given
from hypothesis import strategies as st
from paths import DOCS

from weald._genotypes.formats.vcf import parsing as vcf_parsing
from weald._genotypes.formats.vcf.rows import NO_CALLS
from weald._genotypes.formats.vcf.source import open_vcf
from weald._genotypes.reading import read_genotypes
from weald._genotypes.source import HALF_CALLS, MIXED_PLOIDY, NO_ALT, ROUNDED

_ = None
CASES = {
    "diploid": (line("0/0 0|1 1/1 ./."), [[0, 1, 2, _]], {}),
    "half-calls": (line("0/. .|1 . 1/0"), [[_, _, _, 1]], {HALF_CALLS: 2}),
    "haploid": (line("0 1 . 0/1"), [[0, 2, _, 1]], {}),
    "two ALTs": (line("1/2 2/2 0/1 2/.", "C,G"), [[1, 0, 1, _], [1, 2, 0, _]], {HALF_CALLS: 1}),
    "gVCF site": (line("1/2 1/1 0/0 2/2", "C,<NON_REF>"), [[1, 2, 0, 0]], {}),
    "no ALT": (line("0/0 0/. 0/0 0/0", "."), [], {NO_ALT: 1}),
    "reference block": (line("0/0 0/0 0/0 0/0", "<NON_REF>"), [], {NO_ALT: 1}),
    "no GT": (line("1 2 3 4", keys="DP"), [], {NO_CALLS: 1}),
    "more fields": (line("0/1:3,4:7 1/1:.:. ./. 1:0,9", keys="GT:AD:DP"), [[1, 2, _, 2]], {}),
    "GT second": (line("7:0/1 7:1/1 7 7:0/0", keys="DP:GT"), [[1, 2, _, 0]], {}),
    "tetraploid": (line("0/0/1/1 1/1/1/1 0/0/0/1 0/./1/1"), [[2, 4, 1, _]], {HALF_CALLS: 1}),
    "mixed ploidy": (line("1/1/1/1/1/0 0/1 1 ./././."), [[5, 3, 6, _]], {MIXED_PLOIDY: 1}),
    "ploidies that do not divide": (line("1/1/1/0 0/0/1 1/1 ./."), [[3, 1.34, 4, _]], {MIXED_PLOIDY: 1}),
    "mixed, with DS": (
        line("0/0/0/1:1.2 0/1:1.2 ./.:0.6 ./././.:0.6", keys="GT:DS"),
        [[1, 2, 2, 1]],
        {MIXED_PLOIDY: 1, ROUNDED: 1},
    ),
    "DS alone": (line("0.49 0.5 1.5 .", keys="DS"), [[0, 1, 2, _]], {ROUNDED: 1}),
    "DS on some": (line("0/0:0.9 0/1 1/1:. 0/.:2.001", keys="GT:DS"), [[1, 1, 2, 2]], {ROUNDED: 1}),
    "DS on none": (line("0/0:. 0/1 1/1:. ./.", keys="GT:DS"), [[0, 1, 2, _]], {}),
    "polyploid DS": (line("3.6 0.2 2.4 4", keys="DS"), [[4, 0, 2, 4]], {ROUNDED: 1}),
    "one DS for two ALTs": (
        line("1/2:2 0/0:0 0/2:1 1/1:2", "C,G", "GT:DS"),
        [[1, 0, 0, 2], [1, 0, 1, 0]],
        {"records read from GT because DS does not have one value for each ALT": 1},
    ),
}
KEPT = {
    "diploid": (line("0/0:0.126 0/1 1/1:2.001 ./.:1e-05", keys="GT:DS"), [[0.13, 1, 2, 0]], 100),
    "haploid": (line("0:0.1 1:0.9 1 .:0.4", keys="GT:DS"), [[0.2, 1.8, 2, 0.8]], 100),
    "withheld on X": (line(".:0.4 ./.:0.4 0/1:1.1 .:1", keys="GT:DS", chrom="X"), [[0.8, 0.4, 1.1, 2]], 100),
    "one dot for a diploid": (line(".:0.4 ./.:0.4 0/1:1.1 .:1", keys="GT:DS"), [[0.4, 0.4, 1.1, 1]], 100),
    "one dot, and too high": (
        line(".:0.4 1:1 0/1:1 .:1.5", keys="GT:DS", chrom="X"),
        [[0.4, 2, 1, 1.5]],
        100,
    ),
    "two dots for a tetraploid": (line("0/0/0/1:1 ./.:1.5 ./.:3 .:1", keys="GT:DS"), [[1, 1.5, 3, 1]], 50),
    "two ALTs": (line("0.5,1.25 . 0,. 2,0", "C,G", "DS"), [[0.5, _, 0, 2], [1.25, _, _, 0]], 100),
    "tetraploid": (line("1/1/1/0:3.1 0/0/0/0:0.02 1/1/1/1 ./././.", keys="GT:DS"), [[3.1, 0.02, 4, _]], 50),
    "no DS": (line("0/0 0/1 1/1 ./."), [[0, 1, 2, _]], 0),
}


@pytest.fixture(params=["vcf", "bcf"])
def write(request, tmp_path):
    def written(lines, samples=4):
        text = header(samples) + lines
        path = tmp_path / "calls"
        path.write_bytes(text if request.param == "vcf" else bgzf(plain_bcf(text, tmp_path)))
        return path

    return written


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("random")


def scales(path, dosages=False):
    source = open_vcf(path, dosages=dosages)
    return [chunk.scale for part in source.parts() for chunk in source.read(part)]


@pytest.mark.parametrize("reader", [by_kernels, by_htslib])
@pytest.mark.parametrize("case", CASES)
def test_calls(write, reader, case):
    text, counts, notes = CASES[case]
    rows, found_notes = reader(write(text))
    assert ([row for _site, row in rows], found_notes) == (counts, notes)


@pytest.mark.parametrize("reader", [by_kernels, by_htslib])
@pytest.mark.parametrize("case", KEPT)
def test_kept_dosages(write, reader, case):
    text, counts, scale = KEPT[case]
    path = write(text)
    rows, notes = reader(path, dosages=True)
    assert ([row for _site, row in rows], notes, scales(path, dosages=True)) == (counts, {}, [scale])


def test_sites_keep_their_text_and_their_order(write):
    calls = "0/0 0/1 1/1 0/0"
    text = line(calls, "G,*", chrom="007", pos=90, name="rs1") + line(calls, "<DEL>", chrom="chr2A", pos=0)
    text += line(calls, name="é") + line(calls, chrom="007", pos=3)
    assert [site for site, _row in read(write(text))[0]] == [
        ("007", 90, "rs1", "A", "G"),
        ("007", 90, "rs1", "A", "*"),
        ("chr2A", 0, None, "A", "<DEL>"),
        ("1", 5, "é", "A", "C"),
        ("007", 3, None, "A", "C"),
    ]


def test_diploid_records_among_polyploid_ones_are_scaled_to_them(write):
    genotypes = read_genotypes(write((line("0/1 0/0 1/1 0/0") + line("1/1/1/0 0/0/0/0 1 0/1")) * 2))
    assert genotypes.to_numpy().T.tolist() == [[2, 0, 4, 0], [3, 0, 4, 2]] * 2


def test_more_alleles_than_the_kernels_take(write):
    alts = ",".join("C" * length for length in range(1, 301))
    rows, _ = read(write(line("0/300 300/300 1/299 0/0", alts)))
    assert (len(rows), rows[-1][1], rows[0][1]) == (300, [1, 2, 0, 0], [0, 0, 1, 0])


@pytest.mark.parametrize("keys, calls", [("GT:DS", "1/1: 0/1:0.9"), ("DS:GT", ":1/1 0.9:0/1")])
def test_an_empty_dosage_is_missing_rather_than_zero(tmp_path, keys, calls):
    (tmp_path / "a.vcf").write_bytes(header(2) + line(calls, keys=keys))
    assert read(tmp_path / "a.vcf")[0][0][1] == [2, 1]


def test_a_header_need_not_define_anything(tmp_path):
    columns = header(2).splitlines(keepends=True)[-1]
    (tmp_path / "a.vcf").write_bytes(b"##fileformat=VCFv4.4\n" + columns + line("|0|1:0.75 /1", keys="GT:DS"))
    assert read(tmp_path / "a.vcf", dosages=True)[0][0][1] == [0.75, 2]


def test_positions_beyond_32_bits(tmp_path):
    (tmp_path / "a.vcf").write_bytes(header(1) + line("0/1", pos=5_000_000_000))
    assert read(tmp_path / "a.vcf")[0][0][0][1] == 5_000_000_000
    assert read(tmp_path / "a.vcf") == by_htslib(tmp_path / "a.vcf")


def test_ordinary_records_never_reach_htslib(write, monkeypatch):
    path = write(random_lines(random.Random(1), 35, 150), 35)
    expected = by_htslib(path)
    monkeypatch.delattr(vcf_parsing, "read_records")
    assert read(path) == expected


def test_diploid_records_never_need_the_thorough_kernels(write, monkeypatch):
    lines = line("0/1 1|. 1 .") + line("0/2:1,2,3:. ./. 1:. 0|0:0,0,0:-1", "C,G", "GT:AD:DP")
    path = write(lines + line("0/1:0.1,1e-3,.:1_A 1/1 0/0:.:. 0/0:1", keys="GT:GP:PID"))
    expected = by_htslib(path)
    for module in (vcf_parsing.vcf_text, vcf_parsing.vcf_binary):
        monkeypatch.delattr(module, "thorough_calls")
    assert read(path) == expected


@given(seed=st.integers(0, 2**32), samples=st.sampled_from([1, 3, 31, 32, 33, 64, 70]), dosages=st.booleans())
def test_kernels_and_htslib_agree_on_vcf_and_bcf(folder, seed, samples, dosages):
    text = header(samples) + random_lines(random.Random(seed), samples, 8)
    (folder / "a.vcf").write_bytes(text)
    (folder / "a.bcf").write_bytes(bgzf(plain_bcf(text, folder)))
    expected = by_htslib(folder / "a.vcf", dosages)
    assert read(folder / "a.vcf", dosages) == read(folder / "a.bcf", dosages) == expected


def test_a_short_fuzzer_run(tmp_path):
    outcomes = {trial(seed, tmp_path) for seed in range(200)}
    assert outcomes == {"VCF read", "VCF refused", "BCF read", "BCF refused"}


def test_every_hts_specs_file_is_read_as_htslib_reads_it_or_refused(shared_data, capfd):
    paths = sorted((shared_data / "formats" / "hts-specs" / "vcf").rglob("*.vcf"))
    assert len(paths) == 300
    for path in paths:
        found = by_kernels(path)
        assert found == by_htslib(path), path
        if path.parent.name == "passed" and b"\tFORMAT\t" in path.read_bytes():
            assert found != REFUSED, path
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")
def test_a_real_cohort_matches_bcftools(shared_data):
    path = shared_data / "formats" / "plink-ng" / "1kg_phase3_chr21_start.vcf.gz"
    query = ["bcftools", "query", "-f", r"%POS %ALT[ %GT]\n", path]
    expected = []
    for record in subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines():
        position, alts, *calls = record.split()
        for allele, alt in enumerate(alts.split(","), 1):
            counts = {call: call.split("|").count(str(allele)) for call in set(calls)}
            expected.append((int(position), alt, [counts[call] for call in calls]))
    assert [(site[1], site[4], row) for site, row in read(path, part_bytes=9000)[0]] == expected


def test_the_table_in_the_manual(write):
    page = (DOCS / "genotypes.md").read_text()
    examples = re.findall(r"^\| `(\S+)` \| `(\S+)` \| `(\S+)` \| (.+?) \| (.+?) \|", page, re.MULTILINE)
    assert len(examples) == 10
    for alt, keys, call, *shown in examples:
        for dosages, expected in zip((False, True), shown, strict=True):
            counts = [row[0] for _, row in read(write(line(call, alt, keys), 1), dosages)[0]]
            assert ", ".join("missing" if count is None else f"{count:g}" for count in counts) == expected
