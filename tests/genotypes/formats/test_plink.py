import os
import pickle
import re
import shutil
import sys

import numpy as np
import pytest
from cohorts import random_codes, variant_rows, write_plink, write_vcf

from weald._errors import InputError
from weald._genotypes.formats import sidecars
from weald._genotypes.reading import read_genotypes


def test_bed_samples_have_their_makers_values(shared_data):
    folder = shared_data / "formats" / "bed-reader"
    small = np.array([[1, 0, np.nan, 0], [2, 0, np.nan, 2], [0, 1, 2, 0]])
    np.testing.assert_array_equal(read_genotypes(folder / "small.bed").to_numpy(), small)
    np.testing.assert_array_equal(read_genotypes(folder / "smallmode0.bed").to_numpy(), small.T)
    expected = np.load(folder / "some_missing.val.npy")
    np.testing.assert_array_equal(read_genotypes(folder / "some_missing.bed").to_numpy(), expected)
    for name, missing, total in (("plink_sim_10s_100v_10pmiss", 111, 955), ("sparse", 0, 10)):
        values = read_genotypes(folder / name).to_numpy()
        assert (np.isnan(values).sum(), np.nansum(values)) == (missing, total)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("badfile", "does not start as"),
        ("empty", "is empty"),
        ("smallmodebad", "smallmodebad"),
        ("small_too_short", "cut short"),
        ("small_no_bim", "needs small_no_bim.bim"),
        ("small_no_fam", "needs small_no_fam.fam"),
    ],
)
def test_bad_bed_samples_are_refused(shared_data, name, cause):
    with pytest.raises(InputError, match=cause):
        read_genotypes(shared_data / "formats" / "bed-reader" / f"{name}.bed")


@pytest.mark.parametrize("suffix", [".bim", ".fam"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\t", " "),
        lambda text: "  " + text.replace("\t", "   ").replace("\n", " \n  "),
        lambda text: text.replace("\t", " ", 1),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.rstrip(),
        lambda text: re.sub(r"(\S+)", r'"\1"', text),
    ],
)
def test_companions_read_the_same_however_saved(tmp_path, monkeypatch, suffix, change):
    monkeypatch.setattr(sidecars, "_BATCH_BYTES", 37)
    bed = write_plink(tmp_path / "a.b", random_codes(9, 3), samples=["007", "7", "10E1"], sexes=[1, 2, 0])
    clean, file = read_genotypes(bed), bed.with_suffix(suffix)
    samples, variants = clean.samples, clean.variants
    file.write_bytes(change(file.read_text()).encode())
    assert samples.ids == ["007", "7", "10E1"]
    assert (read_genotypes(bed).samples, read_genotypes(bed).variants) == (samples, variants)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (".bim", b"\t8000\t", b"\t8.5\t", r"a.bim, line 8: the position '8.5'"),
        (".bim", b"\t8000\t", b"\t", "a.bim, line 8: expected the fields"),
        (".bim", b"1\tv0\t0\t1000\tG\tA\n", b"", "8 variants of its .bim need"),
        (".bim", b"\tA\n", b"\t\n", "a.bim, line 1: expected the fields"),
        (".fam", b"S1\t0\t0", b"S1", "a.fam, line 2: expected 6 fields"),
        (".fam", b"S1", b"S0", "duplicate sample IDs: 'S0'"),
        (".fam", b"S1", b"S\x81", "not in a known encoding"),
    ],
)
def test_bad_companions_are_named_with_the_line(tmp_path, monkeypatch, suffix, old, new, cause):
    monkeypatch.setattr(sidecars, "_BATCH_BYTES", 37)
    file = write_plink(tmp_path / "a", random_codes(9, 3)).with_suffix(suffix)
    file.write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_genotypes(tmp_path / "a.bed")


