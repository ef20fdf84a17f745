import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import sys
import threading
import zipfile
from dataclasses import replace

import fsspec
import pyarrow as pa
import pytest

from weald import read_frame
from weald._frames.frame import read_whole
from weald._frames.table_file import open_table
from weald._frames.text import parsing

CLEAN = "id,height,count,site\n007,1.75,3,Zoë\n7,-1.5,12,Müller field\n10E1,NA,40,\n"
EXPECTED = {
    "id": ["007", "7", "10E1"],
    "height": [1.75, -1.5, None],
    "count": [3, 12, 40],
    "site": ["Zoë", "Müller field", None],
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": CLEAN.replace("1.75", '"1,75"').replace("-1.5", '"-1,5"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Field trial\n" + CLEAN,
    "title with commas": "Field trial, 2020, final\n\n" + CLEAN,
    "padded title": "Field trial,,,\n,,,\n" + CLEAN,
    "many notes": "Trial\nby us\nYear;2020\nSite;North\nDraft\n\n" + SEMICOLONS,
    "comments": "## made by, a, tool, here\n# and checked\n" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "empty rows": CLEAN.replace("\n", "\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "one trailing delimiter": CLEAN.replace("Zoë", "Zoë,"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "all quoted": '"' + CLEAN.rstrip("\n").replace(",", '","').replace("\n", '"\n"') + '"\n',
    "spaces before quotes": CLEAN.replace(",Müller field", ', "Müller field" '),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


def cells(source, **options):
    return read_frame(source, **options).table.to_pydict()


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(save, form):
    path = save(SAVED[form])
    frame = read_frame(path)
    assert frame.table.to_pydict() == EXPECTED
    assert frame.schema == {"id": "STRING", "height": "FP64", "count": "INT32", "site": "STRING"}
    assert read_whole(replace(open_table(path), block_size=16)).to_pydict() == EXPECTED


def test_a_clean_file_is_parsed_once_and_never_in_python(save, monkeypatch):
    rows = [f'{i:05},{i}.25,-{i},1e-05,2020-01-02 03:04,"a, b",{i % 2},,TRUE\n' for i in range(3000)]
    table = replace(open_table(save("a,b,c,d,e,f,g,h,i\n" + "".join(rows))), block_size=40_000)
    calls, original = [], parsing._arrow_columns
    monkeypatch.setattr(parsing, "_arrow_columns", lambda *args: calls.append(1) or original(*args))
    monkeypatch.setattr(parsing, "_parse_in_python", None)
    assert read_whole(table).shape == (3000, 9)
    assert len(calls) == len(list(table.blocks())) > 3


def test_streams_standard_input_and_pipes(tmp_path, monkeypatch):
    assert cells(io.StringIO(CLEAN)) == EXPECTED
    assert cells(io.BytesIO(SAVED["gzip"])) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["UTF-16"])))
    assert cells("-") == EXPECTED
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert cells(pipe) == EXPECTED


def test_the_copy_of_a_stream_goes_with_its_table():
    table = open_table(io.StringIO(CLEAN))
    (copy,) = table.files
    assert os.path.exists(copy)
    del table
    assert not os.path.exists(copy)


def test_urls_and_archives(tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe({"/frames/t/part-1": b"1;x\n", "/frames/t/part-2": gzip.compress(b"2;y\n")})
    memory.pipe("/frames/t.mtd", b'{"sep": ";", "schema": "double,string"}')
    assert cells("memory://frames/t") == {"C1": [1.0, 2.0], "C2": ["x", "y"]}
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert cells(path) == cells(f"file://{path}") == cells(f"zip://t.csv::{path}") == EXPECTED


def test_a_folder_is_its_parts_in_plain_order_with_or_without_their_own_headers(save):
    save("", "t/part-0")
    save("a,b\n1,x\n", "t/part-1")
    save("2,y\n", "t/part-10")
    save("Title\nA,B\n3.5,z\n".encode("utf-16"), "t/part-2")
    save("junk", "t/_SUCCESS")
    assert cells(save("junk", "t/.crc").parent) == {"a": [1, 2, 3.5], "b": ["x", "y", "z"]}


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ('a::b\n1::"x y"\n2::z\n', "::"),
        ("a::b\n1::x y\n2::z\n", "::"),
        ("a¦b\n1¦x y\n2¦z\n", "¦"),
        ('  a    b\n  1 \t "x y" \n 2  z\n', None),
        ('a b\n1 "x y"\n2 z', "whitespace"),
        ("a\tb\n1\tx y\n2\tz", "tab"),
    ],
)
def test_delimiters(save, text, delimiter):
    assert cells(save(text), delimiter=delimiter) == {"a": [1, 2], "b": ["x y", "z"]}


