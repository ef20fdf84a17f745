"""That the trees are the ones a random forest should grow, by measures that owe nothing to the twin."""

import numpy as np
import pytest
from forest_cases import calls, grown, target
from scipy.stats import chisquare, entropy

from weald._forest.grow.bags import LEFT_OUT, bags, tree_keys
from weald._forest.permuting import permutation_importance
from weald._forest.spec import Columns, Features, ForestSpec, PackedCalls, Placement, Settings, Target
from weald._forest.split.scoring import entropy_terms
from weald._forest.trees import Forest
from weald.imru import SequentialEngine


def roots(forest):
    return np.cumsum(forest.sizes) - forest.sizes


@pytest.mark.parametrize(("classes", "criterion"), [(0, "gini"), (2, "gini"), (4, "gini"), (3, "entropy")])
def test_the_root_takes_the_largest_fall_in_impurity(classes, criterion):
    rng = np.random.default_rng(classes)
    codes = calls(rng, 300, 400)
    spec = ForestSpec(target(rng, codes, classes), Settings(4, mtry=300, max_depth=1, criterion=criterion))
    forest, y = grown(Features(PackedCalls.of(codes)), spec).forest, spec.target.values

    def impurity(weights):
        if not weights.any():
            return 0
        if not classes:
            return weights @ (y - np.average(y, weights=weights)) ** 2
        shares = np.bincount(y, weights) / weights.sum()
        return weights.sum() * (entropy(shares, base=2) if criterion == "entropy" else 1 - shares @ shares)

    for root, bag in zip(roots(forest), bags(spec.target, tree_keys(spec, 0, 4)), strict=True):
        falls = [
            [impurity(bag) - impurity(bag * (row > c)) - impurity(bag * (row <= c)) for c in (0, 1)]
            for row in codes
        ]
        tolerance = 1e-5
        assert falls[forest.feature[root]][forest.cut[root]] == pytest.approx(np.max(falls), rel=tolerance)
        assert forest.value[root] == pytest.approx(np.max(falls), rel=tolerance)


@pytest.mark.parametrize(
    ("variants", "columns", "mtry"), [(10, 0, 3), (300, 0, 100), (1000, 0, 316), (0, 10, 3), (300, 20, 50)]
)
def test_mtry_means_what_it_says(variants, columns, mtry):
    """One variant and one column tell the classes apart, and nothing else can split."""
    y, count = np.arange(40) % 2, variants + columns
    for telling in {0, count - 1}:
        codes = np.zeros((count, 40), np.uint8)
        codes[telling] = y
        features = Features(
            PackedCalls.of(codes[:variants]) if variants else None,
            Columns(codes[variants:], np.zeros(columns, bool)) if columns else None,
        )
        found = grown(features, ForestSpec(Target(y, 2), Settings(4000, mtry))).forest.sizes > 1
        assert found.mean() == pytest.approx(mtry / count, abs=0.025)


@pytest.mark.parametrize("variants", [8, 1000])
def test_identical_variants_win_equally_often(variants):
    y, codes = np.arange(20) % 2, np.zeros((variants, 20), np.uint8)
    codes[:8] = y
    forest = grown(Features(PackedCalls.of(codes)), ForestSpec(Target(y, 2), Settings(8000, variants))).forest
    wins = np.bincount(forest.feature[roots(forest)])
    assert chisquare(wins).pvalue > 1e-3 if variants == 8 else np.allclose(wins, 1000, rtol=0.2)


def test_missingness_that_marks_the_cases_is_not_learnt():
    rng = np.random.default_rng(0)
    y, codes = np.arange(600) % 2, rng.binomial(2, 0.3, (200, 600)).astype(np.uint8)
    codes[:20][(rng.random((20, 600)) < 0.6) & (y == 1)] = 3
    result = grown(Features(PackedCalls.of(codes)), ForestSpec(Target(y, 2), Settings(200, 50)))
    assert np.mean(result.out_of_bag().argmax(axis=1) != y) > 0.44


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_category_of_many_values_is_not_favoured(classes):
    rng, wins = np.random.default_rng(0), np.zeros(2)
    for seed in range(60):
        codes = np.uint8([rng.integers(0, 2, 500), rng.integers(0, 50, 500)])
        noise = Target(rng.integers(0, classes, 500), classes) if classes else Target(rng.normal(size=500))
        forest = grown(
            Features(None, Columns(codes, np.ones(2, bool))), ForestSpec(noise, Settings(10, 2, 1, seed=seed))
        ).forest
        wins += np.bincount(forest.feature[forest.feature >= 0], minlength=2)
    assert 0.2 < wins[1] / wins.sum() < 0.56


def test_permutation_importance_is_the_rise_in_error():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 2, (5, 1000), np.uint8)
    features, spec = Features(PackedCalls.of(codes)), ForestSpec(Target(3.0 * codes[2]), Settings(50, 5))
    importance = permutation_importance(
        features, spec, grown(features, spec).forest, Placement(SequentialEngine())
    )
    np.testing.assert_allclose(importance, [0, 0, 4.5, 0, 0], rtol=0.05)


