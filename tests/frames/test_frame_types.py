import csv
import gzip
import io
import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weald import detect_schema, read_frame
from weald._frames.frame import read_whole
from weald._frames.schema import detect_types, merge
from weald._frames.table_file import open_table
from weald.imru import SequentialEngine, ThreadsEngine

WHOLE = r"[+-]?(0|[1-9][0-9]*)"
FAMILIES = [
    ["0", "1", "-0"],
    ["true", "FALSE", "tRue", "t", "F"],
    ["5", "-17", "+3", " 8 ", "2147483647", "-2147483648"],
    ["2147483648", "9007199254740992", "9007199254740993", "-9223372036854775808", "9223372036854775807"],
    ["1.5", "-0.25", ".5", "5.", "1e-05", "10E1", "0e5", "1e30", "inf", "-Infinity"],
    ["10E1", "12e3", "1E5", "-12E3", "12E+3", "1e+05", "1.2E+03", "2.0"],
    ["007", "-01", "00.5", "0x10", " 007", "1e400", "9223372036854775808", "12345678901234567890"],
    ["x", "2020-01", "2020-01-02", "03:04", "a,b", 'say "hi"', "two\nlines", "é", "+", "a 01"],
    ["", "NA", " "],
]


def plain_column(cells):
    """The slow twin: a column's type and values, cell by cell."""
    values = [None if cell.strip() in ("", "NA") else cell.strip() for cell in cells]
    present = [value for value in values if value is not None]

    def whole(value, low, high):
        return re.fullmatch(WHOLE, value) and low <= int(value) <= high

    def real(value):
        if re.fullmatch(WHOLE, value):
            return whole(value, -(2**53), 2**53)
        form = rf"({WHOLE}(\.[0-9]*)?|[+-]?\.[0-9]+)([eE][+-]?[0-9]+)?"
        return "inf" in value.lower() or (re.fullmatch(form, value) and math.isfinite(float(value)))

    def are_ids():
        codes = any(re.fullmatch("[1-9][0-9]+[eE][0-9]+", value) for value in present)
        return codes and not any(float(value) % 1 > 0 for value in present)

    words = {value.lower() for value in present}
    if not present:
        kind, read = "UNKNOWN", str
    elif words <= {"true", "false", "t", "f", "0", "1", "-0"} and words not in ({"t"}, {"f"}):
        kind, read = "BOOLEAN", lambda value: value.lower() in ("true", "t", "1")
    elif all(whole(value, -(2**31), 2**31 - 1) for value in present):
        kind, read = "INT32", int
    elif all(whole(value, -(2**63), 2**63 - 1) for value in present):
        kind, read = "INT64", int
    elif all(map(real, present)) and not are_ids():
        kind, read = "FP64", float
    else:
        kind, read = "STRING", str
    return kind, [None if value is None else read(value) for value in values]


@st.composite
def tables(draw):
    """Columns that start as one family of values and may go on as another."""
    first, second = draw(st.integers(1, 6)), draw(st.integers(1, 6))
    columns = []
    for _ in range(draw(st.integers(1, 4))):
        families = [st.sampled_from(draw(st.sampled_from(FAMILIES))) for _ in range(2)]
        cells = draw(st.lists(families[0], min_size=first, max_size=first))
        columns.append(cells + draw(st.lists(st.one_of(families), min_size=second, max_size=second)))
    return columns


@settings(max_examples=60)
@given(
    tables(),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([12, 60, 1000]),
    st.integers(1, 5),
)
def test_the_reader_equals_its_slow_twin_however_the_file_is_cut(columns, mark, end, quoting, size, parts):
    columns = [list(map(str, range(2, len(columns[0]) + 2))), *columns]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=mark, lineterminator=end, quoting=quoting)
    writer.writerows([[f"c{i}" for i in range(len(columns))], *zip(*columns, strict=True)])
    table = open_table(io.StringIO(text.getvalue()), delimiter=mark, decimal=".")
    # As in a long file, whose first rows say nothing of the rest.
    table = replace(table, block_size=size, layout=replace(table.layout, text=frozenset()))
    types, values = zip(*map(plain_column, columns), strict=True)
    whole = read_whole(table, 1)
    assert whole.schema == table.arrow_schema(types)
    assert tuple(whole.to_pydict().values()) == values
    assert detect_types(table, SequentialEngine(), partitions=parts) == (list(types), len(columns[0]))


@pytest.mark.parametrize("cell", [cell for family in FAMILIES for cell in family])
def test_each_value_among_integers_and_among_decimals(cell):
    for others in ("2", "2.5"):
        text = io.StringIO()
        csv.writer(text).writerows([["k", "x"], ["a", others], ["b", cell]])
        table = open_table(io.StringIO(text.getvalue()))
        table = replace(table, layout=replace(table.layout, text=frozenset()))
        kind, values = plain_column([others, cell])
        whole = read_whole(table, 1)
        assert (whole.schema, whole["x"].to_pylist()) == (table.arrow_schema(["STRING", kind]), values)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10E1", "12E3", "1E5"], ["10E1", "12E3", "1E5"]),
        (["1E5", "2e3", "1e+05", "1.2E+03", "12E+3"], [1e5, 2e3, 1e5, 1200, 12000]),
        (["10e3", *["NA", "2"] * 5, "1e-5"], [1e4, *[None, 2] * 5, 1e-5]),
    ],
)
def test_ids_that_look_like_powers_of_ten_stay_text(save, caplog, cells, expected):
    assert read_frame(save("k,x\n" + "".join(f"a,{cell}\n" for cell in cells)))["x"].to_pylist() == expected
    assert not caplog.text


