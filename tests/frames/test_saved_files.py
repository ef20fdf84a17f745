"""Files as R, pandas, spreadsheets and PLINK leave them."""

import pytest
from sheets import read_covariates, read_trait

from weald import InputError, read_frame
from weald._genotypes.source import Samples
from weald._traits.id_lists import read_id_list, read_sample_list

SAMPLES = Samples(["s1", "s2", "s3", "s4", "s5", "s6"])


def column(values):
    return "id\ty\n" + "".join(f"s{n}\t{value}\n" for n, value in enumerate(values.split("|"), 1))


@pytest.mark.parametrize(
    "text",
    [
        '"id" "y"\n"1" "s1" 1.5\n"2" "s2" 2.5\n"3" "s3" 4\n',
        "id y\n1 s1 1.5\n2 s2 2.5\n3 s3 4\n",
        '"y"\n"s1" 1.5\n"s2" 2.5\n"s3" 4\n',
        '"y","z"\n"s1",1.5,1\n"s2",2.5,1\n"s3",4,1\n',
        "y\tz\ns1\t1.5\tNA\ns2\t2.5\tNA\ns3\t4\tNA\n",
        "Trial 2020, site A\nid,y\ns1,1.5\ns2,2.5\ns3,4\n",
        "Trial:,A\nYear:,2020\n,\nid,y\ns1,1.5\ns2,2.5\ns3,4\n",
        ",,\n,line,y\n,s1,1.5\n,s2,2.5\n,s3,4\n",
        "id,y\ns1,1.5,,\ns2,2.5,,\ns3,4,,\n",
    ],
)
def test_row_names_titles_and_margins_give_the_clean_result(save, text):
    trait = read_trait(save(text), "y", SAMPLES)
    assert (trait.rows.tolist(), trait.values.tolist()) == ([0, 1, 2], [1.5, 2.5, 4])


def test_every_part_can_have_the_short_header_of_r(save):
    save("y\tz\na\t1\t2\nb\t3\t4\n", "t/1")
    frame = read_frame(save("y\tz\nc\t5\t6\n", "t/2").parent)
    assert frame.table.to_pydict() == {"C1": ["a", "b", "c"], "y": [1, 3, 5], "z": [2, 4, 6]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("line,y\ns1,1,5\ns2,2,5\n", "line 2, column 3: expected 2 cells"),
        ("id\ty\ns1\t1\t5\ns2\t2\t5\n", "line 2, column 3: expected 2 cells"),
        ("id,y,z\ns1,1,5,NA\ns2,2,5,NA\n", "line 2, column 4: expected 3 cells"),
        ("id,y,z\ns1,1,2,\ns2,2,5,NA\n", "line 3, column 4: expected 3 cells"),
        (",,\n,,\n", "the file is empty"),
    ],
)
def test_shifted_cells_and_empty_sheets_are_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_frame(save(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["a", "€", "Åsa ±½", "“x”"])
def test_symbols_survive_each_encoding(save, name, encoding):
    assert read_frame(save(f"{name},b\n€1,2\n", encoding=encoding)).table.to_pydict() == {
        name: ["€1"],
        "b": [2],
    }


def test_row_numbers_are_not_taken_for_ids(save):
    path, numbered = save(",line,y\n0,3,1.5\n1,1,2.5\n2,2,3.5\n3,4,7.5\n"), Samples(["1", "2", "3", "4"])
    with pytest.raises(InputError, match="Give --id-column 'line' or 'C1'"):
        read_trait(path, "y", numbered)
    assert read_trait(path, None, numbered, id_column="line").values.tolist() == [2.5, 3.5, 1.5, 7.5]


def test_columns_without_a_name_are_not_covariates(save):
    path = save('"","id","age",,"C1x"\n"1","s1",30,,1\n"2","s2",40,,2\n')
    assert read_covariates(path, None, SAMPLES).table.column_names == ["age", "C1x"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("1.200|950|1.350", "line 2.*'1.200', beside 950, may have a thousands mark"),
        ("1.5|2.5|3.5|x|x|x", "line 5.*'x' is not a number"),
        ("case|control|#VALUE!", "line 4.*does not look like a label"),
        ("case|-|control", "line 3.*--na-value='-'"),
        ("-9|-8|-7", "line 2.*--minus-nine"),
    ],
)
def test_doubtful_values_are_asked_about(save, values, message):
    with pytest.raises(InputError, match=message):
        read_trait(save(column(values)), "y", SAMPLES)


def test_none_is_missing_in_plinks_files(save):
    assert read_trait(save("#IID y\ns1 a\ns2 NONE\ns3 b\n"), "y", SAMPLES).rows.tolist() == [0, 2]


def test_lists_on_one_line_or_from_a_spreadsheet(save):
    assert read_sample_list(save("s1,s2,s4\n"), SAMPLES).nonzero()[0].tolist() == [0, 1, 3]
    assert read_id_list(save('rs1,,\n"rs2";\n,,\nrs3;rs4\n')) == ["rs1", "rs2", "rs3;rs4"]