def test_an_id_may_recur_in_another_family(tmp_path):
    bed = write_plink(tmp_path / "a", random_codes(2, 2), samples=["1", "1"], families=["a", "b"])
    assert read_genotypes(bed).samples.families == ["a", "b"]


def test_sites_without_an_alt_are_skipped_as_in_a_vcf(tmp_path):
    variants = [("1", 1, "a", "A", "0"), ("1", 2, ".", "A", "G"), ("1", 3, "c", "1", "0")]
    genotypes = read_genotypes(write_plink(tmp_path / "a", [[0, 255], [0, 0], [1, 2]], variants=variants))
    assert genotypes.names.to_pylist() == ["1_2_A_G", "c"]
    assert list(genotypes.notes.values()) == [1]


def test_a_bed_that_changes_while_in_use_is_refused(tmp_path):
    genotypes = read_genotypes(write_plink(tmp_path / "a", random_codes(9, 3)))
    os.utime(tmp_path / "a.bed", (1, 1))
    with pytest.raises(InputError, match="changed or vanished"):
        genotypes.calls(0, 1)


@pytest.mark.parametrize(
    ("name", "records", "alt_alleles", "missing_alleles"),
    [
        ("chr21_phase3_start", 485, 64_049, 0),
        ("all_ploidy", 601, 78_703, 35_790),
        ("mt_mixed_phase", 509, 270_597, 0),
    ],
)
def test_pgen_samples_equal_pgenlibs_alleles(shared_data, name, records, alt_alleles, missing_alleles):
    pgenlib = pytest.importorskip("pgenlib")
    prefix = shared_data / "formats" / "plink-ng" / name
    pvar = pgenlib.PvarReader(f"{prefix}.pvar.zst".encode())
    alleles = np.empty((records, 2 * 2504), np.int32)
    pgenlib.PgenReader(f"{prefix}.pgen".encode(), pvar=pvar).read_alleles_range(0, records, alleles)
    assert ((alleles > 0).sum(), (alleles < 0).sum()) == (alt_alleles, missing_alleles)
    pairs = [(record, alt) for record in range(records) for alt in range(1, pvar.get_allele_ct(record))]
    expected = [
        np.where(alleles[at, ::2] < 0, 255, (alleles[at] == alt).reshape(-1, 2).sum(1)) for at, alt in pairs
    ]
    genotypes = read_genotypes(f"{prefix}.pgen")
    assert np.array_equal(genotypes.codes(range(len(pairs))), expected)
    assert np.array_equal(genotypes.codes(range(1, len(pairs), 97)), expected[1::97])
    assert genotypes.variants["alt"].to_pylist() == [pvar.get_allele_code(*pair).decode() for pair in pairs]
    assert (genotypes.samples.ids[:2], genotypes.samples.sexes[:2]) == (["HG00096", "HG00097"], [1, 2])


def test_pgen_dosages_are_rounded_or_kept(tmp_path, plink2):
    pytest.importorskip("pgenlib")
    vcf = write_vcf(tmp_path / "a.vcf", [[0, 1, 2, 255]])
    text = vcf.read_text().replace("GT\t0/0\t0/1\t1/1\t./.", "DS\t0.3\t1.26\t1.7\t.")
    vcf.write_text(text.replace("ID=GT,Number=1,Type=String", "ID=DS,Number=A,Type=Float"))
    pgen = plink2("--vcf", vcf, "dosage=DS", "--make-pgen")
    assert read_genotypes(pgen).codes([0]).tolist() == [[0, 1, 2, 255]]
    assert read_genotypes(pgen).notes == {"records whose dosages were rounded to calls": 1}
    assert read_genotypes(pgen, dosages=True).codes([0]).tolist() == [[30, 126, 170, 255]]


