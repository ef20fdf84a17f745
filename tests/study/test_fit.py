"""What a fit finds and writes."""

import logging
import shlex
import weakref

import numpy as np
import pytest
from cohorts import random_codes, sample_ids, write_plink
from studies import CAUSAL, SAMPLES, VARIANTS, read_summary, read_tsv, write_csv

import weald
from weald._genotypes.cohort import Genotypes
from weald._ranking import residual_forest

FOUND = {f"v{index}" for index in CAUSAL}
SUFFIXES = ["html", "importance.tsv", "loci.tsv", "log", "model", "oob.tsv", "sets.tsv", "summary.json"]


def top(table, count=2):
    return set(table["variant"].to_pylist()[:count])


def test_the_files_are_those_of_the_contract(fit_command, small, tmp_path):
    status, out, err = fit_command("--seed", 7)
    prefix = tmp_path / "out/run"
    assert (status, out) == (0, "")
    assert sorted(path.name for path in prefix.parent.iterdir()) == [f"run.{suffix}" for suffix in SUFFIXES]

    importance = read_tsv(f"{prefix}.importance.tsv")
    assert list(importance[0])[:9] == ["variant", "chrom", "pos", "ref", "alt", "maf", "importance", "p", "q"]
    scores = [float(row["importance"]) for row in importance]
    assert len(scores) == VARIANTS and scores == sorted(scores, reverse=True)
    assert list(importance[0].values())[:5] == ["v100", "1", "2020000", "A", "G"]
    frequency = small.codes[100].mean() / 2
    assert float(importance[0]["maf"]) == pytest.approx(min(frequency, 1 - frequency))
    assert all(0 < float(row["p"]) <= float(row["q"]) <= 1 for row in importance)

    assert list(read_tsv(f"{prefix}.loci.tsv")[0])[:6] == [
        "variant",
        "chrom",
        "pos",
        "start",
        "end",
        "importance",
    ]
    oob = read_tsv(f"{prefix}.oob.tsv")
    assert list(oob[0])[:5] == ["sample", "observed", "predicted", "p_control", "p_case"]
    assert [(row["sample"], row["observed"]) for row in oob] == list(
        zip(small.columns["sample"], small.columns["case"], strict=True)
    )

    summary = read_summary(prefix)
    expected = {"task": "classification", "samples": SAMPLES, "features": VARIANTS, "trees": 40, "mtry": 90}
    assert summary.items() >= expected.items()
    assert summary["oob_error"] == np.mean([row["observed"] != row["predicted"] for row in oob])
    assert all(summary["seconds"][step] > 0 for step in ("read", "grow", "loci", "report"))

    log = prefix.with_suffix(".log").read_text()
    for told in (
        f"Weald {weald.__version__}",
        "Command: weald fit",
        "seed 7",
        "missing calls",
        "240 of its 240",
    ):
        assert told in log
    assert "Signals for case" in err and "run.html" in err


@pytest.mark.parametrize("importance", ["impurity", "corrected", "permutation"])
@pytest.mark.parametrize("trait", ["case", "grade", "height"])
def test_the_causal_variants_rank_first(fit, trait, importance):
    result = fit(trait, importance=importance, trees=80)
    assert top(result.importance) == top(result.loci) == FOUND
    assert ("p" in result.importance.column_names) == (importance == "corrected")


def test_the_model_and_the_error_come_from_a_forest_without_permuted_copies(fit):
    corrected, plain = fit(importance="corrected"), fit(importance="impurity")
    assert corrected.summary["forest_digest"] == plain.summary["forest_digest"]
    assert corrected.oob == plain.oob
    assert min(corrected.importance["importance"].to_pylist()) < 0


