import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald._genotypes.packing import pack
from weald._kernels.expanding import expand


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
