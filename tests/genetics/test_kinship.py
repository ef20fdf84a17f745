import json

import numpy as np
import pytest
import relatives
from cohorts import random_codes, write_plink
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import read_tsv

import weald
from weald._genetics.kinship import matrix
from weald._genetics.kinship.files import KinshipFile
from weald._genotypes.source import Samples
from weald.imru import SequentialEngine


@settings(max_examples=8)
@given(st.integers(1, 600), st.integers(1, 300), st.integers(0, 99))
def test_the_counts_are_exactly_the_products_of_the_minor_alleles(samples, variants, seed):
    codes = random_codes(variants, samples, seed, missing=0.02)
    genotypes, means = weald.Genotypes.from_codes(codes), np.random.default_rng(seed).uniform(0, 2, variants)
    last = (samples - 1) // 256
    strips = matrix._CountedStrips(genotypes, [last])
    strips.add(genotypes.calls(0, variants), means)
    minor = np.where(codes == 255, 0, np.where(means[:, None] > 1, 2 - codes.astype(int), codes))
    counts = strips._counts[last].reshape(256, -1, 4, 64).swapaxes(2, 3).reshape(256, -1)
    assert (counts[: samples - 256 * last, :samples] == minor[:, 256 * last :].T @ minor).all()


@pytest.mark.parametrize(
    ("samples", "missing", "scale"), [(530, 0, 0), (530, 0.02, 0), (530, 0.3, 0), (60, 0.1, 100)]
)
def test_it_is_the_centred_matrix_with_one_result_on_any_engine(samples, missing, scale):
    codes = random_codes(9000, samples, missing=missing)
    if scale:
        codes = np.where(codes == 255, 255, codes * 90 + np.arange(samples) % 20)
    genotypes = weald.Genotypes.from_codes(codes, scale=scale)
    found = weald.kinship(genotypes, threads=3).matrix
    assert np.abs(found - relatives.kinship(relatives.centred(genotypes))).max() < 2e-6
    assert (weald.kinship(genotypes, engine=SequentialEngine(), memory="1M").matrix == found).all()


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    codes = relatives.family_codes(samples=40, variants=3000, size=2)
    codes[:, 39] = codes[:, 0]
    rows = relatives.sites(3000)
    rows[-500:] = [("X", *row[1:]) for row in rows[-500:]]
    return write_plink(tmp_path_factory.mktemp("kin") / "k", codes, variants=rows, families=["F"] * 40), codes


def test_the_files_are_gctas_and_name_the_close_pairs(families, cli, tmp_path):
    bed, codes = families
    assert cli("kinship", bed, "--out", tmp_path / "k")[0] == 0
    expected = relatives.kinship(relatives.centred(weald.Genotypes.from_codes(codes[:-500])))
    assert np.fromfile(tmp_path / "k.grm.bin", "<f4") == pytest.approx(
        expected[np.tril_indices(40)], abs=1e-6
    )
    count = json.loads((tmp_path / "k.summary.json").read_text())["features"]
    assert 2490 < count <= 2500 and np.fromfile(tmp_path / "k.grm.N.bin", "<f4").tolist() == [count] * 820
    assert (tmp_path / "k.grm.id").read_text().splitlines()[:2] == ["F\tS0", "F\tS1"]
    pairs = [(row["sample_a"], row["sample_b"]) for row in read_tsv(tmp_path / "k.relatives.tsv")]
    assert pairs[0] == ("S0", "S39")
    assert set(pairs[1:]) == {(f"S{at}", f"S{at + 1}") for at in range(0, 38, 2)} | {("S1", "S39")}


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--make-rel", "rel"),
        ("--make-rel square", "rel"),
        ("--make-rel square0 zs", "rel.zst"),
        ("--make-rel bin", "rel.bin"),
        ("--make-rel triangle bin4", "rel.id"),
        ("--make-grm-bin", "grm.bin"),
        ("--make-grm-list", "grm"),
        ("--make-grm-list zs", "grm.zst"),
        ("--make-grm-list zs", "grm.id"),
    ],
)
def test_every_matrix_that_plink_writes_is_read_in_the_order_of_the_samples(families, plink2, flags, name):
    cohort, rows = ["--bfile", families[0].with_suffix(""), "--bad-freqs"], [7, 2, 39, 11]
    reference = np.loadtxt(f"{plink2(*cohort, '--make-rel', 'square', out='whole')}.rel")
    prefix = plink2(*cohort, *flags.split())
    found = KinshipFile.open(f"{prefix}.{name}").matrix_of(Samples([f"S{at}" for at in rows]))
    assert found == pytest.approx(reference[np.ix_(rows, rows)] / reference.diagonal().mean(), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "ids", "cause"),
    [
        ("k.rel", "1\n0 1\n", "a\nc\n", "lacks 1 of the 2 samples, such as 'b'"),
        ("k.rel", "1\n", "a\nb\n", "1 rows for 2 IDs"),
        ("k.rel", "1\nnan 1\n", "a\nb\n", "missing or impossible"),
        ("k.rel", "a b\n1 0\n0 1\n", "a\nb\n", "line 1.*without names"),
        ("k.rel", "1 0 0\n", "a\nb\n", "line 1: 3 values"),
        ("k.grm", "1 1 9 1\n2 2 9 1\n", "a\nb\n", "line 2: expected the pair 2 1"),
        ("k.grm.bin", "12345", "a\nb\n", "5 bytes do not fit"),
        ("k.rel", "1\n0 1\n", None, "needs k.rel.id"),
        ("k.cXX.txt", "1 0\n0 1\n", None, "If it has no names, as from GEMMA, list them"),
    ],
)
def test_a_bad_matrix_is_refused_with_its_cause(tmp_path, name, text, ids, cause):
    (tmp_path / name).write_text(text)
    if ids:
        (tmp_path / f"{name.removesuffix('.bin')}.id").write_text(ids)
    with pytest.raises(weald.InputError, match=cause):
        KinshipFile.open(tmp_path / name).matrix_of(Samples(["a", "b"]))
