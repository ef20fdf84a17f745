"""The mixed model for a measurement, against generalised least squares written out in full."""

import numpy as np
import pytest
from relatives import centred, family_codes, force_solver, gls, held, heritable, kinship, reml, sheet, sites

import weald
from weald.imru import SequentialEngine

COLUMNS = ("beta", "se", "p_additive", "p_genotypic")


def check(genotypes, left_out, rows=(0, 333, 1199), ploidy=2, used=slice(None)):
    """`left_out(row)` marks the variants that leave the kinship while that one is tested."""
    calls, age = centred(genotypes), np.random.default_rng(1).normal(size=len(genotypes))
    trait = heritable(calls) + age + calls[:, 333] / 2
    found = weald.assoc(
        genotypes, pheno=sheet(genotypes, y=trait, age=age)[used], pheno_name="y", covar_name="age"
    )
    design = np.column_stack([np.ones(len(age)), age])[used]
    share = reml(trait[used], design, kinship(calls)[used, used])
    assert 0.1 < share < 0.9 and found.summary["heritability"] == pytest.approx(share, abs=1e-4)
    ours = {row["variant"]: row for row in found.assoc.to_pylist()}
    for row in rows:
        covariance = share * kinship(calls[:, ~left_out(row)])[used, used] + (1 - share) * np.eye(len(design))
        own = genotypes[used, [row]]
        count = np.rint(own.to_numpy()[:, 0])
        classes = np.where(np.isnan(count), np.nan, count == np.arange(ploidy + 1)[:, None])
        marks = np.nan_to_num(classes - np.nanmean(classes, axis=1, keepdims=True))
        heterozygous = marks[1:-1] if np.count_nonzero(np.nansum(classes, axis=1)) > 2 else []
        additive = gls(trait[used], design, centred(own), covariance)
        genotypic = gls(trait[used], design, np.column_stack([centred(own), *heterozygous]), covariance)[2]
        assert [ours[f"v{row}"][name] for name in COLUMNS] == pytest.approx([*additive, genotypic], rel=3e-3)
    return found


def own_chromosome(row):
    return np.arange(1200) // 200 == row // 200


def test_each_chromosome_is_left_out_and_missing_calls_count_as_the_mean():
    codes = family_codes()
    codes[np.random.default_rng(0).random(codes.shape) < 0.03] = 255
    found = check(held(codes), own_chromosome).assoc
    p = np.array([found[name].to_numpy() for name in ("p_additive", "p_genotypic", "p")])
    tests = sum((codes == code).any(axis=1) for code in range(3)) - 1
    assert p[2] == pytest.approx(np.minimum(tests * p[:2].min(axis=0), 1))
    assert found["n"].to_pylist() == (codes != 255).sum(axis=1).tolist()


def test_kinship_is_scaled_over_the_samples_without_the_trait_too():
    check(held(family_codes()), own_chromosome, used=slice(90, None))


def test_tetraploids_have_a_degree_of_freedom_for_each_genotype():
    check(held(family_codes(ploidy=4), scale=1), own_chromosome, ploidy=4)


def test_dosages():
    codes = family_codes() * 90 + np.random.default_rng(0).integers(20, size=(1200, 300))
    check(held(codes, scale=100), own_chromosome)


def test_inbred_lines_have_one_degree_of_freedom():
    found = check(held(2 * (family_codes() > 0)), own_chromosome).assoc
    assert found["p_genotypic"].to_pylist() == found["p_additive"].to_pylist() == found["p"].to_pylist()


def test_with_no_map_the_whole_kinship_is_used():
    rows = [("0", 0, *row[2:]) for row in sites(1200)]
    check(held(family_codes(), rows), lambda row: np.zeros(1200, bool))


