"""Matrices and HapMap files in other codings, orders and spellings."""

import numpy as np
import pyarrow as pa
import pytest
from cohorts import random_codes, variant_rows, write_plink, write_vcf
from genotypes.formats.text.writing import as_letters, hapmap_rows, matrix_rows, plain, text_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sheets import read_trait

import weald
from weald import InputError, read_genotypes
from weald._frames.writing import write_tsv
from weald._genotypes.formats.text.hapmap import UNCLEAR_INDEL

_ = None
CODES = random_codes(30, 40)
MAP = text_of([["marker", "chrom", "pos"], *((name, c, pos) for c, pos, name, *_rest in variant_rows(30))])


def calls(genotypes):
    """In the order of `CODES`."""
    return genotypes[[f"S{at}" for at in range(40)], [f"v{at}" for at in range(30)]].to_numpy().T


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0 0.5 1 0.237", [0, 1, 2, 0]),
        ("0 0.5 1 0.75", [0, 1, 2, 2]),
        ("0 1 1 0.41", [0, 2, 2, 1]),
        ("0.01 0.5 0.98 -9", [0, 1, 2, _]),
        ("-1 0 1 -0.6", [0, 1, 2, 0]),
        ("-0.5 0 0.5 0.1", [0, 1, 2, 1]),
        ("1 2 3 NA", [0, 1, 2, _]),
        ("0 0.25 0.5 0.75 1", [0, 1, 2, 3, 4]),
        ("0 1 Na null", [0, 1, _, _]),
    ],
)
def test_the_range_shows_the_coding(save, cells, expected):
    path = save(text_of(matrix_rows([cells.split()] * 2)))
    assert plain(read_genotypes(path, map="none"))[0][1] == expected


def test_three_for_missing_is_told_from_a_triploids_count(save):
    rng = np.random.default_rng(0)
    path = save(text_of(matrix_rows(np.where(rng.random(CODES.shape) < 0.05, 3, CODES))))
    with pytest.raises(InputError, match="give --na-value 3"):
        read_genotypes(path, map="none")
    assert read_genotypes(path, map="none", na_values="3").ploidy == 2
    triploid = rng.binomial(3, rng.uniform(0.05, 0.95, (30, 1)), CODES.shape)
    assert read_genotypes(save(text_of(matrix_rows(triploid))), map="none").ploidy == 3


@pytest.mark.parametrize("by_marker", [False, True])
def test_the_frequencies_show_which_way_round_it_is(save, by_marker):
    path = save(text_of(matrix_rows(CODES, by_marker, ""), ","))
    assert (calls(read_genotypes(path, map="none")) == CODES).all()


@pytest.mark.parametrize(
    "rows",
    [
        CODES,
        CODES.T,
        [[f"v{at}", *row] for at, row in enumerate(CODES)],
        [
            [f"v{at}", "A", "G", *row]
            for at, row in enumerate(np.random.default_rng(0).uniform(0, 2, (30, 9)))
        ],
        as_letters(CODES),
    ],
)
def test_a_matrix_without_names_is_told_to_get_them(save, rows):
    with pytest.raises(InputError, match="needs the samples' names in its first row"):
        read_genotypes(save(text_of(rows)), map=save(MAP, "map.txt"))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.sampled_from(["HapMap", "by marker", "by sample"]),
    st.sampled_from(["Remarks", "Herkunft"]),
    st.sampled_from(["\t", ",", ";", " "]),
    st.randoms(use_true_random=True),
)
def test_columns_may_come_in_any_order_with_remarks_among_them(save, kind, name, delimiter, random):
    if kind == "HapMap":
        rows = hapmap_rows([("A/G", row) for row in as_letters(CODES, ("aa", "Ag", "GG"))])
    else:
        rows = matrix_rows(CODES, kind == "by marker", "SNP" if kind == "by marker" else "Taxa")
    remarks = [name, *(random.choice(['"see plate 2; or 3,4"', "redone", "NA"]) for _row in rows[1:])]
    order = random.sample(range(len(rows[0]) + 1), len(rows[0]) + 1)
    text = text_of(
        ([[*row, own][at] for at in order] for row, own in zip(rows, remarks, strict=True)), delimiter
    )
    found = read_genotypes(save(text, "a.txt"), map=None if kind == "HapMap" else save(MAP, "map.txt"))
    assert found.shape == (40, 30) and (calls(found) == CODES).all()


@pytest.mark.parametrize("dropped", [slice(4, 11), slice(10, 11), slice(5, 9)])
def test_hapmap_needs_only_four_of_its_eleven_columns(save, dropped):
    rows = hapmap_rows([("A/G", row) for row in as_letters(CODES)])
    for row in rows:
        del row[dropped]
    assert (calls(read_genotypes(save(text_of(rows), "a.txt"))) == CODES).all()


def test_a_wrong_cell_among_reordered_columns_is_placed(save):
    with pytest.raises(InputError, match=r"line 3, column 2 \('v1'\): 'x' is not a call"):
        read_genotypes(save("v0,v1,taxa,notes\n0,1,a,\n2,x,b,late\n"), map="none")


