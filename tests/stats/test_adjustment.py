import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression

from weald._errors import InputError
from weald._stats.adjustment import Adjustment
from weald._stats.covariates import Term, without_redundant
from weald._stats.shuffles import Shuffles, likeness_of_residuals

SAMPLES = 600
RNG = np.random.default_rng(0)
AGE, SITE, SCORES = RNG.normal(50, 9, SAMPLES), RNG.integers(3, size=SAMPLES), RNG.normal(size=(SAMPLES, 2))
COVARIATES = pa.table({"age": AGE, "site": np.array(["a", "b", "c"])[SITE]})
PLAIN = np.column_stack([AGE - 50, SITE == 1, SITE == 2, SCORES])
TRAIT = 0.1 * AGE + (SITE == 1) + SCORES[:, 0] + RNG.logistic(size=SAMPLES)


def trait(classes):
    return np.argsort(np.argsort(TRAIT)) * classes // SAMPLES if classes else TRAIT


def fitted(values, classes, covariates=COVARIATES, scores=SCORES):
    adjustment = Adjustment.fit(values, classes, covariates, scores)
    design = adjustment.design(covariates, scores)
    return adjustment, design, adjustment.baseline(design)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_fit_equals_scikit_learns(classes):
    values = trait(classes)
    adjustment, design, baseline = fitted(values, classes)
    if classes:
        expected = LogisticRegression(C=1e9, tol=1e-9, max_iter=999).fit(PLAIN, values).predict_proba(PLAIN)
    else:
        expected = LinearRegression().fit(PLAIN, values).predict(PLAIN)[:, None]
    np.testing.assert_allclose(baseline, expected, atol=3e-3 if classes else 1e-9)
    residuals = adjustment.residuals(values, baseline)
    assert residuals.shape == (4 if classes == 4 else 1, SAMPLES)
    np.testing.assert_allclose(residuals @ design / SAMPLES, 0, atol=1e-3)
    whole = adjustment.combine(baseline, residuals.T)
    np.testing.assert_allclose(whole, np.eye(classes)[values] if classes else values[:, None], atol=1e-12)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_stored_adjustment_predicts_the_same_for_new_samples(classes):
    adjustment, _, baseline = fitted(trait(classes), classes)
    stored = Adjustment.from_stored(json.loads(json.dumps(adjustment.meta())))
    rows = np.flatnonzero(SITE == 2)[:3]
    new = COVARIATES.take(rows).select(["site", "age"])
    np.testing.assert_allclose(stored.baseline(stored.design(new, SCORES[rows])), baseline[rows])
    assert stored.covariates == ["age", "site"]


@pytest.mark.parametrize(
    "damage", [{"terms": 3}, {"coefficients": [[1.0]]}, {"components": 9}, {"coefficients": [[np.nan]] * 6}]
)
def test_a_damaged_adjustment_is_refused(damage):
    with pytest.raises(ValueError, match="adjustment"):
        Adjustment.from_stored(fitted(TRAIT, 0)[0].meta() | damage)


@given(st.integers(2, 4), st.integers(0, 99))
def test_probabilities_stay_valid(classes, seed):
    rng = np.random.default_rng(seed)
    adjustment = Adjustment([], 0, classes, np.empty(0))
    forests = rng.uniform(-1, 1, (50, adjustment.outputs))
    forests[0] = np.nan
    shares = adjustment.combine(rng.dirichlet(np.ones(classes), 50), forests)
    assert np.isnan(shares[0]).all() and (shares[1:] >= 0).all()
    np.testing.assert_allclose(shares[1:].sum(axis=1), 1)


def test_a_site_without_cases_is_fitted_out():
    values = np.where(SITE == 0, 0, trait(2))
    adjustment, _, baseline = fitted(values, 2)
    assert np.abs(adjustment.residuals(values, baseline)[0, SITE == 0]).mean() < 0.005
    assert np.abs(adjustment.coefficients).max() < 20


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ([None, None, *AGE[2:]], "'extra' is missing or infinite for 2 of 600"),
        ([f"S{i}" for i in range(SAMPLES)], "'extra' is read as a category with 600 levels"),
        (TRAIT, "nothing is left"),
    ],
)
def test_a_bad_covariate_is_named(extra, message):
    with pytest.raises(InputError, match=message):
        fitted(TRAIT, 0, COVARIATES.append_column("extra", pa.array(extra)))


