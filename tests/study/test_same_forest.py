"""One digest for one cohort, trait and seed, however they are given and wherever they run."""

import os
import subprocess
import sys

import pytest
from cohorts import write_vcf
from studies import read_summary, write_csv

from weald.imru import SequentialEngine


@pytest.fixture(scope="module", params=["case", "height"])
def base(request, fit):
    return fit(request.param, threads=1, permutations=2)


@pytest.mark.parametrize(
    "placement",
    [
        {"threads": 3},
        {"engine": SequentialEngine(), "partitions": 3},
        {"partition_by": "variants", "partitions": 1},
        {"partition_by": "variants", "partitions": 8, "threads": 2},
    ],
    ids=lambda where: "-".join(where),
)
def test_where_it_runs_changes_nothing(fit, base, placement):
    other = fit(base.summary["trait"], permutations=2, **placement)
    assert other.summary["forest_digest"] == base.summary["forest_digest"]
    assert (other.importance, other.loci, other.oob) == (base.importance, base.loci, base.oob)


def test_formats_and_row_order_change_nothing(fit, base, small, tmp_path):
    import pysam

    vcf = write_vcf(tmp_path / "all.vcf.gz", small.codes, variants=small.variants)
    with (
        pysam.VariantFile(vcf) as text,
        pysam.VariantFile(tmp_path / "all.bcf", "wb", header=text.header) as bcf,
    ):
        for record in text:
            bcf.write(record)
    pieces = [
        write_vcf(tmp_path / f"{at}.vcf", small.codes[at : at + 300], variants=small.variants[at : at + 300])
        for at in (600, 0, 300)
    ]
    backwards = write_csv(tmp_path / "back.csv", {name: cells[::-1] for name, cells in small.columns.items()})
    for given in (
        {"inputs": vcf},
        {"inputs": tmp_path / "all.bcf"},
        {"inputs": pieces},
        {"pheno": backwards},
    ):
        assert fit(base.summary["trait"], **given).summary["forest_digest"] == base.summary["forest_digest"]


def test_another_seed_gives_another_forest(fit, base):
    assert fit(base.summary["trait"], seed=2).summary["forest_digest"] != base.summary["forest_digest"]


def test_adjusted_forests_agree_too(fit):
    options = {"trait": "grade", "pcs": 2, "covar_name": ["age", "site"], "trees": 10}
    one, other = fit(threads=1, **options), fit(threads=2, partition_by="variants", partitions=3, **options)
    assert one.summary["forest_digest"] == other.summary["forest_digest"]


def test_a_local_cluster_gives_the_same_files(fit, fit_command, small, tmp_path):
    pytest.importorskip("distributed")
    vcf = write_vcf(tmp_path / "all.vcf.gz", small.codes, variants=small.variants)
    assert fit_command("--engine", "dask", "--threads", 2, "--permutations", 2, inputs=[vcf])[0] == 0
    assert len(list((tmp_path / "out").iterdir())) == 8
    fit(permutations=2, out=tmp_path / "here")
    for suffix in ("model", "loci.tsv", "oob.tsv"):
        assert (tmp_path / f"out/run.{suffix}").read_bytes() == (tmp_path / f"here.{suffix}").read_bytes()


def test_the_instruction_set_changes_nothing(base, small, tmp_path):
    flags = ["--pheno", small.pheno, "--pheno-name", base.summary["trait"], "--trees", "40"]
    command = [sys.executable, "-m", "weald", "fit", small.bed, *flags, "--out", tmp_path / "generic"]
    subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
    assert read_summary(tmp_path / "generic")["forest_digest"] == base.summary["forest_digest"]
