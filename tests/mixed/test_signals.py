"""One row for each signal, with its credible set."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from relatives import centred, family_codes, force_solver, held, heritable, sheet, sites

import weald
from weald._stats import susie

SAMPLES = 600


@cache
def codes():
    """Full sibs. Around v100 and v700, forty variants each copy the one before in nine samples of ten."""
    rng, found = np.random.default_rng(0), family_codes(SAMPLES, size=10)
    for first in (80, 680):
        haplotypes = rng.random((2, SAMPLES)) < 0.5
        for at in range(first, first + 40):
            haplotypes = np.where(rng.random((2, SAMPLES)) < 0.9, haplotypes, rng.random((2, SAMPLES)) < 0.5)
            found[at] = haplotypes.sum(axis=0)
    return found


def background(seed=0):
    return heritable(centred(held(codes())), 0.3, seed)


def signals(values, genotypes=None, **options):
    genotypes = genotypes or held(codes())
    return weald.assoc(genotypes, pheno=sheet(genotypes, y=values), **options)


def sets_of(found):
    rows = found.sets.to_pylist()
    return [
        {row["variant"] for row in rows if row["locus"] == lead} for lead in found.loci["variant"].to_pylist()
    ]


@pytest.mark.parametrize("solver", ["exact", "matrix", "calls"])
def test_two_close_causes_and_a_recessive_one_are_three_signals(monkeypatch, solver):
    force_solver(monkeypatch, solver)
    calls = codes() * 1.0
    large = 0.9 * calls[95] - 0.7 * calls[105] + 1.3 * (calls[700] == 2)
    found = signals(values := large + background(1))
    rows = {row["variant"]: row for row in found.loci.to_pylist()}
    assert set(rows) == {"v95", "v105", "v700"} and (found.assoc["q"].to_numpy() < 0.05).sum() > 15
    for name, effect in (("v95", 0.9), ("v105", -0.7), ("v700", 0.65)):
        assert abs(rows[name]["beta_joint"] - effect) < 3 * rows[name]["se_joint"] < 0.3
    assert abs(rows["v105"]["beta"]) < 0.6 and rows["v700"]["dominance"] == pytest.approx(-0.65, abs=0.2)
    shares = sum(row["variance_explained"] for row in rows.values())
    left = np.linalg.lstsq(np.c_[np.ones(SAMPLES), calls[95], calls[105], calls[700] == 2], values)[1][0]
    assert shares == pytest.approx(1 - left / SAMPLES / values.var(), abs=0.04)
    assert found.assoc["pip"].to_numpy().sum() == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("solver", ["exact", "calls"])
@pytest.mark.parametrize("kind", ["cases", "events"])
def test_cases_and_events_have_joint_effects_on_their_own_scale(monkeypatch, solver, kind):
    force_solver(monkeypatch, solver)
    rng, genotypes, age = (
        np.random.default_rng(1),
        held(codes()),
        np.random.default_rng(2).normal(size=SAMPLES),
    )
    risk = 1.3 * (codes()[100] - 1.0) + 0.5 * age
    time = rng.exponential(np.exp(-risk))
    columns = (
        {"y": (time < 1) * 1, "t": np.minimum(time, 1)}
        if kind == "events"
        else {"y": (rng.logistic(size=SAMPLES) < risk) * 1}
    )
    pheno, options = sheet(genotypes, age=age, **columns), {"time": "t" if kind == "events" else None}
    found = weald.assoc(genotypes, pheno=pheno, pheno_name="y", covar_name="age", **options)
    (row,) = found.loci.to_pylist()
    assert "v100" in sets_of(found)[0] and abs(row["beta_joint"] - 1.3) < 2.5 * row["se_joint"]


@pytest.mark.parametrize("form", ["dosages", "missing calls", "no map", "no kinship"])
def test_a_cause_is_one_signal_whatever_the_input(form):
    rng, given, options = np.random.default_rng(3), codes().copy(), {}
    values = 0.8 * given[100] + (rng.normal(size=SAMPLES) if form == "no kinship" else background())
    if form == "dosages":
        given, options = np.clip(100.0 * given + rng.integers(-20, 21, given.shape), 0, 200), {"scale": 100}
    elif form == "missing calls":
        given[rng.random(given.shape) < 0.03] = 255
    elif form == "no map":
        options = {"rows": [("0", 0, *row[2:]) for row in sites(len(given))]}
    found = signals(values, held(given, **options), kinship="none" if form == "no kinship" else "auto")
    assert ["v100" in own for own in sets_of(found)] == [True]


def test_a_cause_that_was_not_typed_is_one_row():
    genotypes = held(codes())[:, np.arange(1200) != 100]
    counts = [len(signals(codes()[100] + background(seed), genotypes).loci) for seed in range(4)]
    assert counts == [1] * 4


def test_copies_share_a_set_and_its_probability():
    given = codes().copy()
    given[301:303] = given[300] = given[100]
    given[80:120] = family_codes(SAMPLES, 40, 10, seed=5)
    found = signals(given[300] + background(), held(given))
    assert sets_of(found) == [{"v300", "v301", "v302"}]
    assert found.sets["pip"].to_numpy() == pytest.approx(1 / 3, abs=0.01)
    assert found.loci.select(["start", "end", "variants"]).to_pylist() == [
        {"start": 10_100_000, "end": 10_300_000, "variants": 3}
    ]


def test_many_small_effects_give_no_row(tmp_path):
    found = signals(heritable(centred(held(codes())), 0.6), out=tmp_path / "r")
    assert not len(found.loci) and "No signal is significant" in repr(found)
    assert (tmp_path / "r.sets.tsv").read_text().count("\n") == 1


def test_a_pair_without_main_effects_is_the_forests_own_row():
    genotypes, calls = held(codes()[::2]), codes()[[100, 700]] - 1.0
    values = 2 * calls.prod(axis=0) + codes()[400] + 0.5 * np.random.default_rng(0).normal(size=SAMPLES)
    loci = weald.fit(
        genotypes, pheno=sheet(genotypes, y=values), trees=1000, mtry=300, model="forest"
    ).loci.to_pylist()
    assert (loci[0]["variant"], loci[0]["status"]) == ("v200", "resolved")
    assert {"v50", "v350"} <= {row["variant"] for row in loci if row["status"] == "forest"}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0.5, 0.99))
def test_one_effect_has_the_posterior_of_plain_regressions(seed, coverage):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(6, 200)) + 4 * rng.normal(size=200)
    x /= x.std(axis=1, keepdims=True)
    y = 0.6 * x[0] + 0.8 * rng.normal(size=200)
    (effect, *_), _ = susie.Region((x @ y)[None], x @ x.T, y @ y, 200, 1e4).single_effects([])
    sigma2 = np.mean((y - effect.means @ x) ** 2)
    covariances = [sigma2 * np.eye(200) + effect.prior * np.outer(own, own) for own in x]
    logs = np.array([-np.linalg.slogdet(own)[1] - y @ np.linalg.solve(own, y) for own in covariances]) / 2
    assert effect.alpha == pytest.approx(np.exp(logs - np.logaddexp.reduce(logs)), abs=0.02)
    chosen = susie.credible_set(effect.alpha, coverage)
    assert effect.alpha[chosen[:-1]].sum() < coverage + 1e-3 and coverage <= effect.alpha[chosen].sum() + 1e-9


@pytest.mark.parametrize("has_array", [True, False])
def test_variants_outside_the_kinship_get_no_false_signals_or_swollen_effects(
    monkeypatch, tmp_path, has_array
):
    """Each of the array's few variants absorbs much, and its unlinked neighbours nothing."""
    force_solver(monkeypatch, "calls")
    rng = np.random.default_rng(0)
    genotypes, in_array = held(rng.binomial(2, 0.3, (1500, 3000))), np.arange(1500) % 6 == 0
    calls, causes = centred(genotypes), [101, 301, 601, 901, 1201]
    values = heritable(calls[:, in_array], 0.6) + 0.3 * calls[:, causes].sum(axis=1)
    model = weald.null(genotypes[:, in_array], pheno=sheet(genotypes, y=values), out=tmp_path / "m")
    found = weald.assoc(genotypes[:, ~in_array | has_array], null=model).loci.to_pylist()
    outside = {row["variant"]: row["beta_joint"] for row in found if int(row["variant"][1:]) % 6}
    assert outside == pytest.approx({f"v{at}": 0.3 for at in causes}, abs=0.07)
