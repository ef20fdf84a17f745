import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from structured_cohorts import cohort, is_linked, linked, structured

from weald._errors import InputError
from weald._genetics.linkage import planes, prune
from weald._genetics.pca import components as module
from weald._genetics.pca import components as pca_components
from weald._genetics.pca.components import principal_components
from weald._genetics.pca.loadings import Loadings
from weald._genetics.pca.room import Room
from weald._genetics.pca.stripes import STRIPE, WINDOW
from weald.imru import SequentialEngine, ThreadsEngine


def components(genotypes, count, engine=None, **options):
    with engine or SequentialEngine() as engine:
        return principal_components(genotypes, count, engine, **options)


def exact(codes, count, scale=1, ploidy=2):
    values = np.where(codes == 255, np.nan, codes / scale)
    frequencies = np.nanmean(values, axis=1, keepdims=True) / ploidy
    z = np.nan_to_num((2 * values / ploidy - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies)))
    eigenvalues, vectors = np.linalg.eigh(z.T @ z / len(z))
    return vectors[:, ::-1][:, :count], eigenvalues[::-1][:count], eigenvalues.sum()


def plain_prune(codes, pos, r2):
    kept = []
    for i in range(len(codes)):
        if not any(abs(pos[i] - pos[j]) <= WINDOW and is_linked(codes[i], codes[j], r2) for j in kept):
            kept.append(i)
    return kept


@given(st.integers(1, 200), st.integers(0, 99), st.sampled_from([0, 0.05, 0.7]), st.floats(0.01, 0.9))
def test_pruning_equals_its_twin(samples, seed, missing, r2):
    codes, pos = linked(samples, 25, seed, missing), np.arange(25) * 150_000
    genotypes = cohort(codes)
    keep = prune(*planes(genotypes.calls(0, 25), genotypes), pos, 0, samples, r2, WINDOW)
    assert np.flatnonzero(keep).tolist() == plain_prune(codes, pos, r2)


@pytest.mark.parametrize("samples", [512, 1100])
def test_pruning_of_many_samples_and_unlike_frequencies(samples):
    rng = np.random.default_rng(samples)
    liability = rng.normal(size=(2, samples)) + 0.5 * rng.normal(size=(60, 2, samples))
    codes = (liability > rng.normal(size=(60, 1, 1)) * 1.3).sum(axis=1).astype(np.uint8)
    codes[::3], pos = 2 - codes[::3], np.arange(60) * 1000
    genotypes = cohort(codes)
    keep = prune(*planes(genotypes.calls(0, 60), genotypes), pos, 0, samples, 0.3, WINDOW)
    assert 2 < keep.sum() < 50 and np.flatnonzero(keep).tolist() == plain_prune(codes, pos, 0.3)


def test_pruning_carries_over_from_one_read_to_the_next():
    codes, pos = linked(90, 1100, missing=0.02, change=0.1), np.arange(1100) * 20_000
    kept = components(cohort(codes, pos=pos), 2).loadings.variants
    assert 50 < len(kept) < 400
    assert kept.tolist() == plain_prune(codes, pos, 0.2)


@pytest.mark.parametrize("samples", [201, 202, 203, 204])
def test_separated_components_equal_an_exact_decomposition(samples):
    codes, _ = structured(samples, 1500, populations=4, missing=0.03)
    found = components(cohort(codes), 6)
    vectors, eigenvalues, total = exact(codes[found.loadings.variants], 6)
    assert eigenvalues[2] > 2 * eigenvalues[3]
    assert np.abs((found.scores * vectors).sum(axis=0))[:3].min() > 0.999999
    np.testing.assert_allclose(found.eigenvalues, eigenvalues, rtol=1e-3)
    np.testing.assert_allclose(found.explained, eigenvalues / total, rtol=1e-3)


