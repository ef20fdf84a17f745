"""Rows and lists reach the samples that they mean, or the run stops."""

import logging
from functools import partial

import numpy as np
import pytest
from sheets import read_covariates, read_trait

from weald import InputError
from weald._genotypes.source import Samples
from weald._spelling import near_misses, respelling
from weald._traits.id_lists import read_sample_list

NUMBERS = [str(number) for number in range(1, 31)]
NUMBERED = Samples(NUMBERS)
IN_FAMILIES = Samples(NUMBERS, [str(1 + at // 3) for at in range(30)])
SHUFFLED = np.random.default_rng(0).permutation(30) + 1


def listed(save, text, samples):
    return [samples.ids[at] for at in read_sample_list(save(text), samples).nonzero()[0]]


@pytest.mark.parametrize(
    ("text", "samples", "expected"),
    [
        ("7 20\n1 901\n2 902\n3 903\n", IN_FAMILIES, ["20"]),
        ("FID IID\n1 901\n2 902\n", IN_FAMILIES, []),
        ("IID why\n1 7\n2 7\n", NUMBERED, ["1", "2"]),
        ("4 4\n5 5\n", NUMBERED, ["4", "5"]),
        ("4 5\n4 6\n", NUMBERED, ["5", "6"]),
        ("a,too old\nb,mixed up\n", Samples(["a", "b", "c"]), ["a", "b"]),
        ("Big Red\nTom\n", Samples(["Tom", "Big Red", "c"]), ["Tom", "Big Red"]),
        ("a b c\n", Samples(["a", "b", "c", "d"]), ["a", "b", "c"]),
    ],
)
def test_a_list_is_read_by_its_rule_and_not_by_what_matches_most(save, text, samples, expected):
    assert listed(save, text, samples) == expected


@pytest.mark.parametrize(
    ("text", "samples"),
    [
        ("7 20\n1 901\n2 902\n", NUMBERED),
        ("1 901\n2 902\n", IN_FAMILIES),
        ("ann sister\n", Samples(["ann", "bob"], ["ann", "ann"])),
        ("Big Red\n", Samples(["Red", "Big Red"])),
    ],
)
def test_a_list_with_two_readings_is_refused(save, text, samples):
    with pytest.raises(InputError, match=r"could be FID and IID or .*Add a header"):
        listed(save, text, samples)


@pytest.mark.parametrize(
    ("text", "warning"),
    [("", "It has none"), ("zz\n", "no sample matches"), ("ab.1\nc\n", "'ab.1' beside 'AB-1'")],
)
def test_a_list_that_misses_is_warned_of(save, caplog, text, warning):
    listed(save, text, Samples(["AB-1", "c"]))
    assert warning in caplog.text


def field_book(header, lines):
    return header + "\n" + "".join(f"{plot},{line},{line}.5\n" for plot, line in enumerate(lines, 1))


@pytest.mark.parametrize(
    "text",
    [
        field_book("Plot,Genotype,y", SHUFFLED),
        field_book("ID,Entry,y", SHUFFLED),
        field_book("Sample,Variety,y", SHUFFLED),
        field_book("Plot,Genotype,y", [*SHUFFLED[:26], 1, 1, 1, 1]),
        field_book("Number,Genotype,y", np.tile(SHUFFLED[:15], 4)),
    ],
)
def test_plot_numbers_are_not_taken_for_numbered_lines(save, text):
    with pytest.raises(InputError, match=r"the sample IDs could be column .*Give --id-column"):
        read_trait(save(text), "y", NUMBERED)


def test_the_named_column_settles_it_and_other_whole_numbers_are_no_rivals(save):
    expected = [number + 0.5 for number in range(1, 31)]
    book = save(field_book("Plot,Genotype,y", SHUFFLED))
    assert read_trait(book, "y", NUMBERED, id_column="Genotype").values.tolist() == expected
    ages = np.random.default_rng(1).integers(1, 31, 30)
    rows = [f"{at + 1},{ages[at]},{SHUFFLED[at]},{at + 1}.5\n" for at in range(30)]
    assert read_trait(save("sample,age,plot,y\n" + "".join(rows)), "y", NUMBERED).values.tolist() == expected
    assert read_trait(save("id,age,rank,y\n" + "".join(rows)), "rank", NUMBERED).values.tolist() == [
        *SHUFFLED
    ]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("AB.1", "AB-1"),
        ("X2A", "2A"),
        ("Red_3", "red 3"),
        ("7", "007"),
        ("12.0", "12"),
        ("100000", "1E5"),
        ("L1", "L01"),
    ],
)
def test_respelt_ids_are_shown_and_not_joined(save, caplog, ours, theirs):
    found = read_trait(save(f"id,y\n{ours},1\np,2\nq,3\n"), "y", Samples([theirs, "p", "q"]))
    assert found.rows.tolist() == [1, 2]
    assert f"{ours!r} beside {theirs!r}" in caplog.text


def test_other_ids_are_no_near_misses():
    assert near_misses(["1-11", "L10", "A", "--"], ["11-1", "L1", "B", "+"]) == []
    assert respelling(["2020-01-02"], ["2020-01-03"]) == ""


@pytest.mark.parametrize(
    ("damaged", "kind"), [("02-Jan", "dates"), ("2024-01-02", "dates"), ("1.23E+11", "numbers")]
)
def test_ids_that_a_spreadsheet_converted_are_called_so(save, caplog, damaged, kind):
    read_trait(save(f"id,y\n{damaged},1\np,2\nq,3\n"), "y", Samples(["1-2", "p", "q"]))
    assert f"such as {damaged!r}, seem to have been turned into {kind} by a spreadsheet" in caplog.text


def test_those_left_out_are_named_and_counted(save, caplog):
    caplog.set_level(logging.INFO, "weald")
    found = read_trait(save("id,y\np,1\nq,2\nzz,3\n,4\n"), "y", Samples(["p", "q", "r"]))
    assert found.unmatched == 2
    assert "unmatched: 'zz'; not in the file: 'r'; rows without an ID: 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("p p rye\nq q oat\nr r rye\n", None),
        ("<Phenotype>\ntaxa\tdata\tfactor\nTaxa\ty\tsite\np\trye\ta\nq\toat\ta\nr\trye\tb\n", "y"),
        ("<Phenotype>\t\t\ntaxa\tfactor\tdata\nTaxa\ty\tq\np\trye\t1\nq\toat\t2\nr\trye\t3\n", "y"),
        ("<Trait>\ty\np\trye\nq\toat\nr\trye\n", "y"),
    ],
)
def test_other_programs_headers(save, text, name):
    assert read_trait(save(text), name, Samples(["p", "q", "r"])).values.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.5\n2.5\n3.5\n", "only one column, and needs a column of sample IDs"),
        ("id,y\n1,5\n2,6\n1,7\n", "several rows a sample.*--replicates.*--environment"),
    ],
)
def test_a_refusal_names_the_real_cause(save, text, message):
    with pytest.raises(InputError, match=message):
        read_trait(save(text), None, NUMBERED)