def test_the_figures_agree_with_scikit_learn(fit):
    metrics = pytest.importorskip("sklearn.metrics")
    result = fit("grade")
    labels, observed = list(result.summary["classes"]), result.oob["observed"].to_numpy()
    areas = [metrics.roc_auc_score(observed == label, result.oob[f"p_{label}"]) for label in labels]
    assert result.summary["oob_auc"] == pytest.approx(np.mean(areas))
    assert result.summary["majority_rate"] == pytest.approx(1 / 3)
    result = fit("height")
    pair = result.oob["observed"], result.oob["predicted"]
    assert result.summary["oob_error"] == pytest.approx(metrics.mean_squared_error(*pair))
    assert result.summary["oob_r2"] == pytest.approx(metrics.r2_score(*pair))


@pytest.mark.parametrize(
    ("mtry", "count"), [(7, 7), ("1", 1), ("1.0", 900), (0.29, 261), ("SQRT", 30), (1e-9, 1)]
)
def test_mtry_is_a_count_a_fraction_or_the_root(fit, mtry, count):
    assert fit(mtry=mtry, trees=2).summary["mtry"] == count


def test_one_tree_leaves_samples_unscored(fit_command, tmp_path):
    assert fit_command("--trees", 1, "--model", "forest")[0] == 0
    unscored = [row["predicted"] == row["p_case"] == "NA" for row in read_tsv(tmp_path / "out/run.oob.tsv")]
    assert 0.5 < np.mean(unscored) < 0.75


def test_trees_without_splits_still_give_every_file(fit, small, tmp_path):
    result = fit(min_node_size=SAMPLES, importance="impurity", model="forest", out=tmp_path / "stumps")
    assert len(result.loci) == 0 and "No variant" in repr(result)
    assert len(set(weald.load_model(tmp_path / "stumps.model").predict(small.bed)["p_case"].to_pylist())) == 1


@pytest.mark.parametrize(
    "options", [{}, {"covar_name": "age"}, {"importance": "permutation", "balance": True}]
)
def test_refits_make_only_the_causal_loci_significant(fit, options):
    loci = fit(permutations=19, trees=30, mtry=0.3, **options).loci
    assert loci.column_names[6] == "p_genome"
    assert {row["variant"] for row in loci.to_pylist() if row["p_genome"] <= 0.05} == FOUND


@pytest.mark.parametrize("trait", ["height", "case", "grade"])
def test_a_covariate_takes_the_credit_from_the_variant_that_it_copies(fit, small, trait):
    covariates = {"sample": small.columns["sample"], "copy": small.codes[CAUSAL[0]].astype(float)}
    result = fit(trait, covar=covariates, trees=60)
    assert top(result.importance, 1) == {"v650"}
    if trait == "height":
        assert "v100" not in top(result.importance, 10)
    else:
        shares = np.array([result.oob[name] for name in result.oob.column_names if name.startswith("p_")])
        assert shares.min() >= 0 and np.allclose(shares.sum(axis=0), 1)
        assert result.summary["oob_auc"] > 0.7


def test_samples_without_a_covariate_are_named_and_left_out(fit_command, small, tmp_path):
    ages = ["NA", "", *small.columns["age"][2:]]
    covar = write_csv(tmp_path / "ages.csv", {"sample": small.columns["sample"], "age": ages})
    status, _, err = fit_command("--covar", covar)
    assert status == 0 and "2 of 240 samples lack a covariate, and are left out: 'S0', 'S1'" in err
    assert read_summary(tmp_path / "out/run")["samples"] == SAMPLES - 2


@pytest.mark.parametrize("names", [["age", "site"], ["age,site"], ["age", "--covar-name", "site"]])
def test_covariates_are_listed_as_in_plink(fit_command, names):
    status, _, err = fit_command("--covar-name", *names, "--pcs", 2)
    assert status == 0 and "Adjusted for 'age', 'site', 'PC1', 'PC2'" in err


@pytest.mark.parametrize("options", [{}, {"covar_name": "site"}])
def test_balancing_finds_more_of_a_rare_class(fit, options):
    def recall(balance):
        rows = fit("rare", balance=balance, mtry=1.0, min_node_size=30, **options).oob.to_pylist()
        return np.mean([row["predicted"] == "1" for row in rows if row["observed"] == "1"])

    assert recall(True) > recall(False) + 0.25


