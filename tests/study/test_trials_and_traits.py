"""Trial sheets, weights, several traits in one run, and time to an event."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from cohorts import write_plink
from relatives import centred, family_codes, held, heritable, sheet, sites
from studies import read_summary, read_tsv, write_csv

import weald
from weald import InputError

CODES = family_codes(300, 600)
CODES[100] = np.random.default_rng(5).binomial(2, 0.5, 300)
GENOTYPES, NAMES = held(CODES), np.array([f"S{at}" for at in range(300)])
TRAIT = heritable(centred(GENOTYPES)) + CODES[100]


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return write_plink(tmp_path_factory.mktemp("lines") / "c", CODES, variants=sites(600))


def trial(**columns):
    """Each half of the lines is in its own two environments.

    Only a check without genotypes is in all four.
    """
    lines = np.tile(np.arange(300), 2)
    places = np.append(2 * (TRAIT[lines] > np.median(TRAIT)) + np.arange(600) // 300, np.arange(4))
    noise = np.append(np.random.default_rng(1).normal(0, 0.3, 600), np.zeros(4))
    values = np.append(TRAIT[lines], np.zeros(4)) + 10 * places + noise
    return pa.table({"line": [*NAMES[lines], *["check"] * 4], "trial": places, "y": values, **columns})


def test_environments_are_fitted_out_with_the_help_of_checks(tmp_path):
    result = weald.assoc(GENOTYPES, pheno=trial(), pheno_name="y", environment="trial", out=tmp_path / "r")
    assert np.std(result.means["mean"].to_numpy() - TRAIT) < 0.25
    assert result.summary["line_mean_heritability"] == pytest.approx(1 / (1 + 0.045 / TRAIT.var()), abs=0.01)
    assert (result.loci["variant"][0].as_py(), result.summary["records"]) == ("v100", 600)
    assert list(read_tsv(tmp_path / "r.means.tsv")[0].items())[::2] == [("sample", "S0"), ("records", "2")]
    apart = weald.assoc(GENOTYPES, pheno=trial().slice(0, 600), pheno_name="y", environment="trial")
    assert "2 sets that share no line" in " ".join(apart.summary["warnings"])


def test_replicates_give_the_result_of_their_means():
    means = trial()["y"].to_numpy()[:600].reshape(2, 300).mean(axis=0)
    kind = np.arange(300) % 3
    options = {"pheno_name": "y", "covar_categorical": "kind"}
    plots = trial(kind=[*kind, *kind, 0, 0, 0, 0]).drop_columns("trial")
    by_rows = weald.assoc(GENOTYPES, pheno=plots, replicates=True, **options)
    by_hand = weald.assoc(GENOTYPES, pheno=sheet(GENOTYPES, y=means, kind=kind), **options)
    assert by_rows.assoc["beta"].to_numpy() == pytest.approx(
        by_hand.assoc["beta"].to_numpy(), abs=1e-4, nan_ok=True
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Give --environment trial to fit that out .*, or --replicates"),
        ({"replicates": True, "covar_name": "trial"}, "needs one value a sample"),
        ({"environment": "y"}, "both the trait and"),
        ({"environment": "trail"}, "trail"),
    ],
)
def test_a_trial_sheet_is_not_misread(options, cause):
    with pytest.raises(InputError, match=cause):
        weald.assoc(GENOTYPES, pheno=trial(), pheno_name="y", **options)


@pytest.mark.parametrize("model", ["forest", "gblup"])
def test_weights_quieten_noisy_samples_and_zero_drops_one(model):
    is_noisy = np.arange(300) % 3 == 0
    y, weights = TRAIT + is_noisy * np.random.default_rng(1).normal(0, 10, 300), np.where(is_noisy, 0.01, 1)
    weights[0] = 0
    table = sheet(GENOTYPES, y=y, w=weights)
    plain, weighted = (
        weald.fit(GENOTYPES, pheno=table, pheno_name="y", trees=100, model=model, **more)
        for more in ({}, {"weights": "w"})
    )
    accuracies = [np.corrcoef(x.oob["predicted"][-299:], TRAIT[1:])[0, 1] for x in (plain, weighted)]
    assert accuracies[1] > accuracies[0] + 0.15 and weighted.summary["samples"] == 299
    assert (
        weighted.importance.filter(pa.compute.equal(weighted.importance["variant"], "v100"))["q"][0].as_py()
        < 0.01
    )


@pytest.mark.parametrize(("command", "table"), [("assoc", "assoc.tsv"), ("fit", "importance.tsv")])
def test_each_of_several_traits_has_the_results_of_its_own_run(bed, cli, tmp_path, command, table):
    columns = {
        "sample": NAMES,
        "y": TRAIT,
        "flat": [1] * 300,
        "a/b <i>": np.where(np.arange(300) % 7, -TRAIT, np.nan),
    }
    columns["sick"] = np.where(np.arange(300) < 150, np.where(TRAIT > 1, "yes", "no"), "NA")
    run = [
        command,
        bed,
        "--pheno",
        write_csv(tmp_path / "t.csv", columns),
        *["--trees", 30] * (command == "fit"),
    ]
    status, _, err = cli(*run, "--all-traits", "--out", tmp_path / "all")
    assert status == 2 and "1 of the 4 traits failed: 'flat'. The others are written" in err
    rows = read_tsv(tmp_path / "all.traits.tsv")
    assert [(row["status"], row["samples"]) for row in rows] == [
        ("done", "300"),
        ("failed", "NA"),
        ("done", "257"),
        ("done", "150"),
    ]
    page = (tmp_path / "all.html").read_text()
    assert 'href="./all.a_b_i_.html">a/b &lt;i&gt;</a>' in page and (tmp_path / "all.a_b_i_.html").exists()
    for name, part in (("a/b <i>", "a_b_i_"), ("sick", "sick")):
        assert cli(*run, "--pheno-name", name, "--out", tmp_path / "one")[0] == 0
        assert (tmp_path / f"one.{table}").read_bytes() == (tmp_path / f"all.{part}.{table}").read_bytes()
    assert "'y'" not in (tmp_path / "all.sick.log").read_text()


def test_resume_skips_only_the_traits_that_are_finished_and_unchanged(bed, tmp_path):
    def run(**columns):
        table = sheet(GENOTYPES, **{"a": TRAIT, "b": -TRAIT} | columns)
        return list(weald.assoc(bed, pheno=table, pheno_name=["a", "b"], out=tmp_path / "r", resume=True))

    assert (run(), run(), run(b=TRAIT**2)) == (["a", "b"], [], ["b"])
    assert [row["status"] for row in read_tsv(tmp_path / "r.traits.tsv")] == ["done"] * 2


def test_a_columns_own_name_wins_over_a_list():
    table = sheet(GENOTYPES, **{"a": TRAIT, "b": -TRAIT, "a,b": TRAIT**2})
    assert weald.assoc(GENOTYPES, pheno=table, pheno_name="A,b").summary["trait"] == "a,b"
    assert list(weald.assoc(GENOTYPES, pheno=table, pheno_name="b, a")) == ["b", "a"]


def follow_up():
    rng = np.random.default_rng(1)
    times, ends = rng.exponential(np.exp(-1.0 * CODES[100])), rng.uniform(0, 2, 300)
    return np.minimum(times, ends), (times < ends) * 1


def test_time_to_an_event_from_fit_to_survival(bed, cli, tmp_path):
    times, events = follow_up()
    pheno = write_csv(
        tmp_path / "t.csv",
        {"sample": NAMES, "years": times, "status": np.where(events, "deceased", "living")},
    )
    flags = ["--pheno", pheno, "--pheno-name", "status", "--time", "years"]
    assert cli("fit", bed, *flags, "--trees", 200, "--cv", 2, "--out", tmp_path / "r")[0] == 0
    summary, (top, *_) = read_summary(tmp_path / "r"), read_tsv(tmp_path / "r.loci.tsv")
    assert (summary["task"], summary["events"], top["variant"]) == ("survival", events.sum(), "v100")
    assert min(summary["oob_concordance"], summary["cv_concordance"]) > 0.54
    assert float(top["q"]) < 1e-6 and float(top["beta"]) == pytest.approx(1, abs=0.3)
    assert "Survival by predicted risk" in Path(tmp_path / "r.html").read_text()
    assert (
        cli("predict", tmp_path / "r.model", bed, "--times", "0,0.5", *flags, "--out", tmp_path / "p")[0] == 0
    )
    rows = read_tsv(tmp_path / "p.predictions.tsv")
    halfway = np.array([float(row["survival_0.5"]) for row in rows])
    assert {row["survival_0"] for row in rows} == {"1"}
    assert halfway[CODES[100] == 0].mean() > halfway[CODES[100] == 2].mean() + 0.2
    assert (
        "followed only until"
        in cli("predict", tmp_path / "r.model", bed, "--times", 9, "--out", tmp_path / "p")[2]
    )


def test_a_table_and_the_estimator_give_one_survival_forest(tmp_path):
    times, events = follow_up()
    features = {"x": CODES[100] * 1.0, "z": CODES[0] * 1.0}
    columns = {"t": times, **features, "dead": events + 1}
    results = [
        weald.fit(x, label="dead", time="t", trees=50)
        for x in (pa.table(columns), write_csv(tmp_path / "t.csv", columns))
    ]
    estimator = weald.ForestSurvival(50).fit(pa.table(features), np.column_stack([times, events]))
    assert {each.summary["forest_digest"] for each in results} == {estimator.forest_digest_}
    assert estimator.oob_score_ == results[0].summary["oob_concordance"] > 0.58
    curves = estimator.predict_survival(pa.table(features), [0.2, 1, 99])
    assert (curves[:, 0] > curves[:, 1]).all() and np.isnan(curves[:, 2]).all()


@pytest.mark.parametrize(
    ("status", "shift", "cause"),
    [
        (["up", "down"], 0, "name the event with --case-label"),
        ([0, 1, 2], 0, "holds 0, 1 and 2"),
        ([0, 1], -1, "a time cannot be -"),
    ],
)
def test_events_and_times_in_doubt_are_refused(status, shift, cause):
    table = sheet(GENOTYPES, t=follow_up()[0] + shift, e=np.resize(status, 300))
    with pytest.raises(InputError, match=cause):
        weald.fit(GENOTYPES, pheno=table, pheno_name="e", time="t")


def test_rare_variants_with_few_events_keep_their_rate_of_small_p():
    rng = np.random.default_rng(1)
    genotypes, times = (
        weald.Genotypes.from_codes(rng.binomial(2, 0.004, (8000, 1000))),
        rng.exponential(size=1000),
    )
    table = sheet(genotypes, t=np.minimum(times, 0.03), e=(times < 0.03) * 1)
    options = {"trees": 1, "kinship": "none", "importance": "impurity", "sumstats": True}
    p = (
        weald.fit(genotypes, pheno=table, pheno_name="e", time="t", **options)
        .importance["p_additive"]
        .to_numpy()
    )
    assert 1 <= np.sum(p < 0.001) <= 16  # the normal tail gives about 100


def test_an_environment_of_one_record_is_named():
    table = trial(site=["nroth", *["north", "south", "south"] * 201])
    warnings = weald.assoc(GENOTYPES, pheno=table, pheno_name="y", environment="site").summary["warnings"]
    assert "'site' is 'nroth' in only one record" in " ".join(warnings)


def test_held_out_events_are_read_as_they_were_in_training():
    times, events = follow_up()
    options = {"pheno_name": "e", "time": "t"}
    table = sheet(GENOTYPES, t=times, e=1 - events)
    model = weald.fit(
        GENOTYPES, pheno=table, case_label="0", trees=20, importance="impurity", **options
    ).model
    accuracy = model.predict(GENOTYPES, pheno=table, **options).schema.metadata
    assert (
        accuracy
        == model.predict(
            GENOTYPES, pheno=sheet(GENOTYPES, t=times, e=events), case_label="1", **options
        ).schema.metadata
    )
    with pytest.raises(InputError, match="but the model was fitted on '0', '1'"):
        model.predict(GENOTYPES, pheno=sheet(GENOTYPES, t=times, e=events + 1), **options)


def test_resume_notices_other_folds_and_all_traits_leaves_covariates_out(bed, tmp_path):
    def run(groups):
        table = sheet(GENOTYPES, a=TRAIT, age=np.arange(300) % 7, site=np.arange(300) % groups)
        options = {"covar": table, "covar_name": "age", "cv_by": "site", "trees": 2, "importance": "impurity"}
        return list(weald.fit(bed, pheno=table, all_traits=True, out=tmp_path / "r", resume=True, **options))

    assert (run(2), run(2), run(3)) == (["a"], [], ["a"])
