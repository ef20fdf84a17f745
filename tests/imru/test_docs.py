"""The examples in docs/jobs.md and docs/clusters.md, run as they are printed."""

import re
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from weald.imru import SequentialEngine


def example(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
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