def test_a_map_may_differ_in_letter_case_and_repeat_what_does_not_matter(save):
    marker_map = MAP.upper() + "V3\t1\t4000\nunused\t1\t5\nunused\t2\t5\n"
    found = read_genotypes(save(text_of(matrix_rows(CODES))), map=save(marker_map, "map.txt"))
    assert found.variants["pos"].to_pylist() == list(range(1000, 31000, 1000))


def test_a_chromosome_that_a_spreadsheet_wrote_with_an_exponent(save):
    marker_map = save("marker,chrom,pos\nv0,1.20E+01,5\nv1,12,6\n", "map.txt")
    found = read_genotypes(save(text_of(matrix_rows(CODES[:2]))), map=marker_map)
    assert found.variants["chrom"].to_pylist() == ["12", "12"]


@pytest.mark.parametrize(
    ("alleles", "cells", "expected"),
    [
        ("A/-", "A 0 - N", [("v0 A -", [0, 1, 2, _])]),
        ("-/T", "T 0 T 0", [("v0 - T", [2, 1, 2, 1])]),
        ("C/+", "C 0 + C", [("v0 C +", [0, 1, 2, 0])]),
        ("NA", "G 0 + G", [("v0 G +", [0, 1, 2, 0])]),
        ("A/G/-", "A 0 - R", [("v0 A G", [0, _, 0, 1]), ("v0 A -", [0, _, 2, 0])]),
    ],
)
def test_zero_is_one_copy_of_each_allele_of_an_indel(save, alleles, cells, expected):
    found = read_genotypes(save(text_of(hapmap_rows([(alleles, cells.split())])), "a.hmp.txt"))
    assert plain(found) == expected and found.notes[UNCLEAR_INDEL] == len(expected) - 1


@pytest.mark.parametrize("with_map", [False, True])
@pytest.mark.parametrize("how", ["AD", "A include-alt", "AD include-alt"])
def test_plinks_raw_files(tmp_path, plink2, how, with_map):
    bed = write_plink(tmp_path / "a", CODES)
    raw = f"{plink2('--bfile', tmp_path / 'a', '--export', *how.split())}.raw"
    found = read_genotypes(raw, map=bed.with_suffix(".bim") if with_map else "none")
    assert (found.to_numpy().T == 2 - CODES).all()
    assert plain(found)[0][0] == ("v0 G A" if with_map or "alt" in how else "v0_A ? ?")


@pytest.mark.parametrize(("family", "name"), [("0", "S{}"), ("F", "a_{}"), (None, "a_{}"), ("F_1", "S{}")])
def test_a_traw_takes_traits_by_iid_or_by_both_ids(tmp_path, plink2, save, family, name):
    ids = [name.format(at) for at in range(40)]
    families = [family or each for each in ids]
    write_plink(tmp_path / "a", CODES, ids, families=families)
    traw = f"{plink2('--bfile', tmp_path / 'a', '--export', 'Av')}.traw"
    found = weald.assoc(
        traw, map="none", pheno={"IID": ids, "y": CODES[0] + np.arange(40) / 99}, kinship="none"
    )
    assert found.summary["samples"] == 40 and found.assoc["beta"][0].as_py() == pytest.approx(-1, abs=0.1)
    samples = read_genotypes(traw, map="none").samples
    for header, joint in (("FID,IID", ","), ("sample", "_")):
        rows = "".join(f"{f}{joint}{i},{at}\n" for at, (f, i) in enumerate(zip(families, ids, strict=True)))
        assert read_trait(save(f"{header},y\n{rows}"), "y", samples).values.tolist() == list(range(40))


@pytest.mark.parametrize("odd", ["\uff11", "1\xa0", "chr1", "01"])
def test_one_chromosome_in_two_spellings(tmp_path, save, odd):
    rows = [(odd if at == 3 else "1", *row[1:]) for at, row in enumerate(variant_rows(30))]
    hapmap = hapmap_rows([("A/G", row) for row in as_letters(CODES)])
    hapmap[4][2] = odd
    found = [
        read_genotypes(write_plink(tmp_path / "a", CODES, variants=rows)),
        read_genotypes(save(text_of(hapmap), "a.hmp.txt"), region="1"),
        read_genotypes(
            save(text_of(matrix_rows(CODES))), map=save(MAP.replace("v3\t1", f"v3\t{odd}"), "map")
        ),
    ]
    if not odd.isascii():
        found.append(read_genotypes(write_vcf(tmp_path / "a.vcf", CODES, variants=rows), region="1"))
    assert [each.variants["chrom"].to_pylist() for each in found] == [["1"] * 30] * len(found)


def test_alleles_are_written_as_plink_needs_them_and_formulas_are_not(tmp_path):
    cells = ["-", "+", "--", "-AT", "+A", "-A1", "=A", "'-"]
    write_tsv(tmp_path / "a.tsv", table := pa.table({"alt": cells, "sample": cells}))
    alts, names = zip(
        *(line.split("\t") for line in (tmp_path / "a.tsv").read_text().splitlines()[1:]), strict=True
    )
    assert alts == (*cells[:5], "'-A1", "'=A", "''-") and names[2:4] == ("--", "'-AT")
    assert weald.read_frame(tmp_path / "a.tsv").table == table
