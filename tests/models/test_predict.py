"""A saved model on other samples and other files."""

import numpy as np
import pytest
from cohorts import MISSING, write_plink, write_vcf
from paths import STORED
from studies import CAUSAL, SAMPLES, read_tsv, write_csv

import weald
from weald import _archive
from weald._models import predicting


@pytest.fixture(scope="module")
def plain(fit):
    return fit("height", model="forest").model


@pytest.fixture(scope="module")
def adjusted(fit):
    return fit("grade", covar_name=["age", "site"], pcs=2, trees=10).model


def test_a_model_predicts_samples_that_it_never_saw(fit_command, cli, small, tmp_path):
    (tmp_path / "new").write_text("\n".join(small.columns["sample"][180:]))
    assert fit_command("--remove", tmp_path / "new", "--mtry", 0.5, "--model", "forest")[0] == 0
    flags = ["--keep", tmp_path / "new", "--out", tmp_path / "new"]
    status, _, err = cli("predict", tmp_path / "out/run.model", small.bed, *flags)
    rows = read_tsv(tmp_path / "new.predictions.tsv")
    assert status == 0 and "0 absent" in err
    assert list(rows[0]) == ["sample", "predicted", "p_control", "p_case"]
    assert [row["sample"] for row in rows] == small.columns["sample"][180:]
    assert np.mean(np.array([row["predicted"] for row in rows]) == small.columns["case"][180:]) > 0.75


@pytest.mark.parametrize("kind", ["plain", "adjusted"])
def test_variants_are_found_by_place_and_alleles(request, kind, small, tmp_path):
    model, options = request.getfixturevalue(kind), {"covar": small.pheno} if kind == "adjusted" else {}
    codes, variants = small.codes.copy(), []
    for i, (chrom, pos, *_) in enumerate(small.variants):
        variants.append((f"chr{chrom}", pos, ".", *["AG", "GA", "TC", "CT"][i % 4]))
        if i % 2:
            codes[i] = np.where(codes[i] == MISSING, MISSING, 2 - codes[i])
    recoded = write_vcf(tmp_path / "other.vcf", codes[::-1], variants=variants[::-1])
    model.save(tmp_path / "saved")
    assert weald.load_model(tmp_path / "saved").predict(recoded, **options) == model.predict(
        small.bed, **options
    )


def test_an_absent_variant_and_a_missing_call_take_the_commonest_call(plain, small, tmp_path):
    row, filled, blank = CAUSAL[0], small.codes.copy(), small.codes.copy()
    filled[row], blank[row] = np.bincount(small.codes[row]).argmax(), MISSING
    others = [variant for variant in small.variants if variant[2] != f"v{row}"]
    absent = write_plink(tmp_path / "absent", np.delete(small.codes, row, 0), variants=others)
    expected = plain.predict(write_plink(tmp_path / "filled", filled, variants=small.variants))
    assert expected != plain.predict(small.bed)
    assert expected == plain.predict(write_plink(tmp_path / "blank", blank, variants=small.variants))
    assert expected == plain.predict(absent)


def test_batches_of_samples_change_nothing(adjusted, small, monkeypatch):
    whole = adjusted.predict(small.bed, covar=small.pheno)
    monkeypatch.setattr(predicting, "_BATCH_BYTES", 20_000)
    monkeypatch.setattr(predicting, "_BLOCK_BYTES", 20_000)
    batched = adjusted.predict(small.bed, covar=small.pheno)
    assert np.allclose(batched["p_low"], whole["p_low"], rtol=0, atol=1e-12)


def test_new_samples_get_the_same_adjustment(fit, small):
    """With trees that cannot split, only the covariates and components are left to compare."""
    result = fit(
        "height", covar_name=["age", "site"], pcs=3, min_node_size=SAMPLES, trees=200, model="forest"
    )
    predicted = result.model.predict(small.bed, covar=small.pheno)["predicted"].to_numpy()
    assert predicted.std() > 0.8
    known = small.columns
    sites = [np.equal(known["site"], site) for site in ("east", "west", "north")]
    design = np.column_stack([known["age"], *sites, *weald.pca(small.bed, pcs=3).scores.columns[-3:]])
    assert np.allclose(predicted, design @ np.linalg.lstsq(design, known["height"])[0], atol=0.1)


def test_a_sample_without_covariates_is_not_scored(adjusted, small, tmp_path):
    covar = write_csv(tmp_path / "some.csv", {name: cells[1:] for name, cells in small.columns.items()})
    table = adjusted.predict(small.bed, covar=covar)
    assert table["predicted"].is_null().to_pylist() == [True] + [False] * (SAMPLES - 1)


