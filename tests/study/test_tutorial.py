"""The tutorial and the page for those who switch run as printed, and find what they promise."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from studies import read_tsv

from weald._study.simulate import simulate

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """The files of `weald demo`, which has its own test, with fewer variants."""
    monkeypatch.chdir(tmp_path)
    cohort, folder = simulate(blocks_per_chromosome=2), Path("weald-demo")
    folder.mkdir()
    cohort.write_vcf(folder / "demo.vcf")
    cohort.write_traits(folder / "demo.csv")
    return cohort


def follow(page, cli):
    """Run the page's examples in order, and give the names that its Python leaves."""
    names = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(block, names)
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else []:
            if not line.startswith("weald "):
                subprocess.run(line, shell=True, check=True)
            elif line != "weald demo":
                status, _, err = cli(*shlex.split(line)[1:])
                assert status == 0, err
    return names


def test_the_tutorial(cohort, cli):
    names = follow("tutorial.md", cli)
    assert float(read_tsv("height.loci.tsv")[0]["p_genome"]) <= 0.05
    assert [row["sample"] for row in read_tsv("new.predictions.tsv")] == ["S0001", "S0002", "S0003"]
    lead = list(cohort.variants).index(names["top"][0]["variant"])
    assert max(cohort.linkage(planted, lead) for planted in cohort.planted) >= 0.8


def test_switching(cohort, cli):
    names = follow("switching.md", cli)
    assert len(read_tsv("population.importance.tsv")) == len(cohort.variants)
    assert names["first"].start == cohort.pos[0] - 1