def column(values):
    return "id,y\n" + "".join(f"{at},{value}\n" for at, value in enumerate(values, 1))


def readers(path):
    return partial(read_trait, path, "y", NUMBERED), partial(read_covariates, path, ["y"], NUMBERED)


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([-4.5, 0.3, 8, -999], 3),
        ([150, 170, 190, 999, 999], 3),
        ([20, 400, 900, -99.9], 3),
        ([1.5, 2, 3, -999, -888, 9999], 3),
        (["rye", "oat", "rye", "oat", "rye", -999, -999], 5),
    ],
)
def test_a_plain_code_for_missing_is_missing_in_traits_and_covariates(save, caplog, values, kept):
    for read in readers(save(column(values))):
        assert len(read().rows) == kept and "is read as missing" in caplog.text
        assert len(read(minus_nine="value").rows) == len(values)


@pytest.mark.parametrize(("values", "code"), [([0, 1], 9), ([0, 1, 2, 3], -1), ([20, 30, 45], 99)])
def test_a_code_that_could_be_a_value_is_asked_about(save, values, code):
    for read in readers(save(column([*values * 6, code]))):
        with pytest.raises(InputError, match=f"give --na-value={code}. If it is a value, give --minus-nine"):
            read()
        assert len(read(na_values=[str(code)]).rows) + 1 == len(read(minus_nine="value").rows)


