"""The mixed model for classes."""

import numpy as np
import pytest
from cohorts import random_codes, write_plink
from relatives import centred, family_codes, held, heritable, sheet
from scipy import stats
from studies import read_tsv

import weald
from weald._stats.saddlepoint import Binomial, Poisson, Score


@pytest.mark.parametrize(("carriers", "cases"), [(20, 4), (60, 8), (300, 22), (10, 5)])
def test_the_saddlepoint_lies_between_the_exact_tails_where_the_normal_one_is_far_off(carriers, cases):
    risk, x = np.full(5000, 0.02), (np.arange(5000) < carriers) - carriers / 5000
    spread = np.sqrt(0.02 * 0.98 * (x @ x))
    score = (cases - 0.02 * carriers) / spread
    p = 2 * stats.norm.sf(Score.of(x[None], Binomial(risk)).normal(Binomial(risk), np.array([score]))[0])
    beyond, with_it = stats.hypergeom.sf([cases, cases - 1], 5000, 100, carriers)
    assert 2 * stats.norm.sf(score) < with_it / 100 and beyond < p < 3 * with_it


def test_unrelated_samples_get_plinks_log_odds(plink2, tmp_path):
    rng, codes = np.random.default_rng(0), random_codes(30, 2000)
    age = rng.normal(size=2000)
    is_case = rng.random(2000) < 1 / (1 + np.exp(2.5 - 0.9 * codes[3] - age))
    bed = write_plink(tmp_path / "c", codes)
    rows = "".join(f"S{at} S{at} {1 + case} {age[at]}\n" for at, case in enumerate(is_case))
    (tmp_path / "t").write_text("FID IID y age\n" + rows)
    flags = ["--pheno", tmp_path / "t", "--pheno-name", "y", "--covar-name", "age"]
    glm = ["--glm", "hide-covar", "omit-ref", "firth", "cols=beta,se,p"]
    theirs = read_tsv(f"{plink2('--bfile', bed.with_suffix(''), *flags, *glm)}.y.glm.firth")
    ours = weald.assoc(bed, pheno=tmp_path / "t", pheno_name="y", covar_name="age", kinship="none").assoc
    for own, their in (("beta", "BETA"), ("se", "SE")):
        assert ours[own].to_numpy() == pytest.approx([float(row[their]) for row in theirs], rel=0.1, abs=0.02)
    assert ours["beta"][3].as_py() == pytest.approx(float(theirs[3]["BETA"]), rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_effect_in_a_long_block_of_linkage_is_not_overstated(seed):
    """Kinship takes up most of such an effect, so the fitted risks already hold it."""
    rng, codes = np.random.default_rng(seed), family_codes(1200, 600)
    causal = rng.binomial(2, 0.5, 1200)
    codes[:50] = np.where(rng.random((50, 1200)) < 0.95, causal, codes[:50])
    codes[0] = causal
    genotypes, is_case = held(codes), rng.random(1200) < 1 / (1 + np.exp(2.5 - 2 * causal))
    found = weald.assoc(genotypes, pheno=sheet(genotypes, y=is_case * 1)).assoc
    assert found["beta"][0].as_py() == pytest.approx(2, rel=0.15)


def test_a_variant_that_only_cases_carry_has_a_finite_effect():
    codes, is_case = random_codes(20, 1000), np.arange(1000) < 30
    codes[0] = np.arange(1000) < 4
    genotypes = held(codes)
    row = weald.assoc(genotypes, pheno=sheet(genotypes, y=is_case * 1), kinship="none").assoc.to_pylist()[0]
    assert 4 < row["beta"] < 8 and 1e-8 < row["p_additive"] < 1e-5  # Fisher's exact test gives 7e-7
    assert 2 * stats.norm.sf(row["beta"] / row["se"]) == pytest.approx(row["p_additive"])


@pytest.mark.parametrize("cuts", [[0.7], [0.33, 0.67]])
def test_classes_that_run_in_families_keep_their_error_rate(cuts):
    genotypes = held(family_codes(450, 1800, size=30))
    causes, tests = centred(genotypes)[:, :900], {"auto": [], "none": []}
    for seed in range(3):
        liability = heritable(causes, 0.7, seed)
        pheno = sheet(
            genotypes, y=np.array(["a", "b", "c"])[np.digitize(liability, np.quantile(liability, cuts))]
        )
        for kinship, found in tests.items():
            found += weald.assoc(genotypes, pheno=pheno, kinship=kinship).assoc["p"].to_pylist()[900:]
    rates = {kinship: np.mean(np.array(found, float) < 0.01) for kinship, found in tests.items()}
    assert rates["auto"] < 0.016 and rates["none"] > 0.05


def test_of_three_classes_the_variant_that_marks_one_is_found():
    codes = family_codes()
    genotypes, rng = held(codes), np.random.default_rng(0)
    labels = np.where(rng.random(300) < 0.1 + 0.35 * codes[700], "c", rng.choice(["a", "b"], 300))
    lead = weald.assoc(genotypes, pheno=sheet(genotypes, y=labels)).loci.to_pylist()[0]
    assert (lead["variant"], lead["beta"]) == ("v700", None) and lead["q"] < 1e-3


@pytest.mark.parametrize("noise", [Binomial(np.array([0.02, 0.6])), Poisson(np.array([0.02, 3.0]))])
@pytest.mark.parametrize("moved", [-2.0, 0.3, 1.5])
def test_the_tilted_mean_and_variance_are_the_cumulants_derivatives(noise, moved):
    low, middle, high = (noise.cumulant(np.full(2, moved + step), noise.mu) for step in (-1e-4, 0, 1e-4))
    expected = [(high - low) / 2e-4, (high - 2 * middle + low) / 1e-8]
    np.testing.assert_allclose(noise.tilted(np.full(2, moved), noise.mu), expected, rtol=1e-4)
