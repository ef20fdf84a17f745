"""A command stays within --memory, or says how much it needs."""

import re
import subprocess
import sys

import numpy as np
import pytest
from cohorts import random_codes, write_plink

import weald
from weald._genetics.pca import components, room, tall
from weald._runtime.resources import held_memory
from weald.imru import SequentialEngine

# A child's peak starts from its parent's, so it is measured from a small process.
PEAK = """import os, sys
words = [sys.executable, "-m", "weald", *sys.argv[1:]]
_, status, usage = os.wait4(os.posix_spawn(sys.executable, words, os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss >> 10)"""


def measured(*words):
    done = subprocess.run(
        [sys.executable, "-c", PEAK, *map(str, words)], capture_output=True, text=True, check=True
    )
    return *map(int, done.stdout.split()), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for the peak")
def test_components_of_a_tall_cohort_fit_in_the_memory_that_they_ask_for(tmp_path):
    bed = write_plink(tmp_path / "tall", random_codes(80, 50_000))
    weald.pca(weald.read_genotypes(bed)[:99], pcs=1)  # compiling takes memory of its own
    status, peak, err = measured("pca", bed, "--memory", "200M", "--out", tmp_path / "run")
    assert status == 2 and peak <= 200
    advised = int(re.search(r"needs about (\d+)M", err)[1])
    status, peak, _ = measured("pca", bed, "--memory", advised, "--out", tmp_path / "run")
    assert status == 0 and peak <= advised < 400


def test_components_are_the_same_from_a_file_as_from_memory(monkeypatch):
    genotypes, found = weald.Genotypes.from_codes(random_codes(200, 130)), []
    whole = components.principal_components(genotypes, 3, SequentialEngine()).scores
    monkeypatch.setattr(tall, "STRIPE_ROWS", 50)
    for spills in (False, True):
        monkeypatch.setattr(components, "choose_room", lambda *_, spills=spills: room.Room(1, True, spills))
        found.append(components.principal_components(genotypes, 3, SequentialEngine()).scores)
    assert np.array_equal(*found)
    np.testing.assert_allclose(found[0], whole, atol=1e-5)


def test_a_wide_table_that_cannot_fit_is_refused_before_it_is_parsed(cli, save, tmp_path):
    rows = [
        ",".join([f"x{at}" for at in range(20_000)]),
        *(",".join([f"{row}.5"] * 20_000) for row in range(3)),
    ]
    table, limit = save("\n".join(rows)), f"{(held_memory() >> 20) + 40}M"
    for command in (["fit", table, "--label", "x0", "--out", tmp_path / "run"], ["schema", table]):
        status, _, err = cli(*command, "--memory", limit)
        assert status == 2 and re.search(r"needs at least [\d.]+[MG] of memory.*fewer columns", err)