@pytest.mark.parametrize("classes", [2, 3])
def test_balancing_does_not_bring_an_adjusted_confounder_back(tmp_path, classes):
    rng, codes = np.random.default_rng(2), random_codes(60, 900)
    codes[7] = 2 * (southern := np.arange(900) % 2)
    trait = (rng.random(900) < np.where(southern, 0.3, 0.02)) * rng.integers(1, classes, 900)
    pheno = {"sample": sample_ids(900), "trait": trait, "southern": southern}
    options = {"covar_name": "southern", "balance": True, "task": "classification", "max_depth": 1}
    bed = write_plink(tmp_path / "two", codes)
    result = weald.fit(
        bed, pheno=pheno, pheno_name="trait", importance="impurity", trees=60, mtry=1.0, **options
    )
    shares = result.importance.sort_by("pos")["importance"].to_numpy()
    assert shares[7] < 0.02 * shares.sum()
    scored = result.model.predict(bed, covar=pheno)
    assert np.abs(scored["p_0"].to_numpy() - result.oob["p_0"].to_numpy()).mean() < 0.03
    even = np.mean([scored["p_0"].to_numpy()[trait == k].mean() for k in range(classes)])
    assert even == pytest.approx(1 / classes, abs=0.03)


def test_shuffled_traits_are_not_all_held_at_once(fit, monkeypatch):
    made, most, plain = weakref.WeakValueDictionary(), 0, residual_forest.Target

    def counted(values, **options):
        nonlocal most
        made[id(values)], most = values, max(most, len(made))
        return plain(values, **options)

    monkeypatch.setattr(residual_forest, "Target", counted)
    fit(permutations=40, trees=300, mtry=20, max_depth=3, importance="impurity", threads=1, kinship="none")
    assert 1 < most < 20


def test_relatives_bring_a_warning_about_p_and_q(fit, small, caplog):
    def warned(name, **options):
        pheno = small.columns | {"own": range(SAMPLES)}
        return any(
            "are related" in each
            for each in fit(pheno=pheno, families=name, kinship="none", **options).summary["warnings"]
        )

    assert warned("family") and not warned("family", importance="impurity")
    assert "no two samples" not in caplog.text
    assert not warned("own") and "no two samples share a family" in caplog.text


def test_a_plink_set_without_families_takes_fid_from_the_trait_file(fit, small, tmp_path):
    bed = write_plink(tmp_path / "plain", small.codes, families=["0"] * SAMPLES)
    pheno = {"FID": small.columns["family"], "IID": small.columns["sample"], "case": small.columns["case"]}
    by_fid = fit(inputs=bed, pheno=pheno, families="FID")
    assert by_fid.summary["forest_digest"] == fit(families="family").summary["forest_digest"]


def test_a_categorical_covariate_need_not_be_named_twice(fit, small, tmp_path):
    pheno = small.columns | {"batch": np.arange(SAMPLES) % 4}
    fit(pheno=pheno, covar_name="age", covar_categorical="batch", out=tmp_path / "run")
    assert "Covariates: 'age' as a number, 'batch' as 4 categories." in (tmp_path / "run.log").read_text()


def test_the_summary_names_a_criterion_only_if_the_trees_used_it(fit):
    assert fit().summary["criterion"] == "gini" and "criterion" not in fit(covar_name="age").summary


def test_resampling_families_stops_twins_from_flattering_the_error(tmp_path):
    families = [f"F{i // 4}" for i in range(200)]
    bed = write_plink(tmp_path / "twins", random_codes(300, 50).repeat(4, axis=1), families=families)
    rng = np.random.default_rng(0)
    noise = rng.normal(size=50).repeat(4) + 0.1 * rng.normal(size=200)  # equal values would mark copies
    options = {"pheno": {"sample": sample_ids(200), "noise": noise, "kin": families}, "pheno_name": "noise"}
    alone, by_fid, by_column = (
        weald.fit(bed, trees=40, families=name, **options).summary for name in (None, "FID", "kin")
    )
    assert alone["oob_r2"] > 0.7 and by_fid["oob_r2"] < 0.1
    assert by_fid["forest_digest"] == by_column["forest_digest"]


