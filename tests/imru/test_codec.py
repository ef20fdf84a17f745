from collections import namedtuple

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from weald.imru._codec import PlainCodec

CODEC = PlainCodec()
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def copied(value):
    return CODEC.decode(CODEC.encode(value))


@given(PLAIN)
def test_plain_values_keep_their_types(value):
    assert repr(copied(value)) == repr(value)


@given(npst.arrays(npst.scalar_dtypes(), npst.array_shapes(min_dims=0, min_side=0)), st.booleans())
def test_arrays_come_back_aligned_writable_and_equal(array, transposed):
    array = array.T if transposed else array
    _, back = copied([b"odd", array])
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.aligned and back.flags.writeable
    assert np.isfortran(back) == np.isfortran(array)


@pytest.mark.parametrize(
    "value",
    [
        np.arange(9)[::2],
        np.arange(9)[::-1],
        np.broadcast_to(np.arange(3), (2, 3)),
        np.broadcast_to(np.int8(1), 4),
        np.array(["007", "é"]),
        np.array([(1, [2.5, 3])], [("a", "u1"), ("b", "f4", 2)]),
        np.float32(0.1),
        np.float64(0.1),
        np.bool_(True),
        np.str_(""),
        ["bytes", 3],
        "\ud800",
    ],
    ids=repr,
)
def test_awkward_values(value):
    assert repr(copied(value)) == repr(value)


def test_tables():
    table = pa.table({"id": ["a", None, "c"], "kind": pa.array(["x", "y", "x"]).dictionary_encode()})
    for each in (table, table.slice(1), table.slice(0, 0)):
        assert copied({"rows": each})["rows"].equals(each)


@pytest.mark.parametrize(
    "value",
    [
        {1: 2},
        {3},
        np.array([None]),
        np.ma.masked_array([1], [True]),
        namedtuple("Pair", "a b")(1, 2),
        object(),
    ],
)
def test_what_would_come_back_changed_is_refused(value):
    with pytest.raises(TypeError, match="input_codec or an output_codec"):
        CODEC.encode([value])


def test_a_cut_message_is_refused():
    data = CODEC.encode([np.arange(3), b"abc"])
    for size in range(len(data)):
        with pytest.raises(ValueError):
            CODEC.decode(data[:size])
