"""Wide tables take hints from their first row, which must change no type and no value."""

import pytest

import weald
from weald._frames.text import parsing


@pytest.mark.parametrize("start", ["id1", '"a,b"', '"a,1.5,\n2.5"', '5" pot'])
@pytest.mark.parametrize("later", ["2.5", "7", "NA", "word", "007", "12345678901234567890"])
def test_hints_change_nothing(tmp_path, monkeypatch, start, later):
    path = tmp_path / "wide.csv"
    path.write_text(f"name,a,b,c,d\n{start},1.5,3,-0.25,4\nid2,{later},4,1,5\n")
    plain = weald.read_frame(path).table
    monkeypatch.setattr(parsing, "_WIDE", 1)
    assert weald.read_frame(path).table == plain
    assert plain["b"].to_pylist() == [3, 4]
