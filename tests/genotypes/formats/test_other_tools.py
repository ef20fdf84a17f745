"""Genotype files that other programs wrote, edited or damaged."""

import gzip
import tracemalloc

import pytest
from cohorts import random_codes, sample_ids, write_plink
from genotypes.formats.vcf.making import FIRST_LINE, header, line, plain_bcf

import weald
from weald._genotypes.formats.vcf import batches
from weald._genotypes.source import NEGATIVE_POSITION, OUTSIDE_REGION

GOOD = header(3) + line("0/0 0/1 1/1", "C,G")


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_bim_may_lack_its_centimorgans(tmp_path):
    bed = write_plink(tmp_path / "a", random_codes(4, 3))
    expected = weald.read_genotypes(bed).variants
    edit(bed.with_suffix(".bim"), "\t0\t", "\t")
    assert weald.read_genotypes(bed).variants == expected


def test_negative_positions_are_skipped_and_counted(tmp_path):
    bed = write_plink(tmp_path / "a", codes := random_codes(4, 3))
    edit(bed.with_suffix(".bim"), "\t2000", "\t-2000")
    for genotypes in (weald.read_genotypes(bed), weald.import_genotypes(bed, tmp_path / "store")):
        assert genotypes.to_numpy().T.tolist() == codes[[0, 2, 3]].tolist()
        assert genotypes.notes == {NEGATIVE_POSITION: 1}
    assert weald.read_genotypes(bed, region="1:1-3000").notes[OUTSIDE_REGION] == 1


@pytest.mark.parametrize("families", [["0"] * 3, None])
def test_names_with_spaces_in_a_spaced_fam_are_blamed(tmp_path, families):
    bed = write_plink(tmp_path / "a", random_codes(4, 3), ["Red 1", "Red 2", "Red 3"], families=families)
    edit(bed.with_suffix(".fam"), "\t", " ")
    with pytest.raises(weald.InputError, match=r"a.fam, line 1: it has \d fields.*names have spaces"):
        weald.read_genotypes(bed)


def test_a_fam_may_have_further_traits(tmp_path):
    bed = write_plink(tmp_path / "a", random_codes(4, 3))
    edit(bed.with_suffix(".fam"), "-9", "1.5 2.5")
    assert weald.read_genotypes(bed).samples.ids == sample_ids(3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"##contig=<ID=1>", b'"##contig=<ID=1,length=9>"', "line 2: the line has quotes"),
        (b"##fileformat=VCFv4.2", b'"##fileformat=VCFv4.2"', "line 1: the line has quotes"),
        (b"C,G", b'"C,G"', f"line {FIRST_LINE}: the line has quotes"),
        (b"0/1", b'"0/1"', "the line has quotes"),
        (b"1/1", b"01-Jan", "spreadsheet seems to have turned calls into dates"),
    ],
)
def test_a_vcf_from_a_spreadsheet_is_called_so(save, old, new, cause):
    with pytest.raises(weald.InputError, match=cause):
        weald.read_genotypes(save(GOOD.replace(old, new), "a.vcf"))


def test_any_damage_to_a_bcf_contig_line_is_read_or_refused(save, tmp_path, cli):
    content, refused = plain_bcf(GOOD, tmp_path), 0
    start = content.index(b"##contig")
    for at in range(start, content.index(b"\n", start)):
        path = save(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :], "a.bcf")
        for command in (["import", path, "--out", tmp_path / "store"], ["view", path]):
            status, _, err = cli(*command)
            assert status == 0 or (status == 2 and "a.bcf" in err)
            refused += status == 2
    assert refused


def test_an_overlong_record_is_refused_without_being_held(save, monkeypatch):
    path = save(gzip.compress(GOOD + b"x" * (60 << 20) + b"\n", 1), "a.vcf.gz")
    weald.read_genotypes(save(GOOD, "loads_the_kernels.vcf"))
    with pytest.raises(
        weald.InputError, match=f"line {FIRST_LINE + 1}: the record is 60M long.*raise --memory"
    ):
        weald.read_genotypes(path, memory=50 << 20)
    monkeypatch.setattr(batches, "LONGEST_RECORD", 59 << 20)
    tracemalloc.start()
    try:
        with pytest.raises(weald.InputError, match=f"line {FIRST_LINE + 1}: the record is over"):
            weald.read_genotypes(path)
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()
