import gc
import json
import os

import numpy as np
import pysam
import pytest
from cohorts import random_codes, sample_ids, variant_rows, write_plink, write_vcf
from paths import DOCS

from weald._errors import InputError
from weald._genotypes.formats.finding import is_genotype_file
from weald._genotypes.reading import read_genotypes
from weald.imru import SequentialEngine

CONTIGS = ["chr1", "chr2", "chr10", "chrX", "chrY", "chrM", "scaffold_9", "scaffold_10"]


def all_codes(genotypes):
    return genotypes.codes(range(genotypes.shape[1]))


def test_one_cohort_gives_one_forest_from_every_format(tmp_path, plink2, cli):
    pytest.importorskip("pgenlib")
    codes = random_codes(150, 61, missing=0.05)
    vcf = write_vcf(tmp_path / "a.vcf.gz", codes)
    with pysam.VariantFile(vcf) as old, pysam.VariantFile(tmp_path / "a.bcf", "wb", header=old.header) as new:
        for record in old:
            new.write(record)
    plink2("--vcf", vcf, "--make-bed", out="a")
    plink2("--vcf", vcf, "--make-pgen", "vzs", out="a")
    plink2("--vcf", vcf, "--export", "bgen-1.1", "ref-first", out="old")
    plink2("--vcf", vcf, "--export", "bgen-1.3", "ref-first", out="a")
    assert cli("convert", vcf, tmp_path / "a.tfrecord.gz")[0] == 0
    assert cli("import", vcf, "--out", tmp_path / "store")[0] == 0
    traits = tmp_path / "traits.csv"
    traits.write_text(
        "id,y\n" + "".join(f"{name},{'ab'[at % 2]}\n" for at, name in enumerate(sample_ids(61)))
    )
    digests = set()
    for name in ("a.vcf.gz", "a.bcf", "a.bed", "a.pgen", "a.bgen", "old.bgen", "a.tfrecord.gz", "store"):
        genotypes = read_genotypes(tmp_path / name)
        assert np.array_equal(all_codes(genotypes), codes), name
        assert [tuple(row.values()) for row in genotypes.variants.to_pylist()] == variant_rows(150), name
        assert list(genotypes.samples.ids) == sample_ids(61), name
        flags = ["--pheno", traits, "--pheno-name", "y", "--trees", 5, "--out", tmp_path / "fit"]
        status, _, messages = cli("fit", tmp_path / name, *flags)
        assert status == 0, messages
        digests.add(json.loads((tmp_path / "fit.summary.json").read_text())["forest_digest"])
    assert len(digests) == 1


def test_files_join_in_natural_chromosome_order(tmp_path, cli):
    codes = random_codes(2 * len(CONTIGS), 5)
    for at, contig in enumerate(CONTIGS):
        write = write_plink if at % 2 else lambda prefix, *args: write_vcf(f"{prefix}.vcf", *args)
        write(tmp_path / f"part{9 - at}", codes[2 * at : 2 * at + 2], None, variant_rows(2, contig))
    paths = [tmp_path / "*.vcf", tmp_path / "*.bed"]
    assert cli("import", *paths, "--out", tmp_path / "store")[0] == 0
    for genotypes in (
        read_genotypes(paths),
        read_genotypes(paths, memory=1),
        read_genotypes(tmp_path / "store"),
    ):
        assert genotypes.variants["chrom"].to_pylist()[::2] == CONTIGS
        assert np.array_equal(all_codes(genotypes), codes)


def test_formats_are_told_by_content(tmp_path):
    codes = random_codes(3, 5)
    for path in (write_vcf(tmp_path / "a.gz", codes), write_vcf(tmp_path / "a.csv", codes)):
        assert is_genotype_file(path)
        assert np.array_equal(all_codes(read_genotypes(path)), codes)
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    assert not any(is_genotype_file(tmp_path / name) for name in ("t.csv", "absent.csv", "."))


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (["S0", "S1", "X"], r"only .*a.vcf has 'S2'; only .*b.vcf has 'X'"),
        (["S1", "S0", "S2"], "another order"),
    ],
)
def test_files_whose_samples_differ_are_refused(tmp_path, samples, cause):
    codes = random_codes(2, 3)
    with pytest.raises(InputError, match=cause):
        read_genotypes([write_vcf(tmp_path / "a.vcf", codes), write_vcf(tmp_path / "b.vcf", codes, samples)])


