"""The kernels against their plain twin."""

import numpy as np
import pytest
from forest_cases import calls, grown, target
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_forest import Twin, filled, walk

from weald._forest.predicting import predict
from weald._forest.spec import Columns, Features, ForestSpec, PackedCalls, Settings, Target


def assert_same(features, codes, categorical, spec):
    real = grown(features, spec)
    plain, out_of_bag = Twin(codes, features, categorical, spec).grow()
    assert real.forest.feature.tolist() == plain.feature.tolist()
    assert real.forest.digest() == plain.digest()
    classes = spec.target.classes

    def summary(values):
        if not len(values):
            return [np.nan] * (classes or 1)
        return (
            np.bincount(np.int64(values), minlength=classes) / len(values) if classes else [np.mean(values)]
        )

    scale = np.abs(spec.target.values).max()
    np.testing.assert_allclose(real.out_of_bag(), [summary(v) for v in out_of_bag], atol=1e-10 * scale)
    if not spec.copies:
        predicted = predict(real.forest, codes[real.forest.used()], classes, threads=2)
        np.testing.assert_allclose(predicted, [summary(v) for v in walk(plain, codes).T], atol=1e-14 * scale)
        if codes.max() <= 2:
            packed = PackedCalls.of(codes).packed[real.forest.used()]
            assert (predict(real.forest, packed, classes, 3, codes.shape[1]) == predicted).all()


@settings(max_examples=60)
@given(st.integers(0, 2**32 - 1))
def test_any_small_problem(seed):
    rng = np.random.default_rng(seed)
    samples, variants = rng.choice([2, 9, 31, 64, 70]), rng.choice([0, 1, 7, 256, 257, 600])
    raw = calls(rng, variants, samples, missing=rng.choice([0, 0.1, 0.95]))
    columns = rng.choice([0, 0, 1, 6]) if variants else 4
    binned = rng.integers(0, rng.choice([2, 5, 256], (columns, 1)), (columns, samples)).astype(np.uint8)
    categorical = rng.random(columns) < 0.5
    codes = np.vstack([filled(raw, 3, seed), binned])
    first = int(rng.choice([0, 99]))
    spec = ForestSpec(
        target(rng, codes, int(rng.choice([0, 2, 2, 3, 6]))),
        Settings(
            trees=first + 2,
            mtry=int(rng.integers(1, min(len(codes), 300) + 1)),
            max_depth=int(rng.choice([0, 3])),
            min_node_size=int(rng.choice([1, 5])),
            criterion=str(rng.choice(["gini", "gini", "entropy"])),
            seed=seed,
        ),
        copies=bool(rng.random() < 0.3),
        stream=int(rng.integers(3)),
        first_tree=first,
    )
    features = Features(
        PackedCalls.of(raw) if variants else None, Columns(binned, categorical) if columns else None
    )
    assert_same(features, codes, categorical, spec)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("samples", [255, 256, 1500, 66_000])
def test_nodes_too_large_for_byte_counts_or_short_entries(samples, classes):
    rng = np.random.default_rng(samples)
    codes = calls(rng, 12, samples)
    codes[5] = 2
    spec = ForestSpec(target(rng, codes, classes), Settings(trees=1, mtry=8, max_depth=2))
    assert_same(Features(PackedCalls.of(codes)), codes, [], spec)


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("samples", [24, 70, 200, 480, 900])
def test_blocks_that_tie_are_never_ruled_out_early(samples, classes):
    rng = np.random.default_rng(samples + classes)
    codes = calls(rng, 40, samples)[rng.integers(0, 40, 1100)]
    spec = ForestSpec(target(rng, codes, classes), Settings(trees=1, mtry=1000, max_depth=3))
    assert_same(Features(PackedCalls.of(codes)), codes, [], spec)


def test_several_stripes():
    rng = np.random.default_rng(0)
    codes = calls(rng, 13_000, 12)
    spec = ForestSpec(target(rng, codes, 2), Settings(trees=2, mtry=1300, max_depth=2))
    assert_same(Features(PackedCalls.of(codes)), codes, [], spec)


def test_a_far_outlier_and_a_large_offset():
    rng = np.random.default_rng(1)
    codes = calls(rng, 20, 300)
    values = 1e9 + target(rng, codes, 0).values
    values[::100] = -1e15
    spec = ForestSpec(Target(values), Settings(trees=2, mtry=5, min_node_size=20))
    assert_same(Features(PackedCalls.of(codes)), codes, [], spec)


def test_variants_of_a_byte_a_call_with_every_threshold():
    rng = np.random.default_rng(2)
    raw = rng.choice(np.array([0, 1, 2, 3, 4, 255], np.uint8), (30, 50))
    codes = filled(raw, 255, seed=1)
    spec = ForestSpec(target(rng, codes, 2), Settings(trees=3, mtry=6))
    features = Features(PackedCalls(raw, (50, 30), scale=1, ploidy=4), every_threshold=True)
    assert_same(features, codes, [False] * 30, spec)


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_dosages_and_polyploid_calls(seed):
    rng = np.random.default_rng(seed)
    scale, ploidy = [(1, 3), (1, 4), (1, 6), (1, 12), (100, 2), (50, 4)][rng.integers(6)]
    samples, variants = rng.choice([2, 30, 61]), rng.choice([1, 64, 86, 200])
    raw = rng.binomial(scale * ploidy, rng.random((variants, samples)) * rng.random((variants, 1)) ** 2)
    raw[rng.random(raw.shape) < rng.choice([0, 0.1, 0.9])] = 255
    codes = filled(raw := raw.astype(np.uint8), 255, seed)
    spec = ForestSpec(
        target(rng, codes, int(rng.choice([0, 2, 3]))),
        Settings(trees=2, mtry=int(rng.integers(1, min(variants, 100) + 1)), max_depth=3, seed=seed),
        copies=bool(rng.random() < 0.3),
    )
    assert_same(Features(PackedCalls(raw, (samples, variants), scale, ploidy=ploidy)), codes, [], spec)


@pytest.mark.parametrize("samples", [240, 3000])
def test_a_node_whose_sums_leave_a_byte(samples):
    rng = np.random.default_rng(3)
    codes = calls(rng, 600, samples)
    codes[7] = np.arange(samples) % 2
    spec = ForestSpec(Target(codes[7] + 0.01 * rng.random(samples)), Settings(trees=1, mtry=600, max_depth=2))
    assert_same(Features(PackedCalls.of(codes)), codes, [], spec)
