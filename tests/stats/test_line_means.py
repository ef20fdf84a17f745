import numpy as np
import pytest

from weald._stats.line_means import line_means


@pytest.mark.parametrize("seed", range(3))
def test_means_are_those_of_least_squares_in_an_unbalanced_trial(seed):
    rng = np.random.default_rng(seed)
    lines, years, sites = np.arange(600) % 100, rng.integers(4, size=600), rng.integers(3, size=600)
    values = rng.normal(0, 2, 100)[lines] + 10 * years - 5 * sites + rng.normal(size=600)
    design = np.hstack([np.eye(x.max() + 1)[x] for x in (lines, years, sites)])
    solution = np.linalg.lstsq(design, values)[0]
    found = line_means(values, lines, [years, sites])
    assert found.means == pytest.approx(solution[:100] + np.mean(design[:, 100:] @ solution[100:]), abs=1e-4)
    assert found.error_variance == pytest.approx(np.sum((values - design @ solution) ** 2) / (600 - 105))
    assert (found.heritability(np.arange(100)), found.parts) == (pytest.approx(4 / (4 + 1 / 6), abs=0.03), 1)


def test_trials_that_share_no_line_are_centred_and_counted():
    found = line_means(np.array([1.0, 3, 11, 13]), np.arange(4), [np.array([0, 0, 1, 1])])
    assert found.means == pytest.approx([6, 8, 6, 8], abs=1e-4)
    assert (found.parts, found.heritability(np.arange(4)), found.precisions().tolist()) == (2, None, [1] * 4)


def test_more_records_weigh_more_but_less_than_in_proportion():
    lines = np.repeat(np.arange(60), [1, 4, 40] * 20)
    rng = np.random.default_rng(1)
    one, four, forty = line_means(
        rng.normal(size=60)[lines] + rng.normal(size=len(lines)), lines, []
    ).precisions()[:3]
    assert one < four < forty < 10 * one
