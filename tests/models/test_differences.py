"""What `predict` does and says when new data differ from those of training."""

import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from cohorts import write_plink
from paths import STORED
from studies import CAUSAL, VARIANTS, write_csv

import weald


@pytest.fixture(scope="module")
def model(fit):
    return fit("height", importance="impurity").model


@pytest.mark.parametrize("how", ["absent", "never called"])
def test_lost_variants_are_named_with_their_share_of_importance(model, small, tmp_path, caplog, how):
    codes = small.codes.copy()
    codes[list(CAUSAL)] = 255
    kept = [at for at in range(VARIANTS) if at not in CAUSAL or how == "never called"]
    model.predict(write_plink(tmp_path / "new", codes[kept], variants=[small.variants[at] for at in kept]))
    top = model.variants[:2].to_pylist()
    assert {row["variant"] for row in top} == {f"v{at}" for at in CAUSAL}
    share = f"{sum(row['importance'] for row in top):.1%}"
    assert (
        f"{share} of its importance is lost: {top[0]['variant']!r} (rank 1), {top[1]['variant']!r} (rank 2)"
        in caplog.text
    )


def test_the_models_variants_are_listed(model, cli, tmp_path, caplog, small):
    model.save(path := tmp_path / "a.model")
    status, out, _ = cli("predict", path, "--list-variants")
    listed = pyarrow.csv.read_csv(
        io.BytesIO(out.encode()), parse_options=pyarrow.csv.ParseOptions(delimiter="\t")
    )
    assert (status, listed.column_names) == (0, ["variant", "chrom", "pos", "ref", "alt", "importance"])
    assert listed["importance"].to_numpy().sum() == pytest.approx(1)
    enough = weald.read_genotypes(small.bed).select(variants=listed["variant"])
    assert model.predict(enough) == model.predict(small.bed) and "lost" not in caplog.text


def test_predict_keeps_a_log_and_spares_that_of_the_fit(model, cli, small, tmp_path):
    model.save(path := tmp_path / "a.model")
    (tmp_path / "a.log").write_text("of the fit")
    for prefix, name in (("new", "new.log"), ("a", "a.predict.log")):
        assert cli("predict", path, small.bed, "--out", tmp_path / prefix)[0] == 0
        assert re.search(r"(?s)Command: weald predict.*Matched \d+ of.*Wrote", (tmp_path / name).read_text())
    assert (tmp_path / "a.log").read_text() == "of the fit"


def test_covariates_are_found_in_any_letter_case(fit, small, tmp_path):
    adjusted, columns = fit("height", trees=3, covar_name=["age", "site"]).model, small.columns
    respelt = {
        "sample": columns["sample"],
        "SITE": [site.title() for site in columns["site"]],
        "Age": columns["age"],
    }
    expected = adjusted.predict(small.bed, covar=small.pheno)
    assert adjusted.predict(small.bed, covar=write_csv(tmp_path / "c.csv", respelt)) == expected


@pytest.fixture(scope="module")
def table(small):
    columns = {"m": np.minimum(small.codes[CAUSAL[0]], 2).astype(int), "sex": 1 + np.arange(240) % 2}
    columns |= {name: np.array(small.columns[name]) for name in ("age", "site", "height")}
    return columns, weald.fit(pa.table(columns), label="height", trees=10).model


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("m", lambda values: values - 1, "such as -1 where it was 0 to 2"),
        ("sex", lambda values: values - 1, "such as 0 where it was 1 to 2"),
        ("age", lambda values: values * 12, "Check their coding and units"),
        ("age", lambda values: np.append(values[1:], -999), "give --na-value=-999"),
    ],
)
def test_another_coding_of_a_column_is_warned_of(table, caplog, name, change, said):
    columns, fitted = table
    fitted.predict(pa.table(columns | {"age": columns["age"] + 3}))
    assert "far outside" not in caplog.text
    fitted.predict(pa.table(columns | {name: change(columns[name])}))
    assert f"1 of the columns ({name!r}) hold values far outside" in caplog.text and said in caplog.text


def test_categories_are_found_in_any_letter_case(table, caplog):
    columns, fitted = table
    assert fitted.predict(pa.table(columns | {"site": np.char.upper(columns["site"])})) == fitted.predict(
        pa.table(columns)
    )
    assert "'EAST' as 'east'" in caplog.text


@pytest.mark.parametrize(("name", "inputs"), [("genotypes-v1", "study.vcf"), ("table-v1", "study.csv")])
def test_a_model_of_version_1_can_be_saved_again(tmp_path, name, inputs):
    (old := weald.load_model(STORED / f"{name}.model")).save(tmp_path / "again")
    assert weald.load_model(tmp_path / "again").predict(STORED / inputs) == old.predict(STORED / inputs)
