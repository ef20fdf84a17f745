import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald import InputError
from weald._frames.in_memory import ArrayCells, ArrowCells, frame_cells
from weald._tables.bins import Bins
from weald._tables.descriptor import parse_descriptor

cells = st.one_of(st.floats(), st.integers(-3, 3).map(float))


def column(values):
    return ArrowCells(pa.table({"x": values}))


def coded(training, new=None):
    return Bins.learn(column(training)).encode(column(training if new is None else new))[0]


def plain_edges(values):
    """The twin of `find_edges`."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    weights = counts
    for _ in range(3):
        full = sum(weights.tolist()) / 254
        weights = np.minimum(counts, full)
    edges, left, filled = [], sum(weights.tolist()), 0
    for i in range(len(distinct) - 1):
        spare, filled = 253 - len(edges), filled + weights[i]
        crowded = max(counts[i : i + 2]) >= full or filled + counts[i + 1] / 2 > left / (spare + 1)
        if spare and (crowded or len(distinct) - 1 - i <= spare):
            edges.append((distinct[i] + distinct[i + 1]) / 2)
            left, filled = left - filled, 0
    return edges


@given(st.integers(0, 999), st.integers(1, 3000), st.sampled_from([0, 1, 2, 9]), st.sampled_from([0, 0.2]))
def test_the_kernels_agree_with_plain_numpy(seed, rows, digits, gaps):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(rows) < gaps, np.nan, rng.standard_t(2, rows).round(digits))
    bins = Bins.learn(column(values))
    assert bins.edges.tolist() == plain_edges(values)
    expected = np.where(np.isnan(values), 0, np.isnan(values).any() + np.searchsorted(bins.edges, values))
    assert bins.encode(column(values))[0].tolist() == expected.tolist()


@given(st.lists(cells, min_size=1, max_size=60))
def test_few_values_keep_a_code_each_in_their_order(values):
    largest = np.finfo(float).max
    ranks = np.unique(np.nan_to_num(values, nan=-np.inf, posinf=largest), return_inverse=True)[1]
    if -largest not in values:
        assert coded(values).tolist() == ranks.tolist()


def test_a_rare_value_among_few_is_kept_and_many_share_bins_evenly():
    assert coded(np.r_[np.zeros(300_000), 1.0, np.full(9, 2.0)])[-10:].tolist() == [1] + [2] * 9
    counts = np.bincount(coded(np.random.default_rng(0).lognormal(size=25_400)))
    assert counts.tolist() == [100] * 254


@pytest.mark.parametrize("heavy", [-9, 0, 9])
def test_a_common_value_has_its_own_bin_and_leaves_the_rest_to_the_others(heavy):
    codes = coded(np.r_[np.full(45_000, heavy), np.random.default_rng(0).normal(size=5000)])
    assert codes[0] not in codes[45_000:]
    assert len(set(codes)) == 254
    assert np.bincount(codes[45_000:]).max() < 30


def test_row_order_threads_and_layout_change_nothing():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(30_000, 80)).astype(np.float32)
    expected = Bins.learn(ArrayCells(data)).encode(ArrayCells(data))
    bins = Bins.learn(ArrayCells(np.asfortranarray(rng.permutation(data))), threads=3)
    assert np.array_equal(bins.encode(frame_cells(pl.DataFrame(data)), threads=3), expected)
    assert np.array_equal(bins.encode(ArrayCells(data), used=np.array([70, 3, 4])), expected[[70, 3, 4]])


def test_a_missing_number_is_lowest_if_seen_in_training_and_else_the_median():
    assert coded([5.0, None, 1.0], [None, -100.0, 5.0]).tolist() == [0, 1, 2]
    assert coded([1, 2, 3, 4, 50], [None, 3]).tolist() == [2, 2]


def test_rare_new_and_missing_categories():
    new = ["a", "b", "once", "new", None]
    assert coded(["b"] * 3 + ["a"] * 2, new).tolist() == [1, 0, 0, 0, 0]
    assert coded(["b"] * 3 + ["a"] * 2 + [None], new).tolist() == [1, 0, 2, 2, 2]
    assert coded(["b"] * 3 + ["a"] * 2 + ["once", "single"], new).tolist() == [1, 0, 2, 2, 0]
    assert coded(["b"] * 3 + ["a"] * 2 + ["once", None], new).tolist() == [1, 0, 2, 2, 3]
    many = coded([None, *(f"{i:03}" for i in range(400))] * 2)
    assert (many[0], many[253], many[254], many[400]) == (254, 252, 253, 253)


def test_every_kind_of_frame_gives_the_same_codes():
    days = [datetime.date(2020, 1, day) for day in (3, 1, 2, 2)]
    data = {"n": [2, None, 1, 1], "b": [True, False, True, True], "t": ["x", "y", "y", "x"], "d": days}
    frames = [
        pa.table(data),
        pl.DataFrame(data),
        pl.DataFrame(data).with_columns(pl.col("t").cast(pl.Categorical)),
        pd.DataFrame(data, index=list("abcd")),
        pd.DataFrame(data).astype({"t": "category", "n": "Int64", "d": "datetime64[ns]"}),
    ]
    bins = Bins.learn(frame_cells(frames[0]))
    for frame in frames:
        assert bins.encode(frame_cells(frame)).tolist() == [
            [2, 0, 1, 1],
            [1, 0, 1, 1],
            [0, 1, 1, 0],
            [2, 0, 1, 1],
        ]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"x": [1, "a"]}), "'x' mixes kinds"),
        (pa.table({"x": [[1], [2]]}), "neither numbers nor text"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "Several columns are named 'x'"),
    ],
)
def test_frames_that_cannot_be_used(frame, message):
    with pytest.raises(InputError, match=message):
        frame_cells(frame)


def test_stored_bins_come_back_and_damage_is_noticed():
    table = ArrowCells(pa.table({"n": [1.0, np.inf, None, 4.0], "t": ["x", "x", "y", None]}))
    bins = Bins.learn(table)
    meta, arrays = bins.stored()
    meta = json.loads(json.dumps(meta))
    assert np.array_equal(Bins.from_stored(meta, arrays).encode(table), bins.encode(table))
    for damage in ({"starts": np.array([0, 9, 2])}, {"edges": np.zeros(1)}, {"lowest": np.zeros(2)}):
        with pytest.raises(ValueError, match=r"disagree|wrong kind"):
            Bins.from_stored(meta, arrays | damage)


@pytest.mark.parametrize("text", ["I 2 N C L", "i n n c l", " I 2N  C,L "])
def test_a_descriptor_gives_a_letter_to_each_column(text):
    assert parse_descriptor(text, 5, "t.csv") == "INNCL"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4 X L", "unknown token, 'X', at place 2"),
        ("0 C 4 N L", "impossible count, 0"),
        ("-4 N L", "impossible count, -4"),
        ("9" * 5000 + " N L", "impossible count"),
        ("2 2 N L", "two counts in a row"),
        ("4 N L 3", "ends with the count 3"),
        ("5 N", "0 labels"),
        ("3 N 2 L", "2 labels"),
        ("999999999 N L", "describes 1,000,000,000 columns, but the first line has 5"),
    ],
    ids=lambda text: text[:12],
)
def test_a_wrong_descriptor_is_explained(text, cause):
    with pytest.raises(InputError, match=f"t.csv: the descriptor .*{cause}"):
        parse_descriptor(text, 5, "t.csv")
