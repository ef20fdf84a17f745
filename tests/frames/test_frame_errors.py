import gzip
import io
import zipfile

import pytest

from weald import InputError, read_frame
from weald._frames.text import blocks, head

MANY = "a,b\n" + "5,x\n" * 600_000


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        read_frame(source, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, "line 3, column 3: expected 3 cells, found 2"),
        ("a,b\r1,2\r\r4,5,6\r", {}, "line 4, column 3: expected 2 cells, found 3"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "line 2, column 3: expected 2 cells, found 3"),
        ("a,b\nx,y,z\nq,r,s\n", {}, "line 2, column 3: expected 2 cells, found 3"),
        ("x\n1,5\n2,5\n", {}, "line 2, column 2: expected 1 cells, found 2"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", {}, "line 3, column 3: expected 3 cells"),
        ('a,b\n1,"x\n2,y\n', {}, "line 2, column 2: a quote opens here"),
        ('a,b\n1,"x\n2,"y"\n', {}, "line 2, column 2: a quote opens here"),
        ("a,b,a\n1,2,3\n", {}, "line 1, column 3: duplicate name 'a', as in column 1"),
        ("", {}, "the file is empty"),
        ("\ufeff\n \n", {}, "the file is empty"),
        ("a,b\n1,2\n3,x\n", {"schema": "INT32"}, "line 3, column 2 ('b'): 'x' is not INT32"),
        ("a\n3000000000\n", {"schema": "INT32"}, "line 2, column 1 ('a'): '3000000000' is not INT32"),
        ("a\n1.5\n", {"schema": "INT64"}, "'1.5' is not INT64"),
        ("a\n0x10\n", {"schema": "INT64"}, "'0x10' is not INT64"),
        ("a\n1\n2\n", {"schema": "BOOLEAN"}, "line 3, column 1 ('a'): '2' is not BOOLEAN"),
        ("a\n1e300\n", {"schema": "FP32"}, "'1e300' is not FP32"),
        ("a,b\n1,2\n", {"schema": "INT32,INT32,INT32"}, "2 columns, but the schema has 3 types"),
        ("1,2\n", {"names": ["a"]}, "2 columns, but 1 names"),
        ("a,b\n1,2\n3,NA\n,4\n", {"fill": False}, "line 3, column 2 ('b'): the cell is missing"),
        ("a,b\n#Meta·ND,2,many\n1,2\n", {}, "line 2, column 3: 'many' is not a count"),
        ("a,b\n#Meta·MV,2\n1,2\n", {}, "line 2: a metadata row is"),
        (b"a\nx\n\xe9\n", {"encoding": "utf-8"}, "line 3: the text is not UTF-8"),
        (b"a\x00\n", {"encoding": "utf-16-le"}, "the text is not utf-16-le"),
        (bytes(range(256)), {}, "this is not text"),
        (gzip.compress(b"a,b\n1,2\n" * 50)[:-9], {}, "damaged or cut short"),
    ],
)
def test_bad_input_is_refused_with_its_place(save, text, options, expected):
    path = save(text)
    message = refusal(path, **options)
    assert message.startswith(str(path))
    assert expected in message


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        (b"5\n", "line 600002, column 2: expected 2 cells"),
        (b'5,"x\n6,y\n', "line 600002, column 2: a quote opens"),
        (b"5,\xe9\n", "line 600002: the text is not UTF-8"),
    ],
)
def test_a_fault_far_into_a_file_has_the_right_line(save, tail, expected):
    assert expected in refusal(save(MANY.encode() + tail), encoding="utf-8")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("b,a\nx,3\n", "line 1, column 1: the header is 'b', 'a', but"),
        ("a,b,c\n3,x,y\n", "line 1, column 3: the header is"),
        ("p,q\n3,x\n", "line 1, column 1: the header is 'p', 'q', but"),
        ("3,x,y\n", "line 1, column 3: expected 2 cells, found 3"),
    ],
)
def test_parts_that_disagree(save, second, expected):
    save("a,b\n2,x\n", "t/1.csv")
    path = save(second, "t/2.csv")
    assert f"{path}, {expected}" in refusal(path.parent)


@pytest.mark.parametrize(
    ("sidecar", "options", "expected"),
    [
        ('{"header": true}', {"header": False}, "it sets header to True, but False was asked for"),
        ('{"colour": 1}', {}, "unknown key 'colour'"),
        ('{"header": "yes"}', {}, "'header' cannot be \"yes\""),
        ('{"schema": "date"}', {}, "names the type 'date'"),
        ('{"format": "binary"}', {}, "only frames and matrices"),
        ('{"rows": 5}', {}, "2 rows, but the .mtd sidecar says 5"),
        ('{"cols": 5}', {}, "2 columns, but the .mtd sidecar says 5"),
        ("{", {}, "not JSON"),
        ("[" * 100_000, {}, "not JSON"),
        ("[]", {}, "one JSON object"),
    ],
    ids=range(10),
)
def test_bad_sidecars(save, sidecar, options, expected):
    save(sidecar, "table.csv.mtd")
    assert expected in refusal(save("1,2\n3,4\n"), **options)


def test_sources_and_options_that_cannot_work(save, tmp_path):
    assert "no data files" in refusal(tmp_path)
    assert "no such file" in refusal(tmp_path / "absent.csv")
    assert "no such file" in refusal("memory://absent.csv")
    assert "cannot open this kind of URL" in refusal("nonsense://table.csv")
    assert "'klingon' is unknown" in refusal(save("a\n"), encoding="klingon")
    assert "holds a quote" in refusal(save("a\n"), delimiter='"')
    with zipfile.ZipFile(workbook := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/styles.xml", "")
    assert "the workbook is damaged" in refusal(save(workbook.getvalue(), "t.xlsx"))


def test_limits(save, monkeypatch):
    assert "line 1: more columns than the limit of 1,000,000" in refusal(save("," * 1_000_001 + "x\n"))
    monkeypatch.setattr(head, "MAX_LINE", 3 << 20)
    monkeypatch.setattr(blocks, "MAX_LINE", 3 << 20)
    assert "line 2: longer than the limit of 3 MiB" in refusal(save("a\n" + "x" * (5 << 20)))
    assert "line 12: longer than the limit" in refusal(save("a\n" + "y\n" * 10 + "x" * (5 << 20)))
    assert "line 302, column 1: a quote opens" in refusal(save("a\n" + "y\n" * 300 + '"' + "x\n" * (2 << 20)))
