"""Excel workbooks and Parquet files, wherever a table is read."""

import datetime
import io

import openpyxl
import pandas
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt
from genotypes.formats.text.writing import hapmap_rows, matrix_rows, plain
from sheets import read_trait
from studies import read_summary

import weald
from weald._genotypes.source import Samples

ROWS = [
    ["Trial 2024"],
    [],
    ["id", "plant\nheight", "note", "sown"],
    ["007", 1.5, 'a "b"\tc', True],
    ["x", 2, None, False],
    ["y", 0.1 + 0.2, "NA", True],
]
EXPECTED = {
    "id": ["007", "x", "y"],
    "plant height": [1.5, 2, 0.3],
    "note": ['a "b" c', None, None],
    "sown": [True, False, True],
}


def workbook(path, **sheets):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    is_date = isinstance(cell, datetime.date)
                    sheet.write(
                        row, column, cell, xlwt.easyxf(num_format_str="d-mmm" if is_date else "General")
                    )
    else:
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for cells in rows:
                sheet.append(list(cells))
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_the_only_filled_sheet_is_read_like_text(tmp_path, name):
    path = workbook(tmp_path / name, empty=[], trial=ROWS)
    for source in (path, io.BytesIO(path.read_bytes())):
        found = weald.read_frame(source, delimiter=";", decimal=",").table.to_pydict()
        assert found == EXPECTED | {"plant height": pytest.approx([1.5, 2, 0.3], rel=1e-15)}


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_several_sheets_need_a_name(tmp_path, cli, name):
    path = workbook(tmp_path / name, notes=[["read me"]], Trial=ROWS)
    assert weald.read_frame(path, sheet="trial").shape == (3, 4)
    assert "plant height" in cli("schema", path, "--sheet", "Trial")[1]
    for sheet, problem in ((None, "has several sheets"), ("2023", "no sheet '2023'")):
        with pytest.raises(weald.InputError, match=f"{problem}. Give --sheet with one of 'notes', 'Trial'"):
            weald.read_frame(path, sheet=sheet)


def test_a_changed_workbook_is_read_again_and_a_lone_sheet_serves_any_name(tmp_path, caplog):
    assert weald.read_frame(workbook(tmp_path / "a.xlsx", one=ROWS), sheet="two").shape == (3, 4)
    assert "no sheet 'two', so its only sheet, 'one', is read" in caplog.text
    assert weald.read_frame(workbook(tmp_path / "a.xlsx", one=ROWS[:-1]), sheet="two").shape == (2, 4)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
@pytest.mark.parametrize(
    ("cell", "original", "said"),
    [
        (datetime.date(2024, 1, 2), "1-2", "'2024-01-02', seem to have been turned into dates"),
        (7, "007", "'7' beside '007'. A spreadsheet such as Excel may have turned them into numbers"),
        (1.2e35, "12E34", "turned into numbers"),
    ],
)
def test_ids_that_excel_converted_are_called_so(tmp_path, caplog, name, cell, original, said):
    path = workbook(tmp_path / name, traits=[["id", "y"], [cell, 1], ["p", 2], [12, 3]])
    assert read_trait(path, "y", Samples([original, "p", "12"])).rows.tolist() == [1, 2]
    assert said in caplog.text
    with pytest.raises(weald.InputError, match=f"no samples in common.*{said}"):
        read_trait(path, "y", Samples([original]))


def test_zeros_that_excel_shows_are_kept_and_a_message_gives_the_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "y"], [7, 1], [], [8, 2], [9, 3], [10, "#DIV/0!"]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(path := tmp_path / "a.xlsx")
    assert read_trait(path, "y", Samples(["007", "8"])).rows.tolist() == [0, 1]
    with pytest.raises(weald.InputError, match=r"a.xlsx, line 6, column 2 .*'#DIV/0!' is not a number"):
        read_trait(path, "y", Samples(["007", "8", "9", "10"]))