def test_on_one_chromosome_three_windows_are_left_out():
    check(held(family_codes(), sites(1200, 1)), lambda row: abs(np.arange(1200) // 100 - row // 100) <= 1)


def test_a_thousand_scaffolds_are_pooled():
    check(held(family_codes(), sites(1200, 1200)), lambda row: np.arange(1200) // 48 == row // 48)


def test_what_cannot_be_tested_has_no_figures():
    codes = family_codes()
    codes[5], codes[6], codes[8] = 2, 255, 2 - codes[7]
    genotypes = held(codes)
    found = weald.assoc(
        genotypes, pheno=sheet(genotypes, y=heritable(centred(genotypes))), condition="v7"
    ).assoc
    assert [row["variant"] for row in found.to_pylist() if row["p"] is None] == ["v5", "v6", "v7", "v8"]
    assert all(found[name].null_count == 4 for name in (*COLUMNS, "q"))


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_the_traits_units_change_only_the_effects(factor):
    genotypes = held(family_codes())
    trait = heritable(centred(genotypes))
    plain, scaled = (
        weald.assoc(genotypes, pheno=sheet(genotypes, y=y)).assoc for y in (trait, (trait + 50) * factor)
    )
    assert scaled["p"].to_numpy() == pytest.approx(plain["p"].to_numpy(), rel=1e-3)
    assert scaled["se"].to_numpy() / factor == pytest.approx(plain["se"].to_numpy(), rel=1e-3)


@pytest.mark.parametrize(("samples", "most_dense"), [(600, 1000), (600, 0), (8300, 0)])
def test_the_iterative_solver_is_close_and_has_one_result_on_any_engine(monkeypatch, samples, most_dense):
    genotypes = held(family_codes(samples, 1200 if samples < 1000 else 240, size=6))
    calls = centred(genotypes)
    pheno = sheet(genotypes, y=heritable(calls) + calls[:, 33] * 14 / samples**0.5)
    exact = weald.assoc(genotypes, pheno=pheno) if samples < 1000 else None
    force_solver(monkeypatch, "matrix" if most_dense else "calls")
    found = weald.assoc(genotypes, pheno=pheno, threads=3, permutations=3)
    again = weald.assoc(
        genotypes,
        pheno=pheno,
        engine=SequentialEngine(),
        partitions=2,
        memory="1M" if not most_dense else None,
        permutations=3,
    )
    assert again.assoc == found.assoc and again.loci == found.loci
    assert found.summary["heritability"] == pytest.approx(
        exact.summary["heritability"] if exact else 0.55, abs=0.04
    )
    if exact:
        ratios = found.assoc["se"].to_numpy() / exact.assoc["se"].to_numpy()
        assert abs(np.median(ratios) - 1) < 0.02 and np.quantile(abs(ratios - 1), 0.99) < 0.08
        assert 0 < abs(ratios[33] - 1) < 0.005


def test_a_kinship_file_is_used_whole(tmp_path, caplog):
    genotypes = held(family_codes())
    trait, matrix = (
        heritable(centred(genotypes)),
        weald.kinship(genotypes[::-1], out=tmp_path / "k").matrix[::-1, ::-1],
    )
    with caplog.at_level("INFO", "weald"):
        found = weald.assoc(genotypes, pheno=sheet(genotypes, y=trait), kinship=tmp_path / "k.grm.bin")
    share, ones = found.summary["heritability"], np.ones((300, 1))
    assert share == pytest.approx(reml(trait, ones, matrix), abs=1e-4) and "used whole" in caplog.text
    expected = gls(trait, ones, centred(genotypes)[:, 4], share * matrix + (1 - share) * np.eye(300))
    assert [found.assoc[name][4].as_py() for name in COLUMNS[:3]] == pytest.approx(expected, rel=1e-3)


def test_the_error_of_heritability_is_its_spread_over_traits():
    genotypes = held(family_codes(300, 300))
    calls = centred(genotypes)
    runs = [
        weald.assoc(genotypes, pheno=sheet(genotypes, y=heritable(calls, seed=seed))).summary
        for seed in range(25)
    ]
    estimates, errors = np.array([[run["heritability"], run["heritability_se"]] for run in runs]).T
    assert abs(estimates.mean() - 0.5) < 0.05 and 0.65 < estimates.std() / errors.mean() < 1.4


def test_sex_is_fitted_for_the_tests_on_x():
    codes, rows, is_male = family_codes(), sites(1200), np.arange(300) % 2 == 0
    codes[1000:, is_male] = 2 * np.random.default_rng(0).binomial(1, codes[1000:, is_male] / 2)
    genotypes = held(codes, [("X" if row[0] == "6" else row[0], *row[1:]) for row in rows])
    trait = heritable(centred(genotypes)[:, :1000]) + 3 * is_male
    p = weald.assoc(genotypes, pheno=sheet(genotypes, y=trait)).assoc["p_genotypic"].to_numpy()[1000:]
    assert p.min() > 1e-4 and 0.35 < np.median(p) < 0.65


def test_one_outlier_does_not_make_a_rare_genotype_significant():
    codes = family_codes()
    codes[10] = np.arange(300) % 2
    codes[10, 0] = 2
    genotypes = held(codes)
    trait = np.random.default_rng(0).normal(size=300)
    trait[1::2] += trait[::2].mean() - trait[1::2].mean()  # so that the others show nothing, even by chance
    trait[0] = 15
    found = weald.assoc(genotypes, pheno=sheet(genotypes, y=trait))
    assert found.assoc["p"][10].as_py() > 1e-3 and not len(found.loci)


@pytest.mark.parametrize("solver", ["exact", "matrix", "calls"])
def test_a_test_depends_on_no_other_variant_or_trait(monkeypatch, solver, tmp_path):
    force_solver(monkeypatch, solver)
    genotypes = held(family_codes())
    y, z = (heritable(centred(genotypes), seed=seed) for seed in range(2))
    y[::7] = z[::5] = np.nan
    pheno, columns = sheet(genotypes, y=y, z=z, case=(z > 0) * 1), ["variant", *COLUMNS]
    together = weald.assoc(genotypes, pheno=pheno, pheno_name=["z", "case", "y"])["y"].assoc
    assert weald.assoc(genotypes, pheno=pheno, pheno_name="y").assoc == together
    (tmp_path / "few").write_text("v3 v700 v701")
    few = weald.assoc(genotypes, pheno=pheno, pheno_name="y", extract=tmp_path / "few").assoc
    for name in columns[1:]:
        assert few[name].to_numpy() == pytest.approx(together[name].to_numpy()[[3, 700, 701]], rel=1e-5)
