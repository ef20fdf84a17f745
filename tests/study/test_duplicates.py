"""A sample that was entered twice is used once. Twins and clones with their own measurements all stay."""

import numpy as np
import pytest
from cohorts import MISSING, random_codes
from hypothesis import given, settings
from hypothesis import strategies as st
from relatives import sheet

import weald
from weald._api.keywords import Keywords
from weald._api.studies import SHARED_KEYWORDS, study_inputs
from weald._genetics.identical import Sketch
from weald._runtime.resources import Limits, open_resources

SAMPLES = 300


def repeated(count, errors=0.0, missing=0.0, seed=0, times=1):
    """Genotypes whose last samples repeat the first `count`, and who each sample is."""
    rng, who = np.random.default_rng(seed), np.r_[:SAMPLES, np.tile(np.arange(count), times)]
    codes = random_codes(1500, SAMPLES, seed)[:, who]
    codes = np.where(rng.random(codes.shape) < errors, rng.integers(0, 3, codes.shape), codes)
    return weald.Genotypes.from_codes(np.where(rng.random(codes.shape) < missing, MISSING, codes)), who


def used(genotypes, **columns):
    keywords = Keywords("assoc", {"pheno": sheet(genotypes, **columns), "pheno_name": "y"}, SHARED_KEYWORDS)
    with open_resources(Limits(threads=1)) as resources:
        return study_inputs(genotypes, keywords, True, resources).cohort()[0].background.rows.tolist()


def noise(count=SAMPLES, seed=1):
    return np.random.default_rng(seed).normal(size=count)


def test_the_results_are_those_without_the_copies():
    genotypes, who = repeated(20)
    once = genotypes[:SAMPLES]
    found = weald.assoc(genotypes, pheno=sheet(genotypes, y=noise()[who])).summary
    expected = weald.assoc(once, pheno=sheet(once, y=noise())).summary
    assert (found["samples"], found["heritability"]) == (
        SAMPLES,
        pytest.approx(expected["heritability"], abs=0.01),
    )
    assert (
        "20 of the samples were entered twice" in found["warnings"][0]
        and "'S19 = S319'" in found["warnings"][0]
    )


@pytest.mark.parametrize(
    ("how", "trait"),
    [
        ({"count": 1}, noise()),
        ({"count": 20, "errors": 0.02, "missing": 0.03}, noise().round(2)),  # typed again
        ({"count": 20, "missing": 0.4}, noise()),  # by shallow sequencing
        ({"count": 10, "times": 3}, noise()),
        ({"count": SAMPLES}, noise()),  # a file joined to itself
        ({"count": 20}, (170 + 8 * noise()).round()),
        ({"count": 20}, np.maximum(noise(), 0)),
        ({"count": 20}, 1 * (noise() > 0)),
        ({"count": 20}, np.array(["low", "middle", "high"])[np.arange(SAMPLES) % 3]),
    ],
)
def test_copies_are_left_out(how, trait):
    genotypes, who = repeated(**how)
    assert used(genotypes, y=trait[who]) == list(range(SAMPLES))


def test_so_are_copies_with_fewer_digits_and_copies_among_clones():
    genotypes, who = repeated(60)
    rounded = np.r_[noise(), noise()[:60].round(2)]
    assert used(genotypes, y=rounded) == list(range(SAMPLES))
    some = np.r_[noise(), noise()[:10], noise(50, seed=2)]
    assert used(genotypes, y=some) == [*range(SAMPLES), *range(SAMPLES + 10, len(who))]


@pytest.mark.parametrize("count", [1, 20, SAMPLES])
@pytest.mark.parametrize(
    "measure",
    [
        lambda y: y,
        lambda y: y.round(1),
        lambda y: (170 + 8 * y).round(),
        lambda y: y.round(),
        lambda y: 1 * (y > 0),
    ],
)
def test_clones_with_their_own_measurements_stay(count, measure):
    genotypes, who = repeated(count)
    for seed in range(3):
        trait = 0.8**0.5 * noise(seed=seed)[who] + 0.2**0.5 * noise(len(who), seed + 10)
        assert len(used(genotypes, y=measure(trait))) == len(who)


def test_clones_of_one_colour_stay_if_another_column_tells_them_apart():
    genotypes, who = repeated(40)
    assert len(used(genotypes, y=1 * (noise() > 0)[who], height=noise(len(who)))) == len(who)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(0, 30))
def test_the_search_finds_the_pairs_that_comparing_all_does(seed, count):
    genotypes, _ = repeated(count, errors=0.01, missing=0.02, seed=seed)
    counts = genotypes[np.r_[:30, SAMPLES - 10 : SAMPLES + count]].to_numpy()
    is_near = (np.abs(counts[:, None] - counts) > 0).mean(axis=2) < 0.05
    found = Sketch.of(genotypes[np.r_[:30, SAMPLES - 10 : SAMPLES + count]]).pairs
    assert found.T.tolist() == np.argwhere(np.triu(is_near, 1)).tolist()


@pytest.mark.parametrize(("errors", "said"), [(0.002, True), (0.04, False)])
def test_only_samples_with_the_same_calls_are_called_clones(caplog, errors, said):
    """Sister lines of rice differ in a few calls of a hundred, which is as close as a copy with errors."""
    genotypes, who = repeated(20, errors=errors)
    assert Sketch.of(genotypes).pairs.shape[1] >= 15
    with caplog.at_level("INFO", "weald"):
        assert len(used(genotypes, y=noise(len(who)))) == len(who)
    claims = [line.split()[0] for line in caplog.messages if "the calls of another" in line]
    assert claims == ["20"] * said
