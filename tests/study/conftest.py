from pathlib import Path

import pytest
from studies import small_cohort

import weald
from weald._study.simulate import simulate


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return small_cohort(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def fit(small):
    """`weald.fit` on the small cohort, with few trees."""

    def run(trait="case", inputs=small.bed, **options):
        return weald.fit(inputs, **{"pheno": small.pheno, "pheno_name": trait, "trees": 40, **options})

    return run


@pytest.fixture
def fit_command(cli, small, tmp_path):
    """`weald fit` likewise, writing to `tmp_path/out/run`. Later flags override earlier ones."""
    (tmp_path / "out").mkdir()

    def run(*flags, inputs=(small.bed,)):
        usual = ["--pheno", small.pheno, "--pheno-name", "case", "--trees", 40, "--out", tmp_path / "out/run"]
        return cli("fit", *inputs, *usual, *flags)

    return run


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """The files of `weald demo`, which has its own test, with fewer variants."""
    monkeypatch.chdir(tmp_path)
    cohort, folder = simulate(blocks_per_chromosome=2), Path("weald-demo")
    folder.mkdir()
    cohort.write_vcf(folder / "demo.vcf")
    cohort.write_traits(folder / "demo.csv")
    return cohort
