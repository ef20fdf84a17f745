"""What a model gives away, what it must not learn, and what it says of its own accuracy."""

import numpy as np
import pytest
from paths import STORED
from relatives import centred, family_codes, held, heritable, sheet

import weald
from weald import _archive
from weald._genotypes.source import Samples
from weald._models.random_features import RandomFeatures

CODES = family_codes(300, 600, size=15)
QUICK = {"trees": 20, "importance": "impurity", "pheno_name": "y"}


def fitted(codes, y, **options):
    genotypes = held(codes)
    return weald.fit(
        genotypes, pheno=sheet(genotypes, y=y, family=np.arange(len(y)) // 15), **QUICK | options
    )


def test_the_default_model_is_an_ensemble_with_no_array_of_calls(tmp_path):
    result = fitted(CODES[:, :292], heritable(centred(held(CODES[:, :292])), 0.6))
    result.model.save(tmp_path / "m")
    version, meta, arrays = _archive.load(tmp_path / "m", "model", 99)
    assert (version, meta["members"]) == (3, ["gblup", "kernel", "forest"])
    assert [name for name, array in arrays.items() if {292, 292 // 4} & set(array.shape)] == [
        "training.misses"
    ]


def test_random_features_multiply_to_the_gaussian_kernel_of_calls_filled_at_random():
    calls, codes = CODES[:, :40].astype(float), CODES[:, :40].astype(np.uint8)
    means, variances = CODES.mean(axis=1), CODES.var(axis=1)
    is_missing = (np.random.default_rng(1).random(calls.shape) < 0.3) & (np.arange(40) < 20)
    codes[is_missing], calls = 255, np.where(is_missing, means[:, None], calls)
    features = RandomFeatures(np.arange(600), means, variances, 1, np.empty((16000, 0))).features(codes, 0)
    unknown = variances @ is_missing
    distances = (np.square(calls[:, :, None] - calls[:, None]).sum(axis=0) + unknown + unknown[:, None]) / 2
    others = ~np.eye(40, dtype=bool)
    assert (features.T @ features)[others] == pytest.approx(
        np.exp(-2 * distances / variances.sum())[others], abs=0.03
    )


@pytest.mark.parametrize("kind", ["at random", "some markers", "as many elsewhere", "dosages"])
def test_the_batch_is_not_learnt_among_relatives(kind):
    rng, codes = np.random.default_rng(1), CODES.copy()
    is_worse, chance, by_marker = np.arange(300) % 2 == 1, rng.random(codes.shape), rng.random((600, 1))
    lost = {"some markers": is_worse & (by_marker < 0.3), "as many elsewhere": is_worse == (by_marker < 0.5)}
    lost = lost.get(kind, is_worse & (chance < 0.35))
    genotypes = weald.Genotypes.from_codes(
        np.where(lost, 255, codes * (50 if kind == "dosages" else 1)), scale=50 * (kind == "dosages")
    )
    summary = weald.fit(genotypes, pheno=sheet(genotypes, y=is_worse * 1), cv=3, **QUICK).summary
    assert summary["cv_auc"] < 0.6 and list(summary["members"]) == ["gblup", "batches"]


@pytest.mark.parametrize("are_true", [True, False])
def test_missing_calls_are_learnt_where_they_name_true_families_and_not_plates(are_true):
    rng, groups = np.random.default_rng(1), np.arange(300) // 15 if are_true else np.arange(300) % 20
    parents, segments = rng.integers(0, 2, (600, 20)).repeat(15, axis=1), rng.integers(0, 2, (5, 300))
    codes = np.where(
        (rng.random((600, 20)) < 0.3)[:, groups], 255, 2 * (parents ^ segments.repeat(120, axis=0))
    )
    samples = Samples([f"S{at}" for at in range(300)], [f"F{at}" for at in groups])
    y = rng.normal(size=20)[groups] + rng.normal(0, 0.3, 300)
    summary = weald.fit(
        held(codes, samples=samples), pheno={"sample": samples.ids, "y": y}, cv=3, **QUICK
    ).summary
    assert list(summary["members"]) == ["gblup", "families" if are_true else "batches"]
    assert summary["cv_r"] > 0.85 if are_true else summary["cv_r"] < 0.3


def test_accuracy_among_relatives_is_marked_and_set_beside_that_for_new_families():
    y = np.random.default_rng(1).normal(size=20).repeat(15) + np.random.default_rng(2).normal(0, 0.5, 300)
    result = fitted(CODES, y)
    assert result.summary["with_close_relative"] > 0.95
    assert result.summary["members"]["gblup"]["r"] > 0.6 > 0.3 > result.summary["gblup_new_families"]["r"]
    for each in (result, fitted(CODES, y, model="forest")):
        assert "only for further members of these families" in repr(each).splitlines()[1]
    unrelated = np.random.default_rng(3).binomial(2, 0.4, CODES.shape)
    for each in (fitted(unrelated, y), fitted(CODES, y, families="family")):
        assert "with_close_relative" not in each.summary


def test_a_large_gene_gets_its_whole_effect():
    codes = np.random.default_rng(1).binomial(2, 0.4, (2000, 500))
    y = codes[7] + codes[900] + np.random.default_rng(2).normal(size=500)
    result = fitted(codes[:, :300], y[:300])
    members = result.summary["members"]
    assert members["genes"]["r"] > members["gblup"]["r"] + 0.3
    new = result.model.predict(held(codes[:, 300:]))["predicted"].to_numpy()
    assert np.corrcoef(new, (codes[7] + codes[900])[300:])[0, 1] > 0.97


def test_an_interval_is_wider_for_a_sample_far_from_the_training_set():
    y, known = (
        heritable(centred(held(CODES)), 0.8),
        np.flatnonzero((np.arange(300) < 150) & (np.arange(300) % 15 > 0)),
    )
    codes = CODES.copy()
    codes[:250, 0] = 255
    table = fitted(CODES[:, known], y[known]).model.predict(held(codes), interval=0.9)
    widths = table["upper"].to_numpy() - table["lower"].to_numpy()
    sibs = widths[15:150:15].mean()
    assert min(widths[150:].mean(), widths[0]) > 1.1 * sibs


@pytest.mark.parametrize("name", ["genotypes-v3", "batches-v3"])
def test_a_model_of_version_3_predicts_as_it_did(name):
    now = weald.load_model(STORED / f"{name}.model").predict(STORED / "0.2.0/c.bed", interval=0.8)
    then = weald.read_frame(STORED / f"{name}.predictions.tsv")
    for column in ("predicted", "lower", "upper"):
        assert now[column].to_numpy() == pytest.approx(then[column].to_numpy(), rel=1e-4)