def test_a_word_for_missing_is_no_third_class(save):
    path = save(column(["case", "control", "Unknown"] * 3))
    with pytest.raises(InputError, match="--na-value 'Unknown' if that means missing"):
        read_trait(path, "y", NUMBERED)
    assert len(read_trait(path, "y", NUMBERED, task="classification").labels) == 3


@pytest.mark.parametrize(
    ("name", "text", "wanted", "rows"),
    [
        ("a.fam", "0 1 0 0 1 5\n0 2 0 0 0 6\n0 3 0 0 2 7\n0 4 0 0 0 8\n", "SEX", [0, 2]),
        ("a.fam", "0 1 0 0 1 2\n0 2 0 0 2 0\n0 3 0 0 2 1\n", "PHENO1", [0, 2]),
        ("a.psam", "#IID\tPAT\tMAT\tSEX\n1\t0\t0\t0\n2\t0\t0\t1\n", "SEX", [1]),
        ("a.txt", "FID IID Sex\n0 1 1\n0 2 1\n0 3 0\n0 4 2\n0 5 2\n", "sex", [0, 1, 3, 4]),
        ("a.csv", "id,gender\n1,0\n2,1\n", "gender", [0, 1]),
        ("a.csv", "id,sire\n1,0\n2,77\n3,78\n", "sire", [1, 2]),
    ],
)
def test_plinks_zero_for_unknown_is_missing(save, name, text, wanted, rows):
    assert read_covariates(save(text, name), [wanted], NUMBERED).rows.tolist() == rows


def test_a_third_code_for_sex_is_asked_about(save):
    path = save("id,sex\n1,0\n2,0\n3,1\n4,1\n5,2\n")
    with pytest.raises(InputError, match="code for unknown as --na-value"):
        read_covariates(path, ["sex"], NUMBERED)
    assert len(read_covariates(path, ["sex"], NUMBERED, covar_categorical=["sex"]).rows) == 5


@pytest.mark.parametrize(
    "header", ["trial,rep,line,y", "Year,Plot,Genotype,y", "Ort,Nr,Sorte,y", "ID,block,Variety name,y"]
)
def test_the_ids_are_found_wherever_they_stand(save, header):
    path = save(f"{header}\n2020,1,q,2\n2020,2,p,1\n2021,3,r,3\n")
    assert read_trait(path, "y", Samples(["p", "q", "r"])).values.tolist() == [1, 2, 3]


@pytest.mark.parametrize("text", ["hybrid,parent1,y\nh1,1,1\nh2,2,2\n", "code,age,y\na,1,1\nb,2,2\n"])
def test_parents_and_chance_numbers_are_not_taken_for_the_ids(save, text):
    with pytest.raises(InputError, match="no samples in common"):
        read_trait(save(text), "y", NUMBERED)


def test_rows_of_samples_without_genotypes_may_repeat(save):
    for read in readers(save("id,y\ncheck,1\n1,5\ncheck,dead\n2,6\nfill,\nfill,\n3,7\n")):
        assert read().rows.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("ids", "samples"),
    [
        ("p q r", Samples(["p_p", "q_q", "r_r"])),
        ("p q r", Samples(["0_p", "0_q", "0_r"])),
        ("f_p f_q g_r", Samples(["p", "q", "r"], ["f", "f", "g"])),
    ],
)
def test_ids_match_as_plink_joins_them(save, ids, samples):
    text = "IID,y\n" + "".join(f"{name},{at}.5\n" for at, name in enumerate(ids.split()))
    assert read_trait(save(text), "y", samples).values.tolist() == [0.5, 1.5, 2.5]
    with pytest.raises(InputError, match="no samples in common"):
        read_trait(save("IID,y\n1,5\n2,6\n"), "y", Samples(["1_1", "1_2", "2_2"]))


@pytest.mark.parametrize(
    "values", [[-1, 0, 1, 0], [18, 40, 85, 99], [1, 3, 5, 7, 9], [-120, -99, 30, 4], [9, 30, 41, 12]]
)
def test_ordinary_values_are_no_codes(save, caplog, values):
    read_trait(save(column(values)), "y", NUMBERED)
    assert "stands apart" not in caplog.text


def test_a_measurement_taken_as_classes_is_called_one(save, caplog):
    read_trait(save(column([at / 4 for at in range(29)] + [0])), "y", NUMBERED, task="classification")
    assert "29 classes, all numbers, so it looks like a measurement" in caplog.text
