"""The examples in docs/jobs.md and docs/clusters.md, run as they are printed."""

import os
import re
from pathlib import Path

import numpy as np
import psutil
import pytest
from cohorts import random_codes, write_plink
from paths import DOCS
from sklearn.linear_model import LogisticRegression

from weald.imru import SequentialEngine


def example(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    return code


def test_the_logistic_regression(tmp_path, monkeypatch, dask):
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.integers(20, 80, 600), rng.random(600).round(3)])
    y = rng.random(600) < 1 / (1 + np.exp(3 - x @ [0.04, 2]))
    monkeypatch.chdir(tmp_path)
    Path("trial").mkdir()
    for site, rows in enumerate(np.split(np.column_stack([x, y]), 3)):
        np.savetxt(f"trial/site{site}.csv", rows, "%g", ",", header="age,dose,case", comments="")
    names = {"__name__": "example"}
    exec(example("jobs.md"), names)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y)
    np.testing.assert_allclose(names["weights"], [*peer.intercept_, *peer.coef_[0]], rtol=1e-6)
    for engine in (SequentialEngine(), dask):
        assert list(engine.run(names["job"]))[-1].tolist() == names["weights"].tolist()


def test_the_slurm_example_with_stand_ins_for_sbatch_and_scancel(tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    pytest.importorskip("cryptography")
    import dask

    stand_ins = {
        "sbatch": 'cp "$1" job.sh; setsid bash job.sh > job.log 2>&1 & echo "Submitted batch job $!"',
        "scancel": 'kill -KILL -- "-$1"',
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    for name, line in stand_ins.items():
        Path(name).write_text(f"#!/bin/bash\n{line}\n")
        Path(name).chmod(0o755)
    codes = random_codes(300, 80)
    bed = write_plink(tmp_path / "cohort", codes)
    height = 170 + codes[7] + np.random.default_rng(1).normal(0, 0.2, 80)
    Path("traits.csv").write_text("IID,height\n" + "".join(f"S{i},{y}\n" for i, y in enumerate(height)))
    code = example("clusters.md").replace("/data/cohort.bed", str(bed))
    code = code.replace("=4", "=1").replace(": 16", ": 2").replace("=3600", "=120")
    code = code.replace("ib0", next(name for name in psutil.net_if_addrs() if name.startswith("lo")))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set({"jobqueue.slurm.scheduler-options": loopback}):
        exec(code, {"__name__": "example"})
    script = Path("job.sh").read_text()
    assert "#SBATCH -p compute" in script
    assert "#SBATCH --cpus-per-task=2" in script
    assert "tls://127.0.0.1" in script and "--tls-key" in script
    assert Path("forest.importance.tsv").read_text().splitlines()[1].startswith("v7\t")
    assert Path("tests.assoc.tsv").exists() and Path("pairs.pairs.tsv").exists()