def test_filters_give_the_forest_of_the_filtered_file(fit, small, tmp_path):
    (tmp_path / "keep").write_text("\n".join(sample_ids(200)))
    (tmp_path / "exclude").write_text("v100\n")
    filtered = fit(keep=tmp_path / "keep", exclude=tmp_path / "exclude", region="1,3", maf=0.2)
    calls = np.ma.masked_equal(small.codes[:, :200], 255)
    common = abs(calls.mean(axis=1) / 2 - 0.5) <= 0.3 + 1e-9
    rows = [i for i in range(VARIANTS) if common[i] and i != 100 and not 300 <= i < 600]
    bed = write_plink(tmp_path / "cut", small.codes[rows, :200], variants=[small.variants[i] for i in rows])
    assert filtered.summary["features"] == len(rows) < 599
    assert filtered.summary["forest_digest"] == fit(inputs=bed).summary["forest_digest"]


def test_genes_and_the_coding_of_x_are_stated(fit_command, small, tmp_path):
    variants = [("X" if row[0] == "3" else row[0], *row[1:]) for row in small.variants]
    bed = write_plink(tmp_path / "x", small.codes, variants=variants)
    (tmp_path / "genes.bed").write_text("chr1\t2019000\t2021000\tTALL1\nchr2\t0\t9\tA\nchrX\t0\t9\tB\n")
    status, _, err = fit_command("--genes", tmp_path / "genes.bed", inputs=[bed])
    assert status == 0 and "a haploid call counts as 0 or 2" in err
    assert read_tsv(tmp_path / "out/run.loci.tsv")[0]["genes"] == "TALL1"


def test_a_warning_reaches_the_terminal_the_summary_and_the_report(fit_command, small, tmp_path):
    sexes = [1 + (label == "case") for label in small.columns["case"]]
    _, _, err = fit_command(inputs=[write_plink(tmp_path / "sexed", small.codes, sexes=sexes)])
    assert "Warning: The trait follows sex" in err
    for suffix in ("summary.json", "html", "log"):
        assert "The trait follows sex" in (tmp_path / f"out/run.{suffix}").read_text()


def test_python_takes_data_in_memory_stays_quiet_and_logs_a_command_that_repeats_it(
    fit, cli, small, tmp_path, caplog
):
    pandas = pytest.importorskip("pandas")
    options = {"covar_name": ["age", "site"], "balance": True, "mtry": 0.2, "memory": "8G"}
    with caplog.at_level(logging.ERROR, "weald"):
        from_files = fit(**options)
    assert not caplog.records
    frame = pandas.DataFrame(small.columns).set_index("sample").rename_axis(None)
    in_memory = fit(inputs=Genotypes.from_codes(small.codes), pheno=frame, **options)
    assert in_memory.oob == from_files.oob

    from_files.write(tmp_path / "first")
    command = shlex.split((tmp_path / "first.log").read_text().splitlines()[1])
    assert cli(*command[2:], "--out", tmp_path / "again")[0] == 0
    assert read_summary(tmp_path / "again")["forest_digest"] == from_files.summary["forest_digest"]


def test_a_formula_stays_text_in_the_files(fit, small, tmp_path):
    labels = [{"case": "=1+1", "control": "-1"}[label] for label in small.columns["case"]]
    fit(pheno={"sample": small.columns["sample"], "case": labels}, minus_nine="value", out=tmp_path / "run")
    assert {row["observed"] for row in read_tsv(tmp_path / "run.oob.tsv")} == {"'=1+1", "-1"}
