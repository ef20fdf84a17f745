"""Pedigrees: their files, their relationships, and the single step."""

import numpy as np
import pytest
from breeders import column, component, single_step, tabular, textbook
from hypothesis import given
from hypothesis import strategies as st
from relatives import centred, held, kinship

import weald
from weald import InputError
from weald._breeding.model import reml, values
from weald._breeding.pedigree import Loop, Pedigree


def herd(size=150, founders=20, seed=0):
    """Parents [size, 2], and calls [markers, size]."""
    rng, parents = np.random.default_rng(seed), np.full((size, 2), -1)
    codes = rng.binomial(2, 0.5, (size, 600))
    for own in range(founders, size):
        parents[own] = rng.choice(max(own - 30, founders), 2, replace=False)
        codes[own] = rng.binomial(1, codes[parents[own]] / 2).sum(axis=0)
    return parents, codes.T


PARENTS, CODES = herd()
NAMES = np.array([*map(str, range(101, 251)), "0"])
ROWS = [[NAMES[own], *NAMES[PARENTS[own]]] for own in range(150)]
Y = np.random.default_rng(1).normal(size=600) @ CODES / 17 + np.random.default_rng(2).normal(size=150)
PHENO = {"id": NAMES[30:140], "y": Y[30:140]}
PEDIGREE = dict(zip(("id", "sire", "dam"), np.transpose(ROWS), strict=True))


def by_name(result, name="value"):
    return column(result, name)[np.argsort(column(result, "sample"))]


@given(st.integers(0, 1000), st.integers(2, 40))
def test_products_and_inbreeding_equal_the_tabular_method(seed, size):
    rng = np.random.default_rng(seed)
    parents = np.array([rng.integers(max(own - 6, 0) - 1, own, 2) for own in range(size)])
    parents[rng.random(parents.shape) < 0.15] = -1
    order = rng.permutation(size)
    pedigree, expected = (
        Pedigree.of(np.append(np.argsort(order), -1)[parents[order]]),
        tabular(parents)[np.ix_(order, order)],
    )
    factor = pedigree.inherited(np.eye(size))
    assert pedigree.inbreeding == pytest.approx(expected.diagonal() - 1, abs=1e-12)
    assert np.allclose(pedigree.times(np.eye(size)), expected) and np.allclose(factor @ factor.T, expected)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_loop_is_named_link_by_link(seed, size):
    parents = np.random.default_rng(seed).integers(-1, size, (size, 2))
    parents[:, 0] = np.abs(parents[:, 0]) % size
    with pytest.raises(Loop) as caught:
        Pedigree.of(parents)
    (loop,) = caught.value.args
    assert loop[0] == loop[-1] and all(loop[at + 1] in parents[own] for at, own in enumerate(loop[:-1]))


@pytest.mark.parametrize("genotyped", [[], list(range(1, 150, 2))])
def test_values_equal_the_dense_formulas_and_simulated_errors_come_near(genotyped, monkeypatch):
    genotypes, matrix, rows = None, tabular(PARENTS), np.arange(30, 140)
    if genotyped:
        genotypes = held(CODES[:, genotyped], samples=list(NAMES[genotyped]))
        matrix = single_step(matrix, kinship(centred(genotypes)), genotyped)
    result = weald.blup(genotypes, pedigree=PEDIGREE, pheno=PHENO)
    variances = [component(result, f"{name}_variance") for name in ("genetic", "residual")]
    p, score, _ = textbook(Y[rows], np.ones((110, 1)), [matrix[np.ix_(rows, rows)], np.eye(110)], variances)
    shared = variances[0] * matrix[:, rows]
    reliabilities = np.vecdot(shared @ p, shared) / variances[0] / matrix.diagonal()
    assert np.abs(score).max() < 0.02 and by_name(result) == pytest.approx(shared @ p @ Y[rows], abs=1e-3)
    assert by_name(result, "reliability") == pytest.approx(reliabilities, abs=1e-3)
    assert np.flatnonzero(by_name(result, "genotyped")).tolist() == genotyped
    if genotyped:
        assert (
            np.corrcoef(result.model.predict(genotypes)["predicted"], by_name(result)[genotyped])[0, 1]
            > 0.995
        )
    monkeypatch.setattr(reml, "_EXACT_WORK", 0)
    monkeypatch.setattr(values, "_EXACT_WORK", 0)
    assert by_name(weald.blup(genotypes, pedigree=PEDIGREE, pheno=PHENO), "reliability") == pytest.approx(
        reliabilities, abs=0.06
    )


