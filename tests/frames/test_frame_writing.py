import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paths import DOCS

from weald import InputError, read_frame
from weald._frames.frame import Frame
from weald._frames.writing import write_tsv


def test_write_tsv_keeps_formulas_as_text_and_numbers_as_numbers(tmp_path):
    labels = ["=1+1", "-1", "@a", "-x", "'=b", "it's", 'a\t"b"', None]
    table = pa.table({"+name": labels, "x": [-1.5, 0.1, 1e-300, None, 2.0, 1 / 3, 5, 6]})
    write_tsv(path := tmp_path / "out.tsv", pa.concat_tables([table[:3], table[3:]]))
    assert path.read_text().splitlines() == [
        "'+name\tx",
        "'=1+1\t-1.5",
        "-1\t0.1",
        "'@a\t1e-300",
        "'-x\tNA",
        "''=b\t2",
        "it's\t0.3333333333333333",
        '"a\t""b"""\t5',
        "NA\t6",
    ]
    assert read_frame(path).table == table


def test_write_tsv_of_dictionaries_no_rows_and_no_folder(tmp_path):
    table = pa.table({"a": pa.array(["=x", None]).dictionary_encode(), "b": [True, False]})
    write_tsv(path := tmp_path / "out.tsv", table)
    assert path.read_text() == "a\tb\n'=x\ttrue\nNA\tfalse\n"
    write_tsv(path, table[:0])
    assert path.read_text() == "a\tb\n"
    with pytest.raises(InputError, match="cannot write there"):
        write_tsv(tmp_path / "absent" / "out.tsv", table)


TEXT = st.text("ab =+-@'\",;:\t\n1é", min_size=1, max_size=5).filter(lambda text: text == text.strip())
ROW = st.tuples(
    st.none() | TEXT | st.just("NA"),
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.floats(allow_nan=False),
    st.none() | st.floats(allow_nan=False, width=32),
    st.none() | st.booleans(),
)
TYPES = pa.string(), pa.int64(), pa.float64(), pa.float32(), pa.bool_()


@given(
    st.lists(ROW, min_size=1, max_size=5),
    st.lists(TEXT, min_size=1, max_size=5, unique=True),
    st.sampled_from([None, ";", "::", " ", "\t"]),
    st.sampled_from(["t.csv", "t.tsv", "t.csv.gz"]),
)
def test_a_written_frame_reads_back_the_same(rows, names, delimiter, name):
    columns = [pa.array(values, kind) for values, kind in zip(zip(*rows, strict=True), TYPES, strict=True)]
    frame = Frame(
        pa.table(columns[: len(names)], names=names), {names[0]: {"missing_value": "x", "distinct": 3}}
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.write(path := Path(folder, name), delimiter=delimiter)
        assert read_frame(path) == frame


def test_writing_without_a_sidecar_leaves_no_stale_one(tmp_path):
    Frame(pa.table({"a": [5]})).write(path := tmp_path / "t.csv")
    Frame(pa.table({"x": [5, None], "y": ["p", "q"]})).write(path, sidecar=False, header=False)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("5,p\nNA,q\n", [path])


def test_the_examples_in_the_manual(cli, tmp_path, monkeypatch):
    page = (DOCS / "frames.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python\n")[1].split("```")[0], {})
    command, shown = page.split("```console\n$ weald ")[1].split("```")[0].split("\n", 1)
    assert cli(*command.split())[:2] == (0, shown)
