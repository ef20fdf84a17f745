import numpy as np
import pytest
from structured_cohorts import cohort, linked, structured

from weald._genotypes.source import Samples
from weald._ranking.ranking import unstable_ranking
from weald._study import warnings
from weald._study.ancestry import sketch_ancestry
from weald._tasks import Classification, Regression


def noise(samples, seed=5):
    return np.random.default_rng(seed).normal(size=samples)


def sketch(codes):
    genotypes = cohort(codes)
    return sketch_ancestry(genotypes, genotypes.stats().maf)


def test_a_trait_that_follows_ancestry_is_noticed_until_it_is_adjusted():
    codes, home = structured(450, 1200, missing=0.02)
    ancestry = sketch(codes)
    assert ancestry.components.shape == ancestry.shared.shape == (450, 2)
    assert "--pcs 4" in warnings.follows_ancestry(Regression().responses(noise(450) + home / 2), ancestry)
    assert "still follows" in warnings.follows_ancestry(
        Classification("abc").responses(home), ancestry, pcs=1
    )
    assert warnings.follows_ancestry(Regression().responses(noise(450)), ancestry) is None


def test_one_long_linked_region_is_not_ancestry():
    codes = np.vstack([linked(450, 200, change=0.005), linked(450, 800, seed=1)])
    ancestry = sketch(codes)
    assert abs(np.corrcoef(ancestry.components[:, 0], codes[100])[0, 1]) > 0.8
    assert warnings.follows_ancestry(Regression().responses(codes[100] + noise(450)), ancestry) is None


@pytest.mark.parametrize("codes", [linked(12, 100), linked(200, 5), np.tile(linked(200, 1), (90, 1))])
def test_too_little_data_gives_no_sketch(codes):
    assert sketch(codes) is None


@pytest.mark.parametrize("source", ["file", "chrX"])
def test_a_trait_that_follows_sex_is_noticed(source):
    codes, male = linked(400, 80, change=1), np.arange(400) % 2 == 0
    if source == "file":
        genotypes = cohort(codes, samples=Samples(list(map(str, range(400))), None, [0, *(2 - male[1:])]))
    else:
        codes[:, male] = codes[:, male] // 2 * 2
        genotypes = cohort(codes, "chrX")
    assert "follows sex" in warnings.follows_sex(Regression().responses(noise(400) + male), genotypes)
    assert warnings.follows_sex(Regression().responses(noise(400)), genotypes) is None
    assert warnings.follows_sex(Regression().responses(noise(400) + male), cohort(codes)) is None


@pytest.mark.parametrize(("variants", "rate", "warns"), [(300, 0.02, True), (1, 0.5, True), (0, 0, False)])
def test_missingness_that_differs_between_classes_is_noticed(variants, rate, warns):
    codes, case = linked(500, 300, missing=0.03), np.arange(500) % 2
    codes[:variants][np.random.default_rng(3).random((variants, 500)) < rate * case] = 255
    genotypes = cohort(codes)
    said = warnings.missingness_differs(Classification("ab").responses(case), 2, genotypes)
    assert "Give the batch as a covariate" in said if warns else said is None
    assert "--geno" not in (said or "")  # it would drop most of these variants


def test_halves_that_disagree_ask_for_more_trees():
    first = np.linspace(1, 2, 30)
    assert unstable_ranking(first, first * 1.1, 100) is None
    assert unstable_ranking(first * 0, first * 0, 100) is None
    assert "50%" in (said := unstable_ranking(first, first * 3, 100)) and "--trees 2" in said
