"""Defaults that follow the cohort, and resumed runs that keep the first release's."""

import numpy as np
import pytest
from cohorts import sample_ids, write_vcf

import weald
from weald._ranking import fitting
from weald._ranking.defaults import Defaults, FirstDefaults
from weald._runtime.checkpoint import Checkpoint


def fit(codes, trait, **options):
    genotypes = weald.Genotypes.from_codes(codes) if isinstance(codes, np.ndarray) else codes
    pheno = {"sample": list(genotypes.samples.ids), "y": trait}
    return weald.fit(genotypes, pheno=pheno, pheno_name="y", kinship="none", **options)


def test_four_variants_that_decide_a_trait_predict_it():
    codes = np.random.default_rng(0).binomial(2, 0.5, (4, 2000)).astype(np.uint8)
    summary = fit(codes, np.arange(1.5, 5) @ codes, trees=30, importance="impurity").summary
    assert summary["mtry"] == 4 and summary["oob_r2"] > 0.995


@pytest.mark.parametrize(
    ("samples", "variants", "predicting", "ranking"),
    [(400, 37_000, 5, 0), (5_000, 4_300, 5, 200), (2_500, 60_000, 12, 100), (500_000, 10**7, 25, 200)],
)
def test_node_sizes_follow_the_cohort(samples, variants, predicting, ranking):
    assert Defaults().regression_node_size(samples, variants) == predicting
    assert Defaults().ranking_node_size(samples, variants) == ranking


def test_the_forest_with_copies_stops_early_unless_a_node_size_is_given(monkeypatch):
    rng, grown, rank = np.random.default_rng(1), [], fitting.rank
    codes = rng.binomial(2, 0.3, (4000, 2000)).astype(np.uint8)
    trait = codes[7] + rng.normal(size=2000)
    monkeypatch.setattr(fitting, "rank", lambda *args: grown.append(rank(*args)) or grown[-1])
    early, deep = fit(codes, trait, trees=10), fit(codes, trait, trees=10, min_node_size=5)
    assert early.summary["forest_digest"] == deep.summary["forest_digest"]
    assert early.importance["variant"][0] == deep.importance["variant"][0]
    few, many = (ranking.measured[0] for ranking in grown)
    assert (len(few), len(many)) == (4, 6) and 5 * few.sizes.max() < many.sizes.min()


def test_a_run_begun_with_the_first_defaults_ends_with_them(tmp_path, monkeypatch):
    """They differ here in `--mtry`, in how tetraploid calls are searched, and in the components."""
    rng = np.random.default_rng(2)
    codes = rng.binomial(4, rng.uniform(0.2, 0.8, (60, 1)), (60, 80)).astype(np.uint8)
    whole, trait = (
        weald.read_genotypes(write_vcf(tmp_path / "four.vcf", codes, ploidy=4)),
        rng.normal(size=80),
    )
    assert list(whole.samples.ids) == sample_ids(80)
    (tmp_path / "some.txt").write_text("\n".join(whole.names[:20].to_pylist()))
    options = {"trees": 20, "pcs": 2, "extract": tmp_path / "some.txt", "out": tmp_path / "run"}
    today = fit(whole, trait, **options).summary

    def stop(self, name, arrays, add=Checkpoint.add):
        add(self, name, arrays)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fitting, "defaults_of", lambda saved: FirstDefaults())
        first = fit(whole.select(variants=np.arange(20)), trait, trees=20, pcs=2)
        patch.setattr(Checkpoint, "add", stop)
        with pytest.raises(KeyboardInterrupt):
            fit(whole, trait, **options)
    resumed = fit(whole, trait, resume=True, **options)
    assert (resumed.summary["mtry"], today["mtry"]) == (2, 4)
    assert resumed.summary["forest_digest"] == first.summary["forest_digest"] != today["forest_digest"]
    assert resumed.importance["importance"] == first.importance["importance"]
