import logging

import pytest
from sheets import read_covariates, read_labels, read_trait

from weald import InputError
from weald._genotypes.source import Samples
from weald._traits.id_lists import read_id_list, read_sample_list

IDS = ["007", "7", "10E1", "NA", "e", "f"]
VCF = Samples(IDS)
PLINK = Samples(["a", "b", "a", "c"], ["F1", "F1", "F2", "F2"])


@pytest.fixture
def trait(save):
    """Read values, given in the order of IDS, as a list with None for a sample that is left out."""

    def read(values, **flags):
        lines = [f"{name}\t{value}\n" for name, value in zip(IDS, values.split("|"), strict=False)]
        found = read_trait(save("sample\ty\n" + "".join(lines)), "y", VCF, **flags)
        backwards = read_trait(save("sample\ty\n" + "".join(lines[::-1])), "Y", VCF, **flags)
        assert (found.labels, found.values.tolist()) == (backwards.labels, backwards.values.tolist())
        by_row = dict(zip(found.rows.tolist(), found.values.tolist(), strict=True))
        return found.labels, [by_row.get(row) for row in range(len(lines))]

    return read


@pytest.mark.parametrize(
    ("values", "flags", "labels", "expected"),
    [
        ("1.5|2|3|NA|.|", {}, None, [1.5, 2, 3, None, None, None]),
        ("1,5|2|\u22123", {}, None, [1.5, 2, -3]),
        ("1,500|2|3", {"decimal": ","}, None, [1.5, 2, 3]),
        ("1|0|1.0|nan", {}, ["0", "1"], [1, 0, 1, None]),
        ("2|1|-9|2", {}, ["1", "2"], [1, 0, None, 1]),
        ("2|1|0|-9", {"coding": "12"}, ["1", "2"], [1, 0, None, None]),
        ("2|1|0", {"task": "classification"}, ["0", "1", "2"], [2, 1, 0]),
        ("2|1|0", {"task": "regression"}, None, [2, 1, 0]),
        ("1|0", {"task": "regression"}, None, [1, 0]),
        ("10|9|100", {"task": "classification"}, ["9", "10", "100"], [1, 0, 2]),
        ("case|control|NA|-9", {}, ["control", "case"], [1, 0, None, None]),
        ("Affected|Unaffected", {}, ["Unaffected", "Affected"], [1, 0]),
        ("healthy|asthma", {}, ["healthy", "asthma"], [0, 1]),
        ("NONE|MILD|SEVERE", {}, ["MILD", "NONE", "SEVERE"], [1, 0, 2]),
        ("+|-", {}, ["+", "-"], [0, 1]),
        ("a|-", {"task": "classification"}, ["-", "a"], [1, 0]),
        ("1.250|950|2", {"decimal": "."}, None, [1.25, 950, 2]),
        ("1.250|3.125|2", {}, None, [1.25, 3.125, 2]),
        ("TRUE|FALSE", {}, ["FALSE", "TRUE"], [1, 0]),
        ("caf\u00e9|cafe\u0301|tea", {}, ["caf\u00e9", "tea"], [0, 0, 1]),
        ("red|white", {"case_label": "Red"}, ["white", "red"], [1, 0]),
        ("b|'=1+1|C", {}, ["=1+1", "b", "C"], [1, 0, 2]),
        ("case|Case|case|control", {"label_case": "merge"}, ["control", "case"], [1, 1, 1, 0]),
        ("aa|Aa|AA", {"label_case": "keep"}, ["AA", "Aa", "aa"], [2, 1, 0]),
        ("-9|-8|3|4", {"minus_nine": "value"}, None, [-9, -8, 3, 4]),
        ("-9.0|-8|3|4", {"minus_nine": "missing"}, None, [None, -8, 3, 4]),
        ("dead|5|3|4|-99.0", {"na_values": ["dead", "-99"]}, None, [None, 5, 3, 4, None]),
    ],
)
def test_values_tasks_and_class_numbers(trait, values, flags, labels, expected):
    assert trait(values, **flags) == (labels, expected)


