"""The tests of a gene, beside plain matrix algebra, and on traits whose answer is known."""

import numpy as np
import pytest
from cohorts import write_plink
from rare.exomes import COMMON, EXOME, GENES, NOISE, SAMPLES, SIZE, Exome, widest
from relatives import centred, force_solver, held, heritable, kinship, sheet
from scipy import stats
from sklearn.linear_model import LogisticRegression
from studies import read_summary, read_tsv

import weald
from weald._genotypes.source import Samples
from weald._stats.joining import chi_squares_tail

SIGNS = np.tile([1, -1, -1, 1, 1, -1, 1, -1], 2)


@pytest.fixture
def sets(save):
    return save(EXOME.set_list(), "sets")


def plain_tests(calls, y, design, covariance):
    """p of the burden test, SKAT, ACAT and uncollapsed SKAT, and the burden's beta."""
    inverse = np.linalg.inv(covariance)
    p = inverse - inverse @ design @ np.linalg.solve(design.T @ inverse @ design, design.T @ inverse)
    noise = y @ p @ y / (len(y) - design.shape[1])
    is_rarest = calls.sum(axis=0) <= 10
    collapsed = np.column_stack([calls[:, ~is_rarest], calls[:, is_rarest].max(axis=1)])

    def weighted(x):
        return x * (1 - x.mean(axis=0) / 2) ** 24

    def skat(x):
        eigenvalues = np.linalg.eigvalsh(x.T @ p @ x)
        return chi_squares_tail(eigenvalues[eigenvalues > 1e-9], np.sum((x.T @ p @ y) ** 2) / noise)

    each, frequencies = np.array([skat(x[:, None]) for x in collapsed.T]), collapsed.mean(axis=0) / 2
    shares = frequencies * (1 - frequencies) ** 49
    acat = stats.cauchy.sf(np.average(stats.cauchy.isf(np.minimum(each, 0.99)), weights=shares))
    return [
        skat(weighted(calls).sum(axis=1)[:, None]),
        skat(weighted(collapsed)),
        acat,
        skat(weighted(calls)),
    ]


def p_values(row):
    return [row[name] for name in ("p_burden", "p_skat", "p_acat", "p_uncollapsed")]


def test_unrelated_samples(sets):
    age = np.random.default_rng(2).normal(size=SAMPLES)
    y = NOISE + age + 0.4 * EXOME.gene(0).sum(axis=1)
    found = EXOME.rare({"y": y, "age": age}, covar_name="age", set_list=sets)
    for gene in (0, 1, 2):
        expected = plain_tests(EXOME.gene(gene), y, np.column_stack([np.ones(SAMPLES), age]), np.eye(SAMPLES))
        assert p_values(widest(found, f"G{gene}")) == pytest.approx(expected, rel=0.005)
    row = widest(found)
    assert (row["variants"], row["carriers"]) == (SIZE, EXOME.gene(0).any(axis=1).sum())
    assert row["beta"] == pytest.approx(0.4, abs=2 * row["se"]) and row["se"] == pytest.approx(0.1, abs=0.02)
    assert found.genes["gene"][0].as_py() == "G0" and row["q"] == pytest.approx(GENES * row["p"])


@pytest.mark.parametrize(("solver", "gap"), [("exact", 0.005), ("matrix", 0.12)])
def test_relatives(sets, monkeypatch, solver, gap):
    """The carriers of the first gene are strangers, and those of the third are sibs."""
    force_solver(monkeypatch, solver)
    codes = EXOME.codes.copy()
    for at, row in enumerate(codes[COMMON + 2 * SIZE :][:SIZE]):
        row[:] = np.isin(np.arange(SAMPLES) // 5, 10 * at + np.arange(1 + at % 4)) & (
            np.arange(SAMPLES) % 5 < 3
        )
    exome = Exome(codes, EXOME.rows)
    calls = centred(exome.genotypes)
    y = heritable(calls, 0.4) + 0.2 * exome.gene(0).sum(axis=1) + 0.3 * exome.gene(2).sum(axis=1)
    found = exome.rare(y, set_list=sets, kinship="auto")
    share, is_other = found.summary["heritability"], np.array([row[0] != "1" for row in EXOME.rows])
    covariance = np.eye(SAMPLES) + share / (1 - share) * kinship(calls[:, is_other])
    for gene in (0, 2):
        expected = plain_tests(exome.gene(gene), y, np.ones((SAMPLES, 1)), covariance)
        assert np.log10(p_values(widest(found, f"G{gene}"))) == pytest.approx(np.log10(expected), abs=gap)
    assert share > 0.2