def test_wrong_paths_say_what_is_wrong(tmp_path):
    bed = write_plink(tmp_path / "a", random_codes(2, 3))
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "genes.bed").write_text("1\t5\t9\n")
    cases = {
        "b.vcf": "no such file",
        "a.bim": "only the .bed",
        "pipe": "pipe",
        ".": "not a store",
        "genes.bed": "intervals",
    }
    for name, cause in cases.items():
        with pytest.raises(InputError, match=cause):
            read_genotypes(tmp_path / name)
    with pytest.raises(InputError, match="given twice"):
        read_genotypes([bed, bed])
    with pytest.raises(InputError, match="no variants"):
        read_genotypes(write_vcf(tmp_path / "none.vcf", np.empty((0, 3), np.uint8)))


@pytest.mark.parametrize("kind", ["bed", "vcf", "spilled"])
def test_regions_are_as_in_bcftools(tmp_path, kind):
    variants = [
        ("1", 8, "deletion", "AAA", "A"),
        ("1", 9, "a", "A", "G"),
        ("1", 20, "b", "A", "G"),
        ("1", 21, "c", "A", "G"),
    ]
    variants += [("2", 15, "d", "A", "G")]
    codes = random_codes(5, 4)
    path = (write_plink if kind == "bed" else write_vcf)(tmp_path / "a", codes, None, variants)
    memory = 0 if kind == "spilled" else None
    for region, rows in {"1:10-20": [0, 2], "2,1:21-": [3, 4], "1:20,1:20": [2]}.items():
        genotypes = read_genotypes(path, region=region, memory=memory)
        assert genotypes.names.to_pylist() == [variants[row][2] for row in rows]
        assert np.array_equal(all_codes(genotypes), codes[rows])
    causes = {
        "chr1": "No variants left.*Did you mean '1'",
        "1,7": "contigs are '1', '2'",
        "1:50-": "none lies",
    }
    for region, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_genotypes(path, region=region, memory=memory)


def test_calls_past_the_memory_limit_go_to_a_store_that_lasts_as_long_as_they_do(tmp_path):
    codes, scratch = random_codes(50, 40), tmp_path / "scratch"
    vcf = write_vcf(tmp_path / "a.vcf", codes)
    scratch.mkdir()
    assert not read_genotypes(vcf, memory=500, scratch=scratch).on_disk
    view = read_genotypes(vcf, memory=499, scratch=scratch, engine=SequentialEngine())[:, 5:]
    gc.collect()
    assert view.files[0].startswith(str(scratch))
    assert np.array_equal(all_codes(view), codes[5:])
    del view
    gc.collect()
    assert not list(scratch.iterdir())


def test_polyploid_counts_join_diploid_calls(tmp_path):
    diploid = write_plink(tmp_path / "a", [[0, 2, 255]])
    tetraploid = write_vcf(tmp_path / "b.vcf", [[4, 3, 255]], variants=variant_rows(1, "2"), ploidy=4)
    genotypes = read_genotypes([tetraploid, diploid])
    assert (genotypes.scale, genotypes.ploidy, all_codes(genotypes).tolist()) == (
        1,
        4,
        [[0, 4, 255], [4, 3, 255]],
    )
    assert genotypes.stats().maf[1] == 1 / 8


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (DOCS / "genotypes.md").read_text()
    names = {}
    write_plink(tmp_path / "cohort", np.vstack([np.zeros((1, 12)), np.eye(5, 12) + 1]))
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], names)
    assert np.array_equal(names["matrix"], np.eye(10, 5) + 1)


def test_shards_that_a_shell_listed_keep_the_order_of_their_set(tmp_path, cli):
    codes = random_codes(10, 4)
    assert cli("convert", write_vcf(tmp_path / "a.vcf", codes), tmp_path / "a@3.tfrecord.gz")[0] == 0
    for paths in (tmp_path / "a@3.tfrecord.gz", sorted(tmp_path.glob("a*.tfrecord*"))):
        assert np.array_equal(all_codes(read_genotypes(paths)), codes)
    assert cli("import", tmp_path / "a@3.tfrecord.gz", "--out", tmp_path / "store")[0] == 0
    assert np.array_equal(all_codes(read_genotypes(tmp_path / "store")), codes)


def test_a_ploidy_above_two_is_logged(tmp_path, caplog):
    with caplog.at_level("INFO", "weald"):
        read_genotypes(write_vcf(tmp_path / "a.vcf", [[4, 3]], ploidy=4))
    assert "have a ploidy of 4" in caplog.text
