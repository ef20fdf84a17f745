"""Literal results of the mixed model and of all that is built on it, for each solver and kind of trait.

The figures are in `pinned_mixed.json`. The data come from a hash, which no library's release can alter. A
release may change a figure only on purpose, and the changelog then says so. To pin them afresh, run this file
as a script, with `tests` on the path.
"""

import hashlib
import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from relatives import force_solver, held, sheet

import weald

PINS = Path(__file__).with_name("pinned_mixed.json")
SAMPLES, VARIANTS, FAMILY = 600, 1200, 6
ROWS = [7, 333, 334, 700, 1199]
TOLERANCE = {"unrelated": 2e-3, "exact": 2e-3, "matrix": 0.04, "calls": 0.04}


def uniform(name, *shape):
    words = hashlib.shake_128(name.encode()).digest(2 * int(np.prod(shape)))
    return (np.frombuffer(words, "<u2").reshape(shape) + 0.5) / 2**16


def noise(name, count):
    return uniform(name, 12, count).sum(axis=0) - 6


@cache
def cohort():
    """Full sibs. The traits have many small causes, one large one, and a pair that acts together."""
    frequency = 0.1 + 0.8 * uniform("frequencies", VARIANTS, 1, 1, 1)
    parents = (uniform("parents", VARIANTS, SAMPLES // FAMILY, 2, 2) < frequency).repeat(FAMILY, axis=1)
    codes = np.where(uniform("passed", VARIANTS, SAMPLES, 2) < 0.5, parents[..., 0], parents[..., 1]).sum(2)
    calls = (codes - codes.mean(axis=1, keepdims=True)) / codes.std(axis=1, keepdims=True)
    age, genetic = noise("age", SAMPLES), noise("effects", VARIANTS) @ calls / VARIANTS**0.5
    height = genetic + noise("noise", SAMPLES) + age / 2 + 0.35 * calls[333]
    time = -np.log(uniform("times", SAMPLES)) / np.exp(height / 2)
    codes[uniform("missing", VARIANTS, SAMPLES) < 0.01] = 255
    genotypes = held(codes)
    traits = {
        "height": height,
        "case": (height > 0.8) * 1,
        "died": (time < 1) * 1,
        "time": np.minimum(time, 1),
    }
    return genotypes, sheet(genotypes, age=age, paired=height + 0.8 * calls[20] * calls[900], **traits)


def run(command, trait, **options):
    genotypes, pheno = cohort()
    return command(genotypes, pheno=pheno, pheno_name=trait, **options)


def variant_figures(trait, solver):
    options = {"covar_name": "age", "kinship": "none" if solver == "unrelated" else "auto"}
    if trait == "died":
        found = run(weald.fit, trait, time="time", trees=4, sumstats=True, **options)
        table = found.importance
    else:
        found = run(weald.assoc, trait, **options)
        table = found.assoc
    rows = {row["variant"]: row for row in table.to_pylist()}
    columns = {name: [rows[f"v{at}"][name] for at in ROWS] for name in ("beta", "se")}
    for name in ("p_additive", "p_genotypic"):
        columns[name] = [float(-np.log10(rows[f"v{at}"][name] or 1)) for at in ROWS]
    return columns | {"heritability": [found.summary["heritability"] or 0]}


def gblup(solver):
    found = run(weald.fit, "height", model="gblup", covar_name="age", trees=4, importance="impurity")
    return {
        "effects": found.effects["effect"].take(ROWS).to_pylist(),
        "unseen": found.oob["predicted"][:5].to_pylist(),
    }


def top_pair(solver):
    (pair,) = run(weald.pairs, "paired", covar_name="age").pairs[:1].to_pylist()
    return {"variants": f"{pair['variant_a']} {pair['variant_b']}", "chi2": [pair["chi2"]]}


def forest(trait, options, solver):
    settings = {"trees": 20, "mtry": 120, "min_node_size": 5, "importance": "impurity", "model": "forest"}
    found = run(weald.fit, trait, **settings, **options)
    return {"first": found.importance["variant"][0].as_py(), "error": [found.summary["oob_error"]]}


CASES = {
    f"{trait}, {solver}": (partial(variant_figures, trait), solver)
    for trait in ("height", "case", "died")
    for solver in TOLERANCE
}
CASES |= {f"gblup, {solver}": (gblup, solver) for solver in ("exact", "calls")}
CASES |= {f"pairs, {solver}": (top_pair, solver) for solver in ("exact", "calls")}
CASES |= {
    f"forest of {trait} with {next(iter(options))}": (partial(forest, trait, options), "exact")
    for trait in ("height", "case")
    for options in ({"covar_name": "age"}, {"pcs": 2})
}


def figures(name, monkeypatch):
    find, solver = CASES[name]
    force_solver(monkeypatch, solver)
    return find(solver)


@pytest.mark.parametrize("name", CASES)
def test_the_results_are_those_that_were_pinned(name, monkeypatch):
    found, tolerance = figures(name, monkeypatch), TOLERANCE[CASES[name][1]]
    for key, pinned in json.loads(PINS.read_text())[name].items():
        if isinstance(pinned, str):
            assert found[key] == pinned
        else:
            floor = tolerance * np.median(np.abs(pinned))
            assert found[key] == pytest.approx(pinned, rel=tolerance, abs=floor), key


if __name__ == "__main__":
    lines = []
    for name in CASES:
        with pytest.MonkeyPatch.context() as patch:
            rounded = json.loads(
                json.dumps(figures(name, patch)), parse_float=lambda x: float(f"{float(x):.5g}")
            )
        lines.append(f"{json.dumps(name)}: {json.dumps(rounded)}")
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
