"""Literal results, so that a change which alters every forest alike cannot pass unseen.

Every setting is spelt out, so a new default changes nothing here. The data come from a hash, which no
library's release can alter. A release may grow other trees, but only on purpose: then these figures change
with it, and the changelog says so.
"""

import hashlib
import pickle

import numpy as np
import pytest
from cohorts import sample_ids, write_plink, write_vcf
from paths import STORED
from studies import write_csv

import weald

SAMPLES, VARIANTS = 200, 1200
SETTINGS = {"trees": 30, "mtry": 300, "max_depth": 0, "min_node_size": 3, "seed": 7, "importance": "impurity"}


def random_bytes(name, *shape):
    return np.frombuffer(hashlib.shake_128(name.encode()).digest(int(np.prod(shape))), np.uint8).reshape(
        shape
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    frequency = random_bytes("frequencies", VARIANTS, 1, 1) // 2 + 16
    alleles = random_bytes("alleles", VARIANTS, SAMPLES, 4) < frequency
    codes, noise = alleles[:, :, :2].sum(axis=2), random_bytes("noise", SAMPLES)
    height = codes[5] + codes[700] / 2 + noise / 128
    columns = {
        "sample": sample_ids(SAMPLES),
        "height": height,
        "case": (height > 2.25).astype(int),
        "grade": [f"g{min(int(value), 3)}" for value in height],
        "family": [f"F{at // 4}" for at in range(SAMPLES)],
    }
    table = {"height": height, "noise": noise, "soil": [f"s{byte % 5}" for byte in noise]}
    table |= {f"x{at}": codes[at] + random_bytes(f"x{at}", SAMPLES) / 256 for at in range(8)}
    codes[random_bytes("missing", VARIANTS, SAMPLES) < 3] = 255
    return {
        "bed": write_plink(folder / "cohort", codes),
        "tetraploid": write_vcf(folder / "four.vcf", alleles[:400].sum(axis=2), ploidy=4),
        "pheno": write_csv(folder / "traits.csv", columns),
        "table": write_csv(folder / "table.csv", table),
    }


def fit(inputs, source, trait, **options):
    if source == "table":
        return weald.fit(inputs[source], label=trait, **SETTINGS | {"mtry": 3} | options)
    return weald.fit(
        inputs[source], pheno=inputs["pheno"], pheno_name=trait, kinship="none", **SETTINGS | options
    )


def figures(result):
    """The start of the forest's digest, and of a hash of the importances and the out-of-bag predictions."""
    numbers = [result.importance["importance"], result.oob.columns[-1]]
    digest = hashlib.sha256(b"".join(column.to_numpy().tobytes() for column in numbers)).hexdigest()
    return f"{result.summary['forest_digest'][:16]} {digest[:16]}"


BY_SAMPLES = {"partition_by": "samples", "partitions": 3}
CASES = {
    "two classes": ("bed", "case", {"criterion": "gini"}, "c4da28261eadaba5 bcb09c299f5a2b7d"),
    "entropy": ("bed", "case", {"criterion": "entropy"}, "0c0394d6d9db7435 b45dc03b68b0b45c"),
    "many classes": ("bed", "grade", {"criterion": "gini"}, "f9528b601203a5b8 2f833846fad3cc26"),
    "regression": ("bed", "height", {}, "718b4722a36e9335 2cb2e4c1ba72756d"),
    "shallow": ("bed", "height", {"max_depth": 3, "mtry": 1200}, "5607730f7aa77fa1 6963cd126afa3476"),
    "corrected": ("bed", "height", {"importance": "corrected"}, "718b4722a36e9335 7eb2d71eabbf6c89"),
    "permutation": ("bed", "case", {"importance": "permutation"}, "c4da28261eadaba5 1bb9c70f033f34a6"),
    "families": ("bed", "height", {"families": "family"}, "1bce9fbbe8ac745f 5a44b9879269c26c"),
    "balance": ("bed", "grade", {"balance": True}, "8d3e15dc2fe6c880 e78f06526d4edf2f"),
    "by samples": ("bed", "case", BY_SAMPLES, "aef7f474329161d0 ac5031890b1b55ce"),
    "tetraploid": ("tetraploid", "height", {"mtry": 40}, "93fc972672da3006 e5f8a3a68f6caa88"),
    "table": ("table", "height", {}, "91e87f8d65219c6e 0ac9f05ea3587972"),
    "table of classes": ("table", "soil", {"importance": "corrected"}, "ab41691b642a99ce 2e54349ef234d4a5"),
    "table by samples": ("table", "height", BY_SAMPLES, "c9691750dd6b4ce9 e3d70fa855d890b7"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_forest_is_the_one_that_was_pinned(inputs, name):
    source, trait, options, pinned = CASES[name]
    assert figures(fit(inputs, source, trait, **options)) == pinned


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_an_estimator_that_the_first_release_pickled_still_predicts(name):
    """The classifier was fitted on genotypes beside columns, and the regressor on columns alone."""
    estimator = pickle.loads((STORED / f"{name}-v1.pickle").read_bytes())
    columns = random_bytes("columns", 40, 3).astype(float)
    if name == "classifier":
        predicted = estimator.predict_proba((weald.read_genotypes(STORED / "study.vcf"), columns))[:, 1]
    else:
        predicted = estimator.predict(columns)
    assert predicted.tolist() == np.loadtxt(STORED / f"{name}-v1.predictions.txt").tolist()
    assert isinstance(estimator, getattr(weald, f"Forest{name.title()}"))
    assert pickle.loads(pickle.dumps(estimator)).forest_digest_ == estimator.forest_digest_
