"""What release 0.2.0 stored still opens. The files of 0.1.0 are tested beside their formats."""

import pickle
import shutil

import numpy as np
import pytest
from paths import STORED
from stored_runs import MODELS, STOPPED
from studies import read_summary

import weald
from weald._runtime.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "0.2.0", tmp_path / "stored"))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_it_did(cli, name):
    assert cli("predict", f"{name}.model", *MODELS[name][1].split(), "--out", "now")[0] == 0
    now, then = (weald.read_frame(f"{each}.predictions.tsv") for each in ("now", name))
    for column, kind in then.schema.items():
        expected = then[column].to_pylist()
        assert now[column].to_pylist() == (pytest.approx(expected, rel=1e-5) if kind == "FP64" else expected)


@pytest.mark.parametrize(
    "name", ["ForestClassifier", "ForestRegressor", "ForestSurvival", "GenomicClassifier", "GenomicRegressor"]
)
def test_a_pickled_estimator_predicts_as_it_did(name):
    with open(f"{name}.pickle", "rb") as file:
        estimator = pickle.load(file)
    genotypes = weald.read_genotypes("c.bed")
    now = estimator.predict_proba(genotypes)[:, 1] if "Class" in name else estimator.predict(genotypes)
    assert isinstance(estimator, getattr(weald, name))
    assert now == pytest.approx(weald.read_frame("estimators.csv")[name].to_numpy(), rel=1e-5)


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_run_goes_on_from_its_work_and_its_summary_keeps_every_key(cli, monkeypatch, name):
    then, saved, used = read_summary(name), Checkpoint.saved, []

    def noting(self, entry):
        used.extend(found := saved(self, entry))
        return found

    monkeypatch.setattr(Checkpoint, "saved", noting)
    status, _, err = cli(*STOPPED[name].split(), "--out", name, "--resume")
    assert status == 0 and "Resuming from" in err and used
    now = read_summary(name)
    assert then.keys() <= now.keys() and now.get("forest_digest") == then.get("forest_digest")


def test_a_store_holds_the_calls_of_its_source():
    store, source = weald.read_genotypes("store"), weald.read_genotypes("c.bed")
    assert store.variants == source.variants and store.samples == source.samples
    assert np.array_equal(store.to_numpy(), source.to_numpy(), equal_nan=True)


def test_a_kinship_gives_the_heritability_of_its_genotypes():
    found = weald.assoc("c.bed", pheno="c.csv", pheno_name="height", kinship="k.grm.bin").summary
    assert found["heritability"] == pytest.approx(read_summary("cv")["heritability"], abs=0.02)


def test_a_frame_keeps_its_types():
    assert weald.read_frame("frame.csv").table == weald.read_frame("c.csv").table
