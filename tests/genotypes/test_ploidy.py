"""Ploidy comes from the calls, and not from the values that happen to occur."""

import numpy as np
import pytest
from cohorts import write_vcf
from genotypes.formats.vcf.making import header, line

import weald


def vcf(save, *lines):
    return save(header(4) + b"".join(lines), "calls.vcf")


@pytest.mark.parametrize("stored", [False, True])
def test_tetraploids_with_few_alt_alleles_are_still_tetraploid(tmp_path, stored):
    path = write_vcf(tmp_path / "a.vcf", [[0, 1, 2, 1]], ploidy=4)
    genotypes = weald.import_genotypes(path, tmp_path / "store") if stored else weald.read_genotypes(path)
    assert (genotypes.ploidy, genotypes.stats().maf.tolist()) == (4, [0.25])


@pytest.mark.parametrize("stored", [False, True])
def test_a_fixed_site_does_not_mark_the_ploidy(save, tmp_path, caplog, stored):
    path = vcf(
        save, line("1/1 1/1 1/1/1/1 1/1/1/1"), line("0/1 1/1 ./. ./."), line("0/0/1 0/0/0 1/1/1 0/1/1")
    )
    genotypes = weald.read_genotypes(
        weald.import_genotypes(path, tmp_path / "s") and tmp_path / "s" if stored else path
    )
    expected = [[4, 4, 4, 4], [2, 4, np.nan, np.nan], [1.34, 0, 4, 2.66]]
    np.testing.assert_allclose(genotypes.to_numpy().T, expected, rtol=1e-6)
    assert genotypes.stats().maf.tolist() == [0, 0.25, 0.5]
    assert "mixed ploidy" in caplog.text


def test_dosages_alone_keep_their_counts(save):
    genotypes = weald.read_genotypes(vcf(save, line("0 1 2 1", keys="DS"), line("0 4 3 1", keys="DS")))
    assert (genotypes.ploidy, genotypes.to_numpy().T.tolist()) == (4, [[0, 1, 2, 1], [0, 4, 3, 1]])


def test_a_code_for_missing_among_dosages_is_not_a_ploidy(save, caplog):
    with pytest.raises(weald.InputError, match="'s2' has the dosage 9, but its call shows a ploidy of 2"):
        weald.read_genotypes(vcf(save, line("0/0:0 0/1:1 ./.:9 1/1:2", keys="GT:DS")))
    weald.read_genotypes(vcf(save, line("0 1 9 2", keys="DS")))
    assert "Few calls are 9. If it is a code for missing" in caplog.text
