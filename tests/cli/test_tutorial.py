"""The tutorial and the page for those who switch run as printed, and find what they promise."""

import re
import shlex
import subprocess

from paths import DOCS
from studies import read_tsv


def follow(page, cli):
    """Run the page's commands in order."""
    for block in re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        for line in block.replace("\\\n", "").splitlines():
            if not line.startswith("weald "):
                subprocess.run(line, shell=True, check=True)
            elif line != "weald demo":
                status, _, err = cli(*shlex.split(line)[1:])
                assert status == 0, err


def test_the_tutorial(demo, cli):
    follow("tutorial.md", cli)
    assert float(read_tsv("height.loci.tsv")[0]["p_genome"]) <= 0.05
    assert [row["sample"] for row in read_tsv("new.predictions.tsv")] == ["S0001", "S0002", "S0003"]
    lead = list(demo.variants).index(read_tsv("height.loci.tsv")[0]["variant"])
    assert max(demo.linkage(planted, lead) for planted in demo.planted) >= 0.8


def test_switching(demo, cli):
    follow("switching.md", cli)
    assert len(read_tsv("population.importance.tsv")) == len(demo.variants)