@pytest.mark.parametrize(
    ("values", "flags", "message"),
    [
        ("0|1|2|2", {}, "holds 0, 1 and 2 .*2 of 2.*--coding 12.*--task classification"),
        ("1|2", {"coding": "01"}, "line 3, column 2 .*'2' does not fit --coding 01"),
        ("1.5|-9|3|4", {}, "line 3, column 2 .*-9 is among real values.*--minus-nine"),
        ("1.5|dead|3", {}, "line 3, column 2 .*'dead' is not a number.*--na-value 'dead'"),
        ("0|1|1|unsure", {}, "line 5.*'unsure' is not a number.*--task classification"),
        ("12 cm|13 cm|15 cm", {}, "'12 cm' is not a number.*without units"),
        ("1,200|3,400|5", {}, "'1,200' is not a number.*--decimal"),
        ("1|inf|3", {}, "line 3.*'inf' is not finite"),
        ("a|b", {"task": "regression"}, "line 2.*'a' is not a number"),
        ("case|Case|case|control", {}, "line 3.*'Case' differs from 'case'.*--label-case"),
        ("case|case.|case|control", {}, "'case.' differs from 'case'"),
        ("5|5.0|NA", {}, "'y' is constant: it is '5' for all 2"),
        ("0|0", {"coding": "12"}, "is constant"),
        ("NA|", {}, "missing for every sample"),
        ("a|b", {"case_label": "c"}, "--case-label 'c' must be one of two classes"),
        ("a|b", {"task": "cluster"}, "--task is one of"),
    ],
)
def test_what_is_in_doubt_names_its_flag(trait, values, flags, message):
    with pytest.raises(InputError, match=message):
        trait(values, **flags)


def test_the_log_gives_matches_task_coding_and_counts(save, caplog):
    caplog.set_level(logging.INFO, "weald")
    read_trait(save("id,y\n007,2\n7,1\ne,1\nzz,2\nf,2\n10E1,2\n"), None, VCF)
    assert "5 of its 6 samples matched the 6 genotyped" in caplog.text
    assert "'2' counts as the case" in caplog.text
    assert "classification of 'y', 5 samples: '1' 2, '2' 3" in caplog.text


@pytest.mark.parametrize(
    ("text", "name", "file"),
    [
        ("FID IID y\nF2 a 3\nF1 a 1\nF1  b 2\nF9 c 9\n", "y", "t"),
        ("#FID\tIID\ty\nF2\ta\t3\nF1\ta\t1\nF1\tb\t2\n\n", "y", "t"),
        ("FID IID\ty\nF2 a\t3\nF1 a\t1\nF1 b\t2\n", "y", "t"),
        ("y,iid,fid\n3,a,F2\n1,a,F1\n2,b,F1\n", None, "t"),
        ("F2 a 3\nF1 a 1\nF1 b 2\n", None, "t"),
        ("F2 a 0 3\nF1 a 0 1\nF1 b 0 2\n", "PHENO2", "t"),
        ("F2 a 0 0 1 3\nF1 a 0 0 2 1\nF1 b a 0 0 2\n", "PHENO1", "t"),
        ("F2 a dad mum 1 3\nF1 a 0 0 2 1\nF1 b 0 0 0 2\n", None, "t.fam"),
        ("FID,IID,2019\nF2,a,3\nF1,a,1\nF1,b,2\n", "2019", "t"),
    ],
)
def test_plink_style_files_join_by_family_and_individual(save, text, name, file):
    found = read_trait(save(text, file), name, PLINK)
    assert (found.rows.tolist(), found.values.tolist()) == ([0, 1, 2], [1, 2, 3])


@pytest.mark.parametrize(
    ("text", "name", "samples"),
    [
        ("#IID y\np 5\nq 6\nr 7\n", "y", Samples(["p", "q", "r"], ["F", "F", "G"])),
        ("FID IID y\n0 p 5\n0 q 6\n0 r 7\n", "y", Samples(["p", "q", "r"], ["F", "F", "G"])),
        ("FID IID y\nF p 5\nF q 6\nG r 7\n", "y", Samples(["p", "q", "r"], ["0", "0", "0"])),
        ("FID IID y\nF p 5\nF q 6\nG r 7\n", "y", Samples(["p", "F_q", "G_r"])),
        ("line,2019\np,5\nq,6\nr,7\n", "2019", Samples(["p", "q", "r"])),
        ("y,Sample ID\n5,p\n6,q\n7,r\n", "y", Samples(["p", "q", "r"])),
        ("Trial\nid;y\n;cm\np;5,0\nq;6\nr;7\nTotal;18\n", "y", Samples(["p", "q", "r"])),
    ],
)
def test_other_ways_to_name_samples(save, text, name, samples):
    assert read_trait(save(text), name, samples).values.tolist() == [5, 6, 7]


