import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald._stats.survival import Baseline, FollowUp


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.integers(0, 4)), min_size=1, max_size=40))
def test_concordance_agrees_with_a_count_of_all_pairs(rows):
    pairs = [
        (risk > other) + (risk == other) / 2
        for time, event, risk in rows
        for later, happened, other in rows
        if event and (later > time or (later == time and not happened))
    ]
    times, events, risks = map(np.array, zip(*rows, strict=True))
    found = FollowUp(times, events).concordance(risks.astype(float))
    assert found == (pytest.approx(np.mean(pairs)) if pairs else None)


def test_scores_and_the_curve_of_a_case_worked_by_hand():
    follow_up = FollowUp(np.array([2.0, 1, 2, 3]), np.array([True, True, False, False]))
    assert follow_up.scores() == pytest.approx(2 * np.array([1 - 7 / 12, 1 - 1 / 4, -7 / 12, -7 / 12]))
    assert follow_up.kaplan_meier()[1] == pytest.approx([3 / 4, 1 / 2, 1 / 2])


def test_the_baseline_recovers_an_exponential_models_survival():
    rng = np.random.default_rng(1)
    risk = rng.normal(size=5000)
    times, ends = rng.exponential(np.exp(-0.7 * risk)), rng.uniform(0, 3, 5000)
    baseline = Baseline.of(FollowUp(np.minimum(times, ends), times < ends), risk)
    scores, when = np.array([-1.0, 0, 1]), np.array([0, 0.5, 2])
    assert baseline.survival(scores, when) == pytest.approx(
        np.exp(-np.outer(np.exp(0.7 * scores), when)), abs=0.03
    )
