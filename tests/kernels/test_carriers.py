"""The kernels on lists of carriers, beside dense matrices. Whole numbers make both exact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from weald import Genotypes
from weald._linalg.carriers import Carriers
from weald._rare.tails import _SCORES, _drawn
from weald._stats.joining import cauchy_p, chi_squares_tail


def dense(columns):
    return columns.times(np.eye(columns.samples))


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 40), st.sampled_from([0, 100]))
def test_reading_gives_the_counts_with_means_for_missing_calls(seed, samples, scale):
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 1, 2, np.nan], (6, samples), p=[0.6, 0.2, 0.1, 0.1])
    genotypes = Genotypes.from_codes(np.nan_to_num(counts * max(scale, 1), nan=255).astype(int), scale=scale)
    chosen, counts_ref = rng.integers(0, 6, 8), rng.random(8) < 0.3
    expected = np.where(counts_ref[:, None], 2 - counts[chosen], counts[chosen])
    means = np.nansum(expected, axis=1) / np.maximum((expected == expected).sum(axis=1), 1)
    assert (
        dense(Carriers.read(genotypes, chosen, counts_ref))
        == np.where(expected == expected, expected, means[:, None])
    ).all()


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 40))
def test_the_kernels_equal_their_dense_twins(seed, samples):
    rng = np.random.default_rng(seed)
    x, vectors = rng.choice(3, (9, samples), p=[0.7, 0.2, 0.1]), rng.integers(-5, 6, (samples, 3)) * 1.0
    columns, x = Carriers.read(Genotypes.from_codes(x), np.arange(9), np.zeros(9, bool)).between(2, 9), x[2:]
    assert (columns.times(vectors) == x @ vectors).all()
    assert (columns.gram(vectors[:, 0].copy()) == x * vectors[:, 0] @ x.T).all()
    assert (
        columns.power_sums(vectors) == np.array([x**k @ vectors for k in (1, 2, 3, 4)]).transpose(2, 0, 1)
    ).all()
    assert (
        columns.times_bytes(vectors[:, 0].copy(), vectors.astype(np.int8)) == x * vectors[:, 0] @ vectors
    ).all()
    highest = np.maximum((squares := x**2 * np.abs(vectors[:, 0])).max(axis=1), 1e-30)
    assert (columns.peaks(np.abs(vectors[:, 0])) == [highest, (squares**4).sum(axis=1) / highest**4]).all()
    some, weights = rng.permutation(7)[:4], rng.integers(1, 4, 4) * 1.0
    mixed = columns.mixed([(some, weights), (some[:0], None), (some, None)])
    expected = np.vstack([x, weights @ x[some], 0 * x[0], x[some].max(axis=0)])
    assert (dense(Carriers.joined([columns, mixed])) == expected).all()


@pytest.mark.parametrize("count", [1, 2, 7, 60, 600])
def test_equal_weights_give_a_chi_squared(count):
    for p in (0.99999, 0.9, 0.5, 0.05, 1e-6, 1e-200):
        assert chi_squares_tail(np.full(count, 3.0), 3 * stats.chi2.isf(p, count)) == pytest.approx(
            p, rel=1e-3, abs=0
        )


@pytest.mark.parametrize("value", [0.5, 4, 30])
def test_unequal_weights_give_the_integral(value):
    def given_second(x):
        return stats.chi2.pdf(x, 5) * stats.chi2.sf(value - 0.3 * x, 1)

    expected = integrate.quad(given_second, 0, 400, points=[value / 0.3], epsabs=0)[0]
    assert chi_squares_tail(np.array([1, *[0.3] * 5]), value) == pytest.approx(expected, rel=1e-3)


def test_cauchys_combination():
    assert cauchy_p(np.array([0.2, 0.2, np.nan])) == pytest.approx(0.2)
    assert cauchy_p(np.array([1e-40, 1, 0.5, 0.5])) == pytest.approx(4e-40, rel=1e-6, abs=0)
    assert cauchy_p(np.array([1e-5, 1.0])) == pytest.approx(2e-5, rel=0.01)


@pytest.mark.parametrize("size", [1, 4, 40])
def test_the_tail_of_a_few_skewed_residuals_is_that_of_drawing_them(size):
    rng = np.random.default_rng(0)
    values = stats.zscore(rng.lognormal(size=1000))
    sums = values[rng.permuted(np.tile(np.arange(1000), (2000, 1)), axis=1)].reshape(-1, size).sum(axis=1)
    normal = np.interp(np.abs(sums) / sums.std(), _SCORES, _drawn(values[np.argsort(-np.abs(values))], size))
    for level in (0.3, 0.05, 0.005):
        assert np.mean(2 * stats.norm.sf(normal) <= level) == pytest.approx(level, rel=0.25)