def test_tabs_keep_empty_first_and_last_cells(save):
    assert cells(save("a\tb\tc\n\t2\t\n5\t6\t7\n")) == {"a": [None, 5], "b": [2, 6], "c": [None, 7]}


def test_quotes_hold_delimiters_quotes_and_line_breaks_wherever_blocks_end(save):
    path = save('n,t\n2,5" tall\n3,"a,""b""\nc\n\nd"\n4,"e\r\nf"\n')
    expected = {"n": [2, 3, 4], "t": ['5" tall', 'a,"b"\nc\n\nd', "e\r\nf"]}
    for size in range(8, 50):
        assert read_whole(replace(open_table(path), block_size=size)).to_pydict() == expected


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2\n3,4\n", ["C1", "C2"], 2),
        ("S1,1.5\nS2,2.5\n", ["C1", "C2"], 2),
        ("name,town\nAnn,Hove\n", ["name", "town"], 1),
        ("sample,2019,2020\nA,3,4\n", ["sample", "2019", "2020"], 1),
        ("Title,,\nid,2019,2020\nA,3,4\n", ["id", "2019", "2020"], 1),
        ("gene,1,2\nA,1.5,2.5\nB,1.5,2.5\nC,1.5,2.5\n", ["gene", "1", "2"], 3),
        (",a\nx,1\n", ["C1", "a"], 1),
        ("Title,,,\na,b,c,\n2,3,4,\n5,6,7,odd\n", ["a", "b", "c", "C4"], 2),
        ("#FID IID y\nf a 1\n\n\n", ["#FID", "IID", "y"], 1),
        ("name\nAnn Lee\nBo Li\n", ["name"], 2),
        ("a,b\n", ["a", "b"], 0),
        ("## note\n#Meta·MV,x\n", ["## note"], 0),
        ("a,b,c,d\n,,,\n,,,5\n,,,\n", ["a", "b", "c", "d"], 3),
    ],
)
def test_header_or_none(save, text, names, rows):
    frame = read_frame(save(text))
    assert (frame.names, len(frame)) == (names, rows)


def test_options_overrule_guesses(save):
    path = save("x,y\n1,2\n,\n3,4\n")
    assert cells(path, header=False, names=["p", "q"]) == {"p": ["x", "1", "3"], "q": ["y", "2", "4"]}
    assert cells(path, names=["p", "q"], keep_empty_rows=True) == {"x": [1, None, 3], "y": [2, None, 4]}
    assert cells(path, skip_rows=1, header=True) == {"1": [3], "2": [4]}
    assert cells(save("a\nЖизнь\n", encoding="cp1251"), encoding="cp1251") == {"a": ["Жизнь"]}
    assert cells(save("a\tb\nx\t1,234\n"), decimal=",")["b"] == [1.234]
    assert cells(save("a\tb\nx\t1,234\n"))["b"] == ["1,234"]


def test_missing_values_and_fill(save):
    path = save("a,b\n2,?\n,NA\n5,x\n")
    assert cells(path) == {"a": [2, None, 5], "b": ["?", None, "x"]}
    assert cells(path, na_values="?", keep_empty_rows=True) == {"a": [2, None, 5], "b": [None, "NA", "x"]}
    filled = read_frame(path, fill_value=1.0)
    assert filled.table.to_pydict() == {"a": [2, 1, 5], "b": ["?", "1", "x"]}
    assert filled.schema["a"] == "INT32"


def test_a_given_schema(save):
    path = save("a,b,c\n007,t,1.50\n3.0,0,2\n")
    assert cells(path, schema="int,Boolean,string,") == {"a": [7, 3], "b": [True, False], "c": ["1.50", "2"]}
    assert set(read_frame(path, schema="*").schema.values()) == {"STRING"}
    assert read_frame(path, schema={"C": "FP32"}).schema == {"a": "STRING", "b": "BOOLEAN", "c": "FP32"}


def test_metadata_rows_are_not_data(save):
    frame = read_frame(save("a,b\n#Meta·MV,7,none\n#Meta·ND,2,-1\n5,x\n6,y\n"))
    assert frame.table.to_pydict() == {"a": [5, 6], "b": ["x", "y"]}
    assert frame.metadata == {
        "a": {"missing_value": "7", "distinct": 2},
        "b": {"missing_value": "none", "distinct": -1},
    }
    assert read_frame(save("#Meta·ND,2,3\n5,x\n6,y\n")).metadata["C2"] == {"distinct": 3}