def test_parquet_keeps_its_types_and_values(tmp_path):
    table = pa.table(
        {
            "2024": ["1", "2\t3", None],
            "count": [0, 1, None],
            "x": [1.0, 0.1 + 0.2, None],
            "ok": [True, None, None],
            "site": pa.array(["a\nb", 'c"', None]).dictionary_encode(),
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "a")
    frame = weald.read_frame(tmp_path / "a")
    assert frame.table.to_pydict() == table.to_pydict()
    assert list(frame.schema.values()) == ["STRING", "INT64", "FP64", "BOOLEAN", "STRING"]
    assert weald.detect_schema(tmp_path / "a") == frame.schema


@pytest.mark.parametrize("name", [None, "line"])
def test_a_pandas_index_holds_the_ids(tmp_path, name):
    pandas.DataFrame({"y": [1.5, 2.5, 4]}, pandas.Index(["p", "q", "r"], name=name)).to_parquet(
        tmp_path / "a"
    )
    assert read_trait(tmp_path / "a", None, Samples(["r", "q", "p"])).values.tolist() == [4, 2.5, 1.5]


def test_damage_is_refused(tmp_path):
    pyarrow.parquet.write_table(pa.table({"a": [1, 2]}), cut := tmp_path / "cut.parquet")
    pyarrow.parquet.write_table(pa.table({"a": [[1], [2]]}), nested := tmp_path / "nested.parquet")
    old, new = (workbook(tmp_path / name, one=ROWS) for name in ("a.xls", "a.xlsx"))
    for path in (cut, old, new):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for path, cause in ((cut, "damaged"), (old, "damaged"), (new, "damaged"), (nested, "'a' holds list")):
        with pytest.raises(weald.InputError, match=f"{path.name}: .*{cause}"):
            weald.read_frame(path)


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_traits_lists_and_tables_give_the_forests_of_their_text(cli, small, tmp_path, kind):
    def saved(name, columns):
        if kind == "parquet":
            pyarrow.parquet.write_table(pa.table(columns), tmp_path / name)
            return tmp_path / name
        return workbook(
            tmp_path / f"{name}.xlsx", about=[["x"]], data=[columns, *zip(*columns.values(), strict=True)]
        )

    def digest(*words):
        assert cli("fit", *words, "--trees", 3, "--sheet", "data", "--out", tmp_path / "run")[0] == 0
        return read_summary(tmp_path / "run")["forest_digest"]

    (tmp_path / "gone.txt").write_text("S1\nS2\n")
    table, gone = saved("table", small.columns), saved("gone", {"IID": ["S1", "S2"]})
    study = [small.bed, "--pheno-name", "height", "--covar-name", "age,site", "--importance", "impurity"]
    assert digest(*study, "--pheno", table, "--remove", gone) == digest(
        *study, "--pheno", small.pheno, "--remove", tmp_path / "gone.txt"
    )
    assert digest(table, "--label", "grade") == digest(small.pheno, "--label", "grade")
    model = weald.load_model(tmp_path / "run.model")
    assert model.predict(table, sheet="data") == model.predict(small.pheno)


def test_genotypes_in_a_workbook(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx",
        letters=hapmap_rows([("A/G", ["AG", "GG", None])]),
        numbers=matrix_rows([[1, 2, None]]),
    )
    assert plain(weald.read_genotypes(path, sheet="letters")) == [("v0 A G", [1, 2, None])]
    assert plain(weald.read_genotypes(path, sheet="numbers", map="none")) == [("v0 ? ?", [1, 2, None])]


def test_parquet_is_read_in_blocks_with_its_codes_for_missing(tmp_path):
    rows = 300_000
    small = pa.array([0.1, -999, None] * (rows // 3), pa.float32())
    pyarrow.parquet.write_table(pa.table({"n": range(rows), "x": small}), tmp_path / "a")
    frame = weald.read_frame(tmp_path / "a", na_values=["-999", "7"])
    assert frame["n"].num_chunks > 1 and frame["n"][6:9].to_pylist() == [6, None, 8]
    assert frame["x"][-3:].to_pylist() == [0.1, None, None]
    with pytest.raises(weald.InputError, match=r"a, row 3, column 1 \('n'\): '2' is not BOOLEAN"):
        weald.read_frame(tmp_path / "a", schema={"n": "BOOLEAN"})


def test_parquet_parts_must_agree_and_may_hold_genotypes(tmp_path):
    for name, columns in (("a", {"sample": ["p"], "m": [1]}), ("b", {"sample": ["q"], "m": [2]})):
        pyarrow.parquet.write_table(pa.table(columns), tmp_path / name)
    assert weald.read_frame(tmp_path).table.to_pydict() == {"sample": ["p", "q"], "m": [1, 2]}
    assert plain(weald.read_genotypes(tmp_path / "b", map="none")) == [("m ? ?", [2])]
    pyarrow.parquet.write_table(pa.table({"m": [0], "sample": ["r"]}), tmp_path / "c")
    with pytest.raises(weald.InputError, match="c: the header is 'm', 'sample'"):
        weald.read_frame(tmp_path)
