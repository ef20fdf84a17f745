"""`assoc --interaction`, beside plain regressions, and on traits with and without an interaction."""

import numpy as np
import pytest
from relatives import centred, family_codes, force_solver, gls, held, heritable, sheet
from sklearn.linear_model import LogisticRegression

import weald
from weald import InputError

COUNT = 800
CODES = family_codes(COUNT, 900, 8)
CODES[5] = np.random.default_rng(5).binomial(2, 0.4, COUNT)
GENOTYPES, RNG = held(CODES), np.random.default_rng(1)
G, NOISE, AGE, MALE = (
    CODES[5] * 1.0,
    RNG.normal(size=COUNT),
    RNG.normal(50, 10, COUNT),
    RNG.random(COUNT) < 0.25,
)
SEX, GENETIC = np.where(MALE, "male", "female"), heritable(centred(GENOTYPES), 1)


def run(y, column, **options):
    pheno = sheet(GENOTYPES, y=y, e=column)
    return weald.assoc(GENOTYPES, pheno=pheno, pheno_name="y", interaction="e", **options)


def row(result):
    return result.assoc.slice(5, 1).to_pylist()[0]


def test_it_is_a_regression_weighted_by_each_groups_noise():
    y = 0.1 * G + MALE + 0.5 * G * MALE + NOISE * (1 + MALE)
    found, variances = row(run(y, SEX, kinship="none")), np.where(MALE, y[MALE].var(), y[~MALE].var())
    design = np.column_stack([np.ones(COUNT), MALE, G])
    expected = gls(y, design, (G * MALE)[:, None], np.diag(variances))
    assert [found[f"{name}_interaction"] for name in ("beta", "se", "p")] == pytest.approx(expected, rel=0.05)
    both = gls(y, design[:, :2], np.column_stack([G, G * MALE]), np.diag(variances))[2]
    assert np.log10(found["p_combined"]) == pytest.approx(np.log10(both), abs=0.1)
    assert list(found)[-4:] == ["beta_interaction", "se_interaction", "p_interaction", "p_combined"]


@pytest.mark.parametrize("solver", ["exact", "matrix"])
@pytest.mark.parametrize(("column", "wide"), [(SEX, MALE), (AGE, AGE > 60)])
def test_main_effects_and_unequal_noise_are_no_interaction(monkeypatch, solver, column, wide):
    force_solver(monkeypatch, solver)
    found = run(GENETIC + 1.5 * G + wide + NOISE * (0.6 + 1.5 * wide), column)
    p = found.assoc["p_interaction"].to_numpy()
    assert 0.03 < np.mean(p < 0.05) < 0.07 and p[5] > 0.01 and found.summary["significant_interactions"] == 0


def test_a_measurements_interaction_is_in_its_unit_and_on_the_page(tmp_path):
    found = run(GENETIC + 0.04 * G * AGE + NOISE, AGE, out=tmp_path / "r")
    assert row(found)["beta_interaction"] == pytest.approx(0.04, abs=2 * row(found)["se_interaction"])
    assert (
        "1 variant interacts with e" in repr(found)
        and "Interaction with e" in (tmp_path / "r.html").read_text()
    )


def test_several_categories_have_one_test_and_the_column_may_be_in_either_file():
    site = np.arange(COUNT) % 3
    pheno, options = (
        sheet(GENOTYPES, y=G * (site == 1) + NOISE, site=site),
        {"kinship": "none", "pheno_name": "y"},
    )
    covar = sheet(GENOTYPES, age=AGE, site=np.array(["a", "b", "c"])[site])
    first = weald.assoc(GENOTYPES, pheno=pheno, covar=covar, interaction="site", **options)
    pheno = pheno.set_column(2, "site", covar["site"])
    second = weald.assoc(
        GENOTYPES, pheno=pheno, covar=covar.drop_columns("site"), interaction="site", **options
    )
    assert row(first) == pytest.approx(row(second))
    assert row(first)["p_interaction"] < 1e-8 and row(first)["beta_interaction"] is None


@pytest.mark.parametrize(("main", "interaction"), [(2, 0), (0.3, 1.5)])
def test_cases_get_a_log_odds_ratio_even_beside_a_large_main_effect(main, interaction):
    e = 1 * (AGE > 50)
    y = 1 * (main * G + 2 * e + interaction * G * e + np.random.default_rng(0).logistic(size=COUNT) > 3)
    expected = LogisticRegression(C=1e9).fit(np.column_stack([G * e, G, e]), y).coef_[0, 0]
    found = row(run(y, e, kinship="none"))
    assert found["beta_interaction"] == pytest.approx(expected, abs=0.12)
    assert (found["p_interaction"] < 0.01) == bool(interaction)


def test_events_get_a_log_hazard_ratio():
    time = np.random.default_rng(0).exponential(np.exp(-0.5 * G - 0.7 * G * MALE))
    pheno = sheet(GENOTYPES, y=1 * (time < 1), t=np.minimum(time, 1), sex=SEX)
    found = row(weald.assoc(GENOTYPES, pheno=pheno, pheno_name="y", time="t", interaction="sex"))
    assert found["beta_interaction"] == pytest.approx(0.7, abs=0.25) and found["p_interaction"] < 1e-4


def test_bad_columns_are_refused():
    for column, message in (
        (np.ones(COUNT), "in every sample"),
        (GENOTYPES.samples.ids[::-1], "800 categories"),
    ):
        with pytest.raises(InputError, match=message):
            run(NOISE, column if isinstance(column, np.ndarray) else [f"x{name}" for name in column])
    with pytest.raises(InputError, match="agee"):
        weald.assoc(GENOTYPES, pheno=sheet(GENOTYPES, y=NOISE, age=AGE), pheno_name="y", interaction="agee")
