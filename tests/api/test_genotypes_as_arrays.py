"""Genotypes where NumPy, pandas and scikit-learn expect an array."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.inspection import partial_dependence
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from studies import CAUSAL

import weald


@pytest.fixture(scope="module")
def genotypes(small):
    return weald.read_genotypes(small.bed)[:, 50:150]


@pytest.fixture(scope="module")
def forest(genotypes, small):
    return weald.ForestRegressor(20, max_features=30, importance="impurity").fit(
        genotypes, small.columns["height"]
    )


def test_arrays_and_frames(genotypes, small):
    expected = np.where(small.codes == 255, np.nan, small.codes)[50:150].T
    np.testing.assert_array_equal(np.asarray(genotypes), expected)
    assert np.asarray(genotypes, float).dtype == float
    frame = genotypes.to_pandas()
    assert (frame.loc["S7", "v100"], frame.shape) == (small.codes[100, 7], (240, 100))


def test_selecting_by_name(genotypes, small):
    frame = genotypes.to_pandas()
    for chosen in (
        genotypes.select(samples=["S9", "S2"], variants="v100"),
        genotypes[frame.index[[9, 2]], ["v100"]],
    ):
        assert (chosen.samples.ids, np.asarray(chosen)[:, 0].tolist()) == (
            ["S9", "S2"],
            [*small.codes[100, [9, 2]]],
        )
    with pytest.raises(weald.InputError, match="There is no variant 'v0'"):
        genotypes.select(variants=["v100", "v0"])


def test_a_pipeline_with_steps_before_the_forest(genotypes, small):
    pipeline = make_pipeline(SimpleImputer(), VarianceThreshold(), weald.ForestRegressor(20))
    assert cross_val_score(pipeline, genotypes, np.array(small.columns["height"]), cv=2).min() > 0.15


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_select_from_model(genotypes, forest, small):
    selector = SelectFromModel(forest, max_features=1).fit(genotypes, small.columns["height"])
    assert selector.transform(genotypes)[:, 0].tolist() == small.codes[CAUSAL[0]].tolist()
    assert selector.get_feature_names_out().tolist() == ["v100"]


def test_partial_dependence_rises_with_the_causal_variant(genotypes, forest):
    found = partial_dependence(forest, genotypes, [CAUSAL[0] - 50])
    assert found["grid_values"][0].tolist() == [0, 1, 2]
    assert (np.diff(found["average"][0]) > 0.5).all()


def test_counts_predict_as_their_genotypes_do(genotypes, forest):
    expected, frame = forest.predict(genotypes).tolist(), genotypes.to_pandas()
    assert forest.predict(np.asarray(genotypes)).tolist() == forest.predict(frame).tolist() == expected
    for wrong, message in ((frame.iloc[:, ::-1], "order of training"), (frame - 1, "counts from 0 to 2")):
        with pytest.raises(weald.InputError, match=message):
            forest.predict(wrong)
