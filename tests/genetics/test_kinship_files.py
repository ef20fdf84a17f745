"""Relationship matrices from other programs: how they are saved, and whether they can be covariances."""

import bz2
import gzip

import numpy as np
import pandas as pd
import pytest

from weald import InputError
from weald._genetics.kinship.files import KinshipFile
from weald._genotypes.source import Samples

RNG = np.random.default_rng(0)
CALLS = RNG.binomial(2, 0.4, (40, 120)).astype(float)
CALLS -= CALLS.mean(axis=0)
K = CALLS @ CALLS.T / (CALLS**2).sum() * 40
WANTED = [7, 2, 39, 11]


def lines(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def pairs(frame):
    return frame.where(np.tri(40, dtype=bool)).stack().dropna().rename_axis(["a", "b"])


TABLES = {
    "GAPIT": lambda frame: frame.to_csv(sep="\t", header=False),
    "write.csv": lambda frame: frame.to_csv(quoting=2),
    "write.csv2": lambda frame: frame.to_csv(sep=";", decimal=",", index_label="Taxa"),
    "write.table": lambda frame: frame.to_csv(sep=" ", index_label=False, quoting=2),
    "R's column names": lambda frame: (
        frame.iloc[:, ::-1].rename(columns=lambda n: ("X" * n.isdigit() + n).replace("-", ".")).to_csv()
    ),
    "names only above": lambda frame: frame.to_csv(index=False),
    "columns in another order": lambda frame: frame.iloc[:, ::-1].to_csv(),
    "TASSEL": lambda frame: "##Matrix_Type=Centered_IBS\n40\n" + frame.to_csv(sep="\t", header=False),
    "lower triangle": lambda frame: frame.where(np.tri(40, dtype=bool)).to_csv(),
    "upper triangle": lambda frame: frame.where(np.tri(40, dtype=bool).T).to_csv(na_rep="NA"),
    "pairs": lambda frame: pairs(frame).to_csv(),
    "row numbers": lambda frame: frame.reset_index(names="line").to_csv(),
    "UTF-16": lambda frame: ("Kinship\n\n" + frame.to_csv(sep="\t")).encode("utf-16"),
    "gzip": lambda frame: gzip.compress(frame.to_csv().encode()),
    "Parquet": lambda frame: frame.to_parquet(),
}


def check(path, names):
    found = KinshipFile.open(path).matrix_of(Samples([names[at] for at in WANTED]))
    assert found == pytest.approx(K[np.ix_(WANTED, WANTED)], abs=1e-5)


@pytest.mark.parametrize("form", ["L-{}", "{}"])
@pytest.mark.parametrize("kind", TABLES)
def test_a_table_with_names(save, kind, form):
    names = [form.format(at + 1) for at in range(40)]
    check(save(TABLES[kind](pd.DataFrame(2 * K, names, names)), "k.txt"), names)


def test_a_workbook(tmp_path):
    names = [f"line {at}" for at in range(40)]
    pd.DataFrame(K, names, names).to_excel(tmp_path / "k.xlsx")
    check(tmp_path / "k.xlsx", names)


@pytest.mark.parametrize("name", ["k.cXX.txt", "k.rel.bz2", "k.grm.gz", "k.grm.sp"])
def test_a_matrix_with_its_ids_beside_it_and_a_vcfs_joined_ids(save, name):
    listed = [(a, b, K[a, b]) for a in range(40) for b in range(a + 1)]
    content = {
        "k.cXX.txt": lines(K),
        "k.rel.bz2": bz2.compress(lines(K).encode()),
        "k.grm.gz": gzip.compress(lines((a + 1, b + 1, 9, x) for a, b, x in listed).encode()),
        "k.grm.sp": lines(listed),
    }
    save(
        lines(("F", at) for at in range(40)),
        name[:9].removesuffix(".bz2").removesuffix(".gz").removesuffix(".sp") + ".id",
    )
    check(save(content[name], name), [f"F_{at}" for at in range(40)])


def read(save, matrix):
    save(lines([at] for at in range(40)), "k.rel.id")
    return KinshipFile.open(save(lines(matrix), "k.rel")).matrix_of(Samples(list(map(str, range(40)))))


def mistyped():
    matrix = K.copy()
    matrix[3, 5] = matrix[5, 3] = 5
    return matrix


NOISE = RNG.uniform(-0.6, 0.6, (40, 40))


@pytest.mark.parametrize(
    "matrix",
    [
        2 * K - 1.5 * np.diag(K.diagonal()),
        K - np.diag(K.diagonal()) / 2,
        np.eye(40) + np.tril(NOISE, -1) + np.tril(NOISE, -1).T,
        np.add.outer(K.diagonal(), K.diagonal()) - 2 * K,
        mistyped(),
    ],
)
def test_what_is_far_from_a_covariance_is_refused(save, matrix):
    with pytest.raises(InputError, match="not a covariance"):
        read(save, matrix)


def by_pairs(missing):
    called = (np.random.default_rng(1).random(CALLS.shape) > missing).astype(float)
    return (CALLS * called) @ (CALLS * called).T / (called @ called.T)


@pytest.mark.parametrize("matrix", [by_pairs(0.3), by_pairs(0.15), (K + 0.02).round(1) - 0.03])
def test_what_is_near_one_gives_the_nearest(save, matrix):
    values, vectors = np.linalg.eigh(matrix / matrix.diagonal().mean())
    assert values[0] < -0.01
    assert read(save, matrix) == pytest.approx(vectors * values.clip(0) @ vectors.T, abs=1e-5)


def test_a_square_that_is_not_symmetric_is_refused(save):
    names = list(map(str, range(40)))
    with pytest.raises(InputError, match="not symmetric"):
        check(save(pd.DataFrame(K + np.tri(40) / 10, names).to_csv(header=False)), names)