def test_a_first_row_of_words_that_names_a_sample_is_data(save):
    assert read_trait(save("e,case\nf,control\n7,control\n"), None, VCF).values.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("text", "name", "samples", "message"),
    [
        ("id,y\np,1\nq,2\n", "y", VCF, "no samples in common.*has 'p', 'q'; the genotypes have '007', '7'"),
        ("FID IID y\nb b 1\nc c 2\n", "y", PLINK, "'b b'.*'F1 a'.*The IIDs match but the FIDs do not"),
        ("id,y\ne,1\nf,2\ne,3\n", "y", VCF, "line 4, column 1 .*duplicate sample ID 'e', also at .*line 2"),
        ("id,y\na,1\nb,2\n", "y", PLINK, "line 2.*several families.*FID and IID"),
        ("id,y,z\ne,1,2\n", "w", VCF, "no column 'w'. The columns are 'id', 'y', 'z'"),
        ("id,y,z\ne,1,2\n", None, VCF, "name the trait with --pheno-name"),
        ("id,y\ne,1\n", "id", VCF, "'id' is the column of sample IDs"),
        ("id,y\n", "y", VCF, "no sample IDs"),
    ],
)
def test_files_that_cannot_be_joined(save, text, name, samples, message):
    with pytest.raises(InputError, match=message):
        read_trait(save(text), name, samples)


def test_ids_that_lost_their_zeros_are_pointed_out(save, caplog):
    found = read_trait(save("id,y\n9,1\n10,2\n11,1\n"), "y", Samples(["09", "10", "11"]))
    assert found.rows.tolist() == [1, 2]
    assert "such as '9' beside '09'" in caplog.text


COVARIATES = "FID IID age sex PC1 PC2 PC3 batch\n0 f 30 M 1 2 3 1\n0 7 41 F 4 5 6 2\n0 e NA F 7 8 9 2\n"


def test_covariates(save):
    path = save(COVARIATES)
    found = read_covariates(path, ["age,sex", "batch"], VCF, covar_categorical=["batch"])
    assert found.rows.tolist() == [1, 5]
    assert found.table.to_pydict() == {"age": [41, 30], "sex": ["F", "M"], "batch": ["2", "1"]}
    assert str(found.table["age"].type) == "double"
    ranged = read_covariates(path, ["pc1-pc3 sex"], VCF)
    assert (ranged.rows.tolist(), ranged.table.column_names) == ([1, 4, 5], ["PC1", "PC2", "PC3", "sex"])
    assert read_covariates(path, None, VCF).table.column_names == ["age", "sex", "PC1", "PC2", "PC3", "batch"]
    with pytest.raises(InputError, match=r"line 4, column 3 .*'old' is not a number.*--covar-categorical"):
        read_covariates(save(COVARIATES.replace("NA", "old")), None, VCF)
    with pytest.raises(InputError, match="no sample has all of 'a', 'b'"):
        read_covariates(save("id,a,b\ne,1,\nf,,2\n"), None, VCF)


def test_labels_are_kept_as_written(save):
    found = read_labels(save("id,family\nf,01\ne,1\n7,\n"), "Family", VCF)
    assert found == {4: "1", 5: "01"}


@pytest.mark.parametrize(
    ("text", "samples", "expected"),
    [
        ("7\r\n\r\n NA \r\nzz", VCF, [1, 3]),
        ("#IID\n007\n", VCF, [0]),
        ("sample,why\ne,too old\n", VCF, [4]),
        ("e,\nf,\n".encode("utf-16"), VCF, [4, 5]),
        ("F2 a\nF1\tb\n", PLINK, [1, 2]),
        ("#FID IID\nF2 a\n", PLINK, [2]),
        ("F1 a 0 0 1 -9\n", PLINK, [0]),
        ("Big Red\n", Samples(["Red", "Big Red"], ["x", "y"]), [1]),
        ("", VCF, []),
    ],
)
def test_sample_lists(save, text, samples, expected):
    assert read_sample_list(save(text), samples).nonzero()[0].tolist() == expected


def test_a_listed_id_that_two_families_share_is_refused(save):
    with pytest.raises(InputError, match="several families"):
        read_sample_list(save("a\n"), PLINK)


def test_id_lists(save):
    assert read_id_list(save('\ufeffrs1\r\n\r\n"rs2" 1:5:A,C\n007')) == ["rs1", "rs2", "1:5:A,C", "007"]