def test_bags_by_weight_stratum_and_group():
    y, keys = np.arange(200) < 20, np.arange(300, dtype=np.uint64)
    families, strata = np.arange(200) // 4, y.astype(int)
    weighted = bags(Target(y, 2, weights=np.where(y, 9.0, 1.0) * (np.arange(200) != 50)), keys)
    assert (weighted.sum(axis=1) == 200).all()
    assert not weighted[:, 50].any()
    assert weighted[:, y].sum() / weighted.sum() == pytest.approx(0.5, abs=0.01)
    balanced = bags(Target(y, 2, strata=strata), keys)
    assert {*balanced[:, y].sum(axis=1), *balanced[:, ~y].sum(axis=1)} == {20}
    for extra in (None, strata):
        drawn = bags(Target(y, 2, families=families, strata=extra), keys).reshape(300, 50, 4)
        assert ((drawn == 0).all(axis=2) == (drawn == 0).any(axis=2)).all()
        assert (drawn == LEFT_OUT).any() == (extra is not None)


def test_a_sample_drawn_more_often_than_a_row_can_say():
    codes, weights = np.uint8([np.arange(2000) % 3]), np.where(np.arange(2000) == 0, 2000.0, 1.0)
    spec = ForestSpec(Target(codes[0] * 1.0, weights=weights), Settings(1, 1, min_node_size=2000))
    (bag,) = bags(spec.target, tree_keys(spec, 0, 1))
    assert bag[0] > 900
    assert grown(Features(PackedCalls.of(codes)), spec).forest.value[0] == pytest.approx(
        bag @ codes[0] / 2000
    )


def test_the_curve_is_that_of_the_first_trees():
    rng = np.random.default_rng(0)
    codes = calls(rng, 30, 60)
    features, trait = Features(PackedCalls.of(codes)), target(rng, codes, 0)
    curve = dict(grown(features, ForestSpec(trait, Settings(144, 5))).curve())
    assert max(curve) == 144
    np.testing.assert_array_equal(curve[25], grown(features, ForestSpec(trait, Settings(25, 5))).out_of_bag())


def test_entropy_terms():
    numbers = np.arange(1, 100_000)
    np.testing.assert_allclose(entropy_terms(100_000), [0, *numbers * np.log2(numbers)], rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sizes", [2, 2]),
        ("sizes", [3]),
        ("feature", [-1, 0, -1, -1]),
        ("feature", [5, -1, -1, -1]),
        ("feature", [0, -1, -1, 0]),
        ("cut", [-1, 0, 0, 0]),
        ("value", [1, 2, 0, 0]),
    ],
)
def test_stored_trees_that_cannot_be_walked_are_refused(name, values):
    good = Forest([3, 1], [0, -1, -1, -1], [0, 0, 0, 0], [1, 0, 1, 1], np.empty((0, 32))).arrays()
    assert len(Forest.from_stored(good, 5, 2)) == 2
    with pytest.raises(ValueError, match=r"tree|split|leaf"):
        Forest.from_stored(good | {name: np.array(values, good[name].dtype)}, 5, 2)


def test_noise_and_its_copies_are_equal_beside_a_signal():
    """Were shadows drawn apart, they would meet the causal variants less often, and win more."""
    real = is_copy = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        codes = rng.binomial(2, 0.3, (200, 300)).astype(np.uint8)
        spec = ForestSpec(
            Target(codes[:5].sum(axis=0) + rng.normal(size=300)), Settings(100, 14, 0, 5, seed=seed), True
        )
        importance = grown(Features(PackedCalls.of(codes)), spec).forest.importance(400)
        real, is_copy = real + importance[5:200].sum(), is_copy + importance[205:].sum()
    assert real / is_copy == pytest.approx(1, abs=0.04)


def test_one_huge_family():
    families = np.where(np.arange(3000) < 2990, 0, np.arange(3000) - 2989)
    spec = ForestSpec(Target(np.arange(3000.0), families=families), Settings(200, 1, min_node_size=10**6))
    forest = grown(Features(PackedCalls.of(np.zeros((1, 3000), np.uint8))), spec).forest
    drawn = bags(spec.target, tree_keys(spec, 0, 200))
    np.testing.assert_allclose(forest.value, drawn @ spec.target.values / drawn.sum(axis=1))


def test_copies_stay_among_samples_that_are_alike():
    y = np.arange(200) % 2
    features = Features(PackedCalls.of(np.uint8([y])))
    free, kept = (
        grown(
            features,
            ForestSpec(Target(y, 2, permutation_strata=permutation_strata), Settings(200, 1), copies=True),
        ).forest.importance(2)
        for permutation_strata in (None, y)
    )
    assert free[1] == 0
    assert kept[1] == pytest.approx(kept[0], rel=0.35)
