import re

import numpy as np
import pysam
import pytest

from weald._cli.demo import verdict
from weald._genetics.simulate import simulate


@pytest.fixture(scope="module")
def cohort():
    return simulate(400, 4)


def test_neighbours_are_linked_and_distant_variants_are_not(cohort):
    r2 = np.corrcoef(cohort.calls) ** 2
    assert np.diagonal(r2, 1).mean() > 10 * np.diagonal(r2, 100).mean()


def test_the_first_components_tell_the_populations_apart():
    cohort = simulate(150)
    centred = cohort.calls - cohort.calls.mean(axis=1, keepdims=True)
    components = np.linalg.eigh(centred.T @ centred)[1][:, -2:]
    centres = np.array([components[cohort.population == k].mean(axis=0) for k in range(3)])
    nearest = np.linalg.norm(components[:, None] - centres, axis=2).argmin(axis=1)
    assert np.mean(nearest == cohort.population) > 0.98


def test_htslib_reads_the_simulated_calls_back(cohort, tmp_path):
    cohort.write_vcf(tmp_path / "demo.vcf")
    with pysam.VariantFile(tmp_path / "demo.vcf") as file:
        assert list(file.header.samples) == cohort.samples
        records = list(file)
    assert [record.id for record in records] == cohort.variants
    assert [sum(call["GT"]) for call in records[-1].samples.values()] == cohort.calls[-1].tolist()


def test_the_verdict_counts_only_what_the_loci_show(cohort):
    first, second = (cohort.variants[row] for row in cohort.planted[:2])
    loci = [(cohort.variants[0], "0.01"), (first, "0.01"), (second, "0.4")]
    lines = verdict(cohort, [{"variant": name, "p_genome": p} for name, p in loci])
    assert [line.split()[2] for line in lines[1:6]] == ["2", "3", "none", "none", "none"]
    assert lines[-1].startswith("Found 1 of the 5 planted")
    assert lines[-1].endswith("Other loci at that level: 1.")


def test_the_demo_finds_the_planted_variants_and_names_its_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = cli("demo")
    assert status == 0
    assert "Found 5 of the 5 planted variants" in out
    assert "Found the planted pair" in out and "cm for each ALT allele" in out
    assert float(re.search(r"height correlate at (\d\.\d+)", out)[1]) > 0.5
    report = tmp_path / out.split()[-1]
    assert report == tmp_path / "weald-demo" / "height.html"
    html = report.read_text(encoding="utf-8")
    assert "loci are significant across the genome" in html
    assert "weald fit weald-demo/demo.vcf" in re.sub("</?span>", "", html)


def test_a_folder_that_cannot_be_made_is_refused(cli, tmp_path):
    (tmp_path / "file").touch()
    status, _, errors = cli("demo", "--out", tmp_path / "file" / "demo")
    assert status == 2
    assert "cannot make that folder" in errors
