"""GBLUP, the ensemble, cross-validation and intervals, as a user meets them."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from cohorts import write_plink
from relatives import centred, family_codes, held, heritable, kinship, reml, sheet, sites
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict
from studies import read_summary, read_tsv, write_csv

import weald
from weald import InputError, _archive
from weald._genotypes.source import Samples
from weald._prediction import markers

CODES = family_codes(600, 600, size=20)
GENOTYPES, FAMILY = held(CODES), np.arange(600) // 20
TRAIT = 20 + heritable(centred(GENOTYPES), 0.6)
OLD, NEW = np.flatnonzero(np.arange(600) % 2), np.flatnonzero(np.arange(600) % 2 == 0)
QUICK = {"trees": 40, "importance": "impurity", "pheno_name": "y"}


def fitted(genotypes=GENOTYPES, y=TRAIT, rows=OLD, columns=None, **options):
    table = sheet(genotypes, y=y, family=FAMILY, **(columns or {})).take(rows)
    return weald.fit(genotypes, pheno=table, **QUICK | options)


def predicted(result, genotypes=GENOTYPES, column="predicted", **options):
    return result.model.predict(genotypes[NEW], **options)[column].to_numpy()


def r(first, second):
    return np.corrcoef(first, second)[0, 1]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    columns = {"sample": GENOTYPES.samples.ids, "y": TRAIT, "family": FAMILY}
    write_csv(folder / "all.csv", columns)
    write_csv(folder / "old.csv", {name: np.array(x)[OLD] for name, x in columns.items()})
    write_plink(folder / "c", CODES, variants=sites(600))
    return folder


def test_gblup_is_the_textbook_model():
    calls = GENOTYPES.to_numpy() - GENOTYPES[OLD].to_numpy().mean(axis=0)
    matrix = calls @ calls[OLD].T / (calls[OLD] ** 2).sum(axis=1).mean()
    share = reml(TRAIT[OLD], np.ones((300, 1)), kinship(calls[OLD]))
    dual = np.linalg.solve(matrix[OLD] + (1 - share) / share * np.eye(300), TRAIT[OLD] - TRAIT[OLD].mean())
    assert predicted(fitted(model="gblup")) == pytest.approx(TRAIT[OLD].mean() + matrix[NEW] @ dual, abs=1e-3)


def test_a_cohort_too_large_for_a_matrix_gets_the_same_gblup_and_no_kernel(monkeypatch):
    exact = predicted(fitted(model="gblup"))
    monkeypatch.setattr(markers, "MOST_DENSE", 10)
    assert r(predicted(fitted(model="gblup")), exact) > 0.999
    assert list(fitted(model="ensemble").summary["members"]) == ["gblup", "forest"]


def test_plink_scores_with_the_marker_effects(files, cli, plink2, tmp_path):
    flags = ["--pheno", files / "old.csv", "--pheno-name", "y", "--model", "gblup", "--trees", 5]
    assert cli("fit", files / "c.bed", *flags, "--out", tmp_path / "g")[0] == 0
    out = plink2("--bfile", files / "c", "--score", tmp_path / "g.effects.tsv", "header", "cols=+scoresums")
    theirs = np.array([float(row["SCORE1_SUM"]) for row in read_tsv(f"{out}.sscore")])
    ours = weald.load_model(tmp_path / "g.model").predict(files / "c.bed")["predicted"].to_numpy()
    assert theirs - theirs.mean() == pytest.approx(ours - ours.mean(), abs=1e-4)


def test_the_ensemble_beats_its_forest_and_changes_no_importance():
    forest, ensemble = fitted(model="forest"), fitted()
    assert r(predicted(ensemble), TRAIT[NEW]) > r(predicted(forest), TRAIT[NEW]) + 0.03
    assert ensemble.importance == forest.importance
    assert ensemble.oob["forest"] == forest.oob["predicted"]
    members = ensemble.summary["members"]
    assert list(members) == ["gblup", "kernel", "forest"]
    assert members["kernel"]["r"] == pytest.approx(r(ensemble.oob["kernel"], TRAIT[OLD]))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_saved_ensemble_predicts_alike_with_swapped_alleles_and_any_threads(tmp_path, classes):
    age = np.random.default_rng(1).normal(size=600)
    y = np.digitize(TRAIT + age, [20, 21][: classes - 1]).astype(str) if classes else TRAIT + age
    options = {"columns": {"age": age}, "covar_name": "age", "model": "ensemble", "pcs": 2}
    options |= {"task": "classification"} if classes else {}
    column, covar = "p_1" if classes else "predicted", sheet(GENOTYPES, age=age)
    for threads in (1, 2):
        fitted(y=y, threads=threads, **options).model.save(tmp_path / f"{threads}.model")
    assert (tmp_path / "1.model").read_bytes() == (tmp_path / "2.model").read_bytes()
    model = weald.load_model(tmp_path / "1.model")
    swapped = held(2 - CODES, [(*site[:3], "G", "A") for site in sites(600)])
    table = model.predict(GENOTYPES[NEW], covar=covar)
    assert model.predict(swapped[NEW], covar=covar, threads=1)[column] == table[column]
    if classes:
        assert table["p_0"].to_numpy().mean() == pytest.approx(np.mean(y[NEW] == "0"), abs=0.06)
        assert np.mean(table["predicted"].to_numpy() == y[NEW]) > 0.62
    else:
        assert r(table[column], y[NEW]) > 0.75


def test_each_member_predicts_a_held_out_sample_as_it_did_when_leaving_it_out():
    result = fitted(rows=OLD[:100], model="ensemble", cv=20, trees=2)
    for member in ("gblup", "kernel"):
        assert r(result.cv[member], result.oob[member]) > 0.8


@pytest.mark.parametrize("model", ["forest", "gblup", "ensemble"])
def test_missing_calls_that_name_the_family_are_learnt_only_when_asked(model):
    rng, codes = np.random.default_rng(1), np.random.default_rng(2).binomial(2, 0.5, (600, 600))
    codes[(rng.random((600, 30)) < 0.2)[:, FAMILY]] = 255
    genotypes, y = held(codes), rng.normal(size=30)[FAMILY] + rng.normal(0, 0.5, 600)
    without, asked = (fitted(genotypes, y, model=model, informative_missing=x) for x in (False, True))
    assert r(predicted(asked, genotypes), y[NEW]) > 0.8 > 0.4 > np.nan_to_num(without.summary["oob_r2"])
    assert asked.importance == without.importance
    assert "would only learn the batch" in " ".join(without.summary["warnings"])
    assert "--geno" not in " ".join(without.summary["warnings"])
    assert "mostly name the family" in " ".join(fitted(genotypes, y, families="family").summary["warnings"])


def test_cross_validation_equals_fitting_without_the_fold():
    result = fitted(rows=np.arange(600), model="ensemble", cv=3, cv_by="family", cv_repeats=2)
    table = {name: result.cv[name].to_numpy().reshape(2, 600) for name in result.cv.column_names}
    assert list(table) == ["sample", "repeat", "fold", "observed", "predicted", "gblup", "kernel", "forest"]
    assert (table["fold"][0] != table["fold"][1]).any()
    assert all(len(set(table["fold"][1][own == FAMILY])) == 1 for own in range(30))
    held_out = table["fold"][1] == 2
    alone = fitted(GENOTYPES, rows=np.flatnonzero(~held_out), model="ensemble").model.predict(
        GENOTYPES[held_out]
    )
    assert table["predicted"][1][held_out] == pytest.approx(alone["predicted"].to_numpy())
    assert result.summary["cv_r"] == pytest.approx(np.mean([r(own, TRAIT) for own in table["predicted"]]))
    assert 0.01 < result.summary["cv_r_se"] < 0.15


def test_a_trait_of_families_alone_has_no_accuracy_within_them():
    rng = np.random.default_rng(1)
    y = rng.normal(size=30)[FAMILY] + rng.normal(0, 0.5, 600)
    genotypes = held(CODES, samples=Samples(GENOTYPES.samples.ids, list(map(str, FAMILY))))
    summary = fitted(genotypes, y, np.arange(600), model="gblup", cv=5).summary
    assert summary["cv_r"] > 0.7 and abs(summary["cv_r_within"]) < 3 * summary["cv_r_within_se"] < 0.2


@pytest.mark.parametrize("model", ["gblup", "ensemble"])
def test_a_shuffled_trait_has_no_accuracy(model):
    y = np.random.default_rng(3).permutation(TRAIT)
    summary = fitted(y=y, model=model, cv=3).summary
    assert (
        summary["oob_r2"] < 0.02
        and max(summary["cv_r"], *(x["r"] for x in summary["members"].values())) < 0.13
    )
    summary = fitted(y=(y > 20) * 1, model=model, cv=3).summary
    assert max(summary["oob_auc"], summary["cv_auc"]) < 0.58


@pytest.mark.parametrize("model", ["forest", "gblup", "ensemble"])
def test_intervals_cover_their_share(model):
    table = fitted(model=model, trees=150).model.predict(
        GENOTYPES[NEW], interval=0.8, pheno=sheet(GENOTYPES, y=TRAIT)
    )
    inside = (table["lower"].to_numpy() <= TRAIT[NEW]) & (table["upper"].to_numpy() >= TRAIT[NEW])
    accuracy = json.loads(table.schema.metadata[b"accuracy"])
    assert accuracy["coverage"] == inside.mean() == pytest.approx(0.8, abs=0.07)
    assert accuracy["r"] == pytest.approx(r(table["predicted"], TRAIT[NEW]))


def test_predict_marks_training_samples_and_scores_only_the_others(files, cli, tmp_path):
    fitted().model.save(model := tmp_path / "m.model")
    assert b"S101" not in model.read_bytes()
    status, _, err = cli(
        "predict", model, files / "c.bed", "--details", "--pheno", files / "all.csv", "--out", tmp_path / "p"
    )
    rows = read_tsv(tmp_path / "p.predictions.tsv")
    assert (status, [row["in_training"] for row in rows]) == (0, ["0", "1"] * 300)
    assert "300 of the 600 samples have the ID of a training sample" in err
    assert (read_summary(tmp_path / "p")["samples"], {row["call_rate"] for row in rows}) == (300, {"1"})


def test_a_model_of_the_first_release_has_no_intervals_and_no_list_of_samples():
    stored = Path(__file__).parents[1] / "stored"
    model = weald.load_model(stored / "genotypes-v1.model")
    assert set(model.predict(stored / "study.vcf", details=True)["in_training"].to_pylist()) == {None}
    with pytest.raises(InputError, match="Refit"):
        model.predict(stored / "study.vcf", interval=0.9)


def test_a_new_level_of_a_covariate_gets_the_mean_of_the_known_ones(caplog):
    site = np.array(["a", "b", "c"])[np.arange(600) % 3]
    result = fitted(y=TRAIT + 9 * (site == "a"), columns={"site": site}, covar_name="site", model="gblup")
    each = [predicted(result, covar=sheet(GENOTYPES, site=[name] * 600)) for name in "abcd"]
    assert each[3] == pytest.approx(np.mean(each[:3], axis=0))
    assert "holds 'd' for 300 samples, which the model never saw" in caplog.text


@pytest.mark.parametrize("part", ["gblup-effects.variants", "kernel-features.weights", "ensemble.weights"])
def test_a_model_with_a_short_array_is_refused(tmp_path, part):
    fitted(model="ensemble", trees=2).model.save(path := tmp_path / "m.model")
    version, meta, arrays = _archive.load(path, "model", 99)
    _archive.save(path, "model", version, meta, {**arrays, part: arrays[part][:-1]})
    with pytest.raises(InputError, match="damaged"):
        weald.load_model(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cv_repeats": 2}, "Add --cv"),
        ({"cv": 31, "cv_by": "family"}, "no more than the 30 values"),
        ({"cv_by": "famly"}, "famly"),
        ({"model": "gblup", "balance": True}, "--balance is for the plain forest"),
    ],
)
def test_what_cannot_work_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        fitted(**options)


def test_a_table_is_cross_validated_with_the_classes_spread_evenly():
    x = np.random.default_rng(1).normal(size=200)
    result = weald.fit(pa.table({"x": x, "z": x[::-1], "y": (x > 1) * 1}), label="y", cv=4, trees=20)
    cases = np.bincount(result.cv["fold"].to_numpy()[x > 1])[1:]
    assert np.ptp(cases) <= 1 and result.summary["cv_auc"] > 0.95


def test_the_estimators_are_the_commands_models():
    estimator = weald.GenomicRegressor(n_estimators=40).fit(GENOTYPES[OLD], TRAIT[OLD])
    assert estimator.predict(GENOTYPES[NEW]) == pytest.approx(predicted(fitted(model="ensemble")))
    gblup = clone(estimator).set_params(model="gblup")
    on_array = cross_val_predict(gblup, GENOTYPES.to_numpy(), TRAIT, cv=2)
    assert cross_val_predict(gblup, GENOTYPES, TRAIT, cv=2) == pytest.approx(on_array)
    labels = np.where(TRAIT > 20, "high", "low")
    assert (
        weald.GenomicClassifier("gblup").fit(GENOTYPES[OLD], labels[OLD]).score(GENOTYPES[NEW], labels[NEW])
        > 0.6
    )


def test_training_samples_are_known_by_family_and_id():
    ids, families = [str(at % 300) for at in range(600)], ["A"] * 300 + ["B"] * 300
    genotypes = held(CODES, samples=Samples(ids, families))
    pheno = {"FID": families[:300], "IID": ids[:300], "y": TRAIT[:300]}
    model = weald.fit(genotypes, pheno=pheno, **QUICK).model
    without_families = held(CODES[:, :3], samples=["7", "A_8", "B_9"])
    found = [
        model.predict(x, details=True)["in_training"].to_pylist()
        for x in (genotypes, genotypes[300:], without_families)
    ]
    assert found == [[1] * 300 + [0] * 300, [0] * 300, [1, 1, 0]]


def test_a_normalized_trait_is_scored_by_correlation_alone_and_replicates_by_their_mean():
    twice = pa.concat_tables([sheet(GENOTYPES, y=TRAIT + shift) for shift in (-1, 1)])
    table = fitted(quantile_normalize=True).model.predict(GENOTYPES[NEW], pheno=twice, replicates=True)
    accuracy = json.loads(table.schema.metadata[b"accuracy"])
    assert list(accuracy) == ["samples", "r", "r_se"]
    assert accuracy["r"] == pytest.approx(r(table["predicted"], TRAIT[NEW]))


def test_a_fold_that_takes_a_whole_class_is_refused_before_any_tree(caplog):
    with pytest.raises(InputError, match="without fold 1, the trait of the other samples is constant"):
        fitted(y=(FAMILY == 0) * 1, cv_by="family")
    with pytest.raises(InputError, match="which --balance needs"):
        fitted(y=np.where(FAMILY == 0, "a", np.where(TRAIT > 20, "b", "c")), cv_by="family", balance=True)
    assert "Growing" not in caplog.text
