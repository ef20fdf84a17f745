"""The local components and the preconditioner that is made of them, beside plain matrices."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from relatives import centred, family_codes, force_solver, held, heritable, kinship, reml, sheet, sites

import weald
from weald._genetics.kinship.matrix import KinshipVariants
from weald._genotypes.packing import pack
from weald._linalg.stripe import Stripe
from weald._mixed.components import Components
from weald._mixed.covariance import Covariance, Projection
from weald._mixed.genome import Genome
from weald._mixed.kinship import GenomicKinship, Subset
from weald._mixed.preconditioner import Preconditioners
from weald._mixed.reml import Spectrum
from weald._mixed.segments import Segments
from weald._runtime.resources import Limits, open_resources

POOL = ThreadPoolExecutor(2)


def linked_codes(samples=800, seed=0):
    """Runs of 4 to 60 variants that nearly repeat one, among sibs."""
    rng = np.random.default_rng(seed)
    lengths = np.tile([60, 40, 30, 20, 14, 12, 8, 6, 6, 4], 6)
    codes = family_codes(samples, len(lengths), 4, seed).repeat(lengths, axis=0)
    codes = np.where(rng.random(codes.shape) < 0.03, rng.integers(0, 3, codes.shape), codes)
    return np.where(rng.random(codes.shape) < 0.01, 255, codes).astype(np.uint8)


@pytest.fixture
def linked():
    genotypes = held(linked_codes())
    with ExitStack() as stack:
        resources = stack.enter_context(open_resources(Limits(threads=2)))
        variants = KinshipVariants.of(genotypes, resources.engine, 10**6)
        genome = Genome(variants, Segments.of(genotypes.variants, False), resources, stack)
        yield GenomicKinship(genome, None, POOL), centred(genotypes)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([1, 37, 4096, 4200]))
def test_products_with_the_components_equal_plain_ones(seed, count, samples):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 255, (count, samples)).astype(np.uint8)
    components = Components([codes[:1], codes[1:]], np.ones(count), np.zeros(count, int), POOL)
    vectors, effects = rng.integers(-32512, 32513, (3, samples)), rng.integers(-32512, 32513, (3, count))
    vectors[:, 0] = effects[:, 0] = 32512  # so that none is rounded
    plain, roots = codes - 127.0, 1.0 * (rng.random(samples) < 0.9)
    assert (components.rmatmat(vectors * 1.0) == vectors @ plain.T).all()
    assert (components.matmat(effects * 1.0) == effects @ plain).all()
    for own in (roots, roots * rng.random(samples)):
        assert components.gram(own) == pytest.approx(plain * own**2 @ plain.T, abs=0.05 * samples)


@pytest.mark.parametrize("is_packed", [True, False])
def test_a_stripe_gives_back_its_missing_calls(is_packed):
    codes = np.random.default_rng(0).choice([0, 1, 2, 255], (9, 70)).astype(np.uint8)
    calls, rows = pack(codes) if is_packed else codes, np.array([8, 0, 3, 3])
    assert (Stripe(calls, is_packed).calls(rows)[:, : calls.shape[1]] == calls[rows]).all()


def test_the_components_hold_the_linkage_and_no_more_than_the_calls():
    genotypes = held(linked_codes())
    calls, means = centred(genotypes), np.nanmean(genotypes.to_numpy(), axis=0)
    found = []
    for threads in (1, 2):
        with open_resources(Limits(threads=threads)) as resources:
            found.append(Components.of(genotypes, means, np.arange(1200) // 200, resources, POOL))
    first, second = (own.matmat(np.eye(len(own.scales))) for own in found)
    assert (first == second).all()
    highest, left = (np.linalg.eigvalsh(x) for x in (calls @ calls.T, calls @ calls.T - first.T @ first))
    assert left[0] > -0.02 * highest[-1] and left[-1] < 0.03 * highest[-1]


@pytest.mark.parametrize("segment", [0, 2, -1])
def test_the_preconditioner_inverts_the_components_covariance(segment):
    rng, rows = np.random.default_rng(0), np.delete(np.arange(90), [3, 50])
    codes, groups = rng.integers(0, 255, (12, 90)).astype(np.uint8), np.arange(12) // 4
    components, left_out = Components([codes], np.full(12, 0.01), groups, POOL), np.diag(np.arange(4) < 3)
    projection = Projection.of(np.column_stack([np.ones(88), rng.normal(size=88)]), 0.5 + rng.random(88))
    roots, targets = projection.sqrt_precisions, projection(rng.normal(size=(2, 88)))
    used = projection((codes[groups != segment][:, rows] - 127.0) * 0.01 * roots)
    inverse = Preconditioners(components, rows, 7.0, left_out)(roots, projection.covariates, 1.5)
    expected = targets @ np.linalg.inv(np.eye(88) + 1.5 * used.T @ used / 7)
    assert inverse(targets, np.full(2, segment)) == pytest.approx(expected, abs=1e-3)


def test_preconditioned_solves_are_the_same_in_under_half_the_passes(linked):
    whole, _ = linked
    rows, found, passes = np.flatnonzero(np.arange(800) % 11), [], []
    projection = Projection.of(np.ones((len(rows), 1)))
    targets, own = projection(np.random.default_rng(0).normal(size=(7, len(rows)))), Subset(whole, rows, 800)
    assert own.preconditioners
    for each in (own, own.in_float64()):
        before = whole.operator.passes
        found.append(Covariance(each, projection, 3.0).solve(targets, 1e-3, np.arange(7)))
        passes.append(whole.operator.passes - before)
    assert found[0] == pytest.approx(found[1], abs=5e-3) and 2 * passes[0] < passes[1]


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_preconditioned_reml_agrees_with_the_decomposition(linked, share):
    whole, calls = linked
    projection = Projection.of(design := np.ones((800, 1)))
    y = projection(heritable(calls, share, 1))
    earlier = Spectrum.of(whole, projection, projection(heritable(calls, 0.45, 2)))
    for spectrum in (Spectrum.of(whole, projection, y), Spectrum.of(whole, projection, y, earlier=earlier)):
        assert spectrum.best_h2() == pytest.approx(reml(y, design, kinship(calls)), abs=0.015)


def test_reml_goes_on_from_a_first_step_at_zero(linked, monkeypatch):
    """A trait that was regressed on the leading components looks at first as if it had no heritability."""
    (whole, calls), best, seen = linked, Spectrum.best_h2, []
    projection = Projection.of(design := np.ones((800, 1)))
    y = projection(heritable(calls, 0.3, 1))
    monkeypatch.setattr(Spectrum, "best_h2", lambda self: (seen.append(1), best(self) * (len(seen) > 1))[1])
    assert best(Spectrum.of(whole, projection, y)) == pytest.approx(reml(y, design, kinship(calls)), abs=0.01)
    assert len(seen) > 1


def test_a_trait_of_noise_takes_few_passes(linked):
    whole, projection = linked[0], Projection.of(np.ones((800, 1)))
    assert whole.preconditioners
    before = whole.operator.passes
    traits = projection(np.random.default_rng(0).normal(size=(6, 800)))
    assert min(Spectrum.of(whole, projection, y).best_h2() for y in traits) == 0
    assert whole.operator.passes - before <= 6 * 6


def test_gblup_from_the_calls_takes_a_few_markers(monkeypatch):
    """Their kinship has fewer directions than are looked for."""
    genotypes = held(family_codes(400, 5), sites(5, 1))
    pheno, options = sheet(genotypes, y=heritable(centred(genotypes))), {"trees": 4, "importance": "impurity"}
    exact = weald.fit(genotypes, pheno=pheno, model="gblup", **options).effects["effect"].to_numpy()
    force_solver(monkeypatch, "calls")
    found = weald.fit(genotypes, pheno=pheno, model="gblup", **options).effects["effect"].to_numpy()
    assert found == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("solver", ["matrix", "calls"])
def test_a_few_carriers_get_the_variance_of_strangers_or_of_a_family(monkeypatch, solver):
    """One variance ratio for all made a singleton's chi-squared a quarter too high."""
    rng, rare = np.random.default_rng(0), np.zeros((300, 900), np.uint8)
    for number, row in enumerate(rare):
        family = 15 * rng.integers(60)
        row[[family, rng.choice(900, 6), family + np.arange(6)][number // 100]] = 1
    rare[::2] = 2 - rare[::2]
    array = held(family_codes(900))
    both = held(
        np.vstack([rare, family_codes(900)]),
        [(c, p + 1, f"r{v}", a, b) for c, p, v, a, b in sites(300)] + sites(1200),
    )
    trait = heritable(centred(array), 0.7)
    trait[::50] = np.nan
    run = lambda: weald.assoc(both, pheno=sheet(array, y=trait)).assoc  # noqa: E731
    exact = run()
    force_solver(monkeypatch, solver)
    is_rare = np.char.startswith(names := np.array(exact["variant"].to_pylist()), "r")
    kinds = np.array([int(name[2:]) // 100 for name in names[is_rare]])
    ratios = (exact["se"].to_numpy() / run()["se"].to_numpy())[is_rare] ** 2
    assert [np.nanmedian(ratios[kinds == kind]) for kind in range(3)] == pytest.approx([1, 1, 1], abs=0.12)
