"""The full test of a pair, against plain matrix algebra, and on traits that would fool a plain one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plain_pairs
import pytest
from relatives import centred, family_codes, held, heritable, kinship
from scipy.special import expit

from weald._mixed.fitting import Trait
from weald._mixed.joint import JointModel
from weald._mixed.kinship import MatrixKinship
from weald._pairs.testing import interaction
from weald._pairs.testing.guards import LikelihoodRatio, RobustErrors

PAIRS = np.arange(24).reshape(-1, 2)


def run(trait, codes, pairs=PAIRS, matrix=None, may_factor=True):
    with ThreadPoolExecutor(1) as pool:
        whole = None if matrix is None else MatrixKinship(matrix.astype(np.float32), pool)
        model = JointModel(trait, whole, may_factor)
        return model, interaction.test_pairs(model, held(codes), pairs, 2)


def plain_trait(values, is_case=False):
    return Trait(values, np.ones((len(values), 1)), np.full(len(values), values.mean()) if is_case else None)


@pytest.fixture
def unguarded(monkeypatch):
    for guard in (RobustErrors, LikelihoodRatio):
        monkeypatch.setattr(guard, "share", lambda *_: 1.0)


@pytest.fixture(scope="module")
def families():
    codes, rng = family_codes(), np.random.default_rng(0)
    calls, design = centred(held(codes)), np.column_stack([np.ones(300), rng.normal(size=300), codes[2]])
    values = heritable(calls) + design[:, 1] + 0.9 * calls[:, 0] * calls[:, 1]
    codes[4:12][rng.random((8, 300)) < 0.15] = 255
    return codes, Trait(values, design), kinship(calls)


@pytest.mark.parametrize("is_related", [False, True])
def test_without_its_guard_it_is_the_f_test_of_generalised_least_squares(families, unguarded, is_related):
    codes, trait, matrix = families
    model, tests = run(trait, codes, matrix=matrix if is_related else None)
    covariance = np.eye(300) + model.fit.gamma * matrix
    plain = [plain_pairs.f_test(*codes[pair], trait.values, trait.design, covariance) for pair in PAIRS]
    assert (model.fit.gamma > 0.2) == is_related
    assert tests.df.tolist() == [freedom for _, freedom in plain] and len(set(tests.df)) > 1
    assert tests.chi2 == pytest.approx([chi2 for chi2, _ in plain], abs=1e-3)


def test_without_a_factor_the_best_pairs_are_exact_and_the_others_are_cautious(families, unguarded):
    codes, trait, matrix = families
    exact, slow = (run(trait, codes, matrix=matrix, may_factor=may)[1] for may in (True, False))
    assert exact.p[0] < 1e-6 and slow.chi2[0] == pytest.approx(exact.chi2[0], rel=0.01)
    assert slow.chi2[1:].sum() < 0.95 * exact.chi2[1:].sum()


def test_inbred_lines_have_one_degree_of_freedom():
    rng = np.random.default_rng(1)
    codes = 2 * rng.binomial(1, 0.5, (24, 200))
    assert set(run(plain_trait(rng.normal(size=200)), codes)[1].df) == {1}


@pytest.mark.parametrize("is_case", [False, True])
def test_p_is_nearly_uniform_with_no_interaction(is_case):
    rng = np.random.default_rng(2)
    codes, values = rng.binomial(2, 0.4, (800, 1000)), rng.normal(size=1000)
    p = run(
        plain_trait(1.0 * (values > 0) if is_case else values, is_case), codes, np.arange(800).reshape(-1, 2)
    )[1].p
    assert 0.02 < np.mean(p < 0.05) < 0.075 and 0.4 < np.mean(p < 0.5) < 0.56


def fooling(kind):
    """Codes and a trait with no interaction, where the plain test sees one."""
    rng = np.random.default_rng(3)
    codes, values = rng.binomial(2, 0.2, (2, 4000)), rng.normal(size=4000)
    rare = np.flatnonzero((codes == 2).all(axis=0))
    if kind == "an outlier in a small cell":
        values[rare[0]] = 25
    elif kind == "variance that differs by genotype":
        values *= 1 + 5 * (codes[0] == 2)
        values[rare] = np.linspace(-3, 12, len(rare))
    else:
        values = 1.0 * (rng.random(4000) < 0.01)
        values[rare[:2]] = 1
    return codes, plain_trait(values, kind == "two cases in a small cell")


@pytest.mark.parametrize(
    "kind", ["an outlier in a small cell", "variance that differs by genotype", "two cases in a small cell"]
)
def test_the_guard_sees_through(kind, request):
    codes, trait = fooling(kind)
    guarded = run(trait, codes, PAIRS[:1])[1].p[0]
    request.getfixturevalue("unguarded")
    assert run(trait, codes, PAIRS[:1])[1].p[0] < 1e-7 and guarded > 1e-3


def test_for_cases_interaction_is_in_log_odds():
    rng = np.random.default_rng(4)
    codes = rng.binomial(2, 0.4, (2, 8000))
    is_case = 1.0 * (rng.random(8000) < expit(1.3 * codes.sum(axis=0) - 4.5))
    assert run(plain_trait(is_case), codes, PAIRS[:1])[1].p[0] < 1e-12
    assert run(plain_trait(is_case, True), codes, PAIRS[:1])[1].p[0] > 0.01
