"""Breeding values, their errors and the variances, against dense formulas."""

import numpy as np
import pytest
from breeders import column, component, textbook
from relatives import centred, family_codes, held, heritable, kinship

import weald
from weald import InputError
from weald._breeding.model import reml, values
from weald._breeding.model.exact import Dense

GENOTYPES = held(family_codes(120, 400, size=10))
CALLS, IDS = centred(GENOTYPES), np.array(GENOTYPES.samples.ids)
K = kinship(CALLS)
TRUE = np.column_stack([heritable(CALLS, 1, seed) for seed in range(31)])


def trial(environments, share=0.7, seed=0, plots=1):
    """Two traits, of which some values are missing. The last 20 lines have no record."""
    rng = np.random.default_rng(seed)
    line, place = np.nonzero(rng.random((100, environments)) < share)
    line, place = np.repeat([line, place], rng.integers(1, plots + 1, len(line)), axis=1)
    noise, own, dose = (
        rng.normal(size=len(line)),
        rng.normal(0, 0.7, (120, 2))[line],
        rng.normal(size=len(line)),
    )
    a = (
        (1 + place / 4) * (TRUE[line, 0] + 0.5 * TRUE[line, 1 + place] + own[:, 0] + noise)
        + 3 * place
        + 40
        + dose
    )
    b = 0.6 * TRUE[line, 0] + TRUE[line, 30] + own[:, 1] + 0.5 * noise + rng.normal(size=len(line))
    b[rng.random(len(b)) < 0.2] = np.nan
    return line, {"sample": IDS[line], "site": [f"E{at}" for at in place], "dose": dose, "a": a, "b": b}


def blup(sheet, **options):
    return weald.blup(GENOTYPES, **{"pheno": sheet, "pheno_name": "a"} | options)


@pytest.mark.parametrize(
    ("plots", "traits", "solver"),
    [(1, "a", None), (1, "ab", None), (1, "ab", Dense), (4, "a", None), (3, "ab", None)],
)
def test_everything_equals_the_dense_formulas(plots, traits, solver, monkeypatch):
    if solver:
        monkeypatch.setattr(reml, "exact_work", lambda layout: (0, solver))
    line, sheet = trial(1, 1, plots=plots)
    index = dict(zip(traits, (2, -1), strict=False))
    result = blup(sheet, pheno_name=list(traits), covar_name="dose", replicates=plots > 1, index=index)
    trait, plot = np.nonzero(~np.isnan([sheet[name] for name in traits]))
    y, who, marks = (
        np.array([sheet[name] for name in traits])[trait, plot],
        line[plot],
        np.eye(len(traits))[trait],
    )
    kernels = {
        "genetic": K[np.ix_(who, who)],
        "individual": who[:, None] == who,
        "residual": plot[:, None] == plot,
    }
    parts, variances, names, covariances = [], [], [], {}
    for name in ["genetic", *["individual"] * (plots > 1), "residual"]:
        spreads = np.sqrt([component(result, f"{name}_variance", own) for own in traits])
        r = component(result, f"{name}_correlation", "a", "b") if len(traits) > 1 else 1
        covariances[name] = np.outer(spreads, spreads) * np.where(np.eye(len(traits)), 1, r)
        for a, b in zip(*np.triu_indices(len(traits)), strict=True):
            parts.append(
                kernels[name]
                * np.maximum(np.outer(marks[:, a], marks[:, b]), np.outer(marks[:, b], marks[:, a]))
            )
            variances.append(covariances[name][a, b])
            names.append((f"{name}_variance", traits[a]) if a == b else None)
    p, score, information = textbook(
        y, np.hstack([marks, marks * sheet["dose"][plot, None]]), parts, variances
    )
    errors = np.sqrt(np.linalg.inv(information).diagonal())
    assert np.abs(score * errors).max() < 0.01  # so this is the peak of the likelihood
    for name, error in zip(names, errors, strict=True):
        assert name is None or component(result, *name, field="se") == pytest.approx(error, rel=1e-3)
    for name, weights in [
        *zip(traits, np.eye(len(traits)), strict=True),
        ("index", np.array([*index.values()])),
    ]:
        shared = K[:, who] * (marks @ covariances["genetic"] @ weights)
        own, explained = (
            K.diagonal() * (weights @ covariances["genetic"] @ weights),
            np.vecdot(shared @ p, shared),
        )
        assert column(result, "value", name) == pytest.approx(shared @ p @ y, abs=1e-4)
        assert column(result, "se", name) == pytest.approx(np.sqrt(own - explained), rel=1e-4)
        assert column(result, "reliability", name) == pytest.approx(explained / own, abs=1e-4)
    assert column(result, "records", "a").tolist() == np.bincount(line, minlength=120).tolist()