@pytest.mark.parametrize(
    "extra",
    [
        np.full(SAMPLES, 7.0),
        ["x"] * SAMPLES,
        np.round(2020 - AGE, 3),
        np.round(AGE * 12),
        AGE + 5.0 * (SITE == 1),
        np.where(SITE == 2, "new", "old"),
        SCORES[:, 1] * 3,
    ],
)
def test_a_redundant_covariate_changes_nothing_and_the_model_is_stored(extra, caplog):
    caplog.set_level("INFO", "weald")
    table = COVARIATES.append_column("extra", pa.array(extra))
    adjustment, design, baseline = fitted(TRAIT, 0, table)
    assert baseline == pytest.approx(fitted(TRAIT, 0)[2]) and "is dropped" in caplog.text
    stored = Adjustment.from_stored(json.loads(json.dumps(adjustment.meta())))
    assert (stored.design(table, SCORES) == design).all()


@pytest.mark.parametrize(("whole", "digits"), [(1, 6), (1, 3), (1, 2), (100, 0)])
def test_one_of_the_shares_of_a_whole_is_dropped_however_they_were_rounded(whole, digits):
    shares = (whole * np.random.default_rng(1).dirichlet([0.5] * 4, SAMPLES)).round(digits)
    assert without_redundant(pa.table([AGE, *shares.T], list("aqrst"))).column_names == list("aqrs")


def test_powers_are_kept_and_so_are_the_new_levels_of_a_nested_category():
    year = 2000.0 + np.arange(SAMPLES) % 20
    assert without_redundant(pa.table({"a": year, "b": year**2, "c": AGE, "d": AGE**2})).num_columns == 4
    assert without_redundant(pa.table({"intercept": np.ones(SAMPLES)})) is None
    field = [f"{site}{at % 2}" for at, site in enumerate(SITE)]
    _, design, baseline = fitted(TRAIT, 0, COVARIATES.append_column("field", [field]), None)
    assert design.shape[1] == 7
    assert baseline == pytest.approx(fitted(TRAIT, 0, pa.table({"age": AGE, "field": field}), None)[2])


def test_a_covariate_that_repeats_the_classes_is_refused():
    with pytest.raises(InputError, match="nothing is left"):
        fitted(SITE, 3)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"age": [1.0]}, "adjusted for 'site'"),
        ({"age": ["old"], "site": ["a"]}, "'age' was a number"),
    ],
)
def test_new_samples_need_the_same_covariates(new, message):
    with pytest.raises(InputError, match=message):
        fitted(TRAIT, 0)[0].design(pa.table(new), SCORES[:1])


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(0, 99))
def test_a_family_takes_the_traits_of_one_whole_family(families, number):
    families = np.array(families)
    order = Shuffles(len(families), 1, families).order(number)
    assert sorted(order) == list(range(len(families)))
    for family in np.unique(families):
        (giver,) = set(families[order[families == family]])
        assert (families == giver).sum() == (families == family).sum()


def test_every_allowed_order_is_as_likely():
    shuffles = Shuffles(5, 1, np.array([0, 1, 0, 1, 2]))
    _, counts = np.unique([shuffles.order(i) for i in range(800)], axis=0, return_counts=True)
    assert len(counts) == 8 and counts.min() > 70
    assert Shuffles(50, 1).order(3).tolist() == Shuffles(50, 1).order(3).tolist()
    assert Shuffles(50, 1).order(3).tolist() != Shuffles(50, 2).order(3).tolist()


@pytest.mark.parametrize("classes", [0, 2])
def test_shuffled_residuals_keep_each_sites_variance_and_lose_the_trait(classes):
    rng = np.random.default_rng(1)
    if classes:
        values = (rng.random(SAMPLES) < np.array([0.03, 0.2, 0.5])[SITE]).astype(int)
    else:
        values = rng.normal(size=SAMPLES) * (1 + SITE)
    adjustment, design, baseline = fitted(values, classes, COVARIATES.select(["site"]), None)
    real = adjustment.residuals(values, baseline)[0]
    shuffles = Shuffles(SAMPLES, 1, None, likeness_of_residuals(design, baseline, real[None]))
    nulls = np.vstack([real[shuffles.order(i)] for i in range(20)])
    assert real[SITE == 2].var() > 4 * real[SITE == 0].var()
    for site in range(3):
        assert nulls[:, site == SITE].var() == pytest.approx(real[site == SITE].var(), rel=0.1)
    assert abs(np.corrcoef(real, nulls)[0, 1:].mean()) < 0.05


def test_numbered_categories_are_found_in_a_file_that_has_only_those():
    term = Term("site", ["01", "02", "X"])
    assert term.columns(pa.chunked_array([["2", "1", "02"]])).tolist() == [[1, 0], [0, 0], [1, 0]]