def traits(risk):
    rng = np.random.default_rng(3)
    time = rng.exponential(np.exp(-risk))
    return {
        "measured": {"y": NOISE + 0.6 * risk},
        "skewed": {"y": np.exp(0.5 * (NOISE + 0.8 * risk))},
        "cases": {"y": 1 * (1.3 * risk + rng.logistic(size=SAMPLES) > 1.5)},
        "classes": {"y": np.array(["a", "b", "c"])[np.digitize(NOISE + risk, [-0.6, 0.6])]},
        "events": {"y": 1 * (time < 1), "t": np.minimum(time, 1)},
        "few events": {"y": 1 * (time < 0.15), "t": np.minimum(time, 0.15)},
    }


@pytest.mark.parametrize("kind", traits(NOISE))
def test_genes_with_effects_of_one_sign_and_of_both_are_found(sets, kind):
    columns = traits(1.1 * EXOME.gene(3).sum(axis=1) + 2.4 * EXOME.gene(8) @ SIGNS)[kind]
    found = EXOME.rare(columns, set_list=sets, time="t" if "t" in columns else None)
    assert set(found.genes["gene"][:2].to_pylist()) == {"G3", "G8"} and found.genes["q"][1].as_py() < 0.01
    one, both = widest(found, "G3"), widest(found, "G8")
    assert both["p_uncollapsed"] < both["p_burden"] and (
        one["beta"] is None if kind == "classes" else one["beta"] > 0
    )


def test_a_large_effect_on_cases_is_a_log_odds_ratio(sets):
    burden = EXOME.gene(0).sum(axis=1)
    y = 1 * (2.5 * burden + np.random.default_rng(0).logistic(size=SAMPLES) > 3)
    expected = LogisticRegression(C=1e9).fit(burden[:, None], y).coef_[0, 0]
    row = widest(EXOME.rare(y, set_list=sets))
    assert row["beta"] == pytest.approx(expected, rel=0.06) and row["cases"] == y[burden > 0].sum()


@pytest.mark.parametrize("y", [np.where(np.arange(SAMPLES) == 0, 40, NOISE), 1 * (np.arange(SAMPLES) < 6)])
def test_one_extreme_carrier_makes_no_gene(sets, y):
    codes = EXOME.codes.copy()
    codes[[COMMON, COMMON + 1]] = np.arange(SAMPLES) == 0
    assert widest(EXOME.rare(y, held(codes, EXOME.rows), set_list=sets))["p"] > 5e-4


def test_a_gene_that_echoes_a_common_signal_is_gone_given_it(sets, save, tmp_path):
    codes = EXOME.codes.copy()
    codes[0] = EXOME.gene(0).any(axis=1) | (np.arange(SAMPLES) % 9 == 0)
    y, genotypes = NOISE + codes[0] + 0.7 * EXOME.gene(2).sum(axis=1), held(codes, EXOME.rows)
    before = EXOME.rare(y, genotypes, set_list=sets)
    weald.assoc(genotypes, pheno=sheet(genotypes, y=y), kinship="none", maf=0.02, out=tmp_path / "common")
    after = [
        EXOME.rare(y, genotypes, set_list=sets, **how)
        for how in ({"signals": tmp_path / "common.loci.tsv"}, {"signals": save("v0\n")}, {"condition": "v0"})
    ]
    assert widest(before)["p"] < 1e-6
    for found in after:
        assert widest(found)["p"] > 0.01 and widest(found, "G2")["p"] < 1e-4
        assert widest(found)["p_burden"] == pytest.approx(widest(after[2])["p_burden"], rel=0.15)
    assert (
        widest(EXOME.rare(y, genotypes, set_list=sets, signals=save("v0\n"), locus_kb=10))["p"]
        == widest(before)["p"]
    )


