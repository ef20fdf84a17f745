"""Rows and lists reach the samples that they mean, or the run stops."""

import logging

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
        field_book("Plot,Genotype,y", np.tile(SHUFFLED[:15], 4)),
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


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([-4.5, 0.3, 8, -999], "-999"),
        ([150, 170, 190, 999, 999], "999"),
        ([0, 1, 1, 9], "9"),
        ([0, 1, 2, 3, -1], "-1"),
        ([20, 400, 900, -99.9], "-99.9"),
        (["rye", "oat", "rye", "oat", "rye", -999, -999], "-999"),
    ],
)
def test_a_code_for_missing_is_named_in_traits_and_covariates(save, caplog, values, code):
    path = save(column(values))
    for read in (
        lambda **o: read_trait(path, "y", NUMBERED, **o),
        lambda **o: read_covariates(path, ["y"], NUMBERED, **o),
    ):
        caplog.clear()
        assert len(read().rows) == len(values)
        assert f"give --na-value={code}." in caplog.text
        caplog.clear()
        assert len(read(na_values=[code]).rows) == sum(str(value) != code for value in values)
        assert "stands apart" not in caplog.text


@pytest.mark.parametrize(
    "values", [[-1, 0, 1, 0], [18, 40, 85, 99], [1, 3, 5, 7, 9], [-120, -99, 30, 4], [9, 30, 41, 12]]
)
def test_ordinary_values_are_no_codes(save, caplog, values):
    read_trait(save(column(values)), "y", NUMBERED)
    assert "stands apart" not in caplog.text


def test_a_measurement_taken_as_classes_is_called_one(save, caplog):
    read_trait(save(column([at / 4 for at in range(29)] + [0])), "y", NUMBERED, task="classification")
    assert "29 classes, all numbers, so it looks like a measurement" in caplog.text
