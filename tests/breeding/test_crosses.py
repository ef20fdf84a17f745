"""Crosses against plain sums and simulated progeny, and the two commands as a user meets them."""

import re
import shlex

import numpy as np
import pytest
from breeders import column, gametes, progeny
from hypothesis import given
from hypothesis import strategies as st
from paths import DOCS, STORED
from relatives import held, sites
from studies import read_summary, read_tsv, write_csv

import weald
from weald import InputError
from weald._breeding.crosses.ranking import Candidates, pairs_of, ranked_crosses

RNG = np.random.default_rng(1)
CHROMOSOMES, CENTIMORGANS = np.arange(600) // 200, np.arange(600) % 200 * 0.2
FOUNDERS = RNG.integers(0, 2, (3, 2, 600))
HAPLOTYPES = np.stack(
    [gametes(FOUNDERS[RNG.integers(0, 3, 100)], CHROMOSOMES, CENTIMORGANS, 100, RNG) for _ in "ab"], 1
)
INBRED, SITES = HAPLOTYPES[:, [0, 0]], sites(600, 3)
IDS = [f"S{at}" for at in range(100)]
TRAITS = 2 * INBRED[:, 0] @ RNG.normal(0, 0.1, (600, 2)) + RNG.normal(size=(100, 2))
PHENO = {"sample": IDS, "a": TRAITS[:, 0], "b": TRAITS[:, 1]}
LINES = held(INBRED.sum(axis=1).T, SITES)


@pytest.fixture(scope="module")
def fitted():
    return weald.blup(LINES, pheno=PHENO, pheno_name="a")


def as_plink(folder, haplotypes, centimorgans=CENTIMORGANS, sexes=(0,)):
    bits = np.array([3, 2, 0], np.uint8)[haplotypes.sum(axis=1).T].reshape(600, -1, 4)
    (folder / "c.bed").write_bytes(
        b"\x6c\x1b\x01" + (bits << np.array([0, 2, 4, 6])).sum(axis=2).astype(np.uint8).tobytes()
    )
    (folder / "c.bim").write_text(
        "".join(
            f"{c} {name} {cm} {pos} G A\n" for (c, pos, name, *_), cm in zip(SITES, centimorgans, strict=True)
        )
    )
    (folder / "c.fam").write_text(
        "".join(f"0 S{at} 0 0 {sexes[at % len(sexes)]} -9\n" for at in range(len(haplotypes)))
    )
    return folder / "c.bed"


def simulated(model, haplotypes, table, kind, centimorgans=CENTIMORGANS):
    """The mean and the standard deviation of each cross's progeny, as the model predicts them."""
    rng, pairs = (
        np.random.default_rng(2),
        zip(*(table[name].to_pylist() for name in ("parent_a", "parent_b")), strict=True),
    )
    each = [
        progeny(*haplotypes[[IDS.index(a), IDS.index(b)]], kind, CHROMOSOMES, centimorgans, 1000, rng)
        for a, b in pairs
    ]
    values = (
        model.predict(held(np.vstack(each).T.astype(np.uint8), SITES))["predicted"]
        .to_numpy()
        .reshape(len(each), -1)
    )
    return values.mean(axis=1), values.std(axis=1)