def test_such_an_id_among_numbers_is_named(cli, save):
    status, out, err = cli("schema", save("k,x\na,100\nb,10E3\nc,200\n"))
    assert (status, out) == (0, "k  STRING\nx  STRING\n")
    assert "line 3, column 2 ('x'): '10E3' makes this column of numbers text. It looks like an ID" in err


@pytest.mark.parametrize("row", ["{0},ab\n", "{0},ab\r\n", "{0},ab\r", '{0},"a\nb"\n'])
def test_a_plain_file_is_cut_where_its_compressed_copy_is(save, row):
    text = ("n,x\n" + "".join(map(row.format, range(1000)))).encode()
    tables = [open_table(path) for path in (save(text), save(gzip.compress(text), "table.csv.gz"))]
    for size in range(640, 660):
        plain, packed = ([b.data for b in replace(table, block_size=size).blocks()] for table in tables)
        assert plain == packed
        assert b"".join(plain).rstrip() == text[4:].rstrip()


@given(
    st.lists(
        st.tuples(st.lists(st.integers(0, 2047), min_size=3, max_size=3), st.integers(0, 9)),
        min_size=3,
        max_size=3,
    )
)
def test_the_merge_is_associative_and_commutative(surveys):
    a, b, c = ((np.array(kinds, np.uint16), rows) for kinds, rows in surveys)
    np.testing.assert_equal(merge(a, b), merge(b, a))
    np.testing.assert_equal(merge(merge(a, b), c), merge(a, merge(b, c)))


@pytest.fixture(scope="module")
def tall(tmp_path_factory):
    path = tmp_path_factory.mktemp("tall") / "tall.csv"
    filler = "x" * 60
    path.write_text("a,b,c,d\n" + f"1,5,5,{filler}\n" * 70_000 + "1,0.5,007,y\n")
    return path


def test_the_last_row_counts_on_every_local_engine(tall):
    expected = {"a": "BOOLEAN", "b": "FP64", "c": "STRING", "d": "STRING"}
    assert len(open_table(tall).partitions(3)) == 3
    assert detect_schema(tall, engine=SequentialEngine(), partitions=3) == expected
    with ThreadsEngine(2) as engine:
        assert detect_schema(tall, engine=engine) == expected
    frame = read_frame(tall)
    assert (frame.schema, frame["c"][-2:].to_pylist()) == (expected, ["5", "007"])


def test_schema_on_a_dask_cluster(tall):
    distributed = pytest.importorskip("distributed")
    from weald.imru import DaskEngine

    local = {
        "processes": False,
        "protocol": "tcp",
        "n_workers": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**local) as cluster,
        distributed.Client(cluster) as client,
        DaskEngine(client) as engine,
    ):
        assert detect_schema(tall, engine=engine, partitions=3)["b"] == "FP64"


def test_a_sample_depends_on_its_seed_and_not_on_the_partitions(save):
    rows = [
        ",".join("0.5" if row == 211 * (column + 1) else "5" for column in range(20)) for row in range(5000)
    ]
    table = replace(open_table(save("\n".join(rows))), block_size=50_000)

    def sampled(seed, partitions):
        return detect_types(table, SequentialEngine(), sample=0.5, seed=seed, partitions=partitions)

    types, seen = sampled(1, 1)
    assert set(types) == {"INT32", "FP64"}
    assert 2400 < seen < 2600
    assert sampled(1, 3) == (types, seen)
    assert sampled(2, 1)[0] != types


def test_the_command(cli, save):
    path = save("name;n\nx;1,5\ny;?\nz;2\n")
    status, out, err = cli("schema", path)
    assert (status, out) == (0, "name  STRING\nn     STRING\n")
    assert "line 3, column 2 ('n'): '?'" in err
    status, out, err = cli("schema", path, "--json", "--na-value", "?", "--sample", "0.5")
    assert json.loads(out) == [{"name": "name", "type": "STRING"}, {"name": "n", "type": "FP64"}]
    assert cli("schema", path, "--no-header")[1].startswith("C1")
    status, out, err = cli("schema", save("a,b\n1,2\n3\n"))
    assert (status, out) == (2, "")
    assert "line 3, column 2" in err


def test_a_given_type_is_checked_and_kept(cli, save):
    save('{"schema": "int64,fp32"}', "table.csv.mtd")
    assert detect_schema(save("1,2\n")) == {"C1": "INT64", "C2": "FP32"}
    assert "line 2, column 1 ('C1'): 'x' is not INT64" in cli("schema", save("1,2\nx,3\n"))[2]
