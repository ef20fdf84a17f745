import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from weald._stats.significance import FEWEST_NULLS, corrected, q_values, significance


def null_importance(maf, rng):
    """Variants and then copies: heavy-tailed, and wider for common variants."""
    return (rng.lognormal(size=(2, len(maf))) * maf).ravel()


def test_p_is_calibrated_in_each_band_of_frequency():
    rng = np.random.default_rng(0)
    maf = rng.uniform(0.01, 0.5, 20_000)
    p = np.array([significance(null_importance(maf, rng), maf).p for _ in range(20)])
    for band in (maf < 0.1, (maf > 0.2) & (maf < 0.3), maf > 0.4):
        assert 0.04 < (p[:, band] < 0.05).mean() < 0.06
        assert 0.0002 < (p[:, band] < 0.001).mean() < 0.0015


def test_a_lone_strong_variant_reaches_a_small_q():
    rng = np.random.default_rng(1)
    maf = rng.uniform(0.01, 0.5, 20_000)
    importance = null_importance(maf, rng)
    importance[7] = 300 * importance.max()
    q = significance(importance, maf).q
    assert q[7] < 1e-3 and np.count_nonzero(q < 0.05) == 1


@given(st.integers(0, 99), st.floats(0, 0.8), st.sampled_from([1, 4, 2000]), st.booleans())
def test_p_is_a_probability_above_zero_that_falls_as_importance_rises(seed, unused, frequencies, tied):
    rng = np.random.default_rng(seed)
    maf = rng.choice(np.linspace(0.01, 0.5, frequencies), 4000)
    importance = null_importance(maf, rng) * (rng.random(8000) > unused)
    importance = np.sign(importance) if tied and unused > 0.2 else importance
    importance[0] = 1e300
    p = significance(importance, maf).p
    assert ((p > 0) & (p <= 1)).all()
    alike = maf == maf[0]
    assert (np.diff(p[alike][np.argsort(corrected(importance)[alike])]) <= 0).all()


def test_too_few_null_variants_give_a_reason():
    found = significance(np.r_[np.zeros(150), np.ones(150)], np.full(150, 0.3))
    assert found.p is None and found.q is None
    assert f"has 150 where {FEWEST_NULLS} are needed" in found.reason


@given(st.lists(st.floats(1e-300, 1), min_size=1, max_size=30))
def test_q_equals_scipys(p):
    np.testing.assert_allclose(q_values(np.array(p)), false_discovery_control(p))