def test_a_genes_result_depends_on_nothing_beside_it(sets, save, tmp_path):
    y = heritable(centred(EXOME.genotypes)) + EXOME.gene(1).sum(axis=1)
    pheno, bed = (
        sheet(EXOME.genotypes, y=y, ill=1 * (y > 1)),
        write_plink(tmp_path / "a", EXOME.codes, variants=EXOME.rows),
    )
    together = weald.rare(bed, pheno=pheno, all_traits=True, set_list=sets, threads=2, out=tmp_path / "r")
    null, alone = (
        weald.null(bed, pheno=pheno, all_traits=True, out=tmp_path / "n"),
        save(EXOME.set_list().split("\n")[1]),
    )
    for name, result in together.items():
        own = weald.rare(EXOME.genotypes[::-1], null=null, pheno_name=name, set_list=alone, threads=1)
        assert p_values(widest(own, "G1")) == pytest.approx(p_values(widest(result, "G1")), rel=1e-3, abs=0)
    assert [row["significant_genes"] for row in read_tsv(tmp_path / "r.traits.tsv")] == ["1", "1"]


def test_a_gene_with_very_many_variants_has_its_rarest_collapsed(sets, monkeypatch):
    expected = widest(EXOME.rare(NOISE, set_list=sets))
    monkeypatch.setattr("weald._rare.tests.MOST_APART", 6)
    found = widest(EXOME.rare(NOISE, set_list=sets))
    assert found["p_uncollapsed"] is None and p_values(found)[:3] == pytest.approx(p_values(expected)[:3])


def test_sex_is_a_covariate_on_x(save):
    rng, exome = np.random.default_rng(0), Exome.simulated()
    is_male, codes = np.arange(SAMPLES) % 2 == 0, exome.codes.copy()
    codes[-SIZE:] = 2 * (is_male & (rng.random((SIZE, SAMPLES)) < 0.015))
    rows = [*exome.rows[:-SIZE], *(("X", *row[1:]) for row in exome.rows[-SIZE:])]
    samples = Samples(exome.genotypes.samples.ids, None, (2 - is_male).tolist())
    found = exome.rare(
        NOISE + 3 * is_male, held(codes, rows, samples=samples), set_list=save(exome.set_list())
    )
    assert widest(found, "G11")["chrom"] == "X" and widest(found, "G11")["p"] > 0.01


def test_the_files_and_the_page_show_what_drives_a_gene(save, tmp_path):
    names = save(EXOME.set_list().replace("G0 ", "=<i>G0 "), "sets")
    found = EXOME.rare(NOISE + 2 * EXOME.gene(0)[:, 7], set_list=names, out=tmp_path / "r", figures="svg")
    rows, (first, *_) = read_tsv(tmp_path / "r.rare.tsv"), read_tsv(tmp_path / "r.drivers.tsv")
    contract = "gene chrom start end mask max_freq variants carriers beta se p_burden p_skat p_acat p q"
    assert list(rows[0])[:15] == contract.split() and len(rows) == 2 * GENES and rows[0]["gene"] == "'=<i>G0"
    assert (first["variant"], first["carriers"]) == ("g0_7", "17") and float(first["p_without"]) > 0.01
    page = (tmp_path / "r.html").read_text()
    assert "Without g0_7, which matters most" in page and "<i>" not in page.replace("\\u003ci", "")
    assert read_summary(tmp_path / "r")["significant_genes"] == 1 and "=<i>G0" in repr(found)