def test_values_in_environments_equal_the_dense_formulas():
    line, sheet = trial(3, plots=2)
    result, place = blup(sheet, environment="site"), np.unique(sheet["site"], return_inverse=True)[1]

    def covariance(name):
        spreads, found = (
            np.sqrt([component(result, f"{name}_variance", f"E{at}") for at in range(3)]),
            np.eye(3),
        )
        for a, b in [(0, 1), (0, 2), (1, 2)] * (name != "residual"):
            found[a, b] = found[b, a] = component(result, f"{name}_correlation", f"E{a}", f"E{b}")
        return found * np.outer(spreads, spreads)

    cells, whole = (
        line * 3 + place,
        np.kron(K, covariance("genetic")) + np.kron(np.eye(120), covariance("individual")),
    )
    v = whole[np.ix_(cells, cells)] + np.diag(covariance("residual").diagonal()[place])
    p = textbook(sheet["a"], np.eye(3)[place], [v], [1])[0]
    for name, weights in (("E1", [0, 1, 0]), ("all", [1 / 3] * 3)):
        shared = (sums := np.kron(np.eye(120), weights)) @ whole
        errors = np.sqrt(np.vecdot(shared, sums) - np.vecdot(shared[:, cells] @ p, shared[:, cells]))
        assert column(result, "value", "a", name) == pytest.approx(
            shared[:, cells] @ p @ sheet["a"], abs=1e-4
        )
        assert column(result, "se", "a", name) == pytest.approx(errors, rel=1e-4)
    assert component(result, "residual_variance", "E2") > 1.3 * component(result, "residual_variance", "E0")


@pytest.mark.parametrize(("plots", "formed"), [(1, True), (2, False)])
def test_a_large_trial_gets_nearly_the_same_by_iteration(plots, formed, monkeypatch):
    _, sheet = trial(2, plots=plots)
    exact = blup(sheet, environment="site", covar_name="dose")
    monkeypatch.setattr(reml, "_EXACT_WORK", 0)
    monkeypatch.setattr(values, "_EXACT_WORK", 0)
    monkeypatch.setattr("weald._prediction.markers.MOST_DENSE", 1000 * formed)
    found = blup(sheet, environment="site", covar_name="dose")
    assert found.summary["simulations"] == 2000 and "simulations" not in exact.summary
    for name, tolerance in (("value", 0.05), ("reliability", 0.025), ("se", 0.04)):
        assert np.mean(np.subtract(found.blup[name], exact.blup[name]) ** 2) ** 0.5 < tolerance
    for name in ("heritability", "genetic_variance"):
        assert component(found, name) == pytest.approx(
            component(exact, name), abs=0.4 * component(exact, name, field="se")
        )
        assert component(found, name, field="se") == pytest.approx(
            component(exact, name, field="se"), rel=0.1
        )


def test_thirty_sparse_environments_are_steady(caplog):
    line, sheet = trial(30, 0.25)
    result, place = blup(sheet, environment="site"), np.unique(sheet["site"], return_inverse=True)[1]
    plain = np.bincount(
        line, sheet["a"] - (np.bincount(place, sheet["a"]) / np.bincount(place))[place]
    ) / np.bincount(line)
    rows = [
        row["estimate"] for row in result.components.to_pylist() if row["component"] == "genetic_correlation"
    ]
    assert len(rows) == 435 and 0.4 < min(rows) < max(rows) < 1 and "settled" not in caplog.text
    ours, theirs = np.corrcoef([TRUE[:100, 0], column(result, "additive")[:100], plain])[0, 1:]
    assert ours > theirs


