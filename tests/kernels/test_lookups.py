"""On small whole numbers, whose sums are exact in any order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald._genotypes.packing import pack
from weald._kernels.lookups import sums_by_code, sums_by_sample

shapes = st.integers(1, 70), st.integers(1, 90) | st.sampled_from([6144, 6145, 12_301]), st.integers(1, 35)


@given(*shapes, st.integers(0, 99))
def test_sums_by_code_are_those_of_the_samples_with_each_code(variants, samples, columns, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(4, size=(variants, samples), dtype=np.uint8)
    vectors = rng.integers(-5, 6, (samples, columns)).astype(np.float32)
    weights, marks = rng.integers(3, size=samples).astype(np.float32), codes[:, None] == np.arange(4)[:, None]
    assert (sums_by_code(pack(codes), vectors) == marks @ vectors).all()
    assert (sums_by_code(pack(codes), vectors, weights) == marks * weights @ vectors).all()


@given(*shapes, st.integers(0, 99))
def test_sums_by_sample_take_the_term_of_each_call(variants, samples, columns, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(4, size=(variants, samples), dtype=np.uint8)
    terms = rng.integers(-5, 6, (variants, 4, columns)).astype(np.float32)
    expected = sum(own[row] for own, row in zip(terms, codes, strict=True))
    assert (sums_by_sample(pack(codes), terms, samples) == expected).all()


def test_rounding_does_not_pile_up_over_many_samples():
    sums = sums_by_code(np.zeros((1, 125_000), np.uint8), np.full((500_000, 1), 0.1, np.float32))
    assert sums[0, 0, 0] == pytest.approx(50_000, rel=1e-4)


def test_shapes_that_do_not_fit_the_calls_are_refused():
    calls = np.zeros((1, 2), np.uint8)
    with pytest.raises(ValueError, match="do not fit"):
        sums_by_code(calls, np.ones((9, 1), np.float32))
    with pytest.raises(ValueError, match="do not fit"):
        sums_by_sample(calls, np.ones((2, 4, 1), np.float32), 8)
