import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald._genotypes.packing import pack
from weald._kernels.expanding import expand, there_and_back


@given(st.integers(1, 90), st.integers(0, 5), st.booleans(), st.integers(0, 99))
def test_each_call_becomes_its_table_entry_times_its_weight(samples, skipped, is_packed, seed):
    rng, start, width = np.random.default_rng(seed), 4 * skipped, 4 if is_packed else 256
    codes = rng.integers(width, size=(3, start + samples)).astype(np.uint8)
    tables, weights = rng.normal(size=(3, width)).astype(np.float32), rng.random(samples, np.float32)
    found = expand(pack(codes) if is_packed else codes, tables, weights, start)
    assert (found == np.take_along_axis(tables, codes[:, start:], axis=1) * weights).all()


def test_samples_past_the_calls_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        expand(np.zeros((1, 2), np.uint8), np.zeros((1, 4), np.float32), np.ones(9, np.float32))


@pytest.mark.parametrize(("variants", "samples"), [(1, 3), (4, 16), (11, 75)])
def test_there_and_back_is_two_products(variants, samples):
    """On small whole numbers, whose sums are exact in any order."""
    rng = np.random.default_rng(1)
    codes, tables = (
        rng.integers(4, size=(variants, samples), dtype=np.uint8),
        rng.integers(-3, 4, (variants, 4)),
    )
    vectors, cells = rng.integers(-5, 6, (3, samples)), np.take_along_axis(tables, codes, axis=1)
    found = there_and_back(pack(codes), tables.astype(np.float32), vectors.astype(np.float32))
    assert (found == vectors @ cells.T @ cells).all()