@given(st.integers(0, 1000), st.sampled_from(["dh", "f1"]), st.sampled_from([1, 7, 300]))
def test_the_running_sums_equal_the_plain_double_sums(seed, kind, count):
    rng = np.random.default_rng(seed)
    haplotypes, effects, together = (
        rng.integers(0, 2, (2, 3, count)),
        rng.normal(size=count),
        rng.random(count) ** 0.05,
    )
    together[:: max(count // 2, 1)] = 0
    sums, chromosomes = np.cumsum(np.log(np.where(together, together, 1))), np.cumsum(together == 0)
    linkage = np.exp(-np.abs(sums[:, None] - sums)) * (chromosomes[:, None] == chromosomes)
    calls, phases = haplotypes.sum(axis=0), haplotypes[0] - haplotypes[1]
    candidates = Candidates("012", calls.T.astype(np.uint8), np.ones(count), effects, together, phases.T)
    pools = np.arange(3), np.arange(3)
    for row in ranked_crosses(candidates, pools, pairs_of(*pools), kind, 0.1).to_pylist():
        a, b = int(row["parent_a"]), int(row["parent_b"])
        apart, mixed = (calls[a] - calls[b]) * effects / 2, phases[[a, b]] * effects / 2
        variance = np.vdot(mixed @ linkage, mixed) + (kind == "dh") * (
            apart @ linkage @ apart + np.vdot(mixed @ linkage**2, mixed)
        )
        assert row["sd"] == pytest.approx(variance**0.5, abs=1e-4)
        assert row["mean"] == pytest.approx((calls[a] + calls[b] - 2) @ effects / 2, abs=1e-4)
        assert row["usefulness"] == pytest.approx(row["mean"] + 1.755 * row["sd"], abs=2e-3)


@pytest.mark.parametrize(
    ("stored", "true"),
    [
        (CENTIMORGANS, CENTIMORGANS),
        (0 * CENTIMORGANS, 2.5 * CENTIMORGANS),
        (CENTIMORGANS / 100, CENTIMORGANS),
    ],
)
def test_doubled_haploids_vary_as_predicted_on_the_files_map_or_the_usual_one(fitted, stored, true, tmp_path):
    result = weald.crosses(fitted.model, as_plink(tmp_path, INBRED[:4], stored))
    means, spreads = simulated(fitted.model, INBRED, result.crosses, "dh", true)
    assert np.array(result.crosses["mean"]) == pytest.approx(means, abs=0.1 * spreads.max())
    assert np.array(result.crosses["sd"]) == pytest.approx(spreads, rel=0.06)
    assert ("assumed" in result.summary["genetic_map"]) == (not stored.any())


def test_offspring_vary_as_predicted_from_stated_phases_and_nearly_so_from_estimated_ones(
    fitted, tmp_path, save
):
    head = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(IDS)
    rows = [
        "\t".join(
            [
                *map(str, SITES[at][:3]),
                *("AG", "GA")[at % 2],
                ".",
                ".",
                ".",
                "GT",
                *(f"{a}|{b}" for a, b in HAPLOTYPES[:, :, at] ^ at % 2),
            ]
        )
        for at in range(600)
    ]
    parents = save("\n".join(IDS[:4]), "parents.txt")
    for path, centimorgans, tolerance in (
        (save("\n".join([head, *rows, ""]), "c.vcf"), 2.5 * CENTIMORGANS, 0.07),
        (as_plink(tmp_path, HAPLOTYPES), CENTIMORGANS, 0.2),
    ):
        result = weald.crosses(fitted.model, path, parents=parents)
        spreads = simulated(fitted.model, HAPLOTYPES, result.crosses, "f1", centimorgans)[1]
        assert result.summary["progeny"] == "f1" and np.array(result.crosses["sd"]) == pytest.approx(
            spreads, rel=tolerance
        )


def test_pools_sexes_and_kinship(fitted, tmp_path, save):
    table = weald.crosses(
        fitted.model, LINES, parents=save("S1\nS2\nS3", "a"), mates=save("S2\nS3\nS4", "b")
    ).crosses
    values, matrix = (
        column(fitted, "value"),
        np.cov(LINES.to_numpy() - LINES.to_numpy().mean(axis=0), bias=True),
    )
    pairs = [(int(row["parent_a"][1:]), int(row["parent_b"][1:])) for row in table.to_pylist()]
    assert sorted(pairs) == [(1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4)]
    assert table["mean"].to_pylist() == pytest.approx([values[[*pair]].mean() for pair in pairs], abs=1e-4)
    assert table["kinship"].to_pylist() == pytest.approx(
        [matrix[pair] / matrix.diagonal().mean() for pair in pairs], abs=0.02
    )
    assert (np.diff(table["usefulness"]) <= 0).all()
    assert len(weald.crosses(fitted.model, as_plink(tmp_path, HAPLOTYPES[:8], sexes=(1, 2))).crosses) == 16


def test_a_model_of_several_traits_predicts_each_and_crosses_by_an_index(tmp_path):
    plain, weighed = (
        weald.blup(LINES, pheno=PHENO, pheno_name="a,b", index=own) for own in (None, "a=2,b=-1")
    )
    plain.model.save(path := tmp_path / "m.model")
    assert np.array(weald.load_model(path).predict(LINES)["predicted_b"]) == pytest.approx(
        column(plain, "value", "b"), abs=1e-3
    )
    asked, own = (
        weald.crosses(path, LINES[:5], index={"A": 2, "b": -1}),
        weald.crosses(weighed.model, LINES[:5]),
    )
    assert np.array(asked.crosses["usefulness"]) == pytest.approx(
        np.array(own.crosses["usefulness"]), abs=1e-4
    )
    with pytest.raises(InputError, match="--index a=1"):
        weald.crosses(path, LINES)


def test_a_model_of_fit_serves_unless_it_is_a_forest(fitted):
    options = {"pheno": PHENO, "pheno_name": "a", "trees": 5, "importance": "impurity"}
    ours, theirs = (
        weald.crosses(own.model, LINES[:6]).crosses for own in (fitted, weald.fit(LINES, **options))
    )
    assert np.array(theirs["sd"]) == pytest.approx(np.array(ours["sd"]), rel=0.02)
    with pytest.raises(InputError, match="one effect for each marker"):
        weald.crosses(weald.fit(LINES, model="forest", **options).model, LINES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"selected": 10}, "share above 0"),
        ({"progeny": "f2"}, "dh or f1"),
        ({"parents": "absent"}, "no such file"),
    ],
)
def test_wrong_flags_are_refused(fitted, options, cause):
    with pytest.raises(InputError, match=cause):
        weald.crosses(fitted.model, LINES, **options)


