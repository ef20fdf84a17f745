"""HapMap, PED and matrices through the commands, beside the same calls in a VCF."""

import numpy as np
import pytest
from cohorts import random_codes, sample_ids, variant_rows, write_vcf
from genotypes.formats.text.writing import as_letters, hapmap_rows, matrix_rows, text_of, write_ped
from studies import read_summary, read_tsv, write_csv

import weald

CODES = random_codes(60, 50, missing=0.03)
# A .ped counts the rarer allele.
CODES = np.where(
    (CODES < 3) & (np.where(CODES < 3, CODES, 1).mean(axis=1) > 1)[:, None], 2 - CODES, CODES
).astype(np.uint8)
CODES = CODES[np.where(CODES < 3, CODES, 1).mean(axis=1) < 1]
HEIGHT = np.where(CODES < 3, CODES, 0)[:3].sum(axis=0) + np.arange(50) % 7 / 10
SETTINGS = ("--trees", 10, "--importance", "impurity")


def numbers(codes):
    return [["NA" if code > 2 else code for code in row] for row in codes.tolist()]


@pytest.fixture
def pheno(tmp_path):
    return write_csv(tmp_path / "traits.csv", {"sample": sample_ids(50), "height": HEIGHT})


@pytest.fixture
def files(save, tmp_path):
    """Each form's words on the command line."""
    marker_map = save(
        text_of([("chrom", "pos", "marker", "ref", "alt"), *variant_rows(len(CODES))]), "map.tsv"
    )
    hapmap = hapmap_rows([("A/G", calls) for calls in as_letters(CODES, "ARGN")])
    return {
        "vcf": [write_vcf(tmp_path / "a.vcf", CODES)],
        "hapmap": [save(text_of(hapmap), "a.hmp.txt")],
        "ped": [write_ped(save, as_letters(CODES, ("A A", "G A", "G G", "0 0")))],
        "by sample": [save(text_of(matrix_rows(numbers(CODES))), "s.txt"), "--map", marker_map],
        "by marker": [
            save(text_of(matrix_rows(numbers(CODES), True, ""), ","), "m.csv"),
            "--map",
            marker_map,
        ],
    }


@pytest.mark.parametrize("form", ["hapmap", "ped", "by sample", "by marker"])
def test_every_command_gives_what_it_gives_for_the_vcf(cli, files, pheno, tmp_path, form):
    def results(name, words):
        out = tmp_path / name
        assert cli("fit", *words, "--pheno", pheno, *SETTINGS, "--out", out)[0] == 0
        assert cli("predict", tmp_path / "vcf.model", *words, "--out", out)[0] == 0
        assert cli("pca", *words, "--pcs", 2, "--out", out)[0] == 0
        tables = [
            read_tsv(f"{out}.{suffix}") for suffix in ("importance.tsv", "predictions.tsv", "loadings.tsv")
        ]
        return read_summary(out)["forest_digest"], tables

    assert results("vcf", files["vcf"]) == results("other", files[form])
    assert cli("import", *files[form], "--out", tmp_path / "store")[0] == 0
    stored, parsed = (weald.read_genotypes(path) for path in (tmp_path / "store", files["vcf"][0]))
    assert (stored.variants, stored.stats().fingerprint) == (parsed.variants, parsed.stats().fingerprint)


def test_calls_that_do_not_fit_in_memory_go_to_a_store(files, tmp_path):
    expected = weald.read_genotypes(files["vcf"][0]).stats().fingerprint
    for path, *rest in files.values():
        genotypes = weald.read_genotypes(path, map=rest[1] if rest else None, memory=10, scratch=tmp_path)
        assert (genotypes.on_disk, genotypes.stats().fingerprint) == (True, expected)


def test_a_ped_serves_as_its_own_trait_file(files):
    result = weald.fit(files["ped"][0], pheno=files["ped"][0], trees=2, importance="impurity")
    assert result.oob["observed"].to_pylist() == list(range(50))


def test_a_small_ped_that_counts_other_alleles_predicts_the_same(files, pheno, save):
    model = weald.fit(files["ped"][0], pheno=pheno, trees=10, importance="impurity").model
    few = write_ped(save, as_letters(CODES[:, :2], ("A A", "G A", "G G", "0 0")), name="few")
    assert model.predict(few) == model.predict(files["vcf"][0])[:2]


def test_predict_never_flips_a_matrix_in_silence(files, pheno, save, caplog):
    path = files["by marker"][0]
    model = weald.fit(
        path, map="none", pheno=pheno, trees=10, importance="impurity"
    ).model  # told by the trait's IDs
    assert model.predict(path, map="none") == model.predict(files["by sample"][0], map="none")
    assert "do not say which allele they count" in caplog.text and "No frequency looks flipped" in caplog.text
    used = [int(name[1:]) for name in model.variants["variant"].to_pylist()]
    flipped, rare = CODES.copy(), min(used, key=lambda at: CODES[at][CODES[at] < 3].mean())
    flipped[rare] = np.where(CODES[rare] < 3, 2 - CODES[rare], 255)
    model.predict(save(text_of(matrix_rows(numbers(flipped))), "flipped.txt"), map="none")
    assert "At 1 of them the frequency looks flipped" in caplog.text and f"wrong: 'v{rare}'" in caplog.text
    with pytest.raises(weald.InputError, match="model was fitted on a matrix that does not say which allele"):
        model.predict(files["vcf"][0])


def test_a_map_for_other_genotypes_is_refused(cli, files, tmp_path):
    status, _, err = cli("import", *files["vcf"], "--map", "none", "--out", tmp_path / "store")
    assert status == 2 and "--map is for a matrix of numbers" in err