def lines(rows, separator=",", unknown="0", suffix=""):
    cells = (
        [own, *(unknown if name == "0" else name + suffix for name in parents)] for own, *parents in rows
    )
    return "".join(separator.join(row) + "\n" for row in cells)


FILES = {
    "unsorted, with NA": "animal;father;mother\n" + lines(ROWS[::-1], ";", "NA"),
    "no header": lines(ROWS[::-1], " "),
    "no header, founders first": lines(ROWS, "\t"),
    "blanks, as pandas saves numbers": "id,P1,P2\n" + lines(ROWS, ",", "", ".0"),
    "parents without a row": "Nr,Vater,Mutter\n"
    + lines([row for at, row in enumerate(ROWS) if at >= 20 or at not in PARENTS], ",", "."),
    "a title, and a row twice": "Herd book 2024\n\nid,sire,dam\n" + lines(ROWS + ROWS[-1:], ",", "unknown"),
    "other columns": "born,Dam ID,Sire ID,ID\n"
    + "".join(f"2020,{dam},{sire},{own}\n" for own, sire, dam in ROWS),
    "R's row numbers": '"","a","b","c"\n'
    + "".join(f"{at},{','.join(row)}\n" for at, row in enumerate(ROWS, 1)),
    "PLINK's": "".join(f"F {' '.join(row)} 1 -9\n" for row in ROWS),
}


@pytest.mark.parametrize("form", FILES)
def test_a_pedigree_is_read_as_people_keep_it(form, save):
    found = weald.blup(
        pedigree=save(FILES[form], "herd.fam" if form == "PLINK's" else "herd.csv"), pheno=PHENO
    )
    assert by_name(found) == pytest.approx(by_name(weald.blup(pedigree=PEDIGREE, pheno=PHENO)), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,sire,dam\nx,a,0\na,b,0\nb,0,c\nc,a,0\n", "line 3.*loop.*: 'a', 'b', 'c', 'a'"),
        ("id,sire,dam\na,a,0\n", "loop.*: 'a', 'a'"),
        ("id,sire,dam\na,b,c\nd,b,c\na,b,e\n", "line 4.*'a' has other parents at.*line 2"),
        ("id,sire,dam\na,b,c\n,b,c\n", "line 3.*no ID"),
        ("id,sire,dam\na,0,0\n", "nobody has a known parent"),
        ("id,sire,dam\n", "no rows"),
        ("a,b,c,d\nx1,x2,x3,x4\n", "Head them id, sire and dam"),
        ("id,sire,dam\n" + "".join(f"{own},s{own},0\n" for own in range(101, 251)), "no two individuals"),
    ],
)
def test_a_wrong_pedigree_is_refused_with_its_cause(text, cause, save):
    with pytest.raises(InputError, match=cause):
        weald.blup(pedigree=save(text), pheno=PHENO)


def test_a_parent_that_is_spelt_in_another_way_is_named(save):
    summary = weald.blup(
        pedigree=save("id,sire,dam\n" + lines([*ROWS, ["new", "0101", "0"]])), pheno=PHENO
    ).summary
    assert "'0101' beside '101'" in summary["warnings"][0]


def test_only_wrong_parents_are_reported_among_animals_and_among_inbred_lines():
    rng, wrong = np.random.default_rng(1), {name: cells.copy() for name, cells in PEDIGREE.items()}
    wrong["sire"][140] = stranger = NAMES[tabular(PARENTS)[140, :20].argmin()]
    noisy = np.where(rng.random(CODES.shape) < 0.01, rng.choice([0, 1, 2, 255], CODES.shape), CODES)
    found = weald.blup(held(noisy, samples=list(NAMES[:-1])), pedigree=wrong, pheno=PHENO).conflicts
    assert [(row["sample"], row["parent"]) for row in found.to_pylist()] == [(NAMES[140], stranger)]
    inbred = 2 * rng.integers(0, 2, CODES.shape)
    for own in range(20, 150):
        inbred[:, own] = np.where(rng.random(600) < 0.5, *inbred[:, PARENTS[own]].T)
    found = weald.blup(held(inbred, samples=list(NAMES[:-1])), pedigree=wrong, pheno=PHENO).conflicts
    assert set(found["sample"].to_pylist()) == {NAMES[140]} and stranger in found["parent"].to_pylist()
