"""Traits without any cause that break the assumptions of a plain test."""

import os
import subprocess
import sys

import numpy as np
import pytest
from cohorts import write_plink
from relatives import centred, family_codes, force_solver, held, heritable, sheet, sites
from studies import read_tsv, write_csv

import weald


def assoc_of(codes, values, **options):
    genotypes = held(codes)
    return weald.assoc(
        genotypes, pheno=sheet(genotypes, y=values, **options.pop("columns", {})), pheno_name="y", **options
    )


def assert_null(found):
    p = found.assoc["p"].to_numpy()
    assert (
        not len(found.loci) and np.sum(found.assoc["q"].to_numpy() <= 0.05) <= 1 and np.mean(p < 0.01) < 0.02
    )


@pytest.mark.parametrize("kind", ["measured", "cases", "iterative", "unrelated"])
def test_inbreeding_depression(monkeypatch, kind):
    force_solver(monkeypatch, "calls" if kind == "iterative" else "exact")
    rng = np.random.default_rng(0)
    inbreeding, haplotypes = rng.choice([0, 0.25, 0.5, 0.9], 600), rng.random((2, 1500, 600)) < 0.4
    codes = np.where(rng.random((1500, 600)) < inbreeding, 2 * haplotypes[0], haplotypes.sum(axis=0))
    values = rng.normal(size=600) - 3 * inbreeding
    assert_null(
        assoc_of(
            codes,
            (values > -1) * 1 if kind == "cases" else values,
            kinship="none" if kind == "unrelated" else "auto",
        )
    )


@pytest.mark.parametrize("kind", ["exact", "calls", "narrow", "covariate"])
def test_a_group_with_another_spread(monkeypatch, kind):
    force_solver(monkeypatch, kind)
    rng, is_other = np.random.default_rng(0), np.arange(700) < (560 if kind == "narrow" else 140)
    frequencies = np.where(
        is_other, rng.uniform(0.2, 0.5, (1500, 1)), rng.choice([0.01, 0.02, 0.3], (1500, 1))
    )
    codes, values = rng.binomial(2, frequencies), rng.normal(size=700) * (1 + 1.5 * is_other)
    options = (
        {"columns": {"group": is_other * 1}, "covar_name": "group", "kinship": "none"}
        if kind == "covariate"
        else {}
    )
    assert_null(assoc_of(codes, values, **options))
    codes[5] = rng.binomial(2, 0.5, 700)
    (row,) = assoc_of(codes, 10 * (values + codes[5]), **options).loci.to_pylist()
    assert row["variant"] == "v5" and abs(row["beta"] - 10) < 3 * row["se"]


@pytest.mark.parametrize(
    ("carriers", "draw"), [(1, "exponential"), (1, "lognormal"), (1, "standard_cauchy"), (2, "lognormal")]
)
def test_a_few_extreme_carriers_support_no_lower_p_than_their_ranks(carriers, draw):
    values, codes = np.sort(np.abs(getattr(np.random.default_rng(0), draw)(size=300))), family_codes(size=1)
    codes[7] = np.arange(300) >= 300 - carriers
    assert assoc_of(codes, values).assoc["p"][7].as_py() > 0.1 / 300**carriers


@pytest.mark.parametrize("odds", [7, 50])
def test_a_large_odds_ratio_among_relatives_is_within_a_tenth(odds):
    genotypes, rng = held(family_codes(900, 600, size=30)), np.random.default_rng(0)
    calls, traits = centred(genotypes), {}
    causes = np.argsort(-calls.var(axis=0))[:6]
    for at in causes:
        genetic = calls @ rng.normal(size=600)
        traits[f"v{at}"] = (
            rng.logistic(size=900) < np.log(odds) * calls[:, at] + 0.5 * genetic / genetic.std()
        ) * 1
    found = weald.assoc(genotypes, pheno=sheet(genotypes, **traits), all_traits=True)
    assert np.mean([found[f"v{at}"].assoc["beta"][at].as_py() for at in causes]) == pytest.approx(
        np.log(odds), rel=0.1
    )


def test_every_p_of_a_fit_is_the_same_with_another_processors_arithmetic(tmp_path):
    codes = family_codes(450, size=30)
    values = heritable(centred(held(codes)), 0.5) + 0.7 * codes[250]
    bed = write_plink(tmp_path / "c", codes, variants=sites(1200))
    pheno = write_csv(tmp_path / "t.csv", {"sample": [f"S{at}" for at in range(450)], "y": values})
    weald.fit(bed, pheno=pheno, trees=100, out=tmp_path / "here")
    command = [
        sys.executable,
        "-m",
        "weald",
        "fit",
        bed,
        "--pheno",
        pheno,
        "--trees",
        "100",
        "--out",
        tmp_path / "there",
    ]
    subprocess.run(
        command, env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}, check=True, capture_output=True
    )
    here, there = (read_tsv(tmp_path / f"{name}.importance.tsv") for name in ("here", "there"))
    assert [row["p_forest"] for row in here] == [row["p_forest"] for row in there]
    assert [float(row["p"]) for row in here] == pytest.approx([float(row["p"]) for row in there], rel=5e-3)