def test_a_bad_pgen_is_refused_on_opening(tmp_path, plink2, monkeypatch):
    pytest.importorskip("pgenlib")
    vcf = write_vcf(tmp_path / "a.vcf", random_codes(30, 50), variants=variant_rows(30))
    pgen = plink2("--vcf", vcf, "--make-pgen").with_suffix(".pgen")
    whole = pgen.read_bytes()
    for size in (5, 15, 30, len(whole) - 1):
        pgen.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut short"):
            read_genotypes(pgen)
    pgen.write_bytes(whole)
    shutil.copy(
        write_plink(tmp_path / "b", random_codes(1, 3)).with_suffix(".fam"), pgen.with_suffix(".psam")
    )
    with pytest.raises(InputError, match="do not belong together"):
        read_genotypes(pgen)
    monkeypatch.setitem(sys.modules, "pgenlib", None)
    with pytest.raises(InputError, match=r"weald\[pgen\]"):
        read_genotypes(pgen)


@pytest.mark.parametrize("flags", [["--make-pgen"], ["--make-pgen", "format=2"], ["--make-bpgen"]])
def test_pgen_of_several_index_blocks_equals_the_bed(tmp_path, plink2, flags):
    pytest.importorskip("pgenlib")
    bed = write_plink(tmp_path / "a", random_codes(66_000, 6, missing=0.1))
    ours, expected = read_genotypes(plink2("--bfile", tmp_path / "a", *flags)), read_genotypes(bed)
    copy = pickle.loads(pickle.dumps(ours))
    assert ours.variants == expected.variants
    assert copy.stats().fingerprint == ours.stats().fingerprint == expected.stats().fingerprint
    assert len(pickle.dumps(ours)) < 2000


def test_a_pgen_with_its_index_in_a_pgi_equals_the_whole_one(tmp_path, plink2):
    pytest.importorskip("pgenlib")
    codes = random_codes(30, 500, missing=0.1)
    pgen = plink2("--vcf", write_vcf(tmp_path / "a.vcf", codes), "--make-pgen").with_suffix(".pgen")
    whole = pgen.read_bytes()
    assert whole[2] == 0x10
    first = int.from_bytes(whole[12:20], "little")
    pgen.write_bytes(b"\x6c\x1b\x20" + whole[first:])
    with pytest.raises(InputError, match=r"needs plink2\.pgen\.pgi"):
        read_genotypes(pgen)
    index = b"\x6c\x1b\x30" + whole[3:12] + (3).to_bytes(8, "little") + whole[20:first]
    pgen.with_suffix(".pgen.pgi").write_bytes(index)
    assert np.array_equal(read_genotypes(pgen).codes(range(30)), codes)
    pgen.write_bytes(pgen.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        read_genotypes(pgen)


def test_a_fam_that_lost_a_line_is_refused_though_the_size_fits(tmp_path):
    bed = write_plink(tmp_path / "a", random_codes(20, 8))
    fam = bed.with_suffix(".fam")
    fam.write_text(fam.read_text().partition("\n")[2])
    with pytest.raises(InputError, match="more than the 7 samples"):
        read_genotypes(bed)


@pytest.mark.parametrize("header", ["FID IID PAT MAT SEX PHENO", '"V1" "V2" "V3" "V4" "V5" "V6"'])
def test_column_names_above_a_fam_are_no_sample(tmp_path, header):
    bed = write_plink(tmp_path / "a", random_codes(20, 3))
    fam = bed.with_suffix(".fam")
    fam.write_text(f"{header}\n{fam.read_text()}")
    assert read_genotypes(bed).samples.ids == ["S0", "S1", "S2"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_companions_are_decoded_as_tables_are(tmp_path, encoding):
    bed = write_plink(tmp_path / "a", random_codes(9, 3))
    for suffix, old in ((".fam", "S1"), (".bim", "v1")):
        file = bed.with_suffix(suffix)
        file.write_text(file.read_text().replace(old, "Jos\xe9"), encoding, newline="\r\n")
    genotypes = read_genotypes(bed)
    assert genotypes.samples.ids[1] == genotypes.names[1].as_py() == "Jos\xe9"
