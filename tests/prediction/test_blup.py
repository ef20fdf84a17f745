"""BLUP and its unseen predictions, against refits in plain matrix algebra."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from relatives import centred, family_codes, held, heritable, kinship, reml

from weald._mixed.fitting import Trait
from weald._mixed.kinship import MatrixKinship
from weald._prediction import blup
from weald._prediction.blup import best_blend, fit_blup

SAMPLES = 120


@pytest.fixture(scope="module")
def given():
    rng, calls = np.random.default_rng(1), centred(held(family_codes(SAMPLES, 400, size=6)))
    design = np.column_stack([np.ones(SAMPLES), rng.normal(size=SAMPLES)])
    return kinship(calls), design, 50 + 3 * heritable(calls, 0.6) + design[:, 1]


def dense(matrix):
    return MatrixKinship(matrix.astype(np.float32), ThreadPoolExecutor(1))


def plain(matrix, design, trait, weights, ratio, known):
    """Every sample's prediction from the `known` ones."""
    inverse = np.linalg.inv(ratio * matrix[np.ix_(known, known)] + np.diag(1 / weights[known]))
    own = design[known]
    fixed = np.linalg.solve(own.T @ inverse @ own, own.T @ inverse @ trait[known])
    return design @ fixed + ratio * matrix[:, known] @ inverse @ (trait[known] - own @ fixed)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("size", [1, 6])
def test_unseen_predictions_are_those_of_a_refit_without_the_family(given, is_weighted, size):
    (matrix, design, trait), families = given, np.arange(SAMPLES) // size
    weights = np.tile([0.5, 1.5], SAMPLES // 2) if is_weighted else np.ones(SAMPLES)
    roots = np.sqrt(weights)
    share = reml(roots * trait, roots[:, None] * design, matrix * np.outer(roots, roots))
    found = fit_blup(Trait(trait, design, None, weights), dense(matrix), families if size > 1 else None)
    model = matrix, design, trait, weights, share / (1 - share)
    assert design @ found.fixed + matrix @ found.alpha == pytest.approx(
        plain(*model, families >= 0), abs=1e-3
    )
    refits = [plain(*model, families != own)[families == own] for own in np.unique(families)]
    assert found.left_out == pytest.approx(np.concatenate(refits), abs=1e-3)


def test_a_sample_alone_in_its_level_is_not_predicted_by_its_own_trait(given):
    matrix, design, trait = given
    alone = np.arange(SAMPLES) == 7
    found = fit_blup(Trait(trait + 100 * alone, np.column_stack([design, alone])), dense(matrix))
    assert abs(found.left_out[7] - trait[7]) < 10


def test_without_a_matrix_the_model_is_the_same_and_folds_stand_in(given):
    matrix, design, trait = given

    unformed = dense(matrix)
    unformed.is_dense = False
    exact, found = (fit_blup(Trait(trait, design), own) for own in (dense(matrix), unformed))
    assert design @ found.fixed + matrix @ found.alpha == pytest.approx(
        design @ exact.fixed + matrix @ exact.alpha, abs=0.2
    )
    accuracies = [np.corrcoef(trait, each.left_out)[0, 1] for each in (exact, found)]
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.08)


def test_a_second_kernel_gets_a_share_only_where_it_helps(given):
    matrix, design, trait = given
    groups = np.arange(SAMPLES) % 10
    second = dense(groups[:, None] == groups)
    assert best_blend(Trait(trait + 5 * groups, design), dense(matrix), second) == blup.SECOND_WEIGHTS[-1]
    even = trait - (np.bincount(groups, trait) / np.bincount(groups))[groups]
    assert best_blend(Trait(even, design[:, :1]), dense(matrix), second) == 0