@pytest.mark.parametrize(("scale", "ploidy"), [(100, 2), (1, 4)])
def test_dosages_and_polyploid_calls_keep_their_values(scale, ploidy):
    first, second = (structured(150, 600)[0].astype(int), structured(150, 600, seed=1)[0])
    codes = (first + second) * scale * ploidy // 4
    codes[::7, ::5] = 255
    found = components(cohort(codes, scale=scale), 2)
    used = codes[found.loadings.variants]
    vectors, eigenvalues, _ = exact(used, 2, scale, ploidy)
    assert np.abs((found.scores * vectors).sum(axis=0)).min() > 0.99999
    np.testing.assert_allclose(found.eigenvalues, eigenvalues, rtol=1e-4)
    np.testing.assert_allclose(found.loadings.project([used], scale), found.scores, atol=1e-5)


def test_the_bits_do_not_depend_on_where_it_runs(monkeypatch):
    genotypes = cohort(structured(70, 2 * STRIPE + 900, missing=0.01)[0])
    runs = [
        components(genotypes, 3),
        components(genotypes, 3, ThreadsEngine(2), partitions=2),
        components(genotypes, 3, ThreadsEngine(3), partitions=9),
        components(genotypes, 3, memory=12 << 20),
    ]
    monkeypatch.setattr(pca_components, "choose_room", lambda *_: Room(2, resident=False, spills=True))
    runs.append(components(genotypes, 3))
    assert len({run.scores.tobytes() + run.loadings.weights.tobytes() for run in runs}) == 1


def test_projection_gives_the_scores_again_and_places_new_samples():
    codes, home = structured(360, 2000, missing=0.02)
    found = components(cohort(codes[:, :300]), 2)
    loadings, used = Loadings.from_stored(found.loadings.arrays()), codes[found.loadings.variants]
    placed = loadings.project(np.array_split(used, 3))
    np.testing.assert_allclose(placed[:300], found.scores, atol=1e-5)
    centres = np.array([found.scores[home[:300] == k].mean(axis=0) for k in range(3)])
    assert (np.linalg.norm(placed[300:, None] - centres, axis=2).argmin(axis=1) == home[300:]).all()

    from_half = loadings.project([used], found=np.arange(len(used)) % 2 == 0)
    np.testing.assert_allclose((from_half * placed).sum(axis=0) / (placed**2).sum(axis=0), 1, atol=0.05)


def test_rare_and_sex_linked_variants_are_left_out():
    codes, _ = structured(200, 90)
    codes[:10] = 0
    codes[5:10, 0] = 1
    used = components(cohort(codes, ["1"] * 60 + ["chrX"] * 20 + ["MT"] * 10), 2, r2=1).loadings.variants
    assert used.tolist() == list(range(10, 60))
    assert len(components(cohort(codes, "X"), 2, r2=1).loadings.variants) == 80


def test_too_many_variants_are_thinned_evenly(monkeypatch):
    monkeypatch.setattr(module, "MOST_VARIANTS", 50)
    used = components(cohort(linked(100, 500, change=1)), 2, r2=1).loadings.variants
    assert used.tolist() == list(range(0, 500, 10))


def test_every_component_of_a_tiny_cohort():
    codes, _ = structured(6, 300)
    found = components(cohort(codes), 5, r2=1)
    np.testing.assert_allclose(found.eigenvalues, exact(codes[found.loadings.variants], 5)[1], rtol=1e-4)


@pytest.mark.parametrize(
    ("codes", "count", "message"),
    [
        (structured(8, 50)[0], 8, "8 samples have at most 7"),
        (structured(200, 3)[0], 4, "only 3 variants"),
        (np.zeros((20, 30), int), 1, "only 0 variants"),
        (np.tile(structured(3, 200)[0], 10), 4, "only 2 directions"),
        (structured(200, 3)[0], 101, "from 1 to 100"),
    ],
)
def test_too_many_components_are_refused(codes, count, message):
    with pytest.raises(InputError, match=message):
        components(cohort(codes), count, r2=1)


@pytest.mark.parametrize("damage", [{"means": np.zeros(3)}, {"weights": np.full((2, 1), np.nan)}])
def test_damaged_loadings_are_refused(damage):
    with pytest.raises(ValueError, match="damaged"):
        Loadings.from_stored(Loadings(np.arange(2), np.ones(2), np.ones((2, 1))).arrays() | damage)
