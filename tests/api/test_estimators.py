import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import weald
from weald import ForestClassifier, ForestRegressor, InputError
from weald._forest.spec import PackedCalls
from weald._frames.in_memory import ArrayCells
from weald._genotypes.cohort import Genotypes
from weald._tables.bins import BinnedTable

EXCEPTED = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is a chance of being drawn, so it equals repeating a row only on average. "
        "scikit-learn excepts its own forests too."
    )
}


@parametrize_with_checks(
    [ForestClassifier(10), ForestRegressor(10)], expected_failed_checks=lambda _: EXCEPTED
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check is skipped
    check(estimator)


@pytest.fixture(scope="module")
def mixed():
    """The label needs a number, a set of categories and the gaps in a third column."""
    rng = np.random.default_rng(0)
    dose, soil, gap = rng.normal(size=900), rng.integers(12, size=900), rng.random(900) < 0.2
    table = pd.DataFrame(
        {
            "dose": dose,
            "soil": [f"soil {k}" for k in soil],
            "rain": np.where(gap, np.nan, rng.normal(size=900)),
            "noise": rng.normal(size=900),
        }
    )
    return table, np.where(gap | ((dose > 0) == (soil % 3 == 0)), "good", "poor")


@pytest.fixture(scope="module")
def calls():
    codes = np.random.default_rng(1).binomial(2, 0.4, (150, 300)).astype(np.uint8)
    return codes, (codes[7] + codes[90] > 1).astype(int)


def test_numbers_categories_and_gaps_are_all_learned(mixed):
    table, label = mixed
    forest = ForestClassifier(60).fit(table[:700], label[:700])
    assert forest.score(table[700:], label[700:]) > 0.93
    assert forest.oob_score_ > 0.93
    assert forest.feature_names_in_[forest.feature_importances_.argmin()] == "noise"
    assert np.allclose(forest.predict_proba(table).sum(axis=1), 1)


def test_every_container_and_thread_count_gives_the_forest_of_the_command(mixed, tmp_path):
    table, label = mixed
    table.assign(crop=label).to_csv(tmp_path / "t.csv", index=False)
    forms = [table, pl.from_pandas(table), pa.table(table), table.astype({"soil": "category"})]
    forests = [ForestClassifier(8, n_jobs=i + 1).fit(form, pl.Series(label)) for i, form in enumerate(forms)]
    digests = {forest.forest_digest_ for forest in forests}
    for source in (tmp_path / "t.csv", table.assign(crop=label), weald.read_frame(tmp_path / "t.csv")):
        digests.add(weald.fit(source, label="crop", trees=8).summary["forest_digest"])
    assert len(digests) == 1
    copy = pickle.loads(pickle.dumps(forests[0]))
    for form in forms:
        assert np.array_equal(copy.predict_proba(form), forests[0].predict_proba(table))


def test_one_split_can_take_any_set_of_categories():
    soil = np.arange(600) % 20
    label = np.isin(soil, [1, 4, 5, 11, 12, 17, 19])
    table = pa.table({"soil": soil.astype(str)})
    assert ForestClassifier(3, max_depth=1).fit(table, label).score(table, label) == 1


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_category_of_many_values_is_not_favoured(classes):
    """Without a correction, 100 categories of noise would take every root from a weak true signal."""
    rng, wins, importance = np.random.default_rng(2), np.zeros(3), np.zeros(3)
    for _ in range(8):
        columns = {f"{k}": rng.integers(k, size=1000).astype(str) for k in (2, 8, 100)}
        noise = rng.integers(classes, size=1000) if classes else rng.normal(size=1000)
        signal = np.where(rng.random(1000) < 0.2, columns["2"] == "1", noise)
        forest = (ForestClassifier if classes else ForestRegressor)(20, max_depth=1, max_features=None)
        importance += forest.fit(pa.table(columns), noise).feature_importances_
        wins[forest.fit(pa.table(columns), signal).feature_importances_.argmax()] += 1
    assert importance[2] < 2 * importance[0]
    assert wins[0] >= 7


def test_weights_move_predictions_toward_the_weighted():
    rng = np.random.default_rng(3)
    data, label = rng.normal(size=(600, 3)), rng.random(600) < 0.1

    def share(weights=None, **more):
        forest = ForestClassifier(30, max_depth=2, **more).fit(data, label, weights)
        return forest.predict_proba(data)[:, 1].mean()

    assert share() < 0.1
    assert 0.3 < share(class_weight="balanced") < 0.7
    assert share(class_weight={False: 1, True: 50}) == share(np.where(label, 50, 1)) > 0.8
    assert ForestRegressor(5).fit(data, 100.0 * label, sample_weight=~label).predict(data).max() == 0


def test_it_works_in_a_pipeline_and_a_grid_search(mixed):
    table, _ = mixed
    data, target = table[["dose", "rain", "noise"]], np.sin(3 * table["dose"])
    pipeline = make_pipeline(StandardScaler(), ForestRegressor(15, max_features=None))
    search = GridSearchCV(pipeline, {"forestregressor__max_depth": [1, None]}, cv=3).fit(data, target)
    assert search.best_params_ == {"forestregressor__max_depth": None}
    assert search.best_score_ > 0.95


def test_an_array_of_counts_is_packed_but_keeps_the_rules_for_tables(calls):
    codes, label = calls
    table = BinnedTable.of(ArrayCells(codes.T), 1)
    assert isinstance(table.bins.features(table.codes).genotypes, PackedCalls)
    as_array = ForestClassifier(40).fit(codes.T, label)
    as_genotypes = ForestClassifier(40).fit(Genotypes.from_codes(codes), label)
    assert (as_array.max_features_, as_genotypes.max_features_) == (12, 15)
    assert as_array.feature_importances_.min() >= 0 > as_genotypes.feature_importances_.min()
    for forest in (as_array, as_genotypes):
        assert set(forest.feature_importances_.argsort()[-2:]) == {7, 90}
    assert np.array_equal(as_array.predict_proba(codes.T * 1.2), as_array.predict_proba(codes.T))


def test_genotypes_are_matched_by_variant_and_can_be_cross_validated(calls):
    codes, label = calls
    genotypes = Genotypes.from_codes(codes)
    forest = pickle.loads(pickle.dumps(ForestClassifier(30, max_features=0.5).fit(genotypes, label)))
    turned = genotypes.select(variants=np.arange(150)[::-1])
    assert np.array_equal(forest.predict_proba(turned), forest.predict_proba(genotypes))
    assert cross_val_score(forest, genotypes, label, cv=3).min() > 0.9


def test_rows_whose_index_has_the_samples_in_another_order_are_refused(calls):
    genotypes = Genotypes.from_codes(calls[0])
    ordered = pd.DataFrame({"y": calls[1], "rain": np.arange(300)}, list(genotypes.samples.ids))
    ForestClassifier(2).fit((genotypes, ordered[["rain"]]), ordered["y"])
    with pytest.raises(InputError, match=r"^y: row 1 is"):
        ForestClassifier(2).fit(genotypes, ordered["y"][::-1])
    with pytest.raises(InputError, match=r"^The columns: row 1 is"):
        ForestClassifier(2).fit((genotypes, ordered[["rain"]][::-1]), ordered["y"])


def test_one_forest_mixes_genotypes_and_columns(calls):
    codes, _ = calls
    rng = np.random.default_rng(4)
    columns = pd.DataFrame({"field": rng.choice(list("abc"), 300), "rain": rng.normal(size=300)})
    target = codes[7] + 2.0 * (columns["field"] == "b") + columns["rain"]
    genotypes = Genotypes.from_codes(codes)
    forest = ForestRegressor(40, max_features=0.5).fit((genotypes[:250], columns[:250]), target[:250])
    assert set(forest.feature_names_in_[forest.feature_importances_.argsort()[-3:]]) == {
        "v7",
        "field",
        "rain",
    }
    assert forest.score((genotypes[250:], columns[250:]), target[250:]) > 0.8
    with pytest.raises(InputError, match="fitted on genotypes and columns, but X holds genotypes"):
        forest.predict(genotypes)
    with pytest.raises(InputError, match="300 samples and the columns 250 rows"):
        forest.predict((genotypes, columns[:250]))


def test_mistakes_are_named_in_the_estimators_own_terms(mixed):
    table, label = mixed
    with pytest.raises(InputError, match=r"^max_features 9 is more than the 4 features"):
        ForestClassifier(max_features=9).fit(table, label)
    with pytest.raises(InputError, match=r"^n_estimators is a whole number"):
        ForestClassifier(0).fit(table, label)
    forest = ForestClassifier(2).fit(table, label)
    with pytest.raises(InputError, match="same order"):
        forest.predict(table[table.columns[::-1]])
    with pytest.raises(InputError, match="'dose' held numbers in training"):
        forest.predict(table.assign(dose="high"))