def test_a_stored_model_of_breeding_values_gives_the_crosses_that_it_did():
    now = weald.crosses(STORED / "blup-v3.model", STORED / "0.2.0/c.bed", progeny="dh").crosses[:20]
    then = weald.read_frame(STORED / "blup-v3.crosses.tsv")
    for name in ("mean", "sd", "kinship"):
        assert np.array(now[name]) == pytest.approx(then[name].to_numpy(), rel=1e-3)


def test_the_tutorial_runs_and_names_stay_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in as_plink(tmp_path, INBRED).parent.glob("c.*"):
        path.rename(f"lines{path.suffix}")
    noise, trials = (
        np.random.default_rng(1).normal(size=(2, 300)),
        np.repeat(["<b>north", "=1+1", "$south$"], 100),
    )
    columns = {"line": IDS * 3, "trial": trials, "block": np.arange(300) % 4}
    write_csv(
        "plots.csv", columns | dict(zip(("yield", "height"), np.tile(TRAITS.T, 3) + noise, strict=True))
    )
    (tmp_path / "elite.txt").write_text("\n".join(IDS[:10]))
    script = re.search(r"```sh\n(.*?)```", (DOCS / "breeding.md").read_text("utf-8"), re.DOTALL)[1]
    assert [cli(*shlex.split(line)[1:])[0] for line in script.replace("\\\n", "").splitlines()] == [0] * 3
    rows, page = read_tsv("trial.blup.tsv"), (tmp_path / "trial.html").read_text("utf-8")
    assert list(rows[0])[:8] == [
        "sample",
        "trait",
        "environment",
        "value",
        "se",
        "reliability",
        "records",
        "genotyped",
    ]
    assert len(rows) == 100 * 9 and {row["environment"] for row in rows} == {
        "all",
        "<b>north",
        "'=1+1",
        "$south$",
    }
    assert list(read_tsv("trial.components.tsv")[0]) == ["component", "first", "second", "estimate", "se"]
    assert re.findall(r'<figure id="(\w+)"', page) == ["values", "correlations", "stability"]
    assert "<b>north" not in page and "Whom to cross" in page and read_summary("trial")["cv_known_r"] > 0.5
    crosses = read_tsv("plan.crosses.tsv")
    assert (
        list(crosses[0]) == ["parent_a", "parent_b", "mean", "sd", "usefulness", "kinship"]
        and len(crosses) == 45
    )