def test_a_sidecar_supplies_what_the_call_leaves_out(save):
    entries = {
        "sep": "|",
        "na.strings": "gone",
        "default": 9.0,
        "schema": "INT64,STRING,",
        "rows": 2,
        "cols": -1,
    }
    save(json.dumps(entries)[:-1] + ", }", "table.csv.mtd")
    assert cells(save("gone|a,}\n2|NA\n"), delimiter="|") == {"C1": [9, 2], "C2": ["a,}", "NA"]}


def test_columns_are_found_in_any_letter_case(save):
    frame = read_frame(save("Plant Height,x,X\n5,6,7\n"))
    assert [frame[name][0].as_py() for name in ("plant_height", "x", "X")] == [5, 6, 7]


def test_pandas_and_polars_keep_a_gap_among_long_integers(save):
    frame = read_frame(save("a,b\n9007199254740993,x\n,y\n"))
    pytest.importorskip("pandas")
    assert frame.to_pandas()["a"].tolist()[0] == 9007199254740993
    pytest.importorskip("polars")
    assert frame.to_polars()["a"].to_list() == [9007199254740993, None]


def test_partitions_travel_small_and_their_batches_know_their_lines(save):
    path = save("Title\r\nn,t\r\n" + "".join(f'{i},"a\r\nb"\r\n\r\n' for i in range(500)))
    table = replace(open_table(path), block_size=256)
    sent = [pickle.dumps(partition) for partition in table.partitions(5)]
    assert len(sent) == 5
    assert max(map(len, sent)) < 1500
    batches = [batch for data in sent for batch in pickle.loads(data).batches(["INT64", "STRING"])]
    assert pa.concat_tables(batch.table for batch in batches)["n"].to_pylist() == list(range(500))
    assert batches[-1].place(batches[-1].table.num_rows - 1, 1) == f"{path}, line 1500, column 2 ('t')"
    assert next(table.batches()).table["n"][0].as_py() == "0"


def test_a_stray_word_and_a_total_row_are_pointed_out(save, caplog):
    frame = read_frame(save("id,y\na,1.5\nb,dead\nc,2.5\nTotal,4\n"))
    assert frame.schema["y"] == "STRING"
    assert "line 3, column 2 ('y'): 'dead' makes this column of numbers text" in caplog.text
    assert "--na-value" in caplog.text
    assert "the last row, 'Total', is read as data" in caplog.text


def test_where_a_block_starts_changes_no_cell(save):
    table = open_table(save("a\n\ufeffx\n\t\nNA\n\ufeffy\n"), delimiter=",", keep_empty_rows=True)
    for size in range(4, 20):
        assert read_whole(replace(table, block_size=size))["a"].to_pylist() == ["\ufeffx", None, "\ufeffy"]


@pytest.mark.parametrize("code", ["-999", -999, -999.0])
def test_a_numeric_code_for_missing_covers_its_decimal_spellings(save, code):
    for text in ("k,x\na,-999\nb,-999.0\nc,-999.000\nd,1.5\n", "k;x\na;-999\nb;-999,0\nc;-999,00\nd;1,5\n"):
        assert read_frame(save(text), na_values=[code])["x"].to_pylist() == [None, None, None, 1.5]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (",0,1\n0,2,1\n1,0,0\n", 2),
        ("0,1,2,3,4,5,6,7\n0,1,2,0,0,1,2,2\n", 1),
        ("line,2019,2020\nA,40,52\nB,71,68\n", 2),
        ("A,2019,2020\nB,2018,2020\n", 2),
        ("0,1,2\n2,0,1\n", 2),
        ("1,2,3,4,5,6,7,8\n2,3,4,5,6,7,8,9\n", 2),
    ],
)
def test_numbers_that_count_up_are_names_only_where_chance_would_not_do_it(save, text, rows):
    assert len(read_frame(save(text))) == rows


def test_habits_from_pandas_are_not_misread(save, caplog):
    with pytest.raises(ValueError, match="header is True or False, not 0"):
        read_frame(save("a,b\n1,2\n"), header=0)
    assert read_frame(save("a,b\n1,2\n"), names=["x", "y"]).names == ["a", "b"]
    assert "the names that were given are not used" in caplog.text