def test_what_cannot_be_scored_is_refused(plain, adjusted, small, tmp_path):
    few = write_plink(tmp_path / "few", small.codes[:90], variants=small.variants[:90])
    for model, inputs, options, told in [
        (plain, few, {}, "too few"),
        (plain, small.pheno, {}, "not a genotype file"),
        (plain, small.bed, {"covar": small.pheno}, "uses no covariates"),
        (adjusted, small.bed, {}, "adjusted for 'age', 'site'"),
    ]:
        with pytest.raises(weald.InputError, match=told):
            model.predict(inputs, **options)


def test_a_model_holds_only_the_variants_that_it_uses(fit):
    assert "1 trees on 1 variants" in repr(fit(trees=1, max_depth=1, model="forest").model)


def test_a_damaged_or_newer_model_is_refused(plain, cli, small, tmp_path):
    path = tmp_path / "bad.model"
    plain.save(path)
    good = path.read_bytes()

    def message():
        status, _, err = cli("predict", path, small.bed, "--out", tmp_path / "new")
        assert status == 2 and "bad.model" in err and list(tmp_path.iterdir()) == [path]
        return err

    _, meta, arrays = _archive.load(path, "model", 2)
    for content in (b"", good[:-1], good[:999] + bytes([good[999] ^ 1]) + good[1000:]):
        path.write_bytes(content)
        assert "damaged" in message()
    _archive.save(path, "model", 99, meta, arrays)
    assert "newer version" in message()


def test_every_part_of_a_model_is_checked(adjusted, tmp_path):
    adjusted.save(path := tmp_path / "model")
    version, meta, arrays = _archive.load(path, "model", 99)
    any_length = ("training.hashes", "training.misses", "kernel-features.weights")
    cases = [(meta, {key: a for key, a in arrays.items() if key != name}) for name in arrays]
    cases += [
        (meta, arrays | {name: a[: len(a) // 2]})
        for name, a in arrays.items()
        if a.size and name not in any_length
    ]
    cases += [(meta | {name: 7}, arrays) for name in ("labels", "variants", "adjustment")]
    cases += [(meta, arrays | {"variants.numbers": arrays["variants.numbers"] + 1})]
    for case in cases:
        _archive.save(path, "model", version, *case)
        with pytest.raises(weald.InputError, match="the model is damaged"):
            weald.load_model(path)


def test_a_table_goes_through_the_same_commands(cli, small, tmp_path):
    table = write_csv(
        tmp_path / "t.csv", {name: small.columns[name] for name in ("sample", "height", "site", "case")}
    )
    assert cli("fit", table, "--label", "case", "--trees", 20, "--out", tmp_path / "t")[0] == 0
    assert read_tsv(tmp_path / "t.importance.tsv")[0]["feature"] == "height"
    assert not (tmp_path / "t.loci.tsv").exists()
    predict = ["predict", tmp_path / "t.model", table, "--out", tmp_path / "t"]
    assert cli(*predict)[0] == 0
    assert [row["predicted"] for row in read_tsv(tmp_path / "t.predictions.tsv")] == small.columns["case"]
    assert "fitted on a table" in cli(*predict[:2], small.bed, *predict[3:])[2]
    assert "--region: only for genotypes" in cli(*predict, "--region", 1)[2]


@pytest.mark.parametrize(
    "name",
    ["genotypes-v1", "adjusted-v1", "table-v1", "genotypes-v2", "table-v2", "ensemble-v2", "survival-v2"],
)
def test_stored_models_predict_as_they_did(name):
    inputs = STORED / ("study.csv" if name.startswith("table") else "study.vcf")
    options = {"covar": STORED / "study.csv"} if name == "adjusted-v1" else {}
    options |= {"ensemble-v2": {"interval": 0.8}, "survival-v2": {"times": [45]}}.get(name, {})
    rows = weald.load_model(STORED / f"{name}.model").predict(inputs, **options).to_pylist()
    for row, then in zip(rows, read_tsv(STORED / f"{name}.predictions.tsv"), strict=True):
        assert row == {
            key: cell if type(row[key]) is str else pytest.approx(float(cell), rel=1e-5)
            for key, cell in then.items()
        }


def test_a_sample_with_few_calls_is_named(plain, small, tmp_path, caplog):
    codes = small.codes.copy()
    codes[:600, 3], codes[:300, 4] = MISSING, MISSING
    plain.predict(write_plink(tmp_path / "merged", codes, variants=small.variants))
    assert "1 of 240 samples have calls at less than 50% of the model's variants: 'S3'." in caplog.text


def test_a_covariate_in_another_coding_is_named(fit, small, caplog):
    sex = np.arange(SAMPLES) % 2
    model = fit("height", covar={"sample": small.columns["sample"], "sex": sex + 1}, trees=5).model
    for given, warned in ((sex + 1, False), (np.ones(SAMPLES), False), (sex, True)):
        model.predict(small.bed, covar={"sample": small.columns["sample"], "sex": given})
        assert ("The covariate 'sex' averages" in caplog.text) == warned