@pytest.mark.parametrize("noise", [0, 1e-3, 0.05])
def test_a_trait_beside_its_near_copy_gets_the_values_that_it_gets_alone(noise, caplog):
    _, sheet = trial(1, 1)
    sheet["copy"] = 2 * sheet["a"] + noise * np.random.default_rng(1).normal(size=100)
    alone, both = blup(sheet), blup(sheet, pheno_name="a,copy")
    assert np.corrcoef(column(both, "value", "copy"), column(alone, "value"))[0, 1] > 0.97
    assert component(both, "genetic_correlation", "a", "copy") > 0.99 and "settled" not in caplog.text


def test_the_order_of_the_rows_and_an_environments_mean_change_nothing():
    _, sheet = trial(3)
    other = {name: np.array(cells)[::-1] for name, cells in sheet.items()}
    other["a"] = other["a"] + 9 * (other["site"] == "E1")
    first, second = (np.array(blup(own, environment="site").blup["value"]) for own in (sheet, other))
    assert first == pytest.approx(second, abs=1e-5)


def test_a_trait_without_genetic_variance_has_no_reliability():
    values, vectors = np.linalg.eigh(K)
    result = blup({"sample": IDS, "a": vectors @ (np.random.default_rng(1).normal(size=120) / (1 + values))})
    assert column(result, "reliability").max() < 0.01 and "ranking means little" in repr(result)


def test_cross_validation_answers_both_questions_and_sees_no_hidden_record():
    line, sheet = trial(4)
    result = blup(sheet, environment="site", cv=3)
    assert 0.1 < result.summary["cv_r"] < result.summary["cv_known_r"] - 0.05
    sheet["a"][0] += 5
    before, after = (own.cv.to_pandas() for own in (result, blup(sheet, environment="site", cv=3)))
    is_changed = (before["sample"] == IDS[line[0]]) & (before["environment"] == sheet["site"][0])
    assert before["scheme"][is_changed].tolist() == ["new", "known"]
    assert after["predicted"][is_changed].tolist() == pytest.approx(before["predicted"][is_changed].tolist())
    assert (before[before["scheme"] == "new"].groupby("sample")["fold"].nunique() == 1).all()


def test_whole_families_or_environments_are_held_out():
    line, sheet = trial(3)
    by_family = blup(sheet | {"family": line // 20}, environment="site", cv_by="family")
    assert by_family.cv["fold"].to_pylist() == [
        1 + int(name[1:]) // 20 for name in by_family.cv["sample"].to_pylist()
    ]
    by_site = blup(sheet, environment="site", cv_by="site").summary
    assert by_site["cv_known_r"] > 3 * by_site["cv_known_r_se"] and "cv_r" not in by_site


def test_small_environments_and_strangers_are_left_out_by_name():
    _, sheet = trial(2)
    sheet["site"][:3], sheet["sample"][-1] = ["tiny"] * 3, "new"
    summary = blup(sheet, environment="site").summary
    assert summary["environments"] == ["E0", "E1"] and summary["records"] == len(sheet["a"]) - 4
    assert "In 'tiny', 3 records" in summary["warnings"][0]


def test_covariates_from_another_file_and_trials_among_replicates_are_fitted():
    line, sheet = trial(3)
    shifted = sheet | {"a": sheet["a"] + 50 * (line % 2), "trial": sheet["site"]}
    del shifted["site"]
    found = blup(shifted, replicates=True, covar={"sample": IDS, "sex": np.array(["f", "m"] * 60)})
    plain = blup(sheet | {"sex": line % 2}, replicates=True, covar_name="sex", covar_categorical="site")
    assert column(found, "value") == pytest.approx(column(plain, "value"), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"environment": ()}, "give --replicates"),
        ({"index": "c=1"}, "'c' is not among the traits"),
        ({"index": "a"}, "list of traits and weights"),
        ({"index": "a=nan"}, "list of traits and weights"),
        ({"index": "a=0"}, "every weight is 0"),
        ({"index": "a=1,A=2"}, "twice"),
        ({"pheno_name": "site"}, "both a trait and"),
        ({"pheno_name": "word"}, "not a number"),
        ({"pheno_name": "a,flat"}, "'flat' cannot be fitted"),
        ({"environment": "dose"}, "more than the 100"),
        ({"cv": 500}, "no more than the"),
        ({"pheno": None}, "--pheno FILE"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, cause):
    line, sheet = trial(2)
    with pytest.raises(InputError, match=cause):
        blup(sheet | {"flat": 0 * line, "word": IDS[line]}, **{"environment": "site"} | options)
