import shutil
import subprocess

import numpy as np
import pytest
from cohorts import sample_ids, write_plink, write_vcf
from sheets import read_covariates
from structured_cohorts import structured

from weald._api.pca import pca
from weald._genetics.pca.stripes import STRIPE
from weald._genotypes.reading import read_genotypes

CODES = structured(120, 500, missing=0.01)[0]


def scores(path, count=2):
    return np.loadtxt(path, usecols=range(-count, 0))


@pytest.fixture
def bed(tmp_path):
    write_plink(tmp_path / "g", CODES)
    return tmp_path / "g.bed"


def test_the_files_hold_the_scores_and_the_loadings_that_give_them(cli, bed, tmp_path):
    write_vcf(tmp_path / "g.vcf", CODES)
    for name in ("bed", "vcf"):
        status, out, errors = cli("pca", tmp_path / f"g.{name}", "--pcs", 2, "--out", tmp_path / name)
        assert (status, out) == (0, "") and "2 principal components" in errors
    assert (tmp_path / "vcf.eigenvec").read_text().startswith(f"#IID\tPC1\tPC2\n{sample_ids(1)[0]}\t")
    assert np.array_equal(scores(tmp_path / "bed.eigenvec"), scores(tmp_path / "vcf.eigenvec"))
    assert "2 principal components" in (tmp_path / "bed.log").read_text()

    cli("pca", bed, "--pcs", 2, "--prune", 1, "--out", tmp_path / "all")
    loadings = np.loadtxt(tmp_path / "all.loadings.tsv", usecols=(5, 6, 7), skiprows=1)
    centred = np.where(CODES == 255, 0, CODES - loadings[:, :1])
    np.testing.assert_allclose(centred.T @ loadings[:, 1:], scores(tmp_path / "all.eigenvec"), atol=1e-5)


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_filtered_components_equal_plinks(cli, bed, tmp_path):
    fam = (tmp_path / "g.fam").read_text().splitlines()
    (tmp_path / "keep").write_text("".join(" ".join(line.split()[:2]) + "\n" for line in fam[:90]))
    flags = ["--keep", tmp_path / "keep", "--maf", "0.2"]
    assert cli("pca", bed, "--pcs", 2, "--prune", 1, *flags, "--out", tmp_path / "ours")[0] == 0
    plink = ["plink2", "--bfile", tmp_path / "g", "--pca", "2", "meanimpute", *flags, "--out", tmp_path / "p"]
    subprocess.run([*plink, "--threads", "1", "--memory", "1000"], check=True, capture_output=True)
    ours, theirs = scores(tmp_path / "ours.eigenvec"), scores(tmp_path / "p.eigenvec")
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=5e-4)
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "ours.eigenval"), np.loadtxt(tmp_path / "p.eigenval"), 1e-4
    )


def test_dask_writes_the_same_bytes(cli, tmp_path):
    pytest.importorskip("distributed")
    write_plink(tmp_path / "g", structured(50, STRIPE + 500)[0])
    for engine in ("sequential", "dask"):
        flags = ["--engine", engine, "--threads", 2, "--pcs", 3]
        assert cli("pca", tmp_path / "g.bed", *flags, "--out", tmp_path / engine)[0] == 0
    for suffix in ("eigenvec", "eigenval", "loadings.tsv"):
        assert (tmp_path / f"dask.{suffix}").read_bytes() == (tmp_path / f"sequential.{suffix}").read_bytes()


def test_more_components_than_samples_leave_a_message_and_no_files(cli, tmp_path):
    write_plink(tmp_path / "g", CODES[:, :8])
    status, _, errors = cli("pca", tmp_path / "g.bed", "--out", tmp_path / "out")
    assert status == 2 and "8 samples have at most 7" in errors
    assert not list(tmp_path.glob("out*"))


def test_python_gives_what_the_command_writes(cli, bed, tmp_path):
    cli("pca", bed, "--pcs", 2, "--maf", 0.2, "--out", tmp_path / "out")
    found = pca(read_genotypes(bed), pcs=2, maf=0.2)
    np.testing.assert_allclose(found.scores["PC2"], scores(tmp_path / "out.eigenvec")[:, 1], rtol=1e-6)
    assert found.scores["IID"].to_pylist() == sample_ids(120)
    with pytest.raises(TypeError, match="no option 'trees'"):
        pca(bed, trees=5)


def test_the_scores_serve_as_covariates(cli, bed, tmp_path):
    cli("pca", bed, "--pcs", 2, "--out", tmp_path / "out")
    found = read_covariates(tmp_path / "out.eigenvec", None, read_genotypes(bed).samples)
    assert found.table.column_names == ["PC1", "PC2"] and len(found.rows) == 120
